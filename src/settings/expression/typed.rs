//! Gives each part of an expression the type that its place needs, as far as that is known with no record.

use std::mem;

use sqlparser::tokenizer::Location;

use super::literal;
use super::mistake::Mistake;
use super::tree::{Constant, Node};
use super::types::Type;

pub(super) struct Typed {
    pub(super) node: Node,
    pub(super) kind: Type,
    pub(super) place: Location,
}

impl Typed {
    pub(super) fn into_node_of(mut self, wanted: Type) -> Result<Node, Mistake> {
        self.require(wanted)?;
        Ok(self.node)
    }

    /// Fails if no record could make the value one of the `wanted` type. A constant is converted now.
    pub(super) fn require(&mut self, wanted: Type) -> Result<(), Mistake> {
        if let Node::Constant(constant) = &self.node
            && let Some(converted) = literal::convert(constant, wanted).map_err(|why| Mistake::at(self.place, why))?
        {
            self.node = Node::Constant(converted);
            self.kind = wanted;
        }
        let fix = match (self.kind, wanted) {
            (kind, _) if kind == wanted => return Ok(()),
            (Type::List, Type::Text) => "; take an element, as in split(email, '@')[0]",
            (Type::Any, _) | (_, Type::Any | Type::Text) => return Ok(()),
            (Type::Text, Type::Boolean | Type::Number | Type::Time) => return Ok(()),
            // A column that was only read as a number, as in `coalesce(day, 0)`, must still look like seconds.
            (Type::Number, Type::Time) if self.node.sources().iter().any(|it| matches!(it, Node::As(..))) => {
                return Ok(());
            }
            (Type::Number, Type::Time) => {
                self.wrap(Node::SecondsAsTime, Type::Time);
                return Ok(());
            }
            (Type::Time, Type::Number) => "; epoch(time) gives its seconds",
            (Type::Number, Type::Boolean) => "; compare it with something",
            _ => "",
        };
        let problem = format!("{} stands where {} should be{fix}", self.kind.described(), wanted.described());
        Err(Mistake::at(self.place, problem))
    }

    fn wrap(&mut self, outer: impl FnOnce(Box<Node>) -> Node, kind: Type) {
        let inner = mem::replace(&mut self.node, Node::Constant(Constant::Null));
        self.node = outer(Box::new(inner));
        self.kind = kind;
    }
}

/// Checks that values can be compared, and returns their common type. The evaluator still goes by each pair's own
/// types, so that `active = 1` also holds for a boolean.
pub(super) fn check_comparable(values: &mut [Typed]) -> Result<Type, Mistake> {
    let shared = Type::BY_PRECEDENCE.into_iter().find(|kind| values.iter().any(|value| value.kind == *kind));
    let shared = shared.unwrap_or(Type::Any);
    values.iter_mut().try_for_each(|value| value.require(shared))?;
    Ok(shared)
}

/// Gives values that must have one type, such as the results of a `CASE`, the type that they share.
pub(super) fn unify(values: &mut [Typed]) -> Result<Type, Mistake> {
    let shared = check_comparable(values)?;
    for value in values.iter_mut().filter(|value| shared != Type::Any && value.kind != shared) {
        value.wrap(|inner| Node::As(shared, inner), shared);
    }
    Ok(shared)
}
