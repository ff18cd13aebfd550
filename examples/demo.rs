//! `make demo`: starts `riffle local`, uploads three files and shows what became of them.

use std::error::Error;
use std::io::{BufRead, BufReader};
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
    println!("\nTo try files of your own, run: {riffle} local");
    Ok(())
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
