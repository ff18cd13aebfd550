//! A key that takes many writes, and a stop in the middle of them.

use riffle::{Load, Source, Status};
use serde_json::json;

use crate::support::proxy::{Fault, Proxy, throttled};
use crate::support::{Cloud, LEASE, TABLE, answer, counts, quick_clients, settings, text, until};

/// The first condition fails, and would hold if it were tried again after the second.
fn conditions() -> String {
    let line = |value: &str, condition: &str| {
        let item = json!({"pk": {"S": "a"}, "sk": {"S": "b"}, "v": {"S": value}});
        json!({"Item": item, "ConditionExpression": condition}).to_string() + "\n"
    };
    let absent = "attribute_not_exists(pk)";
    line("too early", "attribute_exists(pk)") + &line("right", absent) + &line("too late", absent).repeat(8)
}

#[tokio::test]
async fn a_resume_goes_on_inside_a_keys_conditional_writes() {
    for is_crash in [false, true] {
        let cloud = Cloud::new().await;
        let load = Load::new(Source::Path(cloud.file("a.json", conditions())), settings(""));
        let stop = load.stopper();
        cloud.proxy.allow(4, throttled);
        let mut running = Box::pin(load.run(&cloud.clients));
        tokio::select! {
            report = &mut running => panic!("{report:?}"),
            () = until(|| cloud.proxy.landed() == 4) => stop(),
        }
        if is_crash {
            drop(running)
        } else {
            assert_eq!(running.await.status, Status::Cancelled)
        }

        cloud.proxy.behave();
        let report = cloud.run(Load::resume("work", &cloud.only_load().await)).await;
        assert_eq!(text(&cloud.stored(TABLE).await[0], "v"), "right");
        assert_eq!((counts(&report), report.records.skipped), ([10, 1, 0, 0, 0], 9));
        assert!(cloud.proxy.landed() <= 10 + usize::from(is_crash));
    }
}

#[tokio::test]
async fn a_cancel_from_afar_gets_through_between_the_saves_of_conditional_writes() {
    let cloud = Cloud::new().await;
    let afar = Proxy::start(cloud.local.endpoint()).await;
    afar.inject(|call| match call.operation.starts_with("PUT") {
        true => Fault::After(Box::pin(tokio::time::sleep(LEASE / 20))),
        false => Fault::None,
    });
    let clients = quick_clients(&afar).await;
    let cancelling = async {
        until(|| cloud.proxy.landed() > 0).await;
        Load::cancel("work", &cloud.only_load().await).run(&clients).await
    };
    let (report, _) = tokio::join!(cloud.load("a.json", conditions().repeat(200), ""), cancelling);
    assert_eq!(report.status, Status::Cancelled);
}

#[tokio::test]
async fn a_list_that_outlasts_every_invocation_is_written_once_and_ends() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.json", json!({"pk": "a", "sk": "b", "list": vec![1; 250]}).to_string()).await;
    let function = cloud.function("split_list = 'list'");
    for _ in 0..4 {
        cloud.proxy.allow(50, throttled);
        assert_eq!(answer(&function, &event, 1.5).await.report.status, Status::Running);
    }
    cloud.proxy.behave();
    let report = answer(&function, &event, 60.0).await.report;
    assert_eq!((report.status, report.items.written), (Status::Loaded, 251));
    assert_eq!((cloud.proxy.landed(), cloud.stored(TABLE).await.len()), (251, 251));
}

#[tokio::test]
async fn a_key_whose_records_outgrow_the_memory_is_not_written_before_the_files_end() {
    let cloud = Cloud::new().await;
    let value = "x".repeat(300_000);
    let file = (0..130).fold("pk,sk,row,v\n".to_owned(), |file, row| file + &format!("a,b,{row},{value}\n"));
    let failed = cloud.load("a.csv", file.clone() + "a,b,\"never closed", "memory = '1MiB'").await;
    assert_eq!((failed.code.as_deref(), cloud.proxy.landed()), (Some("malformed_file"), 0));

    let loaded = cloud.load("a.csv", file, "memory = '1MiB'").await;
    assert!(loaded.warnings[0].contains("one key has more records than fit in --memory"), "{:?}", loaded.warnings);
    assert_eq!((loaded.status, text(&cloud.stored(TABLE).await[0], "row")), (Status::Loaded, "129"));
}
