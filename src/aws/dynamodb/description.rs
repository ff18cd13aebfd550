//! Reads a table's schema and capacity out of its description.

use aws_sdk_dynamodb::types::{
    BillingMode, KeySchemaElement, KeyType as KeyRole, OnDemandThroughput, Projection, ProjectionType,
    ProvisionedThroughputDescription, ScalarAttributeType, TableDescription,
};

use crate::aws::table_store::Capacity;
use crate::model::{Index, KeyAttribute, KeyType, Schema};

pub(super) fn schema_of(name: &str, table: &TableDescription) -> Option<Schema> {
    let key = |element: &KeySchemaElement| key_attribute(table, element);
    let with_role = |role| table.key_schema().iter().find(|element| element.key_type == role);
    let index = |name: Option<&str>, global, elements: &[KeySchemaElement], projection: Option<&Projection>| {
        let partial = projection.filter(|projection| projection.projection_type != Some(ProjectionType::All));
        let projected = partial.map(|projection| projection.non_key_attributes().to_vec());
        let keys = elements.iter().map(key).collect::<Option<_>>()?;
        Some(Index { name: name.unwrap_or_default().to_owned(), global, keys, projected })
    };
    let global = table
        .global_secondary_indexes()
        .iter()
        .map(|it| index(it.index_name(), true, it.key_schema(), it.projection()));
    let local = table
        .local_secondary_indexes()
        .iter()
        .map(|it| index(it.index_name(), false, it.key_schema(), it.projection()));
    let vector_attributes = table.vector_indexes().iter().flat_map(|index| {
        let vector = index.vector_attribute().map(|attribute| attribute.attribute_name());
        vector.into_iter().chain(index.search_schema().iter().map(|element| element.attribute_name()))
    });
    Some(Schema {
        table: name.to_owned(),
        table_id: table.table_id.clone(),
        partition_key: key(with_role(KeyRole::Hash)?)?,
        sort_key: match with_role(KeyRole::Range) {
            Some(element) => Some(key(element)?),
            None => None,
        },
        indexes: global.chain(local).collect::<Option<_>>()?,
        vector_attributes: vector_attributes.map(str::to_owned).collect(),
        ttl_attribute: None,
    })
}

pub(super) fn capacity_of(table: &TableDescription) -> Capacity {
    // An on-demand table shows -1 when it has no maximum. AWS shows it as provisioned with 0, but
    // not every emulator does. A table that was never on demand may name no mode.
    let mode = table.billing_mode_summary().and_then(|summary| summary.billing_mode());
    let positive = |units: Option<i64>| units.filter(|units| *units > 0).map(|units| units as f64);
    let in_force = |provisioned, maximum| match mode {
        Some(BillingMode::PayPerRequest) => positive(maximum),
        _ => positive(provisioned).or(positive(maximum)),
    };
    let limit = |provisioned: Option<&ProvisionedThroughputDescription>, on_demand: Option<&OnDemandThroughput>| {
        in_force(
            provisioned.and_then(|it| it.write_capacity_units),
            on_demand.and_then(|it| it.max_write_request_units),
        )
    };
    let indexes = table.global_secondary_indexes().iter().filter_map(|index| {
        Some((index.index_name()?.to_owned(), limit(index.provisioned_throughput(), index.on_demand_throughput())?))
    });
    Capacity {
        table: limit(table.provisioned_throughput(), table.on_demand_throughput()),
        indexes: indexes.collect(),
        warm: positive(table.warm_throughput().and_then(|warm| warm.write_units_per_second)),
        warm_in_indexes: (table.global_secondary_indexes().iter())
            .filter_map(|index| positive(index.warm_throughput()?.write_units_per_second))
            .min_by(f64::total_cmp),
        reads: in_force(
            table.provisioned_throughput().and_then(|it| it.read_capacity_units),
            table.on_demand_throughput().and_then(|it| it.max_read_request_units),
        ),
        bytes: table.table_size_bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or_default(),
        has_replicas: !table.replicas().is_empty(),
    }
}

fn key_attribute(table: &TableDescription, element: &KeySchemaElement) -> Option<KeyAttribute> {
    let name = element.attribute_name();
    let definition = table.attribute_definitions().iter().find(|definition| definition.attribute_name == name)?;
    let kind = match definition.attribute_type {
        ScalarAttributeType::S => KeyType::S,
        ScalarAttributeType::N => KeyType::N,
        ScalarAttributeType::B => KeyType::B,
        _ => return None,
    };
    let with_role = if element.key_type == KeyRole::Hash { KeyAttribute::partition } else { KeyAttribute::sort };
    Some(with_role(name, kind))
}

#[cfg(test)]
mod tests {
    use aws_sdk_dynamodb::types::{
        BillingModeSummary, GlobalSecondaryIndexDescription, GlobalSecondaryIndexWarmThroughputDescription,
    };

    use super::*;

    /// The table's writes, its reads, and its index's writes.
    fn limits(mode: Option<BillingMode>, provisioned: i64, maximum: i64) -> [Option<f64>; 3] {
        let provisioned = ProvisionedThroughputDescription::builder()
            .write_capacity_units(provisioned)
            .read_capacity_units(provisioned)
            .build();
        let maximum =
            OnDemandThroughput::builder().max_write_request_units(maximum).max_read_request_units(maximum).build();
        let index = GlobalSecondaryIndexDescription::builder()
            .index_name("by-day")
            .provisioned_throughput(provisioned.clone())
            .on_demand_throughput(maximum.clone());
        let table = TableDescription::builder()
            .set_billing_mode_summary(mode.map(|mode| BillingModeSummary::builder().billing_mode(mode).build()))
            .provisioned_throughput(provisioned)
            .on_demand_throughput(maximum)
            .global_secondary_indexes(index.build());
        let capacity = capacity_of(&table.build());
        [capacity.table, capacity.reads, capacity.indexes.first().map(|(_, limit)| *limit)]
    }

    #[test]
    fn the_coldest_index_gives_the_warm_throughput_of_indexes() {
        let index = |units| {
            let warm = GlobalSecondaryIndexWarmThroughputDescription::builder().write_units_per_second(units);
            GlobalSecondaryIndexDescription::builder().warm_throughput(warm.build()).build()
        };
        let table = TableDescription::builder().set_global_secondary_indexes(Some(vec![index(9000), index(5000)]));
        assert_eq!(capacity_of(&table.build()).warm_in_indexes, Some(5000.0));
    }

    #[test]
    fn the_billing_mode_says_which_limit_holds() {
        assert_eq!(limits(None, 5, -1), [Some(5.0); 3]);
        assert_eq!(limits(Some(BillingMode::Provisioned), 5, 70), [Some(5.0); 3]);
        assert_eq!(limits(Some(BillingMode::PayPerRequest), 0, 70), [Some(70.0); 3]);
        assert_eq!(limits(Some(BillingMode::PayPerRequest), 5, 70), [Some(70.0); 3]);
        assert_eq!(limits(Some(BillingMode::PayPerRequest), 5, -1), [None; 3]);
    }
}
