//! One turn's output, cut into lines for its codec.

use encoding_rs::{CoderResult, Decoder, UTF_8};

use super::output::Output;
use super::{Codec, Fact, Format, Input, Launch, failure, json};
use crate::pure::domain::{Cause, MailId, Outcome, Permissions, Reply, Usage, Usd};
use crate::pure::{limits, text};

pub struct Session {
    /// Plain text has none.
    codec: Option<Box<dyn Codec>>,
    out: Output,
    partial: Vec<u8>,
    /// The line under way is past the limit.
    overlong: bool,
    format: Format,
    /// For plain text, whose characters may be cut between two pieces.
    utf8: Decoder,
    /// For plain text, whose tokens are estimated from these.
    characters_sent: usize,
    characters_received: usize,
}

impl Session {
    /// For a replay.
    pub fn listening(format: Format) -> Session {
        Session::new(format, None)
    }

    /// For a replay of what a CLI wrote without bgsup.
    pub fn of_log(format: Format) -> Session {
        let mut session = Session::listening(format);
        session.out.is_log = true;
        session
    }

    pub fn live(launch: Launch) -> Session {
        let prompt = launch.prompt.text.clone();
        let dir = launch.dir.to_string_lossy().into_owned();
        let mut session = Session::new(launch.protocol.format(), Some(launch)).working_in(&dir);
        session.sent(&prompt);
        match &mut session.codec {
            Some(codec) => codec.start(&mut session.out),
            None => session.out.fact(Fact::Send(prompt)),
        }
        session
    }

    /// For a conversation that goes on, since some CLIs tell only what all of it has cost.
    pub fn after_spending(mut self, earlier_cost: Usd) -> Session {
        self.out.earlier_cost = earlier_cost;
        self
    }

    pub fn working_in(mut self, dir: &str) -> Session {
        self.out.dir = dir.into();
        self
    }

    /// Input counts towards a plain-text agent's tokens.
    pub fn sent(&mut self, text: &str) {
        self.characters_sent += text.chars().count();
    }

    pub(super) fn new(format: Format, launch: Option<Launch>) -> Session {
        let mut out = Output::default();
        out.is_listening = launch.is_none();
        let codec = format.codec(launch);
        let utf8 = UTF_8.new_decoder_without_bom_handling();
        Session {
            codec,
            out,
            format,
            utf8,
            partial: Vec::new(),
            overlong: false,
            characters_sent: 0,
            characters_received: 0,
        }
    }

    /// For a replay that goes on further down: it keeps what it knows of the conversation, and nothing half read.
    pub fn skip_ahead(&mut self) {
        let ending = self.out.ending.take();
        *self = Session { codec: self.codec.take(), ..Session::listening(self.format) }
            .after_spending(self.out.earlier_cost)
            .working_in(&self.out.dir);
        self.out.ending = ending;
    }

