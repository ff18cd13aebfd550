//! `ValueWriter`, and what `gc` makes of its objects. `readers/tests` holds it to the vectors of all three writers.

use riffle::ValueWriter;

use crate::support::command::run;
use crate::support::{Cloud, Item, TABLE, noise, s, text};

fn post(body: String) -> Item {
    Item::from([("pk".to_owned(), s("a")), ("sk".to_owned(), s("1")), ("body".to_owned(), s(body))])
}

async fn save(cloud: &Cloud, table: &str, seed: u64) {
    let writer = ValueWriter::new(&cloud.clients, table).await.unwrap().work_bucket("work");
    let item = writer.fit(post(noise(700_000, seed)), &[]).await.unwrap();
    cloud.dynamodb.put_item().table_name(table).set_item(Some(item)).send().await.unwrap();
}

#[tokio::test]
async fn gc_takes_only_the_old_orphans_of_the_very_table_that_it_is_given() {
    let cloud = Cloud::new().await;
    cloud.local.create_table("other", "pk:S,sk:S").await.unwrap();
    save(&cloud, "other", 1).await;
    save(&cloud, TABLE, 1).await;
    cloud.dynamodb.delete_table().table_name(TABLE).send().await.unwrap();
    cloud.local.create_table(TABLE, "pk:S,sk:S").await.unwrap();
    // The same content gets a new object each time.
    for _ in 0..2 {
        save(&cloud, TABLE, 2).await;
    }
    let young = run(&cloud, "gc --table things --work-bucket work --delete").await.stderr;
    assert!(young.contains("younger than --older-than: 1") && young.contains("not named with --table: 2"), "{young}");
    let collected = run(&cloud, "gc --table things --work-bucket work --delete --older-than 0s").await;
    assert_eq!((collected.stdout.lines().count(), cloud.keys("values/app/").await.len()), (1, 3));
    assert_eq!(text(&cloud.restored(TABLE).await[0], "body"), noise(700_000, 2));
}

#[tokio::test]
async fn an_item_that_cannot_fit_is_refused_and_stores_nothing() {
    let cloud = Cloud::new().await;
    let writer = ValueWriter::new(&cloud.clients, TABLE).await.unwrap();
    let without_bucket = writer.fit(post(noise(700_000, 1)), &[]).await.unwrap_err();
    assert!(without_bucket.to_string().contains("compression is not enough"), "{without_bucket}");
    let kept = writer.work_bucket("work").fit(post(noise(700_000, 1)), &["body"]).await.unwrap_err();
    assert!(matches!(kept, riffle::Error::Input(_)) && cloud.keys("values/").await.is_empty(), "{kept}");
}
