//! An ask as rows, in sections that are each ranked by how much the decision needs them.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::clients::tui::widgets::frame::NARROW;
use crate::clients::tui::widgets::theme::{BAD, BOLD, DIM, GOOD, KEY, WARN};
use crate::clients::tui::widgets::{markdown, wrap};
use crate::pure::domain::{Finding, FindingKind, Verdict};
use crate::pure::signal::Question;
use crate::pure::text;
use crate::pure::view::{AskView, Mark, Part};

/// A longer label runs into its text.
const LONGEST_LABEL: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rank {
    Lead,
    Support,
    Background,
}

pub struct Section {
    pub rank: Rank,
    pub role: Role,
    pub rows: Vec<Line<'static>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Text,
    /// A program's output, whose end says most.
    Log,
    /// What `y` would accept.
    Assumption,
}

struct Writer<'a> {
    ask: &'a AskView,
    width: usize,
    /// The labels' column, or 0 where there is no room for one.
    column: usize,
    rank: Rank,
    sections: Vec<Section>,
}

/// `asked` is the question that is up.
pub fn of(ask: &AskView, asked: usize, width: usize) -> Vec<Section> {
    let question = ask.questions.get(asked);
    let column = if width < NARROW.into() { 0 } else { label_column(ask) };
    let mut writer = Writer { ask, width, column, rank: Rank::Lead, sections: Vec::new() };
    if let Some(question) = question {
        writer.question(question, asked);
    }
    writer.parts(&ask.lead);

    writer.rank = Rank::Support;
    if let Some(question) = question {
        if let Some(context) = &question.context {
            writer.field("Context", context);
        }
        for (name, words) in &question.extra {
            writer.field(name, words);
        }
    }
    writer.parts(&ask.support);

    writer.rank = Rank::Background;
    writer.parts(&ask.background);
    writer.sections
}

/// A verdict in a word, and its style.
pub fn verdict(verdict: Verdict) -> Span<'static> {
    match verdict {
        Verdict::Verified => Span::styled("✓ verified", GOOD.patch(BOLD)),
        Verdict::Contradicted => Span::styled("✗ contradicted", BAD.patch(BOLD)),
        Verdict::Unverified => Span::styled("~ unverified", WARN.patch(BOLD)),
    }
}

/// An ask in one sign.
pub fn mark(ask: &AskView) -> Span<'static> {
    let style = match ask.mark() {
        Mark::Contradicted | Mark::Problem => BAD,
        Mark::Warning | Mark::Unverified => WARN,
        Mark::Verified => Style::new(),
        Mark::Plain => GOOD,
        Mark::Question => KEY,
    };
    Span::styled(ask.mark().sign(), style)
}

fn label_column(ask: &AskView) -> usize {
    let labels = ask.parts().filter_map(|part| match part {
        Part::Field { label, .. } | Part::Prose { label, .. } => Some(label.width()),
        _ => None,
    });
    labels.filter(|width| *width <= LONGEST_LABEL).fold("Evidence".len(), usize::max) + 2
}

