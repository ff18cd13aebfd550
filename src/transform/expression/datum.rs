//! A value while an expression is evaluated, and how it is read as each type. An error completes a sentence about it.

use std::borrow::Cow;

use bigdecimal::{BigDecimal, One, RoundingMode, ToPrimitive, Zero};
use jiff::civil::DateTime;

use super::fault::fault;
use crate::error::Reason;
use crate::model::{Number, Value};
use crate::settings::expression::{Constant, Type};
use crate::settings::{Marks, boolean, time};

// An 8-byte discriminant keeps every variant's fields aligned, which makes a datum quicker to move.
#[repr(u64)]
pub(super) enum Datum<'a> {
    Null,
    Boolean(bool),
    Number(Cow<'a, BigDecimal>),
    Text(Cow<'a, str>, Origin),
    Time(DateTime),
    /// A binary, a list, a map or a set.
    Other(Cow<'a, Value>),
}

/// Where text comes from. Only the file's is read with `--decimal` and `--thousands`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Expression,
    File,
}

impl<'a> Datum<'a> {
    pub(super) fn of_constant(constant: &'a Constant) -> Self {
        match constant {
            Constant::Null => Self::Null,
            Constant::Boolean(truth) => Self::Boolean(*truth),
            Constant::Number(number) => Self::Number(Cow::Borrowed(number)),
            Constant::Text(text) => Self::Text(Cow::Borrowed(text), Origin::Expression),
            Constant::Time(time) => Self::Time(*time),
        }
    }

    #[inline]
    pub(super) fn of_value(value: Cow<'a, Value>) -> Self {
        match value {
            Cow::Borrowed(Value::S(text)) if !text.is_empty() => Self::Text(Cow::Borrowed(text), Origin::File),
            _ => Self::of_other_value(value),
        }
    }

    /// Converts every value but a record's own text. It is a separate function so that `of_value` can be inlined.
    #[inline(never)]
    fn of_other_value(value: Cow<'a, Value>) -> Self {
        match value {
            _ if value.is_empty_or_null() => Self::Null,
            Cow::Owned(Value::S(text)) => Self::Text(Cow::Owned(text.into()), Origin::File),
            _ => match &*value {
                Value::N(number) => Self::of_number(number.to_decimal()),
                Value::Bool(truth) => Self::Boolean(*truth),
                _ => Self::Other(value),
            },
        }
    }

    pub(super) fn of_number(number: impl Into<BigDecimal>) -> Self {
        Self::Number(Cow::Owned(number.into()))
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(super) fn kind(&self) -> Type {
        match self {
            Self::Boolean(_) => Type::Boolean,
            Self::Number(_) => Type::Number,
            Self::Text(..) => Type::Text,
            Self::Time(_) => Type::Time,
            Self::Null | Self::Other(_) => Type::Any,
        }
    }

    pub(super) fn origin(&self) -> Origin {
        if let Self::Text(_, origin) = self { *origin } else { Origin::Expression }
    }

    pub(super) fn into_value(self) -> Result<Value, Reason> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Boolean(truth) => Value::Bool(truth),
            Self::Number(number) => Value::N(Number::from_decimal(&number)?),
            Self::Text(text, _) => Value::S(text.into_owned().into()),
            Self::Time(time) => Value::S(iso(time).into()),
            Self::Other(value) => value.into_owned(),
        })
    }

    pub(super) fn misfit(&self, wanted: &str) -> Reason {
        let own = match self {
            Self::Other(value) => format!("of type {}", value.type_name()),
            _ => self.kind().described().to_owned(),
        };
        fault(format!("is {own}, and not {wanted}"))
    }

    pub(super) fn to_boolean(&self) -> Result<bool, Reason> {
        match self {
            Self::Boolean(truth) => Ok(*truth),
            Self::Text(text, _) => boolean(text),
            Self::Number(number) if number.is_zero() || number.is_one() => Ok(number.is_one()),
            _ => Err(self.misfit("true or false")),
        }
    }

    pub(super) fn to_number(&self, marks: Marks) -> Result<Cow<'_, BigDecimal>, Reason> {
        match self {
            Self::Number(number) => Ok(Cow::Borrowed(number)),
            Self::Text(text, Origin::File) => marks.decimal(text).map(Cow::Owned),
            Self::Text(text, Origin::Expression) => Marks::default().decimal(text).map(Cow::Owned),
            _ => Err(self.misfit("a number")),
        }
    }

    pub(super) fn to_whole_number(&self, marks: Marks) -> Result<i64, Reason> {
        let number = self.to_number(marks)?;
        number.to_i64().filter(|_| number.is_integer()).ok_or_else(|| fault("is not a whole number of up to 18 digits"))
    }

    /// A number is spelled in plain decimal, as in a template.
    pub(super) fn to_text(&self) -> Result<Cow<'_, str>, Reason> {
        match self {
            Self::Text(text, _) => Ok(Cow::Borrowed(text)),
            Self::Boolean(truth) => Ok(Cow::Owned(truth.to_string())),
            Self::Number(number) => Ok(Cow::Owned(Number::from_decimal(number)?.into_text())),
            Self::Time(time) => Ok(Cow::Owned(iso(*time))),
            Self::Null | Self::Other(_) => Err(self.misfit("text")),
        }
    }

    pub(super) fn to_time(&self) -> Result<DateTime, Reason> {
        match self {
            Self::Time(time) => Ok(*time),
            Self::Number(seconds) => plausible_time(seconds),
            Self::Text(text, _) if text.trim().bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {
                plausible_time(&Marks::default().decimal(text)?)
            }
            Self::Text(text, _) => {
                time::parse_iso(text.trim()).map_err(|why| why.suffixed("; parse_time reads other forms"))
            }
            _ => Err(self.misfit("a time")),
        }
    }
}

fn iso(time: DateTime) -> String {
    format!("{time}Z")
}

/// Reads a file's number as a time. With fewer digits it could be a date such as 20270131, and with more it would be
/// milliseconds.
fn plausible_time(seconds: &BigDecimal) -> Result<DateTime, Reason> {
    match seconds.to_i64() {
        Some(100_000_000..10_000_000_000) => time_after_epoch(seconds),
        _ => Err(fault(
            "is not seconds since 1970, which have 9 or 10 digits; divide milliseconds by 1000, or use parse_time",
        )),
    }
}

pub(super) fn time_after_epoch(seconds: &BigDecimal) -> Result<DateTime, Reason> {
    let (nanoseconds, _) = seconds.with_scale_round(9, RoundingMode::Floor).into_bigint_and_scale();
    time::after_epoch(nanoseconds.to_i128().unwrap_or(i128::MAX))
}
