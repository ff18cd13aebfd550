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
    Differences,
    TimedOut,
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

/// Whether the character could drive a terminal, or change the order in which it shows a line's text.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the characters with which a file's name or content could otherwise drive the terminal.
pub(super) fn inert(text: &str) -> String {
    let spell = |it: char| if is_active(it) { it.escape_default().to_string() } else { it.to_string() };
    text.chars().map(spell).collect()
}

/// Escapes the characters that could drive a terminal and that a JSON writer leaves as they are. The JSON's meaning
/// stays the same.
pub(super) fn inert_json(json: &str) -> Cow<'_, str> {
    let is_left = |it: char| it >= '\u{7f}' && is_active(it);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn direction_overrides_and_controls_are_spelled_out() {
        let text = "é\u{202e}\u{2067}\u{9b}";
        assert_eq!(inert(text), r"é\u{202e}\u{2067}\u{9b}");
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(inert_json(&json), r#""é\u202e\u2067\u009b""#);
    }
}
