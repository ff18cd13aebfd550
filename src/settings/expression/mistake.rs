//! A mistake in an expression, and its place there.

use std::fmt;

use sqlparser::tokenizer::Location;

pub(super) struct Mistake {
    /// Its line is 0 if the place is not known.
    place: Location,
    problem: String,
}

impl Mistake {
    pub(super) fn at(place: Location, problem: impl Into<String>) -> Self {
        Self { place, problem: problem.into() }
    }

    pub(super) fn of_whole(problem: impl Into<String>) -> Self {
        Self::at(Location::empty(), problem)
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { place: Location { line, column }, problem } = self;
        match line {
            0 => write!(out, "{problem}"),
            1 => write!(out, "at character {column} of the expression, {problem}"),
            _ => write!(out, "at character {column} of the expression's line {line}, {problem}"),
        }
    }
}
