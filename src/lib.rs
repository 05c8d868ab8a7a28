#![allow(dead_code)]
mod limits;
mod signal;
mod text;
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
