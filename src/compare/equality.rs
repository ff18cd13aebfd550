//! Tells whether two items are equal once restored. It fetches a large value only if checksums cannot decide.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::error::{Result, internal};
use crate::model::{Item, Location, MARK, Mutation, Pointer, Stored, Value, checksum, inflate, part, value_of};
use crate::readback::MAX_RESTORED_BYTES;

/// What a comparison may have to ask for, beside the items that it was given. Each call blocks.
pub(crate) trait Table {
    /// The payload that a pointer in `parent` names, or `None` if that is gone, damaged or out of bounds.
    fn payload(&self, pointer: &Pointer, parent: &Item) -> Result<Option<Vec<u8>>>;

    /// The items under some distinct keys.
    fn items(&self, keys: Vec<Item>) -> Result<Vec<Item>>;
}

#[derive(Clone, Copy)]
pub(super) struct Opener<'a> {
    pub(super) table: &'a dyn Table,
    /// The mutations whose objects and parts are not stored yet.
    pub(super) unwritten: &'a [Mutation],
}

/// Decompresses a stored value. `None` if it is damaged.
pub(super) fn inflated(kind: &str, gzip: &[u8]) -> Option<Value> {
    inflate(gzip, MAX_RESTORED_BYTES).and_then(|payload| value_of(kind, payload)).ok()
}

/// An attribute's value, inflated if it was compressed.
enum Content<'a> {
    Here(Cow<'a, Value>),
    Elsewhere(Pointer),
}

impl<'a> Content<'a> {
    /// Recognises a value's stored form. A damaged form is taken as an ordinary value.
    fn of(name: &str, value: &'a Value) -> Self {
        match Stored::recognise(name, value) {
            Ok(Some(Stored::Pointer(pointer))) => Self::Elsewhere(pointer),
            Ok(Some(Stored::Compressed { kind, gzip })) => {
                Self::Here(inflated(kind, &gzip).map_or(Cow::Borrowed(value), Cow::Owned))
            }
            Ok(None) | Err(_) => Self::Here(Cow::Borrowed(value)),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Here(value) => value.type_name(),
            Self::Elsewhere(pointer) => pointer.kind,
        }
    }

    fn checksum(&self) -> Result<String> {
        match self {
            Self::Here(value) => checksum(value).map_err(internal),
            Self::Elsewhere(pointer) => Ok(pointer.sha256.clone()),
        }
    }
}

impl Opener<'_> {
    /// The names of the attributes that differ, except the `ignored` ones.
    pub(super) fn differing(&self, one: &Item, other: &Item, ignored: &[String]) -> Result<Vec<String>> {
        let has_same_names = one.len() == other.len() && one.iter().all(|(name, _)| other.contains_key(name));
        let (one, other) = match has_same_names && self.has_same_form(MARK, one, other)? {
            true => (Cow::Borrowed(one), Cow::Borrowed(other)),
            false => (self.ungathered(one)?, self.ungathered(other)?),
        };
        let names: BTreeSet<&str> = one.iter().chain(other.iter()).map(|(name, _)| name.as_str()).collect();
        let mut differing = Vec::new();
        for name in names.into_iter().filter(|name| !ignored.iter().any(|it| it == name)) {
            if !self.has_same_form(name, &one, &other)? && !self.has_same_content(name, &one, &other)? {
                differing.push(name.to_owned());
            }
        }
        Ok(differing)
    }

    /// Whether an attribute is known to be the same in both items, with nothing fetched.
    fn has_same_form(&self, name: &str, one: &Item, other: &Item) -> Result<bool> {
        if one.has_same(name, other) {
            return Ok(true);
        }
        let Some((one, other)) = one.get(name).zip(other.get(name)) else { return Ok(false) };
        Ok(match [one, other].map(|value| Content::of(name, value)) {
            [Content::Here(one), Content::Here(other)] => one.is_same(&other),
            [one, other] => one.kind() == other.kind() && one.checksum()? == other.checksum()?,
        })
    }

    /// Compares by fetching the values. Equal numbers or sets can have different checksums, by spelling or by order.
    fn has_same_content(&self, name: &str, one: &Item, other: &Item) -> Result<bool> {
        let Some(values) = one.get(name).zip(other.get(name)) else { return Ok(false) };
        let [own, others] = [values.0, values.1].map(|value| Content::of(name, value));
        let is_elsewhere = [&own, &others].iter().any(|content| matches!(content, Content::Elsewhere(_)));
        if !is_elsewhere || own.kind() != others.kind() || matches!(own.kind(), "S" | "B") {
            return Ok(false);
        }
        Ok(self.fetch(own, one)?.zip(self.fetch(others, other)?).is_some_and(|(own, others)| own.is_same(&others)))
    }

    /// The item with its gathered attributes beside the others. It stays as it is if they cannot be read.
    pub(super) fn ungathered<'i>(&self, item: &'i Item) -> Result<Cow<'i, Item>> {
        let Some(value) = item.get(MARK) else { return Ok(Cow::Borrowed(item)) };
        let content = Content::of(MARK, value);
        let Some(Cow::Owned(Value::M(mut all))) = self.fetch(content, item)? else { return Ok(Cow::Borrowed(item)) };
        all.extend(item.clone().into_iter().filter(|(name, _)| name != MARK));
        Ok(Cow::Owned(all))
    }

    /// A value as a person should see it. One that is stored elsewhere stays a pointer.
    pub(super) fn shown(&self, name: &str, value: &Value) -> Result<Value> {
        Ok(match Content::of(name, value) {
            Content::Here(value) => value.into_owned(),
            Content::Elsewhere(pointer) => {
                let payload = self.unwritten_payload(&pointer)?;
                payload.and_then(|payload| value_of(pointer.kind, payload).ok()).unwrap_or_else(|| value.clone())
            }
        })
    }

    fn fetch<'v>(&self, content: Content<'v>, parent: &Item) -> Result<Option<Cow<'v, Value>>> {
        let pointer = match content {
            Content::Here(value) => return Ok(Some(value)),
            Content::Elsewhere(pointer) => pointer,
        };
        let payload = match self.unwritten_payload(&pointer)? {
            None => self.table.payload(&pointer, parent)?,
            at_hand => at_hand,
        };
        Ok(payload.and_then(|payload| value_of(pointer.kind, payload).ok()).map(Cow::Owned))
    }

    fn unwritten_payload(&self, pointer: &Pointer) -> Result<Option<Vec<u8>>> {
        let mut body = Vec::new();
        for mutation in self.unwritten {
            match &pointer.location {
                Location::Object { key, .. } => {
                    body.extend(mutation.objects.iter().filter(|it| it.key == *key).flat_map(|it| it.body.iter()));
                }
                Location::Parts { prefix, .. } => {
                    for write in mutation.writes().filter(|it| it.key.sort_bytes().starts_with(prefix.as_bytes())) {
                        if let Some(Value::B(data)) = write.to_item()?.get(part::DATA) {
                            body.extend_from_slice(&data.0);
                        }
                    }
                }
            }
        }
        Ok(pointer.unpack(body))
    }
}
