//! Fills a template from a record.

use std::borrow::Cow;

use crate::error::{Reason, RejectCode, quoted};
use crate::model::{Item, Number, Value};
use crate::read::{folder_values, split_name, without_compression};
use crate::settings::{Field, Marks, Piece, Template};
use crate::transform::expression::compute;

/// What is known of a record beside its values.
pub(crate) struct Context<'a> {
    pub(crate) record: u64,
    /// The key or path of its file.
    pub(crate) file: &'a str,
    pub(crate) warn: &'a mut dyn FnMut(&str),
}

/// Fills in a template. It gives the value and whether that holds text from the file, or as the inner error the name
/// of a column that has no value.
pub(super) fn render<'a>(
    template: &'a Template,
    record: &Item,
    marks: Marks,
    context: &mut Context,
) -> Result<Result<(Value, bool), &'a str>, Reason> {
    const USUAL_BYTES: usize = 64;
    let mut text = String::with_capacity(if template.pieces.len() > 1 { USUAL_BYTES } else { 0 });
    let mut has_file_text = false;
    for piece in &template.pieces {
        let (field, width) = match piece {
            Piece::Text(literal) => {
                text += literal;
                continue;
            }
            Piece::Field(field, width) => (field, width),
        };
        let from_path = || file_value(field, context.file).map(|text| Cow::Owned(Value::S(text.into())));
        let mut may_be_file_text = true;
        let (name, value) = match field {
            Field::Computed { name, .. } if record.contains_key(name) => {
                (name.as_str(), find(record, name).map(Cow::Borrowed))
            }
            Field::Computed { expression, .. } => {
                let computed = compute(expression, record, marks)?;
                may_be_file_text = computed.as_ref().is_some_and(|computed| computed.is_file_text);
                (expression.text(), computed.map(|computed| Cow::Owned(computed.value)))
            }
            Field::Column(column) => (column.as_str(), find(record, column).map(Cow::Borrowed)),
            Field::Record => ("$record", Some(Cow::Owned(Value::N(Number::parse(&context.record.to_string())?)))),
            Field::File => ("$file", from_path()),
            Field::Stem => ("$stem", from_path()),
            Field::Folder(name) => (name.as_str(), from_path()),
        };
        let Some(value) = value else { return Ok(Err(name)) };
        has_file_text |= may_be_file_text && matches!(*value, Value::S(_));
        if template.pieces.len() == 1 && width.is_none() {
            return Ok(Ok((value.into_owned(), has_file_text)));
        }
        let spelled = match &*value {
            Value::S(text) => Cow::Borrowed(text.as_str()),
            Value::N(number) => Cow::Owned(number.canonical().into_text()),
            Value::Bool(flag) => Cow::Owned(flag.to_string()),
            other => {
                return Err(RejectCode::WrongType
                    .because(format!("has type {}, which is not text", other.type_name()))
                    .about(name));
            }
        };
        match width {
            Some(width) => text += &padded(name, &spelled, *width, context)?,
            None => text += &spelled,
        }
    }
    Ok(Ok((Value::S(text.into()), has_file_text)))
}

/// What a field takes from a file's path, if it takes anything.
pub(super) fn file_value(field: &Field, path: &str) -> Option<String> {
    let (_, name) = split_name(path);
    match field {
        Field::File => Some(name.to_owned()),
        Field::Stem => Some(stem(name).to_owned()),
        Field::Folder(wanted) => folder_values(path).find(|(folder, _)| folder == wanted)?.1,
        Field::Column(_) | Field::Computed { .. } | Field::Record => None,
    }
}

fn padded(name: &str, text: &str, width: usize, context: &mut Context) -> Result<String, Reason> {
    // Only plain digits are accepted, as a spelling such as "1.000" means one to some and a thousand to others.
    let digits = Some(text.trim()).filter(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()));
    let digits =
        digits.ok_or_else(|| RejectCode::WrongType.because("is not a whole number of zero or more").about(name))?;
    let digits = digits.trim_start_matches('0');
    if digits.len() > width {
        (context.warn)(&format!(
            "{} has more than the {width} digits that it is padded to, and sorts out of order",
            quoted(name)
        ));
    }
    Ok(format!("{digits:0>width$}"))
}

/// A file's name without its ending, or without both endings for one such as `.csv.gz`.
fn stem(name: &str) -> &str {
    let name = without_compression(name);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Finds the column with exactly this name, or else follows it as a path into maps and lists, as in
/// `address.lines.0`.
pub(super) fn find<'a>(record: &'a Item, column: &str) -> Option<&'a Value> {
    let by_path = || {
        let mut steps = column.split('.');
        let first = record.get(steps.next()?)?;
        steps.try_fold(first, |value, step| match value {
            Value::M(map) => map.get(step),
            Value::L(list) => list.get(step.parse::<usize>().ok()?),
            _ => None,
        })
    };
    record.get(column).or_else(by_path).filter(|value| !value.is_empty_or_null())
}
