//! Why an expression fails on a record.

use crate::error::{Reason, RejectCode, quoted};
use crate::settings::Expression;

/// A cause, which `failed` makes into the record's reason.
pub(super) fn fault(why: impl Into<String>) -> Reason {
    RejectCode::ExpressionFailed.because(why)
}

pub(super) fn failed(expression: &Expression, why: &Reason) -> Reason {
    fault(format!("the expression {} fails, as {why}", quoted(expression.text()))).blaming(why.attribute())
}
