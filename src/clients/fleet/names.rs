//! Ids as they are typed: `a12`, `shop/a12` or `box:shop/a12`.

use std::fmt::Display;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq)]
pub struct Qualified<Id> {
    /// With its machine, if it has one. `None` is the project that the command was started in.
    pub project: Option<String>,
    pub id: Id,
}

impl<Id: FromStr<Err: Display>> FromStr for Qualified<Id> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (project, id) = match text.rsplit_once('/') {
            Some(("", _)) => return Err("a project's name goes before the slash, as in shop/t1".into()),
            Some((project, id)) => (Some(project.into()), id),
            None => (None, text),
        };
        Ok(Qualified { project, id: id.parse().map_err(|why: Id::Err| why.to_string())? })
    }
}
