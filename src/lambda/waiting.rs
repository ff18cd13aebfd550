//! Tracks the files that wait for a marker, and reports as a failed load those that are not loaded in time.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};

use super::answer::Answer;
use crate::aws::{Clients, S3Bucket};
use crate::error::{FailureCode, Result};
use crate::load::{Caller, Input, Ledger, Load, WaitingFile};
use crate::read::{ListedFile, Pinned, PinnedObject, S3Object, Source, beside};
use crate::settings::Settings;

/// Notes are processed this many at a time, so that an interrupted sweep still makes progress.
const NOTES_AT_ONCE: usize = 5000;

/// Leaves a note of an uploaded file in the `swept` ledger.
pub(super) async fn note_waiting(
    clients: &Clients,
    swept: &Ledger,
    object: &S3Object,
    marker: &str,
    settings: &Settings,
) -> Result<()> {
    let Some(current) = current_version(clients, &object.bucket, &object.key).await? else { return Ok(()) };
    let table = settings.table.as_deref().unwrap_or_default();
    let work_bucket = settings.work_bucket.as_deref().unwrap_or(&swept.bucket.name);
    swept.note_waiting(&WaitingFile::new(current, marker, table, work_bucket)).await
}

/// Adds to `answer` a failed load for each folder with files that are overdue and that no load has taken.
pub(super) async fn sweep_waiting(
    clients: &Clients,
    swept: &Ledger,
    deadline: Option<Instant>,
    answer: &mut Answer,
) -> Result<()> {
    for notes in swept.overdue_notes().await?.chunks(NOTES_AT_ONCE) {
        if deadline.is_some_and(|deadline| clients.clock.instant() >= deadline) {
            break;
        }
        let read = |key: String| async move { swept.overdue_file(&key).await.map(|file| Some(key).zip(file)) };
        let overdue: Vec<_> =
            stream::iter(notes.to_vec()).map(read).buffered(S3Bucket::CALLS_AT_ONCE).try_collect().await?;
        let (notes, files) = overdue.into_iter().flatten().unzip();
        let untaken = untaken(clients, files).await?;
        for ([_, _, folder], files) in by_folder(untaken) {
            let Some(load) = failed_load(swept, &folder, &files) else { continue };
            let result = load.attempt(clients).await;
            // The notes stay until the ledger has the failure.
            if let Some(error) = result.report.error.as_ref().filter(|_| result.report.retryable) {
                return Err(FailureCode::LedgerConflict.because(error));
            }
            answer.add(result);
        }
        swept.bucket.delete(notes).await?;
    }
    Ok(())
}

async fn current_version(clients: &Clients, bucket: &str, key: &str) -> Result<Option<PinnedObject>> {
    match source_of(bucket, key).open(clients).await.map(|opened| opened.pinned) {
        Ok(Pinned::Object(current)) => Ok(Some(current)),
        Err(failure) if failure.code != FailureCode::SourceNotFound => Err(failure),
        _ => Ok(None),
    }
}

fn source_of(bucket: &str, key: &str) -> Source {
    Source::S3(S3Object::current(bucket, key))
}

/// The files that are in no load's list, and have been neither replaced nor deleted.
async fn untaken(clients: &Clients, files: Vec<WaitingFile>) -> Result<Vec<WaitingFile>> {
    let since = files.iter().map(|file| file.modified).min().unwrap_or_default();
    let mut taken = Taken { clients, since, by_folder: HashMap::new() };
    let mut unlisted = Vec::new();
    for file in files {
        if !taken.has(&file).await? {
            unlisted.push(file);
        }
    }
    let if_still_there = |file: WaitingFile| async move {
        // A file that cannot be opened, such as an archived one, may still exist.
        let is_gone = match current_version(clients, &file.bucket, &file.key).await {
            Ok(current) => current.is_none_or(|current| current.e_tag != file.e_tag),
            Err(_) => false,
        };
        (!is_gone).then_some(file)
    };
    let checked = stream::iter(unlisted).map(if_still_there).buffered(S3Bucket::CALLS_AT_ONCE);
    Ok(checked.collect::<Vec<_>>().await.into_iter().flatten().collect())
}

