//! The terminal: taking it over, and giving it back however the TUI ends.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::KeyboardEnhancementFlags;
use crossterm::{cursor, event, execute, queue, terminal};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use super::app::App;
use super::message::Message;
use super::widgets::theme;
use crate::pure::text;

/// Clicks and the wheel, without the stream of events that reporting every movement brings.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
const PUSH_TITLE: &str = "\x1b[22;2t";
const POP_TITLE: &str = "\x1b[23;2t";

pub fn require() -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "the TUI needs a terminal; from a script use `bgsup --help` and `--json`"
    );
    ensure!(
        std::env::var_os("TERM").is_none_or(|name| name != "dumb"),
        "this terminal (TERM=dumb) cannot draw the TUI; use `bgsup inbox` and the other commands in `bgsup --help`"
    );
    Ok(())
}

pub struct Screen {
    /// Its own drop panics once the terminal has been closed, and [`leave`] does all that it would.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    title: String,
    colour: bool,
    mouse: bool,
    /// The input thread reads one event for each of these, so it is idle whenever another program is given the terminal.
    permits: Sender<()>,
    lent: Arc<AtomicBool>,
}

impl Screen {
    pub fn open(messages: &SyncSender<Message>, mouse: bool) -> Result<Screen> {
        let lent = Arc::new(AtomicBool::new(false));
        let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT])?;
        let on_signal = messages.clone();
        let is_lent = lent.clone();
        thread::spawn(move || {
            // Ctrl-C in a program that has the terminal is for that program.
            let ends = |signal: i32| matches!(signal, SIGTERM | SIGHUP) || !is_lent.load(Ordering::Relaxed);
            if signals.forever().any(ends) {
                let _ = on_signal.send(Message::Quit);
            }
        });

        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
            std::process::exit(101);
        }));

        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout())))?;
        let (permits, permitted) = mpsc::channel();
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let screen =
            Screen { terminal: ManuallyDrop::new(terminal), title: String::new(), colour, mouse, permits, lent };
        enter(mouse)?;

        let on_input = messages.clone();
        thread::spawn(move || {
            loop {
                let message = event::read().map_or(Message::Quit, Message::Input);
                if on_input.send(message).is_err() || permitted.recv().is_err() {
                    return;
                }
            }
        });
        Ok(screen)
    }

    pub fn read_on(&self) {
        let _ = self.permits.send(());
    }

    pub fn draw(&mut self, app: &mut App) -> Result<()> {
        let count = app.model.needs_human();
        let badge = if count > 0 { format!("({count}) ") } else { String::new() };
        let title = format!("{badge}bgsup {}", text::one_line(app.model.title(), 40));
        if title != self.title {
            execute!(io::stdout(), terminal::SetTitle(&title))?;
            self.title = title;
        }

        queue!(self.terminal.backend_mut(), terminal::BeginSynchronizedUpdate)?;
        self.terminal.draw(|frame| {
            app.draw(frame);
            if !self.colour {
                theme::bleach(frame.buffer_mut());
            }
        })?;
        Ok(execute!(self.terminal.backend_mut(), terminal::EndSynchronizedUpdate)?)
    }

    /// The bell, and a desktop notification in the two dialects that terminals understand.
    pub fn announce(&mut self, news: &str) -> Result<()> {
        let news = text::one_line(news, 120).replace(';', ",");
        write!(io::stdout(), "\x07")?;
        to_outer_terminal(&format!("\x1b]9;bgsup: {news}\x1b\\\x1b]777;notify;bgsup;{news}\x1b\\"))
    }

    /// By OSC 52, which works over ssh.
    pub fn copy(&mut self, text: &str) -> Result<()> {
        to_outer_terminal(&format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text)))
    }

    /// Gives the terminal back for as long as `other` runs.
    pub fn lend<T>(&mut self, other: impl FnOnce() -> T) -> Result<T> {
        self.lent.store(true, Ordering::Relaxed);
        leave();
        let result = other();
        enter(self.mouse)?;
        // What was typed before the screen came back was not meant for it.
        while event::poll(Duration::from_millis(1))? {
            event::read()?;
        }
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())?;
        self.title.clear();
        self.lent.store(false, Ordering::Relaxed);
        Ok(result)
    }

    pub fn suspend(&mut self) -> Result<()> {
        Ok(self.lend(|| signal_hook::low_level::raise(SIGTSTP))??)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave();
    }
}

/// Tmux hands a sequence on only in a wrapper, and with `allow-passthrough`. It gets the plain one too, to act on itself.
fn to_outer_terminal(sequence: &str) -> Result<()> {
    write!(io::stdout(), "{sequence}")?;
    if std::env::var_os("TMUX").is_some() {
        write!(io::stdout(), "\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b"))?;
    }
    Ok(io::stdout().flush()?)
}

fn enter(mouse: bool) -> io::Result<()> {
    terminal::enable_raw_mode()?;
    write!(io::stdout(), "{PUSH_TITLE}{}", if mouse { MOUSE_ON } else { "" })?;
    // A terminal that knows this then tells Shift-Enter from Enter. The others ignore it.
    let keys = event::PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(io::stdout(), terminal::EnterAlternateScreen, keys, event::EnableBracketedPaste)
}

/// The terminal may be gone, so nothing here can be required to work.
fn leave() {
    let _ = write!(io::stdout(), "{MOUSE_OFF}{POP_TITLE}");
    let _ = execute!(
        io::stdout(),
        event::DisableBracketedPaste,
        event::PopKeyboardEnhancementFlags,
        terminal::LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}
