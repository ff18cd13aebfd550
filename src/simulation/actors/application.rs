//! An application that writes to the table while it is loaded.

use std::cmp::Ordering;

use super::run::Run;
use crate::model::{Item, Value};
use crate::settings::Mode;
use crate::simulation::feed::{self, VERSION, key_of, text};

/// The attribute that the application adds to items, and that no file has.
pub(crate) const NOTE: &str = "note";

/// A write that gives the same item whether it comes before or after a load's.
#[derive(Clone, Debug)]
pub(crate) enum ApplicationWrite {
    Put(Item),
    PutIfNewer(Item),
    /// Adds a note to an item that exists.
    Note(Value),
}

impl ApplicationWrite {
    pub(crate) fn apply(&self, stored: Option<Item>) -> Option<Item> {
        match (self, stored) {
            (Self::PutIfNewer(item), Some(stored))
                if item.get(VERSION)?.compare(stored.get(VERSION)?) != Some(Ordering::Greater) =>
            {
                Some(stored)
            }
            (Self::Put(item) | Self::PutIfNewer(item), _) => Some(item.clone()),
            (Self::Note(note), stored) => {
                let mut item = stored?;
                item.insert(NOTE.to_owned(), note.clone());
                Some(item)
            }
        }
    }
}

impl Run {
    /// Makes the application's writes at random times, and returns each with the number of its key.
    pub(super) async fn run_application(&self) -> Vec<(usize, ApplicationWrite)> {
        self.write_at_random(8.0, |number| self.choose_write(number)).await
    }

    /// Replaces items that an undo may be about to put back.
    pub(super) async fn overwrite_during_undo(&self) -> Vec<(usize, ApplicationWrite)> {
        let choose = |number| {
            let key = self.world.lock().random.usize(..self.scenario.recipe.keys);
            (key, ApplicationWrite::Put(feed::item(key, &format!("application.{number}"), 0)))
        };
        self.write_at_random(1.5, choose).await
    }

    async fn write_at_random(
        &self,
        longest_pause: f64,
        choose: impl Fn(usize) -> (usize, ApplicationWrite),
    ) -> Vec<(usize, ApplicationWrite)> {
        let mut writes = Vec::new();
        for number in (0..10).filter(|_| self.scenario.has_application) {
            self.world.wait_up_to(longest_pause).await;
            let (key, write) = choose(number);
            self.world.log(format_args!("the application writes k{key}"));
            let table = &mut self.world.lock().table;
            if let Some(item) = write.apply(table.get(&key_of(key)).cloned()) {
                table.put(item);
                writes.push((key, write));
            }
        }
        writes
    }

    fn choose_write(&self, number: usize) -> (usize, ApplicationWrite) {
        let random = &mut self.world.lock().random;
        let keys = self.scenario.recipe.keys;
        let key = random.usize(..keys);
        let origin = format!("application.{number}");
        match self.scenario.recipe.mode {
            Mode::Insert => (key, ApplicationWrite::Put(feed::item(key, &origin, 0))),
            // With no tombstone, a delete that comes first lets a lower version in.
            mode if mode == Mode::Newer || self.scenario.recipe.has_tombstones => {
                (key, ApplicationWrite::PutIfNewer(feed::item(key, &origin, 1 + 2 * random.usize(..6))))
            }
            Mode::Merge | Mode::Update => (key, ApplicationWrite::Note(text(origin))),
            _ if self.scenario.story.is_of_mirrors() => {
                (keys + key, ApplicationWrite::Put(feed::other_entity(keys + key)))
            }
            // The other modes replace whatever is there, so the application keeps to keys of its own.
            _ => (keys + key, ApplicationWrite::Put(feed::item(keys + key, &origin, 0))),
        }
    }
}
