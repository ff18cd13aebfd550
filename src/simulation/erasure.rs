//! Erases some users while a mirror is undone, or before that. This story is separate, as the other stories' model
//! cannot express a key that is deleted for good.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use tokio::time::sleep;

use super::fakes::{TABLE, UPLOAD_BUCKET, WORK_BUCKET};
use super::faults::Faults;
use super::feed::text;
use super::monitor::Monitor;
use super::process::{Kind, Process};
use super::seams::clients_of;
use super::seed::{Outcome, run_paused};
use super::world::World;
use crate::aws::{Clients, Timestamp, Timing};
use crate::commands::{Eraser, KeyStatus};
use crate::load::{Entry, Input, Ledger, Load};
use crate::model::{ErasedKeys, Item, Key, for_each_name};
use crate::read::{S3Object, Source};
use crate::report::Status;
use crate::settings::Settings;

const USERS: usize = 8;

struct Story {
    world: World,
    observer: Clients,
    erased_users: Vec<usize>,
    erased: ErasedKeys,
}

pub(super) fn simulate_erasure(seed: u64) -> Outcome {
    run_paused(async {
        let mut random = Rng::with_seed(seed);
        let erased_users = Vec::from_iter((0..USERS).filter(|_| random.bool()));
        let keys = Vec::from_iter(erased_users.iter().map(|user| Key::new(&text(format!("u{user}")), None)));
        let erased = ErasedKeys::of(&keys);
        let faults = Faults::choose(&mut random);
        let mut monitor = Monitor::default();
        monitor.erased = erased.clone();
        let world = World::new(random, faults, monitor);
        let observer = clients_of(&Process::start(&world, Kind::Observer));
        let story = Story { world: world.clone(), observer, erased_users, erased };
        Outcome::of(&world, Box::pin(story.play())).await
    })
}

fn settings(rule: &str) -> Settings {
    toml::from_str(&format!("table = '{TABLE}'\nwork_bucket = '{WORK_BUCKET}'\n{rule}")).unwrap()
}

impl Story {
    async fn play(&self) -> Result<(), String> {
        self.mirror("monday").await;
        let expected = self.items(false);
        let tuesday = self.mirror("tuesday").await;
        let mut objects = BTreeSet::new();
        for (_, value) in self.items(true).iter().flatten() {
            for_each_name(value, &mut |address| objects.extend([address.to_owned()]));
        }
        self.world.renew_faults();
        if self.world.one_in(2) {
            tokio::join!(self.erase(), self.undo(&tuesday));
        } else {
            self.erase().await;
            // Beside an undo, these objects may rightly be orphans by the time that their keys are erased.
            let is_stored = |address: &&String| {
                let key = address.trim_start_matches(&format!("s3://{WORK_BUCKET}/"));
                self.world.lock().objects.current(WORK_BUCKET, key).is_ok()
            };
            if let Some(address) = objects.iter().find(is_stored) {
                return Err(format!("an object that outlived its erasure: {address}"));
            }
            self.world.renew_faults();
            self.undo(&tuesday).await;
        }
        sleep(Timing::default().settling).await;
        match self.items(true).first() {
            Some(item) => Err(format!("an erased key that is back: {:?}", item.get("pk"))),
            None if self.items(false) != expected => Err("a wrong undo: the other keys are not as before".to_owned()),
            None => Ok(()),
        }
    }

    /// The stored items under the erased keys, or those under the others.
    fn items(&self, are_erased: bool) -> Vec<Item> {
        let table = &self.world.lock().table;
        let is_wanted = |item: &&Item| self.erased.covers(&table.schema.key_of(item).unwrap()) == are_erased;
        table.items().filter(is_wanted).cloned().collect()
    }

    fn upload(&self, key: &str, lines: impl Iterator<Item = serde_json::Value>) -> Source {
        let body: String = lines.map(|line| format!("{line}\n")).collect();
        let now = self.world.now();
        self.world.lock().objects.put(UPLOAD_BUCKET, key, body.into(), now);
        Source::S3(S3Object::current(UPLOAD_BUCKET, key))
    }

    /// Mirrors a night with no fault, and gives the load's id.
    async fn mirror(&self, night: &str) -> String {
        let keys = (0..USERS * 6).filter(|number| *number == 0 || !self.world.one_in(3));
        let records = keys.map(|it| json!({"pk": format!("u{}", it % USERS), "sk": format!("k{it}"), "photo": night}));
        let rule =
            "offload = ['photo']\ndelete_missing = true\nallow_deletes = true\nscope = 'true'\nmax_deletes = '100%'";
        let report = Load::new(self.upload(night, records), settings(rule)).run(&self.observer).await;
        assert_eq!(report.status, Status::Loaded, "{report:?}");
        report.id
    }

    /// Runs `riffle erase` until its receipts confirm that every key is gone.
    async fn erase(&self) {
        let list = self.upload("keys", self.erased_users.iter().map(|user| json!({"pk": format!("u{user}")})));
        loop {
            self.world.wait_up_to(3.0).await;
            let process = Process::start(&self.world, Kind::Command);
            let erasing = async {
                let input = Input::File(list.clone());
                let mut eraser = Eraser::new(&clients_of(&process), input, &settings(""), None).await.ok()?;
                eraser.deletes = true;
                Some(eraser.run().await)
            };
            let Some(erasure) = process.run("erases", Box::pin(erasing)).await.flatten() else { continue };
            process.log(&format!("has erased: {:?}", erasure.error));
            if erasure.error.is_none() && erasure.receipts.iter().all(|it| it.status != KeyStatus::NotErased) {
                return;
            }
        }
    }

    /// Runs `riffle undo`, and resumes it until it is over. Now and then it is stopped, and lies still for a while.
    async fn undo(&self, id: &str) {
        loop {
            self.world.wait_up_to(3.0).await;
            let load = match self.find_undo().await {
                Some(undo) if undo.state().is_closed() => return,
                Some(undo) => Load::resume(WORK_BUCKET, &undo.name.id),
                None => Load::undo(WORK_BUCKET, id),
            };
            let process = Process::start(&self.world, Kind::Command);
            if !self.world.is_calm() && self.world.one_in(2) {
                let stop = load.stopper();
                let time = self.world.between(0.0, 3.0);
                tokio::spawn(async move {
                    sleep(time).await;
                    stop();
                });
            }
            if let Some(report) = process.run("undoes", Box::pin(load.run(&clients_of(&process)))).await {
                process.log_report(&report);
            }
            // The entry of a command that has died may still be on its way.
            sleep(Timing::default().settling + Duration::from_secs(5)).await;
        }
    }

    async fn find_undo(&self) -> Option<Entry> {
        let ledger = Ledger::new(&self.observer, WORK_BUCKET).unwrap();
        for name in ledger.loads_changed(Timestamp::default()).await.unwrap() {
            if let Some(entry) = ledger.entry(&name).await.unwrap().filter(|entry| entry.settings.undoes.is_some()) {
                return Some(entry);
            }
        }
        None
    }
}
