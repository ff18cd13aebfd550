//! The keys of the items that hold a split list's elements. Each sort key joins the parent's sort key, the list's name
//! and a number.

const NUMBER_DIGITS: usize = 6;

/// An element's key, taken apart.
pub(crate) struct Place<'a> {
    pub(crate) parent: &'a [u8],
    pub(crate) list: &'a str,
    /// Counted from 1.
    pub(crate) number: usize,
}

/// What an element's sort key adds to its parent's.
pub(crate) fn suffix(list: &str, number: usize) -> String {
    format!("#{list}#{number:0NUMBER_DIGITS$}")
}

/// Takes apart a sort key that has the form of an element's in this list.
pub(crate) fn place_in<'a>(sort: &'a [u8], list: &'a str) -> Option<Place<'a>> {
    let (start, number) = without_number(sort)?;
    Some(Place { parent: start.strip_suffix(list.as_bytes())?.strip_suffix(b"#")?, list, number })
}

/// The same, for any list with no `#` in its name.
pub(crate) fn place_in_any(sort: &[u8]) -> Option<Place<'_>> {
    let (start, _) = without_number(sort)?;
    place_in(sort, str::from_utf8(start.rsplit(|byte| *byte == b'#').next()?).ok()?)
}

fn without_number(sort: &[u8]) -> Option<(&[u8], usize)> {
    let (start, digits) = sort.split_last_chunk::<NUMBER_DIGITS>()?;
    let digits = str::from_utf8(digits).ok().filter(|_| digits.iter().all(u8::is_ascii_digit))?;
    Some((start.strip_suffix(b"#")?, digits.parse().ok()?))
}
