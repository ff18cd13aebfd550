//! A batch brings its own body, which the SDK must sign in place of the one that it would have built.

use std::sync::{Arc, Mutex};

use hyper::HeaderMap;
use sha2::{Digest, Sha256};

use crate::support::command::run;
use crate::support::proxy::Fault;
use crate::support::{Cloud, SECRET_KEY};

fn hmac(key: &[u8], message: &str) -> Vec<u8> {
    let padded = |pad: u8| -> Vec<u8> { (0..64).map(|place| key.get(place).unwrap_or(&0) ^ pad).collect() };
    let inner = Sha256::new().chain_update(padded(0x36)).chain_update(message).finalize();
    Sha256::new().chain_update(padded(0x5c)).chain_update(inner).finalize().to_vec()
}

/// Checks a request to DynamoDB as AWS's description of Signature Version 4 says, with none of the SDK's code.
fn is_signed(headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name: &str| headers[name].to_str().unwrap();
    let field = |name: &str| header("authorization").split([' ', ',']).find_map(|it| it.strip_prefix(name)).unwrap();
    let (_, scope) = field("Credential=").split_once('/').unwrap();
    let signed_names = field("SignedHeaders=");
    let signed: String = signed_names.split(';').map(|name| format!("{name}:{}\n", header(name))).collect();
    let request = format!("POST\n/\n\n{signed}\n{signed_names}\n{}", hex::encode(Sha256::digest(body)));
    let text = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", header("x-amz-date"), hex::encode(Sha256::digest(request)));
    let key = scope.split('/').fold(format!("AWS4{SECRET_KEY}").into_bytes(), |key, step| hmac(&key, step));
    hex::encode(hmac(&key, &text)) == field("Signature=")
}

#[tokio::test]
async fn the_signature_of_a_batch_covers_the_body_that_is_sent() {
    let cloud = Cloud::new().await;
    cloud.file("a.csv", "pk,sk,v\na,1,caf\u{e9} \u{1f600}\nb,2,\"a \"\"quote\"\"\"\n");
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    cloud.proxy.inject(move |call| {
        if call.operation == "BatchWriteItem" {
            seen.lock().unwrap().push((call.headers.clone(), call.body.clone()));
        }
        Fault::None
    });
    assert_eq!(run(&cloud, "load a.csv --table things").await.status, 0);
    let [(headers, body)] = requests.lock().unwrap().clone().try_into().unwrap();
    assert_eq!(cloud.proxy.landed(), 2);
    assert!(is_signed(&headers, &body));
    assert!(!is_signed(&headers, &[&body[..], b" "].concat()));
}
