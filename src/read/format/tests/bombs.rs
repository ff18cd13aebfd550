use super::*;

#[test]
fn what_unpacks_to_nothing_new_is_refused() {
    let spaces = " ".repeat(1 << 20);
    let row = format!("a,{}\n", "x".repeat(1 << 16));
    let bombs = [
        ("a.json.gz", gzip("[]"), gzip(&spaces)),
        ("a.json.zst", zstd("{}"), zstd("\n".repeat(1 << 20))),
        ("a.csv.gz", gzip("pk,sk\n"), gzip(row.repeat(16))),
    ];
    for (name, start, member) in bombs {
        let message = read_with(Cursor::new([start, member.repeat(1000)].concat()), name, "").unwrap_err();
        assert!(message.contains("decompression bomb"), "{name}: {message}");
    }
}

#[test]
fn data_passes_at_any_ratio_that_gzip_reaches_but_not_far_beyond() {
    let guard = Guard::default();
    guard.count_packed(1 << 20);
    assert_eq!(guard.allow(1100 << 20), Ok(()));
    assert!(guard.allow(3000 << 20).unwrap_err().to_string().contains("2000 times its size"));
}

#[test]
fn a_file_that_is_no_text_is_named_for_what_it_is() {
    let whole = zstd("pk,sk\na,b\n");
    let cases: [(&[u8], &str); 7] = [
        (&whole[..whole.len() - 2], "the zstd archive is truncated"),
        (&[whole.as_slice(), b"junk"].concat(), "the zstd archive is damaged"),
        (&gzip(gzip("pk,sk\n")), "holds another archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .xls"),
        (b"BZh91AY&SY", "bzip2"),
        (b"PAR1\x15\x04\x15\x40\x15\x40", "no footer, so it seems truncated"),
        (b"{\0\"\0p\0k\0", "UTF-16"),
    ];
    for (bytes, cause) in cases {
        let message = try_read("-", bytes).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
