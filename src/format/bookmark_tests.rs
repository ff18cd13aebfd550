//! Reading from a bookmark must give just what reading from the start gives from there on.

use std::cell::Cell;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

type Seen = (u64, String, String, Option<Bookmark>);

impl Sink for Vec<Seen> {
    fn record(&mut self, Record { line, original, fields, bookmark }: Record) -> Result<()> {
        self.push((line, original.to_owned(), format!("{fields:?}"), bookmark));
        Ok(())
    }

    fn warn(&mut self, _: u64, _: &str) {}
}

/// Also says whether the file was opened again.
fn read_from(file: &[u8], bookmark: Option<Bookmark>) -> (Vec<Seen>, bool) {
    let reopened = Cell::new(false);
    let reopen = |offset| {
        reopened.set(true);
        Ok(Box::new(&file[offset as usize..]) as Box<dyn Read>)
    };
    let (mut seen, jump) = (Vec::new(), bookmark.map(|to| Jump { to, reopen: &reopen }));
    read(file, jump, "-", &Settings::default(), &Schema::simple(), &mut seen).unwrap();
    (seen, reopened.get())
}

#[test]
fn every_bookmark_leads_to_the_rest_of_the_file() {
    let files = [
        ("title\r\n\r\npk;v\r\né;\"two\r\nlines\"\r\n\r\n\u{feff}b;1\r\npk;v\r\nc;\"x\"y\r\nd", 4),
        ("pk, v\ra, 1\rb, \"2\"\r", 2),
        ("{\"pk\":\"é\"}\n\n{\"pk\":\n  \"b\"}\r\n{\"pk\": [\n{\"pk\":\"c\"}\n{\"pk\":\"d\"}\n\u{feff}{}\n 7", 4),
        (
            "[ {\"pk\":\"é\"},\n 12,\n {\n\"pk\":\"b\"}, {\"pk\":\"c\"}]\n[{\"pk\":\"d\"}] {\"pk\":\"e\"}{\"pk\":\"f\"}",
            6,
        ),
        ("{\"things\": [{\"PutRequest\": {\"Item\": {\"pk\": {\"S\": \"a\"}}}}]}", 0),
    ];
    for (text, bookmarks) in files {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        let marked = format!("\u{feff}{text}");
        let utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms = [(text.into(), true), (marked.into(), true), (gzip.finish().unwrap(), false), (utf_16, false)];
        for (file, can_be_entered) in forms {
            let (whole, _) = read_from(&file, None);
            assert_eq!(whole.iter().filter(|seen| seen.3.is_some()).count(), bookmarks, "{text}");
            for (place, seen) in whole.iter().enumerate().filter(|(_, seen)| seen.3.is_some()) {
                assert_eq!(read_from(&file, seen.3), (whole[place..].to_vec(), can_be_entered));
            }
        }
    }
}
