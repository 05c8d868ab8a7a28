//! From a request to its reply: the gate, and then the page or the action that its path names.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Mutex;

use anyhow::{Result, anyhow, ensure};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde_json::json;

use super::gate::{Address, Gate, Pairing};
use super::request::Request;
use super::templates::{self, Page, Templates};
use super::{actions, card, diff, inbox};
use crate::clients::fleet::Fleet;
use crate::system::web::WebState;

const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
/// How many sent forms are remembered.
const MOST_SENT: usize = 1000;

pub struct Site {
    fleet: Fleet,
    gate: Gate,
    templates: Templates,
    /// The script gives each form a mark of its own, so that one which is sent twice happens once.
    sent: Mutex<VecDeque<String>>,
}

pub struct Reply {
    pub status: StatusCode,
    pub kind: &'static str,
    pub body: Vec<u8>,
}

impl Reply {
    fn new(kind: &'static str, body: impl Into<Vec<u8>>) -> Reply {
        Reply { status: StatusCode::OK, kind, body: body.into() }
    }

    pub fn refusal(status: StatusCode, why: impl Display) -> Reply {
        Reply { status, ..Reply::new(TEXT, format!("{why:#}")) }
    }
}

impl Site {
    pub fn new(fleet: Fleet, address: Address, port: u16, state: WebState) -> Site {
        Site { fleet, gate: Gate::new(address, port, state), templates: Templates::default(), sent: Mutex::default() }
    }

    pub(super) fn answer(&self, head: &Parts, body: &[u8]) -> Reply {
        self.route(head, body).unwrap_or_else(|error| Reply::refusal(StatusCode::CONFLICT, error))
    }

    fn route(&self, head: &Parts, body: &[u8]) -> Result<Reply> {
        let header = |name: &str| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        if !self.gate.is_own(header("host").unwrap_or_default(), header("origin")) {
            return Ok(Reply::refusal(
                StatusCode::FORBIDDEN,
                "This is not the page's address; `bgsup web --url` names that.",
            ));
        }
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let fields = query.into_owned().chain(form_urlencoded::parse(body).into_owned()).collect();
        let request = Request { fleet: &self.fleet, fields };

        match (&head.method, head.uri.path()) {
            (&Method::GET, path) if let Some((kind, content)) = templates::asset(path) => Ok(Reply::new(kind, content)),
            (&Method::POST, "/pair") => self.pair(request.field("code"), header("user-agent").unwrap_or_default()),
            // It is the same for everybody, and its script asks again with the token.
            _ if !self.gate.admits(header("authorization"))? => {
                Ok(Reply { status: StatusCode::UNAUTHORIZED, ..Reply::new(HTML, templates::SHELL) })
            }
            (&Method::GET, "/ping") => Ok(Reply::new(TEXT, "")),
            (&Method::GET, path) => self.show(&page(path, &request)?),
            (&Method::POST, path) => self.act_once(path, &request),
            _ => Ok(Reply::refusal(StatusCode::METHOD_NOT_ALLOWED, "")),
        }
    }

    fn show(&self, page: &Page) -> Result<Reply> {
        Ok(Reply::new(HTML, self.templates.render(page)?))
    }

    fn pair(&self, code: &str, user_agent: &str) -> Result<Reply> {
        Ok(match self.gate.pair(code, user_agent)? {
            Pairing::Token(token) => Reply::new(TEXT, token),
            Pairing::Unknown => {
                Reply::refusal(StatusCode::FORBIDDEN, "That link is used or has expired. `bgsup web` prints a new one.")
            }
            Pairing::TooMany => {
                Reply::refusal(StatusCode::TOO_MANY_REQUESTS, "Too many pairings have failed. Wait a minute.")
            }
        })
    }

    fn act_once(&self, path: &str, request: &Request) -> Result<Reply> {
        let mark = request.field("once");
        let sent = || self.sent.lock().expect("a panic ends the server");
        {
            let mut sent = sent();
            ensure!(mark.is_empty() || !sent.iter().any(|known| known == mark), "That was sent already.");
            sent.truncate(MOST_SENT);
            sent.push_front(mark.chars().take(64).collect());
        }
        let outcome = actions::act(path, request);
        if !matches!(outcome, Ok(actions::Outcome::Done { .. })) {
            sent().retain(|known| known != mark);
        }
        match outcome? {
            actions::Outcome::Done { said, next } => {
                Ok(Reply::new("application/json", json!({"said": said, "next": next}).to_string()))
            }
            actions::Outcome::Confirm(page) => self.show(&page),
        }
    }
}

fn page(path: &str, request: &Request) -> Result<Page> {
    match path {
        "/" => Ok(inbox::inbox(request.fleet)),
        "/new" => Ok(inbox::new_task(request.fleet)),
        "/task" => inbox::task(request),
        "/ask" => card::card(request),
        "/diff" => diff::diff(request),
        "/line" => diff::line(request),
        _ => Err(anyhow!("There is no such page.")),
    }
}
