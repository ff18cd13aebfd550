//! CSV and TSV.

use super::header;
use super::rows::{Row, Rows};
use super::text::Text;
use super::{Bookmark, Fields, Record, Sink};
use crate::error::{Error, Result, quoted};
use crate::item::{Item, Value};
use crate::rules::{Delimiter, Format};
use crate::schema::Schema;

const QUOTING_RULE: &str = "a value that starts with a quote must end with one, and double each quote inside it";

pub(super) fn read(
    text: Text,
    format: Format,
    delimiter: Option<Delimiter>,
    schema: &Schema,
    sink: &mut dyn Sink,
) -> Result<()> {
    let delimiters: &[u8] = match &delimiter {
        Some(Delimiter(given)) => std::slice::from_ref(given),
        None if format == Format::Tsv => b"\t,;|",
        None => b",;\t|",
    };
    let header = header::find(&text, delimiters, schema)?;
    let attributes = header.attributes(schema)?;
    for (column, key) in header.columns.iter().zip(&attributes).filter(|(column, key)| column != key) {
        sink.warn(header.line, &format!("column {} is stored as the key attribute {}", quoted(column), quoted(key)));
    }
    if header.spaced {
        sink.warn(header.line, "the file puts a space after each delimiter, and that space is not stored");
    }
    let (input, from) = text.into_reader()?;
    let mut rows = Rows::new(input, from, header.delimiter, header.spaced);
    while let Some(row) = rows.next()? {
        let well_quoted = row.is_well_quoted();
        if !well_quoted && row.original.contains(['\r', '\n']) {
            // Rows after the quote were swallowed, and nothing tells where they start.
            return Err(Error::Input(format!("line {}: a quote is left unclosed; {QUOTING_RULE}", row.line)));
        }
        if row.is_blank() || row.line == header.line {
            continue;
        }
        if row.line < header.line {
            sink.warn(row.line, "a row above the header was passed over");
            continue;
        }
        if header.delimiter == b'\t'
            && row.original.contains('"')
            && row.cells().any(|cell| cell.contains(['\r', '\n']))
        {
            sink.warn(row.line, "quotes were read as in CSV, so one value spans several lines");
        }
        let fields = match header.repeated_in(&row, schema) {
            Some(true) => Err("the row repeats the header".to_owned()),
            Some(false) => {
                let cure = "give each header a file of its own";
                return Err(Error::Input(format!("line {}: a second header has other columns; {cure}", row.line)));
            }
            None if well_quoted => cells(&row, &attributes, sink).map(Fields::Cells),
            None => Err(format!("text follows a closing quote; {QUOTING_RULE}")),
        };
        let bookmark = Bookmark::at(row.offset, row.line, row.original);
        sink.record(Record { line: row.line, original: row.original, fields, bookmark })?;
    }
    Ok(())
}

fn cells(row: &Row, attributes: &[String], sink: &mut dyn Sink) -> Result<Item, String> {
    let mut entries = Vec::with_capacity(row.len().min(attributes.len()));
    for (index, cell) in row.cells().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        match attributes.get(index) {
            Some(name) if name.is_empty() => return Err(format!("column {} has a value but no name", index + 1)),
            Some(name) => entries.push((name.clone(), Value::S(cell.to_owned()))),
            None => {
                let (values, columns) = (row.len(), attributes.len());
                return Err(format!(
                    "the row has {values} values and the header {columns}; a value that holds the delimiter needs quotes"
                ));
            }
        };
    }
    if attributes.iter().skip(row.len()).any(|name| !name.is_empty()) {
        sink.warn(row.line, "a row is shorter than the header, and its missing cells count as empty");
    } else if row.len() > attributes.len() {
        sink.warn(row.line, "a row has empty cells past the header's last column");
    }
    Ok(Item::from_iter(entries))
}
