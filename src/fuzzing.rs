//! What must hold for any input to the parsers that are Riffle's own. `make fuzz` searches for a breach.

#![allow(clippy::unwrap_used, reason = "a panic is how a finding is reported")]

use bytes::Bytes;

use crate::model::{
    Binary, Item, Number, Packed, Plain, Schema, Stored, Value, inflate, parse_json, typed_value, value_of,
};
use crate::order::{Bin, ItemOrder, Positions, RunIndex, decode_body, encode_body};
use crate::read::{Fields, Typing};
use crate::settings::{Kind, Marks, Named, Piece, Settings, Template, convert};
use crate::transform::{Context, Mapping};

/// Runs one input through the parser of that name.
pub fn check(parser: &str, input: &[u8]) {
    match (parser, str::from_utf8(input)) {
        ("numbers", Ok(text)) => numbers(text),
        ("templates", Ok(text)) => templates(text),
        ("expressions", Ok(text)) => expressions(text),
        ("spill", _) => spill(input),
        ("stored", _) => stored(input),
        _ => assert!(["numbers", "templates", "expressions"].contains(&parser), "there is no parser {parser}"),
    }
}

/// The standard library's float is the independent witness that no spelling changes a value.
fn numbers(text: &str) {
    if let Ok(number) = Number::parse(text) {
        let canonical = number.canonical();
        let float = text.parse::<f64>().unwrap();
        let plain = serde_json::to_string(&Plain(&number)).unwrap();
        for spelling in [number.clone().into_text(), canonical.clone().into_text(), plain] {
            assert_eq!(spelling.parse(), Ok(float));
            assert_eq!(Number::parse(&spelling).unwrap().canonical(), canonical);
        }
        assert_eq!(Number::from_decimal(&Marks::default().decimal(text).unwrap()), Ok(canonical.clone()));
        assert!(number.size() == canonical.size() && number.size() <= 22);
    }
    for (decimal, thousands) in [(".", "'"), (",", "."), (".", ","), (",", "space")] {
        let settings =
            Settings { decimal: decimal.parse().ok(), thousands: thousands.parse().ok(), ..Settings::default() };
        if let Ok(number) = Marks::of(&settings).number(text) {
            let is_kept = |it: &char| !it.is_whitespace() && it.to_string() != thousands;
            let bare = text.chars().filter(is_kept).collect::<String>().replace(decimal, ".");
            assert_eq!(number.into_text().parse::<f64>().unwrap(), bare.parse::<f64>().unwrap());
        }
    }
    for kind in [Kind::B, Kind::Bool, Kind::L, Kind::M, Kind::Ss, Kind::Ns, Kind::Bs] {
        let value = convert(Value::S(text.into()), kind, Marks::default());
        assert!(value.ok().is_none_or(|value| value.type_name() == kind.name()));
    }
    assert!(matches!(convert(Value::S(text.into()), Kind::Ttl, Marks::default()), Ok(Value::N(_)) | Err(_)));
}

/// The input is a template, and on a second line a value for its columns.
fn templates(input: &str) {
    let (text, cell) = input.split_once('\n').unwrap_or((input, "7"));
    let fill = |template: Template| {
        let record: Item =
            template.columns().chain(["pk"]).map(|name| (name.to_owned(), Value::S(cell.into()))).collect();
        let settings = Settings { set: vec![Named { name: "pk".to_owned(), value: template }], ..Settings::default() };
        assert_eq!(serde_json::from_str::<Settings>(&serde_json::to_string(&settings).unwrap()).unwrap(), settings);
        let schema = Schema::simple();
        let context = &mut Context { record: 1, file: cell, warn: &mut |_| {} };
        Mapping::compile(&settings, &schema).unwrap().map(Fields::put(record, Typing::Text), &schema, context)
    };
    if let Ok(template) = text.parse() {
        drop(fill(template));
    }
    let escaped: Template = text.replace('{', "{{").replace('}', "}}").parse().unwrap();
    let literal =
        escaped.pieces.iter().map(|piece| if let Piece::Text(text) = piece { Some(text.as_str()) } else { None });
    assert_eq!(literal.collect::<Option<String>>().as_deref(), Some(text));
}

