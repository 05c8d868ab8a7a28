//! The form of the journal's rows. Nothing outside this folder decides what is on disk.
//!
//! Each stored type mirrors one of the core's, and [`record!`] writes the two conversions. A change to the core's type
//! therefore fails to compile until it has been decided here how old rows are read. A new field needs a default; any
//! other change needs a new format, with the old shape and its upgrade in a file such as `v1`.

#[macro_use]
mod mirror;

mod ask;
mod event;
mod task;
mod v1;
mod work;

use mirror::Stored;
pub use v1::Upgrade;

use crate::pure::domain;

/// The version of the schema, and of each new row's body.
pub const FORMAT: i64 = 2;

pub enum Body {
    Current(domain::Event),
    /// Its meaning depends on the rows before it, which [`Upgrade`] has seen.
    Old(v1::Event),
}

pub fn encode(event: &domain::Event) -> serde_json::Result<String> {
    serde_json::to_string(&event::Event::store(event))
}

pub fn decode(version: i64, kind: &str, body: &str) -> serde_json::Result<Body> {
    if version == 1 && v1::CHANGED_KINDS.contains(&kind) {
        serde_json::from_str(body).map(Body::Old)
    } else {
        serde_json::from_str(body).map(|event: event::Event| Body::Current(event.load()))
    }
}
