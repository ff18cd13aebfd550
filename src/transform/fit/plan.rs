//! Decides which attributes to change, and how, so that as few as possible are.

use std::cmp::Reverse;

use crate::model::{Effort, Item, MARK, Packed, Value};

/// Only a value of at least this size is compressed or moved by itself. Smaller ones can only be gathered into one
/// map.
const LARGE_BYTES: usize = 4 << 10;
/// At most this many of an item's values are moved one by one, as a reader makes a request for each. Any more are
/// gathered.
const MAX_MOVED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    Compressed,
    Offloaded,
    Split,
}

pub(super) enum Outcome {
    Plain(Value),
    Compressed(Packed),
    Moved(Form, Packed),
}

/// An attribute that may be changed.
pub(super) struct Attribute {
    name: String,
    value: Value,
    plain_size: usize,
    /// How many times the attribute counts toward the size limit: once, and once more for each local index that
    /// projects it.
    copies: usize,
    /// The form that a setting asks for, whether or not the item fits.
    asked: Form,
    /// The attribute must not be gathered, as an index projects it by name.
    stays_apart: bool,
    packed: Option<Packed>,
    form: Form,
    size: usize,
}

impl Attribute {
    pub(super) fn new(name: String, value: Value, copies: usize, asked: Form, stays_apart: bool) -> Self {
        let size = value.size();
        Self { name, value, plain_size: size, copies, asked, stays_apart, packed: None, form: Form::Plain, size }
    }

    pub(super) fn form(&self) -> Form {
        self.form
    }

    pub(super) fn into_outcome(self) -> (String, Outcome) {
        let outcome = match (self.form, self.packed) {
            (Form::Plain, _) | (_, None) => Outcome::Plain(self.value),
            (Form::Compressed, Some(packed)) => Outcome::Compressed(packed),
            (form, Some(packed)) => Outcome::Moved(form, packed),
        };
        (self.name, outcome)
    }

    fn weight(&self) -> usize {
        (self.name.len() + self.size) * self.copies
    }

    fn make_plain(&mut self) {
        self.form = Form::Plain;
        self.size = self.plain_size;
    }
}

pub(super) struct Planner<'a> {
    /// The forms that the policy allows, in the order in which to try them.
    pub(super) forms: &'a [Form],
    pub(super) effort: Effort,
    pub(super) pointer_size: &'a dyn Fn(Form, &Packed) -> usize,
    /// How many times a gathered map would count toward the size limit, or `None` if attributes may not be gathered.
    pub(super) gathered_copies: Option<usize>,
}

impl Planner<'_> {
    /// Chooses a form for each attribute. It gives `None` if they cannot be brought within `room` bytes.
    pub(super) fn plan(&self, mut attributes: Vec<Attribute>, room: usize) -> Option<Vec<Attribute>> {
        if self.shrink(&mut attributes, room) {
            return Some(attributes);
        }
        let copies = self.gathered_copies.filter(|_| !self.forms.is_empty())?;
        for smaller_than in [LARGE_BYTES, usize::MAX] {
            if gather(&mut attributes, smaller_than, copies) && self.shrink(&mut attributes, room) {
                return Some(attributes);
            }
        }
        None
    }

    fn shrink(&self, attributes: &mut [Attribute], room: usize) -> bool {
        for attribute in attributes.iter_mut() {
            attribute.make_plain();
            if attribute.name == MARK {
                // The gathered map must be compressed or moved, as readers recognise it only in a stored form.
                if !self.forms.iter().any(|&form| self.change(attribute, form, usize::MAX)) {
                    return false;
                }
            } else if attribute.asked != Form::Plain {
                let below = if attribute.asked == Form::Compressed { attribute.size } else { usize::MAX };
                self.change(attribute, attribute.asked, below);
            }
        }
        let mut total: usize = attributes.iter().map(Attribute::weight).sum();
        let mut moved = 0;
        for &form in self.forms {
            attributes.sort_by_key(|attribute| Reverse(attribute.size * attribute.copies));
            for attribute in attributes.iter_mut().filter(|it| it.plain_size >= LARGE_BYTES || it.name == MARK) {
                if total <= room || moved == MAX_MOVED {
                    break;
                }
                let before = attribute.weight();
                if self.change(attribute, form, attribute.size) {
                    total -= before - attribute.weight();
                    moved += usize::from(form != Form::Compressed);
                }
            }
        }
        let Some(spare) = room.checked_sub(total) else {
            return false;
        };
        restore_needless(attributes, spare);
        true
    }

    /// Gives the attribute this form, if that is possible and makes it smaller than `below`. It returns whether it
    /// did.
    fn change(&self, attribute: &mut Attribute, form: Form, below: usize) -> bool {
        if attribute.packed.is_none() {
            attribute.packed = Packed::new(&attribute.value, self.effort).ok();
        }
        let size = match &attribute.packed {
            Some(packed) if form != Form::Compressed => (self.pointer_size)(form, packed),
            Some(packed) if packed.gzipped => packed.body.len(),
            _ => return false,
        };
        if size < below {
            attribute.form = form;
            attribute.size = size;
        }
        size < below
    }
}

/// Undoes the compression that is no longer needed. Moving one large value often leaves room for others to stay
/// plain.
fn restore_needless(attributes: &mut [Attribute], mut spare: usize) {
    attributes.sort_by_key(|attribute| attribute.plain_size);
    for attribute in attributes.iter_mut().filter(|it| it.form == Form::Compressed) {
        let growth = attribute.plain_size.saturating_sub(attribute.size) * attribute.copies;
        if growth <= spare && attribute.asked == Form::Plain && attribute.name != MARK {
            attribute.make_plain();
            spare -= growth;
        }
    }
}

/// Moves attributes into the gathered map, and says whether there were any to move.
fn gather(attributes: &mut Vec<Attribute>, smaller_than: usize, copies: usize) -> bool {
    let joins =
        |it: &Attribute| it.name != MARK && it.plain_size < smaller_than && it.asked == Form::Plain && !it.stays_apart;
    if !attributes.iter().any(joins) {
        return false;
    }
    let mut map = Vec::new();
    for attribute in attributes.extract_if(.., |it| it.name == MARK || joins(it)) {
        match attribute.value {
            Value::M(gathered_before) if attribute.name == MARK => map.extend(gathered_before),
            value => map.push((attribute.name.into(), value)),
        }
    }
    attributes.push(Attribute::new(MARK.to_owned(), Value::M(Item::from_iter(map)), copies, Form::Plain, false));
    true
}
