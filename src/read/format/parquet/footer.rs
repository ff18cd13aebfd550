//! Reads the footer, once it is known to be safe to decode.

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use thrift::TConfiguration;
use thrift::protocol::{TCompactInputProtocol, TInputProtocol, TType};

use super::damage::{call, damaged, fetch};
use crate::error::{Failure, FailureCode, Result};
use crate::read::format::input::RandomAccess;
use crate::read::format::not_text::encrypted_parquet;

/// The footer's size is limited, as decoding it takes up to twenty times as much memory.
const MAX_FOOTER_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 128;
/// Columns are limited, as each keeps a decompressor and a page in memory.
const MAX_COLUMNS: usize = 2048;
/// Names are limited, as the decoder copies the whole path of names for each column.
const MAX_NAME_BYTES: usize = 512;

pub(super) fn read(file: &dyn RandomAccess) -> Result<ParquetMetaData> {
    let tail_start = file.length().unwrap_or_default().saturating_sub(8);
    let length = match *fetch(file, tail_start..file.length().unwrap_or_default())? {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => u64::from(u32::from_le_bytes([a, b, c, d])),
        [.., b'P', b'A', b'R', b'E'] => return Err(encrypted_parquet()),
        _ => return Err(FailureCode::MalformedFile.because("the Parquet file has no footer, so it seems truncated")),
    };
    let start = tail_start.checked_sub(length).ok_or_else(|| damaged("its footer is longer than the file"))?;
    if length > MAX_FOOTER_BYTES {
        return Err(past_limit("16 MiB of footer; write it with fewer row groups"));
    }
    let footer = fetch(file, start..tail_start)?;
    check_schema(&footer).map_err(|_| damaged("its footer is not valid"))??;
    call(|| ParquetMetaDataReader::decode_metadata(&footer))
}

fn past_limit(limit: &str) -> Failure {
    FailureCode::LimitExceeded.because(format!("the Parquet file is past the limit of {limit}"))
}

pub(super) type Thrift<'a, 'b> = TCompactInputProtocol<&'a mut &'b [u8]>;

pub(super) fn thrift<'a, 'b>(bytes: &'a mut &'b [u8]) -> thrift::Result<Thrift<'a, 'b>> {
    let most = Some(bytes.len().max(1));
    Ok(TCompactInputProtocol::with_config(
        bytes,
        TConfiguration::builder().max_string_size(most).max_container_size(most).build()?,
    ))
}

/// Goes through a Thrift struct. `take` either reads a field's value and returns true, or returns false to have it
/// skipped.
pub(super) fn each_field(
    input: &mut Thrift,
    mut take: impl FnMut(&mut Thrift, i16, TType) -> thrift::Result<bool>,
) -> thrift::Result<()> {
    input.read_struct_begin()?;
    loop {
        let field = input.read_field_begin()?;
        match field.id {
            None => return input.read_struct_end(),
            Some(id) if take(input, id, field.field_type)? => {}
            Some(_) => input.skip(field.field_type)?,
        }
    }
}

/// Checks the schema against the limits before it is decoded. The decoder recurses, and a stack overflow would end the
/// process. It also refuses encrypted columns, which only a field of the footer reveals.
fn check_schema(mut footer: &[u8]) -> thrift::Result<Result<()>> {
    const SCHEMA: i16 = 2;
    const ENCRYPTION_ALGORITHM: i16 = 8;
    // How many children each open group has still to come.
    let mut open = Vec::<i32>::new();
    let mut columns = 0;
    let mut verdict = Ok(());
    each_field(&mut thrift(&mut footer)?, |input, id, _| {
        if id == ENCRYPTION_ALGORITHM {
            verdict = Err(encrypted_parquet());
        }
        if id != SCHEMA {
            return Ok(false);
        }
        for _ in 0..input.read_list_begin()?.size {
            let (name_bytes, children) = read_element(input)?;
            if let Some(left) = open.last_mut() {
                *left -= 1;
            }
            open.push(children);
            columns += usize::from(children <= 0);
            if open.len() > MAX_DEPTH {
                verdict = Err(past_limit(&format!("{MAX_DEPTH} levels of nesting")));
            } else if columns > MAX_COLUMNS || name_bytes > MAX_NAME_BYTES {
                verdict = Err(past_limit(&format!("{MAX_COLUMNS} columns, with names of {MAX_NAME_BYTES} bytes")));
            }
            while open.pop_if(|left| *left <= 0).is_some() {}
        }
        Ok(true)
    })?;
    Ok(verdict)
}

/// The length of a schema element's name, and its count of children.
fn read_element(input: &mut Thrift) -> thrift::Result<(usize, i32)> {
    let mut name_bytes = 0;
    let mut children = 0;
    each_field(input, |input, id, _| {
        match id {
            4 => name_bytes = input.read_bytes()?.len(),
            5 => children = input.read_i32()?,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    Ok((name_bytes, children))
}
