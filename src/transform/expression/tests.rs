use serde_json::{Value as Json, json};

use super::*;
use crate::model::{Plain, item_of};
use crate::settings::{Field, Piece, Template};

fn record() -> Item {
    let mut record = item_of(&json!({
        "email": " Ann@Example.COM ", "blank": "  ", "empty": "", "nothing": null, "age": "10", "price": "19.90",
        "n": 7, "yes": "t", "no": false, "secret": "hunter2", "comma": "1.234,5", "json": "{\"a\": 1}",
        "at": "2027-01-31 09:30:00.25+01", "day": "31/01/2027", "millis": 1_801_353_600_123_u64, "compact": 20_270_131,
        "address": {"lines": ["a", "b"], "post code": 7}, "flat.name": "whole", "tags": ["x", 2], "code": "1 OR 1=1",
    }));
    record.insert("set".to_owned(), Value::Ss(vec!["red".to_owned()]));
    record
}

fn compute_with(text: &str, record: &Item, rule: &str) -> Result<String, String> {
    let template: Template = format!("{{={text}}}").parse().unwrap();
    let [Piece::Field(Field::Computed { expression, .. }, _)] = template.pieces.as_slice() else { panic!("{text}") };
    match compute(expression, record, Marks::of(&toml::from_str(rule).unwrap())) {
        Ok(Some(Computed { value, .. })) => Ok(serde_json::to_string(&Plain(&value)).unwrap()),
        Ok(None) => Ok(Json::Null.to_string()),
        Err(why) => Err(why.to_string()),
    }
}

/// Each case is an expression, and its result as plain JSON.
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(compute_with(text, &record(), "").as_deref(), Ok(*expected), "{text}");
    }
}

