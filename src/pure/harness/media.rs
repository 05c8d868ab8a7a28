//! What a file is to a model, and a message with the images and documents that go with it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::KnownCli;
use crate::pure::domain::{Agent, Harness};
use crate::pure::text;

const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PDF: &str = "application/pdf";

pub enum Content {
    Text(String),
    Media(Media),
    Other,
}

/// An image or a PDF.
#[derive(Clone, Debug)]
pub struct Media {
    pub path: String,
    pub mime: &'static str,
    pub base64: String,
}

/// What an agent is told.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub text: String,
    pub media: Vec<Media>,
}

impl Content {
    pub fn of(path: &str, bytes: &[u8]) -> Content {
        match infer::get(bytes).map(|kind| kind.mime_type()) {
            Some(mime) if mime == PDF || IMAGES.contains(&mime) => {
                Content::Media(Media { path: path.into(), mime, base64: BASE64_STANDARD.encode(bytes) })
            }
            _ => match text::decode(bytes) {
                Ok(text) if !text.contains('\0') => Content::Text(text),
                _ => Content::Other,
            },
        }
    }
}

impl Media {
    pub fn is_image(&self) -> bool {
        self.mime != PDF
    }

    pub fn bytes(&self) -> u64 {
        self.base64.trim_end_matches('=').len() as u64 * 3 / 4
    }

    /// An ACP agent that we do not know says only in its handshake whether it takes images.
    pub fn suits(&self, agent: &Agent) -> bool {
        match agent.harness {
            Harness::Claude => true,
            Harness::Codex => self.is_image(),
            Harness::Acp => self.is_image() || KnownCli::of(&agent.command).is_some_and(|cli| cli.name == "gemini"),
            Harness::Text | Harness::Outside => false,
        }
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Input {
        Input { text: text.into(), media: Vec::new() }
    }
}
