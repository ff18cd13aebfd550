//! The dates, times and decimals that Parquet and Debezium store as integers, with a schema to say what they mean.

use compact_str::ToCompactString;
use num_bigint::BigInt;

use crate::error::{Reason, RejectCode};
use crate::model::{Number, Value};
use crate::settings::time::after_epoch;

/// Lengths of time, in nanoseconds.
pub(super) const MICRO: i128 = 1000;
pub(super) const MILLI: i128 = 1_000_000;
const SECOND: i128 = 1_000_000_000;
pub(super) const DAY: i128 = 86_400 * SECOND;

/// What a schema says of a column's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Plain,
    Text,
    Unsigned,
    Decimal {
        scale: i32,
    },
    Date,
    /// A time of day. `unit` is the number of nanoseconds in one step of the stored integer.
    Time {
        unit: i128,
    },
    Timestamp {
        unit: i128,
        is_utc: bool,
    },
    Uuid,
    Half,
}

pub(super) fn integer(number: i128, meaning: Meaning) -> Result<Value, Reason> {
    Ok(match meaning {
        Meaning::Decimal { scale } => Value::N(Number::scaled(number, -i64::from(scale))?),
        Meaning::Date => Value::S(after_epoch(number * DAY)?.date().to_string().into()),
        Meaning::Time { unit } if (0..DAY).contains(&(number * unit)) => {
            Value::S(after_epoch(number * unit)?.time().to_string().into())
        }
        Meaning::Time { .. } => return Err(RejectCode::InvalidValue.because("is a time outside the day")),
        Meaning::Timestamp { unit, is_utc } => {
            Value::S(format!("{}{}", after_epoch(number * unit)?, if is_utc { "Z" } else { "" }).into())
        }
        _ => Value::N(Number::parse(&number.to_compact_string())?),
    })
}

/// Reads a decimal from the bytes of its unscaled integer, which is signed and big-endian.
pub(super) fn decimal(unscaled: &[u8], scale: i32) -> Result<Value, Reason> {
    const LONGEST: usize = 64;
    if unscaled.len() > LONGEST {
        return Err(RejectCode::NumberOutOfRange.because("is too long a decimal"));
    }
    Number::scaled(BigInt::from_signed_bytes_be(unscaled), -i64::from(scale)).map(Value::N)
}
