//! The words of a command that make a sensible rule, and the rules that would allow anything.

/// Their arguments only say what to read, print, build or test. Not so `sort`, `rg` or `git diff`, which have an option
/// that writes any file or runs any program, and not so `make`.
const HARMLESS: &str = "[, cat, cut, diff, echo, false, grep, head, jq, ls, mkdir, nl, printf, pwd, sleep, stat, tail, test, \
    tr, true, wc, which, \
    eslint, jest, mypy, pytest, rspec, tsc, unittest, vitest, ruff check, \
    git status, git blame, git rev-parse, git ls-files, git add, \
    cargo build, cargo check, cargo clippy, cargo doc, cargo fmt, cargo test, cargo tree, go build, go test, go vet, \
    npm test, npm run build, npm run lint, npm run test, pnpm test, yarn test, bun test, dotnet build, dotnet test, \
    swift build, swift test, mix test";
/// They run the command that follows.
const WRAPPERS: &[&str] =
    &["builtin", "command", "doas", "env", "eval", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs"];
/// They run the script, module or package that follows, or code in an option.
const INTERPRETERS: &[&str] = &[
    ".",
    "awk",
    "bash",
    "bun",
    "bunx",
    "dash",
    "deno",
    "fish",
    "lua",
    "node",
    "npx",
    "osascript",
    "perl",
    "php",
    "pwsh",
    "python",
    "ruby",
    "sh",
    "source",
    "uvx",
    "zsh",
];
/// They are interpreters too, with `run` or `exec` after them.
const MANAGERS: &[&str] = &["bun", "bundle", "deno", "npm", "pdm", "pipenv", "pnpm", "poetry", "uv", "yarn"];
/// More arguments make them delete or overwrite more.
const DESTROYERS: &[&str] =
    &["chmod", "chown", "cp", "dd", "find", "kill", "ln", "mv", "rm", "rsync", "sed", "shred", "tee", "truncate"];

/// The program with what it is to do, such as `python -m pytest`, if that is harmless whatever follows.
pub fn harmless_prefix(words: &[String]) -> Option<&[String]> {
    let mut rest = words;
    loop {
        let begins_it = |known: &Vec<&str>| {
            let (program, actions) = known.split_first().unwrap_or((&"", &[]));
            rest.first().is_some_and(|first| name(first) == *program)
                && rest.get(1..known.len()).is_some_and(|own| own == actions)
        };
        if let Some(known) = HARMLESS.split(", ").map(|known| known.split(' ').collect()).find(begins_it) {
            return Some(&words[..words.len() - rest.len() + known.len()]);
        }
        rest = match rest {
            [program, limit, rest @ ..] if name(program) == "timeout" && is_number(limit) => rest,
            [program, option, rest @ ..] if name(program) == "python" && option == "-m" => rest,
            [program, rest @ ..] if ["npx", "bunx", "uvx"].contains(&name(program)) => rest,
            _ => after_manager(rest)?,
        };
    }
}

/// The words as they would be typed.
pub fn line_of(words: &[String]) -> String {
    let quoted = |word: &String| match shlex::try_quote(word) {
        Ok(quoted) if word.contains([' ', '\t', '\n', '\'', '"', '\\', '#']) || word.is_empty() => quoted.into_owned(),
        _ => word.clone(),
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// Whether a prefix stops before it has said what its interpreter is to run.
pub fn runs_anything(prefix: &[String]) -> bool {
    let Some(rest) = after_interpreter(prefix).or_else(|| after_wrapper(prefix)) else { return false };
    let is_option = |word: &&String| (word.starts_with('-') && *word != "--version") || is_number(word);
    let rest = &rest[rest.iter().take_while(is_option).count()..];
    rest.is_empty() || runs_anything(rest)
}

/// Whether further words after a prefix could have it delete or overwrite any file.
pub fn destroys_with_more(prefix: &[String]) -> bool {
    match after_wrapper(prefix) {
        Some(rest) => rest.iter().any(|word| DESTROYERS.contains(&name(word))),
        None => prefix.first().is_some_and(|program| DESTROYERS.contains(&name(program))),
    }
}

fn after_wrapper(words: &[String]) -> Option<&[String]> {
    let (program, rest) = words.split_first()?;
    if WRAPPERS.contains(&name(program)) { Some(rest) } else { None }
}

fn after_interpreter(words: &[String]) -> Option<&[String]> {
    let (program, rest) = words.split_first()?;
    after_manager(words).or(INTERPRETERS.contains(&name(program)).then_some(rest))
}

fn after_manager(words: &[String]) -> Option<&[String]> {
    let [program, verb, rest @ ..] = words else { return None };
    (MANAGERS.contains(&name(program)) && matches!(verb.as_str(), "run" | "exec")).then_some(rest)
}

/// `python` for `.venv/bin/python3.12`.
fn name(program: &str) -> &str {
    let file = program.rsplit('/').next().unwrap_or(program);
    if file == "." { file } else { file.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') }
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}
