use super::*;

fn mistake_in(text: &str) -> String {
    text.parse::<Condition>().expect_err(text)
}

#[test]
fn a_mistake_has_its_place_and_its_likely_fix() {
    let mistakes = [
        ("lowr(a) = 'x'", 1, "did you mean lower(text)?"),
        ("a AND substr(a, 1) = 'x'", 7, "did you mean substring(text, start[, length])?"),
        ("a = 'it's'", 10, "a quote is not closed"),
        ("a && b", 3, "write AND"),
        ("first name = 'Ann'", 7, "needs double quotes"),
        ("a = NULL", 5, "write IS NULL"),
        ("a = ''", 5, "write IS NULL"),
        ("a IS MISSING", 6, "write IS NULL"),
        ("1 < a < 5", 9, "BETWEEN"),
        ("a + 1", 5, "a number stands where a condition should be"),
        ("a + 'x' > 1", 5, "\"x\" is not a number"),
        ("utc(a) + 1 > 1", 1, "epoch(time)"),
        ("utc(a) > '31/01/2027'", 10, "ISO 8601"),
        ("lower(a, b) = 'x'", 1, "the call must be lower(text)"),
        ("lower(split(a, ',')) = 'x'", 7, "take an element"),
        ("shard(a, 0) = 1", 10, "1 or more"),
        ("substring(a, -4) = 'x'", 15, "count from 1"),
        ("round(a, 1.5) = 1", 10, "whole number"),
        ("parse_time(a, 'DD/MM/YYYY') IS NULL", 15, "no strftime format"),
        ("parse_time(a, '%d/%M/%Y') IS NULL", 15, "a year, a month and a day"),
        ("parse_time(a, '%F %I:%M') IS NULL", 15, "%p"),
        ("parse_time(a, b) IS NULL", 15, "single quotes"),
        ("parse_time(a, '%F', 'Oslo') IS NULL", 21, "Europe/Oslo"),
        ("a LIKE b", 8, "begins_with"),
        ("tags.0 = 'x'", 5, "tags[0]"),
        ("tags[n] = 'x'", 6, "fixed indexes"),
        ("a > 1e999", 5, "range"),
        ("{a} = 1", 1, "no braces"),
    ];
    for (text, place, fix) in mistakes {
        let mistake = mistake_in(text);
        assert!(mistake.starts_with(&format!("at character {place} of")) && mistake.contains(fix), "{text}: {mistake}");
    }
    assert_eq!(mistake_in("CASE WHEN a THEN b"), "the expression ends where END should follow");
    assert_eq!(mistake_in(" "), "the expression is empty");
    assert!(mistake_in("a AND\n  b c").starts_with("at character 5 of the expression's line 2,"));
}

#[test]
fn what_the_subset_lacks_is_refused_by_name() {
    let outside = [
        ("a > now()", "now"),
        ("random() < 0.1", "random"),
        ("a > CURRENT_DATE", "CURRENT_DATE"),
        ("CAST(a AS int) > 1", "CAST"),
        ("a::int > 1", "::"),
        ("a IN (SELECT b FROM c)", "SELECT"),
        ("EXISTS (b)", "EXISTS"),
        ("a ILIKE 'x'", "ILIKE"),
        ("a SIMILAR TO 'x'", "SIMILAR"),
        ("a IS DISTINCT FROM b", "DISTINCT"),
        ("a ~ 'x'", "~"),
        ("a ^ 2 > 1", "^"),
        ("sum(a) > 1", "sum"),
        ("a; DROP TABLE b", ";"),
        ("a > b --1", "--1"),
        ("$file = 'a'", "$file"),
        ("a > b + INTERVAL '1 day'", "INTERVAL"),
        ("a > DATE '2027-01-31'", "DATE"),
    ];
    for (text, name) in outside {
        assert!(mistake_in(text).contains(&format!("\"{name}\"")), "{text}: {}", mistake_in(text));
    }
}

#[test]
fn only_the_languages_own_words_need_quotes() {
    let condition: Condition = r#"date < end AND user.order[0] = "case" AND a.b.c = år AND position"#.parse().unwrap();
    assert!(condition.0.columns().eq(["date", "end", "user", "case", "a.b.c", "år", "position"]));
}

#[test]
fn depth_and_length_are_bounded() {
    let nested = |open: &str, close: &str, levels| format!("{}a{}", open.repeat(levels), close.repeat(levels));
    for (open, close) in [("(", ")"), ("NOT ", ""), ("lower(", ")"), ("CASE WHEN a THEN ", " END"), ("", " IS NULL")] {
        assert!(nested(open, close, 30).parse::<Condition>().is_ok(), "{open}");
        assert!(mistake_in(&nested(open, close, 350)).contains("deeper than the limit"), "{open}");
    }
    assert!(mistake_in(&nested("", "+a", 4000)).contains("deeper than the limit"));
    assert!(nested("", " OR a", 1600).parse::<Condition>().is_ok());
    assert!(mistake_in(&nested("", " OR a", 1700)).contains("longer than the limit"));
}

#[test]
fn it_notes_the_columns_that_nothing_says_how_to_order() {
    let ordered = |text: &str| text.parse::<Condition>().unwrap().0.ordered_columns().concat().concat().join(" ");
    assert_eq!(ordered("a < b AND trim(c) >= coalesce(d, e)"), "a b c d e");
    assert_eq!(ordered("a BETWEEN b AND c"), "a b a c");
    assert_eq!(ordered("a = b OR a + 0 < b OR coalesce(a, 0) < b OR utc(a) < b OR a BETWEEN 1 AND b"), "");
}
