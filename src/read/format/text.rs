//! Unpacks and decodes a file into UTF-8.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};

use super::decoded::{Decoded, Points, is_utf16};
use super::entry_point::{Boundary, EntryPoint};
use super::guard::Guard;
use super::gzip::Gunzip;
use super::input::Input;
use super::not_text;
use super::padding::Unpadded;
use super::record::{Bookmark, TextPosition, reads_differently};
use super::sniff::{self, Container};
use super::unpacked::{Packed, Unpacked};
use super::zstd_frames::ZstdFrames;
use crate::error::{FailureCode, Result};

const BUFFER_BYTES: usize = 64 << 10;
/// How much of the text is searched for a header or a layout.
const HEAD_BYTES: usize = 1 << 20;

/// A file's text as valid UTF-8. Its first part, the head, is in memory, so that a header can be looked for.
pub(super) struct Text<'a> {
    pub(super) head: Vec<u8>,
    pub(super) head_is_all: bool,
    rest: Box<dyn Read + 'a>,
    input: Input<'a>,
    form: Form<'a>,
}

/// What the unpacking and decoding layers report to the format's reader.
#[derive(Default)]
pub(super) struct Notes {
    /// Set once the text's end is read, if padding was passed over there.
    pub(super) padded_line: Cell<Option<u64>>,
    pub(super) points: Points,
}

/// How a file's bytes become its text.
#[derive(Clone, Copy)]
struct Form<'a> {
    container: Container,
    encoding: &'static Encoding,
    /// The length of the byte-order mark.
    mark_bytes: u64,
    guard: &'a Guard,
    notes: &'a Notes,
}

impl<'a> Text<'a> {
    /// The head without its last, partial line. The head itself can end anywhere, even inside a character.
    pub(super) fn whole_lines_of_head(&self) -> &[u8] {
        let last_break = self.head.iter().rposition(|byte| matches!(byte, b'\r' | b'\n'));
        if self.head_is_all { &self.head } else { &self.head[..last_break.map_or(0, |place| place + 1)] }
    }

    /// The text from its start or from the input's bookmark, and that position.
    pub(super) fn into_reader(self) -> Result<(impl BufRead + 'a, TextPosition)> {
        let bookmark = match self.input.from {
            Some(Bookmark::Text(position)) => Some(position),
            Some(_) => return Err(reads_differently()),
            None => None,
        };
        let from = bookmark.unwrap_or(TextPosition::START);
        let point = bookmark.and_then(|bookmark| self.entry_point_before(bookmark));
        let (text, offset): (Box<dyn Read>, u64) = match point {
            Some(point) => (self.form.enter(self.input, point.clone())?, point.offset),
            None => (Box::new(Cursor::new(self.head).chain(self.rest)), 0),
        };
        let mut text = BufReader::with_capacity(BUFFER_BYTES, text);
        self.form.guard.skip(&mut text, from.offset - offset)?;
        Ok((text, from))
    }

    fn entry_point_before(&self, TextPosition { offset, line, .. }: TextPosition) -> Option<EntryPoint> {
        if self.form.is_verbatim() {
            return Some(EntryPoint { offset, line, unpacked: self.form.mark_bytes + offset, boundary: None });
        }
        self.input.entry_point.filter(|point| point.offset <= offset).cloned()
    }
}

pub(super) fn open<'a>(
    bytes: impl Read + 'a,
    input: Input<'a>,
    guard: &'a Guard,
    notes: &'a Notes,
) -> Result<Text<'a>> {
    let (magic, bytes) = peek(bytes, sniff::MAGIC_BYTES)?;
    let container = sniff::container(&magic, None);
    let mut form = Form { container, encoding: UTF_8, mark_bytes: 0, guard, notes };
    let (start, mut unpacked) = peek(form.unpack(bytes, &Boundary::default())?, HEAD_BYTES)?;
    if sniff::container(&start, input.settings.format) != Container::None {
        return Err(FailureCode::UnsupportedFormat
            .because("the archive holds another archive, a workbook or Parquet; unpack it once"));
    }
    not_text::check_magic(&start)?;
    // Rejects are always UTF-8, even when they are loaded with the `--encoding` of their original file.
    let given = input.settings.encoding.filter(|_| !sniff::is_rejects(&start, input.columns));
    let (encoding, mark_bytes) = Encoding::for_bom(&start).unwrap_or((given.map_or(UTF_8, |given| given.0), 0));
    if !is_utf16(encoding) {
        not_text::check_narrow_text(&start, input.name)?;
    }
    form.encoding = encoding;
    form.mark_bytes = mark_bytes as u64;
    guard.skip(&mut unpacked, form.mark_bytes)?;
    let boundary = form.is_compressed().then(Boundary::default);
    let mut rest = form.decode(unpacked, EntryPoint { offset: 0, line: 1, unpacked: form.mark_bytes, boundary });
    let head = read_up_to(&mut rest, HEAD_BYTES)?;
    Ok(Text { head_is_all: head.len() < HEAD_BYTES, head, rest, input, form })
}

impl<'a> Form<'a> {
    fn is_compressed(self) -> bool {
        matches!(self.container, Container::Gzip | Container::Zstd)
    }

    /// Whether the file holds the text as it is, so that reading can start anywhere.
    fn is_verbatim(self) -> bool {
        !self.is_compressed() && self.encoding == UTF_8
    }

    /// Opens the file again, and gives its text from `point` on.
    fn enter(self, input: Input, point: EntryPoint) -> Result<Box<dyn Read + 'a>> {
        let uncompressed = Boundary { packed: point.unpacked, unpacked: point.unpacked, in_member: None };
        let boundary = point.boundary.as_ref().unwrap_or(&uncompressed);
        let mut unpacked = self.unpack(input.file.open(boundary.packed..u64::MAX)?, boundary)?;
        self.guard.skip(&mut unpacked, point.unpacked.checked_sub(boundary.unpacked).ok_or_else(reads_differently)?)?;
        Ok(self.decode(unpacked, point))
    }

    /// `bytes` must start at the boundary `from`.
    fn unpack(self, bytes: impl Read + 'a, from: &Boundary) -> Result<Box<dyn Read + 'a>> {
        let Self { guard, notes, .. } = self;
        let boundaries = &notes.points.boundaries;
        let packed = |bytes| BufReader::with_capacity(BUFFER_BYTES, Packed { bytes, guard });
        Ok(match self.container {
            Container::Gzip => {
                Box::new(Unpacked { archive: Gunzip::new(packed(bytes), from, boundaries)?, kind: "gzip", guard })
            }
            Container::Zstd => {
                Box::new(Unpacked { archive: ZstdFrames::new(packed(bytes), from, boundaries)?, kind: "zstd", guard })
            }
            _ => Box::new(bytes),
        })
    }

    fn decode(self, unpacked: impl Read + 'a, from: EntryPoint) -> Box<dyn Read + 'a> {
        let line = from.line;
        let points = (!self.is_verbatim()).then_some(&self.notes.points);
        let text = Decoded::new(BufReader::with_capacity(BUFFER_BYTES, unpacked), self.encoding, from, points);
        Box::new(Unpadded::new(BufReader::with_capacity(BUFFER_BYTES, text), line, &self.notes.padded_line))
    }
}

fn peek<R: Read>(mut bytes: R, count: usize) -> io::Result<(Vec<u8>, impl Read)> {
    let start = read_up_to(&mut bytes, count)?;
    Ok((start.clone(), Cursor::new(start).chain(bytes)))
}

pub(super) fn read_up_to(reader: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
