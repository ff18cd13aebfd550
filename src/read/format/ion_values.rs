//! Converts one Ion record to an item, mapping Ion's types as DynamoDB does.

use ion_rs::{Element, Value as Ion};

use super::columns::Columns;
use super::envelope::{self, Opened};
use super::record::{Fields, Typing};
use crate::error::{Reason, RejectCode};
use crate::model::{Binary, Item, Number, Value};
use crate::runtime::unless_it_panics;
use crate::settings::{Kind, Marks, convert};

/// Whether the text is only spaces, comments and version markers.
pub(super) fn holds_nothing(text: &[u8]) -> bool {
    matches!(unless_it_panics(|| Element::read_first([text, b"\n"].concat())), Some(Ok(None)))
}

pub(super) fn read(original: &str, columns: &Columns) -> Result<Fields, Reason> {
    // The parser's own message is dropped, as it would quote the record.
    let element = unless_it_panics(|| Element::read_one(original)).and_then(Result::ok);
    let element =
        element.ok_or_else(|| RejectCode::MalformedRecord.because("the record is not one valid Ion value"))?;
    let record = match value_of(&element, Some(columns)) {
        Ok(Value::M(record)) => record,
        Ok(_) => return Err(RejectCode::MalformedRecord.because("the record is not an Ion struct")),
        // Only the item's own attribute is named, as the names inside it may be data.
        Err(Fault { why, names }) => {
            let name = names.iter().rev().find(|name| !["Record", "Item", "NewImage"].contains(&name.as_str()));
            return Err(match name {
                Some(name) => why.about(name),
                None => why.prefixed("the record"),
            });
        }
    };
    match envelope::open(record, |record| columns.has_plain_key(record), Ok)? {
        Opened::Envelope(fields) => Ok(fields),
        Opened::Bare(item) => Ok(Fields::put(item, Typing::DynamoDb)),
    }
}

/// What is wrong with a value, and the names that lead to it, innermost first.
struct Fault {
    why: Reason,
    names: Vec<String>,
}

impl From<Reason> for Fault {
    fn from(why: Reason) -> Self {
        Self { why, names: Vec::new() }
    }
}

/// Converts an Ion value. With `columns`, the value is an item or an envelope around one, and a bad value in a column
/// that no item uses is no error.
fn value_of(element: &Element, columns: Option<&Columns>) -> Result<Value, Fault> {
    let value = match element.value() {
        Ion::Null(_) => return Ok(Value::Null),
        Ion::Bool(flag) => Value::Bool(*flag),
        Ion::Int(int) => Value::N(Number::parse(&int.to_string())?),
        Ion::Float(float) => Value::N(Number::from_float(float)?),
        Ion::Decimal(decimal) => Value::N(number_of(decimal)?),
        Ion::Timestamp(time) => Value::S(time.to_string().trim_end_matches('T').replace("+00:00", "Z").into()),
        Ion::Symbol(symbol) => Value::S(
            symbol.text().ok_or_else(|| RejectCode::InvalidValue.because("holds a symbol with no text"))?.into(),
        ),
        Ion::String(text) => Value::S(text.text().into()),
        Ion::Clob(bytes) | Ion::Blob(bytes) => Value::B(Binary(bytes.as_ref().to_vec().into())),
        Ion::List(list) => Value::L(list.iter().map(|element| value_of(element, None)).collect::<Result<_, _>>()?),
        Ion::SExp(_) => {
            return Err(RejectCode::InvalidValue
                .because("holds an S-expression, which DynamoDB has no type for")
                .into());
        }
        Ion::Struct(fields) => Value::M(map_of(fields, columns)?),
    };
    let set_of = |name: &str| name.strip_prefix("$dynamodb_").and_then(Kind::of_dynamodb);
    match element.annotations().iter().map(|symbol| symbol.text().and_then(set_of)).collect::<Vec<_>>().as_slice() {
        [] => Ok(value),
        [Some(kind @ (Kind::Ss | Kind::Ns | Kind::Bs))] => Ok(convert(value, *kind, Marks::default())?),
        _ => Err(RejectCode::InvalidValue
            .because("has an annotation other than DynamoDB's three for sets, which would be lost")
            .into()),
    }
}

fn map_of(fields: &ion_rs::Struct, columns: Option<&Columns>) -> Result<Item, Fault> {
    let is_field =
        |name: Option<&str>| name.zip(columns).is_some_and(|(name, columns)| envelope::is_field(name, columns));
    let is_envelope = fields.iter().all(|(name, _)| is_field(name.text()));
    let is_unused = |name: &str| !is_envelope && columns.is_some_and(|columns| columns.is_unused(name));
    let mut entries = Vec::with_capacity(fields.len());
    let mut unused = Vec::new();
    for (name, element) in fields.iter() {
        let name = name.text().ok_or_else(|| RejectCode::InvalidValue.because("holds a name with no text"))?.to_owned();
        match value_of(element, columns.filter(|_| is_envelope && envelope::leads_to_item(&name))) {
            value if is_unused(&name) => unused.push((name, value.unwrap_or(Value::Null))),
            Ok(value) => entries.push((name.into(), value)),
            Err(Fault { why, names }) => return Err(Fault { why, names: [names, vec![name]].concat() }),
        }
    }
    let mut map = Item::from_distinct(entries).map_err(|name| Fault {
        why: RejectCode::RepeatedName.because("is given twice under one name"),
        names: vec![name.into()],
    })?;
    if !unused.is_empty() {
        map.extend(unused);
    }
    Ok(map)
}

fn number_of(decimal: &ion_rs::Decimal) -> Result<Number, Reason> {
    let coefficient = decimal.coefficient();
    let exponent = decimal.exponent();
    let sign = if coefficient.is_negative() { "-" } else { "" };
    Number::scaled(format!("{sign}{}", coefficient.magnitude()), exponent)
}
