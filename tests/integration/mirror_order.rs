//! Monday never undoes Tuesday.

use std::time::Duration;

use futures::FutureExt;
use riffle::{Load, Source, Status};

use crate::support::mirror::{MIRROR, catalogue, changes, has_warning, is_write};
use crate::support::proxy::{Fault, denied};
use crate::support::{Cloud, answer, settings};

async fn has_only_price(cloud: &Cloud, price: &str, count: usize) -> bool {
    let prices = cloud.prices().await;
    prices.len() == count && prices.values().all(|it| it == price)
}

#[tokio::test]
async fn an_upload_whose_event_comes_after_a_later_ones_is_refused() {
    let mut cloud = Cloud::new().await;
    let monday = cloud.upload("z-monday.csv", catalogue(0..5, |_| 1)).await;
    // S3 gives an upload's time in whole seconds.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let tuesday = cloud.upload("a-tuesday.csv", catalogue(0..4, |_| 2)).await;
    let function = cloud.function(MIRROR);
    assert_eq!(answer(&function, &tuesday, 60.0).await.report.status, Status::Loaded);
    let late = answer(&function, &monday, 60.0).await;
    assert_eq!((late.report.code.as_deref(), late.needs_retry), (Some("mirror_out_of_order"), false));
    assert_eq!(cloud.run(Load::resume("work", &late.report.id)).await.status, Status::Failed);
    assert!(has_only_price(&cloud, "2", 4).await);

    // A person can still go back, with a new load.
    assert_eq!(
        cloud.run(Load::new("s3://uploads/z-monday.csv".parse().unwrap(), settings(MIRROR))).await.status,
        Status::Loaded
    );
    assert!(has_only_price(&cloud, "1", 5).await);
}

#[tokio::test]
async fn a_stopped_mirror_can_be_resumed_until_a_later_one_of_its_scope_has_written() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", catalogue(0..30, |_| 0), "").await;
    let stop = async |name| {
        cloud.proxy.inject(|call| if is_write(call) { denied() } else { Fault::None });
        let report = cloud.load(name, catalogue(0..29, |_| 1), MIRROR).await;
        cloud.proxy.behave();
        Load::resume("work", &report.id)
    };
    let monday = stop("monday.csv").await;
    assert_eq!(cloud.load("b.csv", catalogue(0..2, |_| 2), MIRROR).await.code.as_deref(), Some("brake_tripped"));
    let other_scope = MIRROR.replace("'p'", "'user'");
    assert_eq!(cloud.load("c.csv", "pk,sk,price\nuser,a,1\n", &other_scope).await.status, Status::Loaded);
    assert_eq!(cloud.run(monday).await.status, Status::Loaded);
    assert!(has_only_price(&cloud, "1", 30).await);

    cloud.load("a.csv", catalogue(0..30, |_| 0) + "user,a,2\n", "").await;
    let monday = stop("monday.csv").await;
    cloud.load("tuesday.csv", catalogue(0..30, |_| 2), MIRROR).await;
    assert_eq!(cloud.run(monday).await.code.as_deref(), Some("mirror_out_of_order"));
    assert!(has_only_price(&cloud, "2", 31).await);
}

#[tokio::test]
async fn a_mirror_waits_for_the_one_that_is_running() {
    let cloud = Cloud::new().await;
    let load =
        |name, price| Load::new(Source::Path(cloud.file(name, catalogue(0..6 - price, |_| price))), settings(MIRROR));
    let (is_writing, writes) = futures::channel::oneshot::channel();
    let (release, released) = futures::channel::oneshot::channel::<()>();
    let mut held = Some(async move { is_writing.send(()).map(|()| released).unwrap().await.unwrap() }.boxed());
    let mut release = Some(release);
    cloud.proxy.inject(move |call| {
        let says_it_waits = String::from_utf8_lossy(&call.body).contains("had to wait");
        if let Some(release) = release.take_if(|_| says_it_waits) {
            release.send(()).unwrap();
        }
        held.take_if(|_| is_write(call)).map_or(Fault::None, Fault::After)
    });
    let (monday, tuesday) =
        tokio::join!(cloud.run(load("monday.csv", 1)), writes.then(|_| cloud.run(load("tuesday.csv", 2))));
    assert_eq!((changes(&monday), changes(&tuesday)), ([5, 0, 0, 0], [0, 4, 0, 1]));
    assert!(has_warning(&tuesday, &monday.id) && has_only_price(&cloud, "2", 4).await);
}

#[tokio::test]
async fn a_file_that_is_copied_onto_itself_does_not_mirror_again() {
    let mut cloud = Cloud::new().await;
    let function = cloud.function(MIRROR);
    for (name, price) in [("monday.csv", 1), ("tuesday.csv", 2)] {
        let event = cloud.upload(name, catalogue(0..4, |_| price)).await;
        assert_eq!(answer(&function, &event, 60.0).await.report.status, Status::Loaded);
    }
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let mut copy = cloud.upload("monday.csv", catalogue(0..4, |_| 1)).await;
    copy["Records"][0]["eventName"] = "ObjectCreated:Copy".into();
    let report = answer(&function, &copy, 60.0).await.report;
    assert!(report.status == Status::Ignored && has_warning(&report, "copied onto itself"), "{report:?}");

    // Under KMS a new file of the same length would look the same, so that must not pass in silence.
    cloud.proxy.inject(|_| Fault::Header("x-amz-server-side-encryption", "aws:kms"));
    assert_eq!(answer(&function, &copy, 60.0).await.report.code.as_deref(), Some("mirror_out_of_order"));
    assert!(has_only_price(&cloud, "2", 4).await);
}
