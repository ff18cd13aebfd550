//! Everything around Riffle that acts: uploaders, Lambda, Step Functions, people and an application.

mod application;
mod lambda;
mod operator;
mod run;
mod stories;
mod uploads;

pub(super) use application::{ApplicationWrite, NOTE};
pub(super) use run::Run;
pub(super) use uploads::STRAY;
