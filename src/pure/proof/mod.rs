//! From a change and the runs of the checks to what they prove. The daemon does the running.

mod counting;
mod dependencies;
mod history;
mod hunks;
pub mod install;
mod mixed;
mod output;
mod run;
mod sides;
mod test_command;

pub use counting::tests_that_run;
pub use dependencies::{changed_dependencies, lists_dependencies};
pub use history::{Histories, History};
pub use hunks::{Hunk, differ_in_code, hunks};
pub use mixed::{graft, is_mixed, needs_its_runner, tests_in};
pub use output::{first_error, lacks_network};
pub use run::{Outcome, Run};
pub use sides::{Classifier, Side};
pub use test_command::test_commands;
