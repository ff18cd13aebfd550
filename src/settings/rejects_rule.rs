//! Finds the rule that a file of rejects takes from the files that they came from.

use std::collections::BTreeSet;

use super::rules::{Rule, Rules, rule_name};
use crate::error::{Failure, FailureCode, Result};

impl Rules {
    /// Whether a file that matches `own` would be loaded in another way if it held rejects.
    pub(crate) fn may_differ_for_rejects(&self, own: Option<&Rule>) -> bool {
        match own {
            Some(rule) if rule.settings.delete_missing || rule.marker().is_some() => true,
            Some(rule) if !rule.fits_all() => false,
            _ => self.0.iter().any(|rule| !rule.fits_all()),
        }
    }

    /// The rule that uploaded rejects take. With `None` they are a file like any other.
    ///
    /// An uploader can write any `source` into them, so they reach only a rule that a file beside them could.
    pub(crate) fn for_uploaded_rejects(&self, key: &str, sources: &BTreeSet<String>) -> Result<Option<&Rule>> {
        let own = self.matching(&[key]);
        let Some(rule) = inherited(own, sources, |source| Ok(self.matching(&[name_of(source)])))? else {
            return Ok(None);
        };
        let is_reached = |name: &str| self.matching(&[name]).is_some_and(|other| other.number == rule.number);
        let (key_start, _) = split_ending(key);
        let mut endings = sources.iter().map(|source| split_ending(name_of(source)).1);
        if is_reached(key) || endings.any(|ending| is_reached(&format!("{key_start}{ending}"))) {
            return Ok(Some(rule));
        }
        let source = sources.first().map(|source| name_of(source)).unwrap_or_default();
        Err(FailureCode::InvalidSettings.because(format!(
            "the rejects need rule {}, which no upload under their key could reach; upload them as {source}.rejects.jsonl",
            rule.number
        )))
    }

    /// The same for the command, in which `own` matches the rejects' own name.
    pub(crate) fn for_local_rejects<'a>(
        &'a self,
        own: Option<&'a Rule>,
        sources: &BTreeSet<String>,
    ) -> Result<Option<&'a Rule>> {
        inherited(own, sources, |source| self.matching_any_start(source))
    }

    /// The command also matches a file by its path from the folder that was loaded, and a reject does not say which
    /// folder that was.
    fn matching_any_start(&self, source: &str) -> Result<Option<&Rule>> {
        let name = name_of(source);
        let paths = name.match_indices(['/', std::path::MAIN_SEPARATOR]).map(|(place, _)| &name[place + 1..]);
        let mut rules = paths.chain([name]).filter_map(|path| self.matching(&[name, path]));
        let first = rules.next();
        match first.and_then(|first| rules.find(|rule| rule.number != first.number)) {
            Some(other) => Err(several_rules(first, Some(other), "give them a name that the right rule's match fits")),
            None => Ok(first),
        }
    }
}

/// The one rule of all the sources, unless `own` is another that names the rejects.
fn inherited<'a>(
    own: Option<&'a Rule>,
    sources: &BTreeSet<String>,
    rule_of: impl Fn(&str) -> Result<Option<&'a Rule>>,
) -> Result<Option<&'a Rule>> {
    let number = |rule: Option<&Rule>| rule.map(|rule| rule.number);
    if let Some(own) = own.filter(|rule| !rule.fits_all()) {
        let is_own = |source: &String| rule_of(source).is_ok_and(|rule| number(rule) == Some(own.number));
        return Ok((!sources.is_empty() && sources.iter().all(is_own)).then_some(own));
    }
    let rules = sources.iter().map(|source| rule_of(source)).collect::<Result<Vec<_>>>()?;
    let Some(&first) = rules.first() else { return Ok(None) };
    match rules.iter().find(|rule| number(**rule) != number(first)) {
        Some(&other) => Err(several_rules(first, other, "load those of each source apart")),
        None => Ok(first.filter(|rule| !rule.ignores)),
    }
}

fn several_rules(one: Option<&Rule>, other: Option<&Rule>, cure: &str) -> Failure {
    let [one, other] = [one, other].map(|rule| rule_name(rule.map(|rule| rule.number)));
    FailureCode::InvalidSettings
        .because(format!("the files that the rejects came from match {one} and {other}; {cure}"))
}

