//! Takes one record through mapping and fitting.

use tokio::runtime::Handle;

use crate::aws::{Clients, ttl_attribute};
use crate::error::{Error, Result};
use crate::fit::{Fitted, Fitter};
use crate::format::Fields;
use crate::item::{Item, item_size};
use crate::ledger;
use crate::mapping::{self, Mapped};
use crate::prepared::{Facts, Origin, Prepared, Put};
use crate::report::Progress;
use crate::rules::Settings;
use crate::schema::Schema;
use crate::shuffle::Entry;
use crate::stored::part;

pub(super) enum Unprepared {
    Rejected(String),
    Failed(Error),
}

impl From<String> for Unprepared {
    fn from(reason: String) -> Self {
        Self::Rejected(reason)
    }
}

impl From<Error> for Unprepared {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Preparer {
    pub(super) schema: Schema,
    pub(super) settings: Settings,
    load_id: String,
    progress: Progress,
    /// Kept until the TTL attribute has been asked for. Most loads never need it, and DynamoDB
    /// allows few such calls a second.
    ttl_lookup: Option<(Clients, Handle)>,
}

impl Preparer {
    pub(super) fn new(clients: &Clients, schema: Schema, entry: &ledger::Entry, progress: &Progress) -> Result<Self> {
        let (settings, load_id) = (entry.settings.clone(), entry.name.id.clone());
        let preparer = Self {
            schema,
            settings,
            load_id,
            progress: progress.clone(),
            ttl_lookup: Some((clients.clone(), Handle::current())),
        };
        preparer.fitter().check_settings()?.iter().for_each(|warning| progress.tally().warn(None, warning));
        Ok(preparer)
    }

    pub(super) fn prepare(
        &mut self,
        fields: Fields,
        origin: Origin,
        warn: &mut dyn FnMut(&str),
    ) -> Result<Entry, Unprepared> {
        if self.settings.split_list.is_some() {
            self.learn_ttl()?;
        }
        let Mapped { mut item, elements } =
            mapping::map(fields, &self.schema, self.settings.split_list.as_deref(), warn)?;
        // One from a table's raw export belongs to this load now.
        if part::is_part(&self.schema, &item) {
            part::stamp(&mut item, self.settings.work_bucket.as_deref(), &self.load_id);
            self.progress.tally().has_loose_parts = true;
        }
        let (mut objects, mut parts) = (Vec::new(), Vec::new());
        let mut prepare_item = |item| {
            let mut fitted = self.fit(item, origin.record)?;
            objects.append(&mut fitted.objects);
            for part in &fitted.parts {
                parts.push(Put::new(part, Facts { bytes: item_size(part), ..Facts::default() }, &self.schema)?);
            }
            Ok::<_, Unprepared>(Put::new(&fitted.item, fitted.facts, &self.schema)?)
        };
        let own = prepare_item(item)?;
        let elements = elements.into_iter().map(prepare_item).collect::<Result<_, _>>()?;
        let key = own.key.clone();
        let stages = [parts, elements, vec![own]].into_iter().filter(|stage| !stage.is_empty()).collect();
        Ok(Prepared { origin, objects, stages }.to_entry(key)?)
    }

    fn fit(&mut self, item: Item, record: u64) -> Result<Fitted, Unprepared> {
        self.fitter().leave_untouched(item).or_else(|item| {
            self.learn_ttl()?;
            Ok(self.fitter().shrink(item, record)?)
        })
    }

    fn fitter(&self) -> Fitter<'_> {
        Fitter { schema: &self.schema, settings: &self.settings, load_id: &self.load_id }
    }

    fn learn_ttl(&mut self) -> Result<()> {
        if let Some((clients, runtime)) = self.ttl_lookup.take() {
            self.schema.ttl_attribute = runtime.block_on(ttl_attribute(&clients, &self.schema.table))?;
        }
        Ok(())
    }
}
