//! Suggests a type for a text column, if every value converts to it without loss.

use serde::Serialize;

use crate::model::Schema;
use crate::settings::{Kind, Settings, given_to};
use crate::transform::TypeSurvey;

#[derive(Clone, Serialize)]
pub(crate) struct Suggestion {
    pub(crate) column: String,
    #[serde(rename = "type")]
    pub(crate) kind: Kind,
}

/// If a column could take several types, the first wins.
pub(super) fn suggestions(survey: TypeSurvey, schema: &Schema, settings: &Settings) -> Vec<Suggestion> {
    let Settings { types, drop, rename, .. } = settings;
    let suggestion = |(column, kinds): (String, Vec<Kind>)| {
        let stored_as = given_to(rename, &column).unwrap_or(&column);
        let is_typed = [&column, stored_as].iter().any(|name| given_to(types, name).is_some());
        let is_ttl = schema.ttl_attribute.as_ref() == Some(stored_as);
        let kind = kinds.into_iter().find(|kind| *kind != Kind::Ttl || is_ttl)?;
        let is_open = !is_typed && schema.all_keys().all(|key| key.name != *stored_as) && !drop.contains(&column);
        is_open.then_some(Suggestion { column, kind })
    };
    survey.into_columns().into_iter().filter_map(suggestion).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::item_of;
    use crate::read::{Fields, Typing};

    #[test]
    fn tagged_json_is_suggested_as_a_map_or_a_list() {
        let mut survey = TypeSurvey::default();
        for record in [
            json!({"address": r#"{"town":{"S":"Oslo"}}"#, "items": "[]", "plain": "[1]", "array": "{a,b}"}),
            json!({"address": "{}", "items": r#"[{"N":"1"}]"#, "plain": "{}", "array": "{}"}),
        ] {
            let mut of_chunk = TypeSurvey::default();
            of_chunk.see(&Fields::put(item_of(&record), Typing::Text), &Settings::default());
            survey.merge(of_chunk);
        }
        let suggested: Vec<_> = suggestions(survey, &Schema::simple(), &Settings::default())
            .iter()
            .map(|it| format!("{}={}", it.column, it.kind.name()))
            .collect();
        assert_eq!(suggested, ["address=M", "array=L", "items=L", "plain=JSON"]);
    }
}
