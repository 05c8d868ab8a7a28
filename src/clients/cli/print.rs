//! The one way to standard output and error, on which no agent's control sequence reaches a terminal. Tables fit a
//! terminal, but are whole when piped.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::pure::text;

pub struct Printer {
    pub json: bool,
    stream: BufWriter<Stdout>,
    pub is_terminal: bool,
    /// The terminal's, if the output goes to one.
    pub width: Option<usize>,
}

impl Printer {
    pub fn new(json: bool) -> Printer {
        let is_terminal = io::stdout().is_terminal();
        let width = if is_terminal && let Ok((columns @ 1.., _)) = crossterm::terminal::size() {
            Some(columns.into())
        } else {
            None
        };
        Printer { json, stream: BufWriter::new(io::stdout()), is_terminal, width }
    }

    pub fn line(&mut self, line: impl Display) -> Result<()> {
        Ok(writeln!(self.stream, "{}", text::clean(&line.to_string()))?)
    }

    /// One line of JSON.
    pub fn value(&mut self, value: &Value) -> Result<()> {
        Ok(writeln!(self.stream, "{}", json(value))?)
    }

    /// One line of JSON, which is an array.
    pub fn list(&mut self, items: impl Iterator<Item = impl Serialize>) -> Result<()> {
        self.value(&items.map(serde_json::to_value).collect::<Result<_, _>>()?)
    }

    pub fn lines(&mut self, lines: &[String], if_none: &str) -> Result<()> {
        if self.json {
            return self.value(&lines.into());
        }
        if lines.is_empty() {
            return self.line(if_none);
        }
        for line in lines {
            self.line(line)?;
        }
        Ok(())
    }

    /// The last column gives way to the terminal's width.
    pub fn table<const N: usize>(&mut self, head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Result<()> {
        let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
        let widths: [usize; N] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
        for row in rows {
            let cells: String =
                row.iter().zip(widths).take(N - 1).map(|(cell, width)| text::pad(cell, width + 2)).collect();
            self.line(text::fit(text::clean(&(cells + &row[N - 1])).trim_end(), self.width.unwrap_or(usize::MAX)))?;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<ExitCode> {
        self.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A file or a pipe gets the bytes as they are, and a terminal only their text.
impl Write for Printer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_terminal {
            return self.stream.write(bytes);
        }
        self.stream.write_all(text::clean(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Takes the place of the terminal's last line, and leaves the cursor there.
pub fn status(words: &str) {
    const CLEAR_LINE: &str = "\r\x1b[K";
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "{CLEAR_LINE}{}", text::clean(words));
    }
}

/// Whether a person is there to answer.
/// In black on white, whatever the terminal's own colours are.
pub fn picture(rows: &[String]) {
    for row in rows {
        let _ = writeln!(io::stdout(), "\x1b[30;107m{row}\x1b[0m");
    }
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn confirm(question: &str) -> io::Result<bool> {
    status(&format!("{question} [y/N] "));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// JSON escapes the common control characters, but a terminal also acts on some beyond them.
pub fn json(value: &Value) -> String {
    let json = value.to_string();
    if !json.contains(text::is_control) {
        return json;
    }
    json.chars().map(|c| if text::is_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}

/// A word to the human on standard error, where it disturbs no script.
pub fn remark(words: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::clean(&words.to_string()));
}
