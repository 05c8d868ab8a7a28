//! Sending a reason or a comment, which may be worth remembering for the project.

use anyhow::{Context, Result};

use super::print::remark;
use crate::clients::fleet::ProjectHandle;
use crate::pure::domain::{Command, Rule};
use crate::pure::text;
use crate::system::wire::Done;

/// A correction that cannot be remembered as wanted is not sent either.
pub fn send(project: &ProjectHandle, command: Command, remembers: bool) -> Result<Done> {
    let correction = command.correction().map(String::from);
    if remembers {
        Rule::for_correction(correction.as_deref().context("`--remember` goes with a reason or a comment")?)?;
    }
    let done = project.execute(command)?;
    match (correction, done.told_before) {
        (Some(text), _) if remembers => remember(project, text)?,
        (Some(text), Some(task)) => {
            let folder = if project.is_own { String::new() } else { format!(" in {}", project.label()) };
            let quoted = shlex::try_quote(&text::one_line(&text, usize::MAX))?.into_owned();
            remark(format_args!(
                "You told {} much the same. To tell every later agent{folder}:",
                project.name_of(task)
            ));
            remark(format_args!("  bgsup rules --remember {quoted}"));
        }
        _ => {}
    }
    Ok(done)
}

pub fn remember(project: &ProjectHandle, text: String) -> Result<()> {
    project.execute(Command::Remember(text))?;
    remark("Every later agent in this project is told. `bgsup rules` lists it, and revokes it.");
    Ok(())
}
