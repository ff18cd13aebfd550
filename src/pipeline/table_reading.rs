//! Reads the stored items that a comparison needs into a pile, and saves how far that has come.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::stream::BoxStream;
use tokio_util::sync::CancellationToken;

use super::comparison::{Reading, SaveTimer, Staged};
use super::frames::Frames;
use super::pile::Pile;
use super::setup::Pipeline;
use crate::aws::{KeyRange, Page};
use crate::compare::{Rules, keys_to_look_up};
use crate::error::{FailureCode, Result};
use crate::model::Item;
use crate::order::{Portion, Summary};
use crate::readback::{ReadPace, look_up, read_ranges};
use crate::runtime::unless_stopped;

/// The share of a scan's budget that one request may take, as requests in flight are paid for even if it is abandoned.
const REQUEST_SHARE: f64 = 1.0 / 32.0;

pub(super) struct TableReader<'p, 'a> {
    pipeline: &'p Pipeline<'a>,
    rules: &'p Rules,
    pace: &'p Arc<ReadPace>,
    pile: Pile<'a>,
    /// What is left to read beside the items in the pile.
    reading: Reading,
    timer: SaveTimer,
}

impl<'p, 'a> TableReader<'p, 'a> {
    pub(super) fn new(pipeline: &'p Pipeline<'a>, rules: &'p Rules, pace: &'p Arc<ReadPace>) -> Self {
        let comparison = pipeline.tracker.comparison();
        let pile = Pile::new(pipeline, pipeline.stored_run_bytes(), comparison.stored);
        Self { pipeline, rules, pace, pile, reading: comparison.reading, timer: SaveTimer::start(pipeline.clients) }
    }

    /// Reads the stored items, and gives their frames. `bins` is the number of bins in `source`.
    pub(super) async fn read(mut self, source: &mut Frames<'_>, bins: u32) -> Result<(Summary, Frames<'a>)> {
        let read = self.read_what_is_left(source, bins).await;
        if read.as_ref().err().is_none_or(|failure| failure.code == FailureCode::Stopped) {
            self.save().await?;
        }
        read?;
        unless_stopped(self.pipeline.stop, self.pile.finish()).await
    }

    async fn read_what_is_left(&mut self, source: &mut Frames<'_>, bins: u32) -> Result<()> {
        let pipeline = self.pipeline;
        loop {
            match self.reading {
                Reading::Unplanned => {
                    self.reading =
                        unless_stopped(pipeline.stop, pipeline.plan_reading(self.rules, source, bins)).await?;
                }
                Reading::Ranges { .. } => self.read_ranges().await?,
                Reading::Keys { bin, .. } if bin >= bins => self.reading = Reading::Done,
                Reading::Keys { bin, first } => {
                    let frames = source.read(Portion { number: bin, count: bins }, &*pipeline.clients.machine);
                    let mut keys = keys_to_look_up(self.rules, &unless_stopped(pipeline.stop, frames).await?)?;
                    self.read_keys(keys.split_off(first.min(keys.len())), bin, first).await?;
                }
                Reading::Done => return Ok(()),
            }
        }
    }

    async fn read_ranges(&mut self) -> Result<()> {
        let Reading::Ranges { mut left, mut units_left } = self.reading.clone() else { return Ok(()) };
        self.pace.limit_requests(units_left.map(|units| units * REQUEST_SHARE));
        let give_up = CancellationToken::new();
        let mut pages = read_ranges(self.pace, left.clone(), give_up.clone());
        while let Some((range, page)) = unless_stopped(self.pipeline.stop, pages.try_next()).await? {
            left.retain_mut(|unread| {
                if unread.range == range {
                    unread.after.clone_from(&page.last_key);
                }
                unread.range != range || page.last_key.is_some()
            });
            units_left = units_left.map(|units| units - page.read_units);
            if units_left.is_some_and(|units| units < 0.0) && !left.is_empty() {
                give_up.cancel();
                self.pipeline.tracker.count_reads(0, page.read_units);
                return self.turn_to_keys(pages).await;
            }
            self.add(page.items, page.read_units, Reading::Ranges { left: left.clone(), units_left }).await?;
        }
        self.reading = Reading::Done;
        Ok(())
    }

    /// Switches to key lookups, and drops what has been read. Awaits `last_pages` to count their units.
    async fn turn_to_keys(&mut self, mut last_pages: BoxStream<'_, Result<(KeyRange, Page)>>) -> Result<()> {
        self.pile = Pile::new(self.pipeline, self.pipeline.stored_run_bytes(), Staged::default());
        self.reading = Reading::ALL_KEYS;
        while let Some((_, page)) = unless_stopped(self.pipeline.stop, last_pages.try_next()).await? {
            self.pipeline.tracker.count_reads(0, page.read_units);
        }
        self.pace.limit_requests(None);
        Ok(())
    }

    async fn read_keys(&mut self, keys: Vec<Item>, bin: u32, mut first: usize) -> Result<()> {
        let mut batches = look_up(self.pace, keys);
        while let Some(found) = unless_stopped(self.pipeline.stop, batches.try_next()).await? {
            first += found.keys;
            self.add(found.items, found.read_units, Reading::Keys { bin, first }).await?;
        }
        self.reading = Reading::Keys { bin: bin + 1, first: 0 };
        Ok(())
    }

    async fn add(&mut self, items: Vec<Item>, read_units: f64, left: Reading) -> Result<()> {
        self.pipeline.tracker.count_reads(items.len(), read_units);
        self.pile.add(&self.rules.deal(items)?).await?;
        self.reading = left;
        if self.pile.is_full() || self.timer.is_due() { self.save().await } else { Ok(()) }
    }

    async fn save(&mut self) -> Result<()> {
        self.pile.stage().await?;
        self.pipeline.tracker.update_comparison(|comparison| {
            comparison.reading = self.reading.clone();
            comparison.stored = self.pile.staged.clone();
        });
        self.pipeline.save().await?;
        self.timer.reset();
        Ok(())
    }
}
