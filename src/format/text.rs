//! Unpacks and decodes a file into UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_rw::{DecodingReader, MalformedError};
use flate2::bufread::MultiGzDecoder;

use super::{Bookmark, Jump};
use crate::error::{Error, Result};
use crate::rules::Encoding;

const BUFFER_BYTES: usize = 64 << 10;
/// How much of the text is searched for a header or a layout.
const HEAD_BYTES: usize = 1 << 20;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const UNREADABLE: [(&[u8], &str); 3] =
    [(b"PK\x03\x04", "a zip archive or an Excel workbook"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"PAR1\x15", "Parquet")];

/// Valid UTF-8, with its start open to inspection.
pub(super) struct Text<'a> {
    pub(super) head: Vec<u8>,
    pub(super) head_is_all: bool,
    rest: Box<dyn Read + 'a>,
    jump: Option<Jump<'a>>,
    /// Where the text starts in the file, if the file holds it byte for byte.
    verbatim_from: Option<u64>,
}

impl<'a> Text<'a> {
    /// The head can end anywhere, even inside a character.
    pub(super) fn whole_lines_of_head(&self) -> &[u8] {
        let last_break = self.head.iter().rposition(|byte| matches!(byte, b'\r' | b'\n'));
        if self.head_is_all { &self.head } else { &self.head[..last_break.map_or(0, |place| place + 1)] }
    }

    /// The text from its start, or from the jump's bookmark, and which place that is.
    pub(super) fn into_reader(self) -> Result<(impl BufRead + 'a, Bookmark)> {
        let from = self.jump.map_or(Bookmark::START, |jump| jump.to);
        let (head, rest, unwanted): (_, Box<dyn Read>, _) = match self.jump.zip(self.verbatim_from) {
            Some((jump, start)) => {
                let bytes = BufReader::with_capacity(BUFFER_BYTES, (jump.reopen)(start + from.offset)?);
                (Vec::new(), Box::new(Decoded::new(bytes, encoding_rs::UTF_8, from.line)), 0)
            }
            // Neither gzip nor another encoding can be entered midway.
            None => (self.head, self.rest, from.offset),
        };
        let mut text = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(head).chain(rest));
        io::copy(&mut text.by_ref().take(unwanted), &mut io::sink())?;
        Ok((text, from))
    }
}

pub(super) fn open<'a>(
    mut bytes: impl Read + 'a,
    jump: Option<Jump<'a>>,
    encoding: Option<Encoding>,
) -> Result<Text<'a>> {
    let magic = read_up_to(&mut bytes, 8)?;
    if let Some((_, kind)) = UNREADABLE.iter().find(|(start, _)| magic.starts_with(start)) {
        return Err(Error::Input(format!("the file is {kind}; save it as CSV, TSV or JSON, plain or gzipped")));
    }
    let gzipped = magic.starts_with(GZIP_MAGIC);
    let encoding = encoding.map_or(encoding_rs::UTF_8, |encoding| encoding.0);
    let (marked, mark_bytes) = encoding_rs::Encoding::for_bom(&magic).unwrap_or((encoding, 0));
    let verbatim_from = (!gzipped && marked == encoding_rs::UTF_8).then_some(mark_bytes as u64);
    let bytes = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(magic).chain(bytes));
    let plain: Box<dyn BufRead> = if gzipped {
        Box::new(BufReader::with_capacity(BUFFER_BYTES, Gunzip(MultiGzDecoder::new(bytes))))
    } else {
        Box::new(bytes)
    };
    let mut rest = Decoded::new(plain, encoding, 1);
    let head = read_up_to(&mut rest, HEAD_BYTES)?;
    Ok(Text { head_is_all: head.len() < HEAD_BYTES, head, rest: Box::new(rest), jump, verbatim_from })
}

fn read_up_to(reader: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn count_lines(text: &[u8]) -> u64 {
    text.iter().filter(|&&byte| byte == b'\n').count() as u64
}

/// Blames the file for what the decompressor refuses, and passes on the source's own errors.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::Input("the gzip archive is truncated".to_owned()).into(),
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
                Error::Input(format!("the gzip archive is damaged: {error}")).into()
            }
            _ => error,
        })
    }
}

/// Says on which line the decoder met bytes that are not text.
struct Decoded<R> {
    reader: DecodingReader<R>,
    line: u64,
}

impl<R: BufRead> Decoded<R> {
    fn new(bytes: R, encoding: &'static encoding_rs::Encoding, line: u64) -> Self {
        Self { reader: DecodingReader::new(bytes, encoding.new_decoder()), line }
    }
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.reader.read(buffer) {
            Ok(count) => {
                self.line += count_lines(&buffer[..count]);
                Ok(count)
            }
            Err(error) if MalformedError::wrapped_in(&error).is_some() => {
                let encoding = self.reader.decoder_ref().map_or("text", |decoder| decoder.encoding().name());
                let cure = "save the file as UTF-8, or name its encoding, as in --encoding windows-1252";
                Err(Error::Input(format!("line {} is not valid {encoding}; {cure}", self.line)).into())
            }
            Err(error) => Err(error),
        }
    }
}
