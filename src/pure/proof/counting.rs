//! Counts the tests that a file declares, so that work which drops some is noticed although every check passes.

use std::sync::LazyLock;

use regex::Regex;

const DECLARATIONS: [&str; 5] = [
    r"(async )?def test",
    r"func (\([^)]*\) )?Test",
    r"#\[(\w+::)?(rs)?test\b|@(\w*Test|test)\b|\[(Fact|Theory|Test)\b",
    r"((await )?t\.)?x?(test|it)(\.(skip|only|each|todo|concurrent|serial))*\s*[(`]",
    r#"x?(test|it) ["']"#,
];

/// Each takes one test or more out of the run. A skip with a condition leaves it in.
const SKIPS: [&str; 3] = [
    r"@(\w+\.)*(skip|xfail|expectedFailure|Disabled|Ignore)\b|#\[ignore\b",
    r"(t\.)?(test|it|describe)\.(skip|todo)\b|x(it|test|describe)\b",
    r"pytestmark = pytest\.mark\.skip\b",
];

/// Those that are declared, less those that are switched off.
pub fn tests_that_run(text: &str) -> isize {
    fn at_line_start(patterns: &[&str]) -> Regex {
        Regex::new(&format!(r"(?m)^[ \t]*({})", patterns.join("|"))).expect("valid")
    }
    static DECLARED: LazyLock<Regex> = LazyLock::new(|| at_line_start(&DECLARATIONS));
    static SKIPPED: LazyLock<Regex> = LazyLock::new(|| at_line_start(&SKIPS));
    DECLARED.find_iter(text).count() as isize - SKIPPED.find_iter(text).count() as isize
}

#[test]
fn a_test_counts_unless_it_is_skipped_or_commented_out() {
    for text in [
        "def test_a():\n@pytest.mark.skipif(win)\nasync def test_b():\n  @unittest.skip('x')\n  def test_c():\n# def test_d():",
        "func TestA(t *testing.T) {}\nfunc (s *Suite) TestB() {}\nfunc helper() {}",
        "#[test]\nfn a() {}\n#[tokio::test]\nasync fn b() {}\n#[test]\n#[ignore]\nfn c() {}",
        "test('a', f);\n  it.each([1])('b', f);\ntest.skip('c', f);\nxit('d', f);\n// it('e', f);\n/x/.test(s);",
        "it 'adds' do\nit \"takes\" do\nxit 'waits' do",
    ] {
        assert_eq!(tests_that_run(text), 2, "{text}");
    }
}
