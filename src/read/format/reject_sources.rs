//! Finds the files that some rejects came from, before any settings are chosen for them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;

use super::columns::Columns;
use super::guard::Guard;
use super::input::{Input, RandomAccess, ReadOnce, Reader};
use super::sniff::{self, Container};
use super::{file, json_lines, text};
use crate::error::{FailureCode, Result};
use crate::read::names::MAX_FILES;
use crate::settings::{RejectSource, Settings};

/// The fields of a reject that say where it came from.
#[derive(Deserialize)]
struct Sourced {
    source: String,
    read_as: Ruled,
}

#[derive(Deserialize)]
struct Ruled {
    rule: Option<String>,
}

/// Adds to `sources` the source of each reject. Of a file that holds no rejects, only the head is read.
pub(crate) fn read_reject_sources(bytes: Reader, name: &str, sources: &mut BTreeSet<RejectSource>) -> Result<()> {
    let input = Input {
        file: &(Arc::new(ReadOnce) as Arc<dyn RandomAccess>),
        name,
        from: None,
        entry_point: None,
        until_group: None,
        settings: &Settings::default(),
        columns: &Arc::new(Columns::default()),
    };
    let (container, bytes) = file::container_of(bytes, input)?;
    if matches!(container, Container::Parquet | Container::Zip) {
        return Ok(());
    }
    let guard = Guard::default();
    let notes = text::Notes::default();
    let text = text::open(bytes, input, &guard, &notes)?;
    if !sniff::is_rejects(text.head.trim_ascii_start(), input.columns) {
        return Ok(());
    }
    let (text, from) = text.into_reader()?;
    json_lines::read(text, from, &mut |_, line, _| {
        // The load rejects a line that has no source, whatever its rule.
        if let Ok(Sourced { source, read_as }) = serde_json::from_str(line) {
            sources.insert(RejectSource { address: source, rule: read_as.rule });
        }
        if sources.len() > MAX_FILES {
            return Err(FailureCode::LimitExceeded.because("the rejects are of more than 100,000 files; split them"));
        }
        Ok(())
    })
}
