//! Puts lists, maps and groups together again from their columns' levels.
//!
//! The crate's own rows cut INT96 times to milliseconds, and wrap old two-level lists twice.

use std::ops::Range;

use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::column::Column;
use crate::error::{Reason, RejectCode, Result};
use crate::model::{Item, Number, Text, Value};
use crate::read::format::record::record_too_long;

pub(super) struct Node {
    pub(super) name: String,
    repetition: Repetition,
    definition_level: i16,
    repetition_level: i16,
    columns: Range<usize>,
    role: Role,
    children: Vec<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Leaf,
    Group,
    /// Stands for its one child, as the outer levels of a list do.
    Wrapper,
    Map,
    /// A map's key and value.
    Entry,
}

pub(super) fn top_level(schema: &SchemaDescriptor) -> Vec<Node> {
    children_of(schema.root_schema(), Role::Group, (0, 0), &mut 0)
}

fn children_of(parent: &Type, parent_role: Role, levels: (i16, i16), next_column: &mut usize) -> Vec<Node> {
    let node = |field: &Type| {
        let info = field.get_basic_info();
        let repetition = if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED };
        let definition_level = levels.0 + i16::from(repetition != Repetition::REQUIRED);
        let repetition_level = levels.1 + i16::from(repetition == Repetition::REPEATED);
        let first = *next_column;
        let role = role_of(field, parent, parent_role);
        let children = match role {
            Role::Leaf => Vec::new(),
            _ => children_of(field, role, (definition_level, repetition_level), next_column),
        };
        *next_column += usize::from(role == Role::Leaf);
        let name = field.name().to_owned();
        let columns = first..*next_column;
        Node { name, repetition, definition_level, repetition_level, columns, role, children }
    };
    parent.get_fields().iter().map(AsRef::as_ref).map(node).filter(|node| !node.columns.is_empty()).collect()
}

/// Follows the format's rules for lists and maps, those for older writers included.
fn role_of(field: &Type, parent: &Type, parent_role: Role) -> Role {
    if field.is_primitive() {
        return Role::Leaf;
    }
    let is_repeated = |field: &Type| {
        field.get_basic_info().has_repetition() && field.get_basic_info().repetition() == Repetition::REPEATED
    };
    let info = field.get_basic_info();
    let fields = field.get_fields();
    let only_repeated = fields.first().filter(|child| fields.len() == 1 && is_repeated(child));
    let is_list = info.converted_type() == ConvertedType::LIST || info.logical_type_ref() == Some(&LogicalType::List);
    let is_map = matches!(info.converted_type(), ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE)
        || info.logical_type_ref() == Some(&LogicalType::Map);
    let is_element_itself = field.name() == "array" || field.name().strip_suffix("_tuple") == Some(parent.name());
    match only_repeated {
        _ if parent_role == Role::Map => Role::Entry,
        Some(entry) if is_map && entry.is_group() && entry.get_fields().len() == 2 => Role::Map,
        Some(_) if is_list || is_map => Role::Wrapper,
        None if parent_role == Role::Wrapper && is_repeated(field) && fields.len() == 1 && !is_element_itself => {
            Role::Wrapper
        }
        _ => Role::Group,
    }
}

pub(super) struct Row<'a> {
    pub(super) columns: &'a mut [Column],
    pub(super) line: u64,
    /// How many more bytes the record may have.
    pub(super) room: usize,
    /// Why a value that was read cannot be stored.
    pub(super) fault: Option<Reason>,
}

impl Row<'_> {
    pub(super) fn read(&mut self, node: &Node) -> Result<Value> {
        let first = node.columns.start;
        if node.repetition != Repetition::REQUIRED && !self.columns[first].is_defined_to(node.definition_level) {
            self.columns[node.columns.clone()].iter_mut().try_for_each(Column::skip)?;
            self.spend(0)?;
            return Ok(if node.repetition == Repetition::REPEATED { Value::L(Vec::new()) } else { Value::Null });
        } else if node.repetition != Repetition::REPEATED {
            return self.content(node);
        }
        let mut list = vec![self.content(node)?];
        while self.columns[first].repeats_at(node.repetition_level) {
            list.push(self.content(node)?);
        }
        Ok(Value::L(list))
    }

    fn content(&mut self, node: &Node) -> Result<Value> {
        let made = match (node.role, node.children.as_slice()) {
            (Role::Leaf, _) => {
                let value = self.columns[node.columns.start].take()?;
                self.spend(value.as_ref().map_or(0, Value::size)).map(|()| value)?
            }
            (Role::Wrapper, [child]) => return self.read(child),
            (Role::Map, [entries]) => map_of(self.read(entries)?),
            (Role::Entry, [key, value]) => Ok(Value::L(vec![self.read(key)?, self.read(value)?])),
            (_, children) => {
                self.spend(children.iter().map(|child| child.name.len()).sum())?;
                let entries = children.iter().map(|child| Ok((Text::from(&child.name), self.read(child)?)));
                distinct(entries.collect::<Result<_>>()?)
            }
        };
        Ok(made.unwrap_or_else(|why| {
            let placeholder = Value::N(Number::placeholder(&why.to_string()));
            self.fault.get_or_insert(why);
            placeholder
        }))
    }

    /// Takes a value's size from the record's `room`, with 8 bytes for what JSON would put around it.
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes + 8).ok_or_else(|| record_too_long(self.line, ""))?;
        Ok(())
    }
}

fn map_of(entries: Value) -> Result<Value, Reason> {
    let entry = |entry| match <[Value; 2]>::try_from(if let Value::L(pair) = entry { pair } else { Vec::new() }) {
        Ok([Value::S(key), value]) => Ok((key, value)),
        Ok([Value::N(key), value]) => Ok((key.as_text().into(), value)),
        Ok([Value::Bool(key), value]) => Ok((key.to_string().into(), value)),
        _ => Err(RejectCode::InvalidValue.because("holds a map whose keys are not text, numbers or booleans")),
    };
    let entries = if let Value::L(entries) = entries { entries } else { Vec::new() };
    distinct(entries.into_iter().map(entry).collect::<Result<_, _>>()?)
}

fn distinct(entries: Vec<(Text, Value)>) -> Result<Value, Reason> {
    Item::from_distinct(entries)
        .map(Value::M)
        .map_err(|_| RejectCode::RepeatedName.because("holds a map with a repeated key"))
}
