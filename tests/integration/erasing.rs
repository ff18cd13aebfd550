//! `riffle erase`

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use riffle::{Load, Status, ValueWriter};
use serde_json::{Value, json};

use crate::support::command::{Ran, riffle, run};
use crate::support::mirror::{Calls, MIRROR, catalogue, has_warning, is_write};
use crate::support::proxy::{Fault, denied, throttled};
use crate::support::{Cloud, Item, TABLE, ends, noise, prose, s, text, until};

const ERASE: &str = "erase keys.csv --table things --work-bucket work --json";
const OFFLOAD: &str = "offload = ['photo']";

fn erasure(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}{}", ran.stdout, ran.stderr))
}

/// The exit status, and each receipt's status and counts of items and objects.
async fn erase(cloud: &Cloud, keys: &str, flags: &str) -> (i32, Value) {
    cloud.file("keys.csv", format!("pk\n{}\n", keys.replace(' ', "\n")));
    let ran = run(cloud, format!("{ERASE} {flags}").trim_end()).await;
    let receipts = erasure(&ran)["receipts"].as_array().unwrap().clone();
    (ran.status, receipts.iter().map(|it| json!([it["status"], it["items"], it["objects"]])).collect())
}

/// Users a and b, each with an offloaded photo.
async fn two_users() -> Cloud {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", "pk,sk,photo\na,1,x\nb,1,y\n", OFFLOAD).await;
    cloud
}

async fn put(cloud: &Cloud, table: &str, item: Item) {
    cloud.dynamodb.put_item().table_name(table).set_item(Some(item)).send().await.unwrap();
}

/// The keys of the objects that these items point to.
fn objects_of<'a>(items: impl IntoIterator<Item = &'a Item>) -> BTreeSet<String> {
    let pointers = items.into_iter().flat_map(|item| item.values()).filter_map(|value| value.as_m().ok());
    pointers.filter_map(|it| Some(it.get("s3")?.as_s().ok()?.replace("s3://work/", ""))).collect()
}

#[tokio::test]
async fn fifty_of_5000_users_are_erased_whole_though_the_command_is_killed_midway() {
    let cloud = Cloud::new().await;
    let file = |header: &str, step: usize, row: &dyn Fn(usize) -> String| {
        (0..5000).step_by(step).fold(format!("{header}\n"), |file, id| file + &format!("USER#{id},{}\n", row(id)))
    };
    cloud.load("users.csv", file("pk,sk", 1, &|_| "profile".to_owned()), "").await;
    let posts = file("pk,sk,body,photo", 20, &|id| format!("post,{},{}", prose(2000), noise(100, id as u64)));
    let posts = cloud.load("posts.csv", posts, &format!("{OFFLOAD}\ncompress = ['body']")).await;
    let films = file("pk,sk,film", 850, &|id| format!("film,{}", noise(450_000, id as u64)));
    let films = cloud.load("films.csv", films, "oversize = 'split'").await;
    assert_eq!([posts.items.compressed, posts.items.offloaded, films.items.split], [250, 250, 6]);

    let is_erased = |item: &Item| text(item, "pk").ends_with("00") || text(item, "pk") == "USER#0";
    let (erased, others): (Vec<_>, Vec<_>) = cloud.stored(TABLE).await.into_iter().partition(is_erased);
    cloud.file("keys.csv", (0..5000).step_by(100).fold("id\n".to_owned(), |file, id| file + &format!("{id}\n")));
    let line = format!("{ERASE} --set pk=USER#{{id}}");

    let calls = Calls::watch(&cloud);
    let preview = erasure(&run(&cloud, &line).await);
    let sum =
        |name: &str| preview["receipts"].as_array().unwrap().iter().map(|it| it[name].as_u64().unwrap()).sum::<u64>();
    assert_eq!([sum("items"), sum("parts"), sum("objects")], [103, 6, 50]);
    assert_eq!((calls.writes(), calls.count("PUT "), calls.count("DELETE ")), (0, 0, 0));

    let deletes = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&deletes);
    cloud.proxy.inject(move |call| match is_write(call) && counted.fetch_add(1, Ordering::SeqCst) >= 30 {
        true => Fault::Hang,
        false => Fault::None,
    });
    let mut killed = riffle(&cloud, &format!("{line} --allow-deletes")).spawn().unwrap();
    until(|| deletes.load(Ordering::SeqCst) > 30 && cloud.proxy.landed() > 0).await;
    killed.kill().await.unwrap();
    cloud.proxy.behave();
    let halfway = cloud.stored(TABLE).await;
    assert!(halfway.iter().any(is_erased) && halfway.len() < erased.len() + others.len());
    let stored = BTreeSet::from_iter(cloud.keys("values/").await);
    assert!(stored.is_subset(&objects_of(&halfway)), "an object has lost its pointer");

    let ran = run(&cloud, &format!("{line} --allow-deletes")).await;
    let done = erasure(&ran);
    assert_eq!((ran.status, done["receipts"].as_array().unwrap().len(), &done["warnings"]), (0, 50, &json!([])));
    assert!(cloud.stored(TABLE).await == others);
    assert_eq!(BTreeSet::from_iter(cloud.keys("values/").await), objects_of(&others));
    let places = Vec::from_iter(done["may_remain"].as_array().unwrap().iter().map(|it| it["place"].clone()));
    assert_eq!(places, ["orphans", "undo data", "rejects", "uploads", "streams", "backups"]);
}

