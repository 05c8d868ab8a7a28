//! Tests of the built binary. Those that need the real CLIs or a small disk are ignored, and run under `.ci/sealed`.

mod budgets;
mod commands;
mod crashes;
mod files;
mod isolation;
mod kills;
mod landing;
mod manual;
mod merges;
mod outside;
mod plans;
mod problems;
mod real;
mod recordings;
mod repositories;
mod reviews;
mod signals;
mod support;
mod surprises;
mod tui;
mod upgrade;
mod votes;