    /// Takes the next bytes of standard output.
    pub fn push(&mut self, mut bytes: &[u8]) {
        if self.codec.is_none() {
            return self.push_text(bytes);
        }
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let is_whole_line = self.partial.is_empty() && !self.overlong;
            if is_whole_line && end <= limits::LINE {
                self.line(&bytes[..end]);
            } else {
                self.hold(&bytes[..end]);
                self.end_line();
            }
            bytes = &bytes[end + 1..];
        }
        self.hold(bytes);
    }

    fn push_text(&mut self, mut bytes: &[u8]) {
        let mut text = String::with_capacity(bytes.len() + 8);
        loop {
            let (result, read, _) = self.utf8.decode_to_string(bytes, &mut text, false);
            bytes = &bytes[read..];
            self.characters_received += text.chars().count();
            self.out.say(&text);
            if result == CoderResult::InputEmpty {
                return;
            }
            text.clear();
        }
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.overlong |= self.partial.len() + bytes.len() > limits::LINE;
        if self.overlong { self.partial = Vec::new() } else { self.partial.extend_from_slice(bytes) }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.partial);
        if std::mem::take(&mut self.overlong) {
            self.out.malformed(
                "a line of output is longer than the limit of 16 MiB; it is in the transcript, but was not decoded",
            );
        }
        self.line(&line);
    }

    fn line(&mut self, line: &[u8]) {
        let Some(codec) = &mut self.codec else { return };
        let line = text::lossy(line);
        if line.trim().is_empty() {
            return;
        }
        let is_foreign = self.out.is_log && self.format.is_foreign(&line);
        let out = &mut self.out;
        let mut decode = |line: &str| codec.line(line, out).is_some();
        let is_decoded = !is_foreign && (decode(&line) || decode(&json::mend(&line)));
        if !is_decoded {
            out.fact(Fact::Skipped(text::one_line(text::head(&line, 2000), 270)));
        }
    }

    /// The output is over. In a log, that may be all that shows how the last turn ended.
    pub fn finish(&mut self) {
        self.end_line();
        if let Some(codec) = &mut self.codec {
            codec.finish(&mut self.out);
        }
        self.out.confirm_ending();
    }

    /// The output is over. `exit` is the CLI's exit status, if it got as far as having one.
    pub fn close(&mut self, exit: Option<i32>, stderr: &str) -> Outcome {
        self.end_line();
        let evidence = text::last_lines(stderr, 15);
        let outcome = match (self.out.outcome.clone(), exit) {
            (Some(outcome), _) => return outcome,
            (None, Some(0)) if self.codec.is_none() => Outcome::Completed,
            (None, Some(status)) => failure::of_exit(status, evidence, self.codec.is_some()),
            (None, None) => Outcome::failed(Cause::Interrupted, "The turn was interrupted", evidence),
        };
        self.out.end(outcome.clone());
        outcome
    }

    pub fn reply(&mut self, request: &str, reply: &Reply) {
        if let Some(codec) = &mut self.codec {
            codec.reply(request, reply, &mut self.out);
        }
    }

    pub fn steer(&mut self, mail: MailId, input: &Input) -> bool {
        if self.has_ended() {
            return false;
        }
        self.codec.as_mut().is_some_and(|codec| codec.steer(mail, input, &mut self.out))
    }

    /// Says whether the turn can go on at this level. Plain text has no levels.
    pub fn permit(&mut self, level: Permissions) -> bool {
        self.codec.as_mut().is_none_or(|codec| codec.permit(level, &mut self.out))
    }

    pub fn interrupt(&mut self) -> bool {
        self.codec.as_mut().is_some_and(|codec| codec.interrupt(&mut self.out))
    }

    /// Whether the CLI has yet to finish its handshake.
    pub fn is_starting(&self) -> bool {
        !self.has_ended() && self.codec.as_ref().is_some_and(|codec| codec.is_starting())
    }

    /// Whether the output that comes next may hold the user's secrets, and so must not be recorded.
    pub fn is_confidential(&self) -> bool {
        self.codec.as_ref().is_some_and(|codec| codec.is_confidential())
    }

    /// Whether its whole input is the prompt, and its tokens are only ever estimated.
    pub fn is_plain_text(&self) -> bool {
        self.codec.is_none()
    }

    pub fn saves_on_exit(&self) -> bool {
        self.codec.as_ref().is_none_or(|codec| codec.saves_on_exit())
    }

    /// Whether the output itself has said how the turn ended.
    pub fn has_ended(&self) -> bool {
        self.out.outcome.is_some()
    }

    /// The facts found since the last call.
    pub fn facts(&mut self) -> Vec<Fact> {
        std::mem::take(&mut self.out.facts)
    }

    /// For plain text, the estimate of four characters a token.
    pub fn estimate(&self) -> Option<Usage> {
        if !self.is_plain_text() {
            return None;
        }
        let tokens = |characters: usize| characters.div_ceil(4) as i64;
        Some(Usage::tokens(tokens(self.characters_sent), 0, tokens(self.characters_received)).as_estimate())
    }

    /// The agent's last message, or the end of it if it is very long.
    pub fn last_message(&self) -> String {
        self.out.last_message()
    }
}
