//! CloudWatch metrics, in the embedded format: a log line that holds one JSON object.

use serde_json::{Value, json};

use crate::report::{Report, Status};

pub(super) fn embedded(report: &Report, function_name: &str, epoch_millis: u64) -> Value {
    // A load that a retry may finish gives no counts yet, or its records would be counted twice.
    let failed = report.status == Status::Failed;
    let uncounted = Report::default();
    let id = &report.id;
    let table = &report.table;
    let report = if report.retryable { &uncounted } else { report };
    // If a brake has tripped, the counted changes were not made.
    let changes = report.changes.filter(|_| report.brakes.is_empty()).unwrap_or_default();
    let metrics = [
        ("Records", "Count", report.records.read),
        ("Rejects", "Count", report.records.rejected),
        ("Throttles", "Count", report.throttled_writes),
        ("WriteUnits", "Count", report.write_units),
        ("ReadUnits", "Count", report.read_units),
        ("AddedItems", "Count", changes.added),
        ("ChangedItems", "Count", changes.changed),
        ("UnchangedItems", "Count", changes.unchanged),
        ("DeletedItems", "Count", report.items.deleted),
        ("LargestItem", "Bytes", report.largest_items.first().map_or(0, |item| item.bytes as u64)),
        ("CompressedItems", "Count", report.items.compressed),
        ("SplitItems", "Count", report.items.split),
        ("OffloadedItems", "Count", report.items.offloaded),
        ("NearLimitItems", "Count", report.items.near_limit),
        ("FailedLoads", "Count", u64::from(failed)),
    ];
    let mut line = json!({
        "_aws": {
            "Timestamp": epoch_millis,
            "CloudWatchMetrics": [{
                "Namespace": "Riffle",
                "Dimensions": [["FunctionName"]],
                "Metrics": metrics.map(|(name, unit, _)| json!({"Name": name, "Unit": unit})),
            }],
        },
        "FunctionName": function_name,
        "Table": table,
        "LoadId": id,
    });
    for (name, _, value) in metrics {
        line[name] = value.into();
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_metric_that_the_template_watches_is_emitted() {
        let line = embedded(&Report::default(), "loader", 1);
        let declared = line["_aws"]["CloudWatchMetrics"][0]["Metrics"].as_array().unwrap();
        assert!(declared.iter().all(|metric| line[metric["Name"].as_str().unwrap()].is_u64()));
        let watched: Vec<&str> = include_str!("../../template.yaml")
            .split("Namespace: Riffle\n      MetricName: ")
            .skip(1)
            .filter_map(|rest| rest.lines().next())
            .collect();
        assert_eq!(watched.len(), 3);
        assert!(watched.iter().all(|name| declared.iter().any(|metric| metric["Name"] == *name)), "{watched:?}");
        assert_eq!(line["FailedLoads"], 1);
    }
}
