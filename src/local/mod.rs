//! S3 and DynamoDB on one port, for trying Riffle with no AWS account.
//!
//! Objects are held in memory, any credentials pass, and nothing is ever throttled.

mod disk;
mod event;
mod gateway;
mod listing;
mod names;
mod object;
mod s3;
mod store;
mod watch;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider};
use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::types::{AttributeDefinition, BillingMode, KeySchemaElement, KeyType};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub(crate) use names::REGION;
pub use names::{UPLOAD_BUCKET, WORK_BUCKET};
pub(crate) use watch::Watcher;

use crate::aws::{Call, Clients, DynamoDb};
use crate::error::{Error, FailureCode, Result};
use crate::model::Schema;
use store::Store;

/// The running servers. Dropping it stops them.
#[derive(Debug)]
pub struct Local {
    address: SocketAddr,
    store: Store,
    uploads: mpsc::UnboundedReceiver<Value>,
    _servers: JoinSet<()>,
    _lock: Option<std::fs::File>,
}

impl Local {
    /// Starts the servers. Port 0 takes any that is free. Whoever can reach the address can read and write
    /// everything.
    pub async fn start(address: SocketAddr) -> io::Result<Self> {
        Self::start_in(address, None).await
    }

    /// Starts the servers with their data in `folder`, including whatever an earlier run left there.
    pub(crate) async fn start_in(address: SocketAddr, folder: Option<&Path>) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let lock = folder.map(lock).transpose()?;
        let address = listener.local_addr()?;
        let dynamodb = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (events, uploads) = mpsc::unbounded_channel();
        let store = Store::new(events, folder.map(|folder| folder.join("s3")).as_deref())?;
        let database = match folder {
            Some(folder) => dynoxide::Database::new(&folder.join("dynamodb.sqlite").to_string_lossy()),
            None => dynoxide::Database::memory(),
        };
        let mut servers = JoinSet::new();
        servers.spawn(gateway::serve(listener, dynamodb.local_addr()?, store.clone()));
        servers.spawn(dynoxide::server::serve_on(dynamodb, database.map_err(io::Error::other)?));
        let local = Self { address, store, uploads, _servers: servers, _lock: lock };
        local.create_bucket(UPLOAD_BUCKET);
        local.create_bucket(WORK_BUCKET);
        Ok(local)
    }

    /// The value for `AWS_ENDPOINT_URL`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Creates a bucket, unless it exists.
    pub fn create_bucket(&self, name: &str) {
        // The bucket exists in memory even if its folder cannot be made. Storing its first object then reports the
        // error.
        let _ = self.store.create_bucket(name);
    }

    /// Creates an on-demand table from a key such as `pk:S` or `user:S,sent:N`.
    pub async fn create_table(&self, name: &str, key: &str) -> Result<(), Error> {
        Ok(self.create(name, key).await?)
    }

    async fn clients(&self) -> Clients {
        Clients::new(&sdk_config(&self.endpoint()).await)
    }

    async fn create(&self, name: &str, key: &str) -> Result<()> {
        let schema = Schema::from_key(name, key).map_err(|why| FailureCode::InvalidSettings.because(why))?;
        let clients = self.clients().await;
        let DynamoDb(dynamodb) = DynamoDb::new(&clients.config, clients.timing);
        let mut request = dynamodb.create_table().table_name(name).billing_mode(BillingMode::PayPerRequest);
        let incomplete = |error: BuildError| FailureCode::InvalidSettings.because(error.to_string());
        for (key, role) in schema.table_keys().zip([KeyType::Hash, KeyType::Range]) {
            let kind = format!("{:?}", key.kind).as_str().into();
            let definition = AttributeDefinition::builder().attribute_name(&key.name).attribute_type(kind).build();
            let element = KeySchemaElement::builder().attribute_name(&key.name).key_type(role).build();
            request =
                request.attribute_definitions(definition.map_err(incomplete)?).key_schema(element.map_err(incomplete)?);
        }
        let call = Call::on_table("dynamodb:CreateTable", name);
        clients.retry(|| call.send(request.clone().send())).await?;
        Ok(())
    }

    /// Creates the table unless an earlier run did, and gives its key. It fails if an existing table has another key
    /// than `asked_key`.
    pub(crate) async fn provide_table(&self, name: &str, asked_key: Option<&str>, default: &str) -> Result<String> {
        let Ok((schema, _)) = self.clients().await.describe_table(name).await else {
            let key = asked_key.unwrap_or(default);
            return self.create(name, key).await.map(|()| key.to_owned());
        };
        let key = Vec::from_iter(schema.table_keys().map(|key| format!("{}:{:?}", key.name, key.kind))).join(",");
        match asked_key {
            Some(asked_key) if asked_key != key => {
                Err(FailureCode::InvalidSettings.because(format!("table {name} exists already, with the key {key}")))
            }
            _ => Ok(key),
        }
    }

    pub(crate) fn watch(&self, folder: &Path) -> io::Result<Watcher> {
        Watcher::start(folder, self.store.clone())
    }

    /// Waits for an object to be stored in [`UPLOAD_BUCKET`], and gives the event that S3 would send.
    pub async fn next_upload(&mut self) -> Option<Value> {
        self.uploads.recv().await
    }
}

/// Locks the data folder. Each server keeps the objects in its own memory, so two would overwrite each other's.
fn lock(folder: &Path) -> io::Result<std::fs::File> {
    std::fs::create_dir_all(folder)?;
    let file = std::fs::File::create(folder.join("lock"))?;
    file.try_lock().map_err(|_| io::Error::other(format!("another riffle local has {}", folder.display())))?;
    Ok(file)
}

/// A configuration with dummy credentials, for clients of a local endpoint.
pub async fn sdk_config(endpoint: &str) -> SdkConfig {
    let credentials = SharedCredentialsProvider::new(Credentials::new("local", "local", None, None, "riffle local"));
    let loader = aws_config::defaults(BehaviorVersion::latest()).region(Region::new(REGION)).endpoint_url(endpoint);
    loader.credentials_provider(credentials).use_fips(false).use_dual_stack(false).load().await
}
