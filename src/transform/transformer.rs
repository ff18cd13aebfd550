//! Takes one record through mapping and fitting.

use tokio::runtime::Handle;

use super::fit::{Fitted, Fitter};
use super::mapping::{Context, Mapped, Mapping};
use crate::aws::Clients;
use crate::error::{Failure, Reason, RejectCode, Result};
use crate::model::{Item, ItemStats, ItemWrite, Key, Mutation, Origin, Schema, item_size, part};
use crate::order::Frame;
use crate::read::{ReadAs, Record, UnseenColumns};
use crate::report::{Fate, Progress, Reject};
use crate::settings::Settings;

enum Unprepared {
    Rejected(Reason),
    Failed(Failure),
}

impl From<Reason> for Unprepared {
    fn from(reason: Reason) -> Self {
        Self::Rejected(reason)
    }
}

impl From<Failure> for Unprepared {
    fn from(error: Failure) -> Self {
        Self::Failed(error)
    }
}

pub(crate) struct Transformer {
    pub(crate) schema: Schema,
    pub(crate) settings: Settings,
    pub(crate) unseen: UnseenColumns,
    pub(crate) mapping: Mapping,
    load_id: String,
    progress: Progress,
    /// Kept until the TTL attribute has been asked for. Most loads never need it, and DynamoDB
    /// allows few such calls a second.
    ttl_lookup: Option<(Clients, Handle)>,
}

impl Transformer {
    pub(crate) fn new(
        clients: &Clients,
        schema: Schema,
        settings: &Settings,
        load_id: &str,
        progress: &Progress,
    ) -> Result<Self> {
        let mapping = Mapping::compile(settings, &schema)?;
        let transformer = Self {
            unseen: UnseenColumns::new(mapping.columns().clone()),
            mapping,
            schema,
            settings: settings.clone(),
            load_id: load_id.to_owned(),
            progress: progress.clone(),
            ttl_lookup: Some((clients.clone(), Handle::current())),
        };
        transformer.fitter().check_settings()?.iter().for_each(|warning| progress.tally().warn(None, warning));
        if settings.version_attribute.is_some() && settings.mode.is_none() {
            progress.tally().warn(None, "items are replaced whatever their version, as --mode is not newer");
        }
        Ok(transformer)
    }

    pub(crate) fn begin(&mut self, read_as: ReadAs) {
        if read_as.has_header() {
            self.unseen.forget();
        }
        self.progress.tally().read_as = Some(read_as);
    }

    /// Must come before any record can be written.
    pub(crate) fn check_columns(&mut self) -> Result<()> {
        self.unseen.warnings()?.iter().for_each(|warning| self.progress.tally().warn(None, warning));
        Ok(())
    }

    /// Gives an frame for each primary key of record `number` of `file`, or none if it is not to be written.
    pub(crate) fn prepare(
        &mut self,
        record: Record,
        number: u64,
        file: &str,
        warn: &mut dyn FnMut(&str),
    ) -> Result<(Vec<Frame>, Fate)> {
        let (line, original) = (record.line, record.original);
        match self.frames(record, number, file, warn) {
            Ok(frames) if frames.is_empty() => Ok((frames, Fate::Skipped)),
            Ok(frames) => Ok((frames, Fate::Pending)),
            Err(Unprepared::Rejected(reason)) => {
                let origin = Origin { record: number, line, original: original.to_owned() };
                Ok((Vec::new(), Fate::Rejected(Reject { origin, reason })))
            }
            Err(Unprepared::Failed(error)) => Err(error),
        }
    }

    fn frames(
        &mut self,
        Record { line, original, fields, first_read, .. }: Record,
        number: u64,
        file: &str,
        warn: &mut dyn FnMut(&str),
    ) -> Result<Vec<Frame>, Unprepared> {
        if self.settings.split_list.is_some() {
            self.learn_ttl()?;
        }
        let (record, file) = first_read.unwrap_or((number, file));
        let fields = fields?;
        self.unseen.see(&fields.item);
        let all = self.mapping.map(fields, &self.schema, &mut Context { record, file, warn })?;
        let (count, mut frames) = (all.len(), Vec::<Frame>::with_capacity(all.len()));
        for (mapped, place) in all.into_iter().zip(0..) {
            let origin = Origin { record: number, line, original: original.to_owned() };
            let (key, mutation) = self.prepare_item(mapped, origin)?;
            if frames.iter().any(|frame| frame.key == key) {
                return Err(RejectCode::KeyConflict
                    .because("two of the record's items have the same primary key")
                    .into());
            }
            frames.push(Mutation { sibling: (count > 1).then_some(place), ..mutation }.to_frame(key)?);
        }
        Ok(frames)
    }

    fn prepare_item(&mut self, mapped: Mapped, origin: Origin) -> Result<(Key, Mutation), Unprepared> {
        let Mapped { mut item, action, elements } = mapped;
        // One from a table's raw export belongs to this load now.
        if part::is_part(&self.schema, &item) {
            part::stamp(&mut item, self.settings.work_bucket.as_deref(), &self.load_id);
            self.progress.tally().has_loose_parts = true;
        }
        let (mut objects, mut parts) = (Vec::new(), Vec::new());
        let mut to_put = |item| {
            let mut fitted = self.fit(item, origin.record)?;
            objects.append(&mut fitted.objects);
            for part in &fitted.parts {
                parts.push(ItemWrite::new(
                    part,
                    ItemStats { bytes: item_size(part), ..ItemStats::default() },
                    &self.schema,
                )?);
            }
            Ok::<_, Unprepared>(ItemWrite::new(&fitted.item, fitted.stats, &self.schema)?)
        };
        let own = ItemWrite { action, ..to_put(item)? };
        let elements = elements.into_iter().map(to_put).collect::<Result<_, _>>()?;
        let key = own.key.clone();
        let stages = [parts, elements, vec![own]].into_iter().filter(|stage| !stage.is_empty()).collect();
        Ok((key, Mutation { origin, objects, stages, sibling: None }))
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

    /// For a table that does not exist yet, and so cannot be asked.
    pub(crate) fn assume_no_ttl(&mut self) {
        self.ttl_lookup = None;
    }

    fn learn_ttl(&mut self) -> Result<()> {
        if let Some((clients, runtime)) = self.ttl_lookup.take() {
            self.schema.ttl_attribute = runtime.block_on(clients.ttl_attribute(&self.schema.table))?;
        }
        Ok(())
    }
}