#[tokio::test]
async fn no_item_goes_while_its_object_cannot() {
    let cloud = two_users().await;
    for refused in ["DELETE /work/values/", "HEAD /work/values/"] {
        cloud.proxy.inject(move |call| if call.operation.starts_with(refused) { denied() } else { Fault::None });
        assert_eq!(erase(&cloud, "a", "--allow-deletes").await, (1, json!([])));
    }
    cloud.proxy.behave();
    let ran = run(&cloud, "erase keys.csv --table things --allow-deletes").await;
    assert!(ran.status == 1 && ran.stdout.contains("until you erase with --work-bucket work"), "{}", ran.stdout);
    assert_eq!((cloud.stored(TABLE).await.len(), cloud.keys("values/").await.len()), (2, 2));
}

#[tokio::test]
async fn an_object_of_another_key_or_table_stays() {
    let cloud = two_users().await;
    cloud.local.create_table("backup", "pk:S,sk:S").await.unwrap();
    let [a, b] = cloud.stored(TABLE).await.try_into().unwrap();
    put(&cloud, "backup", a.clone()).await;
    put(&cloud, TABLE, b.into_iter().chain([("pk".to_owned(), s("forger"))]).collect()).await;
    cloud.put("work", "values/by-hand", "no metadata").await;
    cloud.put_item(&[("pk", "forger"), ("sk", "2"), ("link", "s3://work/values/by-hand")]).await;
    cloud.put_item(&[("pk", "forger"), ("sk", "3"), ("link", "s3://absent/values/a")]).await;

    assert_eq!(erase(&cloud, "forger", "--allow-deletes").await, (0, json!([["erased", 3, 0]])));
    cloud.file("keys.csv", "pk\na\nb\n");
    let ran = run(&cloud, &format!("{ERASE} --allow-deletes --also-check backup --also-check things")).await;
    let address = format!("s3://work/{}", objects_of([&a]).pop_first().unwrap());
    assert_eq!(erasure(&ran)["receipts"][0]["kept_objects"], json!({address: "table backup points to it"}));
    assert!(ran.stdout.contains("as their receipts say: 1") && ran.stdout.contains("work --also-check backup"));
    assert_eq!((cloud.stored(TABLE).await.len(), cloud.keys("values/").await.len()), (0, 2));

    let ran = run(&cloud, "erase keys.csv --table backup --work-bucket work --allow-deletes").await;
    assert!(ran.stdout.contains("it was stored for another table or key"), "{}", ran.stdout);
    assert_eq!(cloud.keys("values/").await.len(), 2);
}

#[tokio::test]
async fn a_value_that_an_application_saves_meanwhile_goes_too() {
    let cloud = two_users().await;
    let writer = ValueWriter::new(&cloud.clients, TABLE).await.unwrap().work_bucket("work");
    let item = [("pk", "a".to_owned()), ("sk", "1".to_owned()), ("photo", noise(700_000, 1))];
    let item = writer.fit(item.map(|(name, value)| (name.to_owned(), s(value))).into(), &[]).await.unwrap();
    let save = cloud.dynamodb.put_item().table_name(TABLE).set_item(Some(item)).send();
    let save = save.map(|saved| drop(saved.unwrap())).shared();
    cloud.proxy.inject(move |call| if is_write(call) { Fault::After(save.clone().boxed()) } else { Fault::None });
    assert_eq!(erase(&cloud, "a", "--allow-deletes").await, (0, json!([["erased", 1, 2]])));
    assert_eq!(BTreeSet::from_iter(cloud.keys("values/").await), objects_of(&cloud.stored(TABLE).await));
}

#[tokio::test]
async fn a_key_that_is_written_again_and_again_is_not_called_erased() {
    let cloud = two_users().await;
    let dynamodb = cloud.dynamodb.clone();
    let mut visits = 0;
    cloud.proxy.inject(move |call| {
        visits += 1;
        let put = dynamodb.put_item().table_name(TABLE).item("pk", s("a")).item("sk", s(visits.to_string()));
        if is_write(call) { Fault::After(put.send().map(drop).boxed()) } else { Fault::None }
    });
    let (status, receipts) = erase(&cloud, "a", "--allow-deletes").await;
    assert_eq!((status, &receipts[0][0]), (1, &json!("not_erased")));
}

