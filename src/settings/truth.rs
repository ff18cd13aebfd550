//! The words for true and false, for the type `BOOL` and for conditions.

use crate::error::{Reason, RejectCode};

pub(crate) fn boolean(text: &str) -> Result<bool, Reason> {
    let text = text.trim();
    let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_any(["true", "t", "yes", "1"]) {
        Ok(true)
    } else if is_any(["false", "f", "no", "0"]) {
        Ok(false)
    } else {
        Err(RejectCode::WrongType.because("is not true, false, t, f, yes, no, 1 or 0"))
    }
}
