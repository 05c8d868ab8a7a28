//! The diff view.

use ratatui::style::{Color, Modifier};

use super::test_tui::TestTui;
use super::worlds::{changes, reviews};
use crate::pure::domain::sim::{REPORT, World};
use crate::pure::domain::{AskId, Command, Comment, CommentId, Decision, LineRange, Location, TaskId};
use crate::pure::view::{Changes, EarlierComment, Fate};

fn task() -> TaskId {
    TaskId::new(1)
}

fn diff() -> TestTui {
    TestTui::new(reviews(&[true, true])).sized(120, 50).press("d")
}

/// Each unsent comment's place, quote and text.
fn comments(tui: &TestTui) -> Vec<String> {
    let show = |Comment { place, text, .. }: &Comment| format!("{place} `{}` {text}", place.quote);
    tui.world.state.task(task()).review.comments.iter().map(show).collect()
}

fn send_back_and_return(world: &mut World) {
    world.human(Command::Decide(world.ask(task()).id, Decision::Reject("Not yet".into())));
    world.turn(task(), REPORT);
    world.inspect(task(), Vec::new());
}

/// One file has changed since, and of two comments one was heeded.
pub fn second_round() -> TestTui {
    let mut world = reviews(&[true]);
    send_back_and_return(&mut world);
    let earlier = |number, path: &str, line, text: &str, fate| {
        let place = Location {
            path: path.into(),
            lines: Some(LineRange { first: line, last: line }),
            quote: "the old line".into(),
        };
        EarlierComment { comment: Comment { id: CommentId::new(number), place, text: text.into() }, fate }
    };
    let mut tui = TestTui::new(world);
    tui.review.since_review = Some(Changes { files: changes().files[1..2].into(), ..changes() });
    tui.review.earlier = vec![
        earlier(1, "src/cart.rs", 20, "Round it", Fate::Changed),
        earlier(2, "src/evil.rs", 1, "Drop this", Fate::Unchanged),
    ];
    tui
}

#[test]
fn each_kind_of_file_is_told_in_a_line_and_nothing_in_the_code_is_hidden() {
    diff()
        .shows(&["src/cart.rs · +2 -1", "▸ 20     -     sum", "     20 +     sum.round()"])
        .press("[")
        .shows(&["A generated file"])
        .lacks(&["version = 2"])
        .press("\r")
        .shows(&["+ version = 2"])
        .press("]]")
        .shows(&["new file", "if admin <U+202E>{<U+001B>[2J"])
        .press("]")
        .shows(&["renamed from src/till.rs"])
        .press("]")
        .shows(&["binary, 2"])
        .press("]")
        .shows(&["mode changed from file to executable file"]);
}

#[test]
fn keywords_are_coloured_and_changed_words_are_marked_without_colour() {
    let buffer = diff().draw();
    let cell_of = |words: &str| {
        let starts_it =
            |cells: &[ratatui::buffer::Cell]| cells.iter().map(|cell| cell.symbol()).collect::<String>() == words;
        buffer.content.windows(words.len()).find(|cells| starts_it(cells)).unwrap()[0].clone()
    };
    assert_eq!(cell_of("let tax").fg, Color::Magenta);
    let is_marked = |words| cell_of(words).modifier.contains(Modifier::REVERSED);
    assert!(is_marked(".round()") && !is_marked("sum.round()"));
}

#[test]
fn context_opens_around_a_hunk_with_both_numbers_and_closing_keeps_the_place() {
    let tui = diff().lacks(&["line 43", "line 56"]).press("}\r");
    let tui =
        tui.shows(&[" 34  34   // line 34", " 55  56   // line 56", "⋯ 12 lines", "⋯ 4 lines", "▸     45 + let tax"]);
    tui.press("q").lacks(&["let tax"]).press("d").shows(&["// line 56", "▸     45 + let tax"]);
}

#[test]
fn comments_go_on_a_line_a_range_or_a_file_and_can_be_edited_and_deleted() {
    let tui = diff().press("cWhy?\r}kvjcToo high\rfSplit this\r");
    let expected = [
        "src/cart.rs:20 `-    sum` Why?",
        "src/cart.rs:44-45 `// line 44\nlet tax = \"high\";` Too high",
        "src/cart.rs `` Split this",
    ];
    assert_eq!(comments(&tui), expected);

    let tui = tui.shows(&["┃ you: Why?", "send back 3 comments"]).press("je, surely\rgx");
    assert_eq!(comments(&tui), [expected[0].to_owned(), format!("{}, surely", expected[1])]);
    let tui = tui.press("f").shows(&["Split this"]).press("\x1bn\r").lacks(&["Files ·"]);
    assert_eq!(tui.decisions, [(AskId::new(1), Decision::Reject(String::new()))]);
}

#[test]
fn accepting_with_unsent_comments_asks_once_more() {
    assert_eq!(diff().press("cWhy?\ry").shows(&["1 comment of yours"]).decided(), []);
}

#[test]
fn read_marks_stay_on_the_files_that_did_not_change() {
    let mut tui = diff().press("  q");
    send_back_and_return(&mut tui.world);
    let patch = &mut tui.review.whole.files[2].patch;
    *patch = format!("{patch}+more\n").into();
    tui.refresh();
    tui.press("\tgd").shows(&["1 of 6 read", "✓ src/cart.rs", "▸  src/evil.rs"]);
}

#[test]
fn a_second_round_opens_on_what_is_new_and_shows_what_became_of_each_comment() {
    let tui = second_round().sized(120, 30).shows(&["You sent it back: Not yet"]).press("d");
    let tui = tui.shows(&["since your last review", "┆ earlier (its lines changed): Round it", "0 of 2 read"]);
    let tui = tui.press("]").shows(&["earlier (its lines did not change), on line 1: Drop this", "the old line"]);
    tui.lacks(&["logo.png"]).press("i").shows(&["whole change", "logo.png"]);
}

#[test]
fn the_diff_decides_only_the_review_that_it_shows() {
    let mut tui = diff();
    send_back_and_return(&mut tui.world);
    tui.refresh();
    let tui = tui.shows(&["t1 has a new review"]).press("y").wait(999).press("y");
    assert_eq!(tui.decided(), []);

    // The other task's review comes up when the diff closes, and a second press must not reach it.
    let tui = tui.wait(1).press("yy").lacks(&["Files ·"]);
    assert_eq!(tui.decided(), [AskId::new(3)]);
}

#[test]
fn a_search_runs_through_all_files_and_n_then_decides_nothing() {
    let tui =
        diff().press("/VERSION\r").shows(&["▸  1     - version = 1"]).press("n").shows(&["▸      1 + version = 2"]);
    tui.press("N").shows(&["▸  1     - version = 1"]).press("\x1bn").shows(&["send back. Why?"]);
}

#[test]
fn the_line_being_commented_on_and_then_its_comment_stay_in_view_and_e_edits_that() {
    let tui = diff().sized(80, 20).press("}c").shows(&["Comment on src/cart.rs:45", "▸     45 + let tax"]);
    let tui = tui.press("\x1bGkcToo low\r").shows(&["you: Too low"]).press("e!\r");
    assert_eq!(comments(&tui), ["src/cart.rs:46 `// line 46` Too low!"]);
}

#[test]
fn a_later_round_says_how_many_files_were_never_read() {
    second_round().press("d").lacks(&["unread"]).press(" ").shows(&["i shows 3 unread files from before"]);
}