#[tokio::test]
async fn a_rule_builds_the_keys_but_neither_filters_them_nor_allows_the_deletes() {
    let cloud = Cloud::with_key("pk:N,sk:S").await;
    let rule = "allow_deletes = true\nwhere = 'paid'\nrename = { id = 'pk' }\nset = { sk = 'ORDER#{day}' }\ntype = { total = 'N' }";
    cloud.load("a.csv", "id,day,total,paid\n7,mo,1,true\n7,tu,2,true\n8,mo,3,true\n", rule).await;
    cloud.file("rules.toml", format!("[[rule]]\n{rule}"));
    cloud.file("ids.csv", "id,total\n007,none\n9,\nten,\n");
    let line = "erase ids.csv --table things --work-bucket work --config rules.toml";
    let preview = run(&cloud, line).await;
    let title = "Would erase 1 key from things, 1 not found, 1 rejected; nothing was deleted";
    assert_eq!((preview.status, preview.stdout.lines().next(), cloud.stored(TABLE).await.len()), (3, Some(title), 3));
    assert_eq!(run(&cloud, &format!("{line} --allow-deletes --scope true")).await.status, 2);
    assert_eq!(run(&cloud, &format!("{line} --allow-deletes")).await.status, 3);
    assert_eq!(Vec::from_iter(cloud.stored(TABLE).await.iter().map(|item| text(item, "pk"))), ["8"]);

    cloud.file("rules.toml", "[[rule]]\n[[rule.item]]\nset.pk = '{id}'\n[[rule.item]]\nset.pk = '{total}'");
    assert!(run(&cloud, line).await.stderr.contains("build \"pk\" in several ways"));
}

#[tokio::test]
async fn a_list_that_may_have_missed_its_keys_says_so() {
    let cloud = two_users().await;
    for (list, warning) in [("pk\n", "has no keys"), ("pk\nc\n", "no key of the list"), ("pk\na\nb \n", "has a space")]
    {
        cloud.file("keys.csv", list);
        let warnings = erasure(&run(&cloud, ERASE).await)["warnings"].to_string();
        assert!(warnings.contains(warning), "{warnings}");
    }
    cloud.file("rules.toml", "[[rule]]\nmatch = 'old*'\nignore = true");
    cloud.file("old.csv", "pk\nb\n");
    assert_eq!(run(&cloud, &format!("{ERASE} old.csv --config rules.toml")).await.status, 2);

    cloud.put_item(&[("pk", "55"), ("sk", "1")]).await;
    cloud.file("ids.jsonl", r#"{"id": 55}"#);
    let typed = run(&cloud, "erase ids.jsonl --table things --rename id=pk --type pk=S").await.stdout;
    assert!(typed.starts_with("Would erase 1 key"), "{typed}");
}

#[tokio::test]
async fn an_undo_brings_back_no_erased_key_unless_its_load_came_after_the_erasure() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..4, |_| 1), "").await;
    let mirror = cloud.load("b.csv", catalogue(2..4, |_| 2), MIRROR).await;
    let expected = json!([["not_found", 0, 0], ["erased", 1, 0]]);
    assert_eq!(erase(&cloud, "p0 p2", "--allow-deletes").await, (0, expected));
    let undone = cloud.undo(&mirror).await;
    assert!(ends(&undone) == [2, 0, 2, 0] && has_warning(&undone, "riffle erase"), "{undone:?}");
    assert_eq!(Vec::from_iter(cloud.prices().await.into_keys()), ["p1", "p3"]);

    cloud.put_item(&[("pk", "p0"), ("sk", "item"), ("price", "5")]).await;
    let later = cloud.load("c.csv", catalogue([1, 3], |_| 1), MIRROR).await;
    cloud.undo(&later).await;
    assert_eq!(cloud.prices().await["p0"], "5");
}

#[tokio::test]
async fn an_undo_that_runs_holds_up_an_erasure_and_one_that_resumes_heeds_it() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..3, |_| 1), "").await;
    let mirror = cloud.load("b.csv", catalogue(2..3, |_| 1), MIRROR).await;
    let tries = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&tries);
    cloud.proxy.inject(move |call| {
        counted.fetch_add(is_write(call).into(), Ordering::SeqCst);
        if is_write(call) { throttled() } else { Fault::None }
    });
    let undo = Load::undo("work", &mirror.id);
    let stop = undo.stopper();
    let (stopped, ()) = tokio::join!(cloud.run(undo), async {
        until(|| tries.load(Ordering::SeqCst) > 0).await;
        cloud.file("keys.csv", "pk\np0\n");
        let refused = erasure(&run(&cloud, &format!("{ERASE} --allow-deletes")).await);
        assert_eq!(refused["code"], "ledger_conflict");
        stop();
    });
    cloud.proxy.behave();
    assert_eq!(erase(&cloud, "p0", "--allow-deletes").await.0, 0);
    assert_eq!(cloud.run(Load::resume("work", &stopped.id)).await.status, Status::Loaded);
    assert_eq!(Vec::from_iter(cloud.prices().await.into_keys()), ["p1", "p2"]);
}
