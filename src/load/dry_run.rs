//! Takes records as far as a load's writer would get them, so that repeated keys resolve just as they would.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::intake::scratch_bytes;
use super::ledger::{Ledger, Step, order_export};
use crate::aws::Clients;
use crate::error::{Failure, FailureCode, Result, scratch_failed};
use crate::model::{Mutation, Outcome, Schema};
use crate::order::{Bin, Budget, Dedupe, ItemOrder, KeyGroup, Positions, Shuffle, slots_of};
use crate::read::{Fields, Files, Input, PinnedFiles, ReadAs, Record, Sink, Source, format};
use crate::report::{CountedFiles, Fate, Progress, Reject, RejectsFile, Report, Status};
use crate::runtime::{stopped, unless_stopped};
use crate::settings::Settings;
use crate::transform::Transformer;

const MAX_UNKEPT_REJECTS_BYTES: usize = 1 << 20;
const MAX_BUCKET_BYTES: usize = 32 << 20;

/// Stands in the writer's place. It is called on a thread that may block.
pub(crate) trait Audience: Send + 'static {
    fn see_fields(&mut self, _: &Fields) {}
    fn see_reject(&mut self, _: &Reject) {}
    /// `is_first` among the writes of its primary key.
    fn see_write(&mut self, mutation: &Mutation, is_first: bool) -> Result<()>;
    fn end_bucket(&mut self) -> Result<()> {
        Ok(())
    }
    /// The scratch space is full, so a key that has been written may come again.
    fn cut_segment(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Files that are read as if they were one.
#[derive(Clone)]
pub(crate) struct Rehearsal {
    /// As long as a load's, which pointers hold.
    pub(crate) id: String,
    files: Vec<(Source, Settings)>,
    rejects_file: Option<PathBuf>,
    started: Instant,
    /// It does not exist yet, so nothing can be asked of it.
    pub(crate) is_table_new: bool,
    pub(crate) progress: Progress,
    pub(crate) stop: CancellationToken,
}

impl Rehearsal {
    pub(crate) fn new(files: Vec<(Source, Settings)>, rejects_file: Option<PathBuf>) -> Self {
        let (id, started) = (uuid::Uuid::now_v7().simple().to_string(), Instant::now());
        Self {
            id,
            files,
            rejects_file,
            started,
            is_table_new: false,
            progress: Progress::default(),
            stop: CancellationToken::new(),
        }
    }

    /// The first file's.
    pub(crate) fn settings(&self) -> Settings {
        self.files.first().map(|(_, settings)| settings.clone()).unwrap_or_default()
    }

    pub(crate) fn table(&self) -> Result<String> {
        self.settings().table.ok_or_else(|| FailureCode::InvalidSettings.because("no table is named"))
    }

    pub(crate) async fn run<A: Audience>(&self, clients: &Clients, schema: &Schema, audience: A) -> Result<A> {
        let rejects_file = match &self.rejects_file {
            Some(path) => Some(RejectsFile::open(path).await?),
            None => None,
        };
        let mut stage = Stage {
            segment: new_segment(&self.settings()),
            rehearsal: self.clone(),
            clients: clients.clone(),
            schema: schema.clone(),
            buckets: 0,
            rejects_file,
            audience,
        };
        let thread = tokio::task::spawn_blocking(move || {
            stage.rehearsal.files.clone().iter().try_for_each(|(source, settings)| stage.read(source, settings))?;
            stage.end_segment().map(|()| stage.audience)
        });
        let joined =
            async { thread.await.map_err(|error| FailureCode::Internal.because(format!("reading failed: {error}")))? };
        // Nothing can interrupt a read from a silent pipe.
        let reads_pipe = self.files.iter().any(|(source, _)| *source == Source::Stdin);
        if reads_pipe { unless_stopped(&self.stop, joined).await } else { joined.await }
    }

    /// The report that a load would give.
    pub(crate) fn report(&self, failure: Option<&Failure>) -> Report {
        let source = match self.files.as_slice() {
            [(only, _)] => only.to_string(),
            files => format!("{} files", files.len()),
        };
        let (table, seconds) = (self.table().unwrap_or_default(), self.started.elapsed().as_millis() as f64 / 1000.0);
        let report = Report { id: self.id.clone(), source, table, seconds, ..self.progress.tally().to_report() };
        match failure.cloned().map_or_else(|| report.verdict(), Err) {
            Ok(status) => Report { status, ..report },
            Err(_) if self.stop.is_cancelled() => Report { status: Status::Cancelled, ..report },
            Err(error) => report.failed(&error),
        }
    }
}

fn new_segment(settings: &Settings) -> Shuffle {
    Shuffle::new(Budget { memory_bytes: settings.memory_bytes(), scratch_bytes: scratch_bytes() })
}

struct Stage<A> {
    rehearsal: Rehearsal,
    clients: Clients,
    schema: Schema,
    segment: Shuffle,
    buckets: u32,
    rejects_file: Option<RejectsFile>,
    audience: A,
}

impl<A: Audience> Stage<A> {
    fn read(&mut self, source: &Source, settings: &Settings) -> Result<()> {
        let (Rehearsal { id, progress, stop, files, .. }, name) = (&self.rehearsal, source.name());
        let opened = Handle::current().block_on(unless_stopped(stop, source.open(&self.clients, stop)))?;
        let (is_alone, bytes) = (files.len() == 1, progress.counting(opened.bytes, 0));
        opened.pinned.length().filter(|_| is_alone).inspect(|&length| progress.set_length(length));
        let files: Arc<dyn Files> =
            Arc::new(CountedFiles(PinnedFiles::new(&opened.pinned, &self.clients, stop), progress.clone()));
        let mut transformer = Transformer::new(&self.clients, self.schema.clone(), settings, id, progress)?;
        if self.rehearsal.is_table_new {
            transformer.assume_no_ttl();
        }
        let columns = transformer.mapping.columns().clone();
        let input = Input { files: &files, name: &name, from: None, settings, columns: &columns };
        let mut reading = Reading { stage: self, transformer, source, name: &name, records: 0, rejected: 0 };
        let read = format::read(bytes, input, &mut reading).and(reading.keep_rejects());
        // A lone file's report says the same, with the first reason.
        let is_void = !is_alone && reading.records > 0 && reading.rejected == reading.records;
        read.and_then(|()| reading.transformer.check_columns())
            .and(if is_void { Err(FailureCode::AllRejected.because("every record was rejected")) } else { Ok(()) })
            .map_err(|error| if is_alone { error } else { error.within(&source.to_string()) })
    }

    fn end_segment(&mut self) -> Result<()> {
        let settings = self.rehearsal.settings();
        let segment = mem::replace(&mut self.segment, new_segment(&settings));
        let count = segment.summary.bin_count((settings.memory_bytes() / 4).min(MAX_BUCKET_BYTES));
        let mut frames_of = segment.into_slots().map_err(scratch_failed)?;
        for number in 0..count {
            if self.rehearsal.stop.is_cancelled() {
                return Err(stopped());
            }
            let frames = frames_of(slots_of(number, count)).map_err(scratch_failed)?;
            let bucket = Bin::order(frames, ItemOrder::of(&self.schema), self.buckets, Positions::default());
            bucket.map_err(scratch_failed)?.try_for_each(|turn| self.play(turn))?;
            self.audience.end_bucket()?;
            self.buckets += 1;
        }
        Ok(())
    }

    /// As if every write landed.
    fn play(&mut self, turn: KeyGroup) -> Result<()> {
        let (mut dedupe, first) = Dedupe::begin(turn, &self.schema)?;
        let (mut next, mut is_first, mut units) = (Some(first), true, 0.0);
        while let Some(mutation) = next {
            mutation.writes().for_each(|write| dedupe.so_far.count_item(write, &mutation.origin));
            units += mutation.writes().map(|write| f64::from(write.units)).sum::<f64>();
            self.audience.see_write(&mutation, mem::take(&mut is_first))?;
            next = dedupe.go_on(Outcome::Landed, mutation.origin, mutation.sibling, &self.schema)?;
        }
        let mut tally = self.rehearsal.progress.tally();
        tally.count_turn(dedupe.so_far);
        tally.write_units += units;
        Ok(())
    }
}

/// One file's part in it.
struct Reading<'a, A> {
    stage: &'a mut Stage<A>,
    transformer: Transformer,
    source: &'a Source,
    name: &'a str,
    records: u64,
    rejected: u64,
}

