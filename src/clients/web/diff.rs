//! A task's changes, and the page on which one line takes a comment.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::request::{Request, path};
use super::templates::Page;
use crate::clients::fleet::ProjectHandle;
use crate::pure::domain::{Comment, Location, TaskId, Untested};
use crate::pure::text;
use crate::pure::view::{self, Changes, DiffLine, FileChange, Sign};

/// On one page. A file that does not fit has a page of its own.
const MOST_LINES: usize = 3000;
const LONGEST_LINE: usize = 2000;
/// Around the line that takes a comment.
const CONTEXT: usize = 3;

pub fn diff(request: &Request) -> Result<Page> {
    let (project, task) = (request.project()?, request.parse::<TaskId>("id")?);
    let mut client = project.reader()?;
    let review = client.review(task)?;
    let comments = client.task_view(task)?.comments;
    let proof = review.ask.map(|ask| client.ask(ask)).transpose()?.and_then(|ask| ask.proof);
    let untested = proof.map(|view| view.proof.hunks.untested).unwrap_or_default();

    let only = request.parse::<usize>("file").ok();
    let from = request.parse::<usize>("from").ok();
    let page = DiffPage { project: &project, task, version: &review.whole.to, from, comments, untested };

    let mut room = MOST_LINES;
    let mut files = Vec::new();
    for (place, file) in review.whole.files.iter().enumerate() {
        if only.is_some_and(|only| only != place) {
            continue;
        }
        let all = lines(file);
        let is_shown = only.is_some() || (!file.is_generated && all.len() <= room);
        let start = from.unwrap_or(0).min(all.len());
        let shown = start..if is_shown { all.len().min(start + room) } else { start };
        room -= shown.len();
        files.push(page.file(place, file, &all, shown));
    }
    let data = json!({
        "name": project.qualify(task), "size": review.whole.size().to_string(), "files": files,
        "review": review.ask.map(|ask| path("ask", &project, ask)), "uncomment": path("uncomment", &project, task),
    });
    Ok(Page("diff.html", data))
}

struct DiffPage<'a> {
    project: &'a ProjectHandle,
    task: TaskId,
    version: &'a str,
    /// On a page of one file, the line that it starts at.
    from: Option<usize>,
    comments: Vec<Comment>,
    untested: Vec<Untested>,
}

impl DiffPage<'_> {
    fn file(&self, place: usize, file: &FileChange, all: &[DiffLine], shown: Range<usize>) -> Value {
        let link = |page| format!("{}&file={place}&version={}", path(page, self.project, self.task), self.version);
        let row = |at: usize| {
            let line = &all[at];
            let has_it = |hunk: &Untested| hunk.path == file.path && (hunk.line..=hunk.end_line).contains(&line.new);
            let is_untested = line.sign == Sign::Added && self.untested.iter().any(has_it);
            let follows_gap = at.checked_sub(1).is_some_and(|before| all[before].next_new() != line.new);
            let marks = json!({"at": at, "follows_gap": follows_gap, "is_untested": is_untested});
            view::json::joined(shown_line(line), marks)
        };
        let from = self.from.map(|from| format!("&from={from}")).unwrap_or_default();
        let comments = self.comments.iter().filter(|comment| comment.place.path == file.path);
        json!({
            "place": place, "path": text::name(&file.path), "size": file.size(), "remarks": file.remarks(),
            "lines": shown.clone().map(row).collect::<Value>(), "line_link": link("line") + &from,
            "rest": all.len() - shown.end, "rest_link": format!("{}&from={}", link("diff"), shown.end),
            "comments": comments.map(comment).collect::<Value>(),
        })
    }
}

pub fn line(request: &Request) -> Result<Page> {
    let (project, task) = (request.project()?, request.parse::<TaskId>("id")?);
    let Chosen { file, lines, at } = Chosen::of(request)?;
    let near = lines.iter().enumerate().skip(at.saturating_sub(CONTEXT)).take(2 * CONTEXT + 1);
    let row = |(place, line)| view::json::joined(shown_line(line), json!({"is_chosen": place == at}));
    let place = ["file", "version", "at", "from"].map(|name| format!("&{name}={}", request.field(name))).concat();
    let data = json!({
        "place": text::name(&view::locate(&file.path, &[&lines[at]]).to_string()),
        "lines": near.map(row).collect::<Value>(),
        "action": path("comment", &project, task) + &place, "back": way_back(request, &project, task),
    });
    Ok(Page("line.html", data))
}

/// To the line that was tapped, on the page of the diff that has it.
pub fn way_back(request: &Request, project: &ProjectHandle, task: TaskId) -> String {
    let [file, at, from] = ["file", "at", "from"].map(|name| request.parse::<usize>(name).ok());
    let page = file.zip(from).map(|(file, from)| format!("&file={file}&from={from}"));
    let anchor = file.zip(at).map(|(file, at)| format!("#l{file}-{at}"));
    path("diff", project, task) + &page.unwrap_or_default() + &anchor.unwrap_or_default()
}

pub fn location(request: &Request) -> Result<Location> {
    let Chosen { file, lines, at } = Chosen::of(request)?;
    Ok(view::locate(&file.path, &[&lines[at]]))
}

/// A line of the diff that was shown.
struct Chosen {
    file: FileChange,
    lines: Vec<DiffLine>,
    at: usize,
}

impl Chosen {
    fn of(request: &Request) -> Result<Chosen> {
        let Changes { to, files, .. } = request.project()?.reader()?.review(request.parse("id")?)?.whole;
        ensure!(to == request.field("version"), "The work has changed since you opened its diff.");
        let file = files.into_iter().nth(request.parse("file")?).context("There is no such file.")?;
        let (lines, at) = (lines(&file), request.parse("at")?);
        ensure!(at < lines.len(), "There is no such line.");
        Ok(Chosen { file, lines, at })
    }
}

fn lines(file: &FileChange) -> Vec<DiffLine> {
    file.hunks().into_iter().flat_map(|hunk| hunk.lines).collect()
}

fn shown_line(line: &DiffLine) -> Value {
    let (kind, number) = match line.sign {
        Sign::Same => ("same", line.new),
        Sign::Added => ("added", line.new),
        Sign::Removed => ("removed", line.old),
    };
    let shown = text::head(&line.text, LONGEST_LINE).len();
    let cut = if shown < line.text.len() {
        format!(" … and {} more", text::size((line.text.len() - shown) as u64))
    } else {
        String::new()
    };
    json!({"kind": kind, "sign": line.sign.mark(), "number": number, "text": line.spell(0..shown) + &cut})
}

fn comment(Comment { id, place, text }: &Comment) -> Value {
    json!({"id": id, "line": place.lines.map(|lines| lines.last), "text": text})
}
