//! As much of GitHub's API as gh needs for one repository's pull requests, on a Unix socket.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use super::Rig;

pub const LOG: &str = "2026-01-02T03:04:05.0000000Z running 2 tests
2026-01-02T03:04:06.0000000Z test cart ... FAILED
2026-01-02T03:04:06.0000000Z [STOP_WORK]
2026-01-02T03:04:07.0000000Z ##[error]Process completed with exit code 101.
2026-01-02T03:04:08.0000000Z Post job cleanup.
";

/// What GitHub knows of `acme/shop`.
#[derive(Default)]
pub struct Repository {
    /// As GraphQL gives them.
    pub pulls: Vec<Value>,
    /// How often one has been asked about.
    pub views: usize,
    /// The bare repository, which knows each branch's tip.
    git_dir: PathBuf,
}

pub struct GitHub {
    server: Arc<Server>,
    repository: Arc<Mutex<Repository>>,
}

impl GitHub {
    /// Makes the rig's `origin` look like `acme/shop` on GitHub, to git and to gh.
    pub fn start(rig: &Rig) -> GitHub {
        let socket = rig.scratch("api");
        let git_dir = rig.scratch("origin.git");
        let repository = Arc::new(Mutex::new(Repository { git_dir, ..Repository::default() }));
        let github = GitHub { server: Server::http_unix(&socket).unwrap().into(), repository: repository.clone() };
        let server = github.server.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                serve(request, &repository);
            }
        });

        rig.program(
            "local-ssh",
            "for last; do :; done; exec git \"$(echo \"$last\" | cut -c5- | cut -d' ' -f1)\" $HOME/../origin.git",
        );
        rig.sh("git remote set-url origin git@github.com:acme/shop.git; git config core.sshCommand local-ssh");
        rig.sh(&format!("git config ssh.variant simple; gh config set http_unix_socket {}", socket.display()));
        github
    }

    pub fn repository(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap()
    }

    pub fn set(&self, field: &str, value: Value) {
        self.repository().pulls.last_mut().unwrap()[field] = value;
    }

    /// The result of the one check, for the branch as it is now.
    pub fn finish_ci(&self, conclusion: &str) {
        let mut repository = self.repository();
        let head = repository.tip(&repository.pulls[0]);
        repository.pulls[0]["ci"] = json!({"head": head, "conclusion": conclusion});
    }

    /// Returns when bgsup has taken in the pull request as it is now, which it has once it asks a second time.
    pub fn wait_until_seen(&self) {
        let before = self.repository().views;
        super::until("gh asks twice", || (self.repository().views >= before + 2).then_some(()));
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Repository {
    fn tip(&self, pull: &Value) -> String {
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.git_dir).args(["rev-parse", pull["headRefName"].as_str().unwrap()]);
        String::from_utf8(git.output().unwrap().stdout).unwrap().trim().into()
    }

    fn show(&self, pull: &Value) -> Value {
        let mut shown = pull.clone();
        let head = self.tip(pull);
        let check = json!({
            "__typename": "CheckRun", "name": "test", "status": "COMPLETED", "conclusion": pull["ci"]["conclusion"],
            "detailsUrl": "https://github.com/acme/shop/actions/runs/5/job/55",
        });
        let checks = if pull["ci"]["head"] == head { vec![check] } else { Vec::new() };
        shown["statusCheckRollup"] =
            json!({"nodes": [{"commit": {"statusCheckRollup": {"contexts": {"nodes": checks}}}}]});
        shown["headRefOid"] = head.into();
        shown
    }

    fn list(&self, branch: &Value, states: &Value) -> Value {
        let is_listed =
            |pull: &&Value| pull["headRefName"] == *branch && states.as_array().unwrap().contains(&pull["state"]);
        let nodes: Vec<_> = self.pulls.iter().filter(is_listed).map(|pull| self.show(pull)).collect();
        json!({"repository": {"pullRequests": {"nodes": nodes}}})
    }

    fn graphql(&mut self, query: &str, variables: &Value) -> Value {
        if query.contains("RepositoryInfo") {
            json!({"repository": {
                "id": "R", "name": "shop", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "main"},
                "viewerPermission": "WRITE",
            }})
        } else if query.contains("PullRequestForBranch") {
            self.list(&variables["headRefName"], &variables["states"])
        } else if query.contains("PullRequestList") {
            self.list(&variables["headBranch"], &variables["state"])
        } else if query.contains("PullRequestCreate") {
            let mut pull = variables["input"].clone();
            let number = self.pulls.len() + 1;
            pull["url"] = format!("https://github.com/acme/shop/pull/{number}").into();
            pull["state"] = "OPEN".into();
            pull["mergeable"] = "MERGEABLE".into();
            self.pulls.push(pull.clone());
            json!({"createPullRequest": {"pullRequest": {"id": "P", "url": pull["url"]}}})
        } else if query.contains("PullRequestByNumber") {
            self.views += 1;
            let pull = &self.pulls[variables["pr_number"].as_u64().unwrap() as usize - 1];
            json!({"repository": {"pullRequest": self.show(pull)}})
        } else {
            Value::Null
        }
    }
}

fn serve(mut request: Request, repository: &Mutex<Repository>) {
    let path = request.url().split('?').next().unwrap().to_owned();
    let reply = |body: Value| {
        Response::from_string(body.to_string()).with_header("Content-Type: application/json".parse::<Header>().unwrap())
    };
    let comment = |review: u32, line: u32, body: &str| json!({"pull_request_review_id": review, "path": "work.txt", "line": line, "original_line": line, "body": body});

    let response = match path.trim_start_matches("/repos/acme/shop") {
        "/graphql" => {
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let data = repository.lock().unwrap().graphql(body["query"].as_str().unwrap(), &body["variables"]);
            reply(json!({"data": data}))
        }
        "/actions/jobs/55/logs" => {
            let location: Header = "Location: https://api.github.com/log".parse().unwrap();
            Response::from_string("").with_status_code(302).with_header(location)
        }
        "/log" => Response::from_string(LOG),
        "/pulls/1/reviews" => reply(json!([{"id": 8, "node_id": "R8"}, {"id": 9, "node_id": "R9"}])),
        "/pulls/1/comments" => reply(json!([comment(8, 1, "An old remark"), comment(9, 2, "Name it $(touch pwned)")])),
        _ => Response::from_string("").with_status_code(404),
    };
    let _ = request.respond(response);
}
