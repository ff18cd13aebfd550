//! Finds a delimited file's header and delimiter.

use std::collections::HashSet;

use super::head::{DELIMITERS, Head, Quoting};
use super::signs;
use super::syntax::{HIVE_DELIMITER, Syntax};
use crate::error::{Failure, FailureCode, Result};
use crate::read::format::header::{Line, ROWS_COMPARED, Search};
use crate::read::format::input::Input;
use crate::read::format::record::{Sink, TextPosition};
use crate::settings::{Delimiter, Dialect, Format, Settings};

pub(super) struct Layout {
    /// Where the rows start, after a `sep=` line or at `--header-line`.
    pub(super) start: TextPosition,
    /// The header's line, or 0 if the file has no header.
    pub(super) header_line: u64,
    pub(super) names: Vec<String>,
    pub(super) syntax: Syntax,
    pub(super) is_double_spaced: bool,
    /// Whether the first record has a cell for every column, even for an unnamed one at the end.
    pub(super) fills_all_columns: bool,
    /// Whether any of the first rows has a word with no quotes around it.
    pub(super) has_bare_words: bool,
}

/// A row that can be the header, if the file has this syntax.
struct Candidate {
    header: Line,
    syntax: Syntax,
}

/// `whole` is the start of the text, up to a line's end.
pub(super) fn find(whole: &[u8], format: Format, input: Input, sink: &mut dyn Sink) -> Result<Layout> {
    let settings = input.settings;
    let announced = announced_delimiter(whole);
    let first_line = settings.header_line.map_or(1 + u64::from(announced.is_some()), u64::from);
    let head = Head::from_line(whole, first_line).ok_or_else(|| {
        FailureCode::BadHeader.because(format!("the file has no line {first_line} in its first 1 MiB for a header"))
    })?;
    let delimiters = match (settings.delimiter.or(announced), settings.dialect) {
        (Some(Delimiter(given)), _) => vec![given],
        (_, Some(Dialect::Postgres | Dialect::Mysql)) => vec![b'\t'],
        (_, Some(Dialect::Redshift)) => vec![b'|'],
        (_, Some(Dialect::Hive)) => vec![HIVE_DELIMITER],
        (_, dialect) if format == Format::Tsv || dialect == Some(Dialect::Unquoted) => b"\t,;|".to_vec(),
        _ => DELIMITERS.to_vec(),
    };
    let syntaxes: Vec<_> = delimiters.iter().map(|delimiter| head.syntax(*delimiter, settings)).collect();
    let Candidate { header, syntax } = match settings.columns.as_slice() {
        [] => find_header(head, &syntaxes, input, sink)?,
        names => fit_columns(head, &syntaxes, names, input, sink)?,
    };
    let line = header.number.max(1);
    if syntax.spaced {
        sink.warn(line, "the file puts a space after each delimiter, and that space is not stored");
    }
    if syntax.crlf {
        sink.warn(line, "the rows end in CR LF, and that CR is not stored");
    }
    if matches!(syntax.dialect, Some(Dialect::Mysql | Dialect::Redshift)) {
        warn_of_quotes(head.quoting(syntax, settings), syntax, line, sink);
    }
    let first_record = head.each_row(syntax, |row| (row.line, row.len())).find(|(line, _)| *line > header.number);
    let fills_all_columns = first_record.is_some_and(|(_, cells)| cells == header.cells.len());
    let has_bare_words = head.each_row(syntax, signs::has_bare_word).any(|has_one| has_one);
    let is_double_spaced = head.is_double_spaced(syntax, line);
    Ok(Layout {
        start: head.start,
        header_line: header.number,
        names: header.cells,
        syntax,
        is_double_spaced,
        fills_all_columns,
        has_bare_words,
    })
}

