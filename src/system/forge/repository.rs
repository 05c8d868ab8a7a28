//! A repository on a forge, as the URL of a remote, an issue or a pull request names it.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

pub const GITHUB: &str = "github.com";

#[derive(Clone, Debug)]
pub struct Repository {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// `None` for a path on this machine. Over ssh, the host may be an alias.
    pub fn of_remote(url: &str) -> Option<Repository> {
        static URL: LazyLock<Regex> = LazyLock::new(|| {
            let host = r"(?:[^/@]+@)?(\w[\w.-]*)";
            let path = r"([\w.-]+)/([\w.-]+?)(?:\.git)?/?$";
            Regex::new(&format!(r"^(?:[\w+]+://{host}(?::\d+)?/|{host}:/?){path}")).expect("valid")
        });
        let [host, owner, name] = URL.captures(url)?.extract().1;
        Some(Repository { host: host.to_lowercase(), owner: owner.into(), name: name.into() })
    }

    /// From `[HOST/]OWNER/NAME`, as gh's settings have it.
    pub fn named(name: &str, usual_host: &str) -> Option<Repository> {
        Repository::of_remote(&format!("https://{usual_host}/{name}"))
            .or_else(|| Repository::of_remote(&format!("https://{name}")))
    }

    /// From `https://HOST/OWNER/NAME/KIND/NUMBER`, with that number.
    pub fn of_page(url: &str, kind: &str) -> Option<(Repository, u64)> {
        let (repository, rest) = url.rsplit_once(&format!("/{kind}/"))?;
        Some((Repository::of_remote(repository)?, rest.split(['/', '#', '?']).next()?.parse().ok()?))
    }

    /// From `[HOST/]OWNER/NAME#NUMBER`, with that number.
    pub fn of_issue_name(name: &str) -> Option<(Repository, u64)> {
        let (repository, number) = name.split_once('#')?;
        Some((Repository::named(repository, GITHUB)?, number.parse().ok()?))
    }

    /// `acme/shop`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    pub(super) fn flag(&self) -> String {
        format!("--repo={self}")
    }
}

impl PartialEq for Repository {
    fn eq(&self, other: &Repository) -> bool {
        self.to_string().eq_ignore_ascii_case(&other.to_string())
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path())
    }
}

#[test]
fn every_form_of_a_remotes_url_names_the_same_repository_and_a_path_names_none() {
    let shop = Repository::named("Acme/shop.js", GITHUB);
    assert_eq!(shop, Repository::named("github.com/acme/shop.js", "elsewhere.test"));
    for url in [
        "git@github.com:acme/shop.js.git",
        "github.com:/acme/shop.js",
        "ssh://git@github.com:22/acme/shop.js.git/",
        "https://me:token@GitHub.com/acme/shop.js",
    ] {
        assert!(shop.is_some() && Repository::of_remote(url) == shop, "{url}");
    }
    for path in ["../acme/shop.git", "/srv/acme/shop.git", "file:///acme/shop", "git@host:group/acme/shop.git"] {
        assert_eq!(Repository::of_remote(path), None, "{path}");
    }
    let page = Repository::of_page("https://github.com/acme/shop.js/issues/61#issuecomment-5", "issues");
    assert_eq!(page, Repository::of_issue_name("acme/shop.js#61"));
    assert_eq!(page, shop.map(|shop| (shop, 61)));
}
