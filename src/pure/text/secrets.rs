//! Finds secrets in a text: tokens of well-known shapes, and the values of variables that are named like secrets.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

const MASK: &str = "[secret]";

/// What each is called in a warning, and its shape.
const SHAPES: [(&str, &str); 13] = [
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,}"),
    ("a GitLab token", r"glpat-[A-Za-z0-9_.-]{20,}"),
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)"),
    ("an Anthropic key", r"sk-ant-[A-Za-z0-9_-]{32,}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin|or-v1)-[A-Za-z0-9_-]{32,}|sk-[A-Za-z0-9]{32,}"),
    ("a Google key", r"AIza[A-Za-z0-9_-]{35}|GOCSPX-[A-Za-z0-9_-]{28}"),
    ("a Slack token", r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{16,}|hooks\.slack\.com/services/T[A-Za-z0-9/]{40,}"),
    ("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36,}"),
    ("a PyPI token", r"pypi-AgE[A-Za-z0-9_-]{50,}"),
    ("a Hugging Face token", r"hf_[A-Za-z0-9]{34,}"),
    ("a SendGrid key", r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}"),
    // Code that only speaks of the first line has no key after it.
    ("a private key", r"BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.){0,120}?[A-Za-z0-9+/]{40}[^-]*"),
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<_> = SHAPES.iter().map(|(_, shape)| format!("({shape})")).collect();
    Regex::new(&format!(r"(?-u:\b)(?:{})", groups.join("|"))).expect("valid")
});
static PASSWORD_IN_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://[^/:@\s]*:([^/@\s]+)@").expect("valid"));

/// The secrets of one task.
#[derive(Default, Serialize, Deserialize)]
pub struct Secrets {
    variables: Vec<Variable>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Variable {
    name: String,
    value: String,
}

pub struct Hit {
    pub range: Range<usize>,
    /// Such as "a GitHub token". It never holds the secret.
    pub what: String,
}

impl Secrets {
    /// Takes note of a variable, if it looks like a secret.
    pub fn consider(&mut self, name: &str, value: &str) {
        let in_url = PASSWORD_IN_URL.captures(value).and_then(|found| found.get(1));
        let value = match in_url {
            Some(password) => password.as_str(),
            None if is_secret_name(name) => value.trim(),
            None => return,
        };
        let variable = Variable { name: name.into(), value: value.into() };
        if is_hard_to_guess(value) && !self.variables.contains(&variable) {
            self.variables.push(variable);
        }
    }

    /// The same for each name with a value in a file such as `.env`, or one of JSON or YAML.
    pub fn consider_file(&mut self, text: &str) {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"([A-Za-z0-9_.-]+)["']?[ \t]*[=:][ \t]*("[^"\n]*"|'[^'\n]*'|[^\s{\[]+)"#).expect("valid")
        });
        for pair in PAIR.captures_iter(text) {
            self.consider(&pair[1], pair[2].trim_matches(['"', '\'']));
        }
    }

    /// Only the variables whose values are in this text. `None` if there is none.
    pub fn within(mut self, text: &str) -> Option<Secrets> {
        self.variables.retain(|variable| text.contains(&variable.value));
        (!self.variables.is_empty()).then_some(self)
    }

