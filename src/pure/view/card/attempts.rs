//! Attempts at one task share a row of the inbox, and their card sets them side by side.

use std::sync::Arc;

use super::prospects::Contest;
use super::{AskView, Part, row};
use crate::pure::domain::{Ask, AskId, Merit, Subject, Task, TaskId, Trial, Verdict};
use crate::pure::text;
use crate::pure::view::Viewer;

/// With the other columns, a line then fits 80.
const FACT_WIDTH: usize = 26;

impl Viewer<'_> {
    /// The open ask whose row stands for this one: the best attempt's review, or the first of the same question.
    pub(super) fn row_leader(&self, ask: &Ask) -> AskId {
        let task = self.state.task(ask.task);
        let leader = if task.spec.attempts.is_empty() || ask.closure.is_some() {
            None
        } else if ask.subject == Subject::Review {
            self.state.ranking(task).iter().find_map(|merit| self.open_review(merit.task))
        } else {
            let open = self.state.twins(ask).into_iter().filter(|twin| twin.closure.is_none());
            open.map(|twin| twin.id).chain([ask.id]).min()
        };
        leader.unwrap_or(ask.id)
    }

    pub(super) fn note_twins(&self, view: &mut AskView, ask: &Ask) {
        let open = self.state.twins(ask).into_iter().filter(|twin| twin.closure.is_none());
        let others = text::list(open.map(|twin| twin.task));
        if !others.is_empty() {
            view.support.push(Part::field("Also", format!("{others} asked the same, and your answer serves all.")));
        }
    }

    /// Adds the other attempts to a review's row and card, if any is left.
    pub(super) fn set_beside_rivals(&self, view: &mut AskView, task: &Task) -> Option<Contest> {
        let live = self.state.rivals(task).count() + 1;
        let ranking = self.state.ranking(task);
        let rank = ranking.iter().position(|merit| merit.task == task.id).filter(|_| live > 1)? + 1;

        let so_far = if ranking.len() < live { " so far" } else { "" };
        let place = if rank == 1 { "best".into() } else { format!("no. {rank}") };
        view.row.fact = format!("{place} of {live}{so_far}: {}", view.row.fact);
        view.row.is_plain &= ranking.len() == live;

        let unranked = self.state.rivals(task).filter(|rival| rival.evidence().is_none()).map(|rival| rival.id);
        let all = ranking.iter().map(|merit| merit.task).chain(unranked);
        let mut lines = self.table(task, all.map(|id| &**self.state.task(id)).collect());
        if let [best, second, ..] = &ranking[..] {
            lines.push(format!("{} leads {}: {}.", best.task, second.task, advantage(best, second)));
        }
        let is_on_rival = |other: &&Arc<Task>| self.state.rivals(task).any(|rival| other.spec.base == Some(rival.id));
        let stacked = text::list(self.state.unfinished().filter(is_on_rival).map(|other| other.id));
        if !stacked.is_empty() {
            lines.push(format!("Built on one that a yes cancels: {stacked}."));
        }
        let place = view.lead.iter().position(|part| matches!(part, Part::Prose { .. })).unwrap_or(view.lead.len());
        view.lead
            .insert(place, Part::Table { label: "Attempts, the best first; a yes cancels the others".into(), lines });
        Some(Contest { rank, reviews: task.spec.attempts.iter().map(|id| self.open_review(*id)).collect() })
    }

    fn open_review(&self, task: TaskId) -> Option<AskId> {
        self.state.asks_of(self.state.task(task)).find(|ask| ask.subject == Subject::Review).map(|ask| ask.id)
    }

    fn table(&self, shown: &Task, attempts: Vec<&Task>) -> Vec<String> {
        let cells = |attempt: &&Task| {
            let number = shown.spec.attempts.iter().position(|id| *id == attempt.id).unwrap_or(0) + 1;
            let pointer = if attempt.id == shown.id { '▸' } else { ' ' };
            let changes = || attempt.evidence().into_iter().flat_map(|evidence| &evidence.changes);
            let (added, removed): (u32, u32) =
                (changes().map(|change| change.added).sum(), changes().map(|change| change.removed).sum());
            [
                format!("{pointer}{number} {} {}", attempt.id, text::one_line(&attempt.agent, 10)),
                text::one_line(&self.gist(attempt), FACT_WIDTH),
                self.others_tests(attempt),
                attempt.evidence().map(|_| format!("+{added} -{removed}")).unwrap_or_default(),
                attempt.usage.show_cost().unwrap_or_default(),
            ]
        };
        let rows: Vec<_> = attempts.iter().map(cells).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &[String; 5]| {
            let used = (0..row.len()).filter(|column| width(*column) > 0);
            used.map(|column| text::pad(&row[column], width(column) + 2)).collect::<String>().trim_end().into()
        };
        rows.iter().map(line).collect()
    }

    /// The verdict, and the fact that matters most.
    fn gist(&self, attempt: &Task) -> String {
        let Some((work, verdict)) = attempt.stage.work().zip(attempt.verdict()) else {
            let asked = self.state.asks_of(attempt).next().map(|ask| ask.subject.label().to_string());
            return format!("· {}", asked.unwrap_or_else(|| self.state.state_of(attempt).to_string()));
        };
        let sign = match verdict {
            Verdict::Contradicted => '✗',
            _ if !attempt.warnings().is_empty() => '!',
            Verdict::Unverified => '~',
            Verdict::Verified => '✓',
        };
        format!("{sign} {}", row::Row::of_review(attempt, work, &self.prospects(attempt, &work.evidence), &[]).fact)
    }

    /// `tests of t2✓ t3✗`.
    fn others_tests(&self, attempt: &Task) -> String {
        let tried = self.state.rivals(attempt).filter_map(|rival| Some((rival.id, attempt.trial_on(rival)?)));
        let marks = tried.map(|(rival, trial)| format!(" {rival}{}", if *trial == Trial::Pass { '✓' } else { '✗' }));
        let marks: String = marks.collect();
        if marks.is_empty() { marks } else { format!("tests of{marks}") }
    }
}

/// The first thing in which the one is better.
fn advantage(best: &Merit, second: &Merit) -> String {
    if best.verdict != second.verdict {
        format!("it is {}, and that is {}", best.verdict, second.verdict)
    } else if best.is_incomplete != second.is_incomplete {
        "that has not done all of the task".into()
    } else if best.warnings != second.warnings {
        "it has fewer warnings".into()
    } else if best.misses != second.misses {
        "it passes more of the others' tests".into()
    } else if best.lines != second.lines {
        "its change is smaller".into()
    } else {
        "only by its number, since the evidence is the same".into()
    }
}
