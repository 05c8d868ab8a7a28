use crossterm::event::{Event, KeyCode, KeyEvent};
use jiff::SignedDuration;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::style::Color;
use unicode_width::UnicodeWidthStr;

use super::form::{Choices, Remembered};
use super::model::Call;
use super::*;
use crate::config::Source;
use crate::domain::sim::{REPORT, World, spec};
use crate::domain::{
    AskId, Cause, Command, Finding, Finished, Measure, Merge, NewPlan, Observation, Origin, Outcome, Request, SHELL,
    Spec, TaskId, Test, ToolUse, Usage, Usd,
};
use crate::view::{self, Conditions, Entry, Viewer};
use crate::wire::{Activity, Cursor, Update};

const QUESTION: &str = "[CLARIFICATION_NEEDED]\ncurrent_state: The scan for secrets is done.\nquestions:\n  - text: Which strategy should the audit cover?\n    context: Both OAuth2 and JWT are in src/auth.\n    options: [OAuth2, JWT, Both]\n  - text: Fix what I find?\n    current_assumption: No\n[/CLARIFICATION_NEEDED]";
const BLOCKER: &str = "[STOP_WORK]\ndetails: 東京のサーバーが落ちています 🔥\ncompleted_work: The client is written\nresume_requirements: Start the server\n[/STOP_WORK]";
const DELEGATION: &str = "[DELEGATE_WORK]\ndelegation_reason: It is separate work\nnew_task_description: Update the docs\ncontext_required: The new API is in src/pay.rs\n[/DELEGATE_WORK]";
const REJECTION: &str =
    "[COMPLETION_REPORT]\nstatus: success\nvote: reject\nreason: No test covers it\n[/COMPLETION_REPORT]";
const DIFF: &str = "diff --git a/cart.rs b/cart.rs\nindex 1..2\n--- a/cart.rs\n+++ b/cart.rs\n@@ -1,2 +1,2 @@\n fn total() {\n-    sum\n+    sum.round()\n";

