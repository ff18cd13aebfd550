//! S3 and DynamoDB in memory, with no faults of their own.

mod condition;
mod objects;
mod table;

pub(super) use objects::{Objects, Version};
pub(super) use table::{RANK, TABLE, Table};

pub(super) const UPLOAD_BUCKET: &str = "uploads";
pub(super) const WORK_BUCKET: &str = "work";
