//! States and changes for the screens to show.

use jiff::SignedDuration;

use crate::pure::domain::sim::{PULL_REQUEST, REPORT, World, spec};
use crate::pure::domain::{
    Cause, Ci, Command, Finding, FindingKind, Finished, Land, Measure, Merge, Milestone, Mode, NewPlan, Observation,
    Origin, Outcome, PullState, PullStatus, Push, Request, SHELL, Spec, TaskId, ToolUse, Trouble, TurnEnd, Usage, Usd,
    Window,
};
use crate::pure::view::{Changes, FileChange, FileSide};

const QUESTION: &str = "[CLARIFICATION_NEEDED]\ncurrent_state: The scan for secrets is done.\nquestions:\n  - text: Which strategy should the audit cover?\n    context: Both OAuth2 and JWT are in src/auth.\n    options: [OAuth2, JWT, Both]\n  - text: Fix what I find?\n    current_assumption: No\n[/CLARIFICATION_NEEDED]";
pub const BLOCKER: &str = "[STOP_WORK]\ndetails: 東京のサーバーが落ちています 🔥\ncompleted_work: The client is written\nresume_requirements: Start the server\n[/STOP_WORK]";
const DELEGATION: &str = "[DELEGATE_WORK]\ndelegation_reason: It is separate work\nnew_task_description: Update the docs\ncontext_required: The new API is in src/pay.rs\n[/DELEGATE_WORK]";
const REJECTION: &str =
    "[COMPLETION_REPORT]\nstatus: success\nvote: reject\nreason: No test covers it\n[/COMPLETION_REPORT]";

/// The first task's pull request has failed CI, and the second task is in review with a commit message.
pub fn team() -> World {
    let mut world = World::new(|settings| settings.land = Land::PullRequest);
    let report =
        REPORT.replace("summary", "commit_message: |\n  fix(cart): round the total\n\n  Cents got lost.\nsummary");
    let [pushed, _] = ["Cache the prices", "Round the cart's total"].map(|title| {
        let task = world.queue(spec("claude", title));
        world.turn(task, &report);
        world.inspect(
            task,
            vec![Finding::new(FindingKind::Hook, "pre-commit", Some(true), "exit status 0; it rewrote src/cart.rs")],
        );
        task
    });

    world.approve(pushed);
    let push = Push { branch: "agent/cache".into(), from: None, to: "abc".into() };
    world.observe(Observation::Reached(pushed, Milestone::PullRequest(World::pull_request(&push))));
    world.finish(pushed, Finished::Landed(Merge::default()));
    let detail = format!("The check test failed:\n{}test cart ... FAILED", "test other ... ok\n".repeat(38));
    let troubles = vec![Trouble { key: "ci".into(), summary: "CI failed: test".into(), detail, ..Trouble::default() }];
    let status = PullStatus {
        url: PULL_REQUEST.into(),
        base: "main".into(),
        state: PullState::Open,
        ci: Some(Ci::Failed),
        troubles,
        is_final: true,
    };
    world.observe(Observation::Polled(pushed, status));
    world
}

fn paid_turn(world: &mut World, task: TaskId, reply: &str) {
    world.start(task);
    let resets_at = world.now.timestamp() + jiff::SignedDuration::from_mins(190);
    let window = Window { name: "five_hour".into(), used_percent: Some(62), resets_at };
    world.observe(Observation::Windows(task, vec![window]));
    world.observe(Observation::Used(task, Usage::tokens(9000, 6000, 400).costing(Usd(20_000))));
    world.say(task, reply);
    world.end_turn(task, TurnEnd { message: reply.into(), ..Outcome::Completed.into() });
}

