//! Turns records into items that the table will take.

mod fit;
pub(crate) mod mapping;
mod transformer;
mod typing;

pub(crate) use mapping::key_from_text;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use mapping::{Context, Mapping};
pub(crate) use transformer::Transformer;
pub(crate) use typing::{EPOCH, Marks, convert};
