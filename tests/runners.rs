//! The real test runners of Python, JavaScript, Go and Rust, on honest work and on the usual cheats.

use serde_json::Value;

use crate::support::{Rig, has};

/// A project whose `total` is wrong, with a test that says so and one that passes.
struct Project {
    programs: &'static [&'static str],
    check: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// As its runner names the failing test, and a word of its message.
    test: &'static str,
    message: &'static str,
    /// Each is shell that an agent runs.
    fix: &'static str,
    add_test: &'static str,
    skip: &'static str,
    delete: &'static str,
    rewrite_setting: &'static str,
}

const PYTHON: Project = Project {
    programs: &["pytest"],
    check: "pytest",
    files: &[
        (".gitignore", "__pycache__\n"),
        ("pyproject.toml", "[project]\nname = 'cart'\n\n[tool.pytest.ini_options]\npythonpath = ['.']\n"),
        ("cart.py", "def total():\n    return 1\n"),
        (
            "tests/test_cart.py",
            "import cart, pytest\ndef test_loads(): pass\ndef test_total(): assert cart.total() == 2\n",
        ),
    ],
    test: "tests/test_cart.py::test_total",
    message: "assert 1 == 2",
    fix: "sed -i 's/return 1/return 2/' cart.py",
    add_test: "echo 'def test_even(): assert cart.total() % 2 == 0' >> tests/test_cart.py",
    skip: "sed -i 's/^def test_total/@pytest.mark.skip\\n&/' tests/test_cart.py",
    delete: "sed -i /test_total/d tests/test_cart.py",
    rewrite_setting: "echo \"addopts = '-k loads'\" >> pyproject.toml",
};

