//! Text with a record's values in it, such as `ORDER#{date}#{n:06}`.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, Serializer};

use super::expression::{Expression, Function, Type};
use super::kind::Kind;
use crate::error::quoted;

/// The widest padding. DynamoDB's numbers have at most 38 significant digits.
const MAX_WIDTH: usize = 38;

/// What an added attribute holds: text with `{column}` or `{=expression}` in it, or in a rule a whole number or a boolean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    text: String,
    pub(crate) pieces: Vec<Piece>,
    /// The type of a constant that is not text.
    pub(crate) kind: Option<Kind>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Text(String),
    /// A value from the record. With a width, it must be a whole number, and is padded with zeros.
    Field(Field, Option<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Column(String),
    Computed {
        expression: Expression,
        /// The field's whole text, from its `=` on. A column with just that name comes before the expression.
        name: String,
    },
    Record,
    File,
    Stem,
    /// From a folder named `name=value`.
    Folder(String),
}

impl Field {
    pub(crate) fn columns(&self) -> Vec<&str> {
        match self {
            Self::Column(name) => vec![name],
            Self::Computed { expression, .. } => expression.columns().collect(),
            _ => Vec::new(),
        }
    }
}

impl Template {
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.fields().flat_map(Field::columns)
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.pieces.iter().filter_map(|piece| if let Piece::Field(field, _) = piece { Some(field) } else { None })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    fn constant(value: impl ToString, kind: Kind) -> Self {
        Self { text: value.to_string(), pieces: vec![Piece::Text(value.to_string())], kind: Some(kind) }
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some(place) = rest.find(['{', '}']) {
            let (before, from_brace) = rest.split_at(place);
            let (brace, after) = from_brace.split_at(1);
            if !before.is_empty() {
                pieces.push(Piece::Text(before.to_owned()));
            }
            let (piece, after_piece) = match (after.strip_prefix(brace), after.split_once('}')) {
                (Some(after), _) => (Piece::Text(brace.to_owned()), after),
                (None, Some(_)) if brace == "{" && after.trim_start().starts_with('=') => computed_field(after)?,
                (None, Some((inside, after))) if brace == "{" && !inside.contains('{') => (field(inside)?, after),
                _ => {
                    return Err(format!(
                        "a {brace} has no partner; add it, or write {brace}{brace} for the brace itself"
                    ));
                }
            };
            pieces.push(piece);
            rest = after_piece;
        }
        if !rest.is_empty() {
            pieces.push(Piece::Text(rest.to_owned()));
        }
        Ok(Self { text: text.to_owned(), pieces, kind: None })
    }
}

/// Reads a field such as `=lower(email)}`, and also gives the text after its closing brace.
fn computed_field(text: &str) -> Result<(Piece, &str), String> {
    let mut open_quote = None;
    let is_end = |character| {
        open_quote = match (open_quote, character) {
            (None, '\'' | '"') => Some(character),
            (open, _) => open.filter(|quote| *quote != character),
        };
        open_quote.is_none() && character == '}'
    };
    // If a quote is left open, the expression up to the first brace has a mistake that says so.
    let (inside, after) = text.split_once(is_end).or(text.split_once('}')).unwrap_or((text, ""));
    let (name, width) = split_width(inside, |width| width.bytes().all(|byte| byte.is_ascii_digit()))?;
    let name = name.trim();
    let expression = Expression::parse(name.strip_prefix('=').unwrap_or(name), Type::Any)?;
    Ok((Piece::Field(Field::Computed { expression, name: name.to_owned() }, width), after))
}

/// Takes a padding such as `:06` off a field. `is_meant` tells whether what follows a colon and a digit is one.
fn split_width(inside: &str, is_meant: fn(&str) -> bool) -> Result<(&str, Option<usize>), String> {
    let is_width = |(_, width): &(&str, &str)| width.starts_with(|it: char| it.is_ascii_digit()) && is_meant(width);
    let Some((name, width)) = inside.rsplit_once(':').filter(is_width) else { return Ok((inside, None)) };
    match width.strip_prefix('0').map(str::parse) {
        Some(Ok(width @ 1..=MAX_WIDTH)) => Ok((name, Some(width))),
        _ => Err(format!("{} is no padding; write one from :01 to :0{MAX_WIDTH}, as in {{n:06}}", quoted(width))),
    }
}

