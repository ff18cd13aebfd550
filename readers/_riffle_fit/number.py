"""Decimal numbers, kept as text so that none passes through a float."""

from __future__ import annotations

import re
from typing import NamedTuple

from .error import FitError

_MAX_DIGITS = 38
_POWERS = range(-130, 126)
_NUMBER = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]{1,100}))?")


class Number(NamedTuple):
    """A number that DynamoDB can hold exactly. Equal numbers are equal tuples."""

    sign: str
    # From the first digit that is not zero to the last. Zero has none.
    digits: str
    # The powers of ten of the first and the last of those digits.
    high: int
    low: int

    @classmethod
    def parse(cls, text: str) -> Number:
        match = _NUMBER.fullmatch(text)
        if not match:
            raise FitError("holds a number that is not a finite decimal")
        sign, whole, fraction, exponent = match.groups("")
        from_first = (whole + fraction).lstrip("0")
        digits = from_first.rstrip("0")
        if not digits:
            return cls("", "", 0, 0)
        high = int(exponent or 0) + len(from_first) - len(fraction) - 1
        if high not in _POWERS:
            raise FitError("holds a number outside DynamoDB's range of 1E-130 to just under 1E+126")
        if len(digits) > _MAX_DIGITS:
            raise FitError(f"holds a number of {len(digits)} significant digits, and DynamoDB keeps {_MAX_DIGITS}")
        return cls(sign.lstrip("+"), digits, high, high - len(digits) + 1)

    def canonical(self) -> str:
        """The one spelling that equal numbers share: plain decimal, as DynamoDB returns it."""
        sign, digits, high, low = self
        if not digits:
            return "0"
        if low >= 0:
            return sign + digits + "0" * low
        if high >= 0:
            return f"{sign}{digits[: high + 1]}.{digits[high + 1 :]}"
        return f"{sign}0.{'0' * (-high - 1)}{digits}"

    def size(self) -> int:
        """DynamoDB stores digits in pairs counted from the point, after one byte of exponent."""
        if not self.digits:
            return 1
        pairs = self.high // 2 - self.low // 2 + 1
        return 1 + pairs + len(self.sign)
