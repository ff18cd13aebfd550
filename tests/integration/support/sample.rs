//! A file of repeated keys and bad records, and what a plain map makes of it.

use std::collections::BTreeMap;

use riffle::{Report, Status};

use super::{Cloud, TABLE, counts, noise, text};

pub struct Sample {
    pub csv: String,
    records: u64,
    table: BTreeMap<String, String>,
    rejected: Vec<u64>,
}

impl Sample {
    /// Every fiftieth value has 300 bytes, and the first `huge` ones need splitting or offloading.
    pub fn new(seed: u64, records: u64, huge: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut sample = Self { csv: "pk,sk,v\n".to_owned(), records, table: BTreeMap::new(), rejected: Vec::new() };
        for record in 1..=records {
            let key = random.u64(..records * 2 / 3);
            let padding = if record <= huge { 560_000 } else { 300 * usize::from(record % 50 == 0) };
            let value = format!("{record}{}", noise(padding, record));
            if record % 97 == 0 {
                sample.csv += &format!(",no key,{value}\n");
                sample.rejected.push(record);
            } else {
                sample.csv += &format!("user{},{key},{value}\n", key % 37);
                sample.table.insert(key.to_string(), value);
            }
        }
        sample
    }

    pub fn gzipped(&self) -> Vec<u8> {
        super::gzip(&self.csv)
    }

    pub fn keys(&self) -> usize {
        self.table.len()
    }

    pub async fn check_table(&self, cloud: &Cloud) {
        let items = cloud.restored(TABLE).await;
        let table: BTreeMap<_, _> =
            items.iter().map(|it| (text(it, "sk").to_owned(), text(it, "v").to_owned())).collect();
        assert!(table == self.table, "the table differs from the file");
    }

    pub async fn check_rejects(&self, cloud: &Cloud, id: &str) {
        let mut lines = Vec::new();
        for key in cloud.keys(&format!("loads/{id}/rejects-")).await {
            lines.extend(cloud.object(&format!("s3://work/{key}")).await);
        }
        self.check_reject_lines(&lines);
    }

    pub fn check_reject_lines(&self, lines: &[u8]) {
        let rejects = serde_json::Deserializer::from_slice(lines).into_iter::<serde_json::Value>();
        let numbers: Vec<u64> = rejects.map(|reject| reject.unwrap()["record"].as_u64().unwrap()).collect();
        assert_eq!(numbers, self.rejected);
    }

    /// The table, the stored report and the rejects, after a load in one segment.
    pub async fn check(&self, cloud: &Cloud, id: &str) -> Report {
        let report = cloud.stored_report(id).await;
        let written = self.keys() as u64;
        let rejected = self.rejected.len() as u64;
        let expected = [self.records, written, self.records - written - rejected, rejected, 0];
        assert_eq!((report.status, counts(&report)), (Status::LoadedWithRejects, expected), "{:?}", report.error);
        self.check_table(cloud).await;
        self.check_rejects(cloud, id).await;
        report
    }
}
