//! A header, which makes a row's cells into an item.

use std::collections::HashMap;

use super::names::{numbered, numbered_place, place_of, split_type};
use crate::error::{FailureCode, Reason, RejectCode, Result, quoted};
use crate::model::{Item, Text, Value, ValueBudget};
use crate::read::format::columns::{Columns, same_name};
use crate::read::format::input::Input;
use crate::read::format::record::Sink;
use crate::settings::{Kind, Marks, Settings, convert};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Names {
    /// The names were typed by people, who leave spaces around them and may add a type in brackets.
    Written,
    Exact,
}

pub(crate) struct Header {
    /// The columns' names as the file has them, trimmed. An unnamed column's is empty.
    pub(crate) names: Vec<String>,
    pub(crate) attributes: Vec<String>,
    /// `attributes` as `Text`, which is quicker to copy into items.
    pub(crate) attribute_names: Vec<Text>,
    kinds: Vec<Option<Kind>>,
    unused: Vec<bool>,
    /// Two columns that an expression orders, and to which neither the header nor `--type` gives a type.
    ordered_untyped: Option<[String; 2]>,
    /// The names of the key's columns. A later row can be a repeated header only if it has them all.
    pub(super) key_names: Vec<String>,
    pub(super) key_places: Vec<usize>,
    /// The texts that `--null` names.
    nulls: Vec<String>,
    marks: Marks,
    /// How many attributes `--set` may add. Each item gets room for them, which spares it growing.
    added_attributes: usize,
    /// The value of `--remove-marker`, which is never converted to its column's type.
    remove_marker: Option<Value>,
    warnings: Vec<String>,
}

impl Header {
    /// Reads a header's names. Where the table or the settings spell a name in another case, the column takes their
    /// spelling.
    pub(crate) fn new(names: &[impl AsRef<str>], how: Names, columns: &Columns, settings: &Settings) -> Result<Self> {
        let tidy: fn(&str) -> &str = if how == Names::Written { str::trim } else { |name| name };
        let names: Vec<String> = names.iter().map(|name| tidy(name.as_ref()).to_owned()).collect();
        let is_literal =
            |name: &str| how == Names::Exact || columns.spellings().any(|spelling| same_name(name, spelling));
        let split = |name: &String| match split_type(name).filter(|_| !is_literal(name)) {
            Some((attribute, kind)) => (attribute.to_owned(), Some(kind)),
            None => (name.clone(), None),
        };
        let (mut attributes, mut kinds): (Vec<_>, Vec<_>) = names.iter().map(split).unzip();
        for (place, name) in columns.spellings().filter_map(|name| Some((numbered_place(name, &names)?, name))) {
            name.clone_into(&mut attributes[place]);
        }
        check_distinct(&attributes, &kinds)?;
        let mut warnings = respell(&mut attributes, columns)?;
        warnings.extend(type_warnings(&names, &attributes, &kinds, columns));
        let is_untyped = |name: &&String| attributes.iter().zip(&kinds).any(|column| column == (*name, &None));
        let untyped_in = |side: &[String]| side.iter().find(is_untyped).cloned();
        let ordered_untyped =
            columns.ordered.iter().find_map(|[left, right]| Some([untyped_in(left)?, untyped_in(right)?]));
        let unused: Vec<bool> = attributes.iter().map(|name| columns.is_unused(name)).collect();
        for ((kind, attribute), is_unused) in kinds.iter_mut().zip(&attributes).zip(&unused) {
            // `--type` overrules the header, and an unused column needs no type.
            if *is_unused || columns.typed.contains(attribute) {
                *kind = None;
            }
        }
        let key_places: Vec<usize> = columns.key.iter().filter_map(|column| place_of(column, &names)).collect();
        let mut key_names: Vec<String> = key_places.iter().map(|place| names[*place].clone()).collect();
        if key_names.is_empty() {
            key_names.extend(names.iter().find(|name| !name.is_empty()).cloned());
        }
        Ok(Self {
            names,
            attribute_names: attributes.iter().map(Text::from).collect(),
            attributes,
            kinds,
            unused,
            ordered_untyped,
            key_names,
            key_places,
            nulls: settings.null_texts(),
            marks: Marks::of(settings),
            added_attributes: settings.set.len(),
            remove_marker: settings.remove_marker.as_ref().map(|marker| Value::S(marker.into())),
            warnings,
        })
    }

    /// Reads a file's own header, checks it against the settings, and passes its warnings on.
    pub(crate) fn of_file(
        line: u64,
        names: &[impl AsRef<str>],
        how: Names,
        input: Input,
        sink: &mut dyn Sink,
    ) -> Result<Self> {
        let header = Self::new(names, how, input.columns, input.settings)
            .map_err(|error| error.within(&format!("line {line}")))?;
        input.columns.check_header(&header.attributes)?;
        header
            .warnings
            .iter()
            .chain(&input.columns.likely_typos(&header.attributes))
            .for_each(|warning| sink.warn(line, warning));
        Ok(header)
    }

