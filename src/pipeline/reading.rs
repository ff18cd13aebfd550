//! The reading thread: goes through a source's parts, from the cursor on.

use std::sync::Arc;

use super::chunk::Produced;
use super::chunk_maker::Shared;
use super::chunker::{Chunker, Job};
use super::part_bytes::{Md5Reader, PinnedFile, blocking_reader};
use super::position::FileName;
use super::prefetch::Prefetch;
use crate::aws::Clients;
use crate::error::{Result, quoted};
use crate::read::{
    Bookmark, Columns, DataFile, EntryPoint, Guard, Input, ListedFile, Opened, Part, Pinned, RandomAccess, read_file,
};
use crate::report::Progress;
use crate::runtime::{Link, Producer};
use crate::settings::Settings;

pub(super) fn start_reading(job: Job, parts: Vec<Part>) -> Result<Producer<Produced>> {
    Producer::spawn(Arc::clone(&job.shared.clients.machine), move |link| {
        let mut chunker = Chunker::new(job, link);
        match read_parts(parts, &mut chunker, link) {
            Ok(()) => chunker.finish(),
            // A retry will give the last warnings again.
            Err(failure) if failure.retryable => Err(failure),
            Err(failure) => chunker.finish().and(Err(failure)),
        }
    })
}

fn read_parts(mut parts: Vec<Part>, chunker: &mut Chunker, link: &Link<Produced>) -> Result<()> {
    let Job { shared, source, start, entry_point, end, progress, .. } = &chunker.job;
    let Shared { clients, settings, transformer, .. } = &**shared;
    let first = start.resume.map(|resume| resume.cursor).unwrap_or_default();
    let reader = PartReader {
        clients: clients.clone(),
        name: Arc::clone(&source.path),
        settings: settings.clone(),
        columns: Arc::clone(transformer.columns()),
        entry_point: entry_point.clone().filter(|entry| entry.part == first.part).map(|entry| entry.point),
        until_group: end.filter(|_| matches!(parts.as_slice(), [Part::File(_)])),
        progress: progress.clone(),
        guard: Guard::default(),
        link,
    };
    if let Some(end) = end.filter(|_| reader.until_group.is_none()) {
        parts.truncate(usize::try_from(end).unwrap_or(usize::MAX));
    }
    let mut prefetch = Prefetch::new(clients, link);
    let mut unread = parts.split_off(first.part.min(parts.len())).into_iter();
    let mut bytes_before = parts.iter().map(listed_length).fold(0, u64::saturating_add);
    // The keys of a file may collide with those of one that another attempt or worker has read.
    for part in parts.iter().filter(|part| listed_length(part) > 0) {
        if let Part::Listed(file) = part {
            chunker.job.record_keys.enter_file(&file.source.name());
        }
    }
    for number in first.part.. {
        let Some(part) = unread.next() else { break };
        let from = first.bookmark.filter(|_| number == first.part);
        let length = listed_length(&part);
        match part {
            Part::File(opened) => {
                chunker.position.enter_resumable(number);
                reader.read_file(opened, from, chunker)?;
            }
            Part::ExportData(data) => {
                // The manifest's checksum covers the whole file, so a resume must read all of it.
                chunker.position.enter_whole(number);
                reader.read_export_data(&data, chunker)?;
            }
            Part::Listed(ListedFile { source, pinned }) => {
                let name = FileName { address: source.to_string().into(), path: source.name().into() };
                chunker.position.enter_listed(number, name.clone(), from);
                let fetched = prefetch.take(number, &pinned, unread.as_slice())?;
                let file = PinnedFile { bytes_before, fetched, ..reader.pinned_file(pinned) };
                reader.read_listed(file, &name, from, chunker)?;
            }
        }
        bytes_before = bytes_before.saturating_add(length);
    }
    chunker.check_warnings()
}

fn listed_length(part: &Part) -> u64 {
    if let Part::Listed(file) = part { file.pinned.length().unwrap_or_default() } else { 0 }
}

struct PartReader<'a> {
    clients: Clients,
    name: Arc<str>,
    settings: Settings,
    columns: Arc<Columns>,
    /// For the part in which reading starts.
    entry_point: Option<Arc<EntryPoint>>,
    until_group: Option<u64>,
    progress: Progress,
    /// One guard covers all of an export's parts, so that a decompression bomb cannot evade it by being split.
    guard: Guard,
    link: &'a Link<Produced>,
}

impl PartReader<'_> {
    fn read_file(&self, Opened { pinned, body }: Opened, from: Option<Bookmark>, chunker: &mut Chunker) -> Result<()> {
        let file = self.pinned_file(pinned);
        let bytes = if from.is_none() {
            file.reader(body, 0)
        } else {
            // A resume closes the open download, or S3 would keep sending bytes that are not needed.
            drop(body);
            file.open_for_head()?
        };
        let file: Arc<dyn RandomAccess> = Arc::new(file);
        read_file(bytes, self.input(&file, &self.name, from), &self.guard, chunker)
    }

    fn input<'a>(&'a self, file: &'a Arc<dyn RandomAccess>, name: &'a str, from: Option<Bookmark>) -> Input<'a> {
        let entry_point = self.entry_point.as_deref();
        Input {
            file,
            name,
            from,
            entry_point,
            until_group: self.until_group,
            settings: &self.settings,
            columns: &self.columns,
        }
    }

    fn read_listed(
        &self,
        file: PinnedFile,
        name: &FileName,
        from: Option<Bookmark>,
        chunker: &mut Chunker,
    ) -> Result<()> {
        let bytes = if from.is_some() { file.open_for_head()? } else { file.open(0..u64::MAX)? };
        let file: Arc<dyn RandomAccess> = Arc::new(file);
        // Each file has a guard of its own, as many small ones may well have the same records.
        let read = read_file(bytes, self.input(&file, &name.path, from), &Guard::default(), chunker);
        read.map_err(|failure| chunker.blame(&name.address, failure))
    }

    fn read_export_data(&self, data: &DataFile, chunker: &mut Chunker) -> Result<()> {
        let body = self.link.wait_for(data.open(&self.clients))?;
        let mut bytes = Md5Reader::new(blocking_reader(body, self.link));
        let file: Arc<dyn RandomAccess> = Arc::new(self.pinned_file(Pinned::Stream));
        // The settings for reading are meant for other files. The export itself says how it is written.
        let settings = Settings { format: Some(data.format), ..Settings::default() };
        let input = Input { settings: &settings, ..self.input(&file, &data.path, None) };
        let found_before = chunker.position.records_found;
        let read = read_file(Box::new(&mut bytes), input, &self.guard, chunker);
        read.map_err(|failure| chunker.blame(&quoted(&data.path), failure))?;
        data.verify(&bytes.finish(), chunker.position.records_found - found_before)
    }

    fn pinned_file(&self, pinned: Pinned) -> PinnedFile {
        PinnedFile {
            pinned,
            clients: self.clients.clone(),
            link: self.link.clone(),
            progress: self.progress.clone(),
            bytes_before: 0,
            fetched: None,
        }
    }
}
