//! A table that is named by its ARN.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::exports::{Export, item};
use crate::support::command::run;
use crate::support::proxy::{Call, Fault};
use crate::support::{Cloud, TABLE};

const ARN: &str = "arn:aws:dynamodb:us-east-1:111122223333:table/things";

/// The embedded table knows only its name.
fn resolve_arn(call: &Call) -> Fault {
    let by_name =
        |request: &mut Value| *request = serde_json::from_str(&request.to_string().replace(ARN, TABLE)).unwrap();
    if call.operation.contains(' ') { Fault::None } else { Fault::EditRequest(by_name) }
}

#[tokio::test]
async fn the_arn_and_the_name_share_the_ceiling_and_the_order_of_exports() {
    let mut cloud = Cloud::new().await;
    let folders = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = Arc::clone(&folders);
    cloud.proxy.inject(move |call| {
        let marker = call.operation.strip_prefix("PUT /work/ledger/active/");
        seen.lock().unwrap().extend(marker.and_then(|marker| marker.split('/').next()).map(str::to_owned));
        resolve_arn(call)
    });
    Export::new(None, 2, &[vec![item("a")]]).load(&mut cloud, "").await;
    let older = Export::new(None, 1, &[vec![item("b")]]).load(&mut cloud, &format!("table = '{ARN}'")).await;
    assert_eq!(older.code.as_deref(), Some("export_out_of_order"));
    assert_eq!(folders.lock().unwrap().len(), 1, "loads share the ceiling with those whose markers lie beside theirs");
}

#[tokio::test]
async fn the_order_that_an_earlier_release_kept_under_the_arn_still_holds() {
    let mut cloud = Cloud::new().await;
    cloud.proxy.inject(resolve_arn);
    let id = cloud.dynamodb.describe_table().table_name(TABLE).send().await.unwrap().table.unwrap().table_id;
    let name = Sha256::digest(json!([ARN, id, "arn:aws:dynamodb:us-east-1:1:table/source"]).to_string());
    let applied = json!({"version": 1, "begun": 1_900_000_000_000u64, "done": null});
    cloud.put("work", &format!("ledger/exports/{}.json", hex::encode(&name[..16])), applied.to_string()).await;
    let older = Export::new(None, 1, &[vec![item("b")]]).load(&mut cloud, &format!("table = '{ARN}'")).await;
    assert_eq!(older.code.as_deref(), Some("export_out_of_order"));
}

#[tokio::test]
async fn gc_collects_by_the_name_what_was_loaded_by_the_arn() {
    let cloud = Cloud::new().await;
    cloud.proxy.inject(resolve_arn);
    for value in ["old", "new"] {
        cloud.load("a.csv", format!("pk,sk,v\na,b,{value}\n"), &format!("table = '{ARN}'\noffload = ['v']")).await;
    }
    run(&cloud, "gc --table things --work-bucket work --older-than 0s --delete").await;
    assert_eq!((cloud.keys("values/").await.len(), cloud.restored(TABLE).await.len()), (1, 1));
}
