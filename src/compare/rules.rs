//! The settings of one comparison.

use super::scope::Scope;
use crate::aws::KeyRange;
use crate::model::Schema;
use crate::settings::Settings;

#[derive(Clone)]
pub(crate) struct Rules {
    /// The schema must include the table's TTL attribute if the source can have split values.
    pub(crate) schema: Schema,
    pub(super) scope: Scope,
    pub(super) ignored: Vec<String>,
    pub(super) split_list: Option<String>,
    pub(super) version_attribute: Option<String>,
    pub(super) work_bucket: Option<String>,
    pub(super) finds_missing: bool,
    pub(crate) deletes_missing: bool,
    pub(super) keeps_old_items: bool,
    pub(crate) lists_differences: bool,
}

impl Rules {
    pub(crate) fn new(schema: Schema, settings: &Settings) -> Self {
        Self {
            schema,
            scope: Scope::new(settings.scope.clone()),
            ignored: settings.ignore_attribute.clone(),
            split_list: settings.split_list.clone(),
            version_attribute: settings.compared_version().map(str::to_owned),
            work_bucket: settings.work_bucket.clone(),
            finds_missing: settings.finds_missing(),
            deletes_missing: settings.delete_missing,
            keeps_old_items: settings.undo_time().is_some(),
            lists_differences: false,
        }
    }

    /// The collections that hold every item in scope, if the scope names them.
    pub(crate) fn collections(&self) -> Option<Vec<KeyRange>> {
        self.scope.collections(&self.schema)
    }
}
