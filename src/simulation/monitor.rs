//! Checks what must hold at every moment, and keeps what the checks at the end need.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fakes::{Objects, Table};
use super::feed::{Flaw, ORIGIN, Record, number_of};
use super::nights::{Night, Nights};
use crate::aws::Timestamp;
use crate::model::{ErasedKeys, Item, Location, Pointer, Stored, Value, part};
use crate::report::{Records, Report, Status};

/// One end of a load: its id, the number of its attempts, and its status.
pub(super) type End = (String, u32, &'static str);

#[derive(Default)]
pub(super) struct Monitor {
    pub(super) breaches: Vec<String>,
    traced_breaches: usize,
    /// Something has happened after which the manual allows a write to be made again.
    pub(super) is_rough: bool,
    pub(super) files: Vec<WatchedFile>,
    /// The number of the file that has each ETag or, for a folder with no marker, each address.
    pub(super) file_by_identity: BTreeMap<String, usize>,
    /// The process behind each holder's id, and the holder of each entry that has one.
    process_by_holder: BTreeMap<String, u32>,
    holder_by_entry: BTreeMap<String, u32>,
    /// The keys of the objects of rejects that landed when their sender held no lease any more.
    pub(super) late_rejects: BTreeSet<String>,
    /// The stored ends of the loads that events began.
    pub(super) ends: BTreeSet<End>,
    pub(super) announced: BTreeSet<End>,
    /// A record that a comparison finds unchanged is skipped with no write.
    pub(super) compares: bool,
    pub(super) nights: Nights,
    /// The keys that are being erased, whose objects go before their items.
    pub(super) erased: ErasedKeys,
    /// The mirror that each process has last saved an entry for.
    night_by_process: BTreeMap<u32, Night>,
}

#[derive(Default)]
pub(super) struct WatchedFile {
    pub(super) records: Vec<Record>,
    /// The keys for which the table has seen one of the file's writes.
    pub(super) keys_seen: BTreeSet<usize>,
    origins_seen: BTreeSet<String>,
    /// For each key, the place in the file of the latest record that the table has tried.
    latest_tried: BTreeMap<usize, usize>,
    /// How many writes the table has seen again.
    pub(super) repeats: u64,
    /// `riffle cancel` began at this time, and has returned.
    pub(super) cancelled_at: Timestamp,
}

impl WatchedFile {
    pub(super) fn of(records: Vec<Record>) -> Self {
        Self { records, ..Self::default() }
    }

    /// Notes that the table has tried an item, and gives false if it comes after a later record of its key.
    /// The table's final state seldom shows that, as most such writes fail or are overwritten.
    fn try_in_order(&mut self, item: &Item) -> bool {
        let is_its_record = |record: &Record| record.item.get(ORIGIN) == item.get(ORIGIN);
        let Some(place) = self.records.iter().position(is_its_record) else { return true };
        let Record { key, condition, .. } = self.records[place];
        let latest = self.latest_tried.entry(key).or_default();
        *latest = place.max(*latest);
        // After a crash, a plain put may be made again together with the conditional one that follows it.
        place == *latest || (condition.is_none() && self.records[*latest].condition.is_some())
    }
}

/// What the monitor reads of a stored entry.
#[derive(Deserialize)]
struct Entry {
    name: EntryName,
    source: String,
    pinned: serde_json::Value,
    arrival: Option<IgnoredAny>,
    settings: serde_json::Value,
    status: Status,
    attempts: u32,
    hold: Hold,
    tally: Tally,
}

#[derive(Deserialize)]
struct EntryName {
    id: String,
    share: Option<String>,
}

#[derive(Deserialize)]
struct Hold {
    holder: String,
    until: Option<u64>,
}

#[derive(Deserialize)]
struct Tally {
    records: Records,
}

fn text_of<'a>(item: &'a Item, name: &str) -> Option<&'a str> {
    if let Some(Value::S(text)) = item.get(name) { Some(text) } else { None }
}

/// An item's sort key and origin, for the trace.
pub(super) fn describe(item: &Item) -> String {
    format!("{}={}", text_of(item, "sk").unwrap_or_default(), text_of(item, ORIGIN).unwrap_or("-"))
}

impl Monitor {
    pub(super) fn take_untraced(&mut self) -> &[String] {
        let traced = std::mem::replace(&mut self.traced_breaches, self.breaches.len());
        &self.breaches[traced..]
    }

    fn holds_a_lease(&self, process: u32) -> bool {
        self.holder_by_entry.values().any(|holder| *holder == process)
    }

    pub(super) fn night_of(&self, process: u32) -> Option<Night> {
        self.night_by_process.get(&process).cloned()
    }

    pub(super) fn write_sent(&mut self, process: u32, items: &[Item]) {
        let is_of_a_file = self.compares || items.iter().any(|item| item.contains_key(ORIGIN));
        if is_of_a_file && !self.files.is_empty() && !self.holds_a_lease(process) {
            self.breaches.push(format!("two holders: p{process} sends a write without a lease"));
        }
    }

