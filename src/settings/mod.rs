//! The settings of a load.

mod allowance;
mod array_literal;
mod check;
mod comparing;
mod definition;
mod dialect;
mod envelope;
pub(crate) mod expression;
mod file;
mod kind;
mod mistake;
mod mode;
mod named;
mod rejects_rule;
mod rules;
mod shape;
mod template;
pub(crate) mod time;
mod truth;
mod typing;
mod values;

pub use allowance::Allowance;
pub use definition::Settings;
pub use dialect::Dialect;
pub use envelope::Envelope;
pub use expression::Condition;
pub(crate) use expression::Expression;
pub use kind::Kind;
pub(crate) use mistake::Mistake;
pub use mode::Mode;
pub use named::Named;
pub(crate) use named::given_to;
pub(crate) use rejects_rule::RejectSource;
pub use rules::Rules;
pub(crate) use rules::{Rule, rule_name};
pub use shape::Shape;
pub use template::Template;
pub(crate) use template::{Field, Piece, as_computed};
pub(crate) use truth::boolean;
pub(crate) use typing::{Marks, convert, has_tagged_content};
pub(crate) use values::parse_units;
pub use values::{
    DecimalMark, Delimiter, Encoding, Format, Oversize, Percent, Period, Pointer, Size, ThousandsMark, Threshold,
};