#[test]
fn text_is_read_as_the_type_that_it_meets() {
    check(&[
        ("age > 9", "true"),
        ("age > '9'", "false"),
        ("n = '7.0'", "true"),
        ("age > n", "true"),
        ("age IN (9, 10.0)", "true"),
        ("yes AND NOT no", "true"),
        ("no = 0 AND yes = true", "true"),
        ("coalesce(age, 0)", "10"),
        ("coalesce(age, 'none')", r#""10""#),
        ("CASE age WHEN 10 THEN 'ten' END", r#""ten""#),
        ("'#' || n + 1 || no", r##""#8false""##),
        ("code", r#""1 OR 1=1""#),
    ]);
    let german = "decimal = ','\nthousands = '.'";
    assert_eq!(compute_with("trim(comma) * 1.5 + '1.500'", &record(), german).unwrap(), "1853.25");
}

#[test]
fn a_long_number_becomes_text_in_plain_decimal() {
    let zeros = "0".repeat(60);
    check(&[("'#' || n * 1e60", &format!("\"#7{zeros}\"")), ("'#' || n * 1e-61", &format!("\"#0.{zeros}7\""))]);
}

#[test]
fn a_missing_or_empty_value_is_null() {
    check(&[
        ("empty IS NULL AND nothing IS NULL AND absent IS NULL AND blank IS NOT NULL", "true"),
        ("absent > 1 OR yes", "true"),
        ("absent > 1 AND yes", "null"),
        ("absent > 1 AND no", "false"),
        ("n NOT IN (1, absent)", "null"),
        ("absent IS NOT TRUE", "true"),
        ("'a' || empty", "null"),
        ("nullif(age, 10)", "null"),
        ("trim(blank)", "null"),
        ("coalesce(empty, '')", r#""""#),
    ]);
}

#[test]
fn arithmetic_is_exact() {
    check(&[
        ("price * 100", "1990"),
        ("0.1 + 0.2", "0.3"),
        ("99999999999999999999999999999999999998 + 1", &"9".repeat(38)),
        ("-n / 2", "-3.5"),
        ("-n % 4", "-3"),
        ("round(2 / 3, 4)", "0.6667"),
        ("round(n / 3 * 100 + 1 / 6)", "234"),
        ("round(-2.5) || round(1250, -2)", r#""-31300""#),
        ("floor(-n / 3) || ceil(n / 3) || abs(-n)", r#""-337""#),
        ("round(n, 1e15)", "7"),
    ]);
}

#[test]
fn text_functions_count_characters() {
    check(&[
        ("lower(trim(email))", r#""ann@example.com""#),
        ("substring('år😀x', 2, 2) || length('år😀')", r#""r😀3""#),
        ("substring('ab', length('ab') - 3)", r#""ab""#),
        ("replace(email, '', 'x') = email", "true"),
        ("split(trim(email), '@')[1]", r#""Example.COM""#),
        ("split('a,,b', ',')", r#"["a","","b"]"#),
        ("'a.😀' LIKE '_._' AND 'ab' NOT LIKE 'a' AND '5%' LIKE '%!%' ESCAPE '!'", "true"),
        ("begins_with(age, 1) AND contains(email, '@E')", "true"),
        ("md5('abc')", r#""900150983cd24fb0d6963f7d28e17f72""#),
        ("substring(sha256('abc'), 1, 8)", r#""ba7816bf""#),
    ]);
}

/// The values come from Python's hashlib, by the formula in the manual.
#[test]
fn shard_never_changes() {
    check(&[
        ("shard('ann', 10)", "5"),
        ("shard('år', 1000)", "165"),
        ("shard(7.0, 1000)", "243"),
        ("shard('7', 1000)", "243"),
    ]);
}

#[test]
fn a_path_leads_into_maps_and_lists() {
    check(&[
        ("address.lines[1]", r#""b""#),
        (r#"address."post code" + address['post code']"#, "14"),
        ("flat.name", r#""whole""#),
        ("coalesce(address.lines[2], n.a, absent.a)", "null"),
        ("length(tags) + length(set)", "3"),
        ("contains(tags, 2) AND contains(set, 'red') AND NOT contains(set, 're')", "true"),
        ("address.lines = split('a b', ' ')", "true"),
    ]);
}

#[test]
fn times_are_in_utc_unless_a_zone_is_named() {
    check(&[
        ("utc(at)", r#""2027-01-31T08:30:00.25Z""#),
        ("epoch(at) + 90 * 86400", "1809160200"),
        ("epoch('1969-12-31T23:59:59.5')", "-1"),
        ("utc(millis / 1000)", r#""2027-01-31T00:00:00.123Z""#),
        ("utc(at) > '2027-01-31T08:30:00Z'", "true"),
        ("format_time(parse_time(day, '%d/%m/%Y'), '%Y-%m-%d')", r#""2027-01-31""#),
        ("parse_time(day, '%d/%m/%Y', 'Europe/Oslo')", r#""2027-01-30T23:00:00Z""#),
        ("parse_time('2027-07-01 12:00 -0400', '%F %R %z', 'Europe/Oslo')", r#""2027-07-01T16:00:00Z""#),
        ("format_time(at, '%R %Z', 'Asia/Tokyo')", r#""17:30 JST""#),
        ("format_time('9999-12-31 23:59:59', '%Y%m%d%z')", r#""99991231+0000""#),
    ]);
}

#[test]
fn a_failure_names_the_expression_and_no_value() {
    let failures = [
        ("secret > 9", r#""secret" is not a number"#),
        ("NOT secret", r#""secret" is not true, false"#),
        ("utc(secret)", "parse_time reads other forms"),
        ("parse_time(secret, '%F')", "does not fit the format"),
        ("parse_time(day, '%d/%m/%Y', secret)", "is no time zone"),
        ("parse_time('31/01/27', '%d/%m/%Y')", "%y"),
        ("parse_time('2026-10-25 02:30', '%F %R', 'Europe/Oslo')", "twice"),
        ("parse_time('2026-03-29 02:30', '%F %R', 'Europe/Oslo')", "skips"),
        ("epoch(millis)", "divide milliseconds"),
        ("epoch(compact)", "9 or 10 digits"),
        ("epoch(coalesce(compact, 0))", "9 or 10 digits"),
        ("utc(substring('0000-01-01T00:00:00+01', 1))", "years of 0 to 9999"),
        ("n / 3", "round()"),
        ("n % (n - 7)", "divides by zero"),
        ("1e38 + n", "39 significant digits"),
        ("1e125 * 10", "range"),
        ("lower(tags)", r#""tags" is of type L, and not text"#),
        ("json.a", "give it the type JSON"),
    ];
    for (text, cause) in failures {
        let why = compute_with(text, &record(), "").unwrap_err();
        assert!(why.starts_with(&format!("the expression {text:?} fails")), "{why}");
        assert!(why.contains(cause) && !why.contains("hunter"), "{why}");
    }
}

#[test]
fn what_an_expression_builds_is_bounded() {
    let record = item_of(&json!({"a": "a".repeat(3 << 20), "big": "9.9999999999999999999999999999999999999e-100"}));
    let joined = ["a"; 22].join(" || ");
    for text in ["replace(a, 'a', a)", "split(a, 'a')", &joined] {
        assert!(compute_with(text, &record, "").unwrap_err().ends_with("the limit of 64 MiB"), "{text}");
    }
    let product = ["big"; 20].join(" * ");
    assert!(compute_with(&format!("round(({product}) * ({product}))"), &record, "").unwrap_err().contains("far more"));
}
