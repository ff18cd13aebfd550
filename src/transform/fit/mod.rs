//! Brings an item under DynamoDB's size limit, in stored format 1.

mod plan;

use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_128;

use crate::error::{FailureCode, Reason, RejectCode, Result, quoted};
use crate::model::{
    Binary, Effort, Item, ItemStats, Key, Location, MARK, MAX_ITEM_BYTES, Object, Packed, Schema, Stored, VALUES,
    Value, item_size, parent, part,
};
use crate::settings::{Oversize, Settings, Threshold};
use plan::{Attribute, Form, Planner};

pub(crate) struct Fitter<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) settings: &'a Settings,
    pub(crate) load_id: &'a str,
    pub(crate) effort: Effort,
}

/// An item that fits, and what must be stored before it.
#[derive(Debug, Default)]
pub(crate) struct Fitted {
    pub(crate) item: Item,
    pub(crate) stats: ItemStats,
    pub(crate) objects: Vec<Object>,
    pub(crate) parts: Vec<Item>,
    /// The ids of the moved values that were not compressed at the default level.
    pub(crate) sampled_ids: Vec<String>,
}

impl Fitter<'_> {
    /// Fails on settings that no record could satisfy, and returns warnings for those with no effect.
    pub(crate) fn check_settings(&self) -> Result<Vec<String>> {
        let Self { schema, settings, .. } = self;
        let splits = settings.oversize == Some(Oversize::Split);
        if (splits || settings.split_list.is_some()) && !schema.has_text_sort_key() {
            let setting = if splits { "--oversize split" } else { "--split-list" };
            let has = if schema.sort_key.is_some() { "a number" } else { "none" };
            let table = &schema.table;
            return Err(FailureCode::InvalidSettings.because(format!(
                "{setting} needs a string or binary sort key, and table {table} has {has}; offload large values instead"
            )));
        }
        if (settings.oversize == Some(Oversize::Offload) || !settings.offload.is_empty())
            && settings.work_bucket.is_none()
        {
            return Err(FailureCode::InvalidSettings.because("offloading needs a bucket; set --work-bucket"));
        }
        let in_vain = self.thresholds().filter(|threshold| self.is_protected(&threshold.attribute));
        let warning = |threshold: &Threshold| {
            format!("{} is a key or is kept, so it is never compressed or offloaded", quoted(&threshold.attribute))
        };
        Ok(in_vain.map(warning).collect())
    }

    /// Whether an item of `size` bytes is under the limit, with no value that a setting asks to change.
    pub(crate) fn stays_as_it_is(&self, item: &Item, size: usize) -> bool {
        let is_past = |threshold: &Threshold| {
            item.get(&threshold.attribute).is_some_and(|value| value.size() > threshold.above_bytes)
        };
        self.schema.limited_size(item, size) <= self.limit(item) && !self.thresholds().any(is_past)
    }

    pub(crate) fn fit(&self, item: Item, size: usize, record: u64) -> Result<Fitted, Reason> {
        if self.stays_as_it_is(&item, size) {
            return Ok(Fitted { stats: self.measure(&item, size), item, ..Fitted::default() });
        }
        self.shrink(item, size, record)
    }

    fn shrink(&self, item: Item, size: usize, record: u64) -> Result<Fitted, Reason> {
        let limited_size = self.schema.limited_size(&item, size);
        let limit = self.limit(&item);
        // A merge must not gather: it would replace what the stored item has gathered, and
        // that item's plain attributes would hide the new ones.
        let may_gather = !item.contains_key(MARK) && !self.settings.merges();
        let (fixed, changeable): (Vec<_>, Vec<_>) = item
            .into_iter()
            .partition(|(name, value)| self.is_protected(name) || !matches!(Stored::recognise(name, value), Ok(None)));
        let fixed = Item::from_iter(fixed);
        let attributes =
            changeable.into_iter().map(|(name, value)| self.attribute(&fixed, name.into(), value)).collect();
        let planner = Planner {
            forms: self.forms(),
            // A value that cannot be moved has nothing to gain from less effort.
            effort: if self.forms() == [Form::Compressed] { Effort::DefaultLevel } else { self.effort },
            pointer_size: &|form, packed| {
                packed.pointer(self.location(form, &"0".repeat(32), packed)).to_value().size()
            },
            gathered_copies: may_gather.then(|| self.schema.copies(&fixed, MARK)),
        };
        let room = limit.checked_sub(self.schema.limited_size(&fixed, item_size(&fixed)));
        let planned = room.and_then(|room| planner.plan(attributes, room));
        let planned = planned.ok_or_else(|| self.too_large(size, limited_size, room.is_none()))?;

        let key = self.schema.key_attributes(&fixed);
        let mut fitted = Fitted::default();
        let forms: Vec<Form> = planned.iter().map(Attribute::form).collect();
        let mut changed = Vec::with_capacity(planned.len());
        for attribute in planned {
            let (name, outcome) = attribute.into_outcome();
            let value = match outcome {
                plan::Outcome::Plain(value) => value,
                plan::Outcome::Compressed(packed) => Value::B(Binary(packed.body)),
                plan::Outcome::Moved(form, packed) => {
                    let id = self.value_id(record, self.schema.key_of(&key), &name, &packed);
                    let location = self.location(form, &id, &packed);
                    self.store(&location, &packed, &fixed, &mut fitted);
                    fitted.sampled_ids.extend((!packed.is_at_default_level).then_some(id));
                    packed.pointer(location).to_value()
                }
            };
            changed.push((name.into(), value));
        }
        fitted.item = changed.into_iter().chain(fixed).collect();
        fitted.stats = ItemStats {
            compressed: forms.contains(&Form::Compressed),
            offloaded: forms.contains(&Form::Offloaded),
            split: forms.contains(&Form::Split),
            ..self.measure(&fitted.item, item_size(&fitted.item))
        };
        Ok(fitted)
    }

    /// The size that an item may have. A merge gets less, as DynamoDB also holds an update's request to the limit,
    /// and counts bytes for each clause.
    fn limit(&self, item: &Item) -> usize {
        const CLAUSE_BYTES: usize = 19;
        MAX_ITEM_BYTES.saturating_sub(if self.settings.merges() { CLAUSE_BYTES * item.len() } else { 0 })
    }

    fn thresholds(&self) -> impl Iterator<Item = &Threshold> {
        self.settings.compress.iter().chain(&self.settings.offload)
    }

    fn is_protected(&self, name: &str) -> bool {
        self.schema.depends_on(name) || self.settings.keeps(name)
    }

    fn measure(&self, item: &Item, bytes: usize) -> ItemStats {
        let percent = self.settings.near_limit.map_or(80, |percent| percent.0);
        let near_limit = self.schema.limited_size(item, bytes) * 100 > MAX_ITEM_BYTES * percent;
        ItemStats { bytes, near_limit, ..ItemStats::default() }
    }

    fn attribute(&self, fixed: &Item, name: String, value: Value) -> Attribute {
        let size = value.size();
        let applies = |thresholds: &[Threshold]| {
            thresholds.iter().find(|threshold| threshold.attribute == name).is_some_and(|it| size > it.above_bytes)
        };
        let asked = match (applies(&self.settings.offload), applies(&self.settings.compress)) {
            (true, _) => Form::Offloaded,
            (false, true) => Form::Compressed,
            (false, false) => Form::Plain,
        };
        let copies = self.schema.copies(fixed, &name);
        let stays_apart = self.schema.is_included(&name);
        Attribute::new(name, value, copies, asked, stays_apart)
    }

    fn forms(&self) -> &'static [Form] {
        match self.settings.oversize.unwrap_or_default() {
            Oversize::Auto if self.settings.work_bucket.is_some() => &[Form::Compressed, Form::Offloaded],
            Oversize::Auto | Oversize::Compress => &[Form::Compressed],
            Oversize::Offload => &[Form::Offloaded],
            Oversize::Split => &[Form::Split],
            Oversize::Reject => &[],
        }
    }

    /// The id of an offloaded or split value. A resumed load gives the same id, and any other load, item or content
    /// gives another.
    fn value_id(&self, record: u64, key: Option<Key>, attribute: &str, packed: &Packed) -> String {
        let key = key.as_ref().map_or(&[][..], Key::as_bytes);
        let digest = Sha256::new()
            .chain_update(format!("{} {record} {:x} {} ", self.load_id, xxh3_128(&packed.body), key.len()))
            .chain_update(key)
            .chain_update(attribute)
            .finalize();
        hex::encode(&digest[..16])
    }

    fn location(&self, form: Form, id: &str, packed: &Packed) -> Location {
        match (form, &self.settings.work_bucket) {
            (Form::Offloaded, Some(bucket)) => {
                Location::Object { bucket: bucket.clone(), key: format!("{VALUES}{}/{id}", self.load_id) }
            }
            _ => Location::Parts {
                prefix: format!("{}{id}#", part::RESERVED_PREFIX),
                count: packed.body.len().div_ceil(part::DATA_BYTES),
            },
        }
    }

    fn store(&self, location: &Location, packed: &Packed, fixed: &Item, fitted: &mut Fitted) {
        match location {
            Location::Object { key, .. } => fitted.objects.push(Object {
                metadata: parent::naming(&self.schema.table, &self.schema.key_attributes(fixed)),
                ..Object::new(key.clone(), packed.content_type(), packed.body.clone())
            }),
            Location::Parts { prefix, .. } => {
                for (data, number) in packed.body.chunks(part::DATA_BYTES).zip(1..) {
                    let mut item = part::key(self.schema, fixed, prefix, number).unwrap_or_default();
                    item.insert(part::DATA.to_owned(), Value::B(Binary(packed.body.slice_ref(data))));
                    part::stamp(&mut item, self.settings.work_bucket.as_deref(), self.load_id);
                    self.schema.inherit_ttl(fixed, &mut item);
                    fitted.parts.push(item);
                }
            }
        }
    }

    fn too_large(&self, size: usize, limited_size: usize, fixed_too_large: bool) -> Reason {
        let cause = match self.settings.oversize.unwrap_or_default() {
            Oversize::Reject => "--oversize is set to reject",
            _ if fixed_too_large => "the attributes that are never changed exceed that alone",
            Oversize::Auto if self.settings.work_bucket.is_none() => {
                "compression is not enough, so set --work-bucket to offload its large values"
            }
            Oversize::Compress => "compression is not enough, and --oversize allows nothing else",
            _ if self.settings.merges() => "a merge cannot gather its many attributes into one; put it whole",
            _ => "the attributes that are never changed leave too little room",
        };
        let with_indexes =
            if limited_size > size { format!(" ({limited_size} with its local indexes)") } else { String::new() };
        RejectCode::ItemTooLarge
            .because(format!("the item is {size} bytes{with_indexes}, and DynamoDB allows {MAX_ITEM_BYTES}; {cause}"))
    }
}

#[cfg(test)]
mod tests;
