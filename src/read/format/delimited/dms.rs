//! Fits `--columns` to a file of DMS's. Its change files start each row with `Op`, and its full load need not.

use super::head::{DELIMITERS, Head};
use crate::read::format::changes::event_of_mark;
use crate::read::format::columns::same_name;
use crate::read::format::header::{Line, ROWS_COMPARED};
use crate::read::format::input::Input;
use crate::read::names::is_full_load;
use crate::settings::{Delimiter, Envelope, Settings};

/// The settings with the columns that this file has, whether or not `--columns` lists `Op`. `None` if they stay as
/// they are.
pub(super) fn settings_for(whole: &[u8], Input { name, settings, .. }: Input) -> Option<Settings> {
    let is_operation = |name: &str| same_name(name, Envelope::DMS_OPERATION);
    let of_table = match settings.columns.as_slice() {
        _ if settings.envelope != Some(Envelope::Dms) => return None,
        [] => return None,
        [first, rest @ ..] if is_operation(first) => rest,
        all => all,
    };
    let lists_operation = of_table.len() < settings.columns.len();
    let head = Head::from_line(whole, settings.header_line.map_or(1, u64::from))?;
    let is_marked = |row: &Line| row.cells.first().is_some_and(|it| event_of_mark(it).is_some() || is_operation(it));
    let has_operation = |delimiter: u8| {
        let rows: Vec<Line> = head.lines(head.syntax(delimiter, settings)).map(|it| it.0).take(ROWS_COMPARED).collect();
        let marked = rows.iter().filter(|row| is_marked(row)).count();
        // A file may lack columns that the table got later, so its rows need not be wider than the table.
        let is_likely = match is_full_load(name) {
            true => lists_operation && marked == rows.len(),
            false => marked * 2 >= rows.len(),
        };
        (is_likely && marked > 0) || rows.iter().any(|row| is_marked(row) && row.cells.len() > of_table.len())
    };
    let delimiters = settings.delimiter.map_or(DELIMITERS.to_vec(), |Delimiter(given)| vec![given]);
    let operation = delimiters.into_iter().any(has_operation).then(|| Envelope::DMS_OPERATION.to_owned());
    // A row that starts with I, U or D is no header, so no warning need ask whether the first is one.
    let skip_rows = settings.skip_rows.or(operation.as_ref().map(|_| 0));
    Some(Settings {
        columns: operation.into_iter().chain(of_table.iter().cloned()).collect(),
        skip_rows,
        ..settings.clone()
    })
}
