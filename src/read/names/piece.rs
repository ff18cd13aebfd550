//! Tells a file that is one piece of a larger output by its name.

use super::dms::is_full_load;
use super::export::{InExport, in_export};
use super::path::split_name;

/// How writers name their pieces, with `9` for a run of digits: Spark, Hadoop, Glue, Redshift, Beam, Snowflake and
/// people.
const NUMBERED_FORMS: [&str; 8] =
    ["part-9", "part-r-9", "part-m-9", "part_9", "part9", "9-of-9", "9_of_9", "data_9_9_9"];

/// Whether a file is named as one of several that belong together.
pub(crate) fn is_piece(path: &str) -> bool {
    let (_, name) = split_name(path);
    let form = with_digits_joined(&name.to_ascii_lowercase());
    let starts_word = |start: usize| !form[..start].ends_with(|it: char| it.is_alphabetic());
    let has = |numbered: &&str| form.match_indices(numbered).any(|(start, _)| starts_word(start));
    let is_of_hive = form.split('.').next() == Some("9_9") && name.starts_with("000");
    NUMBERED_FORMS.iter().any(has) || is_of_hive || is_full_load(path) || in_export(path) == InExport::Yes
}

fn with_digits_joined(name: &str) -> String {
    let mut form = String::new();
    for character in name.chars() {
        if !character.is_ascii_digit() {
            form.push(character);
        } else if !form.ends_with('9') {
            form.push('9');
        }
    }
    form
}

#[cfg(test)]
mod tests {
    use super::is_piece;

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
        let whole =
            ["parts.csv", "parts-2026-12-01.csv", "part-00000/all.csv", "2026_12.csv", "counterpart-7.csv", "é9"];
        assert_eq!(pieces.map(is_piece), [true; 9]);
        assert_eq!(whole.map(is_piece), [false; 6]);
    }
}