/// The key or path by which a source's rule was chosen. For a member of a zip archive, that is the archive's.
fn name_of(source: &str) -> &str {
    let name = source.strip_prefix("s3://").and_then(|address| address.split_once('/')).map_or(source, |(_, key)| key);
    let archive_end = name.to_ascii_lowercase().find(".zip/").map(|place| place + ".zip".len());
    &name[..archive_end.unwrap_or(name.len())]
}

/// Splits a key at the first dot of its file's name.
fn split_ending(key: &str) -> (&str, &str) {
    let name_start = key.rfind('/').map_or(0, |place| place + 1);
    key.split_at(key[name_start..].find('.').map_or(key.len(), |place| name_start + place))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = "
        [[rule]]\nmatch = 'named/*.jsonl'
        [[rule]]\nmatch = 'sales/*.csv'
        [[rule]]\nmatch = 'hr-*.zip'
        [[rule]]\nmatch = 'nights/*'\ndelete_missing = true
        [[rule]]";

    fn sources(addresses: &[&str]) -> BTreeSet<String> {
        addresses.iter().map(|address| (*address).to_owned()).collect()
    }

    fn uploaded(key: &str, addresses: &[&str]) -> Result<Option<usize>, String> {
        let rules = Rules::parse(RULES).unwrap();
        let rule = rules.for_uploaded_rejects(key, &sources(addresses));
        rule.map(|rule| rule.map(|rule| rule.number)).map_err(|failure| failure.message)
    }

    #[test]
    fn rejects_beside_their_file_take_its_rule() {
        for key in ["sales/may.csv.rejects.jsonl", "sales/fixed", "sales/2026/fixed.jsonl.gz"] {
            assert_eq!(uploaded(key, &["s3://uploads/sales/may.csv"]), Ok(Some(2)), "{key}");
        }
        assert_eq!(
            uploaded("hr-fixed.jsonl", &["s3://uploads/hr-1.zip/a.csv", "s3://uploads/hr-1.zip/b"]),
            Ok(Some(3))
        );
        assert_eq!(uploaded("nights/fixed.jsonl", &["s3://uploads/nights/1.csv"]), Ok(Some(4)));
    }

    #[test]
    fn a_rule_that_names_the_rejects_wins() {
        assert_eq!(uploaded("named/fixed.jsonl", &["s3://uploads/sales/may.csv"]), Ok(None));
        assert_eq!(uploaded("nights/fixed.jsonl", &["s3://uploads/sales/may.csv"]), Ok(None));
    }

    #[test]
    fn a_forged_source_reaches_no_other_uploaders_rule() {
        for (key, source) in [
            ("guests/fixed.jsonl", "sales/may.csv"),
            ("fixed.jsonl", "s3://uploads/sales/may.csv"),
            ("sales", "sales/.csv"),
            ("guest-1.jsonl", "hr-1.zip/a.csv"),
            ("nights.jsonl", "nights/1.csv"),
        ] {
            assert!(uploaded(key, &[source]).unwrap_err().contains("no upload under their key"), "{key}");
        }
        let mixed = uploaded("sales/fixed.jsonl", &["sales/may.csv", "nights/1.csv"]);
        assert!(mixed.unwrap_err().contains("match rule 4 and rule 2"));
    }

    #[test]
    fn the_command_finds_the_rule_of_a_file_in_a_folder_or_says_why_not() {
        let local = |text: &str| {
            let rules = Rules::parse(text).unwrap();
            let rule = rules.for_local_rejects(rules.matching(&["-"]), &sources(&["in/sales/may.csv"]));
            rule.map(|rule| rule.map(|rule| rule.number)).map_err(|failure| failure.message)
        };
        assert_eq!(local("[[rule]]\nmatch = 'sales/*'"), Ok(Some(1)));
        assert_eq!(local("[[rule]]\nmatch = 'in/*'\n[[rule]]\nmatch = 'sales/*'"), Ok(Some(1)));
        assert!(local(RULES).unwrap_err().contains("match rule 2 and rule 5"));
    }
}
