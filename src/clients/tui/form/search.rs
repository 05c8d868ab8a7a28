//! The search box. The view below it does the searching.

use super::{Form, Purpose};
use crate::clients::tui::message::Call;
use crate::clients::tui::model::Model;
use crate::clients::tui::view::Flow;
use crate::clients::tui::widgets::fields::Fields;

struct Search;

pub fn search(title: &str, model: &Model) -> Flow {
    let placeholder = match model.last_search.as_str() {
        "" => String::new(),
        last => format!("Enter alone finds `{last}` again"),
    };
    Flow::open(Form::with_purpose(title.into(), Fields::single("", &placeholder), Search).verb("find"))
}

/// What to say of a search that has found nothing.
pub fn no_match(words: &str) -> String {
    format!("Nothing matches `{words}`.")
}

impl Purpose for Search {
    fn send(&self, fields: &Fields, model: &mut Model) -> Result<Option<Call>, String> {
        match fields.required() {
            Ok(words) => model.last_search = words,
            Err(why) if model.last_search.is_empty() => return Err(why),
            Err(_) => {}
        }
        Ok(None)
    }

    fn next(&self, model: &Model) -> Flow {
        Flow::Search(model.last_search.clone())
    }
}
