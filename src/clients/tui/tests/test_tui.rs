//! The TUI on virtual time, with a world in place of a daemon.

use std::collections::HashMap;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use unicode_width::UnicodeWidthStr;

use super::worlds;
use crate::clients::replay::Beat;
use crate::clients::submit::{Choices, Remembered, Vocabulary};
use crate::clients::tui::app::App;
use crate::clients::tui::home::Home;
use crate::clients::tui::message::{
    Call, Change, Effect, Message, OutputRequest, ProjectEffect, ProjectId, Query, Report, ViewEvent,
};
use crate::clients::tui::review::Detail;
use crate::clients::tui::transcript::{Arrival, Batch, Composer, Opening};
use crate::pure::domain::sim::World;
use crate::pure::domain::{AskId, Command, Decision, Outcome, TaskId};
use crate::pure::harness::Fact;
use crate::pure::view::{self, Conditions, Entry, ReviewView, Viewer};
use crate::system::config::Options;
use crate::system::forge::IssueHeading;
use crate::system::wire::{Activity, Cursor, Update};

pub struct TestTui {
    pub world: World,
    pub app: App,
    /// What each task's agent did.
    pub facts: HashMap<TaskId, Vec<Fact>>,
    /// What any task's diff shows.
    pub review: ReviewView,
    /// They are only noted, so that a test says when the world hears of them.
    pub decisions: Vec<(AskId, Decision)>,
    /// What went with each as the human's own words.
    pub typed: Vec<String>,
    pub queued: Vec<Options>,
    /// What was meant for other projects, or for all.
    pub elsewhere: Vec<(ProjectId, Effect)>,
    /// When every running turn last wrote.
    pub heard: Timestamp,
    /// The reasons and comments that were to be remembered, and the checks that were to be kept.
    pub kept: Vec<String>,
    remembered: Remembered,
    width: u16,
    height: u16,
}

impl TestTui {
    pub fn new(world: World) -> TestTui {
        TestTui::with_facts(world, HashMap::new())
    }

    /// The first ask has been on screen for long enough to take keys.
    pub fn with_facts(world: World, facts: HashMap<TaskId, Vec<Fact>>) -> TestTui {
        let app = App::new(Home::default(), world.now.timestamp());
        let review = ReviewView { whole: worlds::changes(), ..ReviewView::default() };
        let mut tui = TestTui {
            heard: world.now.timestamp(),
            kept: Vec::new(),
            world,
            app,
            facts,
            review,
            decisions: Vec::new(),
            typed: Vec::new(),
            queued: Vec::new(),
            elsewhere: Vec::new(),
            remembered: Remembered::default(),
            width: 80,
            height: 24,
        };
        tui.refresh();
        tui.wait(1000)
    }

    pub fn sized(mut self, width: u16, height: u16) -> TestTui {
        self.width = width;
        self.height = height;
        self
    }

    /// Skips to the first ask with this label.
    pub fn at(self, label: &str) -> TestTui {
        let place = self.app.model.project.inbox().position(|ask| ask.label() == label).unwrap();
        self.press(&" ".repeat(place))
    }

    pub fn refresh(&mut self) {
        let running = self.world.state.active().filter(|task| task.turn.is_some());
        let activities = running
            .map(|task| (task.id, Activity { doing: "Run cargo test".into(), since: task.since, heard: self.heard }))
            .collect();
        let board = Some(self.view(|viewer| viewer.board()));
        self.report(Report::Update(Update { cursor: Cursor::default(), board, activities }.into()));
    }

    pub fn send(&mut self, message: Message) {
        self.app.update(message, self.app.model.now);
        while let Some(ProjectEffect { project, effect }) = self.app.model.effects.pop_front() {
            if project == ProjectId::default() && !matches!(effect, Effect::StopEverywhere) {
                self.perform(effect);
            } else {
                self.elsewhere.push((project, effect));
            }
        }
    }

    pub fn report(&mut self, report: Report) {
        self.send(Message::Project(ProjectId::default(), report));
    }

    pub fn then(mut self, message: Message) -> TestTui {
        self.send(message);
        self
    }

    pub fn wait(mut self, millis: i64) -> TestTui {
        self.app.model.now += SignedDuration::from_millis(millis);
        self.then(Message::Tick)
    }

    /// As in a terminal, the screen is drawn before each key.
    pub fn press(mut self, keys: &str) -> TestTui {
        for key in keys.chars() {
            let code = match key {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                '↑' => KeyCode::Up,
                '↓' => KeyCode::Down,
                '→' => KeyCode::Right,
                '⌫' => KeyCode::Backspace,
                '⇟' => KeyCode::PageDown,
                '\x12' => KeyCode::Char('r'),
                letter => KeyCode::Char(letter),
            };
            let modifiers = if key == '\x12' { KeyModifiers::CONTROL } else { KeyModifiers::NONE };
            self.draw();
            self.send(Message::Input(Event::Key(KeyEvent::new(code, modifiers))));
        }
        self
    }

