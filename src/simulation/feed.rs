//! The files of one run, as records and as bytes.

use std::io::Read;

use fastrand::Rng;
use serde_json::json;

use super::fakes::RANK;
use crate::model::{Item, Plain, Text, Value, tombstone};
use crate::settings::{Dialect, Mode, Settings};

/// Names the file and the record that an item came from, as in `0.17`.
pub(super) const ORIGIN: &str = "origin";
pub(super) const VERSION: &str = "version";
pub(super) const COLOUR: &str = "colour";
/// Makes a file outgrow the least memory with few records, and is the value that is offloaded or split.
pub(super) const BODY: &str = "body";
pub(super) const LIST: &str = "list";
/// The table's TTL attribute.
pub(super) const EXPIRES: &str = "expires";
/// The colour that a run with a filter leaves out.
pub(super) const LEFT_OUT_COLOUR: &str = "green";
/// The columns of the formats that have no nesting.
pub(super) const COLUMNS: [&str; 7] = ["pk", "sk", ORIGIN, VERSION, COLOUR, BODY, RANK];
/// A dump has this column too, which holds an escaped line break and is dropped.
const LINES: &str = "lines";

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) key: usize,
    /// For a delete, only the key and any version.
    pub(super) item: Item,
    pub(super) is_delete: bool,
    pub(super) condition: Option<Condition>,
    pub(super) flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    Exists,
    Absent,
    IsRed,
}

/// Who will reject a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    Reader,
    Table,
}

/// What the records of a run are like.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub(super) mode: Mode,
    pub(super) keys: usize,
    pub(super) most_records: usize,
    pub(super) body_bytes: usize,
    pub(super) has_conditions: bool,
    pub(super) has_lists: bool,
    pub(super) has_huge_values: bool,
    pub(super) has_flaws: bool,
    pub(super) has_filter: bool,
    /// In modes `changes` and `delete`, whether the version is compared.
    pub(super) has_versions: bool,
    pub(super) has_tombstones: bool,
    /// The changes are Debezium's. Otherwise `--delete-when` marks the deletes.
    pub(super) has_envelope: bool,
}

pub(super) fn text(text: impl Into<Text>) -> Value {
    Value::S(text.into())
}

pub(super) fn key_of(key: usize) -> Item {
    Item::from_iter([("pk".to_owned(), text(format!("p{}", key % 7))), ("sk".to_owned(), text(format!("k{key}")))])
}

/// The number of an item's key, unless it is a part or a list's element.
pub(super) fn number_of(item: &Item) -> Option<usize> {
    if let Some(Value::S(sort_key)) = item.get("sk") { sort_key.strip_prefix('k')?.parse().ok() } else { None }
}

pub(super) fn item(key: usize, origin: &str, version: usize) -> Item {
    let mut item = key_of(key);
    item.insert(ORIGIN.to_owned(), text(origin));
    item.insert(VERSION.to_owned(), Value::N(version.into()));
    item
}

/// An item that lies outside a mirror's scope.
pub(super) fn other_entity(number: usize) -> Item {
    let mut item = item(number, "other", 0);
    item.insert("sk".to_owned(), text(format!("x{number}")));
    item
}

/// A tombstone, but for its TTL.
pub(super) fn tombstone(key: usize, version: Value) -> Item {
    let mut item = key_of(key);
    item.extend([(VERSION.to_owned(), version), (tombstone::MARK.to_owned(), Value::Bool(true))]);
    item
}

impl Recipe {
    /// Whether the records can be rows of a table, as in CSV.
    pub(super) fn is_flat(&self) -> bool {
        !self.has_conditions && !self.has_lists && !self.has_envelope
    }

    pub(super) fn file(&self, number: usize, has_deletes: bool, random: &mut Rng) -> Vec<Record> {
        let count = random.usize(self.most_records.div_ceil(2)..=self.most_records);
        let huge = self.has_huge_values.then(|| random.usize(..count));
        let mut records: Vec<Record> = Vec::new();
        for place in 0..count {
            let body_bytes = if huge == Some(place) { 410_000 } else { random.usize(..=self.body_bytes) };
            let mut record = self.record(&format!("{number}.{place}"), body_bytes, random);
            if self.mode == Mode::Delete || ((has_deletes || self.mode == Mode::Changes) && random.u8(..4) == 0) {
                let mut item = key_of(record.key);
                item.extend(
                    record.item.remove(VERSION).filter(|_| self.has_versions).map(|it| (VERSION.to_owned(), it)),
                );
                record = Record { item, is_delete: true, condition: None, ..record };
            }
            records.push(record);
        }
        if self.has_flaws {
            self.add_flaws(&mut records, random);
        }
        records
    }

    /// Snapshots, each of which keeps about half of the records of the one before. Only the last has no flaws.
    pub(super) fn nights(&self, count: usize, random: &mut Rng) -> Vec<Vec<Record>> {
        let mut nights: Vec<Vec<Record>> = Vec::new();
        for night in 0..count {
            let mut records = Vec::new();
            for key in 0..self.keys {
                let before = nights.last().and_then(|records| records.iter().find(|record| record.key == key));
                let body_bytes =
                    if self.has_huge_values && key == 0 { 410_000 } else { random.usize(..=self.body_bytes) };
                let mut record = self.record_of(key, &format!("night{night}.{key}"), body_bytes, random);
                if let Some(Value::L(list)) = record.item.get_mut(LIST) {
                    list.truncate(random.usize(..6));
                }
                match (random.u8(..8), before) {
                    (0..2, _) if key > 0 => continue,
                    (2..6, Some(before)) => record = before.clone(),
                    // The large value stays, so that the load points to the stored one.
                    (6, Some(before)) => {
                        record.item.extend(before.item.get(BODY).map(|it| (BODY.to_owned(), it.clone())))
                    }
                    _ => {}
                }
                records.push(record);
            }
            nights.push(records);
        }
        for records in nights.iter_mut().rev().skip(1).filter(|_| self.has_flaws) {
            self.add_flaws(records, random);
        }
        nights
    }

