//! Text with a record's values in it, such as `ORDER#{date}#{n:06}`.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, Serializer};

use super::kind::Kind;
use crate::error::quoted;

/// The widest padding. DynamoDB's numbers have at most 38 significant digits.
const MAX_WIDTH: usize = 38;

/// What an added attribute holds: text with `{column}` in it, or in a rule a whole number or a boolean.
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
    Record,
    File,
    Stem,
    /// From a folder named `name=value`.
    Folder(String),
}

impl Template {
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Field(Field::Column(name), _) => Some(name.as_str()),
            _ => None,
        })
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

fn field(inside: &str) -> Result<Piece, String> {
    let is_width = |(_, width): &(&str, &str)| width.starts_with(|it: char| it.is_ascii_digit());
    let (name, width) = match inside.rsplit_once(':').filter(is_width) {
        Some((name, width)) => match width.strip_prefix('0').map(str::parse) {
            Some(Ok(width @ 1..=MAX_WIDTH)) => (name, Some(width)),
            _ => {
                return Err(format!(
                    "{} is no padding; write one from :01 to :0{MAX_WIDTH}, as in {{n:06}}",
                    quoted(width)
                ));
            }
        },
        None => (inside, None),
    };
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
        ];
        for (template, fix) in mistakes {
            assert!(template.parse::<Template>().unwrap_err().contains(fix), "{template}");
        }
    }
}
