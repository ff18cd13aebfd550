//! Stops a load that would delete or change more than it may, before its first write.

use serde::{Deserialize, Serialize};

use super::findings::Findings;
use crate::error::{FailureCode, Result};
use crate::settings::Settings;

/// By default a mirror may delete this share of the items in scope, or this many if that is more.
const DEFAULT_PERCENT: u64 = 10;
const DEFAULT_ITEMS: u64 = 10;

/// A brake that has tripped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Brake {
    /// `max_deletes` or `max_changes`.
    pub setting: String,
    /// How many items the setting allows.
    pub allowed: u64,
    /// How many the load would delete or change.
    pub needed: u64,
    /// A few of their keys, each in plain JSON.
    pub keys: Vec<String>,
}

impl Brake {
    pub(crate) fn flag(&self) -> String {
        format!("--{}", self.setting.replace('_', "-"))
    }

    /// The flags that would let a load pass these brakes.
    pub(crate) fn release(brakes: &[Self]) -> String {
        Vec::from_iter(brakes.iter().map(|brake| format!("{} {}", brake.flag(), brake.needed))).join(" ")
    }
}

/// The brakes that the findings exceed. The one on deletes counts only if the load `deletes` its missing items.
pub(crate) fn tripped_brakes(findings: &Findings, deletes: bool, settings: &Settings) -> Vec<Brake> {
    let Findings { changes, in_scope, first_changed, first_missing, .. } = findings;
    let by_default = (in_scope * DEFAULT_PERCENT / 100).max(DEFAULT_ITEMS);
    let most_deletes = deletes.then(|| settings.max_deletes.map_or(by_default, |most| most.of(*in_scope)));
    // The other items in scope may not have been read, so the share is of those that were compared.
    let compared = changes.changed + changes.unchanged + changes.missing;
    let most_changes = settings.max_changes.map(|most| most.of(compared));
    let unless_within = |setting: &str, most: Option<u64>, needed, keys: &[String]| {
        let allowed = most.filter(|most| needed > *most)?;
        Some(Brake { setting: setting.to_owned(), allowed, needed, keys: keys.to_vec() })
    };
    let on_deletes = unless_within("max_deletes", most_deletes, changes.missing, first_missing);
    on_deletes.into_iter().chain(unless_within("max_changes", most_changes, changes.changed, first_changed)).collect()
}

/// Fails if a brake has tripped. `command` resumes the load, if it can be resumed.
pub(crate) fn check_brakes(brakes: &[Brake], command: Option<&str>) -> Result<()> {
    if brakes.is_empty() {
        return Ok(());
    }
    let describe =
        |brake: &Brake| format!("{} allows {}, and the load needs {}", brake.flag(), brake.allowed, brake.needed);
    let causes = Vec::from_iter(brakes.iter().map(describe)).join("; ");
    let cure =
        format!("{} {}", command.map_or("set".to_owned(), |command| format!("run {command}")), Brake::release(brakes));
    Err(FailureCode::BrakeTripped
        .because(format!("a brake stopped it before any write: {causes}; if the source is right, {cure}")))
}
