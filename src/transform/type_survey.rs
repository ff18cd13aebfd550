//! Finds the types to which every value of a text column can be converted without loss.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::Value;
use crate::read::{Fields, Typing};
use crate::settings::{Kind, Marks, Settings, convert, has_tagged_content};

const MOST_COLUMNS: usize = 1000;
/// The types to look for, the likeliest first.
const CANDIDATES: [Kind; 6] = [Kind::N, Kind::Bool, Kind::Json, Kind::M, Kind::L, Kind::Ttl];

/// For each column, the types that all of its values so far would take.
#[derive(Default)]
pub(crate) struct TypeSurvey(FxHashMap<String, SmallVec<[Kind; CANDIDATES.len()]>>);

impl TypeSurvey {
    pub(crate) fn see(&mut self, fields: &Fields, settings: &Settings) {
        // In a format with types, a string was meant as a string. Only TTL is worth suggesting there, as no format
        // has such a type.
        let first = if fields.typing == Typing::Text { &CANDIDATES[..] } else { &[Kind::Ttl] };
        let marks = Marks::of(settings);
        for (name, value) in &fields.item {
            let kinds = match self.0.get_mut(name.as_str()) {
                Some(kinds) => kinds,
                None => self.0.entry(name.to_string()).or_insert(SmallVec::from_slice(first)),
            };
            let is_marker = matches!(value, Value::S(text) if settings.remove_marker.as_deref() == Some(text));
            if *value != Value::Null && !is_marker {
                kinds.retain(|kind| matches!(value, Value::S(text) if suits(text, *kind, marks)));
            }
        }
    }

    /// Adds the survey of later records. Columns past the limit are left out, so that memory stays fixed.
    pub(crate) fn merge(&mut self, later: Self) {
        for (name, kinds) in later.into_columns() {
            if let Some(so_far) = self.0.get_mut(&name) {
                so_far.retain(|kind| kinds.contains(kind));
            } else if self.0.len() < MOST_COLUMNS {
                self.0.insert(name, kinds.into());
            }
        }
    }

    /// The columns in the order of their names, each with its types.
    pub(crate) fn into_columns(self) -> Vec<(String, Vec<Kind>)> {
        let mut columns = Vec::from_iter(self.0.into_iter().map(|(name, kinds)| (name, kinds.to_vec())));
        columns.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        columns
    }
}

fn suits(text: &str, kind: Kind, marks: Marks) -> bool {
    let looks_right = match (kind, text.trim().trim_start_matches('-').as_bytes()) {
        // As a number, a postcode would lose its leading zero, a phone number its plus, and a code such as 1E5 its
        // spelling.
        (Kind::N, [b'0', b'0'..=b'9', ..] | [b'+', ..]) => false,
        (Kind::N, digits) => !digits.iter().any(u8::is_ascii_alphabetic) || digits.contains(&b'.'),
        (Kind::Bool, word) => word.first().is_some_and(u8::is_ascii_alphabetic),
        (Kind::Json | Kind::M | Kind::L, start) => matches!(start, [b'[' | b'{', ..]),
        _ => true,
    };
    // As plain JSON, what DynamoDB's console writes for a list or a map would be stored with its tags.
    let keeps_tags = |value: &Value| kind == Kind::Json && has_tagged_content(value);
    looks_right && convert(Value::S(text.into()), kind, marks).is_ok_and(|value| !keeps_tags(&value))
}
