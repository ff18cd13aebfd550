//! How the `riffle` binary behaves in a shell.

use std::process::Stdio;
use std::sync::{Arc, Mutex};

use crate::support::command::{Ran, riffle, run};
use crate::support::proxy::Fault;
use crate::support::{Cloud, rows};

#[tokio::test]
async fn flags_choose_the_endpoint_the_region_and_the_profiles_credentials() {
    let cloud = Cloud::new().await;
    let signature = Arc::new(Mutex::new(String::new()));
    let seen = Arc::clone(&signature);
    cloud.proxy.inject(move |call| {
        *seen.lock().unwrap() = call.headers["authorization"].to_str().unwrap().to_owned();
        Fault::None
    });
    let config = cloud
        .file("config", "[profile other]\nregion = eu-west-3\naws_access_key_id = OTHER\naws_secret_access_key = x\n");
    for (flags, status, signed) in [
        ("--profile other", 0, ["=OTHER/", "/eu-west-3/"]),
        ("--region sa-east-1", 0, ["=dummy/", "/sa-east-1/"]),
        ("--profile absent --region us-west-1", 1, ["", ""]),
        ("", 2, ["", ""]),
    ] {
        let mut command =
            riffle(&cloud, &format!("export --table things --endpoint-url {} {flags}", cloud.proxy.endpoint));
        command.env("AWS_ENDPOINT_URL", "http://127.0.0.1:1").env_remove("AWS_REGION").env("AWS_CONFIG_FILE", &config);
        let ran = Ran::from(command.output().await.unwrap());
        let signature = std::mem::take(&mut *signature.lock().unwrap());
        assert!(ran.status == status && signed.iter().all(|it| signature.contains(it)), "{flags}: {}", ran.stderr);
        assert_eq!(ran.stderr.contains("no AWS credentials were found"), status == 1);
    }
}

#[tokio::test]
async fn a_closed_pipe_ends_any_output_quietly() {
    let cloud = Cloud::new().await;
    cloud.load("a.csv", rows(50), "").await;
    for line in
        ["export --table things", "status --work-bucket work", "plan a.csv --table things", "completions zsh", "--help"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::from(
            riffle(&cloud, line).stdout(Stdio::from(writer)).spawn().unwrap().wait_with_output().await.unwrap(),
        );
        assert_eq!((ran.status, ran.stderr.as_str()), (0, ""), "{line}");
    }
}

#[tokio::test]
async fn no_color_is_heeded_and_completions_know_the_flags() {
    let cloud = Cloud::new().await;
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        let output = riffle(&cloud, "--help").env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().await;
        assert_eq!(output.unwrap().stdout.contains(&0x1b), is_coloured);
    }
    assert!(run(&cloud, "completions bash").await.stdout.contains("--version-attribute"));
    assert_eq!(run(&cloud, "--version").await.stdout, format!("riffle {}\n", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn no_command_lets_a_file_drive_the_terminal() {
    let cloud = Cloud::new().await;
    let name = "\u{1b}[2J\u{9b}.json";
    let record = serde_json::json!({"pk": "a", "sk": "b", name: name});
    cloud
        .file(name, format!("{record}\n{}", record.to_string().replace("\"b\"", "1e999").replace("sk", "\\u001b[31m")));
    let load = format!("load {name} --table things --work-bucket work");
    let plan = format!("plan {name} --table things");
    for line in [
        &load,
        &format!("{load} --json"),
        &plan,
        "status --work-bucket work",
        "get --table things a b",
        "export --table things",
    ] {
        let shown = run(&cloud, line).await.stdout;
        assert!(shown.contains("[2J") && !shown.contains(|it: char| it.is_control() && it != '\n'), "{shown:?}");
    }
    let exported = run(&cloud, "export --table things").await.stdout;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&exported).unwrap(), record);
}

#[tokio::test]
async fn a_hint_keeps_the_flags_that_chose_the_account_and_a_missing_bucket_is_named() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", rows(1));
    let hint = run(&cloud, "load a.csv --table absent --work-bucket work --region eu-west-1").await.stderr;
    assert!(hint.ends_with("--work-bucket work --region eu-west-1\n"), "{hint}");
    assert!(run(&cloud, "status --work-bucket wrok").await.stderr.contains("bucket wrok does not exist"));
}