/// A working day: an ask of each kind, a running task with a child, and a plan.
pub fn day() -> World {
    let mut world = World::new(|settings| settings.agents["claude"].daily = [(Measure::Usd, 2_000_000)].into());
    for (agent, task, reply) in [
        ("claude", "Audit the login", QUESTION),
        ("codex", "支払いを v2 に移す", BLOCKER),
        ("claude", "Modernise payments", DELEGATION),
        ("gemini", "Speed up the search", "Shall I use **Redis**?"),
    ] {
        let task = world.queue(spec(agent, task));
        if agent == "claude" { paid_turn(&mut world, task, reply) } else { world.turn(task, reply) }
    }
    let task = world.queue(spec("claude", "Round the cart's total"));
    paid_turn(
        &mut world,
        task,
        "It is rounded.\n[COMPLETION_REPORT]\nstatus: success\nsummary: Rounded it\n[/COMPLETION_REPORT]",
    );
    let found = [
        (FindingKind::Deliverable, "cart.md", false, "missing"),
        (FindingKind::Check, "cargo test", true, "exit status 0\n12 passed"),
    ];
    world.inspect(task, found.map(|(test, claim, ok, detail)| Finding::new(test, claim, Some(ok), detail)).into());

    let task = world.queue(spec("claude", "Upgrade the dependencies"));
    world.start(task);
    world.observe(Observation::Used(task, Usage::tokens(410_000, 300_000, 9000).costing(Usd(1_700_000))));
    request(&mut world, task, "cargo update \u{202e}-p serde");

    let author = world.queue(Spec { reviewers: vec!["gemini".into()], ..spec("codex", "Cache the prices") });
    for _ in 0..2 {
        let reviewer = world.state.next_task();
        world.turn(author, REPORT);
        world.inspect(author, Vec::new());
        world.turn(reviewer, REJECTION);
    }
    let task = world.queue(spec("gemini", "Translate the shop"));
    world.start(task);
    world.end_turn(task, Outcome::failed(Cause::Auth, "Not logged in", "HTTP 401"));

    let first = world.state.next_task();
    let step = |(name, place): (&str, u32)| Spec {
        origin: Origin::Step { plan: TaskId::new(0), name: name.into(), optional: false },
        after: (0..place).map(TaskId::new).collect(),
        ..spec("codex", "Coupons")
    };
    let steps = [("build", 0), ("test", 1)].map(step).into();
    world.human(Command::QueuePlan(NewPlan {
        name: "coupons".into(),
        start: None,
        branch_prefix: "bgsup/".into(),
        steps,
    }));
    world.start(first);
    world.pass(SignedDuration::from_mins(4));
    world
}

/// Tasks in review, each with one check that passes or not.
pub fn reviews(passes: &[bool]) -> World {
    let mut world = World::new(|_| {});
    for passes in passes {
        let task = world.queue(spec("claude", "Work"));
        world.turn(task, REPORT);
        world.inspect(task, vec![Finding::new(FindingKind::Check, "make test", Some(*passes), "")]);
    }
    world
}

/// The new version of `src/cart.rs`: sixty lines, of which two have changed.
pub fn cart() -> String {
    let line = |number| match number {
        20 => "    sum.round()\n".into(),
        45 => "let tax = \"high\";\n".into(),
        _ => format!("// line {number}\n"),
    };
    (1..=60).map(line).collect()
}

/// A file of each kind.
pub fn changes() -> Changes {
    let side = |object: &str, mode: &str| Some(FileSide { object: object.into(), mode: mode.into(), bytes: 2048 });
    let file = |path: &str, patch: &str| FileChange {
        path: path.into(),
        old: side("old", "100644"),
        new: side(path, "100644"),
        added: patch.matches("\n+").count() as u32,
        removed: patch.matches("\n-").count() as u32,
        patch: patch.into(),
        ..FileChange::default()
    };
    let cart = "@@ -19,3 +19,3 @@ fn total() {\n // line 19\n-    sum\n+    sum.round()\n // line 21\n\
                @@ -44,2 +44,3 @@\n // line 44\n+let tax = \"high\";\n // line 46\n";
    let files = vec![
        FileChange { is_generated: true, ..file("Cargo.lock", "@@ -1 +1 @@\n-version = 1\n+version = 2\n") },
        file("src/cart.rs", cart),
        FileChange { old: None, ..file("src/evil.rs", "@@ -0,0 +1 @@\n+if admin \u{202e}{\x1b[2J\n") },
        FileChange { renamed_from: Some("src/till.rs".into()), ..file("src/shop/checkout/payment/register.rs", "") },
        FileChange { is_binary: true, ..file("logo.png", "") },
        FileChange { new: side("old", "100755"), ..file("run.sh", "") },
    ];
    Changes { from: "base".into(), to: "work".into(), files }
}

/// A task that waits for leave to run this.
pub fn asking_to_run(command: &str) -> World {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Round the cart's total"));
    world.start(task);
    request(&mut world, task, command);
    world
}

fn request(world: &mut World, task: TaskId, command: &str) {
    let tool = ToolUse { tool: SHELL.into(), target: command.into(), ..ToolUse::default() };
    world.observe(Observation::Requested { task, id: "1".into(), request: Request::Tool(tool) });
}

/// Tasks whose first turns each ended with one of these.
pub fn replied(replies: &[&str]) -> World {
    let mut world = World::new(|_| {});
    for reply in replies {
        let task = world.queue(spec("claude", "Work"));
        world.turn(task, reply);
    }
    world
}

/// A turn that ended in words.
pub fn talk(mode: Mode) -> World {
    let mut world = World::new(|_| {});
    let task = world.queue(Spec { mode, ..spec("claude", "Where is the total rounded?") });
    let steps: String = (1..=30).map(|step| format!("{step}. Round in `total()`, and nowhere before it.\n")).collect();
    world.turn(task, &format!("## Rounding\n\nIt is rounded **twice**.\n\n{steps}"));
    world
}
