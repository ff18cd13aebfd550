//! `make demo`: starts `riffle local`, uploads three files, mirrors two nights, and shows what became of them.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::{Child, Command, Stdio};

use aws_sdk_dynamodb::types::AttributeValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let riffle = std::env::args().nth(1).ok_or("usage: demo PATH_TO_RIFFLE")?;
    let mut command = Command::new(&riffle);
    let mut server =
        Server(command.args(["local", "--port", "0", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?);
    let mut reports = BufReader::new(server.0.stdout.take().ok_or("no output")?).lines();
    let greeting =
        BufReader::new(server.0.stderr.as_mut().ok_or("no output")?).lines().next().ok_or("no greeting")??;
    let endpoint = greeting.split([' ', ',']).find(|word| word.starts_with("http://")).ok_or(greeting.as_str())?;
    println!("riffle local is serving S3 and DynamoDB at {endpoint}");

    let config = riffle::local::sdk_config(endpoint).await;
    let s3 = aws_sdk_s3::Client::from_conf(aws_sdk_s3::config::Builder::from(&config).force_path_style(true).build());
    for (name, what, content) in files() {
        println!("\nUploading s3://uploads/{name}: {what}");
        s3.put_object().bucket("uploads").key(name).body(content.into_bytes().into()).send().await?;
        let report: riffle::Report = serde_json::from_str(&reports.next().ok_or("riffle local has stopped")??)?;
        if report.status != riffle::Status::Loaded {
            return Err(format!("{report:?}").into());
        }
        println!("  report   s3://work/loads/{}/report.json, {} write units", report.id, report.write_units);
        println!(
            "  records  {}\n  items    {}",
            serde_json::to_string(&report.records)?,
            serde_json::to_string(&report.items)?
        );
    }

    let dynamodb = aws_sdk_dynamodb::Client::new(&config);
    let restorer = riffle::Restorer::new(&riffle::Clients::new(&config), "riffle").await?.allow_bucket("work");
    for (pk, sk) in [("user#ada", "2026-03-01T09:00:00Z"), ("thread#limits", "post#2"), ("product#poster", "details")] {
        let text = |text: &str| AttributeValue::S(text.to_owned());
        let found = dynamodb.get_item().table_name("riffle").key("pk", text(pk)).key("sk", text(sk)).send().await?;
        let stored = found.item.ok_or("an item is missing")?;
        let restored = restorer.restore(stored.clone()).await?;
        println!("\nThe stored item {pk} {sk}");
        for (name, value) in stored.iter().collect::<std::collections::BTreeMap<_, _>>() {
            println!("  {name:<8} {}", describe(value));
            if let Some(original) = restored.get(name).filter(|original| *original != value) {
                println!("  {:<8} which reads back as {}", "", describe(original));
            }
        }
    }
    mirror_two_nights(&riffle, endpoint)?;
    println!("\nTo try files of your own, run: {riffle} local");
    Ok(())
}

/// Keeps the table's prices equal to a nightly file, past a cut one, and takes the second night back.
fn mirror_two_nights(riffle: &str, endpoint: &str) -> Result<()> {
    const SCOPE: &str = "begins_with(pk, 'price#')";
    let folder = tempfile::tempdir()?;
    let night = |name: &str, products: Range<u32>, price: fn(u32) -> u32| {
        let rows: String = products.map(|product| format!("price#{product},eur,{}\n", price(product))).collect();
        std::fs::write(folder.path().join(name), format!("pk,sk,cents\n{rows}"))
    };
    night("monday.csv", 0..2000, |_| 900)?;
    night("tuesday.csv", 5..2002, |product| if product % 100 == 0 { 950 } else { 900 })?;
    night("cut.csv", 5..1000, |_| 900)?;

    let run = |what: &str, arguments: &[&str], exit_status: i32| -> Result<String> {
        let words =
            arguments.iter().map(|word| if word.contains(' ') { format!("{word:?}") } else { (*word).to_owned() });
        println!("\n{what}\n$ riffle {}", Vec::from_iter(words).join(" "));
        let mut command = Command::new(std::path::absolute(riffle)?);
        command.args(arguments).current_dir(folder.path()).env_clear();
        command.envs([("AWS_ENDPOINT_URL", endpoint), ("AWS_REGION", "us-east-1"), ("RIFFLE_WORK_BUCKET", "work")]);
        command.envs([("AWS_ACCESS_KEY_ID", "local"), ("AWS_SECRET_ACCESS_KEY", "local")]);
        let output = command.env("AWS_EC2_METADATA_DISABLED", "true").output()?;
        let printed = String::from_utf8(output.stdout)?;
        print!("{printed}{}", String::from_utf8(output.stderr)?);
        if output.status.code() == Some(exit_status) { Ok(printed) } else { Err(output.status.to_string().into()) }
    };
    let mirror = |file| ["load", file, "--table", "riffle", "--scope", SCOPE, "--delete-missing", "--allow-deletes"];
    let diff = |file| ["diff", file, "--table", "riffle", "--scope", SCOPE];
    run("The first night fills the table.", &mirror("monday.csv"), 0)?;
    let second =
        run("The second night writes only what differs, and deletes what is gone.", &mirror("tuesday.csv"), 0)?;
    run("A file that was cut in half trips a brake.", &mirror("cut.csv"), 1)?;
    run("The table still equals the second night.", &diff("tuesday.csv"), 0)?;
    let (_, undo) = second.split_once(": riffle ").ok_or("the second night cannot be undone")?;
    run("The second night can be taken back.", &Vec::from_iter(undo.split_whitespace()), 0)?;
    run("The table equals the first night again.", &diff("monday.csv"), 0).map(drop)
}

/// The samples, two of them with one more record that is too large to commit.
fn files() -> [(&'static str, &'static str, String); 3] {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<&str> =
        "every partition takes a thousand writes in each second so spread the load".split(' ').collect();
    let body: Vec<&str> = (0..150_000).map(|_| words[random.usize(..words.len())]).collect();
    let post = json!({"pk": "thread#limits", "sk": "post#2", "author": "ada", "body": body.join(" ")});
    let image: Vec<u8> = (0..900_000).map(|_| random.u8(..)).collect();
    let product =
        json!({"pk": "product#poster", "sk": "details", "name": "Poster", "image": BASE64_STANDARD.encode(image)});
    let posts = format!("{}{post}\n", include_str!("../samples/posts.jsonl"));
    let catalogue = include_str!("../samples/catalogue.json").replacen('[', &format!("[{product},"), 1);
    [
        ("messages.csv", "messages, sorted by user", include_str!("../samples/messages.csv").to_owned()),
        ("posts.jsonl", "forum posts, one with 800 KB of text", posts),
        ("catalogue.json", "products, one with a 900 KB image", catalogue),
    ]
}

fn describe(value: &AttributeValue) -> String {
    match value {
        AttributeValue::S(text) if text.len() > 120 => format!("{} bytes of text: {text:.40}...", text.len()),
        AttributeValue::S(text) | AttributeValue::N(text) => text.clone(),
        AttributeValue::B(bytes) => format!("{} bytes of gzip", bytes.as_ref().len()),
        AttributeValue::M(pointer) => format!("a pointer to {}", pointer.get("s3").map(describe).unwrap_or_default()),
        other => format!("{other:?}"),
    }
}
