//! Helps to word a message about a name from a user's file.

/// Quotes a name from a user's file for a message, shortened and with control characters escaped.
pub(crate) fn quoted(name: &str) -> String {
    const SHOWN_CHARS: usize = 80;
    let shown: String = name.chars().take(SHOWN_CHARS).collect();
    let ellipsis = if shown.len() < name.len() { "..." } else { "" };
    format!("{shown:?}{ellipsis}")
}

/// The name in `known` that `name` is most likely a typo for.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 256;
    let fold = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
    let name = Some(fold(name)).filter(|name| name.len() <= LONGEST_COMPARED)?;
    let near = known.into_iter().filter(|other| other.len() <= LONGEST_COMPARED);
    let slips = near.map(|other| (strsim::osa_distance(&name, &fold(other)), other));
    slips.filter(|(slips, _)| *slips <= (name.len() / 4).min(2)).min().map(|(_, other)| other)
}