/// Warns where the guess at `ENCLOSED BY` or `ADDQUOTES` could well be wrong.
fn warn_of_quotes(Quoting { quoted_rows, other_rows }: Quoting, syntax: Syntax, line: u64, sink: &mut dyn Sink) {
    // With its default delimiter MySQL is seldom asked for quotes, and one quoted column can mislead the guess.
    let is_unusual = syntax.dialect == Some(Dialect::Mysql) && syntax.delimiter == b'\t';
    if syntax.quoted && (other_rows > 0 || is_unusual) {
        sink.warn(line, "the writer seems to have put quotes around all text, and those quotes are not stored");
    } else if !syntax.quoted && quoted_rows > 0 && quoted_rows * 3 >= other_rows {
        sink.warn(
            line,
            "some rows have quotes around all their text, and those quotes are stored, as other rows have none",
        );
    }
}

/// The delimiter that a first line such as `sep=;` names. Excel reads such lines too.
fn announced_delimiter(head: &[u8]) -> Option<Delimiter> {
    let line = head.split(|byte| matches!(byte, b'\r' | b'\n')).next()?;
    let (word, rest) = line.strip_prefix(b"\"").unwrap_or(line).split_at_checked(4)?;
    let (&delimiter, rest) = rest.split_first()?;
    let is_padding = rest.iter().all(|byte| [delimiter, b'"', b' '].contains(byte));
    char::from(delimiter).to_string().parse().ok().filter(|_| word.eq_ignore_ascii_case(b"sep=") && is_padding)
}

/// The earliest row with the key's columns wins, then the widest, then the first of `syntaxes`.
fn find_header(head: Head, syntaxes: &[Syntax], input: Input, sink: &mut dyn Sink) -> Result<Candidate> {
    if head.text.is_empty() && input.settings.header_line.is_none() {
        return Err(FailureCode::LimitExceeded.because("the first line is longer than the limit of 1 MiB for a header"));
    }
    let mut search = Search::new(input.columns);
    let mut last_line = input.settings.header_line.map_or(u64::MAX, u64::from);
    let mut best = None::<Candidate>;
    for &syntax in syntaxes {
        let mut lines = head.lines(syntax).map(|(line, _)| line).take_while(|line| line.number <= last_line);
        let Some(header) = lines.find(|line| search.is_header(&line.cells)) else { continue };
        if best.as_ref().is_none_or(|best| header.number < last_line || header.cells.len() > best.header.cells.len()) {
            last_line = header.number;
            best = Some(Candidate { header, syntax });
        }
    }
    let mut best = best.ok_or_else(|| no_header(head, &search, input.settings))?;
    if !best.syntax.is_dump() && best.header.cells.iter().any(|name| name.as_bytes().contains(&HIVE_DELIMITER)) {
        return Err(seems_hive());
    }
    if input.settings.header_line.is_none() && !best.syntax.is_dump() {
        best = against_rivals(best, head, syntaxes, &search, sink)?;
    }
    let from_header = head.lines(best.syntax).skip_while(|(line, _)| line.number < best.header.number);
    best.syntax.spaced = from_header.take(2).all(|(_, is_spaced)| is_spaced);
    Ok(best)
}

/// The first row with the key's columns may be only a title or a label, so this looks below it for a better header.
fn against_rivals(
    first: Candidate,
    head: Head,
    syntaxes: &[Syntax],
    search: &Search,
    sink: &mut dyn Sink,
) -> Result<Candidate> {
    let below = |syntax| {
        let lines = head.lines(syntax).map(|(line, _)| line);
        lines.skip_while(|line| line.number <= first.header.number).take(ROWS_COMPARED)
    };
    // Another delimiter is tried only on rows that this one does not split, as it may be part of a value.
    let unsplit: HashSet<u64> =
        below(first.syntax).filter(|line| line.cells.len() == 1).map(|line| line.number).collect();
    let others = syntaxes.iter().filter(|syntax| **syntax != first.syntax);
    for &syntax in std::iter::once(&first.syntax).chain(others) {
        let is_own = syntax == first.syntax;
        let rows: Vec<Line> = below(syntax).filter(|line| is_own || unsplit.contains(&line.number)).collect();
        if let Some(header) = search.better_header(&first.header, &rows, is_own, sink)? {
            return Ok(Candidate { header: header.clone(), syntax });
        }
    }
    Ok(first)
}

