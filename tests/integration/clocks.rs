//! Holders whose clocks disagree.

use riffle::{Load, Source, Status};
use serde_json::Value;

use crate::support::proxy::{Fault, Proxy};
use crate::support::{Cloud, LEASE, quick_clients, rows, settings, until};

/// Makes the entries that pass look as if a process with a clock 30 seconds behind had saved them.
fn set_back(entry: &mut Value) {
    for pointer in ["/hold/until", "/worked_at", "/tally/settled_at"] {
        if let Some(time) = entry.pointer_mut(pointer).filter(|time| time.is_u64()) {
            *time = time.as_u64().unwrap().saturating_sub(30_000).into();
        }
    }
}

#[tokio::test]
async fn a_clock_that_is_ahead_takes_no_load_from_a_live_holder_and_cancel_waits_for_that() {
    let cloud = Cloud::new().await;
    let behind = Proxy::start(cloud.local.endpoint()).await;
    behind.inject(|call| match call.operation.starts_with("PUT /work/ledger/loads") {
        true => Fault::EditRequest(set_back),
        false => Fault::None,
    });
    let load = Load::new(Source::Path(cloud.file("a.csv", rows(5000))), settings("max_wcu = 100"));
    let clients = quick_clients(&behind).await;
    let holder = tokio::spawn(async move { load.run(&clients).await });
    until(|| behind.landed() > 0).await;
    let id = cloud.only_load().await;

    let resumed = cloud.run(Load::resume("work", &id).max_wcu(100_000.try_into().ok())).await;
    assert_eq!((resumed.status, resumed.attempts, cloud.proxy.landed()), (Status::Running, 1, 0));

    let cancelled = cloud.run(Load::cancel("work", &id)).await;
    tokio::time::sleep(LEASE).await;
    assert_eq!((cancelled.status, cancelled.records.written), (Status::Cancelled, behind.landed() as u64));
    assert_eq!(holder.await.unwrap().status, Status::Cancelled);
}
