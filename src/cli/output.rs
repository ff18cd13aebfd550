//! What reaches the terminal, and the exit status.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::error::Failure;
use crate::report::Status;

/// The kinds of exit, from the least severe to the most. With several files, the most severe counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Success,
    Rejects,
    Failed,
    Usage,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Loaded | Status::Ignored => Self::Success,
            Status::LoadedWithRejects => Self::Rejects,
            Status::Failed | Status::Running | Status::Cancelled => Self::Failed,
        }
    }
}

/// Ends the command with a message.
pub(super) struct Stop(pub(super) Exit, pub(super) String);

impl Stop {
    pub(super) fn usage(message: impl ToString) -> Self {
        Self(Exit::Usage, message.to_string())
    }
}

impl From<Failure> for Stop {
    fn from(error: Failure) -> Self {
        Self(Exit::Failed, error.to_string())
    }
}

pub(super) fn remark(message: &str) {
    // A failure to write to standard error is ignored, as there is nowhere else to report it.
    let _ = writeln!(io::stderr(), "riffle: {}", inert(message));
}

/// Prints a line of JSON, or of text that has been through `inert`.
pub(super) fn print(line: &str) -> Result<(), Stop> {
    check_output(writeln!(io::stdout(), "{}", inert_json(line)))
}

/// Fails on an error in writing to standard output, but not on a pipe that its reader closed, as `head` does.
pub(super) fn check_output(written: io::Result<()>) -> Result<(), Stop> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Stop(Exit::Failed, format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Escapes control characters, with which a file's name or content could otherwise drive the terminal.
pub(super) fn inert(text: &str) -> String {
    let spell = |it: char| if it.is_control() { it.escape_debug().to_string() } else { it.to_string() };
    text.chars().map(spell).collect()
}

/// Escapes the control characters that JSON allows unescaped. The JSON's meaning stays the same.
pub(super) fn inert_json(json: &str) -> Cow<'_, str> {
    let is_left = |it: char| ('\u{7f}'..='\u{9f}').contains(&it);
    if !json.contains(is_left) {
        return json.into();
    }
    json.chars().map(|it| if is_left(it) { format!("\\u{:04x}", u32::from(it)) } else { it.to_string() }).collect()
}

/// Quotes a word for a command that the user will paste into a shell.
pub(super) fn for_shell(word: &str) -> String {
    let is_plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "_=.-:/".contains(it));
    if is_plain { word.to_owned() } else { format!("'{}'", inert(word).replace('\'', r"'\''")) }
}
