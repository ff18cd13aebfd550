//! Takes records through the mapping and the fit. It does no I/O, and shares nothing.

use std::sync::Arc;
use std::time::Duration;

use super::fit::Fitter;
use super::mapping::{Context, Mapped, Mapping};
use super::tombstones::Tombstones;
use crate::error::{Failure, Reason, RejectCode, Result};
use crate::model::{
    Effort, Item, ItemStats, ItemWrite, Key, Mutation, Origin, Reversal, Schema, Value, item_size, part,
};
use crate::read::{Columns, Fields, likely_envelope, unmarked_dms_row};
use crate::settings::{Envelope, Expression, Settings};

#[derive(Clone)]
pub(crate) struct Transformer {
    schema: Schema,
    settings: Settings,
    mapping: Arc<Mapping>,
    load_id: String,
    pub(crate) effort: Effort,
    knows_ttl: bool,
    tombstones: Option<Tombstones>,
}

/// The mutations of one record.
#[derive(Default)]
pub(crate) struct Transformed {
    pub(crate) mutations: Vec<Mutation>,
    /// The record is itself a part of a split value, as in a table's raw export.
    pub(crate) is_loose_part: bool,
    /// The length of the record's version, if that is compared as text.
    pub(crate) version_length: Option<usize>,
    /// The ids of its moved values that were not compressed at the default level.
    pub(crate) sampled_ids: Vec<String>,
}

/// Why a record gives no mutations.
pub(crate) enum TransformError {
    Rejected(Reason),
    Failed(Failure),
}

impl From<Reason> for TransformError {
    fn from(reason: Reason) -> Self {
        Self::Rejected(reason)
    }
}

impl From<Failure> for TransformError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Transformer {
    /// Fails on settings that no record could satisfy, and warns of those that have no effect.
    pub(crate) fn new(schema: Schema, settings: &Settings, load_id: &str, warn: &mut dyn FnMut(&str)) -> Result<Self> {
        let mapping = Arc::new(Mapping::compile(settings, &schema)?);
        let transformer = Self {
            schema,
            settings: settings.clone(),
            mapping,
            load_id: load_id.to_owned(),
            effort: Effort::default(),
            knows_ttl: false,
            tombstones: None,
        };
        for warning in transformer.fitter().check_settings()? {
            warn(&warning);
        }
        if settings.version_attribute.is_some() && settings.mode.is_none() {
            warn("items are replaced whatever their version, as --mode is not newer");
        }
        if settings.envelope.is_some_and(Envelope::wraps_row) && settings.version_attribute.is_none() {
            warn("changes apply in the order of their files, and not of their log, as --version-attribute is not set");
        }
        Ok(transformer)
    }

    /// Makes deletes leave tombstones. `expiry` counts from the Unix epoch. `set_ttl` must come first.
    pub(crate) fn leave_tombstones(&mut self, expiry: Duration) -> Result<()> {
        self.tombstones = Some(Tombstones::new(&self.schema, &self.settings, expiry)?);
        Ok(())
    }

    /// A warning, if a file's first record seems to be a change, and no setting looks at its operation.
    pub(crate) fn overlooked_envelope(&self, first: &Fields) -> Option<String> {
        let (envelope, operation) = likely_envelope(&first.item).filter(|_| self.settings.envelope.is_none())?;
        let mut read = self.settings.conditions().flat_map(Expression::columns);
        let is_heeded = read.any(|column| column.rsplit('.').next() == Some(operation));
        (!is_heeded).then(|| {
            let flags = format!("--mode changes --envelope {}", envelope.name());
            format!("the file seems to hold changes, which are read as plain records; to apply them, set {flags}")
        })
    }

