//! Who gets an answer: a paired device, at one of the page's own addresses.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hyper::Uri;
use jiff::Timestamp;

use crate::system::web::WebState;

/// After so many failed pairings in that time, none is tried.
const MOST_FAILURES: usize = 5;
const FAILURE_TIME: Duration = Duration::from_secs(60);

/// Where the page is, as a browser writes an origin.
#[derive(Clone, Debug, PartialEq)]
pub struct Address(String);

pub struct Gate {
    /// The one that the phone uses, and those of the loopback port.
    addresses: [Address; 3],
    state: WebState,
    failures: Mutex<VecDeque<Instant>>,
}

pub enum Pairing {
    Token(String),
    Unknown,
    TooMany,
}

impl Address {
    pub fn read(url: &str) -> Result<Address> {
        let form = || format!("`{url}` is no address such as https://laptop.example.ts.net");
        let uri: Uri = url.to_lowercase().parse().with_context(form)?;
        let (scheme, host) = uri.scheme_str().zip(uri.authority()).with_context(form)?;
        ensure!(matches!(scheme, "http" | "https") && !host.as_str().contains('@'), form());
        ensure!(uri.path() == "/" && uri.query().is_none(), "the page needs an address of its own, with no path");
        let usual_port = if scheme == "http" { ":80" } else { ":443" };
        Ok(Address(format!("{scheme}://{}", host.as_str().trim_end_matches(usual_port))))
    }

    pub fn of_port(port: u16) -> Address {
        Address(format!("http://localhost:{port}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the token would cross a network unencrypted, unless a tunnel or a VPN sees to that.
    pub fn is_exposed(&self) -> bool {
        let host = self.host().split(':').next();
        self.0.starts_with("http:") && !matches!(host, Some("localhost" | "127.0.0.1"))
    }

    fn host(&self) -> &str {
        self.0.split_once("://").unwrap_or_default().1
    }
}

impl Gate {
    pub fn new(public: Address, port: u16, state: WebState) -> Gate {
        let addresses = [public, Address::of_port(port), Address(format!("http://127.0.0.1:{port}"))];
        Gate { addresses, state, failures: Mutex::default() }
    }

    /// A foreign Host is a name that somebody has pointed here. A browser names the Origin of all but a plain fetch.
    pub fn is_own(&self, host: &str, origin: Option<&str>) -> bool {
        let knows_host = self.addresses.iter().any(|own| own.host().eq_ignore_ascii_case(host));
        knows_host && origin.is_none_or(|origin| self.addresses.iter().any(|own| own.0 == origin))
    }

    pub fn admits(&self, authorization: Option<&str>) -> Result<bool> {
        authorization.and_then(|value| value.strip_prefix("Bearer ")).map_or(Ok(false), |token| self.state.knows(token))
    }

    pub fn pair(&self, code: &str, user_agent: &str) -> Result<Pairing> {
        let mut failures = self.failures.lock().expect("a panic ends the server");
        failures.retain(|failure| failure.elapsed() < FAILURE_TIME);
        if failures.len() >= MOST_FAILURES {
            return Ok(Pairing::TooMany);
        }
        let kinds = ["iPhone", "iPad", "Android", "Macintosh", "Windows", "Linux"];
        let name = kinds.into_iter().find(|kind| user_agent.contains(kind)).unwrap_or("unknown");
        let token = self.state.pair(code, name, Timestamp::now())?;
        if token.is_none() {
            failures.push_back(Instant::now());
        }
        Ok(token.map_or(Pairing::Unknown, Pairing::Token))
    }
}

#[test]
fn an_address_is_read_as_a_browser_would_name_its_origin() {
    assert_eq!(Address::read("HTTPS://Box.ts.net:443/").unwrap().as_str(), "https://box.ts.net");
    assert_eq!(Address::read("http://localhost:8080").unwrap(), Address::of_port(8080));
    for wrong in ["box.ts.net", "ftp://box", "https://me@box", "https://box/bgsup", ""] {
        assert!(Address::read(wrong).is_err(), "{wrong}");
    }
}
