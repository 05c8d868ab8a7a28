#![allow(dead_code)]
mod config;
mod domain;
mod git;
mod harness;
mod limits;
mod project;
mod prompt;
mod signal;
mod store;
mod text;
mod view;
mod workspace;
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