/// A working day: an ask of each kind, a running task with a child, and a plan.
fn day() -> World {
    let mut world = World::new(|settings| settings.agents["claude"].daily = [(Measure::Usd, 2_000_000)].into());
    for (agent, task, reply) in [
        ("claude", "Audit the login", QUESTION),
        ("codex", "支払いを v2 に移す", BLOCKER),
        ("claude", "Modernise payments", DELEGATION),
        ("gemini", "Speed up the search", "Shall I use **Redis**?"),
    ] {
        let task = world.queue(spec(agent, task));
        world.turn(task, reply);
    }
    let task = world.queue(spec("claude", "Round the cart's total"));
    world.turn(task, "It is rounded.\n[COMPLETION_REPORT]\nstatus: success\nsummary: Rounded it\n[/COMPLETION_REPORT]");
    let found = [
        (Test::Deliverable, "cart.md", false, "missing"),
        (Test::Check, "cargo test", true, "exit status 0\n12 passed"),
    ];
    world.inspect(task, found.map(|(test, claim, ok, detail)| Finding::new(test, claim, Some(ok), detail)).into());

    let task = world.queue(spec("claude", "Upgrade the dependencies"));
    world.start(task);
    world.observe(Observation::Used(task, Usage::tokens(410_000, 300_000, 9000).costing(Usd(1_700_000))));
    let tool = ToolUse {
        tool: SHELL.into(),
        target: "cargo update \u{202e}-p serde".into(),
        detail: String::new(),
        reason: None,
    };
    world.observe(Observation::Requested { task, id: "1".into(), request: Request::Tool(tool) });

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

/// The TUI on virtual time, with a world in place of a daemon.
struct Desk {
    world: World,
    model: Model,
}

impl Desk {
    fn new(world: World) -> Desk {
        let mut desk = Desk { model: Model::new(world.now.timestamp()), world };
        desk.refresh();
        let lines =
            ["I will look at `src/auth` first.", "There are **two** strategies in use:", "- OAuth2, and", "- JWT"];
        let mut entries = vec![Entry::Turn("turn 1 · claude".into()), Entry::Tool("Read src/auth/jwt.rs".into())];
        entries.extend(lines.map(|line| Entry::text(line, &mut false)));
        desk.send(Message::Output { task: TaskId::new(1), afresh: true, entries, partial: "Before going".into() });
        desk.wait(300)
    }

    fn view<T>(&self, look: impl FnOnce(&Viewer) -> T) -> T {
        let conditions = Conditions { name: "shop".into(), ..Conditions::default() };
        look(&Viewer { state: &self.world.state, conditions: &conditions, now: &self.world.now })
    }

    fn refresh(&mut self) {
        let running = self.world.state.active().filter(|task| task.turn.is_some());
        let activities =
            running.map(|task| (task.id, Activity { doing: "Run cargo test".into(), since: task.since })).collect();
        let board = Some(self.view(|viewer| viewer.board()));
        self.send(Message::Update(Update { cursor: Cursor::default(), board, activities }.into()));
    }

    fn send(&mut self, message: Message) {
        self.model.update(message, self.model.now);
    }

    fn then(mut self, message: impl FnOnce(&Desk) -> Message) -> Desk {
        self.send(message(&self));
        self
    }

    fn wait(mut self, millis: i64) -> Desk {
        self.model.update(Message::Tick, self.model.now + SignedDuration::from_millis(millis));
        self
    }

    fn press(mut self, keys: &str) -> Desk {
        for key in keys.chars() {
            let code = match key {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                letter => KeyCode::Char(letter),
            };
            self.send(Message::Input(Event::Key(KeyEvent::from(code))));
        }
        self
    }

    fn draw(&mut self, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| panes::draw(frame, &mut self.model)).unwrap().buffer.clone()
    }

    /// The asks that keys have decided.
    fn decided(&self) -> Vec<AskId> {
        let decided = |effect: &Effect| match effect {
            Effect::Call(call) if let Call::Do { command: Command::Decide(ask, _), .. } = **call => Some(ask),
            _ => None,
        };
        self.model.effects.iter().filter_map(decided).collect()
    }
}

/// Every pane, overlay and kind of ask.
fn screens() -> Vec<(&'static str, Desk)> {
    let at = |label: &str| {
        let desk = Desk::new(day());
        let place = desk.model.inbox().position(|ask| ask.label() == label).unwrap();
        desk.press(&" ".repeat(place))
    };
    let choices = || Choices { agents: vec!["claude".into(), "codex".into()], last: Remembered::default() };
    let trail = |desk: &Desk| {
        let task = Some(TaskId::new(5));
        Message::Trail(task, view::trail(&desk.world.records, task), jiff::tz::TimeZone::UTC)
    };
    let mut stopped = Desk::new(day());
    stopped.world.human(Command::StopAll);
    stopped.refresh();
    let mut replay = Desk::new(World::new(|_| {}));
    let log = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/transcripts/claude-clarification.jsonl");
    replay.model.player = Some(player::Player::load(&log, replay.model.now).unwrap());
    let mut screens = vec![("empty", Desk::new(World::new(|_| {})))];
    screens.extend(
        ["question", "blocker", "delegation", "permission", "review", "dispute", "no_report", "auth"]
            .map(|label| (label, at(label))),
    );
    screens.extend([
        ("second question, being answered", at("question").press("2\rOnly the worst")),
        ("reason", at("review").press("nThe guide is missing")),
        ("accept anyway", at("review").press("y")),
        ("another layout", at("review").press("н")),
        ("always allow", at("permission").press("A")),
        ("edited delegation", at("delegation").press("e")),
        ("new task", at("question").press("NFix it").then(|_| Message::Choices(choices()))),
        ("message", at("question").press("\tGmHello")),
        ("search", at("question").press("\t\t\t/jwt\r/")),
        ("cancel", at("question").press("X")),
        ("status and keys", at("question").press("?")),
        ("diff", at("review").then(|_| Message::Diff(TaskId::new(5), DIFF.into()))),
        ("papertrail", at("review").then(trail)),
        ("usage", at("question").then(|desk| Message::Ledger(desk.view(|viewer| viewer.ledger())))),
        (
            "trust",
            at("question")
                .then(|_| Message::Untrusted(Source { path: ".bgsup.yaml".into(), text: "checks: [make]".into() })),
        ),
        ("stopped and offline", stopped.then(|_| Message::Offline("The daemon has gone; reconnecting".into()))),
        ("replay", replay.press("n")),
    ]);
    screens
}

