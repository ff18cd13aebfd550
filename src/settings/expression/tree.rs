//! An expression after it has been checked.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use jiff::civil::DateTime;
use regex_automata::meta::Regex;

use super::function::Function;
use super::types::Type;

#[derive(Debug)]
pub(crate) enum Node {
    Constant(Constant),
    Column(Path),
    /// An element or an entry of a value that is no column, as in `split(email, '@')[1]`.
    Inside(Box<Node>, Vec<Step>),
    Logic(Logic),
    Case {
        /// What each branch's first node is compared with. Without it, that node is a condition.
        operand: Option<Box<Node>>,
        branches: Vec<[Node; 2]>,
        otherwise: Box<Node>,
    },
    Join(Vec<Node>),
    Arithmetic(Operator, Box<[Node; 2]>),
    Call(Function, Vec<Node>),
    /// Reads a value as a type, as when another branch of a `CASE` is a number.
    As(Type, Box<Node>),
    /// The time that lies a computed number of seconds after 1970.
    SecondsAsTime(Box<Node>),
}

/// The nodes that are true, false or NULL.
#[derive(Debug)]
pub(crate) enum Logic {
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
    IsNull(Box<Node>),
    /// `IS TRUE` or `IS FALSE`, which are never NULL.
    Is(Box<Node>, bool),
    Compare(Comparison, Box<[Node; 2]>),
    In(Box<Node>, Vec<Node>),
    /// The value, the lower bound and the upper bound.
    Between(Box<[Node; 3]>),
    Like(Box<Node>, Regex),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constant {
    Null,
    Boolean(bool),
    Number(BigDecimal),
    Text(String),
    Time(DateTime),
}

/// A column, and the way to a value inside it.
#[derive(Debug)]
pub(crate) struct Path {
    pub(crate) column: String,
    pub(crate) steps: Vec<Step>,
    /// For `a.b`, that name as a whole. A column with just that name comes before the path.
    pub(crate) dotted: Option<String>,
}

impl Path {
    pub(crate) fn name(&self) -> &str {
        self.dotted.as_deref().unwrap_or(&self.column)
    }
}

#[derive(Debug)]
pub(crate) enum Step {
    Key(String),
    /// Counted from 0.
    Index(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub(crate) fn needs_order(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    pub(crate) fn holds_for(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Node {
    /// The nodes whose value can become this node's own: the branches of a `CASE` or a `coalesce`, or else itself.
    pub(crate) fn sources(&self) -> Vec<&Self> {
        match self {
            Self::Call(Function::Coalesce, options) => options.iter().flat_map(Self::sources).collect(),
            Self::Call(Function::Nullif, arguments) => arguments.iter().take(1).flat_map(Self::sources).collect(),
            Self::Case { branches, otherwise, .. } => {
                branches.iter().map(|[_, result]| result).chain([&**otherwise]).flat_map(Self::sources).collect()
            }
            _ => vec![self],
        }
    }

    pub(crate) fn is_empty_text(&self) -> bool {
        matches!(self, Self::Constant(Constant::Text(text)) if text.is_empty())
    }
}
