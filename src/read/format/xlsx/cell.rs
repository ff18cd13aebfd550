//! One cell as a value: what the sheet holds, and not how it is shown.

use calamine::{DataRef, ExcelDateTime};
use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::error::{Reason, RejectCode};
use crate::model::{Number, Value};

/// From 2^53 on, a workbook's floats cannot hold every whole number.
const LEAST_INEXACT: f64 = 9_007_199_254_740_992.0;

/// Converts a cell, or gives `None` for an empty one. `format` is the code of its number format.
pub(super) fn value_of(cell: &DataRef, format: &str) -> Option<Result<Value, Reason>> {
    let text = |text: &str| (!text.is_empty()).then(|| Ok(Value::S(text.into())));
    Some(match cell {
        DataRef::Empty => return None,
        DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => return text(own),
        DataRef::SharedString(shared) => return text(shared),
        DataRef::Bool(flag) => Ok(Value::Bool(*flag)),
        DataRef::Int(int) => Number::parse(&int.to_string()).map(Value::N),
        DataRef::Float(float) => number(*float, format),
        DataRef::DateTime(time) => moment(time, format).map(|text| Value::S(text.into())),
        DataRef::Error(error) => Err(RejectCode::InvalidValue.because(format!("holds the error {error}"))),
    })
}

fn number(float: f64, format: &str) -> Result<Value, Reason> {
    if let Some(code) = as_code(float, format) {
        Ok(Value::S(code.into()))
    } else if float.abs() >= LEAST_INEXACT && !format.contains("E+") {
        Err(RejectCode::NumberOutOfRange.because(format!(
            "is about {float:.2e}, and a workbook keeps only 15 digits of a number; format the cell as text and enter it again"
        )))
    } else {
        Number::from_float(float).map(Value::N)
    }
}

/// Gives a number as text with its leading zeros, if its format is one such as `00000` or `00000\-0000`. That is how
/// sheets keep postcodes.
fn as_code(float: f64, format: &str) -> Option<String> {
    let pattern = format.split(';').next().filter(|it| it.starts_with("00"))?.replace(['\\', '"'], "");
    let is_whole = float.fract() == 0.0 && (0.0..LEAST_INEXACT).contains(&float);
    if !is_whole || !pattern.bytes().all(|byte| b"0- ".contains(&byte)) {
        return None;
    }
    let digits = format!("{:0width$}", float as u64, width = pattern.matches('0').count().min(255));
    let mut digits = digits.chars().rev();
    let mut code: Vec<char> =
        pattern.chars().rev().filter_map(|it| if it == '0' { digits.next() } else { Some(it) }).collect();
    code.extend(digits);
    Some(code.into_iter().rev().collect())
}

fn moment(time: &ExcelDateTime, format: &str) -> Result<String, Reason> {
    const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
    let days = time.as_f64();
    let format = letters_of(format);
    if time.is_duration() && days.abs() < DAYS_TO_YEAR_10000 {
        return Ok(SignedDuration::from_millis((days * 86_400_000.0).round() as i64).to_string());
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let clock = jiff::civil::Time::new(hour as i8, minute as i8, second as i8, i32::from(milli) * 1_000_000).ok();
    let date = jiff::civil::Date::new(year as i16, month as i8, day as i8).ok();
    match (date, clock) {
        (_, Some(clock)) if (0.0..1.0).contains(&days) && !format.contains(['y', 'd']) => Ok(clock.to_string()),
        (Some(date), Some(clock)) if (0.0..DAYS_TO_YEAR_10000).contains(&days) && year >= 1900 => {
            let has_time = format.contains(['h', 's']) || clock != jiff::civil::Time::midnight();
            Ok(if has_time { DateTime::from_parts(date, clock).to_string() } else { date.to_string() })
        }
        _ => {
            Err(RejectCode::InvalidValue
                .because(format!("is formatted as a date, and day {days} of a workbook is none")))
        }
    }
}

/// The letters of a number format, without its literal text: what is in quotes or brackets, or after a backslash.
fn letters_of(format: &str) -> String {
    let unquoted = format.split('"').step_by(2).flat_map(|piece| piece.split(['[', ']']).step_by(2));
    let unescaped = |piece: &str| {
        piece.split('\\').enumerate().flat_map(|(place, it)| it.chars().skip(place.min(1))).collect::<String>()
    };
    unquoted.map(unescaped).collect::<String>().to_lowercase()
}

/// Whether a number has 16 digits and ends in 0. Excel zeroes the digits past the 15th, which often damages card
/// numbers.
pub(super) fn may_have_lost_digits(value: &Value) -> bool {
    let is_long =
        |text: String| text.len() == 16 && text.ends_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    matches!(value, Value::N(number) if is_long(number.clone().into_text()))
}

/// A header's cell as a column's name. It need not be text: it may be a year or a date.
pub(super) fn as_name(cell: &Option<Result<Value, Reason>>) -> String {
    match cell {
        Some(Ok(Value::S(text))) => text.trim().to_owned(),
        Some(Ok(Value::N(number))) => number.clone().into_text(),
        Some(Ok(Value::Bool(flag))) => flag.to_string(),
        _ => String::new(),
    }
}
