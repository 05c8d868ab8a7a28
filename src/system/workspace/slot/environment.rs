//! Keeps a command in a slot's checkout from being led into the user's, by a variable or by an editable install.
//!
//! A link that `setup` makes into the user's checkout is not redirected.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::SlotCheckout;
use crate::pure::harness::Invocation;
use crate::system::os;
use crate::system::workspace::TaskContext;

const SITE_CUSTOMIZE: &str = include_str!("sitecustomize.py");

/// These mean the place that they name, whatever lies there.
const KEPT: [&str; 7] = ["HOME", "PWD", "OLDPWD", "TMPDIR", "BGSUP_", "GIT_", "XDG_"];

impl SlotCheckout {
    /// A shell script, as it is run there.
    pub fn invocation(&self, context: &TaskContext, script: &str) -> Result<Invocation> {
        let python = self.beside("python");
        let module = python.join("sitecustomize.py");
        if !fs::read_to_string(&module).is_ok_and(|text| text == SITE_CUSTOMIZE) {
            fs::create_dir_all(&python)?;
            fs::write(module, SITE_CUSTOMIZE)?;
        }
        // In the shell, since a launcher may give it another PYTHONPATH than ours.
        let python = shlex::try_quote(&python.to_string_lossy())?.into_owned();
        let script = format!("export PYTHONPATH={python}\"${{PYTHONPATH:+:$PYTHONPATH}}\"; {script}");

        let checkouts = [context.source_checkout(), &context.project.root];
        let mut invocation = Invocation::of(["sh", "-c", &script]);
        let places = [&self.dir, checkouts[0], checkouts[1]].map(Path::to_string_lossy);
        invocation.set("BGSUP_REDIRECT", places.join("\n"));

        for (name, value) in context.environment.iter() {
            let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
            if matches!(name, "CARGO_TARGET_DIR" | "CARGO_BUILD_TARGET_DIR") {
                // A build folder that two checkouts share can serve one the other's code.
                invocation.set(name, self.beside("cargo").display());
            } else if !KEPT.iter().any(|kept| name.starts_with(kept)) {
                let redirected = self.redirect(name, value, &checkouts);
                if redirected != value {
                    invocation.set(name, redirected);
                }
            }
        }
        Ok(invocation)
    }

    /// Each path in a list becomes its like in this checkout, where there is one. A program that this checkout lacks
    /// is still found in the user's.
    fn redirect(&self, name: &str, list: &str, checkouts: &[&Path]) -> String {
        let mut paths = Vec::new();
        for path in list.split(':') {
            let like = self.like_of(Path::new(path), checkouts);
            paths.extend(like.as_ref().map(|like| like.to_string_lossy().into_owned()));
            if like.is_none() || name == "PATH" {
                paths.push(path.into());
            }
        }
        paths.join(":")
    }

    fn like_of(&self, path: &Path, checkouts: &[&Path]) -> Option<PathBuf> {
        let path = os::resolve(Some(path).filter(|path| path.is_absolute())?);
        let inside = checkouts.iter().find_map(|checkout| path.strip_prefix(checkout).ok())?;
        Some(self.dir.components().chain(inside.components()).collect::<PathBuf>()).filter(|like| like.exists())
    }
}
