//! Records that rules shape into several items, and rejects that are loaded again.

use std::collections::BTreeMap;

use riffle::{Load, Source, Status};

use crate::support::command::{Ran, riffle};
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, TABLE, counts, rows, settings, text};

const USERS_AND_ORDERS: &str = "set.pk = 'U#{user}'
    [[item]]\nwhen = 'user'\nset.sk = 'PROFILE'\n[[item]]\nwhen = 'order'\nset.sk = 'O#{order:03}'\n";

async fn values(cloud: &Cloud) -> BTreeMap<String, String> {
    let entry = |item| (format!("{} {}", text(&item, "pk"), text(&item, "sk")), text(&item, "v").to_owned());
    cloud.stored(TABLE).await.into_iter().map(entry).collect()
}

#[tokio::test]
async fn the_last_record_wins_each_of_its_keys_through_rejects_and_resumes() {
    let cloud = Cloud::new().await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut csv = "user,order,v\n,,neither\n".to_owned();
    let mut expected = BTreeMap::new();
    let mut rejected = 0;
    for row in 0..800 {
        let user = random.u8(..40);
        let order = random.u8(..30);
        let is_bad = random.u8(..20) == 0;
        csv += &format!("{user},{order}{},{row}\n", if is_bad { "x" } else { "" });
        rejected += u64::from(is_bad);
        for sk in ["PROFILE".to_owned(), format!("O#{order:03}")].iter().filter(|_| !is_bad) {
            expected.insert(format!("U#{user} {sk}"), row.to_string());
        }
    }
    cloud.proxy.allow(150, denied);
    let id = cloud.load("a.csv", csv, &format!("memory = '64KiB'\n{USERS_AND_ORDERS}")).await.id;
    cloud.proxy.inject(move |call| match call.items.len() {
        0 => Fault::None,
        count => Fault::Accept((0..count).map(|place| place == 0 || random.u8(..10) > 0).collect()),
    });
    let report = cloud.run(Load::resume("work", &id)).await;
    assert_eq!(
        (report.records.written, report.records.rejected, report.records.skipped),
        (800 - rejected, rejected, 1)
    );
    assert_eq!(
        (report.items.written, report.items.written + report.items.superseded),
        (expected.len() as u64, 2 * (800 - rejected))
    );
    assert_eq!(values(&cloud).await, expected);
}

#[tokio::test]
async fn a_record_is_rejected_once_however_many_of_its_items_the_table_refuses() {
    let cloud = Cloud::new().await;
    cloud.proxy.inject(|call| {
        let is_rejected = |item: &serde_json::Value| item["v"]["S"] == "both" || item["sk"]["S"] == "O#003";
        if call.items.iter().any(is_rejected) { Fault::Error(400, "ValidationException") } else { Fault::None }
    });
    let report = cloud.load("a.csv", "user,order,v\na,1,first\na,2,both\nb,3,one\n", USERS_AND_ORDERS).await;
    assert_eq!((counts(&report), report.first_rejects.len()), ([3, 1, 0, 2, 0], 2));
    assert_eq!(Vec::from_iter(values(&cloud).await.into_values()), ["first", "first", "one"]);
}

#[tokio::test]
async fn too_many_rejects_fail_the_load_before_any_write() {
    let cloud = Cloud::new().await;
    let csv = rows(50) + "a,\nb,\n";
    let report = cloud.load("a.csv", &csv, "max_rejects = 1").await;
    assert!(report.error.unwrap().contains("than the 1 that --max-rejects allows"));
    assert_eq!((cloud.run(Load::resume("work", &report.id)).await.status, cloud.proxy.landed()), (Status::Failed, 0));
    assert_eq!(cloud.load("a.csv", &csv, "max_rejects = 2").await.status, Status::LoadedWithRejects);

    cloud.proxy.allow(0, || Fault::Error(400, "ValidationException"));
    assert!(cloud.load("a.csv", rows(50), "max_rejects = 5").await.error.unwrap().contains("--max-rejects"));
}

#[tokio::test]
async fn mended_rejects_get_the_keys_that_their_records_would_have_had() {
    let files = [
        ("a.csv", "sep=;\nv; x\n1; \"a\nb\"\nbad; \"c\nd\"\nworse; e\n"),
        ("b.json", "[{\"v\": 1},\n {\"v\":\n\"bad\"}, {\"v\": \"worse\"}]"),
        ("c.ion", "$ion_1_0 {v:1} $ion_1_0 {v:bad} {v:worse}"),
    ];
    for (name, content) in files {
        let cloud = Cloud::new().await;
        let rule = "type.v = 'N'\nset = { pk = '{$stem}', sk = '{$record}' }";
        let mut rejects = cloud.load(name, content, rule).await.rejects.unwrap();
        for word in ["bad", "worse"] {
            let key = cloud.keys(rejects.trim_start_matches("s3://work/")).await.remove(0);
            let mended = String::from_utf8(cloud.object(&format!("s3://work/{key}")).await).unwrap();
            let mended = cloud.file("mended.jsonl", mended.replace(&format!("\\\"{word}\\\""), "7").replace(word, "7"));
            rejects = cloud.run(Load::new(Source::Path(mended), settings(rule))).await.rejects.unwrap_or_default();
        }
        let expected = [(1, "1"), (2, "7"), (3, "7")].map(|(sk, v)| (format!("{} {sk}", &name[..1]), v.to_owned()));
        assert_eq!(values(&cloud).await, expected.into());
    }
}

#[tokio::test]
async fn a_misspelt_name_in_json_fails_the_load_before_its_first_segment() {
    let cloud = Cloud::new().await;
    cloud.file(
        "a.jsonl",
        String::from_iter((0..1000).map(|n| format!("{{\"pk\":\"{n}\",\"sk\":\"1\",\"password\":1}}\n"))),
    );
    let load = async |drop: &str| {
        let line = format!("load a.jsonl --table things --memory 64KiB --json --drop {drop}");
        Ran::from(riffle(&cloud, &line).env("TMPDIR", "absent").output().await.unwrap()).report()
    };
    assert!(load("pasword").await.error.unwrap().ends_with(r#"did you mean "password"?"#));
    assert_eq!(cloud.proxy.landed(), 0);
    assert!(load("remark").await.warnings.iter().any(|warning| warning.contains(r#""remark", which no record had"#)));
}

#[tokio::test]
async fn rejects_of_any_length_load_with_the_settings_of_their_file() {
    let cloud = Cloud::new().await;
    let rule = "encoding = 'windows-1252'\nformat = 'csv'\nset.sk = 'x'\ntype.v = 'N'";
    let csv = [b"pk,v,w\nJos\xe9,bad,", "x".repeat(1 << 20).as_bytes(), b"\nAnn Lee,bad,\n"].concat();
    let id = cloud.load("a.csv", csv, rule).await.id;
    let key = cloud.keys(&format!("loads/{id}/rejects")).await.remove(0);
    let rejects = String::from_utf8(cloud.object(&format!("s3://work/{key}")).await).unwrap();
    assert_eq!(cloud.load("mended", rejects.replace("bad", ""), rule).await.status, Status::Loaded);
    assert_eq!(Vec::from_iter(cloud.stored(TABLE).await.iter().map(|item| text(item, "pk"))), ["Ann Lee", "José"]);
}