fn no_header(head: Head, search: &Search, settings: &Settings) -> Failure {
    if let Some(line) = settings.header_line.filter(|_| !search.has_seen_a_row()) {
        return FailureCode::BadHeader.because(format!("line {line}, which --header-line names, is empty"));
    }
    let cure = match settings.header_line {
        Some(line) => format!("--header-line says that it is line {line}"),
        None => "add it, build it with --set or --rename, or set --columns, --delimiter or --format if the file is laid out another way".to_owned(),
    };
    search.failure(&(cure + &advice(head, settings)))
}

/// The end of a message that suggests a dialect, if none is set and the first rows look like one.
fn advice(head: Head, settings: &Settings) -> String {
    let likely_delimiter = b"\t|".iter().find(|delimiter| head.text.contains(delimiter)).unwrap_or(&b',');
    match settings.dialect {
        None => signs::advice(&String::from_utf8_lossy(head.text), *likely_delimiter),
        Some(_) => String::new(),
    }
}

fn seems_hive() -> Failure {
    FailureCode::BadHeader
        .because("the values seem to be separated by Ctrl-A; set --dialect hive, and --columns if there is no header")
}

/// Chooses the syntax for `--columns`: the one that splits the first rows into the count nearest to that of the names.
fn fit_columns(
    head: Head,
    syntaxes: &[Syntax],
    names: &[String],
    input: Input,
    sink: &mut dyn Sink,
) -> Result<Candidate> {
    let settings = input.settings;
    let mut search = Search::new(input.columns);
    if !search.is_header(names) {
        return Err(search.failure("add it to --columns"));
    }
    let trials = syntaxes.iter().map(|syntax| try_syntax(head, *syntax, names.len(), settings));
    let (misfit, syntax) = trials.min_by_key(|(misfit, _)| *misfit).ok_or_else(|| search.failure("set --delimiter"))?;
    if misfit > 0 && settings.dialect.is_none() && settings.delimiter.is_none() {
        let (as_hive, _) = try_syntax(head, Syntax::new(HIVE_DELIMITER, Some(Dialect::Hive)), names.len(), settings);
        if as_hive < misfit && head.text.contains(&HIVE_DELIMITER) {
            return Err(seems_hive());
        }
    }
    let first = head.lines(syntax).next().map(|(line, _)| line);
    if names.len() > 1 && first.is_some() && head.lines(syntax).all(|(line, _)| line.cells.len() == 1) {
        return Err(FailureCode::BadHeader.because(format!(
            "--columns names {} columns, but no row splits into several; set --delimiter{}",
            names.len(),
            advice(head, settings)
        )));
    }
    let number = match settings.header_line {
        Some(given) => given.get(),
        None => first.map_or(Ok(0), |first| search.header_under_columns(&first, settings, sink))?,
    };
    Ok(Candidate { header: Line { number, cells: names.to_vec(), follows_gap: false }, syntax })
}

/// How badly the first rows fit this many columns, and the syntax with what those rows show of spaces.
fn try_syntax(head: Head, syntax: Syntax, columns: usize, settings: &Settings) -> (usize, Syntax) {
    const ROWS_TRIED: usize = 20;
    let first_line = head.start.line.saturating_add(settings.skip_rows.unwrap_or_default());
    let rows: Vec<_> = head.lines(syntax).skip_while(|(line, _)| line.number < first_line).take(ROWS_TRIED).collect();
    let misfit = |(line, _): &(Line, bool)| match line.cells.len() {
        cells if cells == columns => 0,
        1 => columns,
        _ => 1,
    };
    let spaced = !rows.is_empty() && rows.iter().all(|(_, is_spaced)| *is_spaced);
    (rows.iter().map(misfit).sum::<usize>() * ROWS_TRIED / rows.len().max(1), Syntax { spaced, ..syntax })
}
