//! Checks the values that an expression spells out, so that a wrong one fails before any record does.

use bigdecimal::{BigDecimal, One, Signed, ToPrimitive, Zero};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use regex_automata::meta::Regex;

use super::function::Function;
use super::tree::{Constant, Node};
use super::types::Type;
use crate::error::{Reason, quoted};
use crate::model::Number;
use crate::settings::time;
use crate::settings::truth::boolean;

/// Every field of this time differs from the others.
const SAMPLE_TIME: DateTime = DateTime::constant(2027, 1, 31, 14, 45, 56, 0);

pub(super) fn number(text: &str) -> Result<BigDecimal, String> {
    Number::parse(text).map(|number| number.to_decimal()).map_err(|why| about(text, why))
}

/// Reads a constant as the type that its place needs. `None` if it needs no conversion, or has none.
pub(super) fn convert(constant: &Constant, wanted: Type) -> Result<Option<Constant>, String> {
    Ok(Some(match (constant, wanted) {
        (Constant::Text(text), Type::Number) => Constant::Number(number(text.trim())?),
        (Constant::Text(text), Type::Boolean) => Constant::Boolean(boolean(text).map_err(|why| about(text, why))?),
        (Constant::Text(text), Type::Time) => Constant::Time(time::parse_iso(text).map_err(|why| about(text, why))?),
        (Constant::Number(number), Type::Boolean) if number.is_zero() || number.is_one() => {
            Constant::Boolean(number.is_one())
        }
        _ => return Ok(None),
    }))
}

fn about(text: &str, why: Reason) -> String {
    format!("{} {why}", quoted(text))
}

/// Checks a function's argument at `place`, counted from 0.
pub(super) fn check_argument(function: Function, place: usize, argument: &Node) -> Result<(), String> {
    let constant = if let Node::Constant(constant) = argument { Some(constant) } else { None };
    let problem = match (function, place, constant) {
        (Function::ParseTime | Function::FormatTime, 1, Some(Constant::Text(format))) => {
            return check_format(function, format);
        }
        (Function::ParseTime | Function::FormatTime, 1, _) => "the format must be text in single quotes",
        (Function::ParseTime | Function::FormatTime, 2, Some(Constant::Text(zone))) => {
            return time::zone_named(zone).map(drop).map_err(|why| about(zone, why));
        }
        (Function::Split, 1, _) if argument.is_empty_text() => "the separator is empty",
        (Function::Substring | Function::Round | Function::Shard, 1.., Some(Constant::Number(number))) => {
            match (function, place) {
                _ if !number.is_integer() || number.to_i64().is_none() => "a whole number of up to 18 digits is needed",
                (Function::Shard, _) if !number.is_positive() => "the count of shards must be 1 or more",
                (Function::Substring, 1) if !number.is_positive() => {
                    "characters count from 1; for the last four, write substring(text, length(text) - 3)"
                }
                (Function::Substring, _) if number.is_negative() => "a length cannot be negative",
                _ => return Ok(()),
            }
        }
        _ => return Ok(()),
    };
    Err(problem.to_owned())
}

fn check_format(function: Function, format: &str) -> Result<(), String> {
    let sample = time::format_in(SAMPLE_TIME, format, &TimeZone::UTC).ok().filter(|_| format.contains('%'));
    let Some(sample) = sample else {
        return Err(format!("{} is no strftime format, such as '%Y-%m-%d %H:%M:%S'", quoted(format)));
    };
    if function == Function::FormatTime {
        return Ok(());
    }
    match time::parse_formatted(&sample, format, &TimeZone::UTC) {
        Ok(read) if read.hour() == SAMPLE_TIME.hour() - 12 => Err("the hours of %I need %p for AM or PM".to_owned()),
        Ok(_) => Ok(()),
        Err(_) => Err(format!(
            "the format {} cannot be read back; it needs a year, a month and a day, and no %Z",
            quoted(format)
        )),
    }
}

/// Compiles a `LIKE` pattern. A regular expression takes linear time on any text.
pub(super) fn like_pattern(pattern: &str, escape: Option<char>) -> Result<Regex, String> {
    let literally = |character: char| format!(r"\x{{{:x}}}", u32::from(character));
    let mut regex = String::from(r"(?s)\A");
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        regex += &match character {
            _ if Some(character) == escape => {
                literally(characters.next().ok_or("the pattern ends in its escape character")?)
            }
            '%' => ".*".to_owned(),
            '_' => ".".to_owned(),
            _ => literally(character),
        };
    }
    Regex::new(&(regex + r"\z")).map_err(|_| "the pattern is too complex".to_owned())
}
