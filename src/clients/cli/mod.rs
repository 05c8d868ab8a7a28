//! The command line. Exit codes: 0 done, 1 refused or failed, 2 wrong usage, and those of `wait`.

mod approve;
mod args;
mod change;
mod corrections;
mod doctor;
mod everywhere;
mod help;
mod housekeeping;
mod ids;
mod init;
mod old_home;
mod print;
mod queries;
mod queue;
mod read;
mod review;
mod show;
mod wait;
mod web;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::{Context, Result};
use args::{Cli, Command, Daemon, Which};
use ids::{At, find, find_ask, find_optional};
use print::Printer;

use crate::clients::fleet::{self, Fleet};
use crate::clients::{demo, folder, tui};
use crate::daemon;
use crate::pure::domain;
use crate::pure::view::Extent;
use crate::system::project::Project;
use crate::system::wire::Socket;
use crate::system::{git, keeper, os};

pub fn main() -> ExitCode {
    os::take_name();
    // These are started for each turn and each job, or while the human waits, so they skip the parser.
    let words: Vec<_> = std::env::args_os().skip(1).take(4).collect();
    let words: Vec<_> = words.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    let command = |command| Cli { command: Some(command), ..Cli::default() };
    let result = match words[..] {
        [keeper::SUBCOMMAND, ..] => keeper::main().map(|()| ExitCode::SUCCESS),
        ["daemon", "guard"] => git::guard().map(|()| ExitCode::SUCCESS),
        ["daemon", "serve", project] => run(command(Command::Daemon(Daemon::Serve { project: project.into() }))),
        [] => run(Cli::default()),
        _ => run(Cli::read()),
    };
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        print::remark(format!("bgsup: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(Cli { json, global, start_in, command }: Cli) -> Result<ExitCode> {
    if let Some(dir) = start_in {
        std::env::set_current_dir(&dir).with_context(|| format!("cannot work in {}", dir.display()))?;
    }
    if matches!(command, None | Some(Command::Run { .. } | Command::Plan { .. } | Command::Ls { .. })) {
        old_home::move_if_at_rest()?;
    }
    let out = &mut Printer::new(json);
    match command {
        None => out.line(tui::run(Fleet::current()?, global, None)?)?,
        Some(Command::Wait { tasks, timeout }) => return wait::wait(out, tasks, global, timeout),
        Some(Command::Doctor) if !global => return doctor::doctor(out),
        Some(command) if global => run_everywhere(out, command)?,
        Some(command) => run_here(out, command)?,
    }
    out.finish()
}

fn run_everywhere(out: &mut Printer, command: Command) -> Result<()> {
    let fleet = Fleet::current()?;
    match command {
        Command::Ls { since, active } => everywhere::tasks(out, &fleet, queries::Filter { since, only_active: active }),
        Command::Inbox => everywhere::inbox(out, &fleet),
        Command::Usage => everywhere::usage(out, &fleet),
        Command::Stop(Which { all: true, .. }) => everywhere::report(out, &fleet.stop_all(), "Stopped"),
        Command::Resume { which: Which { all: true, .. }, .. } => {
            everywhere::report(out, &fleet.resume_all(), "Released")
        }
        Command::Projects { .. } => run_here(out, command),
        _ => args::not_global(),
    }
}

fn run_here(out: &mut Printer, command: Command) -> Result<()> {
    let own = || Ok::<_, anyhow::Error>(Fleet::current()?.own);
    match command {
        Command::Demo => {
            demo::run()?;
            out.line("The demo is over, and its files are gone. Run `bgsup` in a repository of your own.")
        }
        Command::Run { prompt, file, options } => queue::run(out, prompt, file, *options),
        Command::Plan { file, set, dry_run } => queue::plan(out, &file, &set, dry_run),
        Command::Ls { since, active } => {
            let fleet = Fleet::current()?;
            let has_tasks = queries::tasks(out, &fleet.own, queries::Filter { since, only_active: active })?;
            if !has_tasks && !out.json {
                everywhere::point_elsewhere(&fleet, "`bgsup ls -g` lists it.");
            }
            Ok(())
        }
        Command::Inbox => queries::inbox(out, &Fleet::current()?),
        Command::Projects { stop: Some(name), .. } => {
            everywhere::stop_one(out, &Fleet::current()?.project(Some(&name))?)
        }
        Command::Projects { forget: Some(name), .. } => everywhere::forget(&Fleet::current()?.project(Some(&name))?),
        Command::Projects { .. } => everywhere::projects(out, &Fleet::current()?),
        Command::Show { id } => find(id).and_then(|at| show::show(out, at.project, at.id)),
        Command::Diff { task, since_review, turn, stat } => {
            let extent = match turn {
                Some(turn) => Extent::Turn(turn),
                None if since_review => Extent::SinceReview,
                None => Extent::Whole,
            };
            let At { project, id } = find(task)?;
            let print = if stat { review::stat } else { review::diff };
            print(out, &mut project.reader()?, id, extent)
        }
        Command::Comment(comment) => review::comment(out, comment),
        Command::Context { task } => queries::context(out, find(task)?),
        Command::Usage => queries::usage(out, &own()?),
        Command::Trail { task, markdown, since } => queries::trail(out, find_optional(task)?, markdown, since),
        Command::Rules { revoke: Some(number), .. } => change::apply(out, &own()?, domain::Command::Revoke(number)),
        Command::Rules { remember: Some(text), .. } => corrections::remember(&own()?, change::text(text)?),
        Command::Rules { .. } => queries::rules(out, &own()?),
        Command::Logs { task, transcript: true, .. } => read::transcript(out, &find(task)?),
        Command::Logs { task, follow, raw, .. } => read::logs(out, find(task)?, follow, raw),
        Command::Parse { file } => read::parse(out, file),
        Command::Replay { source } => read::replay(out, &source),
        Command::Answer { ask, text, pick, message } => {
            let ask = find_ask(out, ask)?;
            change::answer(out, ask, text, pick, message)
        }
        Command::Approve(approve) => approve::approve(out, approve),
        Command::Reject { ask, message, remember } => change::reject(out, ask, message, remember),
        Command::Send { task, text } => change::send(out, find(task)?, text),
        Command::Permit { task, level } => change::apply_to(out, find(task)?, |id| domain::Command::Permit(id, level)),
        Command::Note { to, text, wake } => change::note(out, find(to)?, text, wake),
        Command::Stop(Which { task: Some(task), .. }) => change::apply_to(out, find(task)?, domain::Command::Stop),
        Command::Stop(Which { task: None, .. }) => {
            let fleet = Fleet::current()?;
            change::apply(out, &fleet.own, domain::Command::StopAll)?;
            everywhere::point_elsewhere(&fleet, "Only this project is stopped; `bgsup stop --all -g` stops them all.");
            Ok(())
        }
        Command::Resume { which, agent, fresh } => change::resume(out, find_optional(which.task)?, agent, fresh),
        Command::Cancel { tasks } => change::cancel(out, tasks.into_iter().map(find).collect::<Result<_>>()?),
        Command::Merge { task } => change::merge(out, find(task)?),
        Command::Recheck { task } => change::recheck(out, find(task)?),
        Command::Undo { task } => change::undo(out, find(task)?),
        Command::Rewind { task, turn } => change::rewind(out, find(task)?, turn),
        Command::Clean => out.lines(&own()?.reader()?.clean()?, "There is nothing to remove."),
        Command::Sync { dir } => out.lines(&folder::sync(&Project::current()?, &dir)?, "No outbox has anything new."),
        Command::Mcp { agent, turn } => housekeeping::mcp(agent, &turn),
        Command::Init { yes } => init::init(out, &own()?, yes),
        Command::Web(options) => web::web(out, options),
        Command::Trust => housekeeping::trust(out, &own()?),
        Command::Completions { shell } => housekeeping::completions(out, shell),
        Command::Man => housekeeping::man(out),
        Command::Daemon(Daemon::Status) => housekeeping::daemon_status(out),
        Command::Daemon(Daemon::Restart) => housekeeping::daemon_restart(out, &own()?),
        Command::Daemon(Daemon::Stop) => match Socket::existing(&Project::current()?)? {
            Some(daemon) => daemon.stop(),
            None => Ok(()),
        },
        Command::Daemon(Daemon::Serve { project }) => daemon::serve(serde_json::from_str(&project)?),
        Command::Daemon(Daemon::Detach { command }) => fleet::detach(&command),
        Command::Bridge => fleet::bridge(),
        Command::Probe => housekeeping::probe(out),
        Command::DemoAgent { name } => demo::agent::main(&name),
        Command::Wait { .. } | Command::Doctor => unreachable!("these have exit codes of their own"),
    }
}
