use super::*;

#[test]
fn ion_gives_all_ten_types_exactly() {
    let text = r#"$ion_1_0 {Item:{pk:"a",n:6d2,big:12345678901234567890123456789012345678.,small:-1.25d-128,b:{{//8=}},t:true,
        z:null,l:[1,2.5e0,2026-01-31T],m:{'a b':sym},ss:$dynamodb_SS::["x"],ns:$dynamodb_NS::[1.,2d1],bs:$dynamodb_BS::[{{AA==}}]}}"#;
    let expected = json!({
        "pk": {"S": "a"}, "n": {"N": "600"}, "big": {"N": "12345678901234567890123456789012345678"},
        "small": {"N": "-125E-130"}, "b": {"B": "//8="}, "t": {"BOOL": true}, "z": {"NULL": true},
        "l": {"L": [{"N": "1"}, {"N": "2.5"}, {"S": "2026-01-31"}]}, "m": {"M": {"a b": {"S": "sym"}}},
        "ss": {"SS": ["x"]}, "ns": {"NS": ["1", "20"]}, "bs": {"BS": ["AA=="]},
    });
    assert_eq!(json!(try_read("-", text).unwrap().items), json!([expected]));
}

#[test]
fn brackets_in_text_and_comments_end_no_record() {
    let text = "// {\n{pk:\"}\\\"\",'}\\'':'''a'}''' '''''' ,'':''/*/ } */}\n\n$ion_1_0 {Record:{Keys:{pk:\"b\"}}}{pk:\"c\"} // }";
    let found = try_read("a.ion", text).unwrap();
    assert_eq!(found.items, items(&json!([{"pk": "}\"", "}'": "a'}", "": ""}, {"pk": "c"}])));
    assert_eq!((found.deletes, found.lines), (items(&json!([{"pk": "b"}])), vec![1, 4]));
}

#[test]
fn a_bad_record_is_rejected_and_a_cut_one_fails_the_file() {
    let cases = [
        (format!("{{Item:{{v:{}.}}}}", "1".repeat(39)), r#""v" is a number of 39 significant digits"#),
        (format!("{{v:{}.}}", "1".repeat(65_537)), "over 1024 bytes"),
        (format!("{{v:{}{}}}", "[".repeat(10_000), "]".repeat(10_000)), "nested deeper"),
        ("{v:nan}".to_owned(), "is NaN"),
        ("{v:1,v:2}".to_owned(), r#""v" is given twice"#),
        ("{v:dollars::1}".to_owned(), "annotation"),
        ("{v:secret secret}".to_owned(), "the record is not one valid Ion value"),
        (r#"{v:"\U00110000"}"#.to_owned(), "not one valid Ion value"),
        (format!("{{v:${}}}", "9".repeat(30)), "not one valid Ion value"),
        ("[1]".to_owned(), "not an Ion struct"),
    ];
    for (record, reason) in cases {
        let found = try_read("a.ion", format!("{record}\n{{pk:\"a\"}}")).unwrap();
        assert!(found.lines == [2] && found.rejects[0].2.contains(reason), "{:?}", found.rejects[0].2);
    }
    for cut in ["{pk:\"b", "{pk:[1,", "\"b\""] {
        assert!(
            try_read("a.ion", format!("{{pk:\"a\"}}\n{cut}")).unwrap_err().starts_with("line 2: the Ion ends early")
        );
    }
}