/// The screen as text, with a run of equal rows shown once.
fn text_of(buffer: &Buffer) -> String {
    let row = |cells: &[ratatui::buffer::Cell]| {
        let mut row = String::new();
        for (column, cell) in cells.iter().enumerate() {
            row.extend((row.width() <= column).then(|| cell.symbol()));
        }
        row.trim_end().to_owned()
    };
    let rows: Vec<_> = buffer.content.chunks(buffer.area.width.into()).map(row).collect();
    let run =
        |run: &[String]| if run.len() > 1 { format!("{} ×{}\n", run[0], run.len()) } else { format!("{}\n", run[0]) };
    rows.chunk_by(|a, b| a == b).map(run).collect()
}

#[test]
fn every_screen_looks_as_its_snapshot_does() {
    for (width, height) in [(80, 24), (250, 70)] {
        let show = |(name, mut desk): (&str, Desk)| format!("# {name}\n{}\n", text_of(&desk.draw(width, height)));
        insta::assert_snapshot!(format!("{width}x{height}"), screens().into_iter().map(show).collect::<String>());
    }
}

#[test]
fn every_screen_can_be_drawn_and_scrolled_at_any_size() {
    let sizes =
        (0..14).chain([20, 59, 60, 61]).flat_map(|width| [0, 1, 2, 3, 4, 5, 7, 31].map(|height| (width, height)));
    for (name, mut desk) in screens() {
        for (width, height) in sizes.clone() {
            desk.draw(width, height);
            desk.send(Message::Input(Event::Key(KeyCode::PageDown.into())));
        }
        assert!(text_of(&desk.draw(80, 24)).starts_with(" bgsup "), "{name}");
    }
}

#[test]
fn only_the_terminals_own_colours_are_used_and_none_with_no_color() {
    for (name, mut desk) in screens() {
        let mut buffer = desk.draw(80, 24);
        let own = [Color::Reset, Color::Cyan, Color::Green, Color::Yellow, Color::Red];
        assert!(buffer.content.iter().all(|cell| own.contains(&cell.fg) && cell.bg == Color::Reset), "{name}");
        theme::bleach(&mut buffer);
        assert!(buffer.content.iter().all(|cell| cell.fg == Color::Reset), "{name}");
    }
}

#[test]
fn keys_are_ignored_for_300_ms_after_the_ask_changed_by_itself_and_never_after_a_move() {
    let mut world = World::new(|_| {});
    for _ in 0..4 {
        let task = world.queue(spec("claude", "Work"));
        world.turn(task, BLOCKER);
    }
    let desk = Desk::new(world).press("yy").wait(299).press("y");
    assert_eq!(desk.decided(), [1].map(AskId::new));
    assert_eq!(desk.wait(1).press("y y").decided(), [1, 2, 4].map(AskId::new));
}

/// Tasks in review, each with one check that passes or not.
fn reviews(passes: &[bool]) -> World {
    let mut world = World::new(|_| {});
    for passes in passes {
        let task = world.queue(spec("claude", "Work"));
        world.turn(task, REPORT);
        world.inspect(task, vec![Finding::new(Test::Check, "make test", Some(*passes), "")]);
    }
    world
}

