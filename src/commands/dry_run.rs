//! Runs the pipeline into a destination other than the table, as `plan` and `prepare` do.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::aws::{Capacity, Clients};
use crate::compare::{OldItems, check_brakes};
use crate::error::{Failure, FailureCode, Result};
use crate::load::{ExportStep, Input, Ledger, order_export};
use crate::model::{ErasedKeys, Mutation, Outcome, Schema};
use crate::order::{Bin, Dedupe};
use crate::pipeline::{Access, Destination, Journal, Lender, Pipeline, SourceInput, Tally, Tracker, WriteOrder};
use crate::read::ExportWindow;
use crate::report::{Progress, RejectsFile, Report, Status};
use crate::settings::Settings;
use crate::write::WriteEvent;

/// Limits the size of a bulk file, and the time between two checks for Ctrl-C.
pub(super) const MAX_BIN_BYTES: usize = 32 << 20;

/// Sources that are read as if they were one, with no change to the table or the ledger.
pub(crate) struct DryRun {
    clients: Clients,
    /// A placeholder as long as a load's id, so that pointers have their real size.
    pub(super) id: String,
    sources: Vec<(Input, Settings)>,
    rejects_file: Option<PathBuf>,
    started_at: Instant,
    pub(crate) tracker: Tracker,
    pub(crate) stop: CancellationToken,
}

impl DryRun {
    pub(crate) fn new(clients: &Clients, sources: Vec<(Input, Settings)>, rejects_file: Option<PathBuf>) -> Self {
        Self {
            clients: clients.clone(),
            id: clients.clock.new_id(),
            sources,
            rejects_file,
            started_at: clients.clock.instant(),
            tracker: Tracker::new(Tally::default(), "", Progress::default()),
            stop: CancellationToken::new(),
        }
    }

    /// The settings of the first source, which apply to all of them.
    pub(crate) fn settings(&self) -> Settings {
        self.sources.first().map(|(_, settings)| settings.clone()).unwrap_or_default()
    }

    pub(crate) fn table(&self) -> Result<String> {
        self.settings().table.ok_or_else(|| FailureCode::InvalidSettings.because("no table is named"))
    }

    /// A table that does not exist yet has no `capacity`.
    pub(super) async fn run(
        &self,
        schema: &Schema,
        capacity: Option<&Capacity>,
        lender: Option<Arc<dyn Lender>>,
        destination: &mut dyn Destination,
    ) -> Result<()> {
        let settings = self.settings();
        let rejects_file = match &self.rejects_file {
            Some(path) => Some(Mutex::new(RejectsFile::open(path).await?)),
            None => None,
        };
        let journal = DryJournal { dry_run: self, rejects_file };
        let no_capacity = Capacity::default();
        let pipeline = Pipeline {
            clients: &self.clients,
            schema,
            capacity: capacity.unwrap_or(&no_capacity),
            settings: &settings,
            unstaged_source: None,
            is_table_new: capacity.is_none(),
            load_id: &self.id,
            memory_bytes: settings.memory_bytes(),
            order: WriteOrder { is_comparing: settings.compares(), ..WriteOrder::default() },
            runs: None,
            stages: false,
            reads_all_first: settings.strict,
            stops_for_workers: false,
            dividing: None,
            lender,
            erased: ErasedKeys::default(),
            destination,
            journal: &journal,
            tracker: &self.tracker,
            stop: &self.stop,
        };
        let sent = pipeline.run(self.sources.iter().map(source_input).collect::<Result<_>>()?).await;
        // A run that failed has rejects to show too.
        let saved = journal.save_rejects().await;
        sent.and(saved)
    }

