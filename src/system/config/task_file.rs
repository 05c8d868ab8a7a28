//! A task in a Markdown file: YAML front matter or leading `Key: value` lines, then the prompt.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::options::{Key, Options, canonical, names};
use super::source::Source;
use super::values::{Items, Pairs, Typed};
use super::variables::Variables;

pub struct TaskFile {
    pub prompt: String,
    pub options: Options,
}

/// A key that is no option is a variable.
pub fn read(path: &Path) -> Result<TaskFile> {
    let source = Source::read(path)?;
    if source.text.lines().any(|line| line.trim_end() == "steps:")
        && path.extension().is_some_and(|end| end == "yaml" || end == "yml")
    {
        return Err(source.error_at("steps:", "this is a plan; queue it with `bgsup plan`"));
    }

    let Parts { pairs, body } = front_matter(&source)?.unwrap_or_else(|| leading_lines(&source.text));
    let (known, others): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(key, value)| is_option(key, value, &source));
    let others: Vec<_> = others.into_iter().map(|(name, value)| (name, value.into_vec().concat())).collect();
    let mut variables = Variables::default();
    for (name, value) in &others {
        variables.set(name, value.clone());
    }

    let mut options = Options::default();
    let unknown = |name: String| source.error_at(&name, variables.unknown(&name));
    let mut seen = Vec::new();
    for (key, value) in known {
        let line = source.line_of(1, &key);
        let name = canonical(&key);
        let option: Key = name.parse()?;
        if seen.contains(&name) && !option.takes_list() {
            return Err(source.error(source.line_of(line + 1, &key), format!("`{key}` is given twice")));
        }
        options
            .set(option, variables.fill_items(value).map_err(unknown)?, &source, &variables)
            .map_err(|cause| source.error(line, cause))?;
        seen.push(name);
    }

    // A file with no header is no template, and may well be about one.
    let body = if seen.is_empty() && others.is_empty() { body } else { variables.fill(&body).map_err(unknown)? };
    let mut prompt = body.trim().to_owned();
    // `Fix: the parser drops tabs` only looks like a header.
    let is_prose = seen.is_empty()
        && !others.iter().any(|(name, _)| variables.was_used(name))
        && !source.text.trim_start().starts_with("---");
    for (name, value) in others.iter().filter(|(name, _)| !variables.was_used(name)) {
        if let Some(near) =
            Key::distinct_names().find(|key| key.len() > 4 && strsim::damerau_levenshtein(key, &canonical(name)) == 1)
        {
            return Err(source.error_at(name, format!("unknown key `{name}`; did you mean `{near}`?")));
        }
        // Nothing refers to it, so it would otherwise be lost.
        prompt += &format!("\n\n{name}: {value}");
    }
    if prompt.is_empty() {
        return Err(source.error(source.text.lines().count().max(1), "the file has no task in it"));
    }
    let prompt = if is_prose { &source.text } else { &prompt };
    Ok(TaskFile { prompt: prompt.trim().into(), options })
}

/// `Question: why is it slow?` is prose.
fn is_option(key: &str, value: &Items, source: &Source) -> bool {
    let is_path = |name: &String| source.resolve(name).is_file() || (name.contains('.') && !name.contains(' '));
    match canonical(key).as_str() {
        "attach" => names(value.clone()).iter().all(is_path),
        key if key.parse().is_ok_and(Key::is_ordinary_word) => bool::read(&value.clone().into_vec().concat()).is_ok(),
        key => key.parse::<Key>().is_ok(),
    }
}

/// A file's header, and the text after it.
struct Parts {
    pairs: Vec<(String, Items)>,
    body: String,
}

fn front_matter(source: &Source) -> Result<Option<Parts>> {
    let lines: Vec<_> = source.text.lines().collect();
    let Some(start) = lines.iter().position(|line| !line.trim().is_empty()) else { return Ok(None) };
    if lines[start].trim_end() != "---" {
        return Ok(None);
    }

    let length = lines[start + 1..].iter().position(|line| matches!(line.trim_end(), "---" | "..."));
    let end = start + 1 + length.ok_or_else(|| source.error(start + 1, "the front matter has no closing `---`"))?;
    let header = Source { path: source.path.clone(), text: lines[..end].join("\n") };
    let pairs = header.yaml::<Pairs<Items>>()?.0;
    for text in pairs.iter().flat_map(|(_, value)| value.clone().into_vec()) {
        header.check_whole(&text)?;
    }
    Ok(Some(Parts { pairs, body: lines[end + 1..].join("\n") }))
}

/// The header is the first paragraph, or the one after a title, as far as its lines look like keys.
fn leading_lines(text: &str) -> Parts {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:\*\*)?(\p{L}[\w-]*(?: [\w-]+)?)(?::\*\*|\*\*:|:)(?:\s+(.*))?$").expect("valid")
    });
    let mut lines = text.trim_start().lines().map(str::trim_end).peekable();
    let title = lines.next_if(|line| line.starts_with("# "));
    while lines.next_if(|line| line.is_empty()).is_some() {}

    let mut pairs = Vec::new();
    while let Some(found) = lines.peek().and_then(|line| LINE.captures(line))
        && (found.get(2).is_some() || Key::distinct_names().any(|key| key == canonical(&found[1])))
    {
        lines.next();
        let value = match found.get(2) {
            Some(value) => Items::One(value.as_str().into()),
            None => {
                let bullets = std::iter::from_fn(|| lines.next_if(|line| line.trim_start().starts_with("- ")));
                Items::Many(bullets.map(|line| line.trim_start()[2..].trim().into()).collect())
            }
        };
        pairs.push((found[1].into(), value));
    }
    Parts { pairs, body: title.into_iter().chain(lines).collect::<Vec<_>>().join("\n") }
}
