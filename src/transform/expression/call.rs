//! What each function computes.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use md5::Md5;
use sha2::{Digest, Sha256};

use super::arithmetic::Rounding;
use super::datum::{Datum, Origin};
use super::evaluator::{Evaluator, Operand};
use super::fault::fault;
use crate::error::Reason;
use crate::model::Value;
use crate::settings::expression::{Comparison, Function, Node};
use crate::settings::time;

impl<'a> Evaluator<'a> {
    pub(super) fn call(&self, function: Function, arguments: &'a [Node]) -> Result<Datum<'a>, Reason> {
        match (function, arguments) {
            (Function::Coalesce, options) => {
                let first = options.iter().find_map(|option| self.present(option).transpose()).transpose()?;
                Ok(first.map_or(Datum::Null, |first| first.datum))
            }
            (Function::Nullif, [value, other]) => {
                let value = self.operand(value)?;
                let is_equal = self.compare(&value, Comparison::Equal, &self.operand(other)?)?;
                Ok(if is_equal == Some(true) { Datum::Null } else { value.datum })
            }
            (Function::Round, [number, decimals @ ..]) => {
                self.round(number, decimals.first(), Rounding::HalfAwayFromZero)
            }
            (Function::Floor, [number]) => self.round(number, None, Rounding::Floor),
            (Function::Ceil, [number]) => self.round(number, None, Rounding::Ceiling),
            (_, [only]) => self.present(only)?.map_or(Ok(Datum::Null), |only| self.of_one(function, only)),
            _ => {
                let operands: Result<Option<Vec<_>>, _> = arguments.iter().map(|node| self.present(node)).collect();
                operands?.map_or(Ok(Datum::Null), |operands| self.of_several(function, &operands))
            }
        }
    }

    fn of_one(&self, function: Function, operand: Operand<'a>) -> Result<Datum<'a>, Reason> {
        let text = || operand.read(Datum::to_text);
        let origin = operand.datum.origin();
        match function {
            Function::Lower => self.built(text()?.to_lowercase(), origin),
            Function::Upper => self.built(text()?.to_uppercase(), origin),
            Function::Trim => match operand.datum {
                Datum::Text(Cow::Borrowed(whole), _) => Ok(Datum::Text(Cow::Borrowed(whole.trim()), origin)),
                _ => self.built(text()?.trim().to_owned(), origin),
            },
            Function::Length => Ok(Datum::of_number(operand.read(length)? as u64)),
            Function::Abs => Ok(Datum::of_number(operand.read(|it| it.to_number(self.marks))?.abs())),
            Function::Md5 => self.built(hex::encode(Md5::digest(operand.read(bytes)?)), Origin::Expression),
            Function::Sha256 => self.built(hex::encode(Sha256::digest(operand.read(bytes)?)), Origin::Expression),
            Function::Epoch => Ok(Datum::of_number(time::whole_seconds(operand.read(Datum::to_time)?))),
            Function::Utc => operand.read(Datum::to_time).map(Datum::Time),
            _ => Err(wrong_arguments(function)),
        }
    }

    // Inlining this function would enlarge the stack frame of `call`, and slow simple functions such as `lower`.
    #[inline(never)]
    fn of_several(&self, function: Function, operands: &[Operand]) -> Result<Datum<'a>, Reason> {
        match (function, operands) {
            (Function::Substring, [text, start, length @ ..]) => self.substring(text, start, length.first()),
            (Function::Replace, [text, old, new]) => self.replace(text, old, new),
            (Function::Split, [text, separator]) => self.split(text, separator),
            (Function::BeginsWith, [text, start]) => {
                Ok(Datum::Boolean(text.read(Datum::to_text)?.starts_with(&*start.read(Datum::to_text)?)))
            }
            (Function::Contains, [whole, part]) => self.contains(whole, part).map(Datum::Boolean),
            (Function::Shard, [value, count]) => match self.whole_number(count)? {
                count @ 1.. => Ok(Datum::of_number(shard(&value.read(bytes)?, count))),
                _ => Err(count.blame(fault("is no count of shards, which is 1 or more"))),
            },
            (Function::ParseTime, [text, format, zone @ ..]) => {
                let format = format.read(Datum::to_text)?;
                let zone = zone_of(zone.first())?;
                text.read(|text| time::parse_formatted(text.to_text()?.trim(), &format, &zone)).map(Datum::Time)
            }
            (Function::FormatTime, [time, format, zone @ ..]) => {
                let format = format.read(Datum::to_text)?;
                let zone = zone_of(zone.first())?;
                self.built(time.read(|time| time::format_in(time.to_time()?, &format, &zone))?, Origin::Expression)
            }
            _ => Err(wrong_arguments(function)),
        }
    }

    fn built(&self, text: String, origin: Origin) -> Result<Datum<'a>, Reason> {
        self.spend(text.len())?;
        Ok(Datum::Text(Cow::Owned(text), origin))
    }

    fn whole_number(&self, operand: &Operand) -> Result<i64, Reason> {
        operand.read(|datum| datum.to_whole_number(self.marks))
    }