impl Writer<'_> {
    fn add(&mut self, role: Role, rows: Vec<Line<'static>>) {
        if !rows.is_empty() {
            self.sections.push(Section { rank: self.rank, role, rows });
        }
    }

    fn question(&mut self, question: &Question, asked: usize) {
        let count = self.ask.questions.len();
        let number = Span::styled(if count > 1 { format!("{}/{count} ", asked + 1) } else { String::new() }, DIM);
        self.add(Role::Text, wrap::hanging(number, &question.text, BOLD, self.width));
        for (option, number) in question.options.iter().zip(1..) {
            let key = Span::styled(if number <= 9 { format!(" {number} ") } else { " · ".into() }, KEY);
            self.add(Role::Text, wrap::hanging(key, option, Style::new(), self.width));
        }
        if let Some(assumption) = &question.current_assumption {
            let rows = wrap::words(run_in("Its assumption", assumption), self.width.saturating_sub(3));
            self.add(Role::Assumption, wrap::beside(Span::styled(" y ", KEY), rows));
        }
    }

    fn parts(&mut self, parts: &[Part]) {
        for part in parts {
            match part {
                Part::Field { label, text } => self.field(label, text),
                Part::Prose { label, text } => self.labelled(label, |width| markdown::rows(text, width)),
                Part::Document(text) => self.add(Role::Text, markdown::rows(text, self.width)),
                Part::Verbatim { label, text } => self.verbatim(label, text),
                Part::Log { label, text } => {
                    self.add(Role::Text, wrap::text(label, Style::new(), self.width));
                    self.log(Role::Log, text);
                }
                Part::Diff(diff) => {
                    let rows = diff.lines().flat_map(|line| wrap::code(markdown::diff_line(line), self.width));
                    self.add(Role::Text, rows.collect());
                }
                Part::Table { label, lines } => {
                    let rows = wrap::text(&lines.join("\n"), Style::new(), self.width);
                    self.add(Role::Text, [wrap::text(label, DIM, self.width), rows].concat());
                }
                Part::Verdict(facts) => self.verdict(facts),
                Part::Warning(words) => {
                    self.add(Role::Text, wrap::hanging(Span::styled("! ", WARN), words, BOLD, self.width));
                }
                Part::Evidence => self.evidence(),
            }
        }
    }

    fn field(&mut self, label: &str, words: &str) {
        if label.width() + 2 <= self.column {
            return self.labelled(label, |width| wrap::text(words, Style::new(), width));
        }
        let (first, rest) = words.split_once('\n').unwrap_or((words, ""));
        let mut rows = wrap::words(run_in(label, first), self.width);
        rows.extend(wrap::text(rest, Style::new(), self.width));
        self.add(Role::Text, rows);
    }

    /// The rows stand beside their label, or where there is no room for that under it.
    fn labelled(&mut self, label: &str, rows: impl FnOnce(usize) -> Vec<Line<'static>>) {
        let rows = if label.width() + 2 <= self.column {
            wrap::beside(Span::styled(text::pad(&text::clean(label), self.column), DIM), rows(self.width - self.column))
        } else {
            [wrap::text(&format!("{label}:"), DIM, self.width), rows(self.width)].concat()
        };
        self.add(Role::Text, rows);
    }

    fn verbatim(&mut self, label: &str, words: &str) {
        let style = if self.rank == Rank::Lead { BOLD } else { Style::new() };
        let line = |line: &str| wrap::code(Line::styled(line.to_owned(), style), self.width.saturating_sub(2));
        let rows = wrap::barred(&Span::styled("│ ", DIM), words.lines().flat_map(line).collect());
        self.add(Role::Text, [wrap::text(label, DIM, self.width), rows].concat());
    }

    fn verdict(&mut self, facts: &str) {
        let Some(judged) = self.ask.verdict else { return };
        let why = self.ask.why_unverified();
        self.add(Role::Text, wrap::words(vec![verdict(judged), format!("{why} · {facts}").into()].into(), self.width));
    }

    fn log(&mut self, role: Role, output: &str) {
        let rows = wrap::text(output, Style::new(), self.width.saturating_sub(4));
        self.add(role, wrap::barred(&Span::styled("  │ ", DIM), rows));
    }

    /// Failures come first, each with its output. Whatever may explain them is short, and goes before them.
    fn evidence(&mut self) {
        let is_pressing = |found: &&Finding| found.is_red() || (self.rank == Rank::Lead && found.explains_failure());
        let (mut pressing, others): (Vec<_>, Vec<_>) = self.ask.shown_findings().partition(is_pressing);
        pressing.sort_by_key(|found| !found.explains_failure());
        for finding in pressing {
            self.add(Role::Text, headline(finding, self.width));
            let names_tests = finding.failure.as_ref().is_some_and(|failure| !failure.tests.is_empty());
            let role = if names_tests { Role::Text } else { Role::Log };
            self.log(role, finding.detail.split_once('\n').map_or("", |(_, output)| output));
        }
        if !others.is_empty() {
            let rank = std::mem::replace(&mut self.rank, Rank::Support);
            self.labelled("Evidence", |width| others.iter().flat_map(|found| headline(found, width)).collect());
            self.rank = rank;
        }
    }
}

fn run_in(label: &str, words: &str) -> Line<'static> {
    vec![Span::styled(format!("{label}: "), DIM), Span::raw(words.replace('\n', " "))].into()
}

fn headline(finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let style = match finding.ok {
        Some(true) => GOOD,
        Some(false) => BAD,
        None => DIM,
    };
    let claim = &finding.claim;
    let detail = finding.detail.lines().next().unwrap_or_default();
    let words = match finding.test {
        FindingKind::Goal | FindingKind::Section | FindingKind::Step => format!("{} {claim}: {detail}", finding.test),
        // A long list of files may be folded, and what is said of them must not be.
        FindingKind::Unmentioned => format!("{detail}: {claim}"),
        _ => format!("{claim}: {detail}"),
    };
    wrap::hanging(Span::styled(format!("{} ", finding.mark()), style), &words, Style::new(), width)
}
