//! How many items a brake lets through.

use std::fmt;
use std::str::FromStr;

const MILLIONTHS_A_PERCENT: f64 = 10_000.0;

/// A number of items, written as `500`, or a share of them, written as `10%` or `0.5%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance(Amount);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Amount {
    Items(u64),
    Millionths(u32),
}

impl Allowance {
    /// How many items it allows out of `total`.
    pub(crate) fn of(self, total: u64) -> u64 {
        match self.0 {
            Amount::Items(count) => count,
            Amount::Millionths(share) => (u128::from(total) * u128::from(share) / 1_000_000) as u64,
        }
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = match text.strip_suffix('%') {
            Some(percent) => {
                let percent = percent.parse::<f64>().ok().filter(|percent| (0.0..=100.0).contains(percent));
                percent.map(|percent| Amount::Millionths((percent * MILLIONTHS_A_PERCENT).round() as u32))
            }
            None => text.parse().ok().map(Amount::Items),
        };
        amount.map(Self).ok_or_else(|| "expected a number of items such as 500, or a share up to 100%".to_owned())
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Amount::Items(count) => write!(out, "{count}"),
            Amount::Millionths(share) => write!(out, "{}%", f64::from(share) / MILLIONTHS_A_PERCENT),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Allowance;

    #[test]
    fn a_count_or_a_share_is_read_and_spelled_back() {
        for (text, allowed) in [("0", 0), ("500", 500), ("10%", 199), ("0.05%", 0), ("0.1%", 1), ("100%", 1999)] {
            let allowance: Allowance = text.parse().unwrap();
            assert_eq!((allowance.of(1999), allowance.to_string().as_str()), (allowed, text));
        }
        for text in ["", "%", "-1", "-1%", "101%", "NaN%", "1.5", "1,000"] {
            assert!(text.parse::<Allowance>().is_err(), "{text}");
        }
    }
}
