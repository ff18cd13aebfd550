//! Gives a value the type that was declared for it.

use bigdecimal::BigDecimal;

use super::definition::Settings;
use super::kind::Kind;
use super::truth::boolean;
use super::{array_literal, time};
use crate::error::{Reason, RejectCode};
use crate::model::{Binary, Number, Value, parse_json, typed_value};

/// How the file writes numbers as text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    decimal_comma: bool,
    thousands: Option<char>,
}

impl Marks {
    pub(crate) fn of(settings: &Settings) -> Self {
        Self {
            decimal_comma: settings.decimal.is_some_and(|mark| mark.0 == ','),
            thousands: settings.thousands.map(|mark| mark.0),
        }
    }

    pub(crate) fn decimal(self, text: &str) -> Result<BigDecimal, Reason> {
        let has_marks = self.decimal_comma || self.thousands.is_some();
        match Number::plain_decimal(text).filter(|_| !has_marks) {
            Some(plain) => Ok(plain),
            None => self.number(text).map(|number| number.to_decimal()),
        }
    }

    pub(crate) fn number(self, text: &str) -> Result<Number, Reason> {
        let text = text.trim();
        if !self.decimal_comma && self.thousands.is_none() {
            return Number::parse(text).map_err(|why| match Number::parse(&text.replace([',', '.'], "")) {
                Ok(_) if text.contains(',') => {
                    why.suffixed("; say what its comma is with --decimal , or --thousands ,")
                }
                _ => why,
            });
        }
        let point = if self.decimal_comma { ',' } else { '.' };
        let (whole, fraction) = text.split_at(text.find(point).unwrap_or(text.len()));
        // Any kind of space counts as the mark, as spreadsheets write non-breaking ones.
        let is_mark = |it: char| self.thousands.is_some_and(|mark| it == mark || (mark == ' ' && it.is_whitespace()));
        let groups: Vec<&str> = whole.split(is_mark).collect();
        if let [first, rest @ ..] = groups.as_slice()
            && !rest.is_empty()
        {
            let first = first.trim_start_matches(['-', '+']);
            if !(1..=3).contains(&first.len()) || first.starts_with('0') || rest.iter().any(|group| group.len() != 3) {
                return Err(RejectCode::WrongType.because("is not a number with its thousands in groups of three"));
            }
        }
        let whole = groups.concat();
        if self.decimal_comma && (whole.contains('.') || fraction.contains('.')) {
            return Err(RejectCode::WrongType
                .because("has a point, though --decimal is a comma; if it marks thousands, set --thousands ."));
        }
        Number::parse(&(whole + &fraction.replacen(point, ".", 1)))
    }
}

/// Converts a value to a type. A null stays null. The error completes a sentence about the value.
pub(crate) fn convert(value: Value, kind: Kind, marks: Marks) -> Result<Value, Reason> {
    Ok(match (kind, value) {
        (Kind::S, value @ Value::S(_)) | (_, value @ Value::Null) => value,
        (_, Value::S(text)) => from_text(text.trim(), kind, marks)?,
        (Kind::S, Value::N(number)) => Value::S(number.as_text().into()),
        (Kind::S, Value::Bool(flag)) => Value::S(flag.to_string().into()),
        (Kind::S, Value::B(binary)) => Value::S(
            String::from_utf8(binary.0.into()).map_err(|_| RejectCode::WrongType.because("is not UTF-8 text"))?.into(),
        ),
        (Kind::B, Value::M(object)) => Value::B(
            Binary::from_node(&object)
                .ok_or_else(|| RejectCode::WrongType.because("is a map, and no Buffer of Node's"))?,
        ),
        (Kind::Bool | Kind::Ttl, Value::N(number)) => from_text(&number.canonical().into_text(), kind, marks)?,
        (Kind::Ss | Kind::Ns | Kind::Bs, Value::L(members)) => set(members, kind)?,
        (_, value) if kind == Kind::Json || kind.name() == value.type_name() => value,
        (_, value) => {
            return Err(RejectCode::WrongType.because(format!(
                "has type {}, and cannot be stored as {}",
                value.type_name(),
                kind.name()
            )));
        }
    })
}

fn from_text(text: &str, kind: Kind, marks: Marks) -> Result<Value, Reason> {
    match kind {
        Kind::S => Ok(Value::S(text.into())),
        Kind::N => marks.number(text).map(Value::N),
        Kind::B => Binary::from_base64(text).map(Value::B),
        Kind::Bool => boolean(text).map(Value::Bool),
        Kind::Null if ["true", "null"].iter().any(|word| word.eq_ignore_ascii_case(text)) => Ok(Value::Null),
        Kind::Null => Err(RejectCode::WrongType.because("is not true or null, which are what type NULL takes")),
        Kind::Json => json(text),
        Kind::L => array_literal::parse(text)?.map_or_else(|| container(text, kind), |list| Ok(Value::L(list))),
        Kind::M => container(text, kind),
        Kind::Ss | Kind::Ns | Kind::Bs => set(members(text)?, kind),
        Kind::Ttl => epoch_seconds(text).map(Value::N),
    }
}

