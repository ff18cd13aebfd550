//! A plain row must be read just as the general parser reads it.

use std::io::BufReader;

use super::layout::Layout;
use super::*;
use crate::model::Schema;
use crate::read::format::record::{Parsed, Warn};
use crate::settings::Dialect;
use crate::transform::Mapping;

#[derive(Default)]
struct Seen {
    events: Vec<String>,
    plain_rows: usize,
}

impl Warn for Seen {
    fn warn(&mut self, line: u64, warning: &str) {
        self.events.push(format!("{line}: {warning}"));
    }
}

impl Sink for Seen {
    fn begin(&mut self, _: ReadAs) -> Result<()> {
        Ok(())
    }

    fn enter_member(&mut self, _: &str) {}

    fn record(&mut self, Record { line, original, content, bookmark, .. }: Record) -> Result<()> {
        self.plain_rows += usize::from(matches!(content, Content::Unparsed { .. }));
        let Parsed { fields, flaw } = content.parse(line, original, self)?;
        self.events.push(format!("{line} {original:?} {fields:?} {flaw:?} {bookmark:?}"));
        Ok(())
    }
}

/// A buffer of one byte never holds a whole row, so with that no row is plain.
fn read_with_buffer(text: &str, bytes: usize, parser: &Arc<RowParser>, rows_to_skip: u64) -> Seen {
    let rows = Rows::new(BufReader::with_capacity(bytes, text.as_bytes()), TextPosition::START, parser.layout.syntax);
    let mut seen = Seen::default();
    let read = read_rows(rows, parser, rows_to_skip, &mut seen);
    seen.events.push(format!("{read:?}"));
    seen
}

#[test]
fn plain_rows_give_what_the_general_parser_gives() {
    const COMMON: [&str; 12] =
        ["a", "bc", "é", "7", "|", "|", "| ", "\n", "\r\n", "|\"x\ny\"|", "\n\"a\"\"|\"|", "|\"\"\n"];
    const RARE: [&str; 11] =
        ["\"", "\r", " ", "\\", "\u{feff}", "\0", "\u{1a}", "\n\n", "\npk|v|w\n", "total", "a note"];
    let mut random = fastrand::Rng::with_seed(1);
    let settings = Settings::default();
    let mapping = Mapping::compile(&settings, &Schema::simple()).unwrap();
    let names = Vec::from(["pk", "v", "w"].map(str::to_owned));
    let mut plain_rows = 0;
    for _ in 0..2000 {
        let delimiter = random.choice([b',', b'\t', b'a']).unwrap();
        let dialect = random.choice([None, None, Some(Dialect::Unquoted)]).unwrap();
        let layout = Layout {
            start: TextPosition::START,
            header_line: random.u64(..2),
            names: names.clone(),
            syntax: Syntax { spaced: random.bool(), ..Syntax::new(delimiter, dialect) },
            is_double_spaced: random.bool(),
            fills_all_columns: random.bool(),
            has_bare_words: random.bool(),
        };
        let header = Header::new(&names, Names::Written, mapping.columns(), &settings).unwrap();
        let parser = Arc::new(RowParser { layout, header, settings: settings.clone() });
        let mut piece = || if random.u8(..12) == 0 { random.choice(RARE) } else { random.choice(COMMON) };
        let text =
            String::from_iter((0..60).map(|_| piece().unwrap())).replace('|', &char::from(delimiter).to_string());
        let rows_to_skip = random.u64(..2);
        let general = read_with_buffer(&text, 1, &parser, rows_to_skip);
        let quick = read_with_buffer(&text, random.usize(8..200), &parser, rows_to_skip);
        assert_eq!((quick.events, general.plain_rows), (general.events, 0), "{text:?} {:?}", parser.layout.syntax);
        plain_rows += quick.plain_rows;
    }
    assert!(plain_rows > 5000, "only {plain_rows} rows were plain");
}
