//! Reading from an entry point must give what reading from the start gives from there on, and read little before it.

use std::sync::atomic::AtomicU64;

use encoding_rs::{Encoding, GB18030, ISO_2022_JP, SHIFT_JIS, WINDOWS_1252};

use super::*;
use crate::settings::Settings;

#[derive(Default)]
struct Seen {
    /// Each record's line, text and bookmark.
    records: Vec<(u64, String, Option<Bookmark>)>,
    /// Each with the number of records before it.
    points: Vec<(usize, Arc<EntryPoint>)>,
}

impl Warn for Seen {
    fn warn(&mut self, _: u64, _: &str) {}
}

impl Sink for Seen {
    fn begin(&mut self, _: ReadAs) -> Result<()> {
        Ok(())
    }

    fn enter_member(&mut self, _: &str) {}

    fn record(&mut self, record: Record) -> Result<()> {
        self.records.push((record.line, record.original.to_owned(), record.bookmark));
        Ok(())
    }

    fn note_entry_point(&mut self, point: Arc<EntryPoint>) {
        self.points.push((self.records.len(), point));
    }
}

struct File {
    bytes: Vec<u8>,
    opened_at: AtomicU64,
}

impl RandomAccess for File {
    fn length(&self) -> Option<u64> {
        Some(self.bytes.len() as u64)
    }

    fn open(&self, range: Range<u64>) -> Result<Reader<'static>> {
        self.opened_at.store(range.start, Ordering::Relaxed);
        Ok(Box::new(Cursor::new(self.bytes[range.start as usize..].to_vec())))
    }
}

/// Also gives the byte at which the file was opened again.
fn read_from(
    rule: &str,
    bytes: &[u8],
    from: Option<Bookmark>,
    entry_point: Option<&EntryPoint>,
) -> Result<(Seen, u64)> {
    let file = Arc::new(File { bytes: bytes.to_vec(), opened_at: 0.into() });
    let settings = &toml::from_str::<Settings>(rule).unwrap();
    let mapping = Mapping::compile(settings, &Schema::simple()).unwrap();
    let input = Input {
        file: &(file.clone() as _),
        name: "-",
        from,
        entry_point,
        until_group: None,
        settings,
        columns: mapping.columns(),
    };
    let mut seen = Seen::default();
    read_file(Box::new(bytes), input, &Guard::default(), &mut seen)?;
    Ok((seen, file.opened_at.load(Ordering::Relaxed)))
}

/// About 1.5 MB, which is more than the head that every reading takes from the file's start.
fn csv(letters: &str) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let letters = Vec::from_iter(letters.chars());
    let words: Vec<String> =
        (0..500).map(|_| (0..8).map(|_| letters[random.usize(..letters.len())]).collect()).collect();
    let mut text = "pk,v\n".to_owned();
    while text.len() < 1_500_000 {
        let value: String = (0..random.usize(..80)).map(|_| words[random.usize(..words.len())].as_str()).collect();
        text += &format!("{},\"{value}\n\"\n", text.len());
    }
    text
}

fn in_pieces(bytes: &[u8], pack: fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    bytes.chunks(100_001).flat_map(|piece| pack(piece.to_vec())).collect()
}

fn check_every_point(rule: &str, bytes: &[u8]) {
    let (whole, _) = read_from(rule, bytes, None, None).unwrap();
    assert!(whole.points.len() >= 5, "{rule}: {} points", whole.points.len());
    let mut opened_at = 0;
    for (place, point) in whole.points.iter().step_by(2) {
        let (rest, at) = read_from(rule, bytes, whole.records[*place].2, Some(point)).unwrap();
        assert!(rest.records == whole.records[*place..], "{rule}: from record {place}");
        opened_at = at;
        // A resumed reading has points of its own, for the next resume.
        if let Some((later, point)) = rest.points.last().filter(|_| *place == whole.points[2].0) {
            let (last, _) = read_from(rule, bytes, rest.records[*later].2, Some(point)).unwrap();
            assert!(last.records == rest.records[*later..], "{rule}: a second resume");
        }
    }
    assert!(opened_at > bytes.len() as u64 / 2, "{rule}: opened at {opened_at} of {}", bytes.len());
}

#[test]
fn gzip_is_entered_at_a_block_and_zstd_at_a_frame() {
    let text = csv("abcdefghijklmnopé€😀");
    let mut stored = GzEncoder::new(Vec::new(), Compression::none());
    stored.write_all(text.as_bytes()).unwrap();
    let mut best = GzEncoder::new(Vec::new(), Compression::best());
    best.write_all(format!("\u{feff}{text}").as_bytes()).unwrap();
    for bytes in [stored.finish().unwrap(), best.finish().unwrap(), in_pieces(text.as_bytes(), gzip)] {
        check_every_point("", &bytes);
    }
    check_every_point("", &in_pieces(text.as_bytes(), zstd));
}

#[test]
fn other_encodings_are_entered_between_two_characters() {
    let wide = utf16(&csv("abé€😀\u{feff}"));
    check_every_point("", &wide);
    check_every_point("", &in_pieces(&wide, gzip));
    let narrow: [(&Encoding, &str); 4] =
        [(WINDOWS_1252, "abé€"), (SHIFT_JIS, "ab表能"), (GB18030, "ab表😀"), (ISO_2022_JP, "abcdefgh表")];
    for (encoding, letters) in narrow {
        check_every_point(&format!("encoding = '{}'", encoding.name()), &encoding.encode(&csv(letters)).0);
    }
}

#[test]
fn the_checksum_is_verified_after_a_resume() {
    let mut stored = GzEncoder::new(Vec::new(), Compression::none());
    stored.write_all(csv("abc").as_bytes()).unwrap();
    let sound = stored.finish().unwrap();
    let (whole, _) = read_from("", &sound, None, None).unwrap();
    let (place, point) = &whole.points[1];
    let resume = |bytes: &[u8], point: &EntryPoint| {
        read_from("", bytes, whole.records[*place].2, Some(point)).map(drop).map_err(|failure| failure.message)
    };
    assert_eq!(resume(&sound, point), Ok(()));

    let mut changed = sound.clone();
    *changed.iter_mut().rev().skip(100).find(|byte| **byte == b'a').unwrap() = b'b';
    assert!(resume(&changed, point).unwrap_err().contains("checksum"));
    assert!(resume(&sound[..sound.len() - 3], point).unwrap_err().contains("truncated"));

    // The saved checksum stands for the blocks that an earlier attempt read, and which may have been damaged.
    let mut after_damage = EntryPoint::clone(point);
    after_damage.boundary.as_mut().unwrap().in_member.as_mut().unwrap().crc ^= 1;
    assert!(resume(&sound, &after_damage).unwrap_err().contains("checksum"));
}