/// The files that loads have listed. Each folder's lists are read when they are first needed.
struct Taken<'a> {
    clients: &'a Clients,
    /// The time of the oldest file in question, in seconds since 1970.
    since: i64,
    /// The listed files, by their work bucket, table, bucket and folder.
    by_folder: HashMap<[String; 4], ListedUntil>,
}

/// For each listed key and ETag, the time up to which an upload of it counts as taken, in seconds since 1970.
type ListedUntil = HashMap<(String, String), i64>;

impl Taken<'_> {
    async fn has(&mut self, file: &WaitingFile) -> Result<bool> {
        let version = (file.key.clone(), file.e_tag.clone());
        let folders = file.key.rmatch_indices('/').map(|(slash, _)| &file.key[..=slash]).chain([""]);
        for folder in folders.collect::<Vec<_>>() {
            let place = [&file.work_bucket, &file.table, &file.bucket, folder].map(str::to_owned);
            if !self.by_folder.contains_key(&place) {
                let listed = self.read(&place).await?;
                self.by_folder.insert(place.clone(), listed);
            }
            if self
                .by_folder
                .get(&place)
                .and_then(|listed| listed.get(&version))
                .is_some_and(|until| file.modified <= *until)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn read(&self, [work_bucket, table, bucket, folder]: &[String; 4]) -> Result<ListedUntil> {
        let ledger = Ledger::new(self.clients, work_bucket)?;
        let mut lists = ledger.lists_of_folder(table, bucket, folder).await?;
        lists.sort_by_key(|list| list.modified);
        // A file in the newest list counts as taken even if it is uploaded again, as the same content changes nothing.
        let newest = lists.pop().map(|list| (list.key, i64::MAX));
        let older = lists.into_iter().map(|list| (list.key, list.modified.seconds()));
        let mut versions = HashMap::new();
        for (key, until) in older.filter(|(_, until)| *until >= self.since).chain(newest) {
            let list = ledger.list(&key).await?;
            let objects = list.files().iter().filter_map(ListedFile::object);
            versions.extend(objects.map(|object| ((object.key.clone(), object.e_tag.clone()), until)));
        }
        Ok(versions)
    }
}

/// Groups the files by their table, bucket and folder. Partitions such as `day=1/` count as part of the folder above.
fn by_folder(files: Vec<WaitingFile>) -> BTreeMap<[String; 3], Vec<WaitingFile>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let folder = beside(&file.key, "").split_inclusive('/').take_while(|step| !step.contains('=')).collect();
        groups.entry([file.table.clone(), file.bucket.clone(), folder]).or_default().push(file);
    }
    groups
}

/// A load that fails at once, so that it is listed, announced and counted as any other failure is.
fn failed_load(swept: &Ledger, folder: &str, files: &[WaitingFile]) -> Option<Load> {
    let first = files.iter().min_by_key(|file| &file.key)?;
    let which = match files.len() - 1 {
        0 => "the file".to_owned(),
        others => format!("the file, or {others} more of its folder,"),
    };
    let marker = source_of(&first.bucket, &format!("{folder}{}", first.marker));
    let cure =
        format!("upload a marker such as {marker}, or rename what is hidden, or give it a rule with ignore = true");
    let failure = FailureCode::NeverLoaded.because(format!("no load has taken {which} within an hour; {cure}"));
    let settings = Settings { work_bucket: Some(swept.bucket.name.clone()), ..Settings::for_table(&first.table) };
    let input = Input::Files { address: source_of(&first.bucket, &first.key).to_string(), list: Err(failure.clone()) };
    Some(Load::of(input, settings).caller(Caller::Reaper { execution: None, failure }))
}
