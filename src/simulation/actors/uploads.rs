//! Puts the scenario's files into the upload bucket.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::run::Run;
use crate::aws::Timestamp;
use crate::read::Source;
use crate::simulation::fakes::{UPLOAD_BUCKET, Version};
use crate::simulation::feed::{Record, gzip, lines};

fn source(key: &str) -> Source {
    format!("s3://{UPLOAD_BUCKET}/{key}").parse().unwrap()
}

impl Run {
    fn store(&self, key: &str, bytes: Vec<u8>, time: Timestamp) -> Version {
        self.world.log(format_args!("{key} is uploaded"));
        self.world.lock().objects.put(UPLOAD_BUCKET, key, bytes.into(), time)
    }

    /// Stores the object by which a load of this file is known.
    fn store_as(&self, file: usize, key: &str, bytes: Vec<u8>, time: Timestamp) -> Version {
        let version = self.store(key, bytes, time);
        self.world.lock().monitor.file_by_e_tag.insert(version.e_tag.clone(), file);
        version
    }

    fn bytes_of(&self, file: usize) -> Vec<u8> {
        let line = if self.scenario.recipe.has_conditions { Record::as_typed_json } else { Record::as_plain_json };
        let mut bytes = lines(&self.scenario.files[file], line);
        // Blank lines tell apart two files that happen to have the same records.
        bytes.extend("\n".repeat(file).bytes());
        if self.scenario.is_gzipped { gzip(&bytes) } else { bytes }
    }

    pub(super) fn upload(&self, file: usize) -> Source {
        self.upload_bytes(file, self.bytes_of(file))
    }

    pub(super) fn upload_bytes(&self, file: usize, bytes: Vec<u8>) -> Source {
        let key = format!("file-{file}");
        self.store_as(file, &key, bytes, self.world.now());
        source(&key)
    }

    /// Uploads a file over the one before it, and gives S3's event.
    pub(super) fn upload_with_event(&self, file: usize) -> Value {
        const KEY: &str = "feed";
        // A multipart upload bears the time at which it began.
        let uploading_millis = if self.world.one_in(3) { 100_000 } else { 0 };
        let version = self.store_as(file, KEY, self.bytes_of(file), Timestamp(self.world.now().0 - uploading_millis));
        let object = json!({
            "key": KEY,
            "version-id": version.id,
            "etag": version.e_tag.trim_matches('"'),
            "sequencer": format!("{:X}", 15 + file),
        });
        let detail = json!({"bucket": {"name": UPLOAD_BUCKET}, "object": object});
        json!({"source": "aws.s3", "detail-type": "Object Created", "detail": detail})
    }

    /// The first file is a full export, and each later one holds the changes of the next hour.
    pub(super) fn upload_export(&self, file: usize) -> Source {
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
        source(&key)
    }
}
