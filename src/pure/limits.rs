//! The sizes past which bgsup refuses input, and says which limit was met.

/// Bytes in a prompt, an answer or a message.
pub const PROMPT: usize = 512 << 10;
/// Bytes in a correction that is remembered, which every prompt then has.
pub const CORRECTION: usize = 4 << 10;
/// Bytes in a config, plan or task file.
pub const FILE: usize = 256 << 10;
/// Levels of nesting in such a file.
pub const NESTING: usize = 32;
/// YAML aliases in such a file.
pub const ALIASES: usize = 100;
/// Steps in a plan.
pub const STEPS: usize = 1000;
/// Attempts at one task.
pub const ATTEMPTS: usize = 8;
/// Bytes in a shell command that a rule may allow.
pub const COMMAND: usize = 4 << 10;
/// Bytes of the images and files that go with one message.
pub const ATTACHMENTS: u64 = 10_000_000;
/// Files that one message may mention with `@`.
pub const MENTIONS: usize = 50;
/// Bytes in a block.
pub const BLOCK: usize = 256 << 10;
/// Bytes in one line of a CLI's output.
pub const LINE: usize = 16 << 20;
/// Blocks in one turn.
pub const SIGNALS: usize = 100;
/// Bytes of output in one turn.
pub const OUTPUT: u64 = 1 << 30;
/// Bytes of an agent's final message that an ask shows. The transcript has the rest.
pub const MESSAGE: usize = 128 << 10;
/// Bytes of the prose before a block that its ask shows.
pub const PREFACE: usize = 32 << 10;
/// Bytes of a tool's result that are shown: half from its start, and half from its end.
pub const TOOL_RESULT: usize = 16 << 10;
/// Bytes at the end of a check's output that its log holds, and that are searched for failing tests.
pub const CHECK_LOG: usize = 16 << 20;
/// Bytes of code that a comment quotes.
pub const QUOTE: usize = 8 << 10;
/// Bytes in a file that is searched for secrets.
pub const SCANNED_FILE: u64 = 50_000_000;
/// Bytes in a file whose lines a review shows.
pub const REVIEWED_FILE: u64 = 5_000_000;
