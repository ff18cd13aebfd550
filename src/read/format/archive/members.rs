//! Chooses the members of a zip archive to read, and refuses an archive that cannot be read whole.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use zip::CompressionMethod;
use zip::read::{ZipArchiveMetadata, ZipFileEntry};
use zip::result::ZipError;

use crate::error::{Failure, FailureCode, Result, quoted};
use crate::read::names::{
    Lake, MAX_FILES, hidden_data_warning, is_documentation, is_export_summary, is_hidden, no_files,
};

/// As long as an S3 key can be.
const MAX_PATH_BYTES: usize = 1024;

pub(super) struct Member {
    /// Its place in the archive's own list.
    pub(super) index: usize,
    /// Only ever a label: nothing is opened or written by it.
    pub(super) path: String,
    /// Its length once unpacked.
    pub(super) length: u64,
}

pub(super) fn damaged(error: ZipError) -> Failure {
    let why = quoted(&error.to_string());
    FailureCode::MalformedFile.because(format!("the zip archive or workbook is truncated or damaged: {why}"))
}

pub(super) fn bomb(how: &str) -> Failure {
    FailureCode::LimitExceeded.because(format!("the zip archive {how}, as a decompression bomb does"))
}

/// The members to read, in the order of their paths, and the warnings about the others.
pub(super) fn choose(list: &ZipArchiveMetadata, archive_length: u64) -> Result<(Vec<Member>, Vec<String>)> {
    let mut members = Vec::new();
    let mut hidden = Vec::new();
    let mut first_document = None;
    let mut packed_length = 0_u64;
    for index in 0..list.len() {
        let entry = list.entry(index).map_err(damaged)?;
        // Some Windows programs write backslashes, against the format's rules.
        let path = entry.name().map_err(damaged)?.replace('\\', "/");
        if let Some((lake, _)) = Lake::of_log(&path) {
            return Err(lake.refusal());
        } else if is_hidden(&path) {
            hidden.push(path);
        } else if is_documentation(&path) {
            first_document.get_or_insert(path);
        } else {
            check(&entry, &path).map_err(|failure| failure.within(&quoted(&path)))?;
            packed_length = packed_length.saturating_add(entry.compressed_size());
            members.push(Member { index, path, length: entry.size() });
        }
    }
    let mut warnings = Vec::from_iter(hidden_data_warning(hidden.iter().map(String::as_str)));
    warnings.extend(first_document.map(|path| format!("{} was passed over, as is all documentation", quoted(&path))));
    if packed_length > archive_length {
        return Err(bomb("has members that share their bytes"));
    } else if list.has_duplicate_names() {
        return Err(FailureCode::MalformedFile.because("the zip archive has two members of one name; make it anew"));
    } else if members.len() > MAX_FILES {
        return Err(FailureCode::LimitExceeded.because(format!("the zip archive has over {MAX_FILES} files; split it")));
    } else if members.is_empty() {
        return Err(no_files("the zip archive", &warnings));
    }
    members.sort_by(|a, b| a.path.cmp(&b.path));
    Ok((members, warnings))
}

/// Fails if the archive's list goes on past the count of members, which is as far as the crate reads. A writer that
/// lacks Zip64 lets the count wrap at 65,536.
pub(super) fn check_count(list: &ZipArchiveMetadata, archive: &mut (impl Read + Seek)) -> Result<()> {
    const ENTRY_BYTES: usize = 46;
    /// Where an entry has the lengths of its name, its extra field and its comment.
    const LENGTHS: Range<usize> = 28..34;
    let starts = (0..list.len()).filter_map(|index| list.entry(index).ok()).map(|entry| entry.central_header_start());
    let Some(last_start) = starts.max() else { return Ok(()) };
    let mut last = [0; ENTRY_BYTES];
    archive.seek(SeekFrom::Start(last_start))?;
    archive.read_exact(&mut last)?;
    let (lengths, _) = last[LENGTHS].as_chunks::<2>();
    archive.seek(SeekFrom::Current(lengths.iter().map(|length| i64::from(u16::from_le_bytes(*length))).sum()))?;
    let mut next = Vec::new();
    archive.take(4).read_to_end(&mut next)?;
    if next == b"PK\x01\x02" {
        return Err(FailureCode::MalformedFile.because("the zip archive has more members than it counts; make it anew"));
    }
    Ok(())
}

fn check(entry: &ZipFileEntry, path: &str) -> Result<()> {
    let is_readable = [CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&entry.compression());
    let obstacle = if path.len() > MAX_PATH_BYTES {
        return Err(FailureCode::LimitExceeded.because(format!("the member's path is over {MAX_PATH_BYTES} bytes")));
    } else if entry.encrypted() {
        "the member is encrypted; make the archive with no password".to_owned()
    } else if !is_readable {
        format!("the member is compressed with {}; make the archive with plain deflate", method_name(entry))
    } else if entry.is_symlink() {
        "the member is a symbolic link; make the archive with the file itself".to_owned()
    } else if is_export_summary(path) {
        "the archive holds a table's export; unpack it, and load this file".to_owned()
    } else {
        return Ok(());
    };
    Err(FailureCode::UnsupportedFormat.because(obstacle))
}

fn method_name(entry: &ZipFileEntry) -> &'static str {
    let names = [
        (CompressionMethod::DEFLATE64, "Deflate64"),
        (CompressionMethod::BZIP2, "bzip2"),
        (CompressionMethod::LZMA, "LZMA"),
        (CompressionMethod::ZSTD, "zstd"),
        (CompressionMethod::XZ, "xz"),
    ];
    names.iter().find(|(method, _)| *method == entry.compression()).map_or("an unknown method", |(_, name)| name)
}
