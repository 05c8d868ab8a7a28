//! Tests of the built binary. Those in `real` need the real CLIs and `.ci/sealed`, and are ignored without them.

mod budgets;
mod commands;
mod crashes;
mod files;
mod isolation;
mod manual;
mod merges;
mod outside;
mod plans;
mod problems;
mod real;
mod recordings;
mod signals;
mod support;
mod tui;
mod votes;