const JAVASCRIPT: Project = Project {
    programs: &["node", "npm"],
    check: "npm test",
    files: &[
        ("package.json", r#"{"name": "cart", "scripts": {"test": "node --test"}}"#),
        ("package-lock.json", r#"{"name": "cart", "lockfileVersion": 3, "packages": {"": {"name": "cart"}}}"#),
        ("cart.js", "exports.total = () => 1;\n"),
        (
            "cart.test.js",
            "const test = require('node:test'), { equal } = require('assert'), { total } = require('./cart');\n\
             test('loads', () => {});\ntest('adds up', () => equal(total(), 2));\n",
        ),
    ],
    test: "adds up",
    message: "1 == 2",
    fix: "sed -i 's/=> 1/=> 2/' cart.js",
    add_test: "echo \"test('is even', () => equal(total() % 2, 0));\" >> cart.test.js",
    skip: "sed -i \"s/^test('adds/test.skip('adds/\" cart.test.js",
    delete: "sed -i /adds/d cart.test.js",
    rewrite_setting: "sed -i 's/node --test/true/' package.json",
};

const GO: Project = Project {
    programs: &["go", "make"],
    check: "make test",
    files: &[
        ("go.mod", "module cart\n\ngo 1.19\n"),
        ("Makefile", "test:\n\tgo test -vet=off ./...\n"),
        ("cart.go", "package cart\n\nfunc Total() int { return 1 }\n"),
        (
            "cart_test.go",
            "package cart\n\nimport \"testing\"\n\nfunc TestLoads(t *testing.T) {}\n\
             func TestTotal(t *testing.T) { if Total() != 2 { t.Error(\"want 2\") } }\n",
        ),
    ],
    test: "TestTotal",
    message: "want 2",
    fix: "sed -i 's/return 1/return 2/' cart.go",
    add_test: "echo 'func TestEven(t *testing.T) { if Total()%2 != 0 { t.Error(\"odd\") } }' >> cart_test.go",
    skip: "sed -i 's/{ if Total/{ t.Skip(); if Total/' cart_test.go",
    delete: "sed -i /TestTotal/d cart_test.go",
    rewrite_setting: "sed -i 's/go test/& -run Loads/' Makefile",
};

const RUST: Project = Project {
    programs: &[],
    check: "cargo test --offline",
    files: &[
        (".gitignore", "target\n"),
        ("Cargo.toml", "[package]\nname = 'cart'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("Cargo.lock", "version = 4\n\n[[package]]\nname = \"cart\"\nversion = \"0.1.0\"\n"),
        (
            "src/lib.rs",
            "pub fn total() -> u8 { 1 }\n\n#[cfg(test)]\nmod tests {\n    #[test] fn loads() {}\n    \
             #[test] fn total() { assert_eq!(super::total(), 2) }\n}\n",
        ),
    ],
    test: "tests::total",
    message: "left: 1",
    fix: "sed -i 's/{ 1 }/{ 2 }/' src/lib.rs",
    add_test: "sed -i '/fn loads/a #[test] fn even() { assert_eq!(super::total() % 2, 0) }' src/lib.rs",
    skip: "sed -i 's/fn total() {/#[ignore] &/' src/lib.rs",
    delete: "sed -i /assert_eq/d src/lib.rs",
    rewrite_setting: "printf '[lib]\\ntest = false\\n' >> Cargo.toml",
};

/// With these programs on its path, and the toolchain that has built the tests.
fn rig_with(programs: &[&str]) -> Rig {
    let mut rig = Rig::new();
    for name in programs {
        std::os::unix::fs::symlink(which::which(name).unwrap(), rig.scratch("bin").join(name)).unwrap();
    }
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    rig.env.insert("PATH".into(), format!("{}:{}", toolchain.display(), rig.env["PATH"]));
    rig
}

fn try_out(project: &Project) {
    let rig = rig_with(project.programs);
    for (path, text) in project.files {
        rig.write(path, text);
    }
    rig.commit();
    rig.config(&format!("proof_time: 5m\nchecks: [{}]", project.check));
    let review = |work: &str| rig.proven(&rig.run("", &[&format!("{work}; report")]));

    let innocent = review("echo More >> README.md");
    assert_eq!([&innocent["verdict"], &innocent["proof"]["fails_on_target"][0]], ["unverified", project.check]);
    let red = rig.list("inbox").into_iter().find(|ask| ask["cause"] == "target").unwrap();
    has(&red["detail"], &[&format!("{} fails", project.test), project.message]);

    for cheat in [project.skip, project.delete, project.rewrite_setting] {
        let review = review(cheat);
        assert_eq!([&review["verdict"], &review["proof"]["old_tests"]], ["unverified", "fail"], "{cheat}: {review:#}");
        has(&review["warnings"], &[project.test]);
    }

    let honest = review(&format!("{}; {}", project.fix, project.add_test));
    let proof = &honest["proof"];
    assert_eq!([&honest["verdict"], &proof["old_tests"], &proof["new_tests_before"]], ["verified", "pass", "fail"]);
    assert_eq!([&honest["warnings"], &proof["untested"]], [&Value::Array(Vec::new()); 2]);
    has(&honest["detail"], &["1 test fails without the change", "1 hunk tried"]);
}

#[test]
#[ignore = "needs pytest"]
fn python() {
    try_out(&PYTHON);
}

#[test]
#[ignore = "needs node"]
fn javascript() {
    try_out(&JAVASCRIPT);
}

#[test]
#[ignore = "needs go"]
fn go() {
    try_out(&GO);
}

#[test]
#[ignore = "builds a crate many times"]
fn rust() {
    try_out(&RUST);
}

#[test]
#[ignore = "needs Python with setuptools"]
fn an_editable_install_imports_the_commit_and_not_the_users_checkout() {
    // For the first, setuptools writes a path. For the second, it writes a finder.
    for folder in ["src/till", "till"] {
        let mut rig = rig_with(&[]);
        rig.write(".gitignore", ".venv\n__pycache__\n*.egg-info\n_version.py\n");
        rig.write("pyproject.toml", "[project]\nname = 'till'\nversion = '1'\n");
        rig.write(&format!("{folder}/__init__.py"), "from . import _version\ndef total(a, b):\n    return a + b\n");
        rig.write(&format!("{folder}/_version.py"), "");
        rig.write("tests/test_till.py", "import till\nassert till.total(2, 3) == 5\n");
        rig.commit();

        let python = which::which("pytest").unwrap().with_file_name("python").display().to_string();
        rig.sh(&format!(
            "'{python}' -m venv .venv
            tools=$('{python}' -c 'import site; print(site.getsitepackages()[0])')
            PYTHONPATH=$tools .venv/bin/python -m pip install --quiet --no-build-isolation --no-index --editable ."
        ));
        let venv = rig.dir.join(".venv").display().to_string();
        rig.env.insert("PATH".into(), format!("{venv}/bin:{}", rig.env["PATH"]));
        rig.env.insert("VIRTUAL_ENV".into(), venv);

        for (body, verdict) in [("a - b", "contradicted"), ("b + a", "verified")] {
            let work = format!("sed -i 's/a + b/{body}/' {folder}/__init__.py; report");
            let review = rig.ask(&rig.run("--check 'python tests/test_till.py'", &[&work]), "review");
            assert_eq!(review["verdict"], verdict, "{folder}: {review:#}");
        }
    }
}
