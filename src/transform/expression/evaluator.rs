//! Walks an expression's tree. As in SQL, NULL in gives NULL out, and a condition has three values.

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;

use bigdecimal::BigDecimal;

use super::arithmetic::{Fraction, exact_step};
use super::datum::{Datum, Origin, time_after_epoch};
use super::fault::fault;
use crate::error::Reason;
use crate::model::{Item, Value};
use crate::settings::Marks;
use crate::settings::expression::{Comparison, Logic, Node, Path, Step, Type};

/// The most bytes that one evaluation may build, in all its steps together. It is twice the longest record.
const MAX_BUILT_BYTES: usize = 64 << 20;

pub(super) struct Evaluator<'a> {
    record: &'a Item,
    pub(super) marks: Marks,
    room: Cell<usize>,
    /// Whether a column has been read that has no value.
    has_met_null: Cell<bool>,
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

    pub(super) fn blame(&self, why: Reason) -> Reason {
        blame(self.node, why)
    }
}

/// Makes a node the subject of a message about its value.
fn blame(node: &Node, why: Reason) -> Reason {
    match node {
        Node::Column(path) => why.about(path.name()),
        Node::Call(function, _) => why.prefixed(&format!("the result of {}", function.name())),
        _ => why.prefixed("a value"),
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(record: &'a Item, marks: Marks) -> Self {
        Self { record, marks, room: Cell::new(MAX_BUILT_BYTES), has_met_null: Cell::new(false) }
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

    /// Evaluates a node and reads it as a type. `None` for NULL.
    fn read<T>(&self, node: &'a Node, as_type: impl FnOnce(&Datum) -> Result<T, Reason>) -> Result<Option<T>, Reason> {
        match &self.datum(node)? {
            Datum::Null => Ok(None),
            datum => as_type(datum).map(Some).map_err(|why| blame(node, why)),
        }
    }

    pub(super) fn boolean(&self, node: &'a Node) -> Result<Option<bool>, Reason> {
        match node {
            Node::Logic(logic) => self.logic(logic),
            _ => self.read(node, |datum| datum.to_boolean()),
        }
    }

    /// Like `boolean`, for a record that may lack columns that its row has. A test of such a column is NULL, even one
    /// such as `IS NULL`.
    pub(super) fn boolean_of_partial(&self, node: &'a Node) -> Result<Option<bool>, Reason> {
        match node {
            Node::Logic(Logic::Not(operand)) => Ok(self.boolean_of_partial(operand)?.map(|truth| !truth)),
            Node::Logic(Logic::All(operands)) => decide(operands.iter().map(|it| self.boolean_of_partial(it)), false),
            Node::Logic(Logic::Any(operands)) => decide(operands.iter().map(|it| self.boolean_of_partial(it)), true),
            test => {
                self.has_met_null.set(false);
                Ok(self.boolean(test)?.filter(|_| !self.has_met_null.get()))
            }
        }
    }

    fn number(&self, node: &'a Node) -> Result<Option<Cow<'a, BigDecimal>>, Reason> {
        match self.datum(node)? {
            Datum::Null => Ok(None),
            Datum::Number(number) => Ok(Some(number)),
            datum => {
                let number = datum.to_number(self.marks).map_err(|why| blame(node, why))?;
                Ok(Some(Cow::Owned(number.into_owned())))
            }
        }
    }

    #[inline]
    pub(super) fn datum(&self, node: &'a Node) -> Result<Datum<'a>, Reason> {
        match node {
            Node::Constant(constant) => Ok(Datum::of_constant(constant)),
            Node::Column(path) => self.column(path),
            _ => self.compute(node),
        }
    }

    fn compute(&self, node: &'a Node) -> Result<Datum<'a>, Reason> {
        let present = match node {
            Node::Constant(_) | Node::Column(_) => return self.datum(node),
            Node::Inside(container, steps) => return self.inside(container, steps),
            Node::Call(function, arguments) => return self.call(*function, arguments),
            Node::Join(parts) => return self.join(parts),
            Node::Case { operand, branches, otherwise } => {
                return self.datum(self.chosen(operand.as_deref(), branches)?.unwrap_or(otherwise));
            }
            Node::Logic(logic) => self.logic(logic)?.map(Datum::Boolean),
            Node::Arithmetic(operator, operands) => {
                let [left, right] = &**operands;
                let Some((left, right)) = self.number(left)?.zip(self.number(right)?) else { return Ok(Datum::Null) };
                Some(Datum::of_number(exact_step(&left, *operator, &right)?))
            }
            Node::As(Type::Boolean, operand) => self.boolean(operand)?.map(Datum::Boolean),
            Node::As(Type::Time, operand) => self.read(operand, |datum| datum.to_time())?.map(Datum::Time),
            Node::As(_, operand) => self.number(operand)?.map(Datum::Number),
            Node::SecondsAsTime(seconds) => {
                self.read(seconds, |datum| time_after_epoch(&*datum.to_number(self.marks)?))?.map(Datum::Time)
            }
        };
        Ok(present.unwrap_or(Datum::Null))
    }

    fn logic(&self, logic: &'a Logic) -> Result<Option<bool>, Reason> {
        match logic {
            Logic::Not(operand) => Ok(self.boolean(operand)?.map(|truth| !truth)),
            Logic::All(operands) => decide(operands.iter().map(|operand| self.boolean(operand)), false),
            Logic::Any(operands) => decide(operands.iter().map(|operand| self.boolean(operand)), true),
            Logic::IsNull(operand) => Ok(Some(self.datum(operand)?.is_null())),
            Logic::Is(operand, wanted) => Ok(Some(self.boolean(operand)? == Some(*wanted))),
            Logic::Compare(comparison, sides) => {
                let [left, right] = &**sides;
                self.compare_with(&self.operand(left)?, *comparison, right)
            }
            Logic::In(value, options) => {
                let value = self.operand(value)?;
                decide(options.iter().map(|option| self.compare_with(&value, Comparison::Equal, option)), true)
            }
            Logic::Between(operands) => {
                let [value, low, high] = &**operands;
                let value = self.operand(value)?;
                let bounds = [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)].into_iter();
                decide(bounds.map(|(comparison, bound)| self.compare_with(&value, comparison, bound)), false)
            }
            Logic::Like(value, pattern) => self.read(value, |datum| Ok(pattern.is_match(datum.to_text()?.as_bytes()))),
        }
    }

    /// The exact value of a node that is about to be rounded. Its steps need not fit into 38 digits.
    pub(super) fn fraction(&self, node: &'a Node) -> Result<Option<Fraction>, Reason> {
        let Node::Arithmetic(operator, operands) = node else {
            return Ok(self.number(node)?.map(Cow::into_owned).map(Fraction::from));
        };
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
        let Some(value) = found.filter(|value| !value.is_empty_or_null()) else {
            self.has_met_null.set(true);
            return Ok(Datum::Null);
        };
        Ok(Datum::of_value(Cow::Borrowed(value)))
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
            (Datum::Text(one, _), Datum::Text(other, _)) => one.cmp(other),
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
