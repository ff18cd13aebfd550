//! Exact arithmetic. A quotient is kept as a fraction until it must be a number, so that `round(a / b)` rounds once.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Signed, Zero};

use super::fault::fault;
use crate::error::Reason;
use crate::model::Number;
use crate::settings::expression::Operator;

/// The most bits in either half of a fraction, which is about 1,200 digits.
const MAX_BITS: u64 = 4096;
/// No number of DynamoDB's has a digit further from the point than this.
const FURTHEST_DIGIT: i64 = 170;

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfAwayFromZero,
    Floor,
    Ceiling,
}

pub(super) struct Fraction {
    numerator: BigDecimal,
    /// `None` stands for 1, as it mostly is.
    denominator: Option<BigDecimal>,
}

impl From<BigDecimal> for Fraction {
    fn from(numerator: BigDecimal) -> Self {
        Self { numerator, denominator: None }
    }
}

/// One step, whose result must be a number that DynamoDB can hold exactly.
pub(super) fn exact_step(left: &BigDecimal, operator: Operator, right: &BigDecimal) -> Result<BigDecimal, Reason> {
    match operator {
        Operator::Add => storable(left + right),
        Operator::Subtract => storable(left - right),
        Operator::Multiply => storable(left * right),
        Operator::Divide | Operator::Remainder => {
            Fraction::from(left.clone()).apply(operator, right.clone().into())?.exact()
        }
    }
}

impl Fraction {
    pub(super) fn apply(self, operator: Operator, other: Self) -> Result<Self, Reason> {
        if matches!(operator, Operator::Divide | Operator::Remainder) && other.numerator.is_zero() {
            return Err(fault("it divides by zero"));
        }
        let common = match (&self.denominator, &other.denominator) {
            (Some(own), other) => Some(times(own.clone(), other)),
            (None, other) => other.clone(),
        };
        let on_common = |own: Self, other: Self| {
            (times(own.numerator, &other.denominator), times(other.numerator, &own.denominator))
        };
        let (numerator, denominator) = match operator {
            Operator::Multiply => (self.numerator * other.numerator, common),
            _ => match (operator, on_common(self, other)) {
                (Operator::Add, (left, right)) => (left + right, common),
                (Operator::Subtract, (left, right)) => (left - right, common),
                (Operator::Remainder, (left, right)) => (left % right, common),
                (_, (left, right)) => (left, Some(right)),
            },
        };
        if std::iter::once(&numerator).chain(&denominator).any(|half| !is_within(half, MAX_BITS, MAX_BITS as i64)) {
            return Err(fault("a result has far more digits than DynamoDB keeps"));
        }
        Ok(Self { numerator, denominator })
    }

    /// Fails unless DynamoDB can hold the value exactly.
    fn exact(self) -> Result<BigDecimal, Reason> {
        let Some(denominator) = &self.denominator else { return storable(self.numerator) };
        // The quotient gets over 38 digits. If a remainder is still left, the quotient is too long or never ends.
        let (divisor, divisor_scale) = denominator.as_bigint_and_scale();
        let decimals = 40 + divisor.bits() as i64 / 3 + self.numerator.fractional_digit_count() - divisor_scale;
        let (dividend, divisor) = self.into_whole_numbers(decimals);
        if !(&dividend % &divisor).is_zero() {
            return Err(fault("a quotient does not end within 38 digits; put round() around it"));
        }
        storable(BigDecimal::new(dividend / divisor, decimals))
    }

    pub(super) fn round(self, decimals: i64, rounding: Rounding) -> Result<BigDecimal, Reason> {
        let decimals = decimals.clamp(-FURTHEST_DIGIT, FURTHEST_DIGIT);
        let (dividend, divisor) = self.into_whole_numbers(decimals);
        let remainder = &dividend % &divisor;
        let sign = remainder.signum() * divisor.signum();
        let moves_away_from_zero = match rounding {
            Rounding::HalfAwayFromZero => remainder.abs() * 2 >= divisor.abs(),
            Rounding::Floor => sign.is_negative(),
            Rounding::Ceiling => sign.is_positive(),
        };
        let truncated = dividend / divisor;
        storable(BigDecimal::new(if moves_away_from_zero { truncated + sign } else { truncated }, decimals))
    }

    /// A dividend and a divisor whose quotient is the fraction's value times ten to the power of `decimals`.
    fn into_whole_numbers(self, decimals: i64) -> (BigInt, BigInt) {
        let (dividend, dividend_scale) = self.numerator.into_bigint_and_scale();
        let (divisor, divisor_scale) = self.denominator.unwrap_or_else(|| 1.into()).into_bigint_and_scale();
        let shift = decimals + divisor_scale - dividend_scale;
        let power = BigInt::from(10).pow(shift.unsigned_abs() as u32);
        if shift < 0 { (dividend, divisor * power) } else { (dividend * power, divisor) }
    }
}

fn times(number: BigDecimal, factor: &Option<BigDecimal>) -> BigDecimal {
    match factor {
        Some(factor) => number * factor,
        None => number,
    }
}

fn is_within(number: &BigDecimal, bits: u64, scale: i64) -> bool {
    let (digits, own_scale) = number.as_bigint_and_scale();
    digits.bits() <= bits && own_scale.abs() <= scale
}

fn storable(number: BigDecimal) -> Result<BigDecimal, Reason> {
    // Within these bounds a number has at most 38 digits and lies in DynamoDB's range, so it need not be spelled out.
    if is_within(&number, 126, 80) {
        return Ok(number);
    }
    Number::from_decimal(&number).map(|number| number.to_decimal()).map_err(|why| why.prefixed("a result"))
}