    fn record(&self, origin: &str, body_bytes: usize, random: &mut Rng) -> Record {
        self.record_of(random.usize(..self.keys), origin, body_bytes, random)
    }

    fn record_of(&self, key: usize, origin: &str, body_bytes: usize, random: &mut Rng) -> Record {
        // The versions are even, so that none equals one of the application's.
        let mut item = item(key, origin, 2 * random.usize(..6));
        if random.u8(..4) > 0 {
            let colours = ["red", if self.has_filter { LEFT_OUT_COLOUR } else { "blue" }];
            item.insert(COLOUR.to_owned(), text(random.choice(colours).unwrap()));
        }
        if random.u8(..4) > 0 || body_bytes > self.body_bytes {
            item.insert(BODY.to_owned(), text(origin.repeat(1 + body_bytes / origin.len())));
        }
        if self.has_lists {
            let element = |place| Value::M(Item::from_iter([(ORIGIN.to_owned(), text(format!("{origin}.{place}")))]));
            // All of a key's lists are equally long, as a shorter one would leave old elements behind.
            let length = if key == 0 { 40 } else { key % 3 };
            item.insert(LIST.to_owned(), Value::L((0..length).map(element).collect()));
        }
        let conditions = [Some(Condition::Exists), Some(Condition::Absent), Some(Condition::IsRed), None];
        let condition = random.choice(conditions).flatten().filter(|_| self.has_conditions);
        Record { key, item, is_delete: false, condition, flaw: None }
    }

    fn add_flaws(&self, records: &mut [Record], random: &mut Rng) {
        let keys: Vec<usize> = records.iter().map(|record| record.key).collect();
        for record in records {
            // Outside mode put, the manual leaves open which of a repeated key's records are sent. The model could
            // then not tell whether the table rejects this one, so there only a key that comes once gets that flaw.
            let is_seen = self.mode == Mode::Put || keys.iter().filter(|key| **key == record.key).count() == 1;
            match random.u8(..12) {
                0 => {
                    record.flaw = Some(Flaw::Reader);
                    record.item.insert("pk".to_owned(), text(""));
                }
                1 if is_seen && !record.is_delete && !self.has_lists => {
                    record.flaw = Some(Flaw::Table);
                    record.item.insert(RANK.to_owned(), text("no number"));
                }
                _ => {}
            }
        }
    }
}

impl Record {
    pub(super) fn is_left_out(&self) -> bool {
        self.item.get(COLOUR) == Some(&text(LEFT_OUT_COLOUR))
    }

    /// As Debezium's event, with the version as its log position.
    pub(super) fn as_event(&self) -> String {
        let mut row = self.item.clone();
        let source = json!({"lsn": row.remove(VERSION).as_ref().map(Plain)});
        let (operation, image) = if self.is_delete { ("d", "before") } else { ("u", "after") };
        json!({"op": operation, image: Plain(&row), "source": source}).to_string()
    }

    pub(super) fn as_plain_json(&self) -> String {
        serde_json::to_string(&Plain(&self.item)).unwrap()
    }

    pub(super) fn as_typed_json(&self) -> String {
        let mut line = json!({"Item": self.item});
        match self.condition {
            Some(Condition::Exists) => line["ConditionExpression"] = "attribute_exists(pk)".into(),
            Some(Condition::Absent) => line["ConditionExpression"] = "attribute_not_exists(pk)".into(),
            Some(Condition::IsRed) => {
                line["ConditionExpression"] = "colour = :red".into();
                line["ExpressionAttributeValues"] = json!({":red": {"S": "red"}});
            }
            None => {}
        }
        line.to_string()
    }

    pub(super) fn cell(&self, column: &str) -> Option<String> {
        match self.item.get(column)? {
            Value::S(text) => Some(text.clone().into()),
            Value::N(number) => Some(number.clone().into_text()),
            _ => None,
        }
    }

    pub(super) fn as_csv_row(&self) -> String {
        COLUMNS.map(|name| self.cell(name).unwrap_or_default()).join(",")
    }

    /// As a row of MySQL's, to be read with `dump_settings`.
    pub(super) fn as_dump_row(&self) -> String {
        COLUMNS.map(|name| self.cell(name).unwrap_or(r"\N".to_owned())).join("\t") + "\tone\\\ntwo"
    }

    /// As a line of an incremental export.
    pub(super) fn as_change(&self) -> String {
        let key: Item = self.item.clone().into_iter().filter(|(name, _)| name == "pk" || name == "sk").collect();
        let mut line = json!({"Metadata": {"WriteTimestampMicros": {"N": "1"}}, "Keys": key});
        if !self.is_delete {
            line["NewImage"] = json!(self.item);
        }
        line.to_string()
    }
}

pub(super) fn dump_settings() -> Settings {
    Settings {
        dialect: Some(Dialect::Mysql),
        columns: COLUMNS.into_iter().chain([LINES]).map(str::to_owned).collect(),
        types: vec![format!("{VERSION}=N").parse().unwrap()],
        drop: vec![LINES.to_owned()],
        ..Settings::default()
    }
}

pub(super) fn lines(records: &[Record], line: fn(&Record) -> String) -> Vec<u8> {
    records.iter().map(|record| line(record) + "\n").collect::<String>().into()
}

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
    packed
}
