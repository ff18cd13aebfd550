//! Errors of AWS that pass by themselves, and those that need a cure.

use std::collections::HashSet;

use riffle::{Load, Status};

use crate::support::command::run;
use crate::support::proxy::Fault;
use crate::support::{Cloud, rows, settings};

#[tokio::test]
async fn no_error_that_the_sdk_would_retry_ends_a_load() {
    let errors = [
        (400, "ExpiredToken"),
        (400, "ExpiredTokenException"),
        (400, "InvalidSignatureException"),
        (403, "RequestTimeTooSkewed"),
        (409, "OperationAborted"),
        (400, "KMS.ThrottlingException"),
        (400, "RequestTimeoutException"),
        (400, "LimitExceededException"),
        (400, "PriorRequestNotComplete"),
    ];
    let load_through =
        async |(status, code)| {
            let cloud = Cloud::new().await;
            let source = cloud.put("uploads", "a.csv", rows(3)).await;
            let mut tried = HashSet::new();
            cloud.proxy.inject(move |call| {
                if tried.insert(call.operation.clone()) { Fault::Error(status, code) } else { Fault::None }
            });
            let report = cloud.run(Load::new(source, settings(""))).await;
            assert_eq!((report.status, report.error, cloud.proxy.landed()), (Status::Loaded, None, 3), "{code}");
        };
    futures::future::join_all(errors.map(load_through)).await;
}

#[tokio::test]
async fn a_denial_is_retried_only_if_the_answers_date_shows_that_the_clock_is_off() {
    let cloud = Cloud::new().await;
    let long_ago = Fault::ErrorWith(400, "AccessDeniedException", ("date", "Mon, 01 Jan 2001 00:00:00 GMT"));
    for (denial, status) in [(Fault::Error(400, "AccessDeniedException"), Status::Failed), (long_ago, Status::Loaded)] {
        let mut denial = Some(denial);
        cloud.proxy.inject(move |call| denial.take_if(|_| !call.items.is_empty()).unwrap_or(Fault::None));
        assert_eq!(cloud.load("a.csv", rows(1), "").await.status, status);
    }
}

#[tokio::test]
async fn a_lasting_error_names_its_cure() {
    let cloud = Cloud::new().await;
    let source = cloud.put("uploads", "a.csv", rows(3)).await;
    let cases: [(fn() -> _, _); 4] = [
        (
            || Fault::ErrorWith(301, "PermanentRedirect", ("x-amz-bucket-region", "eu-west-1")),
            "s3://uploads/a.csv is in region eu-west-1; a load works in one region, which --region sets",
        ),
        (|| Fault::Error(403, "InvalidObjectState"), "s3://uploads/a.csv is archived; restore it"),
        (|| Fault::Error(400, "ExpiredToken"), "the AWS credentials have expired; sign in again"),
        (|| Fault::Error(403, "RequestTimeTooSkewed"), "check this machine's clock"),
    ];
    for (fault, message) in cases {
        cloud.proxy.inject(move |call| if call.operation.starts_with("GET /uploads") { fault() } else { Fault::None });
        let report = cloud.run(Load::new(source.clone(), settings(""))).await;
        assert!(report.retryable && report.error.as_ref().unwrap().contains(message), "{:?}", report.error);
    }
}

#[tokio::test]
async fn a_failed_load_says_how_to_go_on_even_if_the_ledger_cannot_be_read() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", rows(3));
    let mut has_expired = false;
    cloud.proxy.inject(move |call| {
        has_expired |= !call.items.is_empty();
        if has_expired { Fault::Error(400, "ExpiredToken") } else { Fault::None }
    });
    let failed = run(&cloud, "load a.csv --table things --work-bucket work").await;
    let id = cloud.only_load().await;
    assert_eq!(failed.stderr, format!("riffle: to go on: riffle resume {id} --work-bucket work\n"));
    assert!(run(&cloud, "load a.csv --table things").await.stderr.contains("load it again from the start"));
}

#[tokio::test]
async fn a_listed_object_with_no_size_fails_the_load_of_its_folder() {
    let cloud = Cloud::new().await;
    let listing = "<ListBucketResult><Contents><Key>in/a.csv</Key></Contents></ListBucketResult>";
    cloud.proxy.inject(|call| if call.operation == "GET /uploads/" { Fault::Answer(listing) } else { Fault::None });
    let ran = run(&cloud, "load s3://uploads/in/ --table things").await;
    let printed = ran.stdout + &ran.stderr;
    assert!(ran.status == 1 && printed.contains("gave an object with no key, size or time"), "{printed}");
}
