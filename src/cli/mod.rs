//! The command line. Exit codes: 0 done, 1 refused or failed, 2 wrong usage, and those of `wait`.

mod args;
mod change;
mod doctor;
mod housekeeping;
mod look;
mod print;
mod queue;
mod read;
mod review;
mod wait;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use args::{Cli, Command, Daemon};

use print::Printer;

use crate::project::Project;
use crate::view::Extent;
use crate::wire::{Client, Role};
use crate::{daemon, demo, domain, folder, git, keeper, os, text, tui};

pub fn main() -> ExitCode {
    os::take_name();
    // There is a keeper for each running turn and a guard for each step of git's, so these skip the parser.
    let words: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    let result = match &words[..] {
        [first, ..] if first == keeper::SUBCOMMAND => keeper::main().map(|()| ExitCode::SUCCESS),
        [first, second] if first == "daemon" && second == "guard" => git::guard().map(|()| ExitCode::SUCCESS),
        _ => run(Cli::read()),
    };
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let _ = writeln!(io::stderr(), "bgsup: {}", text::clean(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn run(Cli { json, command }: Cli) -> Result<ExitCode> {
    let out = &mut Printer::new(json);
    let reader = || Client::connect(&Project::current()?, &Role::Reader);
    let Some(command) = command else {
        out.line(tui::run(&Project::current()?, None)?)?;
        return out.finish();
    };
    match command {
        Command::Demo => demo::run().and_then(|()| {
            out.line("The demo is over, and its files are gone. Run `bgsup` in a repository of your own.")
        })?,
        Command::Run { prompt, file, options } => queue::run(out, prompt, file, *options)?,
        Command::Plan { file, set, dry_run } => queue::plan(out, &file, &set, dry_run)?,
        Command::Ls { since, active } => look::tasks(out, &mut reader()?, since, active)?,
        Command::Inbox => look::inbox(out, &mut reader()?)?,
        Command::Show { id } => look::show(out, &mut reader()?, &id)?,
        Command::Diff { task, since_review, turn, stat } => {
            let extent = turn.map_or(if since_review { Extent::SinceReview } else { Extent::Whole }, Extent::Turn);
            if stat {
                review::stat(out, &mut reader()?, task, extent)?
            } else {
                review::diff(out, &mut reader()?, task, extent)?
            }
        }
        Command::Comment(comment) => review::comment(out, &mut reader()?, comment)?,
        Command::Context { task } => look::context(out, &mut reader()?, task)?,
        Command::Usage => look::usage(out, &mut reader()?)?,
        Command::Trail { task, markdown, since } => look::trail(out, &mut reader()?, task, markdown, since)?,
        Command::Rules { revoke: None } => look::rules(out, &mut reader()?)?,
        Command::Rules { revoke: Some(number) } => change::apply(out, domain::Command::Revoke(number))?,
        Command::Logs { task, transcript: true, .. } => read::transcript(out, task)?,
        Command::Logs { task, follow, raw, .. } => read::logs(out, task, follow, raw)?,
        Command::Parse { file } => read::parse(out, file)?,
        Command::Replay { source } => read::replay(out, &source)?,
        Command::Answer { ask, text, pick, message } => change::answer(out, ask, text, pick, message)?,
        Command::Approve(approve) => change::approve(out, approve)?,
        Command::Reject { ask, message } => change::reject(out, ask, message)?,
        Command::Send { task, text } => change::send(out, task, text)?,
        Command::Permit { task, level } => change::apply(out, domain::Command::Permit(task, level))?,
        Command::Note { to, text, wake } => change::note(out, &to, text, wake)?,
        Command::Stop(which) => change::apply(out, which.task.map_or(domain::Command::StopAll, domain::Command::Stop))?,
        Command::Resume { which, agent, fresh } => change::resume(out, which.task, agent, fresh)?,
        Command::Cancel { task } => change::apply(out, domain::Command::Cancel(task))?,
        Command::Merge { task } => change::merge(out, task)?,
        Command::Recheck { task } => change::recheck(out, task)?,
        Command::Undo { task } => change::undo(out, task)?,
        Command::Rewind { task, turn } => change::rewind(out, task, turn)?,
        Command::Wait { tasks, timeout } => return wait::wait(out, tasks, timeout),
        Command::Clean => {
            out.lines(&reader()?.call::<Vec<String>>(&crate::wire::Request::Clean)?, "There is nothing to remove.")?
        }
        Command::Sync { dir } => {
            out.lines(&folder::sync(&Project::current()?, &dir)?, "No outbox has anything new.")?
        }
        Command::Mcp { agent, turn } => housekeeping::mcp(agent, &turn)?,
        Command::Init => housekeeping::init(out)?,
        Command::Trust => housekeeping::trust(out)?,
        Command::Doctor => return doctor::doctor(out),
        Command::Completions { shell } => housekeeping::completions(out, shell)?,
        Command::Man => housekeeping::man(out)?,
        Command::Daemon(Daemon::Status) => housekeeping::daemon_status(out)?,
        Command::Daemon(Daemon::Stop) => Client::existing(&Project::current()?)?.map_or(Ok(()), Client::stop)?,
        Command::Daemon(Daemon::Serve { project }) => daemon::serve(serde_json::from_str(&project)?)?,
        Command::Probe => housekeeping::probe(out)?,
        Command::DemoAgent { name } => demo::agent::main(&name)?,
    }
    out.finish()
}