    /// The report that a load would give.
    pub(crate) fn report(&self, failure: Option<&Failure>) -> Report {
        let (source, files) = match self.sources.as_slice() {
            [(Input::Files { address, list: Ok(list) }, _)] => (address.clone(), Some(list.files().len() as u64)),
            [(only, _)] => (only.address(), None),
            sources => (format!("{} files", sources.len()), None),
        };
        let tally = self.tracker.tally();
        let seconds = (self.clients.clock.instant() - self.started_at).as_millis() as f64 / 1000.0;
        let report = Report {
            id: self.id.clone(),
            source,
            files,
            table: self.table().unwrap_or_default(),
            seconds,
            ..tally.to_report(&self.settings())
        };
        let verdict = || check_brakes(&report.brakes, None).and_then(|()| tally.verdict());
        match failure.cloned().map_or_else(verdict, Err) {
            Ok(status) => Report { status, ..report },
            Err(_) if self.stop.is_cancelled() => Report { status: Status::Cancelled, ..report },
            Err(failure) => report.failed(&failure),
        }
    }
}

fn source_input((input, settings): &(Input, Settings)) -> Result<SourceInput> {
    let (name, access) = match input {
        Input::File(source) => (source.name(), Access::Unopened(source.clone())),
        Input::Pipe(pipe) => (pipe.source.name(), Access::Opened(pipe.open()?)),
        Input::Refused(_, failure) => return Err(failure.clone()),
        Input::Files { list, .. } | Input::Marked { list, .. } => (String::new(), Access::Listed(list.clone()?)),
    };
    Ok(SourceInput { address: input.address(), name, settings: settings.clone(), access })
}

/// Dedupes and counts a bin's writes as if every one landed. `visit` sees each mutation, and whether it is its key's first.
pub(super) fn assume_landed(
    bin: Bin,
    schema: &Schema,
    tracker: &Tracker,
    mut visit: impl FnMut(&Mutation, bool) -> Result<()>,
) -> Result<()> {
    const KEYS_AT_ONCE: usize = 256;
    let count = |keys, write_units| tracker.apply(WriteEvent::Answered { keys, write_units, throttled_writes: 0 });
    let mut keys = Vec::new();
    let mut write_units = 0.0;
    for group in bin {
        let (mut dedupe, first) = Dedupe::begin(group, schema)?;
        let mut next = Some(first);
        let mut is_first = true;
        while let Some(mutation) = next {
            for write in mutation.writes() {
                dedupe.result.count_item(write, &mutation.origin);
                write_units += f64::from(write.units);
            }
            visit(&mutation, is_first)?;
            is_first = false;
            next = dedupe.advance(Outcome::Landed, mutation.origin, mutation.sibling, schema)?;
        }
        keys.push(dedupe.result);
        if keys.len() == KEYS_AT_ONCE {
            count(mem::take(&mut keys), mem::take(&mut write_units))?;
        }
    }
    count(keys, write_units)
}

/// A journal that saves only the rejects, and never writes to the ledger.
struct DryJournal<'a> {
    dry_run: &'a DryRun,
    rejects_file: Option<Mutex<RejectsFile>>,
}

impl DryJournal<'_> {
    async fn save_rejects(&self) -> Result<()> {
        let (_, reject_lines) = self.dry_run.tracker.take_for_saving();
        match &self.rejects_file {
            Some(file) => file.lock().await.append(&reject_lines).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Journal for DryJournal<'_> {
    async fn admit_export(&self, schema: &Schema, window: &ExportWindow) -> Result<Option<&'static str>> {
        let ledger = Ledger::of(&self.dry_run.clients, &self.dry_run.settings())?;
        order_export(ledger.as_ref(), schema, window, ExportStep::Look).await
    }

    async fn keep_old_items(&self, _: u32, _: OldItems) -> Result<Option<(u32, u32)>> {
        Ok(None)
    }

    /// A dry run goes on past a tripped brake, so that it can show the changes. Its report still names the brake.
    async fn admit_changes(&self) -> Result<()> {
        Ok(())
    }

    async fn save(&self, _: &WriteOrder) -> Result<()> {
        self.save_rejects().await
    }
}
