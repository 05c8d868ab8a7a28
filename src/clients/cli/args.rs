//! The commands and their flags. These are published: add, and never rename.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use jiff::{Timestamp, ZonedDateTime};

use super::help;
use super::ids::AskOrTask;
use crate::clients::fleet::Qualified;
use crate::pure::domain::{CommentId, Permissions, TaskId, Usd, units};
use crate::system::config::{self, Options};

/// The heading that keeps these options apart from a command's own.
const SHARED: &str = "Shared options";

/// Supervise background coding agents. With no command, opens the TUI.
#[derive(Default, Parser)]
#[command(
    name = "bgsup",
    version,
    max_term_width = 110,
    after_help = "`bgsup help COMMAND` has each command's options, details and an example.\n\n\
                  Example:\n  bgsup run -a codex 'Fix the flaky test in tests/cart.rs' && bgsup"
)]
pub struct Cli {
    /// Print JSON
    #[arg(long, global = true, help_heading = SHARED)]
    pub json: bool,
    /// Every project on every machine: with no command, or ls, inbox, wait, usage, stop --all or resume --all
    #[arg(short, long, global = true, help_heading = SHARED)]
    pub global: bool,
    /// Act as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true, help_heading = SHARED)]
    pub start_in: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

impl Cli {
    /// This process's command line. A text such as `- a bullet` is taken as one, since no flag has a space in it.
    pub fn read() -> Cli {
        let is_text = |word: &OsString| {
            let name = word.to_str().and_then(|word| word.strip_prefix('-')?.split('=').next());
            name.is_some_and(|name| name.contains(' '))
        };
        let mut words: Vec<_> = std::env::args_os().collect();
        let mut command = help::grouped(Cli::command());
        if words.iter().any(is_text) {
            // A list of texts would take this flag for one more.
            words[1..].sort_by_key(|word| word != "--json");
            let lenient = |arg: clap::Arg| {
                if matches!(arg.get_id().as_str(), "prompt" | "text") { arg.allow_hyphen_values(true) } else { arg }
            };
            command = command.mut_subcommands(|command| command.mut_args(lenient));
        }
        let takes_text = words.iter().find_map(|word| command.find_subcommand(word)).is_some_and(takes_text);
        let cli = command.try_get_matches_from(words).and_then(|matches| Cli::from_arg_matches(&matches));
        cli.unwrap_or_else(|error| with_tip(error, takes_text).exit())
    }
}

fn takes_text(command: &clap::Command) -> bool {
    command.get_arguments().any(|arg| matches!(arg.get_id().as_str(), "prompt" | "text" | "message" | "remember"))
}

/// Clap suggests by spelling, which is no help with another word for a command, or with a text that was not quoted.
fn with_tip(mut error: clap::Error, takes_text: bool) -> clap::Error {
    let typed = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let tip = match error.kind() {
        ErrorKind::InvalidSubcommand => match typed(ContextKind::InvalidSubcommand).as_str() {
            "status" | "list" => "`bgsup ls` lists the tasks, and `bgsup inbox` what needs you",
            "accept" => "`bgsup approve` accepts a review",
            "review" => "`bgsup diff` prints a task's change, and `bgsup` alone opens the TUI",
            _ => return error,
        },
        ErrorKind::UnknownArgument if takes_text && !typed(ContextKind::InvalidArg).starts_with('-') => {
            "put a text of several words in quotes"
        }
        _ => return error,
    };
    error.remove(ContextKind::SuggestedSubcommand);
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}

#[derive(Subcommand)]
pub enum Command {
    /// Try the TUI with scripted agents: no CLI, key or network
    #[command(after_help = "Example:\n  bgsup demo")]
    Demo,
    /// Queue a task, and print its id
    #[command(after_help = "The task gets a worktree and a branch of its own, from HEAD, without your uncommitted \
                          changes. Deliverables and checks are taken from the top of the repository. A leading /name \
                          and an @path in the prompt expand, unless it came from standard input. --after, --attach, \
                          --check, --deliverable, --goal and --reviewer repeat. The ids of several tasks are printed \
                          one a line.\n\n\
                          Example:\n  bgsup run -a codex --check 'cargo test' 'Make the parser accept tabs'")]
    Run {
        /// What to do; `-` reads it from standard input
        #[arg(required_unless_present_any = ["file", "issues", "adopt"], conflicts_with = "file")]
        prompt: Option<String>,
        /// Read the task from a Markdown file
        #[arg(long, value_name = "F")]
        file: Option<PathBuf>,
        #[command(flatten)]
        options: Box<Options>,
    },
    /// Queue a plan's steps, and print their ids
    #[command(after_help = "The whole plan is checked first, and a bad one queues nothing. The ids are in the file's \
                          order.\n\n\
                          Example:\n  bgsup plan analysis.yaml --set ticker=INTC --dry-run")]
    Plan {
        /// The plan, in YAML
        file: PathBuf,
        /// Give a variable its value
        #[arg(long, value_name = "K=V", value_parser = assignment)]
        set: Vec<(String, String)>,
        /// Check and draw the plan, and queue nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the tasks
    #[command(after_help = "Example:\n  bgsup ls --since yesterday")]
    Ls {
        /// Only those that were queued, ran or ended since a duration ago, a date, `today` or `yesterday`
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        since: Option<Timestamp>,
        /// Only those that have not ended
        #[arg(long)]
        active: bool,
    },
    /// List what needs you, most urgent first
    #[command(after_help = "Example:\n  bgsup inbox")]
    Inbox,
    /// List the projects on every machine
    #[command(
        after_help = "A project is listed from its first task on, under its folder's name. Where two clash, parent \
                          folders are added, as in work/shop. A forgotten project's state stays on disk.\n\n\
                          Example:\n  bgsup projects --forget old-shop"
    )]
    Projects {
        /// Stop everything in this project, even if its folder is gone
        #[arg(long, value_name = "NAME")]
        stop: Option<String>,
        /// Take this project, whose folder is gone, off the list
        #[arg(long, value_name = "NAME", conflicts_with = "stop")]
        forget: Option<String>,
    },
    /// Show one task or ask in full
    #[command(after_help = "Example:\n  bgsup show a12")]
    Show {
        /// A task or an ask, such as t7 or a12
        id: Qualified<String>,
    },
    /// Print a task's output
    #[command(after_help = "Example:\n  bgsup logs t7 -f")]
    Logs {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
        /// Keep printing until the task ends or needs you
        #[arg(short, long)]
        follow: bool,
        /// The exact bytes of its standard output
        #[arg(long)]
        raw: bool,
        /// The whole transcript, as one file for `replay` or a bug report
        #[arg(long, conflicts_with_all = ["raw", "follow"])]
        transcript: bool,
    },
    /// Answer an ask in words, or pick an option
    #[command(after_help = "Example:\n  bgsup answer a12 'JWT only' 'Just report it'")]
    Answer {
        /// The ask, such as a12, or a task with one open ask
        ask: Qualified<AskOrTask>,
        /// One for each question, or one for all; `-` reads standard input
        #[arg(required_unless_present = "pick", conflicts_with = "pick", allow_negative_numbers = true)]
        text: Vec<String>,
        /// Pick option N; repeat it for each question
        #[arg(long, value_name = "N")]
        pick: Vec<usize>,
        /// Words of your own to go with the pick
        #[arg(
            short,
            long = "message",
            value_name = "TEXT",
            requires = "pick",
            conflicts_with = "text",
            allow_hyphen_values = true
        )]
        message: Option<String>,
    },
    /// Say yes to an ask, or to several
    #[command(
        after_help = "For a review, this returns when the work has been merged or pushed, and exits 1 if it has \
                          come back instead. Work that is contradicted or has a warning needs a second yes on a \
                          terminal, and --anyway elsewhere. If one of several ids is refused at the start, none is \
                          approved. A task's id stands for its one open ask; if that has replaced the ask that you \
                          were last shown, the new one is printed and the exit code is 1.\n\n\
                          Example:\n  bgsup approve a12 --no-merge"
    )]
    Approve(Approve),
    /// Say no to an ask, or send work back
    #[command(after_help = "Example:\n  bgsup reject a12 -m 'The empty cart is not tested'")]
    Reject {
        /// The ask, such as a12, or a task with one open ask
        ask: Qualified<AskOrTask>,
        /// Why; the agent is told. A review with comments or failed evidence needs none
        #[arg(short, long = "message", value_name = "REASON", allow_hyphen_values = true)]
        message: Option<String>,
        /// Also tell the reason to every later agent in the project
        #[arg(long, requires = "message")]
        remember: bool,
    },
    /// Comment on a change, or list the comments
    #[command(
        after_help = "Comments go back to the agent with the next `reject`. They follow their lines when the work \
                          changes, and a removed line counts as the one after it.\n\n\
                          Example:\n  bgsup comment t7 src/parse.rs:41-43 'A tab should count as four'"
    )]
    Comment(Comment),
    /// Message an agent, or start a follow-up to a done task
    #[command(
        after_help = "The message steers a running turn of claude or codex, and otherwise opens the next turn.\n\n\
                          Example:\n  bgsup send t7 'Leave the v1 routes alone'"
    )]
    Send {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
        /// What to tell its agent
        text: String,
    },
    /// Send an agent a private note
    #[command(after_help = "TASK is a task's id or an agent's name. The note arrives once, in the next prompt or MCP \
                          reply. Nothing wakes a paused or finished task, and a chain of notes that wake one another \
                          ends after three.\n\n\
                          Example:\n  bgsup note t7 'The schema changed in t5' --wake")]
    Note {
        /// A task or an agent
        #[arg(value_name = "TASK")]
        to: Qualified<String>,
        /// The note
        text: String,
        /// Give a waiting task a turn to act on it
        #[arg(long)]
        wake: bool,
    },
    /// Pause a task, or stop everything
    #[command(after_help = "Example:\n  bgsup stop --all")]
    Stop(Which),
    /// Continue a task, or hand it to another agent
    #[command(
        after_help = "Another agent goes on in a new conversation, with no more permissions than it has itself.\n\n\
                          Example:\n  bgsup resume t7 --agent codex"
    )]
    Resume {
        #[command(flatten)]
        which: Which,
        /// Hand the task and its directory to this agent
        #[arg(short, long, value_name = "NAME", conflicts_with = "all")]
        agent: Option<String>,
        /// Go on in a new conversation, from the task, its checkpoints and your decisions
        #[arg(long, conflicts_with = "all")]
        fresh: bool,
    },
    /// Change a task's permission level
    #[command(
        after_help = "Lowering it lowers the task's children too. A running turn takes the new level at once where \
                          its CLI allows that, and is otherwise stopped and continued in the same conversation.\n\n\
                          Example:\n  bgsup permit t7 full"
    )]
    Permit {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
        /// read-only, ask, edits or full
        #[arg(value_parser = config::name::<Permissions>)]
        level: Permissions,
    },
    /// End tasks and their children for good
    #[command(after_help = "Example:\n  bgsup cancel t7 t9")]
    Cancel {
        /// The tasks, such as t7 t9
        #[arg(value_name = "TASK", required = true)]
        tasks: Vec<Qualified<TaskId>>,
    },
    /// Wait until tasks end or need you
    #[command(
        after_help = "Exits 0 when all are done, 1 if one failed or was cancelled, 3 as soon as one needs you or \
                          is paused, and 124 at the timeout. It does not wait for open pull requests.\n\n\
                          Example:\n  bgsup wait t7 t8 --timeout 30m"
    )]
    Wait {
        /// The tasks [default: all that are unfinished]
        #[arg(value_name = "TASK")]
        tasks: Vec<Qualified<TaskId>>,
        /// Give up after this long
        #[arg(long, value_name = "D", value_parser = units::duration)]
        timeout: Option<i64>,
    },
    /// Print a task's changes
    #[command(after_help = "Piped, this is a patch that git can apply, binary files included.\n\n\
                          Example:\n  bgsup diff t7 | less")]
    Diff {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
        /// Only what is new since you last sent it back
        #[arg(long)]
        since_review: bool,
        /// Only this turn's changes
        #[arg(long, value_name = "N", conflicts_with = "since_review")]
        turn: Option<u32>,
        /// A line for each file
        #[arg(long)]
        stat: bool,
    },
    /// Merge the kept branch of an accepted task
    #[command(
        after_help = "Work that has no branch to go back to is merged into your current one. Exits 1 if it comes \
                          back unmerged.\n\n\
                          Example:\n  bgsup merge t7"
    )]
    Merge {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
    },
    /// Merge the target into work in review, and check it again
    #[command(after_help = "Example:\n  bgsup recheck t7")]
    Recheck {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
    },
    /// Revert a task's merge, and open its review again
    #[command(after_help = "The revert is a new commit, which must pass the project's checks. If it fails them or \
                          conflicts, it comes to the inbox, the merge stands, and the exit code is 1. Of a task that \
                          was merged several times, the latest merge is reverted. A pull request is reverted on \
                          GitHub.\n\n\
                          Example:\n  bgsup undo t7")]
    Undo {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
    },
    /// Put a task's files back as an earlier turn left them
    #[command(
        after_help = "What this undoes, your own edits included, is saved under refs/bgsup/saved/. No turn starts: \
                          the agent is told with its next one. The task must have a worktree, and be neither running \
                          nor ended.\n\n\
                          Example:\n  bgsup rewind t7 --turn 2"
    )]
    Rewind {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
        /// The last turn whose work stays
        #[arg(long, value_name = "N")]
        turn: u32,
    },
    /// Remove finished tasks' worktrees and old transcripts
    #[command(
        after_help = "Unmerged work is first saved under refs/bgsup/saved/. Transcripts, logs and checkpoints go \
                          30 days after their task has ended. The checks' checkouts and package caches go while no \
                          task is unfinished. An open pull request keeps its worktree.\n\n\
                          Example:\n  bgsup clean"
    )]
    Clean,
    /// Print a task's context header
    #[command(after_help = "Example:\n  bgsup context t7 --json")]
    Context {
        /// The task, such as t7, or shop/t7 in another project
        task: Qualified<TaskId>,
    },
    /// Show usage, cost, and how much of each model's work landed
    #[command(
        after_help = "A task counts for the agent and model of its last turn, with what its children and reviewers \
                          used. Usage windows are as of this project's last turn. A subscription's dollars are list \
                          prices, which nobody is billed. ~ marks an estimate.\n\n\
                          Example:\n  bgsup usage"
    )]
    Usage,
    /// Print the papertrail, an audit log
    #[command(
        after_help = "It has every prompt, signal, decision, note, vote, check, merge and charge. As plain text, \
                          only one task's has the prompts in full.\n\n\
                          Example:\n  bgsup trail t7 --markdown > t7.md"
    )]
    Trail {
        /// Only this task's
        task: Option<Qualified<TaskId>>,
        /// Print Markdown
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
        /// Only what happened since a duration ago, a date, `today` or `yesterday`
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        since: Option<Timestamp>,
    },
    /// List or revoke allow rules and remembered corrections
    #[command(after_help = "The rules that widen the sandbox are listed too.\n\n\
                          Example:\n  bgsup rules --revoke 2")]
    Rules {
        /// The rule's number in the list
        #[arg(long, value_name = "N")]
        revoke: Option<usize>,
        /// Tell this correction to every later agent in the project
        #[arg(long, value_name = "TEXT", conflicts_with = "revoke", allow_hyphen_values = true)]
        remember: Option<String>,
    },
    /// Exchange state with agents that share only a folder
    #[command(
        after_help = "Run it whenever the folder may have changed; a second run changes nothing. Each file in an \
                          outbox is read once, even if it is refused.\n\n\
                          Example:\n  bgsup sync ../shared-folder"
    )]
    Sync {
        /// The shared folder
        dir: PathBuf,
    },
    /// Serve the inbox to your phone
    #[command(after_help = "It listens on loopback until you end it. The link that it prints pairs one device, once, \
                          within ten minutes; run it again for another. On an iPhone's home screen the page has its \
                          own storage, so paste a new link there. Tasks that you answer from the page run in this \
                          shell's environment.\n\n\
                          Example:\n  bgsup web --url https://laptop.example.ts.net")]
    Web(Web),
    /// Serve MCP to an outside agent
    #[command(after_help = "It speaks on standard input and output.\n\n\
                          Example:\n  claude mcp add bgsup -- bgsup mcp --agent editor")]
    Mcp {
        /// An agent with `harness: outside`; needed if the config has several
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// A turn's token, and its project
        #[arg(long, hide = true, num_args = 2)]
        turn: Vec<String>,
    },
    /// Read the four blocks from plain text
    #[command(after_help = "Example:\n  bgsup parse reply.txt --json")]
    Parse {
        /// An agent's reply [default: standard input]
        file: Option<PathBuf>,
    },
    /// Play a transcript or a CLI's log in the TUI
    #[command(
        after_help = "It starts and changes nothing, and tells the format by itself: a transcript of bgsup's, the \
                          JSON output of claude, codex, gemini or OpenCode, a conversation that one of the first three \
                          has saved, or plain text. Tokens and cost are the file's own, so the log of a resumed `codex \
                          exec` has the whole thread's, and a saved conversation may lack those of subagents and \
                          helper models. JSON in no known format has the outcome `failed`, and the exit code stays 0.\n\n\
                          Example:\n  bgsup replay claude.jsonl --json"
    )]
    Replay {
        /// A log or a transcript, or a task such as t7
        #[arg(value_name = "FILE|TASK")]
        source: PathBuf,
    },
    /// Find your test command, and write .bgsup.yaml
    #[command(
        after_help = "The file is trusted, and the command becomes the check that all work must pass. After a yes, \
                          it is tried once in your checkout.\n\n\
                          Example:\n  bgsup init"
    )]
    Init {
        /// Try the command without asking
        #[arg(long)]
        yes: bool,
    },
    /// Trust the repository's settings as they are now
    #[command(
        after_help = "That covers .bgsup.yaml, and the hooks, plugins and MCP servers that the repository brings \
                          for the agents' CLIs. All of those can run commands, so read them first. A change needs \
                          trusting again.\n\n\
                          Example:\n  cat .bgsup.yaml && bgsup trust"
    )]
    Trust,
    /// Check the CLIs, git, the config and the state
    #[command(after_help = "Example:\n  bgsup doctor")]
    Doctor,
    /// Print completions for a shell
    #[command(after_help = "Example:\n  bgsup completions fish > ~/.config/fish/completions/bgsup.fish")]
    Completions {
        /// The shell that is to read them
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "Example:\n  bgsup man | man -l -")]
    Man,
    /// Look at the daemon, restart it or stop it
    #[command(subcommand, after_help = "Example:\n  bgsup daemon status")]
    Daemon(Daemon),
    /// Serves this machine's projects to a bgsup on another.
    #[command(hide = true)]
    Bridge,
    /// Looks for the deliverables named on standard input, on a remote agent's machine.
    #[command(hide = true)]
    Probe,
    #[command(hide = true)]
    DemoAgent { name: String },
}

