//! Brings an application's item under the size limit, as a load would.

use std::collections::HashMap;
use std::sync::Arc;

use aws_sdk_dynamodb::types::AttributeValue;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use crate::aws::{Clients, S3Bucket};
use crate::error::{Error, Failure, FailureCode, Result};
use crate::model::{Effort, Item, Schema, Stored, application, from_sdk, is_tombstone, item_size, to_sdk};
use crate::readback::MAX_RESTORED_BYTES;
use crate::settings::Settings;
use crate::transform::{Fitted, Fitter, check_application_item};

/// Compresses and offloads the large values of one table's items, so that an application can save what a
/// [`Restorer`](crate::Restorer) gave it.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let local = riffle::local::Local::start(([127, 0, 0, 1], 0).into()).await?;
/// # local.create_table("posts", "pk:S").await?;
/// # let config = riffle::local::sdk_config(&local.endpoint()).await;
/// use aws_sdk_dynamodb::types::AttributeValue::S;
/// use riffle::{Clients, ValueWriter};
///
/// let writer = ValueWriter::new(&Clients::new(&config), "posts").await?.work_bucket("work");
/// let post = [("pk".to_owned(), S("p1".into())), ("body".to_owned(), S("la ".repeat(500_000)))];
/// let item = writer.fit(post.into(), &["title"]).await?;
/// assert!(item["body"].is_b(), "the body is compressed");
/// aws_sdk_dynamodb::Client::new(&config).put_item().table_name("posts").set_item(Some(item)).send().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct ValueWriter {
    clients: Clients,
    schema: Schema,
    /// The schema with the table's TTL attribute, once an item has had to change.
    schema_with_ttl: Arc<OnceCell<Schema>>,
    work_bucket: Option<String>,
}

impl ValueWriter {
    /// Asks DynamoDB for the table's keys and indexes. Without a work bucket, the writer only compresses.
    pub async fn new(clients: &Clients, table: &str) -> Result<Self, Error> {
        let (schema, _) = clients.describe_table(table).await?;
        Ok(Self { clients: clients.clone(), schema, schema_with_ttl: Arc::default(), work_bucket: None })
    }

    /// Offloads to this bucket the values that compressing does not make small enough.
    #[must_use]
    pub fn work_bucket(self, bucket: impl Into<String>) -> Self {
        Self { work_bucket: Some(bucket.into()), ..self }
    }

    /// Gives the item to put, once any objects that it points to are stored. An item that fits comes back unchanged.
    ///
    /// The attributes in `keep` are never changed, nor are the keys of the table and its indexes, or its TTL attribute.
    pub async fn fit(
        &self,
        item: HashMap<String, AttributeValue>,
        keep: &[&str],
    ) -> Result<HashMap<String, AttributeValue>, Error> {
        Ok(to_sdk(self.fit_item(from_sdk(item)?, keep).await?))
    }

    pub(crate) async fn fit_item(&self, mut item: Item, keep: &[&str]) -> Result<Item> {
        check_application_item(&mut item, &self.schema).map_err(cannot_fit)?;
        let keep = keep.iter().map(|name| (*name).to_owned()).collect();
        let settings = Settings { keep, work_bucket: self.work_bucket.clone(), ..Settings::default() };
        let folder = application::folder(&self.schema);
        let size = item_size(&item);
        if fitter(&self.schema, &settings, &folder).stays_as_it_is(&item, size) {
            return Ok(item);
        }
        if is_tombstone(&item) {
            return Err(cannot_fit("it has a tombstone's mark, so readers would pass over its data"));
        }
        let schema = self.schema_with_ttl().await?.clone();
        // The number makes each object's key a new one, so that `gc` cannot be deleting it.
        let number = self.clients.clock.random();
        let fit = move || fitter(&schema, &settings, &folder).fit(item, size, number).map_err(cannot_fit);
        let Fitted { item, objects, .. } = self.clients.machine.blocking(fit).await?;
        check_restored_size(&item)?;
        if let Some(name) = &self.work_bucket {
            let bucket = &S3Bucket::new(&self.clients, name);
            let stored = stream::iter(objects).map(|object| async move { bucket.store(&object).await });
            stored.buffer_unordered(S3Bucket::CALLS_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(item)
    }

    async fn schema_with_ttl(&self) -> Result<&Schema> {
        let describe = || async {
            let ttl_attribute = self.clients.ttl_attribute(&self.schema.table).await?;
            Ok(Schema { ttl_attribute, ..self.schema.clone() })
        };
        self.schema_with_ttl.get_or_try_init(describe).await
    }
}

fn fitter<'a>(schema: &'a Schema, settings: &'a Settings, folder: &'a str) -> Fitter<'a> {
    Fitter { schema, settings, load_id: folder, effort: Effort::default() }
}

/// Fails if a reader with its default limit could not restore the item.
fn check_restored_size(item: &Item) -> Result<()> {
    let stored = item.iter().filter_map(|(name, value)| Stored::recognise(name, value).ok().flatten());
    let bytes = stored.map(|stored| stored.payload_bytes()).fold(0, usize::saturating_add);
    if bytes > MAX_RESTORED_BYTES {
        return Err(cannot_fit(format!("its large values have {bytes} bytes, and a reader restores 256 MiB")));
    }
    Ok(())
}

fn cannot_fit(why: impl std::fmt::Display) -> Failure {
    FailureCode::LimitExceeded.because(format!("the item cannot be stored: {why}"))
}
