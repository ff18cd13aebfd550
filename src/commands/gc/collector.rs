//! The tables and the work bucket that one run of `gc` looks at.

use std::num::NonZeroU32;

use crate::aws::{Capacity, Clients};
use crate::error::Result;
use crate::load::Ledger;
use crate::model::Schema;

pub(crate) struct Collector {
    pub(super) clients: Clients,
    pub(super) ledger: Option<Ledger>,
    pub(super) tables: Vec<Table>,
    pub(super) max_rcu: Option<NonZeroU32>,
}

pub(super) struct Table {
    pub(super) schema: Schema,
    pub(super) capacity: Capacity,
    /// Whether the table's orphans are collected. If not, it is only searched for pointers.
    pub(super) is_collected: bool,
}

impl Collector {
    pub(crate) async fn new(
        clients: Clients,
        ledger: Option<Ledger>,
        collected: &[String],
        checked: &[String],
        max_rcu: Option<NonZeroU32>,
    ) -> Result<Self> {
        let mut tables = Vec::new();
        for name in collected.iter().chain(checked).collect::<std::collections::BTreeSet<_>>() {
            let (schema, capacity) = clients.describe_table(name).await?;
            tables.push(Table { schema, capacity, is_collected: collected.contains(name) });
        }
        Ok(Self { clients, ledger, tables, max_rcu })
    }
}