/// The input is an expression, and on further lines the values of its columns, as JSON or else as text. A condition
/// and its negation must never both keep a record, and whatever is computed must be a value that DynamoDB takes.
fn expressions(input: &str) {
    let mut lines = input.split('\n');
    let text = lines.next().unwrap_or_default();
    let values = lines.map(|line| parse_json(line.as_bytes()).unwrap_or_else(|_| Value::S(line.into()))).cycle();
    let Ok(template) = format!("{{={text}}}").parse::<Template>() else { return };
    let mut record: Item = template.columns().map(str::to_owned).zip(values).collect();
    record.insert("pk".to_owned(), Value::S("a".into()));
    let map = |settings: Settings| {
        let schema = Schema::simple();
        let context = &mut Context { record: 1, file: "a", warn: &mut |_| {} };
        let fields = Fields::put(record.clone(), Typing::Json);
        Mapping::compile(&settings, &schema).unwrap().map(fields, &schema, context).unwrap_or_default()
    };
    let set = vec![Named { name: "result".to_owned(), value: template }];
    for mapped in map(Settings { set, ..Settings::default() }) {
        assert_eq!(Item::from_typed_json(&serde_json::to_vec(&mapped.item).unwrap()), Ok(mapped.item));
    }
    if let (Ok(plain), Ok(negated)) = (text.parse(), format!("NOT ({text})").parse()) {
        let keeps = |condition| !map(Settings { filter: Some(condition), ..Settings::default() }).is_empty();
        assert!(!(keeps(plain) && keeps(negated)));
    }
}

fn spill(input: &[u8]) {
    let again = |body: &[u8]| {
        let Ok(mutation) = decode_body(body) else { return };
        let before = format!("{mutation:?}");
        assert_eq!(format!("{:?}", decode_body(&encode_body(mutation).unwrap()).unwrap()), before);
    };
    again(input);
    for item_order in [ItemOrder::FileOrder, ItemOrder::HashOrder] {
        let Ok(bin) = Bin::order(Bytes::copy_from_slice(input), item_order, 0, Positions::default()) else {
            continue;
        };
        assert_eq!(bin.group_count() as usize, bin.inspect(|group| again(&group.last)).count());
    }
    let index = RunIndex::parse(&[input, &[0xff; RunIndex::BYTES.end]].concat());
    assert!(index.ok().is_none_or(|index| index.bytes_of(0..1).end <= index.bytes_of(1..2).end));
}

/// The input is a binary value, and also a value in DynamoDB JSON.
fn stored(input: &[u8]) {
    const MAX_BYTES: usize = 1 << 16;
    let values = [Ok(Value::B(Binary(Bytes::copy_from_slice(input)))), parse_json(input).and_then(typed_value)];
    for value in values.into_iter().flatten() {
        match Stored::recognise("a", &value) {
            Ok(Some(Stored::Compressed { kind, gzip })) => {
                let restored = inflate(&gzip, MAX_BYTES).and_then(|payload| value_of(kind, payload));
                assert!(restored.ok().is_none_or(|value| value.type_name() == kind));
            }
            Ok(Some(Stored::Pointer(pointer))) => {
                assert_eq!(Stored::recognise("a", &pointer.to_value()), Ok(Some(Stored::Pointer(pointer))));
            }
            _ => {}
        }
        let packed = Packed::new(&value, Default::default()).unwrap();
        let payload = if packed.gzipped { inflate(&packed.body, usize::MAX).unwrap() } else { packed.body.to_vec() };
        assert_eq!(value_of(value.type_name(), payload), Ok(value));
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn the_seeds_and_every_past_finding_pass() {
        for parser in ["numbers", "templates", "expressions", "spill", "stored"] {
            let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs").join(parser).read_dir().unwrap();
            assert!(
                inputs.map(|input| super::check(parser, &std::fs::read(input.unwrap().path()).unwrap())).count() > 0
            );
        }
    }
}