fn json(text: &str) -> Result<Value, Reason> {
    parse_json(text.as_bytes()).map_err(|why| {
        let code = if why.code() == RejectCode::TooManyValues { why.code() } else { RejectCode::WrongType };
        code.because(format!("cannot be read as JSON: {why}"))
    })
}

/// Reads a list or a map from JSON text. Its content may be in DynamoDB JSON, as DynamoDB's console writes it.
fn container(text: &str, kind: Kind) -> Result<Value, Reason> {
    let value = json(text)?;
    if value.type_name() != kind.name() {
        Err(RejectCode::WrongType.because(format!("is JSON, but not of type {}", kind.name())))
    } else if has_tagged_content(&value) {
        typed_value(Value::M([(kind.name().to_owned(), value)].into_iter().collect()))
    } else {
        Ok(value)
    }
}

/// Whether this is a list or a map that has values, all of them in DynamoDB JSON.
pub(crate) fn has_tagged_content(value: &Value) -> bool {
    let is_tagged = |value: &Value| match value {
        Value::M(map) => map.len() == 1 && map.iter().all(|(tag, _)| Kind::of_dynamodb(tag).is_some()),
        _ => false,
    };
    match value {
        Value::L(list) => !list.is_empty() && list.iter().all(is_tagged),
        Value::M(map) => map.len() > 0 && map.iter().all(|(_, value)| is_tagged(value)),
        _ => false,
    }
}

