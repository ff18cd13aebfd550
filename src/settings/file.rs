//! Parses the rules file, which gives settings by a file's name.

use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::definition::Settings;
use super::expression::Condition;
use super::mistake::Mistake;
use super::named::{Named, given_to};
use super::rules::{Rule, Rules};
use super::template::Template;
use crate::error::{Error, Failure, FailureCode, closest};

/// The keys of a rule that say which files it is for, and when. The others are `Settings`.
const ROUTING_KEYS: [&str; 3] = ["match", "wait_for", "ignore"];

/// A mistake, and the byte of the rules at which it is.
struct Located(usize, String);

impl From<toml::de::Error> for Located {
    fn from(error: toml::de::Error) -> Self {
        // The parser's message has the unknown key in backticks, followed by the known ones.
        let mut names = error.message().split('`').skip(1).step_by(2);
        let unknown = names.next().filter(|_| error.message().starts_with("unknown field"));
        let message = match unknown
            .and_then(|unknown| Some((unknown, closest(&unknown.replace('-', "_"), names.chain(ROUTING_KEYS))?)))
        {
            Some((unknown, likely)) => format!("unknown field `{unknown}`; did you mean `{likely}`?"),
            // The parser gives these messages for an unquoted word that starts like true, false, inf or nan.
            None if ["invalid boolean", "invalid float"].iter().any(|it| error.message().starts_with(it)) => {
                "string values must be quoted".to_owned()
            }
            None => error.message().replace("expected a sequence", "expected a list in brackets"),
        };
        Self(error.span().map_or(0, |span| span.start), message)
    }
}

impl FromStr for Rules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self::parse(text)?)
    }
}

impl Rules {
    pub(crate) fn parse(text: &str) -> Result<Self, Failure> {
        let breaks: Vec<usize> = text.match_indices('\n').map(|(byte, _)| byte).collect();
        let line_of = |byte: usize| breaks.partition_point(|other| *other < byte) + 1;
        rules(text, &line_of).map(Self).map_err(|Located(byte, why)| {
            FailureCode::InvalidSettings.because(format!("line {}: {why}", line_of(byte)))
        })
    }
}

fn rules(text: &str, line_of: &dyn Fn(usize) -> usize) -> Result<Vec<Rule>, Located> {
    let mut rules = Vec::new();
    for (key, value) in DeTable::parse(text)?.into_inner() {
        let byte = key.span().start;
        match (key.get_ref().as_ref(), value.into_inner()) {
            ("rule", DeValue::Array(tables)) => {
                rules = tables
                    .into_iter()
                    .zip(1..)
                    .map(|(table, number)| rule(table, number, line_of))
                    .collect::<Result<_, _>>()?;
            }
            ("rule", _) => return Err(Located(byte, "write [[rule]], with two pairs of brackets".to_owned())),
            (other, _) => return Err(Located(byte, format!("unknown field `{other}`; settings go under [[rule]]"))),
        }
    }
    Ok(rules)
}

fn rule(mut table: Spanned<DeValue>, number: usize, line_of: &dyn Fn(usize) -> usize) -> Result<Rule, Located> {
    let start = table.span().start;
    let DeValue::Table(entries) = table.get_mut() else {
        return Err(Located(start, "a rule must be a table; write [[rule]] above its settings".to_owned()));
    };
    if let Some(key) =
        entries.keys().find(|key| ["glob", "pattern", "matches", "prefix"].contains(&key.get_ref().as_ref()))
    {
        return Err(Located(key.span().start, format!("unknown field `{}`; did you mean `match`?", key.get_ref())));
    }
    let pattern = entries.remove("match").unwrap_or(Spanned::new(start..start, DeValue::String("*".into())));
    let pattern = glob(&pattern, "match must be text, such as \"*.{csv,tsv}\"")?;
    let wait_for = entries.remove("wait_for").as_ref().map(marker).transpose()?;
    let ignores =
        entries.remove("ignore").map(|value| bool::deserialize(ValueDeserializer::from(value))).transpose()?;
    if ignores == Some(true) && wait_for.is_some() {
        return Err(Located(start, "a rule cannot both ignore its files and wait for their marker".to_owned()));
    }
    let mut places = Vec::new();
    for key in ["type", "rename", "drop", "set", "where", "delete_when", "item"] {
        if let Some(value) = entries.get(key) {
            find_names(value, &mut places);
        }
    }
    let mut settings = Settings::deserialize(ValueDeserializer::from(table))?;
    settings
        .check()
        .map_err(|Mistake { name, problem }| Located(*given_to(&places, &name).unwrap_or(&start), problem))?;
    settings.lines = places.into_iter().map(|place| Named { value: line_of(place.value), ..place }).collect();
    Ok(Rule { number, pattern, wait_for, ignores: ignores.unwrap_or_default(), settings })
}

fn glob(value: &Spanned<DeValue>, if_not_text: &str) -> Result<GlobMatcher, Located> {
    let located = |why: String| Located(value.span().start, why);
    let text = value.get_ref().as_str().ok_or_else(|| located(if_not_text.to_owned()))?;
    Glob::new(text).map(|glob| glob.compile_matcher()).map_err(|error| located(error.to_string()))
}

fn marker(value: &Spanned<DeValue>) -> Result<GlobMatcher, Located> {
    const EXPECTED: &str = "wait_for must be a file's name with no folder, such as \"_SUCCESS\"";
    if value.get_ref().as_str().is_some_and(|name| name.is_empty() || name.contains('/')) {
        return Err(Located(value.span().start, EXPECTED.to_owned()));
    }
    glob(value, EXPECTED)
}

