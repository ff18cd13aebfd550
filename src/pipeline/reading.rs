//! The reading thread: goes through a source's parts, from the cursor on.

use std::sync::Arc;

use super::chunk::Produced;
use super::chunker::{Chunker, Job};
use super::part_bytes::{Md5Reader, PinnedFile, blocking_reader};
use crate::aws::Clients;
use crate::error::{Result, quoted};
use crate::read::{Bookmark, Columns, DataFile, Guard, Input, Opened, Part, Pinned, RandomAccess, read_file};
use crate::report::Progress;
use crate::runtime::{Link, Producer};
use crate::settings::Settings;

pub(super) fn start_reading(job: Job, parts: Vec<Part>) -> Result<Producer<Produced>> {
    Producer::spawn(Arc::clone(&job.clients.machine), move |link| {
        let mut chunker = Chunker::new(job, link);
        match read_parts(parts, &mut chunker, link) {
            Ok(()) => chunker.finish(),
            // The records before the fault still count as read. A retry will give the last warnings again.
            Err(failure) if failure.retryable => chunker.flush().and(Err(failure)),
            Err(failure) => chunker.finish().and(Err(failure)),
        }
    })
}

fn read_parts(parts: Vec<Part>, chunker: &mut Chunker, link: &Link<Produced>) -> Result<()> {
    let Job { clients, name, settings, start, progress, transformer, .. } = &chunker.job;
    let first = start.resume.map(|resume| resume.cursor).unwrap_or_default();
    let reader = PartReader {
        clients: clients.clone(),
        name: name.clone(),
        settings: settings.clone(),
        columns: Arc::clone(transformer.columns()),
        progress: progress.clone(),
        guard: Guard::default(),
        link,
    };
    for (number, part) in parts.into_iter().enumerate().skip(first.part) {
        match part {
            Part::File(opened) => {
                chunker.enter_resumable(number);
                reader.read_file(opened, first.bookmark.filter(|_| number == first.part), chunker)?;
            }
            Part::ExportData(data) => {
                // The manifest's checksum covers the whole file, so a resume must read all of it.
                chunker.enter_whole(number);
                reader.read_export_data(&data, chunker)?;
            }
        }
    }
    Ok(())
}

struct PartReader<'a> {
    clients: Clients,
    name: String,
    settings: Settings,
    columns: Arc<Columns>,
    progress: Progress,
    /// One guard covers all parts, so that a bomb gains nothing by being split.
    guard: Guard,
    link: &'a Link<Produced>,
}

impl PartReader<'_> {
    fn read_file(&self, Opened { pinned, body }: Opened, from: Option<Bookmark>, chunker: &mut Chunker) -> Result<()> {
        let file = self.pinned_file(pinned);
        let bytes = file.reader(body, 0);
        let file: Arc<dyn RandomAccess> = Arc::new(file);
        let input = Input { file: &file, name: &self.name, from, settings: &self.settings, columns: &self.columns };
        read_file(bytes, input, &self.guard, chunker)
    }

    fn read_export_data(&self, data: &DataFile, chunker: &mut Chunker) -> Result<()> {
        let body = self.link.wait_for(data.open(&self.clients))?;
        let mut bytes = Md5Reader::new(blocking_reader(body, self.link));
        let file: Arc<dyn RandomAccess> = Arc::new(self.pinned_file(Pinned::Stream));
        // The settings for reading are meant for other files. The export itself says how it is written.
        let settings = Settings { format: Some(data.format), ..Settings::default() };
        let input = Input { file: &file, name: &data.path, from: None, settings: &settings, columns: &self.columns };
        let found_before = chunker.records_found;
        if let Err(failure) = read_file(Box::new(&mut bytes), input, &self.guard, chunker) {
            // The chunker's own failure, such as a denied call, is not about this file.
            return Err(if chunker.has_failed { failure } else { failure.within(&quoted(&data.path)) });
        }
        data.verify(&bytes.finish(), chunker.records_found - found_before)
    }

    fn pinned_file(&self, pinned: Pinned) -> PinnedFile {
        PinnedFile { pinned, clients: self.clients.clone(), link: self.link.clone(), progress: self.progress.clone() }
    }
}
