//! The `riffle-lambda` binary, under a stand-in for Lambda's runtime API.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use http_body_util::BodyExt;
use hyper::Response;
use serde_json::{Value, json};

use crate::support::proxy::{Fault, serve, whole};
use crate::support::{Cloud, TABLE, rows};

struct Invoked {
    /// `response` or `error`.
    outcome: String,
    body: Value,
    logs: Vec<Value>,
}

async fn invoke(cloud: &Cloud, event: &Value, variables: &[(&str, &str)]) -> Invoked {
    let event = Arc::new(Mutex::new(Some(event.to_string())));
    let (answers, mut answered) = tokio::sync::mpsc::channel(1);
    let api = serve(move |request| {
        let event = event.lock().unwrap().take();
        let answers = answers.clone();
        async move {
            if let Some(event) = event {
                let deadline = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 + 300_000;
                let response = Response::builder().header("lambda-runtime-aws-request-id", "1");
                return Ok(response.header("lambda-runtime-deadline-ms", deadline).body(whole(event)).unwrap());
            }
            let outcome = request.uri().path().rsplit('/').next().unwrap().to_owned();
            answers.send((outcome, request.into_body().collect().await.unwrap().to_bytes())).await.unwrap();
            std::future::pending().await
        }
    })
    .await;
    let mut command = cloud.command(env!("CARGO_BIN_EXE_riffle-lambda"));
    command.stdout(Stdio::piped()).envs([
        ("AWS_LAMBDA_RUNTIME_API", api.as_str()),
        ("AWS_LAMBDA_FUNCTION_NAME", "loader"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "1024"),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
        ("AWS_LAMBDA_LOG_LEVEL", "TRACE"),
        ("RIFFLE_TABLE", TABLE),
        ("RIFFLE_WORK_BUCKET", "work"),
    ]);
    let mut process = command.envs(variables.iter().copied()).spawn().unwrap();
    let (outcome, body) = tokio::select! {
        answer = answered.recv() => answer.unwrap(),
        status = process.wait() => panic!("the function ended: {status:?}"),
    };
    process.start_kill().unwrap();
    let logs = String::from_utf8(process.wait_with_output().await.unwrap().stdout).unwrap();
    let logs = logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    Invoked { outcome, body: serde_json::from_slice(&body).unwrap(), logs }
}

fn statuses(invoked: &Invoked) -> Vec<&str> {
    invoked.body["loads"].as_array().unwrap().iter().map(|report| report["status"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn every_record_of_an_event_is_handled_and_no_value_is_logged() {
    let mut cloud = Cloud::new().await;
    let mut records = Vec::new();
    for (key, content) in [
        ("in/a b+é.csv", "pk,sk\nsecret,1\n,secret\n"),
        ("in/", ""),
        ("bad.json", "[\"secret\""),
        ("b.csv", "pk,sk\nb,2\n"),
    ] {
        records.push(cloud.upload(key, content).await["Records"][0].clone());
    }
    let invoked = invoke(&cloud, &json!({"Records": records}), &[]).await;
    assert_eq!(
        (invoked.outcome.as_str(), statuses(&invoked)),
        ("response", vec!["loaded_with_rejects", "ignored", "failed", "loaded"])
    );
    let report = &invoked.body["loads"][0];
    assert_eq!(report["source"], "s3://uploads/in/a b+é.csv");
    let stored = cloud.object(&format!("s3://work/loads/{}/report.json", report["id"].as_str().unwrap())).await;
    assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap(), *report);

    let metrics = invoked.logs.iter().filter(|line| line.get("_aws").is_some());
    let metrics: Value = metrics.map(|line| json!([line["Records"], line["Rejects"], line["FailedLoads"]])).collect();
    assert_eq!(metrics, json!([[2, 1, 0], [1, 1, 1], [1, 0, 0]]));
    assert!(invoked.logs.iter().any(|line| line["level"] == "ERROR" && line["timestamp"].is_string()));
    assert!(!json!(invoked.logs).to_string().contains("secret"));
}

#[tokio::test]
async fn a_repeated_event_emits_no_metrics() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(1)).await;
    for (status, metrics) in [("loaded", 1), ("ignored", 0)] {
        let invoked = invoke(&cloud, &event, &[]).await;
        assert_eq!(statuses(&invoked), [status]);
        assert_eq!(invoked.logs.iter().filter(|line| line.get("_aws").is_some()).count(), metrics);
    }
}

#[tokio::test]
async fn a_failure_that_a_retry_may_cure_is_a_lambda_error() {
    let mut cloud = Cloud::new().await;
    let event = cloud.upload("a.csv", rows(1)).await;
    cloud.proxy.inject(|call| {
        if call.operation.starts_with("GET /uploads") { Fault::Error(403, "AccessDenied") } else { Fault::None }
    });
    let invoked = invoke(&cloud, &event, &[]).await;
    assert_eq!((invoked.outcome.as_str(), &invoked.body["errorType"]), ("error", &json!("Riffle.LoadFailed")));
    assert!(invoked.body["errorMessage"].as_str().unwrap().contains("s3:GetObject on s3://uploads/a.csv"));
}

#[tokio::test]
async fn rules_choose_the_table_and_settings_by_key() {
    let mut cloud = Cloud::new().await;
    cloud.local.create_table("posts", "id:N").await.unwrap();
    let rules = "[[rule]]\nmatch = 'posts/*'\ntable = 'posts'\noffload = ['body']";
    cloud.put("work", "rules.toml", rules).await;
    let event = cloud.upload("posts/a.csv", "id,body\n1,hello\n").await;
    let invoked = invoke(&cloud, &event, &[("RIFFLE_CONFIG", "s3://work/rules.toml")]).await;
    assert_eq!(statuses(&invoked), ["loaded"]);
    assert!(cloud.stored("posts").await[0]["body"].is_m());

    let refused = invoke(&cloud, &event, &[("RIFFLE_CONFIG", "s3://uploads/rules.toml")]).await;
    assert!(refused.body["errorMessage"].as_str().unwrap().contains("an uploader could change them"));
    let looping = invoke(&cloud, &event, &[("RIFFLE_WORK_BUCKET", "uploads")]).await;
    assert_eq!(looping.body["loads"][0]["error"], "the work bucket must not be the upload bucket");
}

#[tokio::test]
async fn each_sample_event_loads_its_sample_file() {
    let cloud = Cloud::new().await;
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    for name in ["messages.csv", "posts.jsonl", "catalogue.json"] {
        cloud.put("uploads", name, std::fs::read(root.join("samples").join(name)).unwrap()).await;
        let event = std::fs::read(root.join("events").join(name).with_extension("json")).unwrap();
        assert_eq!(statuses(&invoke(&cloud, &serde_json::from_slice(&event).unwrap(), &[]).await), ["loaded"]);
    }
    assert_eq!(cloud.stored(TABLE).await.len(), 18);
}
