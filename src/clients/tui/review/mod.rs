//! A change as it is read: its files, their rows, and the colours of those. The `diff` view shows it.

mod detail;
mod reading;
mod row;
mod sheet;
mod syntax;

use std::ops::Range;

pub use detail::Detail;
use ratatui::style::Style;
pub use reading::{ListedFile, Reading};
pub use row::RowContent;
pub use sheet::Sheet;

/// Some bytes of a line, and their style.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub bytes: Range<usize>,
    pub style: Style,
}
