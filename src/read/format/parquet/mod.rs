//! Parquet, fetched by ranges and read a row group at a time.

mod column;
mod damage;
mod delta;
mod footer;
mod nesting;
mod pages;
mod scalar;

use std::io;
use std::sync::Arc;

use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::SchemaDescriptor;

use super::guard::Guard;
use super::header::{Header, Names, Search};
use super::input::{Input, RandomAccess, Reader};
use super::meaning::Meaning;
use super::record::{Bookmark, Fields, MAX_RECORD_BYTES, ReadAs, Record, Sink, Typing, as_text, reads_differently};
use super::sniff::{Container, MAGIC_BYTES, container, folder_values};
use super::text::read_up_to;
use crate::error::{Reason, Result, quoted};
use crate::model::{Item, Value};
use crate::settings::Format;
use column::Column;
use damage::damaged;
use nesting::{Node, Row};
use pages::Pages;
use scalar::with_all_decimals;

pub(crate) struct RowGroup {
    pub(crate) rows: u64,
    /// Its share of the file's length, estimated from its row count.
    pub(crate) bytes: u64,
}

/// The row groups of a file, or none if it is not Parquet. `format` is the value of `--format`.
pub(crate) fn row_groups_of(file: &dyn RandomAccess, format: Option<Format>) -> Result<Vec<RowGroup>> {
    let magic = read_up_to(&mut file.open(0..MAGIC_BYTES as u64)?, MAGIC_BYTES)?;
    if container(&magic, format) != Container::Parquet {
        return Ok(Vec::new());
    }
    let rows = footer::read(file)?.row_groups().iter().map(rows_of).collect::<Result<Vec<u64>>>()?;
    let all_rows = rows.iter().copied().fold(0, u64::saturating_add);
    let row_bytes = file.length().unwrap_or_default().div_ceil(all_rows.max(1));
    Ok(rows.into_iter().map(|rows| RowGroup { rows, bytes: rows.saturating_mul(row_bytes) }).collect())
}

fn rows_of(group: &RowGroupMetaData) -> Result<u64> {
    u64::try_from(group.num_rows()).map_err(|_| damaged("a count is negative"))
}

pub(super) fn read(bytes: Reader, input: Input, guard: &Guard, sink: &mut dyn Sink) -> Result<()> {
    let file = input.with_random_access(bytes)?;
    let metadata = footer::read(&*file)?;
    guard.count_packed(file.length().unwrap_or_default());
    // The footer has a total too, but some writers get it wrong, and no reader needs it.
    let rows = metadata
        .row_groups()
        .iter()
        .try_fold(0, |sum: u64, group| rows_of(group).map(|rows| sum.saturating_add(rows)))?;
    const SHORTEST_RECORD: u64 = r#"{"a":{"N":"1"}}"#.len() as u64;
    guard.allow(rows.saturating_mul(SHORTEST_RECORD))?;

    let nodes = nesting::top_level(metadata.file_metadata().schema_descr());
    let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
    let mut search = Search::new(input.columns);
    if !search.is_header(&names) {
        return Err(search.failure("build it with --set or --rename"));
    }
    let header = Header::of_file(1, &names, Names::Exact, input, sink)?;
    warn_of_folder_values(&header, input, sink);
    sink.begin(ReadAs::plain(Format::Parquet))?;
    let padded = padded_versions(metadata.file_metadata().schema_descr(), &names, &header, input);
    let (first_group, mut line) = match input.from {
        Some(Bookmark::RowGroup { group, line }) => (group, line),
        Some(_) => return Err(reads_differently()),
        None => (0, 1),
    };
    // Holds each row's original, which is its item in DynamoDB JSON.
    let mut json = Vec::new();
    let wanted = first_group..input.until_group.unwrap_or(u64::MAX);
    for (group, number) in metadata.row_groups().iter().zip(0..).filter(|(_, number)| wanted.contains(number)) {
        let rows = rows_of(group)?;
        let mut bookmark = Some(Bookmark::RowGroup { group: number, line });
        let mut columns = if rows > 0 { open(&file, group)? } else { Vec::new() };
        for _ in 0..rows {
            let (item, reason) = read_row(&mut columns, &nodes, &header, &padded, line)?;
            json.clear();
            item.write_json(&mut json).map_err(io::Error::from)?;
            let original = as_text(&json)?;
            let fields = reason.map_or_else(|| Ok(Fields::put(item, Typing::Json)), Err);
            guard.count_unpacked(original.len() as u64, 0)?;
            sink.record(Record::new(line, original, fields, bookmark.take()))?;
            line += 1;
        }
        for column in &mut columns {
            if column.next_row()? {
                return Err(damaged("a column has more rows than its row group"));
            }
        }
    }
    Ok(())
}

/// Spark leaves the columns that it partitions by out of its files.
fn warn_of_folder_values(header: &Header, input: Input, sink: &mut dyn Sink) {
    for (name, _) in folder_values(input.name) {
        if !header.attributes.contains(&name) && !input.columns.folders.contains(&name) {
            let cure = quoted(&format!("{name}={{$folder.{name}}}")).replace(['"', '\''], "'");
            let problem = format!("{} is in the folder's name and not in the file", quoted(&name));
            sink.warn(1, &format!("{problem}; to store it, use --set {cure}"));
        }
    }
}

/// The version attributes that are UTC timestamps. Their text is padded, so that it sorts in the order of time.
fn padded_versions<'h>(schema: &SchemaDescriptor, names: &[&str], header: &'h Header, input: Input) -> Vec<&'h String> {
    let is_utc = |name: &str| {
        let mut columns = schema.columns().iter().filter(|column| column.path().parts() == [name]);
        columns.any(|column| matches!(Meaning::of(column), Meaning::Timestamp { is_utc: true, .. }))
    };
    let columns = names.iter().zip(&header.attributes);
    let padded = columns.filter(|(name, attribute)| input.columns.version.contains(attribute) && is_utc(name));
    padded.map(|(_, attribute)| attribute).collect()
}

fn open(file: &Arc<dyn RandomAccess>, group: &RowGroupMetaData) -> Result<Vec<Column>> {
    let pages = Pages::of_group(file, group)?;
    group.columns().iter().zip(pages).map(|(chunk, pages)| Column::open(chunk, pages)).collect()
}

/// Gives the row's item, and any reason to reject it. A null column is left out of the item, as Parquet has no other
/// way to omit a value.
fn read_row(
    columns: &mut [Column],
    nodes: &[Node],
    header: &Header,
    padded: &[&String],
    line: u64,
) -> Result<(Item, Option<Reason>)> {
    for column in &mut *columns {
        if !column.next_row()? {
            return Err(damaged("a column has fewer rows than its row group"));
        }
    }
    let mut row = Row { columns, line, room: MAX_RECORD_BYTES, fault: None };
    let mut entries = Vec::with_capacity(nodes.len());
    let mut reason = None;
    for (place, (node, name)) in nodes.iter().zip(&header.attribute_names).enumerate() {
        let value = row.read(node)?;
        let fault = row.fault.take();
        if value != Value::Null && !(fault.is_some() && header.is_unused(place)) {
            reason = reason.or(fault.map(|why| why.about(name)));
            entries.push((
                name.clone(),
                if padded.iter().any(|it| *it == name) { with_all_decimals(value) } else { value },
            ));
        }
    }
    if !columns.iter().all(Column::is_at_end) {
        return Err(damaged("the columns of a list disagree on its length"));
    }
    Ok((Item::from_iter(entries), reason))
}