    /// For a format whose cells are all text, fails if an expression orders two untyped columns, which is ambiguous.
    pub(crate) fn check_order_of_text(&self) -> Result<()> {
        let Some([left, right]) = &self.ordered_untyped else { return Ok(()) };
        Err(FailureCode::InvalidSettings.because(format!(
            "an expression orders {} and {}, which could be text, numbers or times; give one a --type of S or N, or \
             put utc() around it",
            quoted(left),
            quoted(right)
        )))
    }

    /// Whether no item uses this column. A bad value in it is then no reason to reject the record.
    pub(crate) fn is_unused(&self, place: usize) -> bool {
        self.unused.get(place) == Some(&true)
    }

    pub(crate) fn is_key(&self, place: usize) -> bool {
        self.key_places.contains(&place)
    }

    /// Whether `--null` names this text.
    pub(crate) fn is_null(&self, text: &str) -> bool {
        self.nulls.iter().any(|null| null == text)
    }

    /// Takes the cells that are not empty, each with its place.
    pub(crate) fn item(&self, cells: impl Iterator<Item = (usize, Value)>) -> Result<Item, Reason> {
        let most_cells = self.attributes.len().min(cells.size_hint().1.unwrap_or_default());
        let mut entries = Vec::with_capacity(most_cells + self.added_attributes);
        let mut budget = ValueBudget::default();
        for (place, value) in cells {
            let name = self.attribute_names.get(place).filter(|name| !name.is_empty());
            if name.is_none() && matches!(&value, Value::S(text) if text.is_empty()) {
                continue;
            }
            let name = name.ok_or_else(|| {
                RejectCode::UnnamedValue.because(format!(
                    "{0} has a value but no name; --drop '{0}' or --rename '{0}=NAME' can settle it",
                    numbered(place)
                ))
            })?;
            let value = match self.kinds[place].filter(|_| self.remove_marker.as_ref() != Some(&value)) {
                Some(kind) => convert(value, kind, self.marks)
                    .map_err(|why| why.about(name).suffixed("; --type can overrule the type that its header gives"))?,
                None => value,
            };
            budget.spend_on(&value).map_err(|why| why.about(name))?;
            entries.push((name.clone(), value));
        }
        Item::from_distinct_with_room(entries)
            .map_err(|name| RejectCode::RepeatedName.because("has a value in two of its columns").about(&name))
    }
}

/// Gives attributes the case in which the table or the settings spell them, and returns a warning for each.
fn respell(attributes: &mut [String], columns: &Columns) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for spelling in columns.spellings() {
        let is_holder = |name: &String| same_name(name, spelling) && !columns.spellings().any(|it| it == name);
        let Some(holder) = attributes.iter().find(|name| is_holder(name)).cloned() else { continue };
        if attributes.iter().any(|name| name == spelling) {
            continue;
        } else if attributes.iter().any(|name| is_holder(name) && *name != holder) {
            let message = format!("the header has two columns named {}; rename one", quoted(spelling));
            return Err(FailureCode::BadHeader.because(message));
        }
        attributes.iter_mut().filter(|name| **name == holder).for_each(|name| spelling.clone_into(name));
        warnings.push(format!("column {} is read as {}", quoted(&holder), quoted(spelling)));
    }
    Ok(warnings)
}

/// A warning for each column whose name may only seem to end in a type.
fn type_warnings(names: &[String], attributes: &[String], kinds: &[Option<Kind>], columns: &Columns) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_partly_typed = attributes.iter().zip(kinds).any(|(name, kind)| kind.is_none() && !name.is_empty());
    for ((name, attribute), kind) in names.iter().zip(attributes).zip(kinds) {
        // In a header that types only some columns, "(M)" or "(N)" may mean millions or newtons.
        if let Some(kind) = *kind
            && is_partly_typed
            && !columns.typed.contains(attribute)
        {
            warnings.push(format!("column {} is read as {}, of type {}", quoted(name), quoted(attribute), kind.name()));
        }
    }
    warnings
}

/// A name may repeat with different types, as DynamoDB's console writes one column for each type that an attribute has.
fn check_distinct(attributes: &[String], kinds: &[Option<Kind>]) -> Result<()> {
    let mut seen = HashMap::new();
    for (place, (name, kind)) in attributes.iter().zip(kinds).enumerate().filter(|(_, (name, _))| !name.is_empty()) {
        if let Some(first) = seen.insert((name, kind.map(Kind::name)), place) {
            return Err(FailureCode::BadHeader.because(format!(
                "the header has two columns named {}, {first} and {second}; --rename '{second}=NAME' or --drop '{second}' can settle it",
                quoted(name),
                first = numbered(first),
                second = numbered(place),
            )));
        }
    }
    Ok(())
}
