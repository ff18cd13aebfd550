//! Puts one item of any size, as an application would with `ValueWriter`.
//!
//!     cargo run --example fit -- TABLE BUCKET [KEEP...] <item.json
//!
//! The item is a map of attributes in DynamoDB JSON. With `-` as the bucket, values are only compressed.

use std::collections::HashMap;
use std::error::Error;

use aws_config::BehaviorVersion;
use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::AttributeValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use riffle::{Clients, ValueWriter};
use serde::Deserialize;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let [table, bucket, keep @ ..] = arguments.as_slice() else {
        return Err("usage: fit TABLE BUCKET [KEEP...] <item.json".into());
    };
    let item = attributes(serde_json::from_str(&std::io::read_to_string(std::io::stdin())?)?)?;

    let config = aws_config::load_defaults(BehaviorVersion::latest()).await;
    let mut writer = ValueWriter::new(&Clients::new(&config), table).await?;
    if *bucket != "-" {
        writer = writer.work_bucket(*bucket);
    }
    let item = writer.fit(item, keep).await?;
    aws_sdk_dynamodb::Client::new(&config).put_item().table_name(*table).set_item(Some(item)).send().await?;
    Ok(())
}

/// A value in DynamoDB JSON, which the SDK cannot read.
#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Typed {
    S(String),
    N(String),
    B(String),
    Bool(bool),
    Null(bool),
    L(Vec<Typed>),
    M(HashMap<String, Typed>),
    Ss(Vec<String>),
    Ns(Vec<String>),
    Bs(Vec<String>),
}

fn attributes(map: HashMap<String, Typed>) -> Result<HashMap<String, AttributeValue>> {
    map.into_iter().map(|(name, typed)| Ok((name, value(typed)?))).collect()
}

fn value(typed: Typed) -> Result<AttributeValue> {
    let blob = |base64: String| BASE64_STANDARD.decode(base64).map(Blob::new).map_err(Box::from);
    Ok(match typed {
        Typed::S(text) => AttributeValue::S(text),
        Typed::N(number) => AttributeValue::N(number),
        Typed::B(base64) => AttributeValue::B(blob(base64)?),
        Typed::Bool(flag) => AttributeValue::Bool(flag),
        Typed::Null(flag) => AttributeValue::Null(flag),
        Typed::L(list) => AttributeValue::L(list.into_iter().map(value).collect::<Result<_>>()?),
        Typed::M(map) => AttributeValue::M(attributes(map)?),
        Typed::Ss(set) => AttributeValue::Ss(set),
        Typed::Ns(set) => AttributeValue::Ns(set),
        Typed::Bs(set) => AttributeValue::Bs(set.into_iter().map(blob).collect::<Result<_>>()?),
    })
}
