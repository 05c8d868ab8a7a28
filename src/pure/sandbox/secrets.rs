//! Where a user's secrets usually are: in files, in variables, and in lines of settings.

use std::sync::LazyLock;

use regex::Regex;

/// Under the home folder. Some are folders with the socket of a program that acts as the user.
const CREDENTIALS: &str = "
    .ssh .gnupg .password-store .local/share/keyrings Library/Keychains .config/op .1password .config/sops .vault-token
    .netrc .git-credentials .config/git/credentials .git-credential-cache .cache/git .config/gh .config/glab-cli .config/hub
    .aws .azure .config/gcloud .config/doctl .config/rclone .fly .oci .kube .terraform.d .terraformrc .pulumi .s3cfg .boto
    .docker .colima .lima .orbstack .config/containers .pgpass .my.cnf
    .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .config/composer/auth.json
    .cache/huggingface/token .huggingface .kaggle
    .claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .gemini/.env
    .local/share/opencode/auth.json .config/github-copilot
    .env .bash_history .zsh_history .python_history .psql_history .mysql_history .local/share/fish
    .mozilla .thunderbird .config/google-chrome .config/chromium Library/Cookies
";

/// The package managers' settings, which name a registry and may hold its token.
const MANAGERS: &str = "
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .config/pnpm/config.yaml Library/Preferences/pnpm/rc
    .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml .config/pypoetry/config.toml .config/pypoetry/auth.toml
    .cargo/config .cargo/config.toml .config/go/env .gemrc .bundle/config .m2/settings.xml .gradle/gradle.properties
";

/// Of the credentials, those that a package manager logs in with.
pub const MANAGERS_LOGINS: [&str; 3] = [".netrc", ".cargo/credentials", ".cargo/credentials.toml"];

pub fn credential_files() -> impl Iterator<Item = &'static str> {
    CREDENTIALS.split_whitespace()
}

pub fn managers_settings() -> impl Iterator<Item = &'static str> {
    MANAGERS.split_whitespace()
}

static LOGIN_IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(https?://)[^/\s@]+@|(://)[^/\s@:]*:[^/\s@]+@"));

/// Whether it holds a token or a key, or leads to a program that acts as the user.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|COOKIE|WEBHOOK|CONNECTION_STRING)S?(_|$)",
            r"|(^|_)(KEYS?|PASS|AUTH|PAT|DSN|JWT|SESSION|SOCK|SOCKET)(_|$)|\w_PWD$",
            r"|^(AWS_|SSH_|GPG_|DBUS_|TMUX|DOCKER_HOST$|DISPLAY$|WAYLAND_DISPLAY$|XAUTHORITY$|XDG_RUNTIME_DIR$)"
        ))
    });
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"PRIVATE KEY-----|^(gh[pousr]_|github_pat_|glpat-|sk-|sk_live_|xox[abps]-|npm_|AKIA|AIza|eyJ)(?-u:[\w-]){16}",
        )
    });
    // Ours only names a task, and git counts its numbered settings.
    let is_harmless = name.starts_with("BGSUP_") || name.starts_with("GIT_CONFIG_KEY_");
    !is_harmless && (NAME.is_match(name) || VALUE.is_match(value) || LOGIN_IN_URL.is_match(value))
}

pub fn is_managers_variable(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)^(NPM|NODE_AUTH|PNPM|YARN|COREPACK|BUN|PIP|UV|POETRY|CARGO|BUNDLE)_|^GO(PROXY|AUTH)$|_PROXY$")
    });
    NAME.is_match(name)
}

/// Settings without their secrets, and without the signing that would need one.
pub fn censor(settings: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?im)^[^=\n\[]*(token|password|secret|auth(ident)?\b|extraheader|gpgsign)[^=\n]*?[=:> ].*\n?")
    });
    LOGIN_IN_URL.replace_all(&SECRET.replace_all(settings, ""), "$1$2").into_owned()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("valid")
}

#[test]
fn a_variable_is_secret_by_its_name_or_its_value() {
    let key = format!("NOTE=ghp_{}", "x".repeat(20));
    let secret = format!(
        "GH_TOKEN=1 OPENAI_API_KEY=1 PGPASSWORD=1 MYSQL_PWD=1 SSH_AUTH_SOCK=1 npm_config__auth=1 DB=postgres://a:b@c {key}"
    );
    let plain = "PWD=/ OLDPWD=/ GIT_AUTHOR_NAME=a TOKENIZERS_PARALLELISM=1 BGSUP_TOKEN=a KEYMAP=us DB=postgres://a@c";
    for (variables, expected) in [(secret.as_str(), true), (plain, false)] {
        for (name, value) in variables.split(' ').filter_map(|variable| variable.split_once('=')) {
            assert_eq!(is_secret_variable(name, value), expected, "{name}");
        }
    }
}

#[test]
fn settings_lose_their_secrets_and_nothing_else() {
    for (settings, expected) in [
        (
            "registry=https://a/\n//a/:_authToken=1\n_auth=1\ninit-author-name=Me\n",
            "registry=https://a/\ninit-author-name=Me\n",
        ),
        ("[url \"https://1@a/\"]\n\tinsteadOf = ssh://git@a/\n", "[url \"https://a/\"]\n\tinsteadOf = ssh://git@a/\n"),
        (
            "[branch \"fix-token\"]\n\tmerge = refs/heads/fix-token\n",
            "[branch \"fix-token\"]\n\tmerge = refs/heads/fix-token\n",
        ),
        ("[commit]\n\tgpgsign = true\n[http]\n\textraHeader = A: 1", "[commit]\n[http]\n"),
        (
            "npmAuthToken: 1\nindex-url = https://a:1@b/simple\n  <password>1</password>\n",
            "index-url = https://b/simple\n",
        ),
    ] {
        assert_eq!(censor(settings), expected);
    }
}
