//! Plain JSON as values, with every digit kept.

use jiter::{Jiter, JiterError, Peek};

use super::budget::ValueBudget;
use super::number::Number;
use super::text::Text;
use super::value::{Item, Value};
use crate::error::{Reason, RejectCode};

const MAX_NESTING: usize = 128;

enum Fault {
    Syntax(JiterError),
    /// Valid JSON that cannot be kept as it is, and the names that lead to it, innermost first.
    Content(Reason, Vec<Text>),
}

impl From<Reason> for Fault {
    fn from(reason: Reason) -> Self {
        Self::Content(reason, Vec::new())
    }
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

pub(crate) fn parse_json(text: &[u8]) -> Result<Value, Reason> {
    parse_json_within(text, ValueBudget::default())
}

pub(crate) fn parse_json_within(text: &[u8], budget: ValueBudget) -> Result<Value, Reason> {
    parse_whole(&mut Jiter::new(text), budget).map_err(|fault| match fault {
        Fault::Syntax(error) => RejectCode::MalformedRecord.because(format!(
            "invalid JSON at byte {}: {}",
            error.index + 1,
            error.error_type
        )),
        // Only the outermost name is shown: those inside it may be data.
        Fault::Content(reason, names) => match names.as_slice() {
            [] => reason.prefixed("the record"),
            [name] => reason.about(name),
            [.., name] => reason.about(name).prefixed("a value in"),
        },
    })
}

fn parse_whole(parser: &mut Jiter, mut budget: ValueBudget) -> Result<Value, Fault> {
    let first = parser.peek()?;
    let value = parse_value(parser, first, 0, &mut budget)?;
    parser.finish()?;
    Ok(value)
}

fn parse_value(parser: &mut Jiter, next: Peek, depth: usize, budget: &mut ValueBudget) -> Result<Value, Fault> {
    if depth > MAX_NESTING {
        return Err(RejectCode::InvalidValue.because(format!("is nested deeper than {MAX_NESTING} levels")).into());
    }
    budget.spend(1)?;
    Ok(match next {
        Peek::Null => parser.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => Value::Bool(parser.known_bool(next)?),
        Peek::NaN | Peek::Infinity | Peek::Minus if is_not_finite(parser, next) => {
            return Err(RejectCode::NumberOutOfRange
                .because("is NaN or infinite, which DynamoDB's numbers cannot be")
                .into());
        }
        Peek::String => Value::S(parser.known_str()?.into()),
        Peek::Array => Value::L(parse_list(parser, depth, budget)?),
        Peek::Object => Value::M(parse_map(parser, depth, budget)?),
        _ => Value::N(Number::parse(&String::from_utf8_lossy(parser.known_number_bytes(next)?))?),
    })
}

fn is_not_finite(parser: &Jiter, next: Peek) -> bool {
    let mut lenient = parser.clone().with_allow_inf_nan();
    lenient.known_number_bytes(next).is_ok_and(|number| number.last().is_some_and(u8::is_ascii_alphabetic))
}

fn parse_list(parser: &mut Jiter, depth: usize, budget: &mut ValueBudget) -> Result<Vec<Value>, Fault> {
    let mut list = Vec::new();
    let mut next = parser.known_array()?;
    while let Some(element) = next {
        list.push(parse_value(parser, element, depth + 1, budget)?);
        next = parser.array_step()?;
    }
    list.shrink_to_fit();
    Ok(list)
}

fn parse_map(parser: &mut Jiter, depth: usize, budget: &mut ValueBudget) -> Result<Item, Fault> {
    // Only the top-level map gets spare capacity, as a record can hold millions of nested maps.
    const LIKELY_ATTRIBUTES: usize = 12;
    let mut entries = Vec::with_capacity(if depth == 0 { LIKELY_ATTRIBUTES } else { 0 });
    let mut next = parser.known_object()?.map(Text::from);
    while let Some(name) = next {
        let first = parser.peek()?;
        match parse_value(parser, first, depth + 1, budget) {
            Ok(value) => entries.push((name, value)),
            Err(Fault::Content(reason, mut names)) => {
                names.push(name);
                return Err(Fault::Content(reason, names));
            }
            Err(syntax) => return Err(syntax),
        };
        next = parser.next_key()?.map(Text::from);
    }
    let item = if depth == 0 { Item::from_distinct_with_room(entries) } else { Item::from_distinct(entries) };
    item.map_err(|name| Fault::Content(RejectCode::RepeatedName.because("is given twice under one name"), vec![name]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        parse_json(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn types_and_digits_are_kept() {
        let value = parse_json(br#"{"a":[0.1000000000000000055511,"\u00e9",null,true],"b":{},"c":1E5}"#).unwrap();
        assert_eq!(
            serde_json::to_string(&value).unwrap(),
            r#"{"M":{"a":{"L":[{"N":"0.1000000000000000055511"},{"S":"é"},{"NULL":true},{"BOOL":true}]},"b":{"M":{}},"c":{"N":"1E5"}}}"#
        );
    }

    #[test]
    fn what_would_lose_a_value_is_refused() {
        assert_eq!(refusal(r#"{"a":1,"a":2}"#), r#""a" is given twice under one name"#);
        assert!(refusal(r#"{"a":{"b":1e400}}"#).starts_with(r#"a value in "a" is a number outside"#));
        for text in [r#"{"a":NaN}"#, r#"{"a":Infinity}"#, r#"{"a":-Infinity}"#] {
            assert!(refusal(text).starts_with(r#""a" is NaN"#), "{text}");
        }
        for text in [r#"{"a":"\ud800"}"#, r#"{"a":1} x"#, r#"{"a":"#] {
            assert!(refusal(text).starts_with("invalid JSON at byte"), "{text}");
        }
    }

    #[test]
    fn deep_nesting_is_refused_before_the_stack_runs_out() {
        assert_eq!(refusal(&"[".repeat(100_000)), "the record is nested deeper than 128 levels");
    }
}