    /// In their order, and with none inside another.
    pub fn find(&self, text: &str) -> Vec<Hit> {
        let mut hits = Vec::new();
        for Variable { name, value } in &self.variables {
            let what = format!("the value of {name}");
            let places = memchr::memmem::find_iter(text.as_bytes(), value);
            hits.extend(places.map(|start| Hit { range: start..start + value.len(), what: what.clone() }));
        }
        for found in TOKEN.captures_iter(text).filter(|found| !is_placeholder(&found[0])) {
            let mut shapes = SHAPES.iter().zip(found.iter().skip(1));
            hits.extend(shapes.find_map(|((what, _), at)| Some(Hit { range: at?.range(), what: (*what).into() })));
        }

        hits.sort_by_key(|hit| hit.range.start);
        hits.dedup_by(|hit, before| {
            let overlaps = hit.range.start < before.range.end;
            if overlaps {
                before.range.end = before.range.end.max(hit.range.end);
            }
            overlaps
        });
        hits
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masked = String::new();
        let mut rest = 0;
        for Hit { range, .. } in self.find(text) {
            masked.extend([&text[rest..range.start], MASK]);
            rest = range.end;
        }
        masked + &text[rest..]
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let is_secret_word = |word: &&str| {
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY"].iter().any(|end| word.ends_with(end))
            || ["KEY", "PASS", "PAT", "CREDENTIAL", "CREDENTIALS"].contains(word)
    };
    let is_about_one = ["URL", "URI", "PATH", "FILE", "DIR", "ID", "NAME", "TYPE", "HEADER", "COMMAND", "CMD"];
    let is_harmless = words.last().is_some_and(|last| is_about_one.contains(last))
        || words.iter().any(|word| ["PUBLIC", "PUBLISHABLE", "BGSUP"].contains(word));
    words.iter().any(is_secret_word) && !is_harmless
}

/// A path, or a word such as `postgres`, is in all manner of texts.
fn is_hard_to_guess(value: &str) -> bool {
    let is_word = value.len() < 16 && value.chars().all(|c| c.is_ascii_lowercase());
    let is_path = ["/", "~/", "./"].iter().any(|start| value.starts_with(start)) && !value.contains(['+', '=']);
    value.len() >= 8 && !is_word && !is_path && !value.starts_with('$')
}

fn is_placeholder(token: &str) -> bool {
    let token = token.to_lowercase();
    !token.starts_with("begin") && (token.contains("example") || token.contains("xxxxxx"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made here, so that no scanner takes this file for a leak.
    fn token(prefix: &str, length: usize) -> String {
        prefix.chars().chain("Q7R2M9T4".chars().cycle().take(length)).collect()
    }

    #[test]
    fn tokens_are_found_by_their_shape_and_masked_whole() {
        let key = format!("BEGIN RSA PRIVATE KEY-----\n{}\n{}\n", token("", 64), token("", 20));
        for (secret, what) in [
            (token("ghp_", 36), "a GitHub token"),
            (token("AKIA", 16), "an AWS access key"),
            (token("sk-ant-api03-", 80), "an Anthropic key"),
            (token("sk-proj-", 60), "an OpenAI key"),
            (token("xoxb-1234-", 24), "a Slack token"),
        ] {
            let text = format!("key = '{secret}';");
            assert_eq!(Secrets::default().find(&text)[0].what, what);
            assert_eq!(Secrets::default().mask(&text), "key = '[secret]';");
        }
        assert_eq!(Secrets::default().mask(&format!("-----{key}-----END")), "-----[secret]-----END");
    }

    #[test]
    fn examples_and_talk_of_secrets_are_none() {
        let talk = "if line == \"-----BEGIN PRIVATE KEY-----\" { return true }";
        for text in [&format!("ghp_{}", "x".repeat(36)), "AKIAIOSFODNN7EXAMPLE", &token("task-", 40), talk] {
            assert_eq!(Secrets::default().mask(text), text);
        }
    }

    #[test]
    fn a_variable_is_a_secret_by_its_name_and_its_value() {
        for (line, secret) in [
            ("SHOP_API_TOKEN=made-up-41", Some("made-up-41")),
            ("export PGPASSWORD='Tr0ub4dor' # staging", Some("Tr0ub4dor")),
            ("DATABASE_URL=postgres://app:s3cr3t-pw@db/shop", Some("s3cr3t-pw")),
            ("DATABASE_URL=postgres://postgres:postgres@db/shop", None),
            ("SSH_KEY=/home/dev/.ssh/id_rsa", None),
            ("TOKEN_URL=https://example.com/token", None),
            ("STRIPE_PUBLISHABLE_KEY=pk_test_1234", None),
            ("MAX_TOKENS=100000000", None),
            ("API_KEY=1", None),
            ("  password: hunter2hunter2", Some("hunter2hunter2")),
            (r#"{"db": {"user": "shop-app", "secret": "made-up-41"}}"#, Some("made-up-41")),
        ] {
            let mut secrets = Secrets::default();
            secrets.consider_file(line);
            let found = secrets.find(line).pop().map(|hit| &line[hit.range]);
            assert_eq!(found, secret, "{line}");
        }
    }
}
