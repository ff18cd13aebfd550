//! The rules file, which gives settings by a file's name.

use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use serde::Deserialize;

use super::Settings;
use crate::aws::Clients;
use crate::error::Error;
use crate::source::Source;

/// A list of `[[rule]]` tables in TOML. The first whose `match` fits a file applies.
///
/// ```
/// let rules: riffle::Rules = r#"
///     [[rule]]
///     match = "posts/*"
///     table = "posts"
/// "#.parse()?;
/// assert_eq!(rules.settings_for("posts/2026/may.jsonl"), riffle::Settings::for_table("posts"));
/// # Ok::<(), riffle::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rules(Vec<(GlobMatcher, Settings)>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    rule: Vec<toml::Table>,
}

impl Rules {
    /// Reads the rules from a file or an S3 object.
    pub async fn read(clients: &Clients, source: &Source) -> Result<Self, Error> {
        let rules = source.read_text(clients).await.and_then(|text| text.parse());
        rules.map_err(|error| error.within(&format!("the rules in {source}")))
    }

    /// The settings for an object's key or a file's path; all unset when no rule matches.
    pub fn settings_for(&self, name: &str) -> Settings {
        self.0
            .iter()
            .find(|(glob, _)| glob.is_match(name) || glob.is_match(name.trim_start_matches("./")))
            .map(|(_, settings)| settings.clone())
            .unwrap_or_default()
    }
}

impl FromStr for Rules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let file: File = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Error::Input(format!("line {}: {}", before.split('\n').count(), error.message()))
        })?;
        let numbered = |(table, number)| rule(table).map_err(|why| Error::Input(format!("rule {number}: {why}")));
        file.rule.into_iter().zip(1..).map(numbered).collect::<Result<_, _>>().map(Self)
    }
}

fn rule(mut table: toml::Table) -> Result<(GlobMatcher, Settings), String> {
    let pattern = table.remove("match").unwrap_or("*".into());
    let glob = Glob::new(pattern.as_str().ok_or("match must be text")?).map_err(|error| error.to_string())?;
    let settings = table.try_into().map_err(|error| error.to_string().trim_end().replace('\n', " "))?;
    Ok((glob.compile_matcher(), settings))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{Oversize, Size};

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
    fn a_path_from_the_current_folder_matches() {
        let rules: Rules = "[[rule]]\nmatch = 'posts/*'\ntable = 'posts'".parse().unwrap();
        assert_eq!(rules.settings_for("./posts/a.csv"), Settings::for_table("posts"));
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        assert!(refusal("[[rule]]\n[[rule]]\noversized = 'split'").starts_with("rule 2: unknown field `oversized`"));
        assert!(refusal("[[rule]]\nmemory = 'lots'").contains("256MiB in `memory`"));
        assert!(refusal("[[rule]]\nmatch = '['").starts_with("rule 1: error parsing glob"));
        assert!(refusal("\n[[rules]]").starts_with("line 2: unknown field `rules`"));
    }

    #[cfg(feature = "cli")]
    #[test]
    fn every_flag_is_a_rule_setting_of_the_same_name() {
        let known = refusal("[[rule]]\nunknown = 1");
        let command = <Settings as clap::Args>::augment_args(clap::Command::new("load"));
        for flag in command.get_arguments().filter_map(|argument| argument.get_long()) {
            assert!(known.contains(&format!("`{}`", flag.replace('-', "_"))), "{flag}");
        }
    }
}
