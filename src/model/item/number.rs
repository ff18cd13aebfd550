//! Decimal numbers, kept as text so that none passes through a float.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use serde::Serialize;

use super::text::Text;
use crate::error::{Reason, RejectCode};

const MAX_DIGITS: i64 = 38;
const POWERS: std::ops::RangeInclusive<i64> = -130..=125;
/// A longer spelling can only be padded with zeros. It is shortened, to save bytes on the wire.
const MAX_TEXT_BYTES: usize = 48;

/// A number that DynamoDB can hold exactly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Number(Text);

/// The part of a nonzero number that its value depends on.
struct Significant<'a> {
    sign: &'static str,
    /// From the first nonzero digit to the last, perhaps with the point among them.
    text: &'a str,
    /// The powers of ten of the first and the last of those digits.
    high: i64,
    low: i64,
}

impl Number {
    /// The error completes a sentence about the value.
    pub(crate) fn parse(text: &str) -> Result<Self, Reason> {
        let Some(number) = significant(text)? else {
            // DynamoDB rejects some spellings of zero, such as 0e126.
            let odd = text.len() > MAX_TEXT_BYTES || text.contains(['e', 'E']);
            return Ok(Self(if odd { "0" } else { text }.into()));
        };
        if !POWERS.contains(&number.high) {
            return Err(RejectCode::NumberOutOfRange
                .because("is a number outside DynamoDB's range of 1E-130 to just under 1E+126"));
        }
        let digits = number.high - number.low + 1;
        if digits > MAX_DIGITS {
            return Err(RejectCode::NumberOutOfRange
                .because(format!("is a number of {digits} significant digits, and DynamoDB keeps {MAX_DIGITS}")));
        }
        if text.len() > MAX_TEXT_BYTES {
            return Ok(Self(format!("{}{}E{}", number.sign, number.digits(), number.low).into()));
        }
        Ok(Self(text.into()))
    }

    /// The shortest decimal that reads back as this float, at the float's own width.
    pub(crate) fn from_float(float: impl std::fmt::Debug) -> Result<Self, Reason> {
        match format!("{float:?}").as_str() {
            odd @ ("NaN" | "inf" | "-inf") => {
                Err(RejectCode::NumberOutOfRange.because(format!("is {odd}, which DynamoDB's numbers cannot be")))
            }
            text => Self::in_plain_decimal(text),
        }
    }

    /// A whole number times a power of ten.
    pub(crate) fn scaled(digits: impl std::fmt::Display, exponent: i64) -> Result<Self, Reason> {
        Self::in_plain_decimal(&format!("{digits}E{exponent}"))
    }

    fn in_plain_decimal(text: &str) -> Result<Self, Reason> {
        Self::parse(&Self::parse(text)?.canonical().0)
    }

    /// Spells a computed number in plain decimal, however long, because an expression may join or hash its text.
    pub(crate) fn from_decimal(decimal: &BigDecimal) -> Result<Self, Reason> {
        let (digits, scale) = decimal.as_bigint_and_scale();
        match i64::try_from(digits.as_ref()) {
            Ok(whole) if scale == 0 => Ok(Self(whole.to_string().into())),
            _ => Ok(Self::parse(&format!("{digits}E{}", -scale))?.canonical()),
        }
    }

    /// Reads a short number of plain digits, such as `19.90`, with no allocation. `None` for any other text.
    pub(crate) fn plain_decimal(text: &str) -> Option<BigDecimal> {
        const MOST_BYTES: usize = 18;
        if text.len() > MOST_BYTES || !text.as_bytes().first()?.is_ascii_digit() {
            return None;
        }
        let mut digits = 0_i64;
        let mut decimals = None;
        for byte in text.bytes() {
            match (byte, decimals) {
                (b'0'..=b'9', _) => {
                    digits = digits * 10 + i64::from(byte - b'0');
                    decimals = decimals.map(|count| count + 1);
                }
                (b'.', None) => decimals = Some(0),
                _ => return None,
            }
        }
        Some(BigDecimal::new(digits.into(), decimals.unwrap_or_default()))
    }

    pub(crate) fn to_decimal(&self) -> BigDecimal {
        let Ok(Some(number)) = significant(&self.0) else { return BigDecimal::default() };
        // 38 digits fit into 127 bits.
        let digits = number.text.bytes().filter(u8::is_ascii_digit);
        let magnitude = digits.fold(0_i128, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        BigDecimal::new(if number.sign.is_empty() { magnitude } else { -magnitude }.into(), -number.low)
    }

    /// A placeholder, in a reject's original, for a value that cannot be stored. It is not a valid number, so the
    /// reject is rejected again until it is corrected.
    pub(crate) fn placeholder(description: &str) -> Self {
        Self(format!("<{description}>").into())
    }

    pub(crate) fn as_text(&self) -> &str {
        &self.0
    }

    pub(crate) fn into_text(self) -> String {
        self.0.into()
    }

    /// The one spelling that equal numbers share: plain decimal, as DynamoDB returns it.
    pub(crate) fn canonical(&self) -> Self {
        let Ok(Some(number)) = significant(&self.0) else {
            return Self("0".into());
        };
        let zeros = |count: i64| "0".repeat(count.unsigned_abs() as usize);
        let mut digits = number.digits();
        if number.low >= 0 {
            digits += &zeros(number.low);
        } else if number.high >= 0 {
            digits.insert(number.high as usize + 1, '.');
        } else {
            digits = format!("0.{}{digits}", zeros(number.high + 1));
        }
        digits.insert_str(0, number.sign);
        Self(digits.into())
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let parts = |number: &Self| match significant(&number.0) {
            Ok(Some(it)) => (if it.sign.is_empty() { 1 } else { -1 }, (it.high, it.digits())),
            _ => (0, Default::default()),
        };
        let (sign, magnitude) = parts(self);
        let (other_sign, other_magnitude) = parts(other);
        let by_magnitude = magnitude.cmp(&other_magnitude);
        sign.cmp(&other_sign).then(if sign < 0 { by_magnitude.reverse() } else { by_magnitude })
    }

    /// DynamoDB stores digits in pairs counted from the point, after one byte of exponent.
    pub(crate) fn size(&self) -> usize {
        let Ok(Some(number)) = significant(&self.0) else {
            return 1;
        };
        let pairs = number.high.div_euclid(2) - number.low.div_euclid(2) + 1;
        1 + pairs as usize + number.sign.len()
    }
}

impl From<usize> for Number {
    fn from(count: usize) -> Self {
        Self(count.to_string().into())
    }
}

impl Significant<'_> {
    fn digits(&self) -> String {
        self.text.replace('.', "")
    }
}

