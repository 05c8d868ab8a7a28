//! Keys in a form, and what sending each kind of form does.

use crossterm::event::KeyEvent;

use super::form::{Form, Purpose, Remembered};
use super::keymap;
use super::model::{Call, Effect, Flash, Model, Overlay};
use crate::config::Options;
use crate::domain::{Approval, Command, Decision};

impl Model {
    /// Opens a form, or the draft that was left in it.
    pub(super) fn open_form(&mut self, fresh: Form) {
        self.overlays.push(Overlay::Form(self.drafts.remove(&fresh.purpose).unwrap_or(fresh)));
    }

    pub(super) fn form_key(&mut self, key: KeyEvent) {
        let Some(Overlay::Form(mut form)) = self.overlays.pop() else { return };
        match keymap::name(key).as_str() {
            "Esc" | "Ctrl-C" => return self.put_away(form),
            "Enter" => match self.send(&form) {
                Ok(()) => return self.put_away(form),
                Err(why) => self.flash = Some(Flash::Error(why)),
            },
            "Ctrl-G" => self.effects.extend(form.focused_text().map(Effect::Edit)),
            name => form.key(name, key),
        }
        self.overlays.push(Overlay::Form(form));
    }

    /// The text stays as a draft until the daemon has taken it.
    fn put_away(&mut self, form: Form) {
        if form.purpose != Purpose::Search {
            self.drafts.insert(form.purpose, form);
        }
        if !self.overlays.is_empty() {
            self.hold_keys();
        }
    }

    fn send(&mut self, form: &Form) -> Result<(), String> {
        let (mut text, purpose) = (form.value(0), Some(form.purpose));
        if text.is_empty() && form.purpose == Purpose::Search {
            text = self.last_search.clone();
        }
        if text.is_empty() {
            return Err("Type something first, or press Esc.".into());
        }
        let filled = |index| Some(form.value(index)).filter(|value| !value.is_empty());
        match form.purpose {
            Purpose::Answer(id, _) => {
                let ask = self
                    .inbox()
                    .find(|ask| ask.id == id)
                    .cloned()
                    .ok_or_else(|| format!("{id} was decided or withdrawn meanwhile, so this was not sent."))?;
                self.answer(&ask, text, purpose);
            }
            Purpose::Reject(ask) => self.decide(ask, Decision::Reject(text), "rejected", purpose),
            Purpose::Prefix(ask) => {
                let said = format!("always allow `{text}`");
                self.decide(
                    ask,
                    Decision::Approve(Approval { always: true, prefix: Some(text), ..Approval::default() }),
                    &said,
                    purpose,
                );
            }
            Purpose::Delegation(ask) => {
                let caps = Form::CAPS.iter().zip(2..).filter_map(|((_, measure), index)| {
                    Some(measure.parse(&filled(index)?).map(|cap| (*measure, cap)))
                });
                let approval = Approval {
                    prompt: Some(text),
                    agent: filled(1),
                    caps: caps.collect::<Result<_, _>>()?,
                    ..Approval::default()
                };
                self.decide(ask, Decision::Approve(approval), "start it, as edited", purpose);
            }
            Purpose::Message(task) => {
                self.call(Call::Do { command: Command::Send(task, text), said: format!("Sent to {task}."), purpose })
            }
            Purpose::NewTask => {
                let remember = Remembered {
                    agent: form.value(1),
                    model: form.value(2),
                    permissions: form.value(3),
                    checks: form.value(4),
                };
                let checks = remember
                    .checks
                    .lines()
                    .map(str::trim)
                    .filter(|check| !check.is_empty())
                    .map(String::from)
                    .collect();
                let options = Options {
                    agent: filled(1),
                    model: filled(2),
                    permissions: remember.permissions.parse().ok(),
                    checks,
                    ..Options::default()
                };
                self.call(Call::Queue { prompt: text, options: options.into(), remember });
            }
            Purpose::Search => {
                let found = match self.overlays.last_mut() {
                    Some(Overlay::Reader(reader)) => reader.page.search(&text),
                    _ => self.output.search(&text),
                };
                self.flash = (!found).then(|| Flash::Info(format!("Nothing matches `{text}`.")));
                self.last_search = text;
            }
            Purpose::Key(_) => {}
        }
        Ok(())
    }
}
