//! Cuts one file's records into the pieces of a folder or a zip archive, in several formats.

use std::io::{Cursor, Write};
use std::sync::Arc;

use fastrand::Rng;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::feed::{COLUMNS, Record, gzip, lines};
use super::scenario::Scenario;

/// A file's path in its folder or archive, and its bytes.
pub(super) type Piece = (String, Vec<u8>);

/// Each piece's name holds the place of its first record, as in `part-0007.csv`.
pub(super) fn cut(scenario: &Scenario, records: &[Record], may_zip: bool, random: &mut Rng) -> Vec<Piece> {
    let Scenario { recipe, settings, .. } = scenario;
    let is_flat = settings.dialect.is_none() && recipe.is_flat();
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < records.len() {
        let end = records.len().min(start + random.usize(..12));
        let own = &records[start..end];
        // A Ctrl-Z gives a warning at the very end, on which a strict load must fail with no write.
        let has_padding = settings.strict && end == records.len();
        let (ending, mut bytes) = match random.u8(..3) {
            0 if is_flat => {
                ("csv", [format!("{}\n", COLUMNS.join(",")).into(), lines(own, Record::as_csv_row)].concat())
            }
            1 if is_flat && !has_padding => ("parquet", parquet(own)),
            _ => ("txt", lines(own, scenario.line_writer())),
        };
        bytes.extend(has_padding.then_some(0x1a));
        // An empty piece has the same `start` as the next, so the second number keeps their names distinct and in
        // order.
        let name = format!("part-{start:04}-{:03}.{ending}", pieces.len());
        pieces.push(match random.u8(..4) {
            0 if ending != "parquet" => (format!("{name}.gz"), gzip(&bytes)),
            1 if may_zip => (format!("{name}.zip"), zip(&[(name, bytes)])),
            _ => (name, bytes),
        });
        start = end;
    }
    pieces
}

/// The place in the whole file of the first record of the piece at this address.
pub(super) fn start_of(address: &str) -> usize {
    address.rsplit_once("part-").map_or(0, |(_, rest)| rest[..4].parse().unwrap())
}

/// The members are stored against the order of their paths.
pub(super) fn zip(pieces: &[Piece]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in pieces.iter().rev() {
        archive.start_file(name, SimpleFileOptions::DEFAULT.compression_level(Some(1))).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Every column is text, and a row group has three rows.
fn parquet(records: &[Record]) -> Vec<u8> {
    let fields = COLUMNS.map(|name| format!("optional binary {name} (STRING);")).concat();
    let schema = parse_message_type(&format!("message row {{ {fields} }}")).unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    for rows in records.chunks(3) {
        let mut group = file.next_row_group().unwrap();
        for name in COLUMNS {
            let cells: Vec<Option<String>> = rows.iter().map(|record| record.cell(name)).collect();
            let levels: Vec<i16> = cells.iter().map(|cell| cell.is_some().into()).collect();
            let values: Vec<ByteArray> = cells.iter().flatten().map(|text| text.as_str().into()).collect();
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<ByteArrayType>().write_batch(&values, Some(&levels), None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}
