//! Finds the one sheet that has the key's columns.

use std::collections::BTreeMap;

use calamine::{Reader as _, SheetType, SheetVisible};

use super::cell;
use super::rows::{Row, Rows};
use super::workbook::Workbook;
use crate::error::{FailureCode, Result, closest, quoted};
use crate::read::format::columns::same_name;
use crate::read::format::header::Search;
use crate::read::format::input::Input;

const ROWS_SEARCHED: usize = 1000;
const SHEETS_SEARCHED: usize = 256;

/// Gives the sheet's name, and its header's row and names.
pub(super) fn choose_sheet(workbook: &mut Workbook, input: Input) -> Result<(String, u64, Vec<String>)> {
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
        let header = find_header(Rows::new(workbook, name, BTreeMap::new())?, &input.settings.columns, &mut search)?;
        found.extend(header.map(|(line, names)| (name.clone(), line, names)));
    }
    if found.len() > 1 {
        let names = listed(&mut found.iter().map(|(name, ..)| name));
        return Err(
            FailureCode::BadHeader.because(format!("the sheets {names} could each be loaded; name one with --sheet"))
        );
    }
    found.pop().ok_or_else(|| search.failure("add it, build it with --set or --rename, or set --columns"))
}

/// Finds a sheet's header, and gives its row and names. With `--columns` the row is 0, unless the first row repeats
/// those names.
fn find_header(mut rows: Rows, columns: &[String], search: &mut Search) -> Result<Option<(u64, Vec<String>)>> {
    for _ in 0..ROWS_SEARCHED {
        let Some(Row { line, cells }) = rows.next()? else { break };
        let names: Vec<String> = cells.iter().map(cell::as_name).collect();
        if !columns.is_empty() {
            let is_same = names.len() == columns.len() && names.iter().zip(columns).all(|(a, b)| same_name(a, b));
            return Ok(search.is_header(columns).then(|| (if is_same { line } else { 0 }, columns.to_vec())));
        } else if search.is_header(&names) {
            return Ok(Some((line, names)));
        }
    }
    Ok(None)
}
