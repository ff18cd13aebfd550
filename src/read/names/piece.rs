//! Tells by their names that files are only some pieces of a larger output.

use std::collections::BTreeMap;

use super::dms::is_full_load;
use super::export::{InExport, in_export};
use super::path::split_name;
use crate::error::quoted;

/// How writers name their pieces, with `9` for a run of digits: Spark, Hadoop, Glue, Redshift, Snowflake and people.
const NUMBERED_FORMS: [&str; 6] = ["part-9", "part-r-9", "part-m-9", "part_9", "part9", "data_9_9_9"];

/// Whether a file is named as one of several that belong together.
pub(crate) fn is_piece(path: &str) -> bool {
    let (_, name) = split_name(path);
    let form = form_of(&name.to_ascii_lowercase());
    let starts_word = |start: usize| !form[..start].ends_with(|it: char| it.is_alphabetic());
    let has = |numbered: &&str| form.match_indices(numbered).any(|(start, _)| starts_word(start));
    let is_of_hive = form.split('.').next() == Some("9_9") && name.starts_with("000");
    let is_counted = counted_set(path).is_some_and(|(_, count)| count > 1);
    NUMBERED_FORMS.iter().any(has) || is_counted || is_of_hive || is_full_load(path) || in_export(path) == InExport::Yes
}

/// A sign that the files of one load are not all that their writer made.
pub(crate) fn gap_among(paths: &[String]) -> Option<String> {
    if let Some(path) = paths.iter().find(|path| in_export(path) == InExport::Yes) {
        return Some(format!("{} is of a table's export; load its manifest-summary.json", quoted(path)));
    }
    let mut sets = BTreeMap::new();
    for (set, path) in paths.iter().filter_map(|path| Some((counted_set(path)?, path))) {
        sets.entry(set).or_insert((path, 0)).1 += 1;
    }
    let ((_, count), (path, found)) = sets.into_iter().find(|((_, count), (_, found))| found < count)?;
    Some(format!("{} is one of {count} files, of which the load has {found}", quoted(path)))
}

/// For a name such as Beam's `users-00002-of-00010.json`, the path up to its number, and the count of files.
fn counted_set(path: &str) -> Option<(&str, u64)> {
    let is_digit = |it: char| it.is_ascii_digit();
    let (before, after) = path.rsplit_once("-of-").or_else(|| path.rsplit_once("_of_"))?;
    let count = after.split(|it| !is_digit(it)).next().filter(|digits| !is_date(digits))?.parse().ok()?;
    let is_in_name = !after.contains(['/', '\\']);
    (is_in_name && before.ends_with(is_digit)).then(|| (before.trim_end_matches(is_digit), count))
}

/// The name with `9` for each run of digits, or `0` for one that is a date.
fn form_of(name: &str) -> String {
    let characters = Vec::from_iter(name.chars());
    let runs = characters.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let symbol = |run: &[char]| match run[0] {
        '0'..='9' if is_date(&String::from_iter(run)) => '0',
        '0'..='9' => '9',
        other => other,
    };
    runs.map(symbol).collect()
}

/// Whether digits are a year, or begin with one and go on in pairs. Spark's and Hadoop's numbers have five digits.
fn is_date(digits: &str) -> bool {
    digits.starts_with("20") && digits.len() >= 4 && digits.len().is_multiple_of(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_told_from_whole_files() {
        let pieces = [
            "out/part-00000-7f3a.c000.snappy.parquet",
            "run-1700000000-part-r-00003",
            "unload/0001_part_00.gz",
            "users-00002-of-00010.json",
            "data_0_1_0.csv.gz",
            "warehouse/000000_0",
            "orders/LOAD00000002.csv",
            "catalogue.Part2.csv",
            "AWSDynamoDB/0169/data/x.json.gz",
        ];
        let whole = [
            "parts.csv",
            "parts-2026-12-01.csv",
            "part-00000/all.csv",
            "2026_12.csv",
            "counterpart-7.csv",
            "é9",
            "spare-part-2026-12-31.csv",
            "part_20261231.csv",
            "users-00000-of-00001.csv",
            "q4-of-2026.csv",
        ];
        assert_eq!(pieces.map(is_piece), [true; 9]);
        assert_eq!(whole.map(is_piece), [false; 10]);
    }

    #[test]
    fn a_counted_set_must_have_all_its_files() {
        let gap = |paths: &[&str]| gap_among(&Vec::from_iter(paths.iter().map(|path| path.to_string())));
        assert_eq!(gap(&["a-0-of-2.csv", "a-1-of-2.csv", "part-00007.csv", "1-of-3/b.csv"]), None);
        assert!(
            gap(&["x/a_1_of_2.csv", "y/a_2_of_2.csv"]).unwrap().ends_with("one of 2 files, of which the load has 1")
        );
    }
}
