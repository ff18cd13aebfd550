//! Evaluates a checked expression over a record. No message here holds a value of the record.

mod arithmetic;
mod call;
mod datum;
mod evaluator;
mod fault;

use crate::error::Reason;
use crate::model::{Item, Value};
use crate::settings::expression::Node;
use crate::settings::{Condition, Expression, Marks};
use datum::{Datum, Origin};
use evaluator::Evaluator;
use fault::failed;

/// The result of an expression that has one.
pub(super) struct Computed {
    pub(super) value: Value,
    /// Whether the value is text from the file, to which `--decimal` and `--thousands` apply.
    pub(super) is_file_text: bool,
}

/// Whether the condition is true of the record. `None` stands for NULL.
pub(crate) fn holds(Condition(expression): &Condition, record: &Item, marks: Marks) -> Result<Option<bool>, Reason> {
    Evaluator::new(record, marks).boolean(expression.root()).map_err(|why| failed(expression, &why))
}

/// Like `holds`, for a record that may lack columns that its row has, as a delete does. The result is NULL wherever it
/// rests on a column with no value.
pub(super) fn holds_for_partial(
    Condition(expression): &Condition,
    record: &Item,
    marks: Marks,
) -> Result<Option<bool>, Reason> {
    Evaluator::new(record, marks).boolean_of_partial(expression.root()).map_err(|why| failed(expression, &why))
}

/// `None` for NULL. Empty text counts as NULL too, unless the expression asks for it, as `coalesce(suffix, '')` does.
pub(super) fn compute(expression: &Expression, record: &Item, marks: Marks) -> Result<Option<Computed>, Reason> {
    let root = expression.root();
    let computed = Evaluator::new(record, marks).datum(root).and_then(|datum| match datum {
        Datum::Null => Ok(None),
        Datum::Text(text, _) if text.is_empty() && !root.sources().into_iter().any(Node::is_empty_text) => Ok(None),
        datum => {
            let is_file_text = matches!(datum, Datum::Text(_, Origin::File));
            Ok(Some(Computed { value: datum.into_value()?, is_file_text }))
        }
    });
    computed.map_err(|why| failed(expression, &why))
}

#[cfg(test)]
mod tests;
