//! Finds the settings that no file could satisfy.

use std::collections::HashSet;

use super::definition::Settings;
use super::mistake::Mistake;
use super::mode::Mode;
use crate::error::{Failure, FailureCode};

const TOMBSTONE_SECONDS: std::ops::RangeInclusive<u64> = 1..=3_155_760_000;

impl Settings {
    /// Checks that the mode has the settings that it needs. This is apart from `check`, which runs on each rule
    /// alone, as flags may supply them.
    pub(crate) fn check_mode(&self) -> Result<(), Failure> {
        self.check_comparing()?;
        let is_for_changes = self.envelope.is_some() || self.delete_when.is_some() || self.tombstone.is_some();
        Err(FailureCode::InvalidSettings.because(match self.mode.unwrap_or_default() {
            mode if is_for_changes && mode != Mode::Changes => {
                "--envelope, --delete-when and --tombstone need --mode changes"
            }
            Mode::Changes if self.envelope.is_none() && self.delete_when.is_none() => {
                "mode changes needs --envelope or --delete-when, to tell the deletes"
            }
            _ if (self.delete_when.is_some() || self.tombstone.is_some()) && !self.allow_deletes => {
                "--delete-when and --tombstone need --allow-deletes"
            }
            _ if self.tombstone.is_some() && self.version_attribute.is_none() => {
                "--tombstone needs --version-attribute, by which a late update is known"
            }
            _ if self.tombstone.is_some_and(|period| !TOMBSTONE_SECONDS.contains(&period.0.as_secs())) => {
                "--tombstone takes a time from 1s to 100years"
            }
            Mode::Newer if self.version_attribute.is_none() => "mode newer needs --version-attribute",
            Mode::Delete if !self.allow_deletes => "mode delete needs --allow-deletes",
            Mode::Insert | Mode::Newer | Mode::Update | Mode::Delete | Mode::Changes if self.split_list.is_some() => {
                "--split-list works only in modes put and merge, as a list's elements would not share their record's fate"
            }
            _ if self.remove_marker.is_some() && self.mode.is_none() => {
                "--remove-marker needs a --mode, as the default would replace each item whole"
            }
            _ if self.remove_marker.as_deref() == Some("") => "--remove-marker cannot be empty",
            _ => return Ok(()),
        }))
    }

    /// Finds the mistakes that depend on neither the table nor the file.
    pub(crate) fn check(&self) -> Result<(), Mistake> {
        once(self.types.iter().map(|pair| &pair.name), "is given two types; remove one")?;
        once(self.columns.iter().filter(|name| !name.is_empty()), "is in columns twice; rename one")?;
        if let Some(mark) = self.thousands.filter(|mark| mark.0 == self.decimal.map_or('.', |decimal| decimal.0)) {
            return Err(Mistake::about(&mark.0.to_string(), "marks both thousands and decimals; set --decimal too"));
        }
        for shape in self.shapes() {
            once(shape.rename.iter().map(|pair| &pair.name), "is renamed twice; use set to copy a column")?;
            let made = || shape.rename.iter().map(|pair| &pair.value).chain(shape.set.iter().map(|pair| &pair.name));
            once(made(), "is made twice by rename and set; remove one")?;
            if made().any(String::is_empty) {
                return Err(Mistake::about("", "is no name for an attribute; use drop to leave a column out"));
            }
        }
        Ok(())
    }
}

fn once<'a>(mut names: impl Iterator<Item = &'a String>, problem: &str) -> Result<(), Mistake> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(Mistake::about(name, problem)))
}