#[test]
fn a_review_that_comes_up_by_itself_waits_a_second_and_a_contradicted_one_takes_a_second_yes() {
    let desk = Desk::new(reviews(&[true, false])).wait(1000).press("y").wait(999).press("y");
    assert_eq!((desk.decided(), desk.model.overlays.len()), (vec![AskId::new(1)], 0));
    let desk = desk.wait(1).press("yy");
    assert_eq!(desk.decided().len(), 1, "a double press is not a second yes");
    let desk = desk.wait(300).press("n").press("y").wait(300).press("y");
    assert_eq!(desk.decided(), [1, 2].map(AskId::new));
}

#[test]
fn whatever_is_pressed_the_ask_on_screen_is_the_selected_tasks() {
    let (mut desk, mut rng) = (Desk::new(day()), fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        desk = desk.press(rng.choice(["j", "j", "k", "k", "g", "G", "\t", "\t", " ", "\x1b"]).unwrap());
        assert!(desk.model.shown_ask().is_none_or(|ask| Some(ask.task) == desk.model.task));
    }
}

#[test]
fn the_status_line_tells_what_became_of_accepted_work() {
    let task = TaskId::new(1);
    let merge = Merge { commit: Some("abc".into()), conflicted: Vec::new(), remark: "Merged into main as abc.".into() };
    for (results, expected) in [
        (vec![], "t1: being merged"),
        (vec![Finished::Unchecked], "t1: being checked again"),
        (vec![Finished::Landed(merge), Finished::Tidied], "t1: Merged into main as abc."),
        (vec![Finished::Conflicted(Vec::new())], "t1 is not merged: The work conflicts with main."),
        (
            vec![Finished::Stale, Finished::Inspected(World::evidence(Vec::new()))],
            "t1 is not merged: it has a new review.",
        ),
    ] {
        let mut desk = Desk::new(reviews(&[true])).wait(1000).press("y");
        desk.world.approve(task);
        results.into_iter().for_each(|result| desk.world.finish(task, result));
        desk.refresh();
        let screen = text_of(&desk.draw(80, 24));
        assert!(screen.contains(expected), "{screen}");
    }
}

#[test]
fn a_new_search_replaces_the_last_and_an_empty_one_repeats_it() {
    let desk = Desk::new(day()).press("/first\r/second\r/\r");
    assert_eq!(desk.model.output.query.as_ref().unwrap().as_str(), "second");
}

#[test]
fn an_ask_that_is_decided_elsewhere_takes_no_typed_answer_and_the_text_is_kept() {
    let mut desk = Desk::new(day()).press(" \rIt is up");
    desk.world.approve(TaskId::new(2));
    desk.refresh();
    let mut desk = desk.press("\r");
    let screen = text_of(&desk.draw(80, 24));
    assert!(desk.decided().is_empty() && screen.contains("It is up") && screen.contains("meanwhile"), "{screen}");
}

/// Runs itself again in a pseudo-terminal, where it panics with the screen open.
#[test]
fn a_panic_gives_the_terminal_back() {
    if std::env::var_os("BGSUP_PANIC").is_some() {
        let _screen = std::mem::ManuallyDrop::new(Screen::open(&mpsc::sync_channel(1).0, true));
        panic!("on purpose");
    }
    let pair = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["a_panic_gives_the_terminal_back", "--nocapture"]);
    command.env("BGSUP_PANIC", "1");
    let (mut child, mut output) = (pair.slave.spawn_command(command).unwrap(), String::new());
    drop(pair.slave);
    pair.master.try_clone_reader().unwrap().read_to_string(&mut output).unwrap();
    let (_, after) = output.split_once("\x1b[?1049h").unwrap().1.split_once("\x1b[?1049l").unwrap();
    assert!(after.contains("on purpose") && child.wait().unwrap().exit_code() == 101, "{output}");
    assert!(format!("{:?}", pair.master.get_termios().unwrap().local_flags).contains("ICANON"));
}
