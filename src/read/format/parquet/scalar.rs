//! One Parquet value as DynamoDB's, with nothing rounded.

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::ColumnDescriptor;

use crate::error::{Reason, RejectCode};
use crate::model::{Binary, Number, Text, Value};
use crate::read::format::meaning::{DAY, MICRO, MILLI, Meaning, decimal, integer};

impl Meaning {
    pub(super) fn of(column: &ColumnDescriptor) -> Self {
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLI,
            TimeUnit::MICROS => MICRO,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Time(time)), _) => Self::Time { unit: nanoseconds(&time.unit) },
            (Some(LogicalType::Timestamp(time)), _) => {
                Self::Timestamp { unit: nanoseconds(&time.unit), is_utc: time.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Float16), _) => Self::Half,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Self::Text,
            (_, ConvertedType::UINT_8 | ConvertedType::UINT_16 | ConvertedType::UINT_32 | ConvertedType::UINT_64) => {
                Self::Unsigned
            }
            (_, ConvertedType::DECIMAL) => Self::Decimal { scale: column.type_scale() },
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::TIME_MILLIS) => Self::Time { unit: MILLI },
            (_, ConvertedType::TIME_MICROS) => Self::Time { unit: MICRO },
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Timestamp { unit: MILLI, is_utc: true },
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Timestamp { unit: MICRO, is_utc: true },
            _ => Self::Plain,
        }
    }
}

pub(super) trait Scalar {
    /// The error completes a sentence about the value.
    fn to_value(&self, meaning: Meaning) -> Result<Value, Reason>;
}

impl Scalar for bool {
    fn to_value(&self, _: Meaning) -> Result<Value, Reason> {
        Ok(Value::Bool(*self))
    }
}

impl Scalar for i32 {
    fn to_value(&self, meaning: Meaning) -> Result<Value, Reason> {
        integer(if meaning == Meaning::Unsigned { self.cast_unsigned().into() } else { (*self).into() }, meaning)
    }
}

impl Scalar for i64 {
    fn to_value(&self, meaning: Meaning) -> Result<Value, Reason> {
        integer(if meaning == Meaning::Unsigned { self.cast_unsigned().into() } else { (*self).into() }, meaning)
    }
}

/// An INT96 timestamp is a Julian day and the nanoseconds into it, with no time zone.
impl Scalar for Int96 {
    fn to_value(&self, _: Meaning) -> Result<Value, Reason> {
        const JULIAN_1970: i128 = 2_440_588;
        let word = |place: usize| self.data().get(place).copied().unwrap_or_default();
        let nanoseconds = (i128::from(word(1).cast_signed()) << 32) + i128::from(word(0));
        let days = i128::from(word(2).cast_signed()) - JULIAN_1970;
        integer(days * DAY + nanoseconds, Meaning::Timestamp { unit: 1, is_utc: false })
    }
}

impl Scalar for f32 {
    fn to_value(&self, _: Meaning) -> Result<Value, Reason> {
        Number::from_float(self).map(Value::N)
    }
}

impl Scalar for f64 {
    fn to_value(&self, _: Meaning) -> Result<Value, Reason> {
        Number::from_float(self).map(Value::N)
    }
}

impl Scalar for ByteArray {
    fn to_value(&self, meaning: Meaning) -> Result<Value, Reason> {
        match (meaning, self.data()) {
            (Meaning::Text, bytes) => {
                Text::from_utf8(bytes).map(Value::S).map_err(|_| RejectCode::InvalidValue.because("is not valid UTF-8"))
            }
            (Meaning::Decimal { scale }, bytes) => decimal(bytes, scale),
            (Meaning::Uuid, bytes) => uuid::Uuid::from_slice(bytes)
                .map(|id| Value::S(id.to_string().into()))
                .map_err(|_| RejectCode::InvalidValue.because("is no UUID")),
            (Meaning::Half, &[low, high]) => half(f16::from_le_bytes([low, high])),
            (_, bytes) => Ok(Value::B(Binary(bytes.to_vec().into()))),
        }
    }
}

impl Scalar for FixedLenByteArray {
    fn to_value(&self, meaning: Meaning) -> Result<Value, Reason> {
        ByteArray::to_value(self, meaning)
    }
}

/// Pads a UTC timestamp to nine decimals, so that it sorts correctly as text. Otherwise `00Z` would come after
/// `00.5Z`.
pub(super) fn with_all_decimals(timestamp: Value) -> Value {
    let Value::S(text) = &timestamp else { return timestamp };
    let time = text.trim_end_matches('Z');
    let (seconds, decimals) = time.split_once('.').unwrap_or((time, ""));
    Value::S(format!("{seconds}.{decimals:0<9}Z").into())
}

/// Converts a 16-bit float, with the fewest digits that read back as the same float.
fn half(float: f16) -> Result<Value, Reason> {
    let rounded = (0..5).filter_map(|decimals| format!("{:.decimals$e}", float.to_f64()).parse::<f64>().ok());
    let shortest = rounded.into_iter().find(|short| f16::from_f64(*short) == float);
    Number::from_float(shortest.unwrap_or(float.to_f64())).map(Value::N)
}
