//! Finds the one sheet that has the key's columns.

use calamine::{Reader as _, SheetType, SheetVisible};
use rangemap::RangeSet;

use super::cell;
use super::rows::{Row, Rows};
use super::workbook::Workbook;
use crate::error::{FailureCode, Result, closest, quoted};
use crate::read::format::header::{Line, ROWS_COMPARED, Search};
use crate::read::format::input::Input;
use crate::read::format::record::Sink;
use crate::settings::Settings;

const ROWS_SEARCHED: usize = 1000;
const SHEETS_SEARCHED: usize = 256;

/// Gives the sheet's name and its header, whose number is 0 if `--columns` replaces a missing header.
pub(super) fn choose_sheet(workbook: &mut Workbook, input: Input, sink: &mut dyn Sink) -> Result<(String, Line)> {
    let sheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect();
    let listed = |names: &mut dyn Iterator<Item = &String>| {
        names.take(20).map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
    };
    let is_candidate = |sheet: &&calamine::Sheet| match &input.settings.sheet {
        Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    };
    let candidates: Vec<&String> = sheets.iter().filter(is_candidate).map(|sheet| &sheet.name).collect();
    if let Some(name) = input.settings.sheet.as_ref().filter(|_| candidates.is_empty()) {
        let mut names = sheets.iter().map(|sheet| &sheet.name);
        let likely = closest(name, names.clone().map(String::as_str)).map(|it| format!("did you mean {}?", quoted(it)));
        let fix = likely.unwrap_or_else(|| format!("it has {}", listed(&mut names)));
        return Err(FailureCode::InvalidSettings.because(format!("the workbook has no sheet {}; {fix}", quoted(name))));
    } else if candidates.len() > SHEETS_SEARCHED {
        return Err(FailureCode::LimitExceeded
            .because(format!("the workbook has over {SHEETS_SEARCHED} sheets; name one with --sheet")));
    }
    let mut search = Search::new(input.columns);
    let mut found = Vec::new();
    for name in candidates {
        let lines = find_header(Rows::new(workbook, name, RangeSet::new())?, input.settings, &mut search)?;
        found.extend(lines.map(|lines| (name.clone(), lines)));
    }
    if found.len() > 1 {
        let names = listed(&mut found.iter().map(|(name, ..)| name));
        return Err(
            FailureCode::BadHeader.because(format!("the sheets {names} could each be loaded; name one with --sheet"))
        );
    }
    let (sheet, (first, below)) =
        found.pop().ok_or_else(|| search.failure("add it, build it with --set or --rename, or set --columns"))?;
    let header = match (input.settings.columns.as_slice(), input.settings.header_line) {
        ([], Some(_)) => first,
        ([], None) => search.better_header(&first, &below, true, sink)?.cloned().unwrap_or(first),
        (names, Some(given)) => Line { number: given.get(), cells: names.to_vec(), ..first },
        (names, None) => {
            let number = search.header_under_columns(&first, input.settings, sink)?;
            Line { number, cells: names.to_vec(), ..first }
        }
    };
    Ok((sheet, header))
}

/// Finds the first row that can be a sheet's header, and some rows below it. Under `--columns` any row can.
fn find_header(mut rows: Rows, settings: &Settings, search: &mut Search) -> Result<Option<(Line, Vec<Line>)>> {
    let mut last_number = 0;
    let mut next_line = || -> Result<Option<Line>> {
        let Some(Row { line: number, cells }) = rows.next()? else { return Ok(None) };
        let follows_gap = number > std::mem::replace(&mut last_number, number) + 1;
        Ok(Some(Line { number, cells: cells.iter().map(cell::as_name).collect(), follows_gap }))
    };
    for _ in 0..ROWS_SEARCHED {
        let Some(first) = next_line()? else { break };
        let is_header = match settings.columns.as_slice() {
            [] => {
                settings.header_line.is_none_or(|given| given.get() == first.number) && search.is_header(&first.cells)
            }
            names => search.is_header(names),
        };
        if is_header {
            let below = (0..ROWS_COMPARED).map_while(|_| next_line().transpose());
            return Ok(Some((first, below.collect::<Result<_>>()?)));
        }
    }
    Ok(None)
}
