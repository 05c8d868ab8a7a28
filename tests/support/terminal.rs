//! A program in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, Rig};

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    shared: Arc<Shared>,
}

/// Shared with the thread that reads the program's output.
struct Shared {
    shown: Mutex<Shown>,
    changed: Condvar,
}

/// The screen, and every byte that made it.
struct Shown {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

impl Shown {
    /// A frame of the TUI ends by closing its synchronized update.
    fn is_whole(&self) -> bool {
        let last_mark = self.bytes.windows(8).rfind(|bytes| bytes.starts_with(b"\x1b[?2026"));
        last_mark.is_none_or(|mark| mark.ends_with(b"l"))
    }
}

fn size(cells: u16) -> std::num::NonZeroU16 {
    cells.try_into().unwrap()
}

impl Terminal {
    pub fn tui(rig: &Rig) -> Terminal {
        let terminal = Terminal::start(rig, BINARY, &[]);
        terminal.see("Inbox");
        terminal
    }

    pub fn start(rig: &Rig, program: &str, args: &[&str]) -> Terminal {
        let pair = native_pty_system().openpty(PtySize { rows: 36, cols: 120, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&rig.dir);
        command.env_clear();
        for (name, value) in &rig.env {
            command.env(name, value);
        }
        command.env("TERM", "xterm-256color");
        let child = pair.slave.spawn_command(command).unwrap();

        let shown = Shown { parser: vt100::Parser::new(size(36), size(120), 0), bytes: Vec::new() };
        let shared = Arc::new(Shared { shown: Mutex::new(shown), changed: Condvar::new() });
        let mut output = pair.master.try_clone_reader().unwrap();
        let for_reader = shared.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 65536];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                let mut shown = for_reader.shown.lock().unwrap();
                shown.parser.process(&buffer[..count]);
                shown.bytes.extend_from_slice(&buffer[..count]);
                for_reader.changed.notify_all();
            }
        });
        Terminal { child, keyboard: pair.master.take_writer().unwrap(), master: pair.master, shared }
    }

    pub fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn until(&self, what: &str, shows: impl Fn(&vt100::Screen) -> bool) {
        let (shown, wait) = self
            .shared
            .changed
            .wait_timeout_while(self.shared.shown.lock().unwrap(), Duration::from_secs(60), |shown| {
                !shown.is_whole() || !shows(shown.parser.screen())
            })
            .unwrap();
        let contents = shown.parser.screen().contents();
        drop(shown);
        assert!(!wait.timed_out(), "the screen never showed {what}:\n{contents}");
    }

    #[track_caller]
    pub fn see(&self, text: &str) {
        self.until(text, |screen| screen.contents().contains(text));
    }

    /// Waits until the text shows and the footer's keys are lit, which they are not while keys are being ignored.
    #[track_caller]
    pub fn ready(&mut self, text: &str) -> &mut Terminal {
        let is_lit = |screen: &vt100::Screen| screen.cell(screen.size().0.get() - 1, 1).is_some_and(vt100::Cell::bold);
        self.until(text, |screen| screen.contents().contains(text) && is_lit(screen));
        self
    }

    pub fn text(&self) -> String {
        self.shared.shown.lock().unwrap().parser.screen().contents()
    }

    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.shared.shown.lock().unwrap().bytes).into()
    }

    pub fn resize(&self, rows: u16, cols: u16) {
        self.shared.shown.lock().unwrap().parser.screen_mut().set_size(size(rows), size(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn pid(&self) -> i32 {
        self.child.process_id().unwrap() as i32
    }

    pub fn exit_code(&mut self) -> u32 {
        self.child.wait().unwrap().exit_code()
    }

    /// Waits until the terminal is as a shell would want it.
    #[track_caller]
    pub fn wait_until_given_back(&self) {
        self.until("the normal screen", |screen| {
            let is_normal_screen = !screen.alternate_screen() && !screen.hide_cursor();
            let is_plain_input =
                !screen.bracketed_paste() && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None;
            is_normal_screen && is_plain_input
        });
        super::until("cooked mode", || {
            format!("{:?}", self.master.get_termios()?.local_flags).contains("ICANON").then_some(())
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            super::kill(self.pid(), rustix::process::Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
