//! Turns records into items that the table will take.

mod expression;
mod fit;
mod mapping;
mod tombstones;
mod transformer;
mod type_survey;

pub(crate) use expression::holds;
pub(crate) use fit::{Fitted, Fitter};
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use mapping::Mapping;
pub(crate) use mapping::{Context, RecordKeys, check_application_item, key_from_text};
pub(crate) use transformer::{TransformError, Transformed, Transformer};
pub(crate) use type_survey::TypeSurvey;
