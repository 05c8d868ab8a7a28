//! The words of a command that make a sensible rule, and the rules that would allow anything.

/// Their arguments only say what to read, print or test, so their names are enough.
const PLAIN: &[&str] = &[
    "[", "cat", "cut", "diff", "echo", "eslint", "false", "file", "grep", "head", "jest", "jq", "ls", "mkdir", "mypy",
    "nl", "printf", "pwd", "pytest", "rg", "rspec", "sleep", "sort", "stat", "tail", "test", "tr", "true", "tsc",
    "uniq", "unittest", "vitest", "wc", "which",
];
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
/// A subcommand that has subcommands of its own.
const GROUPS: &[&str] = &["compose", "issue", "mod", "pip", "pr", "repo", "stash"];

/// The program with what it is to do, such as `python -m pytest`, and otherwise the whole command.
pub fn suggest_prefix(words: &[String]) -> String {
    let quoted = |word: &String| match shlex::try_quote(word) {
        Ok(quoted) if word.contains([' ', '\t', '\n', '\'', '"', '\\', '#']) || word.is_empty() => quoted.into_owned(),
        _ => word.clone(),
    };
    words[..prefix_length(words).unwrap_or(words.len())].iter().map(quoted).collect::<Vec<_>>().join(" ")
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

fn prefix_length(words: &[String]) -> Option<usize> {
    if let Some(rest) = after_wrapper(words) {
        let rest = &rest[rest.iter().take_while(|word| is_number(word)).count()..];
        return Some(words.len() - rest.len() + prefix_length(rest)?);
    }
    if let Some(rest) = after_interpreter(words) {
        let rest = if rest.first()? == "-m" { &rest[1..] } else { rest };
        let is_named = !rest.first()?.starts_with('-');
        let is_runner = after_interpreter(rest).or_else(|| after_wrapper(rest)).is_some();
        let own = if is_runner { prefix_length(rest)? } else { prefix_length(rest).unwrap_or(1) };
        return if is_named { Some(words.len() - rest.len() + own) } else { None };
    }
    match words {
        [program, ..] if program.starts_with('-') => None,
        [program, ..] if PLAIN.contains(&name(program)) => Some(1),
        [_, group, action, ..] if GROUPS.contains(&group.as_str()) && is_subcommand(action) => Some(3),
        [_, action, ..] if is_subcommand(action) => Some(2),
        _ => None,
    }
}

fn after_wrapper(words: &[String]) -> Option<&[String]> {
    let (program, rest) = words.split_first()?;
    if WRAPPERS.contains(&name(program)) { Some(rest) } else { None }
}

fn after_interpreter(words: &[String]) -> Option<&[String]> {
    match words {
        [program, verb, rest @ ..] if MANAGERS.contains(&name(program)) && matches!(verb.as_str(), "run" | "exec") => {
            Some(rest)
        }
        [program, rest @ ..] if INTERPRETERS.contains(&name(program)) => Some(rest),
        _ => None,
    }
}

/// `python` for `.venv/bin/python3.12`.
fn name(program: &str) -> &str {
    let file = program.rsplit('/').next().unwrap_or(program);
    if file == "." { file } else { file.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') }
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

fn is_subcommand(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_alphanumeric() || c == '-')
}