/// Reads a set's members from a JSON array, or from braces, as Postgres and DynamoDB's console write them.
fn members(text: &str) -> Result<Vec<Value>, Reason> {
    if let Some(members) = array_literal::parse(text)? {
        return Ok(members);
    }
    // Inside its braces the console writes JSON strings, which have more escapes than Postgres's.
    let inside = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    match inside.map_or_else(|| json(text), |inside| json(&format!("[{inside}]"))) {
        Ok(Value::L(members)) => Ok(members),
        Err(why) if why.code() == RejectCode::TooManyValues => Err(why),
        _ => Err(RejectCode::WrongType.because(r#"is not a set, which is written as ["a", "b"], [1, 2] or {a,b}"#)),
    }
}

fn set(members: Vec<Value>, kind: Kind) -> Result<Value, Reason> {
    let (mut set, member_kind) = match kind {
        Kind::Ns => (Value::Ns(Vec::new()), Kind::N),
        Kind::Bs => (Value::Bs(Vec::new()), Kind::B),
        _ => (Value::Ss(Vec::new()), Kind::S),
    };
    for member in members {
        match (
            &mut set,
            convert(member, member_kind, Marks::default()).map_err(|why| why.prefixed("has a member that"))?,
        ) {
            (Value::Ss(set), Value::S(text)) => set.push(text.into()),
            (Value::Ns(set), Value::N(number)) => set.push(number),
            (Value::Bs(set), Value::B(binary)) => set.push(binary),
            _ => return Err(RejectCode::WrongType.because("has a null among its members")),
        }
    }
    Ok(set)
}

fn epoch_seconds(text: &str) -> Result<Number, Reason> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        // Fewer digits could be a date such as 20270131. More would be milliseconds, with which the item would never
        // expire.
        let cause = "is neither a date nor seconds since 1970, which have 9 or 10 digits";
        return if (9..=10).contains(&text.len()) {
            Number::parse(text)
        } else {
            Err(RejectCode::WrongType.because(cause))
        };
    }
    let (local, offset) = time::parse_local(text)?;
    Number::parse(&(time::whole_seconds(local) - i64::from(offset.seconds())).to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::error::Reason;

    fn with(rule: &str, value: Json, kind: &str) -> Result<Json, Reason> {
        let marks = Marks::of(&toml::from_str(rule).unwrap());
        let value = parse_json(value.to_string().as_bytes());
        convert(value.unwrap(), kind.parse().unwrap(), marks).map(|value| json!(value))
    }

    #[test]
    fn each_type_takes_its_spellings() {
        let cases = [
            ("S", json!(" 01100 "), json!({"S": " 01100 "})),
            ("S", json!(7), json!({"S": "7"})),
            ("N", json!(" 3804086584686624768"), json!({"N": "3804086584686624768"})),
            ("N", json!(null), json!({"NULL": true})),
            ("base64", json!("AP8="), json!({"B": "AP8="})),
            ("B", json!({"type": "Buffer", "data": [0, 255]}), json!({"B": "AP8="})),
            ("BOOL", json!("TRUE"), json!({"BOOL": true})),
            ("BOOL", json!(0), json!({"BOOL": false})),
            ("BOOL", json!("t"), json!({"BOOL": true})),
            ("BOOL", json!("F"), json!({"BOOL": false})),
            ("L", json!("{}"), json!({"L": []})),
            (
                "L",
                json!(r#"{a,"b \"c\\",NULL,"NULL",""}"#),
                json!({"L": [{"S": "a"}, {"S": "b \"c\\"}, {"NULL": true}, {"S": "NULL"}, {"S": ""}]}),
            ),
            ("L", json!("[0:1][1:1]={{01},{2}}"), json!({"L": [{"L": [{"S": "01"}]}, {"L": [{"S": "2"}]}]})),
            ("SS", json!("{red,\"dark\nblue\",0e5}"), json!({"SS": ["red", "dark\nblue", "0e5"]})),
            ("SS", json!(r#"{ "a\nb" }"#), json!({"SS": ["a\nb"]})),
            ("NULL", json!("true"), json!({"NULL": true})),
            ("L", json!("[]"), json!({"L": []})),
            ("L", json!(r#"[1.10, {"S": "a"}]"#), json!({"L": [{"N": "1.10"}, {"M": {"S": {"S": "a"}}}]})),
            ("L", json!(r#"[ {"NS": ["1"]} ]"#), json!({"L": [{"NS": ["1"]}]})),
            ("M", json!(r#"{"a": {"N": "1"}}"#), json!({"M": {"a": {"N": "1"}}})),
            ("JSON", json!(r#"{"a": {"N": "1"}}"#), json!({"M": {"a": {"M": {"N": {"S": "1"}}}}})),
            ("SS", json!(r#"{ "a, b", "c" } "#), json!({"SS": ["a, b", "c"]})),
            ("SS", json!(["a"]), json!({"SS": ["a"]})),
            ("NS", json!("{ 1, 2.50 }"), json!({"NS": ["1", "2.50"]})),
            ("NS", json!(r#"[1, "2"]"#), json!({"NS": ["1", "2"]})),
            ("BS", json!("{ AA==, AP8= }"), json!({"BS": ["AA==", "AP8="]})),
            ("TTL", json!("2027-01-31"), json!({"N": "1801353600"})),
            ("TTL", json!("2027-01-31 01:00:00.9+01:00"), json!({"N": "1801353600"})),
            ("TTL", json!("9999-12-31T23:59:59Z"), json!({"N": "253402300799"})),
            ("TTL", json!(1_801_353_600), json!({"N": "1801353600"})),
        ];
        for (kind, value, expected) in cases {
            assert_eq!(with("", value.clone(), kind), Ok(expected), "{value} as {kind}");
        }
    }

    #[test]
    fn what_does_not_fit_is_refused_with_the_reason() {
        let cases = [
            ("N", json!("6,718"), "--decimal , or --thousands ,"),
            ("N", json!("NA"), "is not a number"),
            ("N", json!("1".repeat(39)), "39 significant digits"),
            ("N", json!(true), "has type BOOL"),
            ("BOOL", json!("maybe"), "is not true"),
            ("L", json!(r#"{"a": 1}"#), "not of type L"),
            ("L", json!("{a,}"), "cannot be read"),
            ("L", json!("{".repeat(100_000)), "cannot be read"),
            ("SS", json!("{'a', 'b'}"), "is not a set"),
            ("L", json!("{a: 1}"), "cannot be read"),
            ("SS", json!("{a,NULL}"), "null"),
            ("L", json!(r#"[{"N": "1e999"}]"#), "range"),
            ("SS", json!("a,b"), "is not a set"),
            ("NS", json!("[1, null]"), "null"),
            ("TTL", json!("01/02/2027"), "ISO 8601"),
            ("TTL", json!("2027-02-30"), "ISO 8601"),
            ("TTL", json!("20270131"), "9 or 10 digits"),
            ("TTL", json!(1_801_353_600_000_u64), "9 or 10 digits"),
            ("TTL", json!("2027-01-31T09:00[Asia/Tokyo]"), "no offset"),
        ];
        for (kind, value, reason) in cases {
            assert!(with("", value.clone(), kind).unwrap_err().to_string().contains(reason), "{value} as {kind}");
        }
    }

    #[test]
    fn a_comma_means_only_what_the_settings_say() {
        let comma = "decimal = ','";
        let grouped = "thousands = ','";
        let both = "decimal = ','\nthousands = '.'";
        let cases = [
            (comma, "6,718", Some("6.718")),
            (comma, "-1,5E3", Some("-1.5E3")),
            (comma, "6.718", None),
            (comma, "1,2,3", None),
            (grouped, "6,718", Some("6718")),
            (grouped, "-1,234,567.5", Some("-1234567.5")),
            (grouped, "6,71", None),
            (grouped, "0,718", None),
            (grouped, "1.234,5", None),
            (both, "1.234,5", Some("1234.5")),
            (both, "1.5", None),
            ("thousands = 'space'", "1\u{202f}234", Some("1234")),
        ];
        for (rule, text, number) in cases {
            assert_eq!(with(rule, json!(text), "N").ok(), number.map(|number| json!({"N": number})), "{rule} {text}");
        }
    }
}
