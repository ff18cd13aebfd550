//! Finds the rule for a file.

use globset::{Glob, GlobMatcher};

use super::definition::Settings;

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
pub struct Rules(pub(super) Vec<Rule>);

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// Its place among the rules, counted from 1.
    pub(crate) number: usize,
    pub(super) pattern: GlobMatcher,
    /// The name of the marker whose arrival loads a folder of this rule's files.
    pub(super) wait_for: Option<GlobMatcher>,
    pub(crate) ignores: bool,
    pub(crate) settings: Settings,
}

impl Rules {
    /// The settings for an object's key or a file's path; all unset when no rule matches.
    pub fn settings_for(&self, name: &str) -> Settings {
        self.matching(&[name]).map(|rule| rule.settings.clone()).unwrap_or_default()
    }

    /// The first rule that fits any of one file's names.
    pub(crate) fn matching(&self, names: &[&str]) -> Option<&Rule> {
        self.0.iter().find(|rule| names.iter().any(|name| rule.fits(name)))
    }

    /// The rules under which files are loaded, and not ignored.
    pub(crate) fn loading(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(|rule| !rule.ignores)
    }

    /// A warning for the report of a file that has this rule.
    pub(crate) fn warning_for(&self, rule: Option<&Rule>) -> Option<&'static str> {
        let Some(rule) = rule else { return Some("no rule matches the file") };
        (rule.fits_all() && rule.number < self.0.len())
            .then_some("a rule that fits every file hides those after it; put it last")
    }

    /// Whether some rule waits for a marker with this key's last name.
    pub(crate) fn may_wait_for(&self, key: &str) -> bool {
        self.0.iter().any(|rule| rule.waits_for(key))
    }

    /// Whether a file is left out of every load, because `rule`, which matches it, ignores it or because it is a marker.
    pub(crate) fn passes_over(&self, key: &str, rule: Option<&Rule>) -> bool {
        match rule {
            Some(rule) => rule.ignores || rule.waits_for(key),
            None => self.may_wait_for(key),
        }
    }

    /// The first rule that waits for this marker and could match files in its folder. `None` if an earlier rule ignores
    /// the marker.
    pub(crate) fn expecting(&self, marker: &str) -> Option<&Rule> {
        let decides = |rule: &&Rule| match rule.ignores {
            true => rule.fits(marker),
            false => rule.waits_for(marker) && rule.may_fit_beside(marker),
        };
        self.0.iter().find(decides).filter(|rule| !rule.ignores)
    }
}

impl Rule {
    /// The rule's `match`, as it is written.
    pub(super) fn pattern_text(&self) -> &str {
        self.pattern.glob().glob()
    }

    /// The settings for a load under this rule.
    pub(crate) fn to_settings(&self) -> Settings {
        Settings { rule: Some(self.pattern_text().to_owned()), ..self.settings.clone() }
    }

    /// Whether the rule is a catch-all, which matches every file.
    pub(crate) fn fits_all(&self) -> bool {
        self.pattern_text().bytes().all(|it| it == b'*')
    }

    fn fits(&self, name: &str) -> bool {
        self.pattern.is_match(name) || self.pattern.is_match(name.trim_start_matches("./"))
    }

    /// Whether the folders of the pattern fit those of the key.
    fn may_fit_beside(&self, key: &str) -> bool {
        let Some((folders, _)) = self.pattern_text().rsplit_once('/') else { return true };
        self.fits(key) || Glob::new(&format!("{folders}/*")).is_ok_and(|glob| glob.compile_matcher().is_match(key))
    }

    /// The marker's name, as the rule gives it.
    pub(crate) fn marker(&self) -> Option<&str> {
        self.wait_for.as_ref().map(|marker| marker.glob().glob())
    }

    pub(crate) fn waits_for(&self, key: &str) -> bool {
        let name = key.rsplit('/').next().unwrap_or_default();
        self.wait_for.as_ref().is_some_and(|marker| marker.is_match(name))
    }
}

/// Names a rule, or the lack of one, for a message.
pub(crate) fn rule_name(number: Option<usize>) -> String {
    number.map_or("no rule".to_owned(), |number| format!("rule {number}"))
}
