//! What the state adds to an ask: the child that would start, the sides of a dispute, and a problem's remedy.

use super::{AskView, Offer, Part, Strangers};
use crate::pure::domain::{
    About, Ask, Cause, Closure, Coverage, Delivery, Gate, Grant, Land, Measure, Mode, Problem, Request, Sandbox,
    Subject, Task, ToolUse, Vote, shell,
};
use crate::pure::harness::KnownCli;
use crate::pure::signal::{Independence, Kind, Question, Signal};
use crate::pure::text;
use crate::pure::view::Viewer;

impl Viewer<'_> {
    pub fn ask(&self, ask: &Ask) -> AskView {
        let task = self.state.task(ask.task);
        let mut view = AskView::of(ask.id, task.id, &task.agent, &ask.subject, &ask.preface, ask.raised);
        // A task holds only its newest delivery, which an earlier review was not about.
        let is_current = ask.closure.is_none() || ask.turn == task.turns;
        let work = if is_current { task.stage.work() } else { None };
        view.row.title = match ask.subject.red_target() {
            Some(branch) => format!("The checks on {branch}"),
            None => task.spec.title.clone(),
        };
        match (&ask.subject, work) {
            (Subject::Signal(signal), _) if signal.kind == Kind::DelegateWork => {
                self.delegation(&mut view, task, signal)
            }
            (Subject::Live { request: Request::Tool(tool), .. }, _) if ask.closure.is_none() => {
                self.rules(&mut view, task, tool)
            }
            (Subject::Proposal(_), _) => view.offer.approve = Some(format!("build it ({})", task.spec.permissions)),
            (Subject::Review, Some(work)) => self.review(&mut view, task, work),
            (Subject::Dispute, Some(work)) => dispute(&mut view, task, &work.delivery),
            (Subject::Review | Subject::Dispute, None) => view.summary = task.spec.title.clone(),
            (Subject::Problem(problem), _) => self.remedy(&mut view, task, problem),
            _ => {}
        }
        if is_current && matches!(ask.subject, Subject::Reply(_) | Subject::Proposal(_)) {
            view.lead.splice(..0, task.remarks.iter().cloned().map(Part::Warning));
        }

        if ask.closure.is_none()
            && let Some(gate) = ask.subject.gate()
        {
            view.retry_at = self.state.retry_at(gate, self.now.timestamp());
        }
        if let Some(port) = view.verdict.and(self.conditions.ports.get(&task.id)) {
            view.background.push(Part::field("Port", port.to_string()));
        }
        view.leader = self.row_leader(ask);
        self.note_twins(&mut view, ask);
        view.rank(task.spec.priority, 0);
        view.reached = ask.reached;
        view.is_withdrawn = matches!(ask.closure, Some(Closure::Withdrawn(_)));
        view.closure = ask.closure.as_ref().map(|closure| match closure {
            Closure::Decided(decision) => decision.to_string(),
            Closure::Withdrawn(reason) => format!("withdrawn: {reason}"),
        });
        view
    }

    fn rules(&self, view: &mut AskView, task: &Task, tool: &ToolUse) {
        if tool.why_asked.is_some() {
            return;
        }
        match self.state.coverage(task, tool) {
            Coverage::Lacking(rules) => {
                let prefixes: Vec<_> = rules.iter().filter_map(|rule| rule.prefix.as_deref()).collect();
                if shell::commands(&tool.target).is_ok_and(|commands| commands.len() > 1) && !prefixes.is_empty() {
                    view.support.push(Part::field("No rule for", text::reveal(&prefixes.join(", "))));
                }
                view.offer.always = rules;
            }
            Coverage::Never(obstacle) => view.support.push(Part::field("Always asks", obstacle.to_string())),
            Coverage::Whole(_) => {}
        }
    }

    fn delegation(&self, view: &mut AskView, parent: &Task, signal: &Signal) {
        let caps = self.state.child_caps(parent, self.now);
        let (independence, priority) = match signal.independence() {
            Independence::BlocksCurrentWork => (format!("blocks_current_work: {} waits for it", parent.id), None),
            Independence::CanProceedParallel => {
                (format!("can_proceed_parallel: it runs beside {}", parent.id), signal.priority())
            }
            Independence::Optional => ("optional: nobody waits for it".into(), signal.priority()),
        };
        let model = self.state.model(parent).map(|model| format!(", {model}")).unwrap_or_default();
        let priority = parent.spec.priority.max(priority.unwrap_or(parent.spec.priority));
        let cap = if caps.is_empty() {
            "none".into()
        } else {
            text::list(caps.iter().map(|(measure, cap)| measure.show(*cap)))
        };
        view.lead.extend([
            Part::field("Independence", independence),
            Part::field(
                "Agent",
                format!("{}{model}, permissions {}, priority {priority}", parent.agent, parent.spec.permissions),
            ),
            Part::field("Cap", cap),
        ]);
        view.offer.caps = Some(caps);
    }

    fn remedy(&self, view: &mut AskView, task: &Task, problem: &Problem) {
        let id = task.id;
        let agent = &task.agent;
        let login = KnownCli::of(&self.state.agent(agent).command).map_or("its login command", |cli| cli.login);
        let is_being_pushed = task.landing().is_some_and(|landing| landing.land == Land::PullRequest);

        let (approve, remedy): (String, String) = match (&problem.about, problem.cause) {
            (About::PullRequest, _) => {
                let url = task.merging.pull_request.as_ref().and_then(|request| request.url.as_deref());
                view.lead.push(Part::field("Pull request", url.unwrap_or_default()));
                let strangers = match problem.with_strangers {
None => Strangers::Nothing,
Some(_) if problem.evidence.is_empty() => Strangers::All,
Some(_) => Strangers::Some,
};
if strangers != Strangers::Nothing {
view.lead.push(Part::Warning("A stranger's words reach the agent only after a second yes.".into()));
}
view.offer = Offer { has_reason: true, strangers, ..Offer::new("have the agent see to it", "add words", "leave it") };
                return;
            }
            (About::Target(branch), _) => {
                let mut remedy = format!(
                    "No agent is blamed for it, and nothing is accepted by itself. This goes away when {branch} passes."
                );
                if self.state.settings_of(task).sandbox.is_some() {
                    remedy += &format!(" {}", Sandbox::CURE);
                }
                view.lead.push(Part::field("Remedy", remedy));
                view.offer = Offer { has_reason: true, ..Offer::new("start a task to mend it", "add words", "leave it") };
                return;
            }
            (About::Sandbox(grant), _) => return offer_grant(view, *grant),
            (About::Job, Cause::Auth) => (
                "try again".into(),
                "Run `gh auth login`, or set GH_TOKEN in your shell, then try again from that shell.".into(),
            ),
            (About::Job, _) if is_being_pushed => (
                "try again".into(),
                "Mend what is said below, such as your access to the remote, its rules for branches, the `branch` \
                 setting or your signing key, then try again from a shell where `git push` works."
                    .into(),
            ),
            (About::Reply(_), _) if task.is_reviewer() => (
                "ask again".into(),
                "Ask again for the vote. If the reviewer is ended, its vote counts for neither side.".into(),
            ),
            (About::Reply(_), _) if task.mode() != Mode::Work => {
                ("ask again".into(), "Have the agent reply again, with words of yours or without.".into())
            }
            (About::Reply(_), _) => (
                "review as it is".into(),
                "Type a reply to resume the agent, or send the work to review as it is.".into(),
            ),
            (About::Silence, _) => (
                "restart the turn".into(),
                "Wait: this withdraws itself when output returns. Or restart the turn in the same conversation.".into(),
            ),
            (About::Conflict, _) if is_being_pushed && task.live_pull_request().is_none() => (
                "have the agent resolve it".into(),
                "Nothing was pushed. If the work builds on a commit that you have not pushed, push that and check \
                 the work again. Otherwise the agent can resolve the conflict, for a new review."
                    .into(),
            ),
            (About::Conflict, _) => (
                "have the agent resolve it".into(),
                "Nothing was merged. The agent can resolve the conflict in its own worktree, for a new review.".into(),
            ),
            (About::Dependency(other), _) if task.spec.base == Some(*other) => {
    let otherwise = match self.state.task(*other) {
        _ if task.landing().is_none() => "Or end it.".into(),
        base if base.ended_pushed() => format!("Or `bgsup recheck {id}` (C) opens its review again, for a pull request."),
        _ => format!("Or `bgsup merge {other}` lets both land."),
    };
    (format!("go on without {other}"), format!("Take the work of {other} out from under {id}, and check it again. {otherwise}"))
}
(About::Dependency(other), _) => {
                (format!("go on without {other}"), format!("Start {id} without the result of {other}, or end it."))
            }
            (About::Gate(Gate::Parked(_)), _) => (
                "retry now".into(),
                format!(
                    "None is needed. `bgsup stop {id}` (x) cancels its retry; `bgsup resume {id} --agent NAME` hands it over."
                ),
            ),
            (About::Gate(Gate::Reserve(_)), _) => (
                "use the reserve".into(),
                format!("Wait, or let new tasks use the reserve until the reset. `bgsup stop {id}` (x) keeps it from starting."),
            ),
            (About::Gate(Gate::Untested(_)), _) => {
                let cli = KnownCli::of(&self.state.agent_of(task).command);
                let install = cli.map(|cli| format!(" `npm install -g {}@{}` installs the tested one.", cli.package, cli.tested));
                ("run it anyway".into(), format!("Let this version run from now on, or upgrade bgsup.{}", install.unwrap_or_default()))
            }
            (About::Uncounted, _) => (
                "go on uncounted".into(),
                format!("Go on without the cap. For the next tasks, cap time, which always holds, or for a dollar cap give {agent} a `price`."),
            ),
            (About::Gate(Gate::Budget(scope, measure)), _) => {
                let balances = self.state.balances(scope, self.now);
                let refill =
                    balances.iter().find(|balance| balance.measure == *measure).map_or(0, |balance| balance.refill());
                if *measure != Measure::Time && task.usage.estimated > 0 {
                    let cli = KnownCli::of(&self.state.agent_of(task).command);
                    let caveat = cli.map_or("", |cli| cli.estimates);
                    view.support.push(Part::field("Count", format!("Part of it is an estimate. {caveat}").trim_end()));
                }
                (
                    format!("grant {} more", measure.show(refill)),
                    format!("Grant more, or answer with an amount such as {}.", measure.figure(refill)),
                )
            }
            (_, Cause::Auth) => (
                "try again".into(),
                format!("Run `{login}` or set the key in your shell, then try again from that shell."),
            ),
            (_, Cause::Billing) => (
                "try again".into(),
                format!("Add credit or mend the billing, then try again. Or hand it over with `bgsup resume {id} --agent NAME`."),
            ),
            (_, Cause::Context | Cause::Refused) => (
                "start a new conversation".into(),
                "That conversation would fail again. A new one starts from the task, its checkpoints and your decisions; \
                 its files stay as they are."
                    .into(),
            ),
            (About::Turn, Cause::Setup) => ("try again".into(), "Mend the cause, then try again.".into()),
            (_, Cause::Conflict) => {
                ("try again".into(), "Nothing was changed. Commit or stash your changes, or otherwise clear the way, then try again.".into())
            }
            (About::Job, _) if task.is_past_recall() => (
                "try again".into(),
                "The merge was cut short, and may have left files in your checkout. Mend the cause, then try again: that puts them right.".into(),
            ),
            (About::Job, _) => ("try again".into(), "Mend the cause, then try again.".into()),
            (About::Turn, Cause::Interrupted) => (
"continue".into(),
"Continue the same conversation. `bgsup resume --all` (R) continues all that were interrupted.".into(),
),
(About::Turn, _) => (
                "continue".into(),
                format!("Continue the same conversation, or hand it over with `bgsup resume {id} --agent NAME`."),
            ),
        };

        view.lead.push(Part::field("Remedy", remedy));
        let answer = if matches!(problem.about, About::Gate(Gate::Budget(..))) { "other amount" } else { "reply" };
        let is_about_landing =
            problem.cause == Cause::Conflict || (task.landing().is_some() && problem.cause != Cause::Dependency);
        let can_keep_branch = is_about_landing && !task.is_covered() && !task.is_past_recall();
        view.offer = Offer { keep: can_keep_branch, ..Offer::new(&approve, answer, "end it as failed") };
    }
}

