//! Reads compressed, offloaded, split and gathered values back.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use futures::{StreamExt, TryStreamExt, stream};

use crate::aws::{Capacity, Clients};
use crate::error::{Error, Result, quoted};
use crate::model::{
    Item, Location, MARK, Pointer, Schema, Stored, Value, from_sdk, inflate, part, to_sdk, tombstone, unreadable,
    value_of,
};
use crate::read::{S3Object, fetch};

/// The default limit is more than any record of 32 MiB can give.
pub(crate) const MAX_RESTORED_BYTES: usize = 256 << 20;
const PARTS_AT_ONCE: usize = 4;

/// Gives back the items of one table as they were loaded.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let local = riffle::local::Local::start(([127, 0, 0, 1], 0).into()).await?;
/// # local.create_table("posts", "pk:S,sk:S").await?;
/// # let config = riffle::local::sdk_config(&local.endpoint()).await;
/// # let mut settings = riffle::Settings::for_table("posts");
/// # (settings.work_bucket, settings.offload) = (Some("work".into()), vec!["body".parse()?]);
/// # riffle::Load::new("samples/posts.jsonl".parse()?, settings).run(&Clients::new(&config)).await;
/// use riffle::{Clients, Restorer};
///
/// let restorer = Restorer::new(&Clients::new(&config), "posts").await?.allow_bucket("work");
/// let page = aws_sdk_dynamodb::Client::new(&config).scan().table_name("posts").send().await?;
/// let stored = page.items().iter().find(|item| !Restorer::is_part(item)).ok_or("no item")?;
/// assert!(stored["body"].is_m(), "the table holds a pointer");
/// assert!(restorer.restore(stored.clone()).await?["body"].is_s());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Restorer {
    pub(crate) clients: Clients,
    pub(crate) schema: Schema,
    pub(crate) capacity: Capacity,
    buckets: Vec<String>,
    max_bytes: usize,
}

impl Restorer {
    /// Asks DynamoDB for the table's key names. No bucket is allowed yet.
    pub async fn new(clients: &Clients, table: &str) -> Result<Self, Error> {
        Ok(Self::open(clients, table).await?)
    }

    pub(crate) async fn open(clients: &Clients, table: &str) -> Result<Self> {
        let (schema, capacity) = clients.describe_table(table).await?;
        Ok(Self::of(clients, schema, capacity))
    }

    pub(crate) fn of(clients: &Clients, schema: Schema, capacity: Capacity) -> Self {
        Self { clients: clients.clone(), schema, capacity, buckets: Vec::new(), max_bytes: MAX_RESTORED_BYTES }
    }

    /// Lets pointers be followed into a bucket. Whoever can write to the table can forge a pointer,
    /// so name only buckets whose objects its readers may see.
    #[must_use]
    pub fn allow_bucket(mut self, bucket: impl Into<String>) -> Self {
        self.buckets.push(bucket.into());
        self
    }

    /// Bounds the restored payloads of one item, together. The default is 256 MiB.
    #[must_use]
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Whether an item from a query or a scan is only a piece of another item's value.
    pub fn is_part(item: &HashMap<String, AttributeValue>) -> bool {
        item.get(part::DATA).is_some_and(AttributeValue::is_b)
    }

    /// Whether an item only marks a delete, as `--tombstone` leaves it. Treat it as no item.
    pub fn is_tombstone(item: &HashMap<String, AttributeValue>) -> bool {
        item.contains_key(tombstone::MARK)
    }

    /// Restores every stored value of an item. A split value needs the item's partition key.
    pub async fn restore(
        &self,
        item: HashMap<String, AttributeValue>,
    ) -> Result<HashMap<String, AttributeValue>, Error> {
        let restored = self.restore_item(from_sdk(item)?).await?;
        Ok(to_sdk(restored))
    }

    pub(crate) async fn restore_item(&self, mut item: Item) -> Result<Item> {
        let mut room = self.max_bytes;
        let mut restored = Item::new();
        for (name, value) in &item {
            let original = self.restore_value(name, value, &item, &mut room).await;
            let original = original.map_err(|error| error.within(&format!("attribute {}", quoted(name))))?;
            restored.extend(original.map(|original| (name.clone(), original)));
        }
        item.extend(restored);
        if let Some(Value::M(mut gathered)) = item.remove(MARK) {
            gathered.extend(item);
            return Ok(gathered);
        }
        Ok(item)
    }

    pub(crate) async fn get(&self, key: Item) -> Result<Option<Item>> {
        self.clients.get_item(&self.schema.table, &key).await
    }

    /// Restores a stored value and takes its size from `room`. It gives `None` for an ordinary value.
    async fn restore_value(&self, name: &str, value: &Value, parent: &Item, room: &mut usize) -> Result<Option<Value>> {
        let Some(stored) = Stored::recognise(name, value).map_err(unreadable)? else {
            return Ok(None);
        };
        let payload = match &stored {
            Stored::Compressed { gzip, .. } => inflate(gzip, *room)?,
            Stored::Pointer(pointer) if pointer.bytes > *room => {
                return Err(unreadable(format!("is {} bytes long, past the limit of {room} bytes", pointer.bytes)));
            }
            Stored::Pointer(pointer) => self.follow(pointer, parent).await?,
        };
        *room -= payload.len();
        value_of(stored.kind(), payload).map(Some)
    }

    /// Fetches the payload that a pointer in `parent` names.
    pub(crate) async fn follow(&self, pointer: &Pointer, parent: &Item) -> Result<Vec<u8>> {
        // Gzip makes data that it cannot shrink slightly longer, so the stored body may pass the payload's size.
        let longest = pointer.bytes.saturating_add(pointer.bytes / 100 + 1024);
        let body = match &pointer.location {
            Location::Object { bucket, .. } if !self.buckets.contains(bucket) => {
                return Err(unreadable(format!(
                    "points into bucket {}, which was not named as a work bucket",
                    quoted(bucket)
                )));
            }
            Location::Object { bucket, key } => fetch(&self.clients, &S3Object::current(bucket, key), longest).await?,
            Location::Parts { prefix, count } => self.join_parts(parent, prefix, *count, longest).await?,
        };
        body.and_then(|body| pointer.unpack(body))
            .ok_or_else(|| unreadable("is damaged: it does not match its length and checksum"))
    }

    /// Fetches and joins a split value's parts. It gives `None` if they are longer than `longest`.
    async fn join_parts(&self, parent: &Item, prefix: &str, count: usize, longest: usize) -> Result<Option<Vec<u8>>> {
        let keys: Option<Vec<Item>> =
            (1..=count).map(|number| part::key(&self.schema, parent, prefix, number)).collect();
        let keys = keys.ok_or_else(|| unreadable("is split, and its parts cannot be found without the item's key"))?;
        let mut parts = stream::iter(keys).map(|key| self.get(key)).buffered(PARTS_AT_ONCE);
        let mut body = Vec::new();
        while let Some(found) = parts.try_next().await? {
            match found.as_ref().and_then(|item| item.get(part::DATA)) {
                Some(Value::B(data)) if body.len() + data.0.len() > longest => return Ok(None),
                Some(Value::B(data)) => body.extend_from_slice(&data.0),
                _ => return Err(unreadable("is split, and one of its parts is missing")),
            }
        }
        Ok(Some(body))
    }
}
