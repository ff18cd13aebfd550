//! The bucket that holds offloaded values, reports and rejects.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Call, Clients};
use crate::error::Result;

/// Something to store in the work bucket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Object {
    pub(crate) key: String,
    pub(crate) content_type: String,
    pub(crate) metadata: Vec<(String, String)>,
    pub(crate) body: Bytes,
}

impl Object {
    pub(crate) fn new(key: String, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { key, content_type: content_type.to_owned(), metadata: Vec::new(), body: body.into() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct WorkBucket {
    s3: aws_sdk_s3::Client,
    name: String,
}

impl WorkBucket {
    pub(crate) fn new(clients: &Clients, name: &str) -> Self {
        Self { s3: clients.s3.clone(), name: name.to_owned() }
    }

    pub(crate) fn address(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    pub(crate) async fn store(&self, object: &Object) -> Result<()> {
        let call = Call::on_object("s3:PutObject", &self.name, &object.key);
        call.retry(|| {
            self.s3
                .put_object()
                .bucket(&self.name)
                .key(&object.key)
                .content_type(&object.content_type)
                .set_metadata(Some(object.metadata.iter().cloned().collect()))
                .body(object.body.clone().into())
                .send()
        })
        .await?;
        Ok(())
    }
}
