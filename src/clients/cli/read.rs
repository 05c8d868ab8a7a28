//! The commands that read text and recordings: `logs`, `parse` and `replay`.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::ids::{self, At};
use super::print::{self, Printer, remark};
use crate::clients::replay::{self, Decoder, Pieces, Summary};
use crate::clients::tui;
use crate::pure::domain::{TaskId, TaskState};
use crate::pure::harness::ToolResult;
use crate::pure::limits;
use crate::pure::signal::{Malformed, Reading, Scanner};
use crate::pure::view::{Entry, Lines, TaskView};
use crate::system::store::transcript::{Reader, Tag};
use crate::system::wire::Listing;

pub fn logs(out: &mut Printer, At { project, id: task }: At<TaskId>, follow: bool, raw: bool) -> Result<()> {
    let mut client = project.reader()?;
    let mut reader = None;
    let mut decoder = Decoder::default();
    let mut lines = Lines::default();
    let prompt = Entry::Prompt(client.prompt(task)?);
    if !raw {
        print_entry(out, &prompt)?;
    }

    loop {
        // Asked first, so that all the output of a task that is seen to rest is then in the file.
        let Listing::<TaskView> { items, cursor, .. } = client.tasks(Some(vec![task]))?;
        if reader.is_none() {
            match project.transcript(task).and_then(Reader::over) {
                Ok(opened) => reader = Some(opened),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error.into()),
            }
        }
        while let Some(reader) = &mut reader
            && let Some(frame) = reader.frame()?
        {
            if !raw {
                for beat in decoder.frame(&frame) {
                    beat.show(&mut lines);
                }
            } else if frame.tag == Tag::Out {
                out.write_all(&frame.bytes)?;
            }
            for entry in lines.entries.drain(..) {
                print_entry(out, &entry)?;
            }
        }

        let rests =
            items.iter().all(|task| task.state.is_finished() || (task.stuck && task.state != TaskState::Running));
        if !follow || rests {
            lines.flush();
            for entry in &lines.entries {
                print_entry(out, entry)?;
            }
            return Ok(());
        }
        out.flush()?;
        client.wait(cursor, true)?;
    }
}

fn print_entry(out: &mut Printer, entry: &Entry) -> Result<()> {
    if !out.json {
        return out.line(entry);
    }

    let (kind, text) = match entry {
        Entry::Prompt(prompt) => ("prompt", prompt.as_str()),
        Entry::Text(line) => ("text", line.as_str()),
        Entry::Tool { id, line } => return out.value(&json!({"kind": "tool", "text": line, "id": id})),
        Entry::ToolResult(ToolResult { id, has_failed, exit_status, output }) => {
            return out.value(&json!({"kind": "tool_result", "text": output, "id": id, "failed": has_failed, "exit_status": exit_status}));
        }
        Entry::Notice(line) => ("notice", line.as_str()),
        Entry::Turn(line) => ("turn", line.as_str()),
        Entry::Decision(line) => ("decision", line.as_str()),
        Entry::Check(line) => ("check", line.as_str()),
        Entry::CheckOutput(line) => ("check_output", line.as_str()),
    };
    out.value(&json!({"kind": kind, "text": text}))
}

fn transcript_of(At { project, id }: &At<TaskId>) -> Result<impl Read> {
    match project.transcript(*id) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{id} has no transcript in this project: it has not run, or `clean` removed it")
        }
        source => Ok(BufReader::with_capacity(1 << 20, source?)),
    }
}

pub fn transcript(out: &mut Printer, task: &At<TaskId>) -> Result<()> {
    let name = task.project.name_of(task.id);
    let id = task.id;
    ensure!(
        !out.is_terminal,
        "a transcript holds raw bytes; redirect it: bgsup logs {name} --transcript > {id}.transcript"
    );
    io::copy(&mut transcript_of(task)?, out)?;
    Ok(())
}

pub fn replay(out: &mut Printer, source: &Path) -> Result<()> {
    let may_be_task =
        !source.is_file() && source.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"t"));
    let task = match source.to_string_lossy().parse() {
        Ok(task) if may_be_task => ids::find(task)?,
        _ => return play(out, source),
    };

    let mut transcript = transcript_of(&task)?;
    if !task.project.is_remote() {
        return play(out, &task.project.paths().transcript(task.id));
    }
    let mut copy = tempfile::NamedTempFile::with_prefix(format!("{}-", task.id))?;
    io::copy(&mut transcript, &mut copy)?;
    play(out, copy.path())
}

fn play(out: &mut Printer, path: &Path) -> Result<()> {
    let mut summary = Summary::default();
    if out.json {
        replay::play(path, |_, beat| summary.note(&beat))?;
        out.value(&summary.to_json())?;
    } else {
        tui::replay(path, &mut summary)?;
    }
    for warning in summary.warnings() {
        remark(format_args!("{}: {warning}", path.display()));
    }
    Ok(())
}

/// Signals are printed as they are found, so memory does not grow with the text.
pub fn parse(out: &mut Printer, file: Option<PathBuf>) -> Result<()> {
    let file = file.filter(|file| file != Path::new("-"));
    let cannot = || format!("cannot read {}", file.as_deref().unwrap_or(Path::new("standard input")).display());
    let input: Box<dyn Read> = match &file {
        Some(file) => Box::new(File::open(file).with_context(cannot)?),
        None => Box::new(io::stdin()),
    };
    let pieces = Pieces::new(input).with_context(cannot)?;

    let mut scanner = Scanner::default();
    let mut signals = 0;
    let mut malformed = Vec::new();
    let mut omitted = 0;
    if out.json {
        out.write_all(b"{\"signals\":[")?;
    }
    let mut take = |out: &mut Printer, reading: Reading| {
        match reading {
            Ok(signal) if out.json => {
                let separator = if signals > 0 { "," } else { "" };
                write!(out, "{separator}{}", print::json(&signal.to_json()))?;
                signals += 1;
            }
            Ok(signal) => {
                out.line(format!("{}\n  {}", signal.kind, signal.digest().replace('\n', "\n  ")))?;
                signals += 1;
            }
            Err(block) if malformed.len() < limits::SIGNALS => malformed.push(block),
            Err(_) => omitted += 1,
        }
        anyhow::Ok(())
    };
    for piece in pieces {
        for reading in scanner.push(&piece.with_context(cannot)?) {
            take(out, reading)?;
        }
    }
    for reading in scanner.finish() {
        take(out, reading)?;
    }

    if omitted > 0 {
        let reason =
            format!("{omitted} more are past the limit of {} malformed blocks, and not listed", limits::SIGNALS);
        malformed.push(Malformed { raw: String::new(), reason });
    }
    if out.json {
        return Ok(writeln!(out, "],\"malformed\":{}}}", print::json(&json!(malformed)))?);
    }
    for block in &malformed {
        out.line(format!("malformed: {}\n  {}", block.reason, block.raw.replace('\n', "\n  ")))?;
    }
    if signals + malformed.len() == 0 { out.line("No signals.") } else { Ok(()) }
}
