//! The files in a folder.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Lists the files in a folder and below it, sorted by name. Each comes with its relative path, spelled as an S3
/// key.
pub(crate) fn files_in(folder: &Path) -> io::Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
        if entry.file_type().is_file() {
            files.push((entry.path().to_owned(), relative.replace(std::path::MAIN_SEPARATOR, "/")));
        }
    }
    Ok(files)
}

/// Whether a file is one that systems and programs leave among data, such as `.DS_Store`, Spark's `_SUCCESS` or
/// Excel's `~$` locks.
pub(crate) fn is_hidden(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    path.split('/').any(|step| step.starts_with(['.', '_']))
        || name.starts_with("~$")
        || name.ends_with("_$folder$")
        || ["", "Thumbs.db", "desktop.ini"].contains(&name)
}
