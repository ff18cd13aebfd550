//! Restores every item of a table.

use std::num::NonZeroU32;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;

use crate::error::Result;
use crate::model::{Item, READ_UNIT_BYTES, Value, is_tombstone, part};
use crate::readback::{ReadPace, Restorer, visit_table};

const RESTORED_AT_ONCE: usize = 2;

impl Restorer {
    /// Sends each item, restored, until the table ends or nothing receives them. Parts and tombstones are left out.
    pub(crate) async fn export(&self, max_rcu: Option<NonZeroU32>, items: mpsc::Sender<Item>) -> Result<()> {
        let pace = Arc::new(ReadPace::new(&self.clients, &self.schema.table, &self.capacity, max_rcu));
        let send_page = async |page: Vec<Item>| {
            // Each part is fetched once more, for its parent.
            let part_bytes: usize = page.iter().filter_map(|item| item.get(part::DATA)).map(Value::size).sum();
            if part_bytes > 0 {
                pace.wait_and_charge(part_bytes as f64 / READ_UNIT_BYTES).await;
            }
            let stored = page.into_iter().filter(|item| !part::has_data(item) && !is_tombstone(item));
            let mut restored = stream::iter(stored).map(|item| self.restore_or_name(item)).buffered(RESTORED_AT_ONCE);
            while let Some(item) = restored.try_next().await?
                && items.send(item).await.is_ok()
            {}
            Ok(())
        };
        tokio::select! {
            scanned = visit_table(&pace, &self.capacity, send_page) => scanned,
            () = items.closed() => Ok(()),
        }
    }

    async fn restore_or_name(&self, stored: Item) -> Result<Item> {
        let key = self.schema.key_attributes(&stored);
        self.restore_item(stored).await.map_err(|error| error.within(&format!("item {}", serde_json::json!(key))))
    }
}
