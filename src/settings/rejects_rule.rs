//! Finds the rule that a file of rejects takes from the files that they came from.

use std::collections::BTreeSet;
use std::iter::successors;

use super::rules::{Rule, Rules, rule_name};
use crate::error::{FailureCode, Result};

const COMPRESSION_ENDINGS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];
/// The extensions that people give a file of rejects. They are ignored when its key is matched.
const ENDINGS: [&str; 9] = ["rejects", "json", "jsonl", "ndjson", "txt", "gz", "gzip", "zst", "zstd"];

/// A file that rejects came from, as they themselves say.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RejectSource {
    pub(crate) address: String,
    /// The `match` of its rule.
    pub(crate) rule: Option<String>,
}

impl Rules {
    /// Whether a file that matches `own` would be loaded in another way if it held rejects.
    pub(crate) fn may_differ_for_rejects(&self, own: Option<&Rule>) -> bool {
        match own {
            Some(rule) if rule.settings.delete_missing || rule.marker().is_some() => true,
            Some(rule) if !rule.fits_all() => false,
            _ => self.0.iter().any(|rule| !rule.fits_all()),
        }
    }

    /// The rule that a file of rejects inherits from its sources. `own` is the rule that matches the file's own name.
    /// `None` means that it is loaded like any other file.
    pub(crate) fn for_rejects(&self, own: Option<&Rule>, sources: &BTreeSet<RejectSource>) -> Result<Option<&Rule>> {
        let mut numbers = Vec::from_iter(sources.iter().map(|source| self.of_source(source).map(|rule| rule.number)));
        numbers.dedup();
        if own.is_some_and(|own| !own.fits_all() && numbers != [Some(own.number)]) {
            return Ok(None);
        }
        match numbers[..] {
            [] => Ok(None),
            [number] => Ok(self.loading().find(|rule| Some(rule.number) == number)),
            [one, other, ..] => Err(FailureCode::InvalidSettings.because(format!(
                "the files that the rejects came from match {} and {}; load those of each source apart",
                rule_name(one),
                rule_name(other)
            ))),
        }
    }

    /// The rule for an uploaded rejects file. An uploader can name any source in it, so the file may take only a rule
    /// that its own key would match with another file extension.
    pub(crate) fn for_uploaded_rejects(&self, key: &str, sources: &BTreeSet<RejectSource>) -> Result<Option<&Rule>> {
        let Some(rule) = self.for_rejects(self.matching(&[key]), sources)? else { return Ok(None) };
        let is_reached = |name: &str| self.matching(&[name]).is_some_and(|other| other.number == rule.number);
        let stems = Vec::from_iter(successors(Some(key), |name| without_ending(name, &ENDINGS)));
        let shortest = stems.last().unwrap_or(&key);
        let mut respelled = sources.iter().map(|source| format!("{shortest}{}", ending_of(source.name())));
        if stems.iter().any(|stem| is_reached(stem)) || respelled.any(|name| is_reached(&name)) {
            return Ok(Some(rule));
        }
        let source = sources.first().map(RejectSource::name).unwrap_or_default();
        Err(FailureCode::InvalidSettings.because(format!(
            "the rejects need rule {}, which no upload under their key could reach; upload them as {source}.rejects",
            rule.number
        )))
    }

    /// The rule is found by the source's name if its `match` has been changed, or if an earlier release wrote the reject.
    fn of_source(&self, source: &RejectSource) -> Option<&Rule> {
        let noted = self.0.iter().find(|rule| source.rule.as_deref() == Some(rule.pattern_text()));
        noted.or_else(|| self.matching(&[source.name()]))
    }
}

impl RejectSource {
    /// The key or path of the file that was loaded. For a member of a zip archive, that is the archive's.
    fn name(&self) -> &str {
        let key = self.address.strip_prefix("s3://").and_then(|address| address.split_once('/'));
        let name = key.map_or(self.address.as_str(), |(_, key)| key);
        let archive_end = name.to_ascii_lowercase().find(".zip/").map(|place| place + ".zip".len());
        &name[..archive_end.unwrap_or(name.len())]
    }
}

fn without_ending<'a>(name: &'a str, endings: &[&str]) -> Option<&'a str> {
    let (stem, ending) = name.rsplit_once('.')?;
    endings.iter().any(|known| known.eq_ignore_ascii_case(ending)).then_some(stem)
}

/// The end of a name that gives its format and any compression, such as `.csv.gz`.
fn ending_of(name: &str) -> &str {
    let file = name.rsplit('/').next().unwrap_or_default();
    let unpacked = without_ending(file, &COMPRESSION_ENDINGS).unwrap_or(file);
    &file[unpacked.rfind('.').unwrap_or(unpacked.len())..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = "
        [[rule]]\nmatch = 'named/*.jsonl'
        [[rule]]\nmatch = 'sales/*.{csv,csv.gz}'
        [[rule]]\nmatch = 'hr-*.zip'
        [[rule]]\nmatch = 'nights/*'\ndelete_missing = true
        [[rule]]\nmatch = 'feed.acme.*.json'
        [[rule]]";

    fn source(address: &str) -> RejectSource {
        RejectSource { address: address.to_owned(), rule: None }
    }

    fn uploaded(key: &str, addresses: &[&str]) -> Result<Option<usize>, String> {
        let rules = Rules::parse(RULES).unwrap();
        let rule = rules.for_uploaded_rejects(key, &addresses.iter().map(|address| source(address)).collect());
        rule.map(|rule| rule.map(|rule| rule.number)).map_err(|failure| failure.message)
    }

    #[test]
    fn rejects_beside_their_file_take_its_rule() {
        for key in ["sales/may.csv.gz.rejects", "sales/may.csv.rejects.jsonl", "sales/fixed", "sales/2026/a.jsonl.gz"] {
            assert_eq!(uploaded(key, &["s3://uploads/sales/may.csv.gz"]), Ok(Some(2)), "{key}");
        }
        assert_eq!(
            uploaded("hr-fixed.jsonl", &["s3://uploads/hr-1.zip/a.csv", "s3://uploads/hr-1.zip/b"]),
            Ok(Some(3))
        );
        assert_eq!(uploaded("nights/fixed.jsonl", &["s3://uploads/nights/1.csv"]), Ok(Some(4)));
        assert_eq!(uploaded("feed.acme.1.json.rejects", &["feed.acme.1.json"]), Ok(Some(5)));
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
            ("feed.guest.1.jsonl", "feed.acme.1.json"),
            ("feed.jsonl", "feed.acme.1.json"),
        ] {
            assert!(uploaded(key, &[source]).unwrap_err().contains("no upload under their key"), "{key}");
        }
        let mixed = uploaded("sales/fixed.jsonl", &["sales/may.csv", "nights/1.csv"]);
        assert!(mixed.unwrap_err().contains("match rule 4 and rule 2"));
    }

    #[test]
    fn a_noted_rule_counts_while_it_exists_and_is_trusted_no_more_than_a_source() {
        let rules = Rules::parse(RULES).unwrap();
        let noting =
            |rule: &str| BTreeSet::from([RejectSource { rule: Some(rule.to_owned()), ..source("in/nights/1.csv") }]);
        let taken = |rule| rules.for_rejects(None, &noting(rule)).unwrap().map(|rule| rule.number);
        assert_eq!([taken("nights/*"), taken("gone/*")], [Some(4), Some(6)]);
        assert!(rules.for_uploaded_rejects("guests/a.jsonl", &noting("nights/*")).is_err());
    }
}
