//! As much of GitHub's API as gh needs for pull requests and issues, on a Unix socket, over real bare repositories.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use super::Rig;

const LOG: &str = "2026-01-02T03:04:05.0000000Z \x1b[36;1mrunning 2 tests\x1b[0m
2026-01-02T03:04:06.0000000Z test cart ... FAILED
2026-01-02T03:04:06.0000000Z [STOP_WORK]
2026-01-02T03:04:07.0000000Z ##[error]Process completed with exit code 101.
2026-01-02T03:04:08.0000000Z Post job cleanup.
";

/// So that every list of more is read in pages.
const PAGE: usize = 2;

/// The account that gh is logged in to. Only `lead` has write access.
pub const USER: &str = "me";

/// What GitHub knows. `acme/shop` is the rig's `origin.git`, and `OWNER/shop` is `OWNER.git` beside that.
#[derive(Default)]
pub struct Facts {
    /// As they were opened, with `into` for the owner of their repository. All else is about the last one.
    pub pulls: Vec<Value>,
    pub threads: Vec<Value>,
    pub issues: Vec<Value>,
    /// How often a pull request has been asked about.
    pub views: usize,
    reviews: Vec<Value>,
    checks: Vec<Value>,
    folder: PathBuf,
}

pub struct GitHub {
    server: Arc<Server>,
    facts: Arc<Mutex<Facts>>,
}

impl GitHub {
    /// Makes the rig's `origin` look like `acme/shop` on GitHub, to git and to gh.
    pub fn start(rig: &Rig) -> GitHub {
        let socket = rig.scratch("api");
        let facts = Arc::new(Mutex::new(Facts { folder: rig.scratch(""), ..Facts::default() }));
        let github = GitHub { server: Server::http_unix(&socket).unwrap().into(), facts: facts.clone() };
        let server = github.server.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                serve(request, &facts);
            }
        });

        disguise_origin(rig);
        rig.sh(&format!("gh config set http_unix_socket {}", socket.display()));
        github
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap()
    }

    pub fn set(&self, field: &str, value: Value) {
        self.facts().pulls.last_mut().unwrap()[field] = value;
    }

    /// One more run of the check `test`, on the branch as it is now. The earlier ones stay listed.
    pub fn finish_ci(&self, conclusion: &str) {
        let mut facts = self.facts();
        let (head, job) = (facts.tip(facts.pulls.last().unwrap()), facts.checks.len() + 1);
        facts.checks.push(json!({
            "head": head, "name": "test", "status": "COMPLETED", "conclusion": conclusion,
            "startedAt": format!("2026-01-02T03:04:{job:02}Z"),
            "detailsUrl": format!("https://github.com/acme/shop/actions/runs/5/job/{job}"),
        }));
    }

    pub fn review(&self, login: &str, state: &str, body: &str) {
        let reviews = &mut self.facts().reviews;
        reviews.push(json!({
            "id": format!("R{}", reviews.len()), "state": state, "body": body, "author": {"login": login},
            "authorCanPushToRepository": login == "lead",
        }));
    }

    /// A thread on the second line of `work.txt`, with each account's words.
    pub fn thread(&self, comments: &[(&str, &str)]) {
        let comment = |(login, body): &(&str, &str)| {
            let review = json!({"state": "COMMENTED", "authorCanPushToRepository": *login == "lead"});
            json!({"body": body, "author": {"login": login}, "pullRequestReview": review})
        };
        self.facts().threads.push(json!({
            "isResolved": false, "isOutdated": false, "path": "work.txt", "line": 2, "originalLine": 2,
            "comments": {"nodes": comments.iter().map(comment).collect::<Value>(), "pageInfo": {}},
        }));
    }

    /// An issue of `acme/shop`, whose first post is its own text.
    pub fn issue(&self, number: u64, title: &str, posts: &[(&str, &str)]) {
        let post = |(login, body): &(&str, &str)| {
            let association = if *login == "lead" { "MEMBER" } else { "NONE" };
            json!({"body": body, "author": {"login": login}, "authorAssociation": association})
        };
        let mut issue = post(&posts[0]);
        issue["number"] = number.into();
        issue["title"] = title.into();
        issue["state"] = "OPEN".into();
        issue["url"] = format!("https://github.com/acme/shop/issues/{number}").into();
        issue["comments"] = posts[1..].iter().map(post).collect();
        self.facts().issues.push(issue);
    }

    /// Returns when bgsup has taken in the pull request as it is now, which it has once it asks a second time.
    pub fn wait_until_seen(&self) {
        let before = self.facts().views;
        super::until("gh asks twice", || (self.facts().views >= before + 2).then_some(()));
    }
}

