//! What the tests of comparing, mirroring and undoing share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use riffle::{Load, Report};

use super::proxy::{Call, Fault};
use super::{Cloud, Item, TABLE, s, text};

pub const SKIP: &str = "skip_unchanged = true\n";
pub const MIRROR: &str = "delete_missing = true\nallow_deletes = true\nscope = \"begins_with(pk, 'p')\"\n";
pub const MIRROR_FLAGS: &str = "--table things --delete-missing --allow-deletes --scope true";

/// A CSV file of these products, each at this price.
pub fn catalogue(products: impl IntoIterator<Item = usize>, price: impl Fn(usize) -> usize) -> String {
    products.into_iter().fold("pk,sk,price\n".to_owned(), |file, n| file + &format!("p{n},item,{}\n", price(n)))
}

/// Added, changed, unchanged and missing.
#[track_caller]
pub fn changes(report: &Report) -> [u64; 4] {
    let changes = report.changes.unwrap_or_else(|| panic!("{report:?}"));
    [changes.added, changes.changed, changes.unchanged, changes.missing]
}

pub fn has_warning(report: &Report, part: &str) -> bool {
    report.warnings.iter().any(|warning| warning.contains(part))
}

pub fn is_write(call: &Call) -> bool {
    ["BatchWriteItem", "PutItem", "UpdateItem", "DeleteItem"].contains(&call.operation.as_str())
}

/// The operations that pass the proxy, in their order.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Vec<String>>>);

impl Calls {
    pub fn watch(cloud: &Cloud) -> Self {
        let calls = Self::default();
        let shared = calls.clone();
        cloud.proxy.inject(move |call| {
            shared.0.lock().unwrap().push(call.operation.clone());
            Fault::None
        });
        calls
    }

    /// How many have this text in their name or path.
    pub fn count(&self, part: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|operation| operation.contains(part)).count()
    }

    pub fn writes(&self) -> usize {
        ["WriteItem", "PutItem", "UpdateItem", "DeleteItem"].iter().map(|operation| self.count(operation)).sum()
    }

    /// The places of the first and the last that have this text.
    pub fn span(&self, part: &str) -> (usize, usize) {
        let calls = self.0.lock().unwrap();
        let has = |operation: &String| operation.contains(part);
        (calls.iter().position(has).unwrap(), calls.iter().rposition(has).unwrap())
    }
}

impl Cloud {
    /// Each item's price, by its partition key.
    pub async fn prices(&self) -> BTreeMap<String, String> {
        let items = self.stored(TABLE).await;
        items.iter().map(|item| (text(item, "pk").to_owned(), text(item, "price").to_owned())).collect()
    }

    /// Puts an item as an application would.
    pub fn put_item(&self, attributes: &[(&str, &str)]) -> impl Future<Output = ()> + use<> {
        let item: Item = attributes.iter().map(|(name, value)| ((*name).to_owned(), s(*value))).collect();
        let put = self.dynamodb.put_item().table_name(TABLE).set_item(Some(item));
        async move { drop(put.send().await.unwrap()) }
    }

    pub async fn undo(&self, report: &Report) -> Report {
        self.run(Load::undo("work", &report.id)).await
    }
}
