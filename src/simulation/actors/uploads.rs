//! Puts the scenario's files into the upload bucket.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::run::Run;
use crate::aws::Timestamp;
use crate::load::Input;
use crate::read::{FileList, Source};
use crate::simulation::fakes::{UPLOAD_BUCKET, Version};
use crate::simulation::feed::{Record, gzip, lines};
use crate::simulation::pieces::{self, Piece};
use crate::simulation::scenario::Packaging;

const MARKER: &str = "feed/_SUCCESS";
pub(crate) const STRAY: &str = "stray/part-0000.txt";

fn source(key: &str) -> Source {
    format!("s3://{UPLOAD_BUCKET}/{key}").parse().unwrap()
}

fn event(key: &str, version: &Version, file: usize) -> Value {
    let object = json!({
        "key": key,
        "version-id": version.id,
        "etag": version.e_tag.trim_matches('"'),
        "sequencer": format!("{:X}", 15 + file),
    });
    let detail = json!({"bucket": {"name": UPLOAD_BUCKET}, "object": object});
    json!({"source": "aws.s3", "detail-type": "Object Created", "detail": detail})
}

impl Run {
    fn store(&self, key: &str, bytes: Vec<u8>, time: Timestamp) -> Version {
        self.world.log(format_args!("{key} is uploaded"));
        self.world.lock().objects.put(UPLOAD_BUCKET, key, bytes.into(), time)
    }

    /// Stores the object by which a load of this file is known.
    fn store_as(&self, file: usize, key: &str, bytes: Vec<u8>, time: Timestamp) -> Version {
        let version = self.store(key, bytes, time);
        self.world.lock().monitor.file_by_identity.insert(version.e_tag.clone(), file);
        version
    }

    fn bytes_of(&self, file: usize) -> Vec<u8> {
        if self.scenario.settings.dialect.is_some() {
            self.world.log(format_args!("file {file} is a dump"));
        }
        if self.scenario.packaging == Packaging::Zip {
            let mut members = self.pieces_of(file, false);
            // A hidden member tells apart two archives that happen to have the same records.
            members.push((format!(".{file}"), Vec::new()));
            return pieces::zip(&members);
        }
        let mut bytes = lines(&self.scenario.files[file], self.scenario.line_writer());
        // Blank lines tell apart two files that happen to have the same records.
        bytes.extend("\n".repeat(file).bytes());
        // A Ctrl-Z gives a warning at the very end, on which a strict load must fail with no write.
        if self.scenario.settings.strict {
            bytes.push(0x1a);
        }
        if self.scenario.is_gzipped { gzip(&bytes) } else { bytes }
    }

    fn pieces_of(&self, file: usize, may_zip: bool) -> Vec<Piece> {
        pieces::cut(&self.scenario, &self.scenario.files[file], may_zip, &mut self.world.lock().random)
    }

    /// Replaces what is in a folder, and gives each piece's key and version.
    fn store_folder(&self, file: usize, folder: &str) -> Vec<(String, Version)> {
        let old: Vec<String> = self
            .world
            .lock()
            .objects
            .under(UPLOAD_BUCKET, &format!("{folder}part-"))
            .map(|(key, _)| key.clone())
            .collect();
        old.iter().for_each(|key| self.world.lock().objects.delete(UPLOAD_BUCKET, key));
        let store = |(name, bytes)| {
            let key = format!("{folder}{name}");
            let version = self.store(&key, bytes, self.world.now());
            (key, version)
        };
        self.pieces_of(file, true).into_iter().map(store).collect()
    }

    pub(super) async fn upload(&self, file: usize) -> Input {
        if self.scenario.packaging != Packaging::Folder {
            return self.upload_bytes(file, self.bytes_of(file));
        }
        let folder = format!("file-{file}/");
        let address = source(&folder).to_string();
        self.world.lock().monitor.file_by_identity.insert(address.clone(), file);
        let sources = self.store_folder(file, &folder).iter().map(|(key, _)| (source(key), None)).collect();
        Input::Files { address, list: FileList::pin(&self.observer, sources).await.map(Arc::new) }
    }

    pub(super) fn upload_bytes(&self, file: usize, bytes: Vec<u8>) -> Input {
        let key = format!("file-{file}");
        self.store_as(file, &key, bytes, self.world.now());
        Input::File(source(&key))
    }

    /// Uploads a file over the one before it, and gives S3's events. The last one starts the load.
    pub(super) fn upload_with_events(&self, file: usize) -> Vec<Value> {
        if self.scenario.packaging == Packaging::Folder {
            let mut stored = self.store_folder(file, "feed/");
            stored.push((MARKER.to_owned(), self.store_as(file, MARKER, file.to_string().into(), self.world.now())));
            return stored.iter().map(|(key, version)| event(key, version, file)).collect();
        }
        // A multipart upload bears the time at which it began.
        let uploading_millis = if self.world.one_in(3) { 100_000 } else { 0 };
        let version =
            self.store_as(file, "feed", self.bytes_of(file), Timestamp(self.world.now().0 - uploading_millis));
        vec![event("feed", &version, file)]
    }

    /// Uploads a snapshot under a key of its own, and gives it as a source and as S3's event.
    pub(super) fn upload_night(&self, file: usize) -> (Input, Value) {
        let key = format!("night-{file}");
        let version = self.store_as(file, &key, self.bytes_of(file), self.world.now());
        (Input::File(source(&key)), event(&key, &version, file))
    }

    /// Uploads a file for which no marker will come, and gives S3's event.
    pub(super) fn upload_stray(&self) -> Value {
        event(STRAY, &self.store(STRAY, b"{}".into(), self.world.now()), 0)
    }

    /// The first file is a full export, and each later one holds the changes of the next hour.
    pub(super) fn upload_export(&self, file: usize) -> Input {
        let records = &self.scenario.files[file];
        let line = if file == 0 { Record::as_typed_json } else { Record::as_change };
        let mut manifest = String::new();
        for (number, records) in records.chunks(15).enumerate() {
            let key = format!("export-{file}/data/{number}.json.gz");
            let bytes = gzip(&lines(records, line));
            let md5 = BASE64_STANDARD.encode(Md5::digest(&bytes));
            manifest += &json!({"itemCount": records.len(), "md5Checksum": md5, "dataFileS3Key": key}).to_string();
            self.store(&key, bytes, self.world.now());
        }
        let manifest_key = format!("export-{file}/manifest-files.json");
        self.store(&manifest_key, manifest.into(), self.world.now());
        let hour = |hour: usize| format!("2026-05-01T{hour:02}:00:00Z");
        let summary = json!({
            "exportFromTime": file.checked_sub(1).map(hour),
            "exportToTime": hour(file),
            "itemCount": records.len(),
            "manifestFilesS3Key": manifest_key,
            "outputFormat": "DYNAMODB_JSON",
        });
        let key = format!("export-{file}/manifest-summary.json");
        self.store_as(file, &key, summary.to_string().into(), self.world.now());
        Input::File(source(&key))
    }
}
