//! Reading from a bookmark must give just what reading from the start gives from there on.

use std::sync::Arc;

use super::*;
use crate::read::format::record::Record;
use crate::settings::Settings;
use crate::transform::Mapping;

type Seen = (u64, String, String, Option<Bookmark>);

impl Sink for Vec<Seen> {
    fn begin(&mut self, _: ReadAs) -> Result<()> {
        Ok(())
    }

    fn enter_member(&mut self, _: &str) {}

    fn record(&mut self, Record { line, original, content, bookmark, .. }: Record) -> Result<()> {
        let fields = content.parse(line, original, self)?.fields;
        self.push((line, original.to_owned(), format!("{fields:?}"), bookmark));
        Ok(())
    }
}

impl Warn for Vec<Seen> {
    fn warn(&mut self, _: u64, _: &str) {}
}

/// Also says whether the file was opened again.
fn read_from(rule: &str, content: &[u8], bookmark: Option<Bookmark>) -> (Vec<Seen>, bool) {
    let mut seen = Vec::new();
    let file = Arc::new(InMemory { bytes: content.to_vec(), ..InMemory::default() });
    let settings = &toml::from_str::<Settings>(rule).unwrap();
    let bytes = Box::new(Cursor::new(content.to_vec()));
    let mapping = Mapping::compile(settings, &Schema::simple()).unwrap();
    let columns = mapping.columns();
    read_file(
        bytes,
        Input {
            file: &(file.clone() as _),
            name: "-",
            from: bookmark,
            entry_point: None,
            until_group: None,
            settings,
            columns,
        },
        &Guard::default(),
        &mut seen,
    )
    .unwrap();
    (seen, file.was_opened.load(Ordering::Relaxed))
}

#[test]
fn every_bookmark_leads_to_the_rest_of_the_file() {
    let file = [
        ("title\r\n\r\npk;v\r\né;\"two\r\nlines\"\r\n\r\n\u{feff}b;1\r\npk;v\r\nc;\"x\"y\r\nd", 4),
        ("pk,v\na,1\n\nNotes:\na note\nb,2\nNew York\n", 3),
        ("$ion_1_0 {pk:\"é\"}\r\n // }\n$ion_1_0 {pk:\n\"b\"}{v:nan}", 3),
        ("{\"pk\":\"a\"}\n{\"pk\":\"b\"} {\"pk\":\n\"c\"}{\"pk\":\"d\"}\n", 4),
        ("pk, v\ra, 1\rb, \"2\"\r", 2),
        ("{\"pk\":\"é\"}\n\n{\"pk\":\n  \"b\"}\r\n{\"pk\": [\n{\"pk\":\"c\"}\n{\"pk\":\"d\"}\n\u{feff}{}\n 7", 4),
        (
            "[ {\"pk\":\"é\"},\n 12,\n {\n\"pk\":\"b\"}, {\"pk\":\"c\"}]\n[{\"pk\":\"d\"}] {\"pk\":\"e\"}{\"pk\":\"f\"}",
            6,
        ),
        ("{\"things\": [{\"PutRequest\": {\"Item\": {\"pk\": {\"S\": \"a\"}}}}]}", 0),
    ];
    let with_rules = [
        ("header_line = 2\nskip_rows = 1", "\"\npk,v\nKey,Value\na,1\nb,2\0\0", 2),
        ("dialect = 'mysql'\ncolumns = 'pk,v'", "a\tx\\\ny\n\rb\t\\N\nc\t\r\n", 3),
        ("dialect = 'mysql'\ncolumns = 'pk,v'", "\"a\"\t1\r\n\"b\"\t\"x\ny\"\r\n\"c\"\t2\r\n", 3),
    ];
    for (rule, text, bookmarks) in file.map(|(text, bookmarks)| ("", text, bookmarks)).into_iter().chain(with_rules) {
        let marked = format!("\u{feff}{text}");
        let forms = [(text.into(), true), (marked.into(), true), (gzip(text), false), (utf16(text), false)];
        for (file, can_be_entered) in forms {
            let (whole, _) = read_from(rule, &file, None);
            assert_eq!(whole.iter().filter(|seen| seen.3.is_some()).count(), bookmarks, "{text}");
            for (place, seen) in whole.iter().enumerate().filter(|(_, seen)| seen.3.is_some()) {
                assert_eq!(read_from(rule, &file, seen.3), (whole[place..].to_vec(), can_be_entered));
            }
        }
    }
}
