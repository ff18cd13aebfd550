"""The writer's one error."""

from __future__ import annotations


class FitError(Exception):
    """The item was refused, and nothing was stored for it. boto3's own errors pass through as they are."""


def about(name: object, error: Exception) -> FitError:
    """Makes a sentence of an error that says what is wrong with an attribute."""
    return FitError(f"attribute {name!r} {error}")
