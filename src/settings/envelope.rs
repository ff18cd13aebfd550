//! The writers of change files.

/// What a writer wraps each change in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::IntoStaticStr)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Envelope {
    /// The CSV or Parquet of AWS Database Migration Service
    Dms,
    /// Debezium's JSON, with or without its schema
    Debezium,
    /// DynamoDB's change records, from its streams or from Kinesis
    Streams,
}

impl Envelope {
    /// The column in which DMS marks a row as an insert, an update or a delete.
    pub(crate) const DMS_OPERATION: &str = "Op";

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the envelope is JSON around the row, and has the change's place in its source's log.
    pub(crate) fn wraps_row(self) -> bool {
        self != Self::Dms
    }
}