    pub fn draw(&mut self) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(self.width, self.height)).unwrap();
        terminal.draw(|frame| self.app.draw(frame)).unwrap().buffer.clone()
    }

    pub fn screen(&mut self) -> String {
        text_of(&self.draw())
    }

    #[track_caller]
    pub fn shows(mut self, parts: &[&str]) -> TestTui {
        let screen = self.screen();
        for part in parts {
            assert!(screen.contains(part), "no `{part}` in\n{screen}");
        }
        self
    }

    #[track_caller]
    pub fn lacks(mut self, parts: &[&str]) -> TestTui {
        let screen = self.screen();
        for part in parts {
            assert!(!screen.contains(part), "`{part}` in\n{screen}");
        }
        self
    }

    pub fn decided(&self) -> Vec<AskId> {
        self.decisions.iter().map(|(ask, _)| *ask).collect()
    }

    pub fn view<T>(&self, read: impl FnOnce(&Viewer) -> T) -> T {
        let conditions = Conditions { name: "shop".into(), ..Conditions::default() };
        read(&Viewer { state: &self.world.state, conditions: &conditions, now: &self.world.now })
    }

    fn perform(&mut self, effect: Effect) {
        let event = match effect {
            Effect::Call(call) => return self.call(*call),
            Effect::Query(Query::Find(words)) => {
                return self.report(Report::Found(words.clone(), self.view(|viewer| viewer.find(&words))));
            }
            Effect::Query(query) => self.answer(query),
            Effect::Detail(_, file) => {
                let text = if file.path == "src/cart.rs" { worlds::cart() } else { String::new() };
                let show = |detail| self.report(Report::ViewEvent(ViewEvent::Detail(detail)));
                return Detail::new(&file, &text).colour(&file.path, || true, show);
            }
            Effect::Follow(Some(OutputRequest { task, .. })) if self.app.model.replay.is_none() => {
                let mut composer = Composer::default();
                composer.entry(Entry::Prompt(self.world.state.task(task).spec.prompt.clone()));
                composer.entry(Entry::Turn("turn 1".into()));
                let facts = self.facts.get(&task).into_iter().flatten().cloned();
                for fact in facts.chain([Fact::Ended(Outcome::Completed)]) {
                    composer.beat(&Beat::Fact(fact));
                }
                let opening = Some(Opening { first_part: 0, next_part: None, arrival: Arrival::Bottom });
                ViewEvent::Output(task, Batch { opening, ..composer.take_batch() })
            }
            _ => return,
        };
        self.report(Report::ViewEvent(event));
    }

    fn call(&mut self, Call { change, typed, remembers, said, draft }: Call) {
        if let Change::Command(command) = &change
            && remembers
        {
            self.kept.extend(command.correction().map(String::from));
        }
        self.typed.extend(typed);
        match change {
            Change::Command(Command::Decide(ask, decision)) => self.decisions.push((ask, decision)),
            Change::Command(command) => {
                self.world.human(command);
                self.report(Report::Done { said, draft });
                self.refresh();
            }
            Change::Queue { options, remember, .. } => {
                self.queued.push(*options);
                self.remembered = remember;
                self.report(Report::Done { said, draft });
            }
            Change::Trust(_) => {}
            Change::KeepChecks(checks, _) => self.kept.extend(checks),
        }
    }

    fn answer(&self, query: Query) -> ViewEvent {
        match query {
            Query::Choices => ViewEvent::Choices(Choices {
                agents: vec!["claude".into(), "codex".into()],
                last: self.remembered.clone(),
                project_checks: vec!["cargo test".into()],
            }),
            Query::Vocabulary(_) => ViewEvent::Vocabulary(Vocabulary {
                files: ["README.md", "docs/cart notes.md", "src/cart.rs", "tests/cart.rs"].map(String::from).into(),
                commands: [("claude".into(), vec!["review".into(), "release-notes".into()])].into(),
                prompts: self.view(|viewer| viewer.earlier_prompts()),
            }),
            Query::Issues => {
                let titles = ["Totals lose a cent", "Dark mode", "Totals \x1b[2J are slow"];
                let issue = |(title, number): (&str, u64)| IssueHeading { number, title: title.into() };
                ViewEvent::Issues(Ok(titles.into_iter().zip(61..).map(issue).collect()))
            }
            Query::TestCommands => ViewEvent::TestCommands(vec!["npm test".into()]),
            Query::Find(_) | Query::Board => unreachable!("these are not for views"),
            Query::Trail(task) => {
                let mut entries = view::trail(&self.world.records);
                entries.retain(|entry| task.is_none() || entry.task == task);
                ViewEvent::Trail(task, entries, TimeZone::UTC)
            }
            Query::Ledger => ViewEvent::Ledger(self.view(|viewer| viewer.ledger())),
            Query::Review(task) => {
                let task = self.world.state.task(task);
                let ask = task.asks.first().copied();
                let read = task.review.read.clone();
                ViewEvent::Review(task.id, Ok(ReviewView { ask, read, ..self.review.clone() }.into()))
            }
        }
    }
}

/// The screen as text, with a run of equal rows shown once.
fn text_of(buffer: &Buffer) -> String {
    let row = |cells: &[ratatui::buffer::Cell]| {
        let mut row = String::new();
        for (column, cell) in cells.iter().enumerate() {
            if row.width() <= column {
                row.push_str(cell.symbol());
            }
        }
        row.trim_end().to_owned()
    };
    let rows: Vec<_> = buffer.content.chunks(buffer.area.width.into()).map(row).collect();
    let run =
        |run: &[String]| if run.len() > 1 { format!("{} ×{}\n", run[0], run.len()) } else { format!("{}\n", run[0]) };
    rows.chunk_by(|a, b| a == b).map(run).collect()
}