    // Not inlined, for the same reason as `of_several`.
    #[inline(never)]
    fn round(&self, number: &'a Node, decimals: Option<&'a Node>, rounding: Rounding) -> Result<Datum<'a>, Reason> {
        let decimals = match decimals {
            Some(decimals) => self.present(decimals)?.map(|decimals| self.whole_number(&decimals)).transpose()?,
            None => Some(0),
        };
        match self.fraction(number)?.zip(decimals) {
            Some((number, decimals)) => number.round(decimals, rounding).map(Datum::of_number),
            None => Ok(Datum::Null),
        }
    }

    /// As in the SQL standard, the places before the first character are empty, and count toward the length.
    fn substring(&self, text: &Operand, start: &Operand, length: Option<&Operand>) -> Result<Datum<'a>, Reason> {
        let start = self.whole_number(start)?;
        let end = match length {
            Some(length) => match self.whole_number(length)? {
                ..0 => return Err(length.blame(fault("is a negative length"))),
                length => start.saturating_add(length),
            },
            None => i64::MAX,
        };
        let characters_before = |place: i64| usize::try_from(place.saturating_sub(1)).unwrap_or_default();
        let whole = text.read(Datum::to_text)?;
        let part = whole.chars().take(characters_before(end)).skip(characters_before(start));
        self.built(part.collect(), text.datum.origin())
    }

    fn replace(&self, text: &Operand, old: &Operand, new: &Operand) -> Result<Datum<'a>, Reason> {
        let whole = text.read(Datum::to_text)?;
        let old = old.read(Datum::to_text)?;
        let new = new.read(Datum::to_text)?;
        let count = if old.is_empty() { 0 } else { whole.matches(&*old).count() };
        self.spend(count.saturating_mul(new.len()).saturating_add(whole.len()))?;
        Ok(Datum::Text(Cow::Owned(whole.replacen(&*old, &new, count)), text.datum.origin()))
    }

    fn split(&self, text: &Operand, separator: &Operand) -> Result<Datum<'a>, Reason> {
        let whole = text.read(Datum::to_text)?;
        let mark = separator.read(Datum::to_text)?;
        if mark.is_empty() {
            return Err(separator.blame(fault("is an empty separator")));
        }
        self.spend(whole.len() + whole.matches(&*mark).count() * size_of::<Value>())?;
        Ok(Datum::Other(Cow::Owned(Value::L(whole.split(&*mark).map(|part| Value::S(part.into())).collect()))))
    }

    /// Looks for a member of a list or a set as `=` would, and otherwise for a part of text.
    fn contains(&self, whole: &Operand, part: &Operand) -> Result<bool, Reason> {
        let Datum::Other(container) = &whole.datum else {
            return Ok(whole.read(Datum::to_text)?.contains(&*part.read(Datum::to_text)?));
        };
        let members: Box<dyn Iterator<Item = Cow<Value>>> = match &**container {
            Value::L(list) => Box::new(list.iter().map(Cow::Borrowed)),
            Value::Ss(set) => Box::new(set.iter().map(|text| Value::S(text.into())).map(Cow::Owned)),
            Value::Ns(set) => Box::new(set.iter().cloned().map(Value::N).map(Cow::Owned)),
            Value::Bs(set) => Box::new(set.iter().cloned().map(Value::B).map(Cow::Owned)),
            _ => return Err(whole.blame(whole.datum.misfit("text, a list or a set"))),
        };
        // A member that cannot be compared with the part is simply another value.
        let is_part = |member: Operand| self.compare(&member, Comparison::Equal, part) == Ok(Some(true));
        Ok(members.map(|member| Operand { node: whole.node, datum: Datum::of_value(member) }).any(is_part))
    }
}

/// Cannot occur for an expression that has passed its check.
fn wrong_arguments(function: Function) -> Reason {
    fault(format!("{} has the wrong number of arguments", function.name()))
}

fn length(datum: &Datum) -> Result<usize, Reason> {
    let Datum::Other(value) = datum else { return Ok(datum.to_text()?.chars().count()) };
    Ok(match &**value {
        Value::L(list) => list.len(),
        Value::M(map) => map.len(),
        Value::Ss(set) => set.len(),
        Value::Ns(set) => set.len(),
        Value::Bs(set) => set.len(),
        binary => binary.size(),
    })
}

/// What is hashed: a binary's own bytes, or else the value's text in UTF-8.
fn bytes<'d>(datum: &'d Datum) -> Result<Cow<'d, [u8]>, Reason> {
    if let Datum::Other(value) = datum
        && let Value::B(binary) = &**value
    {
        return Ok(Cow::Borrowed(&binary.0));
    }
    Ok(match datum.to_text()? {
        Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
        Cow::Owned(text) => Cow::Owned(text.into_bytes()),
    })
}

/// Applications compute this too, by the formula in the manual, so it never changes.
fn shard(bytes: &[u8], count: i64) -> i64 {
    let [a, b, c, d, ..]: [u8; 32] = Sha256::digest(bytes).into();
    i64::from(u32::from_be_bytes([a, b, c, d])) % count
}

fn zone_of(name: Option<&Operand>) -> Result<TimeZone, Reason> {
    name.map_or(Ok(TimeZone::UTC), |name| name.read(|name| time::zone_named(&name.to_text()?)))
}
