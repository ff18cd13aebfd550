//! A zip archive, fetched by ranges and read a member at a time.

mod blocks;
mod member;
mod members;

use std::cell::{Cell, OnceCell};

use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config};

use super::guard::Guard;
use super::input::{Input, Reader};
use super::record::{Bookmark, NO_LINE, Sink, reads_differently};
use super::xlsx;
use crate::error::{FailureCode, Result, quoted};
use crate::read::names::comes_first;
use blocks::{Blocks, Watch};
use member::MemberReader;
use members::damaged;

/// The crate keeps the whole list of members in memory, at up to ten times this.
const MAX_LIST_BYTES: u64 = 32 << 20;
/// A zip archive with one of these is a document, of Microsoft Office, OpenDocument or Apple's Numbers.
const DOCUMENT_MEMBERS: [&str; 3] = ["[Content_Types].xml", "META-INF/manifest.xml", "Index/Document.iwa"];

pub(super) fn read(bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let file = input.with_random_access(bytes)?;
    let length = file.length().unwrap_or_default();
    let watch = Watch { list_room: Cell::new(Some(MAX_LIST_BYTES)), failure: OnceCell::new() };
    let failure_of = |error| watch.failure.get().cloned().unwrap_or_else(|| damaged(error));
    // With any other offset, a truncated archive could be mistaken for a zip archive or workbook stored inside it.
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut archive = ZipArchive::with_config(config, Blocks::new(&*file, &watch)).map_err(failure_of)?;
    watch.list_room.set(None);
    if DOCUMENT_MEMBERS.iter().any(|name| archive.index_for_name(name).is_some()) {
        drop(archive);
        return xlsx::read(file.open(0..length)?, input, guard, sink);
    }
    let (mut members, warnings) = members::choose(&archive.metadata(), length)?;
    members.sort_by_key(|member| !comes_first(&member.path, input.settings));
    let first = match input.from {
        Some(Bookmark::Member(place)) => place,
        Some(_) => return Err(reads_differently()),
        None => 0,
    };
    guard.count_packed(length);
    let mut reader = MemberReader::new(input, length, guard);
    for warning in warnings {
        sink.warn(NO_LINE, &warning);
    }
    for (place, member) in members.iter().enumerate().skip(first) {
        sink.enter_member(&member.path);
        let bytes = archive.by_index(member.index).map_err(failure_of);
        let read = bytes.and_then(|bytes| reader.read(member, bytes, Bookmark::Member(place), sink));
        sink.flush().and(read).map_err(|failure| match failure.code {
            // A strict warning names its member already, and that may be an earlier one.
            FailureCode::StrictWarning => failure,
            _ => failure.within(&quoted(&member.path)),
        })?;
    }
    members::check_count(&archive.metadata(), &mut archive.into_inner())
}