    /// A warning, if a record of the file at `path` lacks the operation that its envelope should give it.
    pub(crate) fn missing_operation(&self, fields: &Fields, path: &str) -> Option<&'static str> {
        if self.settings.envelope != Some(Envelope::Dms) {
            return None;
        }
        unmarked_dms_row(&fields.item, path)
    }

    pub(crate) fn columns(&self) -> &Arc<Columns> {
        self.mapping.columns()
    }

    pub(crate) fn hidden_characters(&self, fields: &Fields) -> Option<String> {
        self.mapping.hidden_characters(fields)
    }

    /// Whether `map` needs the table's TTL attribute first, which the elements of a split list inherit.
    pub(crate) fn needs_ttl_to_map(&self) -> bool {
        !self.knows_ttl && self.settings.split_list.is_some()
    }

    /// Whether `fit` needs the table's TTL attribute first, which it must not compress or move. Most loads never need
    /// it, and DynamoDB allows only a few lookups of it a second.
    pub(crate) fn needs_ttl_to_fit(&self, mapped: &[Mapped]) -> bool {
        !self.knows_ttl && !mapped.iter().all(|mapped| self.fitter().stays_as_it_is(&mapped.item, mapped.size))
    }

    pub(crate) fn set_ttl(&mut self, attribute: Option<String>) {
        self.schema.ttl_attribute = attribute;
        self.knows_ttl = true;
    }

    pub(crate) fn map(&self, fields: Fields, context: &mut Context) -> Result<Vec<Mapped>, Reason> {
        let mut all = self.mapping.map(fields, &self.schema, context)?;
        for mapped in all.iter_mut().filter(|mapped| part::is_part(&self.schema, &mapped.item)) {
            // The part now belongs to this load, and no longer to the one that first wrote it.
            part::stamp(&mut mapped.item, self.settings.work_bucket.as_deref(), &self.load_id);
            mapped.size = item_size(&mapped.item);
        }
        if let Some(tombstones) = &self.tombstones {
            all.iter_mut().for_each(|mapped| tombstones.replace_delete(mapped));
        }
        Ok(all)
    }

    /// The keys of a record that was rejected for this reason, or `None` if one of them cannot be determined.
    pub(crate) fn keys_of_reject(&self, fields: &Fields, why: &Reason, context: &Context) -> Option<Vec<Key>> {
        let is_about_key = why.code() == RejectCode::MissingKey;
        self.mapping.keys_of_reject(fields, &self.schema, context).filter(|_| !is_about_key)
    }

    /// The write that a line of undo data asks for. Its item was stored before, so it is neither shaped nor fitted.
    pub(crate) fn reverse(&self, origin: Origin) -> Result<(Item, Transformed), TransformError> {
        let (item, action) = Reversal::parse(&origin.original)?.into_write(self.settings.merges());
        let stats = ItemStats { bytes: item_size(&item), ..ItemStats::default() };
        let write = ItemWrite { action, ..ItemWrite::new(&item, stats, &self.schema)? };
        let mutation = Mutation { origin, stages: vec![vec![write]], ..Mutation::default() };
        Ok((item, Transformed { mutations: vec![mutation], ..Transformed::default() }))
    }

    /// Makes a mutation of each item of the record that `origin` describes.
    pub(crate) fn fit(&self, all: Vec<Mapped>, origin: impl Fn() -> Origin) -> Result<Transformed, TransformError> {
        let has_siblings = all.len() > 1;
        let version = self.settings.compared_version().and_then(|name| all.first()?.item.get(name));
        let version_length = if let Some(Value::S(text)) = version { Some(text.len()) } else { None };
        let mut transformed =
            Transformed { mutations: Vec::with_capacity(all.len()), version_length, ..Transformed::default() };
        for (mapped, place) in all.into_iter().zip(0..) {
            transformed.is_loose_part |= part::is_part(&self.schema, &mapped.item);
            let mutation = self.mutation(mapped, origin(), &mut transformed.sampled_ids)?;
            let mutation = Mutation { sibling: has_siblings.then_some(place), ..mutation };
            for earlier in &transformed.mutations {
                if earlier.own()?.key == mutation.own()?.key {
                    return Err(RejectCode::KeyConflict
                        .because("two of the record's items have the same primary key")
                        .into());
                }
            }
            transformed.mutations.push(mutation);
        }
        Ok(transformed)
    }

    fn mutation(
        &self,
        Mapped { item, size, action, elements }: Mapped,
        origin: Origin,
        sampled_ids: &mut Vec<String>,
    ) -> Result<Mutation, TransformError> {
        let mut objects = Vec::new();
        let mut parts = Vec::new();
        let mut write_of = |item: Item, size: usize| -> Result<ItemWrite, TransformError> {
            let mut fitted = self.fitter().fit(item, size, origin.record)?;
            objects.append(&mut fitted.objects);
            sampled_ids.append(&mut fitted.sampled_ids);
            for part in &fitted.parts {
                parts.push(ItemWrite::new(
                    part,
                    ItemStats { bytes: item_size(part), ..ItemStats::default() },
                    &self.schema,
                )?);
            }
            Ok(ItemWrite::new(&fitted.item, fitted.stats, &self.schema)?)
        };
        let own = ItemWrite { action, ..write_of(item, size)? };
        let mut element_writes = Vec::with_capacity(elements.len());
        for element in elements {
            let size = item_size(&element);
            element_writes.push(write_of(element, size)?);
        }
        let stages = [parts, element_writes, vec![own]].into_iter().filter(|stage| !stage.is_empty()).collect();
        Ok(Mutation { origin, objects, stages, sibling: None })
    }

    fn fitter(&self) -> Fitter<'_> {
        Fitter { schema: &self.schema, settings: &self.settings, load_id: &self.load_id, effort: self.effort }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Binary, KeyType, MAX_ITEM_BYTES};
    use crate::read::Typing;

    #[test]
    fn a_part_that_its_stamp_makes_too_large_waits_for_the_ttl_attribute() {
        let schema = Schema::simple().with_sort_key("sk", KeyType::S);
        let parent = Item::from_iter([(schema.partition_key.name.clone(), Value::S("a".into()))]);
        let mut item = part::key(&schema, &parent, part::RESERVED_PREFIX, 1).unwrap();
        let room = MAX_ITEM_BYTES - item_size(&item) - part::DATA.len();
        item.insert(part::DATA.to_owned(), Value::B(Binary(vec![0; room].into())));

        let transformer = Transformer::new(schema, &Settings::default(), "id", &mut |_| {}).unwrap();
        assert!(transformer.fitter().stays_as_it_is(&item, item_size(&item)));
        let context = &mut Context { record: 1, file: "a", warn: &mut |_| {} };
        let mapped = transformer.map(Fields::put(item, Typing::DynamoDb), context).unwrap();
        assert!(transformer.needs_ttl_to_fit(&mapped));
    }
}
