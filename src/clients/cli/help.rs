//! The top of `--help`: the commands in groups, with the daily ones first. Clap can only list them all under one heading.

struct Group {
    heading: &'static str,
    commands: &'static [&'static str],
}

const GROUPS: &[Group] = &[
    Group {
        heading: "Every day",
        commands: &["run", "inbox", "show", "diff", "approve", "reject", "answer", "send", "ls", "logs"],
    },
    Group { heading: "Setting up", commands: &["demo", "init", "doctor", "trust", "completions", "man"] },
    Group { heading: "Steering", commands: &["stop", "resume", "cancel", "permit", "rules", "rewind", "plan", "wait"] },
    Group { heading: "Reviewing and merging", commands: &["comment", "recheck", "merge", "undo"] },
    Group { heading: "Keeping track", commands: &["web", "projects", "usage", "trail", "clean", "daemon"] },
    Group { heading: "Connecting agents", commands: &["note", "context", "mcp", "sync", "parse", "replay"] },
];

pub fn grouped(cli: clap::Command) -> clap::Command {
    let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let width = GROUPS.iter().flat_map(|group| group.commands).map(|name| name.len()).max().unwrap_or_default();

    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for Group { heading, commands } in GROUPS {
        template += &format!("\n{header}{heading}:{header:#}\n");
        for name in *commands {
            let about = cli.find_subcommand(name).and_then(clap::Command::get_about).expect("it is a command");
            template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

#[test]
fn every_command_is_in_one_group() {
    let cli = <super::args::Cli as clap::CommandFactory>::command();
    let mut shown: Vec<_> = cli.get_subcommands().filter(|it| !it.is_hide_set()).map(clap::Command::get_name).collect();
    let mut listed: Vec<_> = GROUPS.iter().flat_map(|group| group.commands).copied().collect();
    shown.sort_unstable();
    listed.sort_unstable();
    assert_eq!(listed, shown);
}

#[test]
fn every_argument_says_what_it_is() {
    let cli = <super::args::Cli as clap::CommandFactory>::command();
    for command in cli.get_subcommands().filter(|it| !it.is_hide_set()) {
        for argument in command.get_arguments().filter(|it| !it.is_hide_set()) {
            assert!(argument.get_help().is_some(), "{command} {}", argument.get_id());
        }
    }
}