fn offer_grant(view: &mut AskView, grant: Grant) {
    let (approve, reject, otherwise) = match grant {
        Grant::Home => (
            "let it read your home folder",
            "keep that hidden",
            "That includes your other projects. To allow less, name a folder under `sandbox.read` in the settings, \
             run `bgsup trust`, and say no.",
        ),
        Grant::Network => {
            ("give it the network", "keep it offline", "If it only downloads something, have `setup` do that instead.")
        }
        Grant::SetupNetwork => (
            "give setup the network",
            "count it as failed",
            "An agent's install script could then upload your checkout, or a registry's token.",
        ),
        Grant::Unconfined => ("run unconfined", "try again", "Or mend it as said below, and try again."),
    };
    let remedy = format!("A yes allows {grant}, as a rule that `bgsup rules` lists. {otherwise}");
    view.lead.push(Part::field("Remedy", remedy));
    view.offer = Offer { has_reason: true, ..Offer::new(approve, "", reject) };
}

fn dispute(view: &mut AskView, task: &Task, delivery: &Delivery) {
    let author =
        format!("{} (the author): {}", task.agent, delivery.report.as_ref().map_or("the work is done", Signal::gist));
    let reviewers = task
        .vote()
        .into_iter()
        .flat_map(|vote| vote.side(false))
        .map(|(member, ballot)| format!("{} (rejects): {}", member.agent, ballot.reason));

    view.summary = format!("Rejected twice: {}", task.spec.title);
    view.row.fact = "its reviewers rejected it twice".into();
    let text = "The reviewers have rejected this work twice. Who is right?".into();
    let context = Some(
        "Siding with the author opens the review and merges nothing. Siding with a reviewer sends the work back."
            .into(),
    );
    view.questions = vec![Question {
        question_id: "Q1".into(),
        text,
        context,
        options: [author].into_iter().chain(reviewers).collect(),
        ..Question::default()
    }];
    view.support.push(Part::field("Task", &task.spec.title));
    if let Some(vote) = task.vote() {
        view.support.push(Part::field("Reviewers", tally(vote)));
    }
}

pub fn tally(vote: &Vote) -> String {
    let outcome = vote.tally.map_or("open".into(), |tally| tally.to_string());
    let overruled = if vote.overruled { ", overruled by you" } else { "" };
    format!(
        "vote {outcome}{overruled}: {} for, {} against, {} of {} needed",
        vote.weight(true),
        vote.weight(false),
        vote.threshold,
        vote.total()
    )
}

/// The tally, then each member's vote.
pub fn ballots(vote: &Vote) -> String {
    let members = vote.members.iter().map(|member| match &member.ballot {
        Some(ballot) => format!(
            "{} ({}) {}: {}",
            member.agent,
            member.weight,
            if ballot.approves { "approves" } else { "rejects" },
            ballot.reason
        ),
        None => format!("{} ({}) has not voted", member.agent, member.weight),
    });
    [tally(vote)].into_iter().chain(members).collect::<Vec<_>>().join("\n")
}
