//! Turns records into items that the table will take.

mod fit;
pub(crate) mod mapping;
mod transformer;
mod typing;

#[cfg(any(test, feature = "fuzz"))]
pub(crate) use mapping::{Context, Mapper};
pub(crate) use transformer::Transformer;
pub(crate) use typing::{EPOCH, Marks, convert};