impl<A: Audience> Reading<'_, A> {
    fn keep_rejects(&mut self) -> Result<()> {
        let (tally, rejects) = self.stage.rehearsal.progress.tally().checkpoint();
        let lines = Reject::to_lines(rejects, &self.source.to_string(), tally.read_as.as_ref())?;
        self.stage.rejects_file.as_mut().map_or(Ok(()), |file| Handle::current().block_on(file.append(&lines)))
    }
}

impl<A: Audience> Sink for Reading<'_, A> {
    fn begin(&mut self, mut read_as: ReadAs) -> Result<()> {
        if let Some(window) = read_as.export.take() {
            let bucket = self.transformer.settings.work_bucket.as_deref();
            let ledger = bucket.map(|bucket| Ledger::new(&self.stage.clients, bucket)).transpose()?;
            let ordered =
                Handle::current().block_on(order_export(ledger.as_ref(), &self.stage.schema, &window, Step::Look));
            ordered?.inspect(|warning| self.stage.rehearsal.progress.tally().warn(None, warning));
        }
        self.transformer.begin(read_as);
        Ok(())
    }

    fn record(&mut self, record: Record) -> Result<()> {
        let stage = &mut *self.stage;
        if stage.rehearsal.stop.is_cancelled() {
            return Err(stopped());
        } else if stage.segment.is_full() {
            self.transformer.check_columns()?;
            stage.audience.cut_segment().and_then(|()| stage.end_segment())?;
        }
        record.fields.iter().for_each(|fields| stage.audience.see_fields(fields));
        self.records += 1;
        let (progress, line) = (&stage.rehearsal.progress, record.line);
        let warn = &mut |warning: &str| progress.tally().warn(Some(line), warning);
        let (entries, fate) = self.transformer.prepare(record, self.records, self.name, warn)?;
        for mut entry in entries {
            // The order runs on through all the files.
            entry.record = progress.tally().records().read + 1;
            stage.segment.push(&entry).map_err(scratch_failed)?;
        }
        if let Fate::Rejected(reject) = &fate {
            self.rejected += 1;
            stage.audience.see_reject(reject);
        }
        let mut tally = progress.tally();
        tally.count_read(fate);
        let (must_keep, rejected) = (tally.unkept_bytes() > MAX_UNKEPT_REJECTS_BYTES, tally.records().rejected);
        drop(tally);
        self.transformer.settings.tolerate(rejected)?;
        if must_keep { self.keep_rejects() } else { Ok(()) }
    }

    fn warn(&mut self, line: u64, warning: &str) {
        self.stage.rehearsal.progress.tally().warn(Some(line), warning);
    }
}