/// Finds a number's significant digits. It gives `None` for zero.
fn significant(text: &str) -> Result<Option<Significant<'_>>, Reason> {
    let (negative, unsigned) = split_sign(text);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let Some(exponent) = exponent_of(rest).filter(|_| !whole.is_empty() || !fraction.is_empty()) else {
        return Err(RejectCode::WrongType.because("is not a number"));
    };
    let mantissa = &unsigned[..unsigned.len() - rest.len()];
    let nonzero = |digit| (b'1'..=b'9').contains(&digit);
    let Some(first) = mantissa.bytes().position(nonzero) else { return Ok(None) };
    let last = mantissa.bytes().rposition(nonzero).unwrap_or(first);
    let power = |index: usize| exponent + whole.len() as i64 - index as i64 - i64::from(index < whole.len());
    Ok(Some(Significant {
        sign: if negative { "-" } else { "" },
        text: &mantissa[first..=last],
        high: power(first),
        low: power(last),
    }))
}

/// Reads what follows a number's digits, such as `E-3`, or nothing. `None` if that is no exponent.
fn exponent_of(text: &str) -> Option<i64> {
    if text.is_empty() {
        return Some(0);
    }
    let (negative, unsigned) = split_sign(text.strip_prefix(['e', 'E'])?);
    let (digits, rest) = split_digits(unsigned);
    if digits.is_empty() || !rest.is_empty() {
        return None;
    }
    // An exponent too long to parse is far out of range either way.
    let magnitude = i64::from(digits.parse().unwrap_or(i32::MAX));
    Some(if negative { -magnitude } else { magnitude })
}

/// Splits `text` into its leading digits and what follows them.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn sizes_match_those_measured_on_dynamodb() {
        let sizes: [(usize, &[&str]); 6] = [
            (1, &["0", "-0"]),
            (2, &["12", "100", "0.15", "1E125"]),
            (3, &["123", "1010", "1.5", "-42"]),
            (4, &["100.5", "123456"]),
            (5, &["3.14159"]),
            (20, &["12345678901234567890123456789012345678"]),
        ];
        for (size, texts) in sizes {
            for text in texts {
                assert_eq!(number(text).size(), size, "{text}");
            }
        }
    }

    #[test]
    fn equal_values_share_one_spelling() {
        let spellings: [(&str, &[&str]); 5] = [
            ("7", &["7", "7.0", "007", "+7", "0.7e1", "70E-1", "7."]),
            ("0", &["0", "-0", "0.00", "0e126"]),
            ("-0.0125", &["-.0125", "-1.25e-2"]),
            ("1200", &["12e2", "1200.00"]),
            ("10.01", &["010.010", "1001e-2"]),
        ];
        for (canonical, texts) in spellings {
            for text in texts {
                assert_eq!(number(text).canonical().into_text(), canonical, "{text}");
            }
        }
    }

    #[test]
    fn digits_are_kept_as_written() {
        for text in ["3804086584686624768", "33.10318374633789", "1.10", "1E5", "1E-130", "9.9E125"] {
            assert_eq!(number(text).into_text(), text);
        }
    }

    #[test]
    fn long_padding_is_dropped_without_changing_the_value() {
        assert_eq!(number(&format!("-1.5{}", "0".repeat(1000))).into_text(), "-15E-1");
        assert_eq!(number(&format!("25{}", "0".repeat(100))).into_text(), "25E100");
    }

    #[test]
    fn what_dynamodb_cannot_hold_is_refused() {
        for text in ["", "-", ".", "e5", "1e", "1e+", "NaN", "Infinity", " 1", "1 ", "6,718", "1.2.3", "--1", "٣"] {
            assert_eq!(Number::parse(text).unwrap_err().to_string(), "is not a number", "{text}");
        }
        for text in ["1E126", "1E-131", "1e99999999999999999999", "1e-99999999999999999999"] {
            assert!(Number::parse(text).unwrap_err().to_string().contains("range"), "{text}");
        }
        assert!(Number::parse(&"1".repeat(39)).unwrap_err().to_string().contains("39 significant digits"));
    }
}
