//! Tells data from the files that programs leave beside it.

use super::lake::is_iceberg_file;
use crate::error::{Failure, FailureCode, quoted};

/// These hold uncommitted output, a table's log, or macOS's copies of file attributes.
const SIDE_FOLDERS: [&str; 6] = ["_temporary", "_delta_log", "_spark_metadata", ".hoodie", "__magic", "__MACOSX"];
const SIDE_FOLDER_STARTS: [&str; 3] = [".spark-staging-", ".hive-staging", "__magic_job-"];

const SIDE_NAMES: [&str; 8] =
    ["", "_SUCCESS", "_FAILURE", "_metadata", "_common_metadata", ".DS_Store", "Thumbs.db", "desktop.ini"];
/// The starts of the lock files of Office and LibreOffice, of macOS's copies of file attributes, and of Hudi's notes.
const SIDE_NAME_STARTS: [&str; 4] = ["~$", ".~lock.", "._", ".hoodie_partition_metadata"];
/// Hadoop's checksums, unfinished copies and folder markers, and Athena's notes on a result.
const SIDE_NAME_ENDS: [&str; 4] = [".crc", "._COPYING_", "_$folder$", ".metadata"];
/// Databricks ends each of these with a number.
const COMMIT_MARKERS: [&str; 3] = ["_started_", "_committed_", "_committed_vacuum"];

pub(crate) fn is_side_folder(name: &str) -> bool {
    SIDE_FOLDERS.contains(&name) || SIDE_FOLDER_STARTS.iter().any(|start| name.starts_with(start))
}

/// Whether a file of this name is a side file, in whichever folder it lies.
pub(crate) fn is_side_name(name: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    SIDE_NAMES.contains(&name)
        || SIDE_NAME_STARTS.iter().any(|start| name.starts_with(start))
        || SIDE_NAME_ENDS.iter().any(|end| name.ends_with(end))
        || COMMIT_MARKERS.iter().any(|start| name.strip_prefix(start).is_some_and(is_number))
}

/// Whether a file is known to hold no data to load.
pub(crate) fn is_side_file(path: &str) -> bool {
    let mut steps = path.rsplit('/');
    steps.next().is_some_and(is_side_name) || steps.any(is_side_folder) || is_iceberg_file(path)
}

/// Whether a file is passed over when it is only found in a folder or a zip archive. As in Hadoop, that includes names
/// that start with `.` or `_`, as well as side files.
pub(crate) fn is_hidden(path: &str) -> bool {
    let is_hidden_step = |step: &str| step.starts_with(['.', '_']) && ![".", ".."].contains(&step);
    is_side_file(path) || path.split('/').any(is_hidden_step)
}

/// Whether a file is one that publishers put into an archive to describe its data.
pub(crate) fn is_documentation(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let stem = name.strip_suffix(".txt").or(name.strip_suffix(".html")).unwrap_or(&name);
    ["readme", "license", "licence"].contains(&stem) || name.ends_with(".md") || name.ends_with(".pdf")
}

/// The failure of a folder or an archive with nothing to load. The `warnings` say what was passed over.
pub(crate) fn no_files(place: &str, warnings: &[String]) -> Failure {
    let why: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
    FailureCode::SourceNotFound.because(format!("{place} holds no files to load{why}"))
}

/// A warning, if one of these files is hidden only by an underscore, and so may be data.
pub(crate) fn hidden_data_warning<'a>(mut paths: impl Iterator<Item = &'a str>) -> Option<String> {
    let may_be_data = |path: &&str| {
        let has_underscore = path.split('/').any(|step| step.starts_with('_'));
        has_underscore && !is_side_file(path)
    };
    let first = paths.find(may_be_data)?;
    Some(format!("{} was passed over, as is every file or folder whose name starts with _", quoted(first)))
}

/// A sign, among the paths in a folder, that the job which wrote it has failed or is still running.
#[cfg(feature = "cli")]
pub(crate) fn unfinished_job(paths: &[String]) -> Option<String> {
    let has_step = |path: &str, name: &str| path.split('/').any(|step| step == name);
    let has_succeeded = paths.iter().any(|path| has_step(path, "_SUCCESS"));
    let is_sign = |path: &&String| has_step(path, "_FAILURE") || (has_step(path, "_temporary") && !has_succeeded);
    let sign = paths.iter().find(is_sign)?;
    Some(format!("{} shows that the job which wrote the folder has not finished", quoted(sign)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_writers_leave_beside_their_data_is_a_side_file() {
        let paths = [
            "out/_SUCCESS",
            "out/._SUCCESS.crc",
            "out/day=1/.part-00000.csv.crc",
            "out/_temporary/0/task_1/part-00000.csv",
            "out/.spark-staging-7/day=1/part-00000.csv",
            "out/_started_12",
            "out/_committed_12",
            "out/_committed_vacuum34",
            "out/_common_metadata",
            "out/part-0.csv._COPYING_",
            "out_$folder$",
            "results/7f3a.csv.metadata",
            "~$prices.xlsx",
            ".~lock.prices.csv#",
            "table/metadata/00001-7f.metadata.json",
            "table/metadata/snap-1-1-7f.avro",
            "table/_delta_log/00000000000000000000.json",
        ];
        for path in paths {
            assert!(is_side_file(path) && is_hidden(path), "{path}");
        }
    }

    #[test]
    fn a_name_that_only_looks_like_one_is_data() {
        for path in ["_prices.csv", "_in/a.csv", ".a.csv", "_started_orders.csv", "_temporary.csv", "_SUCCESS.csv"] {
            assert!(!is_side_file(path) && is_hidden(path), "{path}");
        }
        for path in ["a.csv", "./a.csv", "../a.csv", "my_temporary/a.csv", "metadata.csv", "metadata/a.metadata.json"] {
            assert!(!is_hidden(path), "{path}");
        }
    }
}
