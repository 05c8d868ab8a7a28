//! Reviewing from a shell: `diff` and `comment`.

use std::io::Write;
use std::path::{Component, Path};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::args::Comment;
use super::ids::{self, At};
use super::print::{Printer, remark};
use super::{change, corrections};
use crate::pure::domain::{self, Command, LineRange, Location, TaskId};
use crate::pure::text;
use crate::pure::view::{self, Changes, DiffLine, Extent, FileChange, Sign, json};
use crate::system::wire::Client;

pub fn diff(out: &mut Printer, client: &mut Client, task: TaskId, extent: Extent) -> Result<()> {
    if !out.json && !out.is_terminal {
        // Piped, it stays a patch that git can apply.
        return Ok(out.write_all(&client.patch(task, extent)?.decode()?)?);
    }

    let diff = client.diff(task, extent)?;
    if out.json {
        out.value(&json!({"task": task, "diff": diff}))
    } else if diff.is_empty() {
        Ok(())
    } else {
        out.line(view::readable(&diff))
    }
}

pub fn stat(out: &mut Printer, client: &mut Client, task: TaskId, extent: Extent) -> Result<()> {
    let changes: Changes = client.changes(task, extent)?;
    if out.json {
        return out
            .value(&json!({"task": task, "files": changes.files.iter().map(json::file_change).collect::<Vec<_>>()}));
    }
    let width = changes.files.iter().map(|file| file.size().len()).max().unwrap_or(0);
    for file in &changes.files {
        let remarks = file.remarks();
        let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", text::list(remarks)) };
        out.line(format!("{:<width$}  {}", file.size(), text::name(&format!("{}{remarks}", file.path))))?;
    }
    out.line(changes.size())
}

pub fn comment(out: &mut Printer, Comment { task, place, text, edit, delete, remember }: Comment) -> Result<()> {
    let At { project, id: task } = ids::find(task)?;
    let client = &mut project.reader()?;
    let command = if let Some(place) = place
        && let Some(text) = text
    {
        Command::Comment { task, text: change::text(text)?, place: find_place(client, task, &place)? }
    } else if let [id, text] = &edit[..] {
        Command::EditComment(task, id.parse().map_err(|why: String| anyhow!(why))?, change::text(text.clone())?)
    } else if let Some(id) = delete {
        Command::DeleteComment(task, id)
    } else {
        ensure!(!remember, "`--remember` goes with a comment's text");
        return list(out, client, task);
    };
    corrections::send(&project, command, remember)?;
    if out.json {
        return list(out, client, task);
    }
    let count = text::count(unsent(client, task)?.len(), "comment");
    remark(format!("{task} has {count} to go back with the next `bgsup reject`."));
    Ok(())
}

fn unsent(client: &mut Client, task: TaskId) -> Result<Vec<domain::Comment>> {
    Ok(client.task_view(task)?.comments)
}

/// The unsent comments. A person is also told what became of those that went back last time.
fn list(out: &mut Printer, client: &mut Client, task: TaskId) -> Result<()> {
    let comments = unsent(client, task)?;
    if out.json {
        return out.list(comments.iter().map(json::comment));
    }
    for domain::Comment { id, place, text } in &comments {
        out.line(format!("{id}  {}  {}", text::name(&place.to_string()), text.replace('\n', "\n    ")))?;
    }
    if comments.is_empty() {
        remark(format!("{task} has no unsent comments."));
    }

    // A task that has not started has no change to ask about.
    let review = client.review(task).unwrap_or_default();
    for earlier in review.earlier {
        let domain::Comment { place, text, .. } = &earlier.comment;
        remark(format!(
            "Sent earlier, {}: {}  {}",
            earlier.describe_fate(),
            text::name(&place.to_string()),
            text::one_line(text, 100)
        ));
    }
    Ok(())
}

/// From `PATH[:LINE[-LINE]]`. The file need not be among those that changed.
fn find_place(client: &mut Client, task: TaskId, typed: &str) -> Result<Location> {
    let changes: Changes = client.changes(task, Extent::Whole)?;
    let typed = typed.trim_start_matches("./");
    let (path, lines) = match typed.rsplit_once(':') {
        Some((path, lines)) if changes.file(typed).is_none() => (path, Some(line_range(lines)?)),
        _ => (typed, None),
    };

    let is_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_inside, "name {path} as the diff does, from the top of the checkout");

    let change = changes.file(path);
    let content: Option<String> = client.file(task, format!("{}:{path}", changes.to))?;
    if change.is_none() && content.is_none() {
        let renamed = changes.files.iter().find(|file| file.renamed_from.as_deref() == Some(path));
        let names = changes.files.iter().map(|file| file.path.as_str());
        let nearest = renamed.map(|file| file.path.as_str()).or_else(|| text::nearest(path, names));
        let hint =
            nearest.map(|path| format!("; of the files that it changes, {path} is the nearest")).unwrap_or_default();
        anyhow::bail!("{task} has no file {path}, counted from the top of the checkout{hint}");
    }
    let Some(LineRange { first, last }) = lines else { return Ok(view::locate(path, &[])) };

    let no_lines = || format!("{path} is deleted, binary or too large, so only the whole file takes a comment");
    let content = content.with_context(no_lines)?;
    ensure!(!change.is_some_and(|file: &FileChange| file.is_binary), no_lines());
    let count = content.lines().count();
    ensure!(last as usize <= count, "{path} has {}, so it has no line {last}", text::count(count, "line"));

    let numbered = content.lines().zip(1..).filter(|(_, number)| (first..=last).contains(number));
    let lines: Vec<_> = numbered.map(|(text, new)| DiffLine::new(Sign::Same, new, new, text)).collect();
    Ok(view::locate(path, &lines.iter().collect::<Vec<_>>()))
}

fn line_range(typed: &str) -> Result<LineRange> {
    let (first, last) = typed.split_once('-').unwrap_or((typed, typed));
    match (first.parse(), last.parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(LineRange { first, last }),
        _ => Err(anyhow!("`{typed}` is not a line or a range of lines: write it like 12 or 12-15")),
    }
}
