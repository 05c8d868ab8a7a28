//! The TUI without a terminal: keys go in, and screens and decisions come out.

mod browsing;
mod deciding;
mod everywhere;
mod live;
mod morning;
mod reviewing;
mod screens;
mod starting;
mod test_tui;
mod worlds;

use std::sync::mpsc;

use super::terminal::Screen;

/// Runs itself again in a pseudo-terminal, where it panics with the screen open.
#[test]
fn a_panic_gives_the_terminal_back() {
    if std::env::var_os("BGSUP_PANIC").is_some() {
        let _screen = std::mem::ManuallyDrop::new(Screen::open(&mpsc::sync_channel(1).0, true));
        panic!("on purpose");
    }
    let pair = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["a_panic_gives_the_terminal_back", "--nocapture"]);
    command.env("BGSUP_PANIC", "1");
    let mut child = pair.slave.spawn_command(command).unwrap();
    let mut output = String::new();
    drop(pair.slave);
    pair.master.try_clone_reader().unwrap().read_to_string(&mut output).unwrap();
    let (_, after) = output.split_once("\x1b[?1049h").unwrap().1.split_once("\x1b[?1049l").unwrap();
    assert!(after.contains("on purpose") && child.wait().unwrap().exit_code() == 101, "{output}");
    assert!(format!("{:?}", pair.master.get_termios().unwrap().local_flags).contains("ICANON"));
}