    /// The table has carried out these writes, or found that their condition fails, unless they are invalid.
    pub(super) fn write_arrived(
        &mut self,
        items: &[Item],
        sent_at: Timestamp,
        is_valid: bool,
        objects: &Objects,
        table: &Table,
    ) {
        for item in items {
            let origin = text_of(item, ORIGIN);
            match origin.and_then(|origin| origin.split('.').next()?.parse::<usize>().ok()) {
                Some(file) if file < self.files.len() => self.note_write(file, item, sent_at, is_valid),
                _ => {}
            }
            // A delete does not say which file it is from, and a raw scan's items name the files before it.
            for file in &mut self.files {
                let is_own =
                    |record: &Record| Some(record.key) == number_of(item) && text_of(&record.item, ORIGIN) == origin;
                if file.records.iter().any(is_own) {
                    file.keys_seen.extend(number_of(item));
                }
            }
            if let Some(stored) = table.get(item) {
                self.check_pointers(stored, objects, table);
            }
        }
    }

    fn note_write(&mut self, file: usize, item: &Item, sent_at: Timestamp, is_valid: bool) {
        let file = &mut self.files[file];
        if sent_at < file.cancelled_at {
            self.breaches.push(format!("a write after cancel: {} lands once that has returned", describe(item)));
        }
        if is_valid && !file.origins_seen.insert(describe(item)) {
            file.repeats += 1;
        }
        if is_valid && !file.try_in_order(item) {
            self.breaches.push(format!("a write out of order: {} is tried after a later record", describe(item)));
        }
    }

    pub(super) fn object_stored(&mut self, process: u32, key: &str, body: &[u8]) {
        if key.contains("/rejects-") && !self.holds_a_lease(process) {
            self.late_rejects.insert(key.to_owned());
        }
        if !key.starts_with("ledger/loads/") && !key.starts_with("ledger/shares/") {
            return;
        }
        let entry: Entry = serde_json::from_slice(body).unwrap();
        let holder = *self.process_by_holder.entry(entry.hold.holder.clone()).or_insert(process);
        match entry.hold.until {
            Some(_) => self.holder_by_entry.insert(key.to_owned(), holder),
            None => self.holder_by_entry.remove(key),
        };
        let is_of_an_event = entry.arrival.is_some() && entry.name.share.is_none();
        if is_of_an_event && !matches!(entry.status, Status::Running | Status::Ignored) {
            self.ends.insert((entry.name.id.clone(), entry.attempts, entry.status.name()));
        }
        let identity = entry.pinned["object"]["e_tag"].as_str().unwrap_or(&entry.source);
        let Some(&file) = self.file_by_identity.get(identity) else { return };
        // A mirror also saves the entry of one that it fences off, and so keeps the first night that it has saved.
        if entry.settings["delete_missing"] == true && entry.hold.until.is_some() && holder == process {
            let night = Night { id: entry.name.id.clone(), number: file, is_last: file + 1 == self.files.len() };
            self.night_by_process.entry(process).or_insert(night);
        }
        // A load that failed before its first write may start afresh, and try its records again.
        if entry.name.share.is_none() && entry.tally.records.read == 0 {
            self.files[file].latest_tried.clear();
        }
        self.check_checkpoint(file, &entry);
    }

    /// A record can be counted as done only once the table has seen a write of its key, or if it is left out.
    fn check_checkpoint(&mut self, file: usize, entry: &Entry) {
        let file = &self.files[file];
        let is_seen = |record: &&Record| {
            record.is_left_out() || (record.flaw != Some(Flaw::Reader) && file.keys_seen.contains(&record.key))
        };
        let seen = file.records.iter().filter(is_seen).count() as u64;
        let Records { written, superseded, skipped, .. } = entry.tally.records;
        let done = if self.compares { written } else { written + superseded + skipped };
        if done > seen {
            self.breaches
                .push(format!("a checkpoint ahead of its writes: it has {done} records, and the table {seen}"));
        }
    }

    pub(super) fn value_deleted(&mut self, objects: &Objects, table: &Table) {
        // A load that resumes stores again whatever `gc` has deleted.
        self.is_rough = true;
        for item in table.items() {
            self.check_pointers(item, objects, table);
        }
    }

    fn check_pointers(&mut self, item: &Item, objects: &Objects, table: &Table) {
        if table.schema.key_of(item).is_some_and(|key| self.erased.covers(&key)) {
            return;
        }
        for (name, value) in item {
            let Ok(Some(Stored::Pointer(Pointer { location, .. }))) = Stored::recognise(name, value) else { continue };
            let is_stored = match location {
                Location::Object { bucket, key } => objects.current(&bucket, &key).is_ok(),
                Location::Parts { prefix, count } => (1..=count)
                    .all(|number| table.get(&part::key(&table.schema, item, &prefix, number).unwrap()).is_some()),
            };
            if !is_stored {
                self.breaches.push(format!("a dangling pointer: in {}", describe(item)));
            }
        }
    }

    pub(super) fn end_announced(&mut self, report: &Report) {
        self.announced.insert((report.id.clone(), report.attempts, report.status.name()));
    }
}
