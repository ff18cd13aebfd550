//! A load's settings, spelled as in a rule.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::quoted;
use crate::load::ledger::store::Unreadable;
use crate::settings::Settings;

type Fields = BTreeMap<String, Box<RawValue>>;

/// Marks a load of several files. A release that cannot read those takes it for an unknown setting, and so leaves
/// the load alone.
const TOGETHER: &str = "together";
/// This key marks the entry of a worker that stages a stretch, and of a load that goes on from one. It keeps an earlier
/// release from resuming them, as that would read past the stretch's end, or miscount its records.
const STRETCH: &str = "stretch";
/// Holds the id of the load that an undo reverses. No rule can set it.
const UNDOES: &str = "undoes";

/// Holds only the settings that are set, so that an entry that uses no new one stays readable by earlier releases.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredSettings(Fields);

impl StoredSettings {
    pub(super) fn of(settings: &Settings, has_several_files: bool, is_stretch: bool) -> serde_json::Result<Self> {
        let mut fields = set_fields(settings)?;
        for (mark, _) in
            [(TOGETHER, has_several_files), (STRETCH, is_stretch)].into_iter().filter(|(_, is_set)| *is_set)
        {
            fields.insert(mark.to_owned(), serde_json::value::to_raw_value(&true)?);
        }
        if let Some(id) = &settings.undoes {
            fields.insert(UNDOES.to_owned(), serde_json::value::to_raw_value(id)?);
        }
        if let Some(items) = fields.get_mut("item") {
            let shapes = settings.items.iter().map(set_fields).collect::<Result<Vec<_>, _>>()?;
            *items = serde_json::value::to_raw_value(&shapes)?;
        }
        Ok(Self(fields))
    }

    /// Fails on a setting that this release lacks, as a load that ignored it would write other items.
    pub(super) fn into_settings(mut self) -> Result<Settings, Unreadable> {
        self.0.remove(TOGETHER);
        self.0.remove(STRETCH);
        let undoes = self.0.remove(UNDOES).map(|id| serde_json::from_str(id.get())).transpose()?;
        let known = fields_of(&Settings::default())?;
        if let Some(name) = self.0.keys().find(|name| !known.contains_key(*name)) {
            return Err(Unreadable::LaterSetting(quoted(name)));
        }
        let json = serde_json::to_string(&self.0)?;
        let settings = serde_json::from_str(&json).map_err(|error| Unreadable::LaterSetting(error.to_string()))?;
        Ok(Settings { undoes, ..settings })
    }
}

/// The values stay as raw JSON, which keeps the order of a `set` or a `rename`.
pub(super) fn fields_of(value: &impl Serialize) -> serde_json::Result<Fields> {
    serde_json::from_str(&serde_json::to_string(value)?)
}

fn set_fields<T: Serialize + Default>(value: &T) -> serde_json::Result<Fields> {
    let unset = fields_of(&T::default())?;
    let mut fields = fields_of(value)?;
    fields.retain(|name, value| unset.get(name).is_none_or(|unset| unset.get() != value.get()));
    Ok(fields)
}
