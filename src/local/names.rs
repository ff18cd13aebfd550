//! The local account's region, and the buckets that it starts with.

/// The bucket whose new objects give events.
pub const UPLOAD_BUCKET: &str = "uploads";

/// A second bucket that exists from the start.
pub const WORK_BUCKET: &str = "work";

pub(crate) const REGION: &str = "us-east-1";