#[derive(Subcommand)]
pub enum Daemon {
    /// Say whether it runs, without starting it
    #[command(after_help = "Example:\n  bgsup daemon status --json")]
    Status,
    /// Replace it, as after an upgrade; running turns go on by themselves
    #[command(after_help = "Example:\n  bgsup daemon restart")]
    Restart,
    /// Stop it, which interrupts any running turn
    #[command(after_help = "Example:\n  bgsup daemon stop")]
    Stop,
    #[command(hide = true)]
    Serve { project: String },
    #[command(hide = true)]
    Detach { command: Vec<OsString> },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    /// The task, such as t7, or shop/t7 in another project
    pub task: Option<Qualified<TaskId>>,
    /// Every task, and the queue; `resume` also continues interrupted turns
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct Approve {
    /// Asks, such as a12, or tasks with one open ask each
    #[arg(value_name = "ID", required = true)]
    pub asks: Vec<Qualified<AskOrTask>>,
    /// Something to tell the agent with it
    #[arg(short, long = "message", value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<String>,
    /// Overrule a failure or a warning, or pass on strangers' comments
    #[arg(long)]
    pub anyway: bool,
    /// For a review: accept, and keep the branch
    #[arg(long)]
    pub no_merge: bool,
    /// For a review: accept, push, and open a pull request
    #[arg(long, conflicts_with = "no_merge")]
    pub pr: bool,
    /// The same, as a draft
    #[arg(long, conflicts_with = "no_merge")]
    pub draft: bool,
    /// For a review: the message of its commit; `-` reads standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub commit_message: Option<String>,
    /// For a review: return at once, not when the work has landed or come back
    #[arg(long)]
    pub no_wait: bool,
    /// For a permission: allow the like of it from now on
    #[arg(long)]
    pub always: bool,
    /// With --always: the words that an allowed command starts with; repeat it for each part
    #[arg(long, value_name = "WORDS", requires = "always")]
    pub prefix: Vec<String>,
    /// With --always: only in this task
    #[arg(long, requires = "always")]
    pub for_task: bool,
    /// For a delegation: the child's agent
    #[arg(short, long, value_name = "NAME")]
    pub agent: Option<String>,
    /// For a delegation: the child's model
    #[arg(long, value_name = "M")]
    pub model: Option<String>,
    /// For a delegation: the child's permissions. For a proposal: the level to build with
    #[arg(long, value_name = "LEVEL")]
    pub permissions: Option<Permissions>,
    /// For a delegation: the child's cap on tokens
    #[arg(long, value_name = "N", value_parser = units::tokens)]
    pub max_tokens: Option<i64>,
    /// For a delegation: the child's cap on cost
    #[arg(long, value_name = "X", value_parser = units::usd)]
    pub max_usd: Option<Usd>,
    /// For a delegation: the child's cap on time
    #[arg(long, value_name = "D", value_parser = units::duration)]
    pub max_time: Option<i64>,
}

#[derive(Args)]
pub struct Comment {
    /// The task, such as t7, or shop/t7 in another project
    pub task: Qualified<TaskId>,
    /// A file, as the diff names it, and lines of the agent's version
    #[arg(value_name = "PATH[:LINE[-LINE]]", requires = "text")]
    pub place: Option<String>,
    /// The comment
    pub text: Option<String>,
    /// Give an unsent comment a new text
    #[arg(long, num_args = 2, value_names = ["ID", "TEXT"], allow_hyphen_values = true, conflicts_with = "place")]
    pub edit: Vec<String>,
    /// Delete an unsent comment
    #[arg(long, value_name = "ID", conflicts_with_all = ["place", "edit"])]
    pub delete: Option<CommentId>,
    /// Also tell the comment to every later agent in the project
    #[arg(long, conflicts_with = "delete")]
    pub remember: bool,
}

/// Ends the program as for any wrong usage of this command.
pub fn wrong_usage(command: &str, message: &str) -> ! {
    let mut cli = Cli::command();
    cli.build();
    cli.find_subcommand_mut(command).expect("it is a command").error(ErrorKind::MissingRequiredArgument, message).exit()
}

pub fn not_global() -> ! {
    let message = "-g goes with no command, or with ls, inbox, wait, usage, stop --all or resume --all; \
                   one task elsewhere is named as in shop/t7";
    Cli::command().error(ErrorKind::ArgumentConflict, message).exit()
}

fn moment(text: &str) -> Result<Timestamp, String> {
    units::moment(text, &ZonedDateTime::now())
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as name=value")
}

#[derive(clap::Args)]
pub struct Web {
    /// The port on loopback [default: 7717]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// The address that the phone will use [default: http://localhost and that port]
    #[arg(long)]
    pub url: Option<String>,
    /// List the paired devices
    #[arg(long, conflicts_with_all = ["port", "url", "revoke"])]
    pub devices: bool,
    /// Lock this device out
    #[arg(long, value_name = "N", conflicts_with_all = ["port", "url"])]
    pub revoke: Option<u32>,
}