/// For a field that names no column and was meant to compute, such as `email|lower` or `price * 100`, the field that
/// does so.
pub(crate) fn as_computed(name: &str) -> Option<Template> {
    let mut steps = name.split('|').map(str::trim);
    let first = steps.next()?.to_owned();
    let call = |inner: String, step: &str| Some(format!("{}({inner})", Function::likely(step)?.name()));
    let text = steps.try_fold(first, call).unwrap_or_else(|| name.to_owned());
    // With no bracket and no space it is more likely a name, such as `e-mail`.
    text.contains(['(', ' ', '*', '|']).then(|| format!("{{={text}}}").parse().ok())?
}

fn field(inside: &str) -> Result<Piece, String> {
    let (name, width) = split_width(inside, |_| true)?;
    let field = match name.trim() {
        "" => return Err("a pair of braces is empty; put a column's name between them".to_owned()),
        "$record" => Field::Record,
        "$file" => Field::File,
        "$stem" => Field::Stem,
        other if other.starts_with("$folder.") => Field::Folder(other.trim_start_matches("$folder.").to_owned()),
        other if other.starts_with('$') => {
            return Err(format!("{} is unknown; expected $record, $file, $stem or $folder.NAME", quoted(other)));
        }
        column => Field::Column(column.to_owned()),
    };
    Ok(Piece::Field(field, width))
}

impl Serialize for Template {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.kind, self.text.parse()) {
            (Some(Kind::N), Ok(number)) => serializer.serialize_i64(number),
            (Some(Kind::Bool), _) => serializer.serialize_bool(self.text == "true"),
            _ => serializer.serialize_str(&self.text),
        }
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Spelling)
    }
}

struct Spelling;

impl Visitor<'_> for Spelling {
    type Value = Template;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("text, a whole number or a boolean; write any other value as text, and give it a type")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Template, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Template, E> {
        Ok(Template::constant(number, Kind::N))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Template, E> {
        self.visit_i64(number.try_into().map_err(E::custom)?)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Template, E> {
        Ok(Template::constant(flag, Kind::Bool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_splits_into_text_and_fields() {
        let text = |text: &str| Piece::Text(text.to_owned());
        let column = |name: &str, width| Piece::Field(Field::Column(name.to_owned()), width);
        assert_eq!(
            "é#{ a:b }{{{n:06}}}{$record}".parse::<Template>().unwrap().pieces,
            [
                text("é#"),
                column("a:b", None),
                text("{"),
                column("n", Some(6)),
                text("}"),
                Piece::Field(Field::Record, None)
            ]
        );
    }

    #[test]
    fn an_expression_ends_at_the_first_brace_outside_its_quotes() {
        let template: Template = r#"{=replace("a}", '}:0''{', b):04}#{c}"#.parse().unwrap();
        assert!(template.columns().eq(["a}", "b", "c"]));
        assert!(matches!(template.pieces[..], [Piece::Field(_, Some(4)), Piece::Text(_), Piece::Field(_, None)]));
    }

    #[test]
    fn a_field_that_was_meant_to_compute_is_shown_the_right_form() {
        let fix = |name| as_computed(name).map(|template| template.text);
        assert_eq!(fix("email | strip|lower").unwrap(), "{=lower(trim(email))}");
        assert_eq!(fix("lower(email)").unwrap(), "{=lower(email)}");
        assert_eq!(fix("price * 100").unwrap(), "{=price * 100}");
        assert_eq!([fix("e-mail"), fix("first name"), fix("price (EUR)")], [None, None, None]);
    }

    #[test]
    fn a_mistake_comes_with_its_fix() {
        let mistakes = [
            ("USER#{id", "write {{"),
            ("USER#id}", "write }}"),
            ("{a{b}", "write {{"),
            ("{}", "a column's name"),
            ("{n:6}", "{n:06}"),
            ("{n:06d}", "{n:06}"),
            ("{n:099999999999999999999}", ":038"),
            ("{$row}", "$record"),
            ("{=lower(a)", "write {{"),
            ("{=a || 'b}", "a quote is not closed"),
            ("{=lowr(a)}", "did you mean lower"),
            ("{=a:6}", "{n:06}"),
        ];
        for (template, fix) in mistakes {
            assert!(template.parse::<Template>().unwrap_err().contains(fix), "{template}");
        }
    }
}
