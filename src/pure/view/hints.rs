//! A daemon's hints name tasks as its own project does. Typed in another project, those would be other tasks.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{AskView, Board};

/// The text, with each command that it suggests as that is typed from outside the project.
pub fn qualify(text: &str, project: &str) -> String {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"`bgsup (?:(?<verb>[a-z]+) (?<id>[ta][0-9]+)|(?<general>ls|inbox|wait|resume --all)`)")
            .expect("valid")
    });
    let qualified = |found: &Captures| match found.name("general") {
        Some(general) => format!("`bgsup {} -g`", general.as_str()),
        None => format!("`bgsup {} {project}/{}", &found["verb"], &found["id"]),
    };
    COMMAND.replace_all(text, qualified).into()
}

impl AskView {
    pub fn qualify_hints(&mut self, project: &str) {
        let offers = [&mut self.offer.approve, &mut self.offer.answer, &mut self.offer.reject].into_iter().flatten();
        for text in offers.chain(self.findings.iter_mut().map(|finding| &mut finding.detail)) {
            *text = qualify(text, project);
        }
    }
}

impl Board {
    pub fn qualify_hints(&mut self, project: &str) {
        for text in self.tasks.iter_mut().map(|task| &mut task.status).chain(&mut self.notices) {
            *text = qualify(text, project);
        }
        for ask in &mut self.inbox {
            ask.qualify_hints(project);
        }
    }
}
