//! Keeps the state's settings, and the prompts, up with the files that they come from.

use anyhow::Result;

use super::Engine;
use crate::pure::domain::Observation;
use crate::system::config;

impl Engine {
    /// With a broken file the last good settings stay in force.
    pub(super) fn reload(&mut self) -> Result<()> {
        let configuration = config::configuration(&self.project, self.state.project_files()).inspect_err(|_| {
            let last = self.state.project_file.clone();
            // Under format 1 the file's text was not recorded, and its settings must not be taken for none.
            let is_known = !last.is_empty();
            if is_known && let Some(good) = config::last_good(&self.project, last, self.state.project_files()) {
                self.observe(Observation::Configured(good));
            }
        })?;
        self.observe(Observation::Configured(configuration));
        let overrides = config::prompt_overrides(&self.project)?;
        if overrides != self.overrides {
            self.prompts = config::prompts(&self.project, overrides.clone())?;
            self.overrides = overrides;
        }
        Ok(())
    }
}