/// Notes where each name stands in the rules, so that a mistake that is found later can give its line.
fn find_names(value: &Spanned<DeValue>, places: &mut Vec<Named<usize>>) {
    let place = |name: &str| Named { name: name.to_owned(), value: value.span().start };
    match value.get_ref() {
        DeValue::String(text) => {
            let template = text.parse::<Template>();
            places.extend(template.iter().flat_map(Template::columns).chain(text.split('=')).map(place));
            let condition = text.parse::<Condition>();
            places.extend(condition.iter().flat_map(|condition| condition.0.columns()).map(place));
        }
        DeValue::Array(list) => list.iter().for_each(|value| find_names(value, places)),
        DeValue::Table(table) => {
            for (key, value) in table {
                places.push(Named { name: key.get_ref().to_string(), value: key.span().start });
                find_names(value, places);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::values::{Oversize, Size};

    fn refusal(text: &str) -> String {
        text.parse::<Rules>().unwrap_err().to_string()
    }

    #[test]
    fn the_first_matching_rule_applies() {
        let text = "\u{feff}[[rule]]\r\nmatch = '*.{csv,tsv}'\r\nmemory = 1000\r\n[[rule]]\r\noversize = 'split'\r\n";
        let rules: Rules = text.parse().unwrap();
        assert_eq!(rules.settings_for("in/a b.csv"), Settings { memory: Some(Size(1000)), ..Settings::default() });
        assert_eq!(rules.settings_for("a.json"), Settings { oversize: Some(Oversize::Split), ..Settings::default() });
    }

    #[test]
    fn a_rule_for_every_file_must_come_last() {
        let warning = |text: &str| {
            let rules: Rules = text.parse().unwrap();
            rules.warning_for(rules.matching(&["a.csv"]))
        };
        assert!(warning("[[rule]]\n[[rule]]\nmatch = '*.csv'").unwrap().ends_with("put it last"));
        assert_eq!(warning("[[rule]]\nmatch = '*.tsv'\n[[rule]]"), None);
    }

    #[test]
    fn a_path_from_the_current_folder_matches() {
        let rules: Rules = "[[rule]]\nmatch = 'posts/*'\ntable = 'posts'".parse().unwrap();
        assert_eq!(rules.settings_for("./posts/a.csv"), Settings::for_table("posts"));
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        let mistakes = [
            ("[[rule]]\n[[rule]]\noversized = 'split'", "line 3: unknown field `oversized`; did you mean `oversize`?"),
            ("[[rule]]\nmax-wcu = 5", "line 2: unknown field `max-wcu`; did you mean `max_wcu`?"),
            ("[[rule]]\nwait-for = 'a'", "line 2: unknown field `wait-for`; did you mean `wait_for`?"),
            ("[[rule]]\nwait_for = 'out/_SUCCESS'", "line 2: wait_for must be a file's name"),
            ("[[rule]]\nwait_for = true", "line 2: wait_for must be a file's name"),
            ("[[rule]]\nignore = 'yes'", "line 2: invalid type: string \"yes\", expected a boolean"),
            ("[[rule]]\nignore = true\nwait_for = 'a'", "line 1: a rule cannot both ignore"),
            ("[[rule]]\nglob = '*'", "line 2: unknown field `glob`; did you mean `match`?"),
            ("[[rule]]\nmemory = 'lots'", "line 2: expected a size such as 256MiB"),
            ("[[rule]]\nmatch = '['", "line 2: error parsing glob"),
            ("\n[[rules]]", "line 2: unknown field `rules`; settings go under [[rule]]"),
            ("[rule]\ntable = 'a'", "line 1: write [[rule]]"),
            ("[[rule]]\ntable = things", "line 2: string values must be quoted"),
            ("[[rule]]\n[rule.type]\na = 'N'\nb = 'number'", "line 4: expected S, N, B, BOOL"),
            ("[[rule]]\n[[rule.item]]\n\nset.pk = 'USER#{id'", "line 4: a { has no partner"),
            ("[[rule]]\n[[rule.item]]\nonyl = []", "line 3: unknown field `onyl`; did you mean `only`?"),
            ("[[rule]]\nset.price = 1.5", "line 2: invalid type: floating point `1.5`, expected text"),
            ("[[rule]]\n\nrename = { a = 'c', b = 'c' }", "line 3: \"c\" is made twice"),
            ("[[rule]]\n\nwhere = 'a && b'", "line 3: at character 3 of the expression, \"&&\" is not part"),
            ("[[rule]]\ndrop = 'a'", "line 2: invalid type: string \"a\", expected a list in brackets"),
            ("[[rule]]\nrecords = 'data.items'", "line 2: expected a JSON Pointer, such as /data/items"),
        ];
        for (text, start) in mistakes {
            assert!(refusal(text).starts_with(start), "{}", refusal(text));
        }
    }

    #[test]
    fn the_ledger_gives_back_the_settings_that_it_was_given() {
        let text = "columns = 'a,b'\ntype = ['a=b=N']\nthousands = 'space'\nset = { c = '{a}', d = -2, e = true }
            [[item]]\nonly = []\nrename.b = 'f'";
        let settings: Settings = toml::from_str(text).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&serde_json::to_string(&settings).unwrap()).unwrap(), settings);
        assert_eq!((settings.columns.len(), settings.types[0].name.as_str()), (2, "a=b"));
    }

    #[cfg(feature = "cli")]
    #[test]
    fn every_flag_is_a_rule_setting_of_the_same_name() {
        let known = refusal("[[rule]]\nzzz = 1");
        let command = <Settings as clap::Args>::augment_args(clap::Command::new("load"));
        for flag in command.get_arguments().filter_map(|argument| argument.get_long()) {
            assert!(known.contains(&format!("`{}`", flag.replace('-', "_"))), "{flag}");
        }
    }
}
