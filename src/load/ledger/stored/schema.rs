//! The table's schema when a load began.

use serde::{Deserialize, Serialize};

use crate::model::{Index, KeyAttribute, KeyType, Schema};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSchema {
    table: String,
    table_id: Option<String>,
    partition_key: StoredKey,
    sort_key: Option<StoredKey>,
    indexes: Vec<StoredIndex>,
    vector_attributes: Vec<String>,
    ttl_attribute: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredKey {
    name: String,
    #[serde(with = "StoredKeyType")]
    kind: KeyType,
    max_bytes: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "KeyType")]
enum StoredKeyType {
    S,
    N,
    B,
}

#[derive(Serialize, Deserialize)]
struct StoredIndex {
    name: String,
    global: bool,
    keys: Vec<StoredKey>,
    projected: Option<Vec<String>>,
}

impl From<Schema> for StoredSchema {
    fn from(schema: Schema) -> Self {
        let key = |KeyAttribute { name, kind, max_bytes }| StoredKey { name, kind, max_bytes };
        let index = |Index { name, global, keys, projected }| StoredIndex {
            name,
            global,
            keys: keys.into_iter().map(key).collect(),
            projected,
        };
        Self {
            table: schema.table,
            table_id: schema.table_id,
            partition_key: key(schema.partition_key),
            sort_key: schema.sort_key.map(key),
            indexes: schema.indexes.into_iter().map(index).collect(),
            vector_attributes: schema.vector_attributes,
            ttl_attribute: schema.ttl_attribute,
        }
    }
}

impl From<StoredSchema> for Schema {
    fn from(stored: StoredSchema) -> Self {
        let key = |StoredKey { name, kind, max_bytes }| KeyAttribute { name, kind, max_bytes };
        let index = |StoredIndex { name, global, keys, projected }| Index {
            name,
            global,
            keys: keys.into_iter().map(key).collect(),
            projected,
        };
        Self {
            table: stored.table,
            table_id: stored.table_id,
            partition_key: key(stored.partition_key),
            sort_key: stored.sort_key.map(key),
            indexes: stored.indexes.into_iter().map(index).collect(),
            vector_attributes: stored.vector_attributes,
            ttl_attribute: stored.ttl_attribute,
        }
    }
}
