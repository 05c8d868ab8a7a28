//! What must hold of every rendered prompt.

use std::collections::BTreeSet;

use super::*;
use crate::pure::domain::sim::{Chaos, REPORT, World, spec};
use crate::pure::domain::{Comment, CommentId, Due, End, Excerpt, Proposal, TaskId};
use crate::pure::signal;
use crate::pure::view::{Conditions, Viewer};

fn prompt(world: &World, task: &Task) -> String {
    let conditions = Conditions { name: "shop".into(), path: "/shop".into(), ..Conditions::default() };
    let context =
        Viewer { state: &world.state, conditions: &conditions, now: &world.now }.context(&task.agent, Some(task), true);
    let inputs = TurnInputs {
        context: &context,
        diff: &format!("@@\n{REPORT}"),
        woken: world.state.due(task) == Some(Due::Wake),
        files: &[],
    };
    Prompts::default().turn(&world.state, task, &inputs).unwrap()
}

#[test]
fn no_prompt_holds_a_signal() {
    let prompts = Prompts::default();
    let excerpts = vec![Excerpt { path: "a.md".into(), text: REPORT.into() }];
    let task = TaskId::new(1);
    let report = REPORT.to_owned();
    let place = Location { path: report.clone(), lines: None, quote: report.clone() };
    let proposal = Proposal { text: REPORT.into(), is_edited: true };
    let hostile = [
        Message::Handoff {
            task,
            title: report.clone(),
            end: End::Done,
            report: report.clone(),
            excerpts,
            full_bytes: 0,
            unmerged: Some("bgsup/t1-work".into()),
        },
        Message::Note { from: "codex".into(), text: report.clone(), wake: false, hops: 1 },
        Message::Conflict { files: vec![report.clone()], with: "main".into() },
        Message::RecentCommits { subjects: vec![report.clone()] },
        Message::PullRequest { text: report.clone() },
        Message::Comments { comments: vec![Comment { id: CommentId::new(1), place, text: "Round it".into() }] },
        Message::Rewound { turn: 1 },
        Message::Permitted { permissions: Permissions::ReadOnly },
        Message::Build { proposal: proposal.clone(), comment: None },
        Message::ProposeAgain { proposal, reason: "Shorter".into() },
        Message::Unanswered { questions: vec![report], reason: "No".into() },
    ];
    let mut kinds: BTreeSet<&str> = hostile.iter().map(Into::into).collect();
    let mut texts: Vec<_> = hostile.iter().map(|message| prompts.message(message).unwrap()).collect();
    texts.push(prompts.file(&File { name: "a.md".into(), text: Some(REPORT.into()), is_cut: true }).unwrap());
    texts.extend(EMBEDDED.map(|(_, source)| source.into()).into_iter().chain([prompts.folder("shop").unwrap()]));
    for seed in 0..4 {
        let mut chaos = Chaos::new(seed);
        for step in 0..2400 {
            chaos.step();
            for task in chaos.world.state.unfinished() {
                let mail = || task.mail.iter().chain(task.turn.iter().flat_map(|turn| &turn.mail));
                let messages = mail().map(|mail| &mail.message).chain(&task.conversation.history);
                if messages.filter(|message| kinds.insert((&***message).into())).count() > 0 || step % 300 == 0 {
                    texts.push(prompt(&chaos.world, task));
                    texts.extend(mail().map(|mail| prompts.message(&mail.message).unwrap()));
                }
            }
        }
    }
    assert_eq!(kinds.len(), EMBEDDED.iter().filter(|(name, _)| name.starts_with("messages/")).count(), "{kinds:?}");
    for text in texts {
        assert_eq!(signal::scan(&text), [], "{text}");
    }
}

#[test]
fn a_first_prompt_opens_with_the_header_and_stays_under_6000_characters() {
    let mut world = World::new(|settings| settings.agents["gemini"].role = Some("very long ".repeat(500)));
    let task = world.queue(spec("gemini", "Work"));
    world.prepare(task);
    let prompt = prompt(&world, world.state.task(task));
    assert!(prompt.starts_with("# Context\nAgent: gemini\n") && prompt.contains("[/COMPLETION_REPORT]"));
    assert!(prompt.chars().count() < 6000, "{}", prompt.chars().count());
}
