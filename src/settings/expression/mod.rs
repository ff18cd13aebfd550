//! The subset of SQL for `--where`, `--scope`, `--delete-when` and `{=...}` in a template.
//!
//! `syntax` has sqlparser read the text, and `check` turns its result into the small tree of `tree`, refusing all
//! that the subset lacks. `transform` evaluates that tree, so no value from a file ever reaches a parser.

mod check;
mod function;
mod literal;
mod mistake;
mod syntax;
mod tree;
mod typed;
mod types;

use std::str::FromStr;
use std::sync::Arc;
use std::thread;

pub(crate) use function::Function;
pub(crate) use tree::{Comparison, Constant, Logic, Node, Operator, Path, Step};
pub(crate) use types::Type;

/// Unoptimised, sqlparser takes about 90 KB for each level of nesting, which the caller's thread may not have.
const PARSER_STACK_BYTES: usize = 8 << 20;

/// An expression that has been checked, with its text.
#[derive(Clone, Debug)]
pub(crate) struct Expression(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    text: String,
    root: Node,
    names: check::Names,
}

impl Expression {
    /// `wanted` is the type that the result must be able to take.
    pub(super) fn parse(text: &str, wanted: Type) -> Result<Self, String> {
        let parse = || syntax::parse(text).and_then(|parsed| check::check(&parsed, wanted));
        let checked = thread::scope(|scope| {
            thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse).ok()?.join().ok()
        });
        let (root, names) = checked.ok_or("the expression cannot be parsed")?.map_err(|mistake| mistake.to_string())?;
        Ok(Self(Arc::new(Parsed { text: text.to_owned(), root, names })))
    }

    pub(crate) fn text(&self) -> &str {
        self.0.text.trim()
    }

    pub(crate) fn root(&self) -> &Node {
        &self.0.root
    }

    /// The columns that the expression reads. A path into a map is given with its dots, as in a template.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.names.columns.iter().map(String::as_str)
    }

    /// Whether the expression reads this column, or a value inside it.
    pub(crate) fn reads(&self, column: &str) -> bool {
        self.columns()
            .any(|path| path.strip_prefix(column).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    }

    /// The names in double quotes, which may have been meant as text.
    pub(crate) fn quoted_names(&self) -> &[String] {
        &self.0.names.quoted
    }

    /// The columns on the two sides of each `<` or the like, where nothing says whether it orders text or numbers.
    pub(crate) fn ordered_columns(&self) -> &[[Vec<String>; 2]] {
        &self.0.names.ordered
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}

impl Eq for Expression {}

/// An expression that is true or false of a record, such as `active AND country IN ('NO', 'SE')`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition(pub(crate) Expression);

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Expression::parse(text, Type::Boolean).map(Self)
    }
}

impl Condition {
    /// The text as it was given.
    pub(super) fn spelling(&self) -> String {
        self.0.0.text.clone()
    }
}

#[cfg(test)]
mod tests;
