//! Walks an expression's tree. As in SQL, NULL in gives NULL out, and a condition has three values.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;

use bigdecimal::BigDecimal;

use super::arithmetic::Fraction;
use super::datum::{Datum, Origin, time_after_epoch};
use super::fault::fault;
use crate::error::Reason;
use crate::model::{Item, Value};
use crate::settings::Marks;
use crate::settings::expression::{Comparison, Node, Path, Step, Type};

/// The most bytes that one evaluation may build, in all its steps together. It is twice the longest record.
const MAX_BUILT_BYTES: usize = 64 << 20;

pub(super) struct Evaluator<'a> {
    record: &'a Item,
    pub(super) marks: Marks,
    room: Cell<usize>,
}

/// A node with its value, so that a message about the value can name its column.
pub(super) struct Operand<'a> {
    pub(super) node: &'a Node,
    pub(super) datum: Datum<'a>,
}

impl<'a> Operand<'a> {
    pub(super) fn read<'s, T>(&'s self, as_type: impl FnOnce(&'s Datum<'a>) -> Result<T, Reason>) -> Result<T, Reason> {
        as_type(&self.datum).map_err(|why| self.blame(why))
    }

    /// Makes the operand the subject of a message.
    pub(super) fn blame(&self, why: Reason) -> Reason {
        match self.node {
            Node::Column(path) => why.about(path.name()),
            Node::Call(function, _) => why.prefixed(&format!("the result of {}", function.name())),
            _ => why.prefixed("a value"),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(record: &'a Item, marks: Marks) -> Self {
        Self { record, marks, room: Cell::new(MAX_BUILT_BYTES) }
    }

    /// Counts bytes that are about to be built.
    pub(super) fn spend(&self, bytes: usize) -> Result<(), Reason> {
        let room =
            self.room.get().checked_sub(bytes).ok_or_else(|| fault("it builds more than the limit of 64 MiB"))?;
        self.room.set(room);
        Ok(())
    }

    pub(super) fn operand(&self, node: &'a Node) -> Result<Operand<'a>, Reason> {
        Ok(Operand { node, datum: self.datum(node)? })
    }

    /// `None` for NULL.
    pub(super) fn present(&self, node: &'a Node) -> Result<Option<Operand<'a>>, Reason> {
        Ok(Some(self.operand(node)?).filter(|operand| !operand.datum.is_null()))
    }

    pub(super) fn boolean(&self, node: &'a Node) -> Result<Option<bool>, Reason> {
        self.present(node)?.map(|operand| operand.read(Datum::to_boolean)).transpose()
    }

    fn number(&self, node: &'a Node) -> Result<Option<BigDecimal>, Reason> {
        match self.present(node)? {
            None => Ok(None),
            Some(Operand { datum: Datum::Number(number), .. }) => Ok(Some(number.into_owned())),
            Some(other) => other.read(|datum| datum.to_number(self.marks)).map(|number| Some(number.into_owned())),
        }
    }

    pub(super) fn datum(&self, node: &'a Node) -> Result<Datum<'a>, Reason> {
        let truth = |truth: Option<bool>| truth.map_or(Datum::Null, Datum::Boolean);
        Ok(match node {
            Node::Constant(constant) => Datum::of_constant(constant),
            Node::Column(path) => self.column(path)?,
            Node::Inside(container, steps) => self.inside(container, steps)?,
            Node::Not(operand) => truth(self.boolean(operand)?.map(|truth| !truth)),
            Node::All(operands) => truth(decide(operands.iter().map(|operand| self.boolean(operand)), false)?),
            Node::Any(operands) => truth(decide(operands.iter().map(|operand| self.boolean(operand)), true)?),
            Node::IsNull(operand) => Datum::Boolean(self.datum(operand)?.is_null()),
            Node::Is(operand, wanted) => Datum::Boolean(self.boolean(operand)? == Some(*wanted)),
            Node::Compare(comparison, sides) => {
                let [left, right] = &**sides;
                truth(self.compare_with(&self.operand(left)?, *comparison, right)?)
            }
            Node::In(value, options) => {
                let value = self.operand(value)?;
                truth(decide(options.iter().map(|option| self.compare_with(&value, Comparison::Equal, option)), true)?)
            }
            Node::Between(operands) => {
                let [value, low, high] = &**operands;
                let value = self.operand(value)?;
                let bounds = [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)].into_iter();
                truth(decide(bounds.map(|(comparison, bound)| self.compare_with(&value, comparison, bound)), false)?)
            }
            Node::Like(value, pattern) => match self.present(value)? {
                Some(value) => Datum::Boolean(pattern.is_match(value.read(Datum::to_text)?.as_bytes())),
                None => Datum::Null,
            },
            Node::Case { operand, branches, otherwise } => {
                self.datum(self.chosen(operand.as_deref(), branches)?.unwrap_or(otherwise))?
            }
            Node::Join(parts) => self.join(parts)?,
            Node::Arithmetic(operator, operands) => match (self.number(&operands[0])?, self.number(&operands[1])?) {
                (Some(left), Some(right)) => {
                    Datum::of_number(Fraction::from(left).apply(*operator, right.into())?.exact()?)
                }
                _ => Datum::Null,
            },
            Node::Call(function, arguments) => self.call(*function, arguments)?,
            Node::As(Type::Boolean, operand) => truth(self.boolean(operand)?),
            Node::As(Type::Time, operand) => match self.present(operand)? {
                Some(operand) => Datum::Time(operand.read(Datum::to_time)?),
                None => Datum::Null,
            },
            Node::As(_, operand) => self.number(operand)?.map_or(Datum::Null, Datum::of_number),
            Node::SecondsAsTime(seconds) => match self.number(seconds)? {
                Some(seconds) => Datum::Time(time_after_epoch(&seconds).map_err(|why| why.prefixed("a number"))?),
                None => Datum::Null,
            },
        })
    }

    /// The exact value of a node that is about to be rounded. Its steps need not fit into 38 digits.
    pub(super) fn fraction(&self, node: &'a Node) -> Result<Option<Fraction>, Reason> {
        let Node::Arithmetic(operator, operands) = node else { return Ok(self.number(node)?.map(Fraction::from)) };
        let [left, right] = &**operands;
        let both = self.fraction(left)?.zip(self.fraction(right)?);
        both.map(|(left, right)| left.apply(*operator, right)).transpose()
    }

    fn column(&self, Path { column, steps, dotted }: &Path) -> Result<Datum<'a>, Reason> {
        let found = match (dotted.as_ref().and_then(|name| self.record.get(name)), self.record.get(column)) {
            (Some(value), _) => Some(value),
            (None, Some(Value::S(text))) if !steps.is_empty() && text.starts_with(['{', '[']) => {
                return Err(fault("is text; to reach into it, give it the type JSON").about(column));
            }
            (None, value) => value.and_then(|value| follow(value, steps)),
        };
        Ok(found.map_or(Datum::Null, |value| Datum::of_value(Cow::Borrowed(value))))
    }

    fn inside(&self, container: &'a Node, steps: &[Step]) -> Result<Datum<'a>, Reason> {
        let found = match self.datum(container)? {
            Datum::Other(Cow::Borrowed(container)) => follow(container, steps).map(Cow::Borrowed),
            Datum::Other(Cow::Owned(container)) => follow(&container, steps).cloned().map(Cow::Owned),
            _ => None,
        };
        Ok(found.map_or(Datum::Null, Datum::of_value))
    }

    /// The result of the first branch of a `CASE` that applies.
    fn chosen(&self, operand: Option<&'a Node>, branches: &'a [[Node; 2]]) -> Result<Option<&'a Node>, Reason> {
        let operand = operand.map(|operand| self.operand(operand)).transpose()?;
        for [test, result] in branches {
            let applies = match &operand {
                Some(operand) => self.compare_with(operand, Comparison::Equal, test)?,
                None => self.boolean(test)?,
            };
            if applies == Some(true) {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    fn join(&self, parts: &'a [Node]) -> Result<Datum<'a>, Reason> {
        let mut joined = String::new();
        let mut origin = Origin::Expression;
        for part in parts {
            let Some(part) = self.present(part)? else { return Ok(Datum::Null) };
            let text = part.read(Datum::to_text)?;
            self.spend(text.len())?;
            joined += &text;
            origin = origin.max(part.datum.origin());
        }
        Ok(Datum::Text(Cow::Owned(joined), origin))
    }

    fn compare_with(&self, left: &Operand, comparison: Comparison, right: &'a Node) -> Result<Option<bool>, Reason> {
        self.compare(left, comparison, &self.operand(right)?)
    }

    pub(super) fn compare(
        &self,
        left: &Operand,
        comparison: Comparison,
        right: &Operand,
    ) -> Result<Option<bool>, Reason> {
        let order = match (&left.datum, &right.datum) {
            (Datum::Null, _) | (_, Datum::Null) => return Ok(None),
            (Datum::Other(one), Datum::Other(other)) if !comparison.needs_order() => {
                return Ok(Some(one.is_same(other) == (comparison == Comparison::Equal)));
            }
            _ => self.order(left, right)?,
        };
        Ok(Some(comparison.holds_for(order)))
    }

    fn order(&self, left: &Operand, right: &Operand) -> Result<Ordering, Reason> {
        let kinds = [left.datum.kind(), right.datum.kind()];
        Ok(match Type::BY_PRECEDENCE.into_iter().find(|kind| kinds.contains(kind)) {
            Some(Type::Time) => left.read(Datum::to_time)?.cmp(&right.read(Datum::to_time)?),
            Some(Type::Boolean) => left.read(Datum::to_boolean)?.cmp(&right.read(Datum::to_boolean)?),
            Some(_) => left.read(|it| it.to_number(self.marks))?.cmp(&right.read(|it| it.to_number(self.marks))?),
            None => left.read(Datum::to_text)?.cmp(&right.read(Datum::to_text)?),
        })
    }
}

/// Joins conditions from left to right, and stops at the first that is `decisive`: true for OR, and false for AND.
fn decide(truths: impl Iterator<Item = Result<Option<bool>, Reason>>, decisive: bool) -> Result<Option<bool>, Reason> {
    let mut result = Some(!decisive);
    for truth in truths {
        match truth? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => result = None,
        }
    }
    Ok(result)
}

fn follow<'v>(start: &'v Value, steps: &[Step]) -> Option<&'v Value> {
    steps.iter().try_fold(start, |value, step| match (value, step) {
        (Value::M(map), Step::Key(key)) => map.get(key),
        (Value::L(list), Step::Index(index)) => list.get(*index),
        _ => None,
    })
}
