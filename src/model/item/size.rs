//! Item sizes, as DynamoDB counts them.

use super::number::Number;
use super::text::Text;
use super::value::Value;

pub(crate) const MAX_ITEM_BYTES: usize = 409_600;
pub(crate) const READ_UNIT_BYTES: f64 = 4096.0;
const WRITE_UNIT_BYTES: usize = 1024;
const CONTAINER_BYTES: usize = 3;
const ELEMENT_BYTES: usize = 1;

pub(crate) fn item_size<'a>(attributes: impl IntoIterator<Item = (&'a Text, &'a Value)>) -> usize {
    attributes.into_iter().map(|(name, value)| name.len() + value.size()).sum()
}

pub(crate) fn write_units(bytes: usize) -> u32 {
    bytes.div_ceil(WRITE_UNIT_BYTES).max(1) as u32
}

impl Value {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::S(text) => text.len(),
            Self::N(number) => number.size(),
            Self::B(binary) => binary.0.len(),
            Self::Bool(_) | Self::Null => 1,
            Self::L(list) => CONTAINER_BYTES + list.len() * ELEMENT_BYTES + list.iter().map(Self::size).sum::<usize>(),
            Self::M(map) => CONTAINER_BYTES + map.len() * ELEMENT_BYTES + item_size(map),
            Self::Ss(set) => set.iter().map(String::len).sum(),
            Self::Ns(set) => set.iter().map(Number::size).sum(),
            Self::Bs(set) => set.iter().map(|binary| binary.0.len()).sum(),
        }
    }
}