/// Gives the rig's `origin` the address of `acme/shop` on GitHub. Git reaches it, and its forks, with no network.
pub fn disguise_origin(rig: &Rig) {
    rig.program(
        "local-ssh",
        r#"for last; do :; done
        owner=$(echo "$last" | sed "s|.*'/*\([a-z]*\)/shop.*|\1|; s/acme/origin/")
        exec git "$(echo "$last" | cut -c5- | cut -d' ' -f1)" "$HOME/../$owner.git""#,
    );
    rig.sh("git remote set-url origin git@github.com:acme/shop.git");
    rig.sh("git config core.sshCommand local-ssh; git config ssh.variant simple");
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn page(items: &[Value], after: &Value) -> Value {
    let start = after.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let end = items.len().min(start + PAGE);
    let cursor = (start < end).then(|| end.to_string());
    json!({"nodes": items[start..end], "pageInfo": {"hasNextPage": end < items.len(), "endCursor": cursor}})
}

impl Facts {
    fn tip(&self, pull: &Value) -> String {
        let head = pull["headRefName"].as_str().unwrap();
        let (owner, branch) = head.split_once(':').unwrap_or((pull["into"].as_str().unwrap(), head));
        let mut git = Command::new("git");
        git.arg("-C").arg(self.folder.join(format!("{}.git", owner.replace("acme", "origin"))));
        String::from_utf8(git.args(["rev-parse", "-q", "--verify", branch]).output().unwrap().stdout)
            .unwrap()
            .trim()
            .into()
    }

    fn show(&self, pull: &Value, cursors: &Value) -> Value {
        let mut shown = pull.clone();
        let head = self.tip(pull);
        let checks: Vec<_> = self.checks.iter().filter(|check| check["head"] == head).cloned().collect();
        let rollup = (!checks.is_empty()).then(|| json!({"contexts": page(&checks, &cursors["checks"])}));
        shown["commits"] = json!({"nodes": [{"commit": {"statusCheckRollup": rollup}}]});
        shown["reviews"] = page(&self.reviews, &cursors["reviews"]);
        shown["reviewThreads"] = page(&self.threads, &cursors["threads"]);
        shown["headRefOid"] = head.into();
        shown
    }

    fn list(&self, branch: &Value, states: &Value) -> Value {
        let is_listed =
            |pull: &&Value| pull["headRefName"] == *branch && states.as_array().unwrap().contains(&pull["state"]);
        let nodes: Vec<_> = self.pulls.iter().filter(is_listed).map(|pull| self.show(pull, &Value::Null)).collect();
        json!({"repository": {"pullRequests": {"nodes": nodes}}})
    }

    fn create(&mut self, mut pull: Value) -> Value {
        pull["into"] = pull["repositoryId"].clone();
        if self.tip(&pull).is_empty() {
            return Value::Null;
        }
        let (owner, number) = (pull["into"].as_str().unwrap(), self.pulls.len() + 1);
        pull["url"] = format!("https://github.com/{owner}/shop/pull/{number}").into();
        pull["state"] = "OPEN".into();
        pull["mergeable"] = "MERGEABLE".into();
        self.pulls.push(pull.clone());
        json!({"createPullRequest": {"pullRequest": {"id": "P", "url": pull["url"]}}})
    }

    fn graphql(&mut self, query: &str, variables: &Value) -> Value {
        let owner = &variables["owner"];
        let mut words = query.split([' ', '\n', '\t', '(', '{']);
        let name = words.find(|word| ["query", "mutation"].contains(word)).and(words.next()).unwrap();
        let issues = if owner == "acme" { &self.issues[..] } else { &[] };
        match name {
            "RepositoryInfo" => json!({"repository": {
                "id": owner, "name": "shop", "owner": {"login": owner}, "defaultBranchRef": {"name": "main"},
                "viewerPermission": "WRITE",
            }}),
            "PullRequestForBranch" => self.list(&variables["headRefName"], &variables["states"]),
            "PullRequestList" => self.list(&variables["headBranch"], &variables["state"]),
            "PullRequestCreate" => self.create(variables["input"].clone()),
            "IssueList" => {
                let nodes: Value =
                    issues.iter().map(|one| json!({"number": one["number"], "title": one["title"]})).collect();
                json!({"repository": {"hasIssuesEnabled": true, "issues": {"nodes": nodes}}})
            }
            "BgsupIssue" => {
                let mut issue = issues.iter().find(|issue| issue["number"] == variables["number"]).cloned();
                if let Some(issue) = &mut issue {
                    issue["comments"] = page(issue["comments"].as_array().unwrap(), &variables["comments"]);
                }
                json!({"viewer": {"login": USER}, "repository": {"issue": issue}})
            }
            "BgsupPullRequest" => {
                self.views +=
                    usize::from(["checks", "reviews", "threads"].iter().all(|list| variables[list].is_null()));
                let pull = &self.pulls[variables["number"].as_u64().unwrap() as usize - 1];
                assert_eq!(pull["into"], *owner);
                json!({"viewer": {"login": USER}, "repository": {"pullRequest": self.show(pull, variables)}})
            }
            _ => Value::Null,
        }
    }
}

fn serve(mut request: Request, facts: &Mutex<Facts>) {
    let header = |line: &str| line.parse::<Header>().unwrap();
    let path = request.url().split('?').next().unwrap().to_owned();
    let response = match &*path {
        "/graphql" => {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let data = facts.lock().unwrap().graphql(body["query"].as_str().unwrap(), &body["variables"]);
            Response::from_string(json!({"data": data}).to_string())
                .with_header(header("Content-Type: application/json"))
        }
        "/log" => Response::from_string(LOG),
        pull if let Some(number) = pull.strip_prefix("/repos/acme/shop/pulls/") => {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            facts.lock().unwrap().pulls[number.parse::<usize>().unwrap() - 1]["baseRefName"] = body["base"].clone();
            Response::from_string("{}")
        }
        job if job.starts_with("/repos/acme/shop/actions/jobs/") => {
            Response::from_string("").with_status_code(302).with_header(header("Location: https://api.github.com/log"))
        }
        _ => Response::from_string("").with_status_code(404),
    };
    let _ = request.respond(response);
}
