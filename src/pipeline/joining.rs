//! Joins the source with the stored items, portion by portion, and saves the results.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use super::comparison::SaveTimer;
use super::frames::Frames;
use super::linked_table::{LinkedTable, TableAccess};
use super::pile::Pile;
use super::setup::Pipeline;
use super::write_order::Runs;
use crate::compare::{Findings, Joined, OldItems, Rules, join};
use crate::error::{FailureCode, Result, internal};
use crate::order::{KeyResult, Portion};
use crate::runtime::{Producer, unless_stopped};

pub(super) struct Joiner<'p, 'a> {
    pipeline: &'p mut Pipeline<'a>,
    rules: Arc<Rules>,
    table: TableAccess,
    portions: u32,
    /// How many portions have been joined, including those whose results are not saved yet.
    joined: u32,
    writes: Pile<'a>,
    deletes: Pile<'a>,
    undo: Runs,
    findings: Findings,
    old_items: OldItems,
    unwritten: KeyResult,
    /// How many times this attempt has stored old items.
    old_items_stored: u32,
    timer: SaveTimer,
}

/// The two sides of a join.
pub(super) struct Sides<'a> {
    pub(super) source: Frames<'a>,
    pub(super) stored: Frames<'a>,
}

impl<'p, 'a> Joiner<'p, 'a> {
    /// Goes on from the checkpoint. `portions` is used only if no earlier attempt has begun the join.
    pub(super) fn new(pipeline: &'p mut Pipeline<'a>, rules: Rules, table: TableAccess, portions: u32) -> Self {
        let comparison = pipeline.tracker.comparison();
        Self {
            rules: Arc::new(rules),
            table,
            portions: if comparison.portions > 0 { comparison.portions } else { portions },
            joined: comparison.joined,
            writes: Pile::new(pipeline, pipeline.portion_bytes(), comparison.writes),
            deletes: Pile::new(pipeline, pipeline.portion_bytes(), comparison.deletes),
            undo: comparison.undo,
            findings: comparison.findings,
            old_items: OldItems::default(),
            unwritten: KeyResult::default(),
            old_items_stored: 0,
            timer: SaveTimer::start(pipeline.clients),
            pipeline,
        }
    }

    /// Gives the piles of the writes and of the deletes.
    pub(super) async fn run(mut self, sides: Sides<'_>) -> Result<[Pile<'a>; 2]> {
        let joined = self.join_what_is_left(sides).await;
        if joined.as_ref().err().is_none_or(|failure| failure.code == FailureCode::Stopped) {
            self.save().await?;
        }
        joined.map(|()| [self.writes, self.deletes])
    }

    async fn join_what_is_left(&mut self, Sides { mut source, mut stored }: Sides<'_>) -> Result<()> {
        let Pipeline { clients, stop, .. } = *self.pipeline;
        let count = self.portions;
        let mut fetch = async |number| {
            if number >= count {
                return Ok(None);
            }
            let portion = Portion { number, count };
            tokio::try_join!(source.take(portion, &*clients.machine), stored.take(portion, &*clients.machine)).map(Some)
        };
        let mut next = unless_stopped(stop, fetch(self.joined)).await?;
        while let Some((source, stored)) = next {
            let overlapped = async { tokio::try_join!(self.join(source, stored), fetch(self.joined + 1)) };
            let (joined, fetched) = unless_stopped(stop, overlapped).await?;
            next = fetched;
            self.add(joined).await?;
        }
        Ok(())
    }

    async fn join(&self, source: Bytes, stored: Bytes) -> Result<Joined> {
        let rules = Arc::clone(&self.rules);
        let access = self.table.clone();
        let deletes_before = self.findings.changes.missing;
        let mut thread = Producer::spawn(Arc::clone(&self.pipeline.clients.machine), move |link| {
            link.send(join(&source, &stored, deletes_before, &rules, &LinkedTable { access, link })?)
        })?;
        thread.next().await?.ok_or_else(|| internal("the join gave nothing"))
    }

    async fn add(&mut self, joined: Joined) -> Result<()> {
        let Joined { writes, deletes, old_items, unwritten, findings, differences } = joined;
        self.pipeline.destination.see_differences(differences).await?;
        self.writes.add(&writes.into_bytes()).await?;
        self.deletes.add(&deletes.into_bytes()).await?;
        self.old_items.add(old_items);
        let has_rejects = unwritten.has_rejects();
        self.unwritten.add_unwritten(unwritten);
        self.findings.add(findings);
        self.joined += 1;
        let is_full = self.writes.is_full()
            || self.deletes.is_full()
            || self.old_items.lines.len() >= self.pipeline.portion_bytes();
        if is_full || has_rejects || self.timer.is_due() { self.save().await } else { Ok(()) }
    }

    /// Stores all that the joined portions have given, and then counts them.
    async fn save(&mut self) -> Result<()> {
        let Pipeline { journal, tracker, settings, .. } = *self.pipeline;
        let old_items = mem::take(&mut self.old_items);
        let number = self.old_items_stored;
        self.old_items_stored += u32::from(!old_items.is_empty());
        let keeping =
            async { if old_items.is_empty() { Ok(None) } else { journal.keep_old_items(number, old_items).await } };
        let ((), (), undo_file) = tokio::try_join!(self.writes.stage(), self.deletes.stage(), keeping)?;
        undo_file.into_iter().for_each(|file| self.undo.push(file));
        let unwritten = mem::take(&mut self.unwritten);
        for reject in unwritten.rejects.iter().chain(&unwritten.partial_rejects) {
            self.pipeline.destination.see_reject(reject);
        }
        tracker.count_unwritten(unwritten, |comparison| {
            comparison.portions = self.portions;
            comparison.joined = self.joined;
            comparison.writes = self.writes.staged.clone();
            comparison.deletes = self.deletes.staged.clone();
            comparison.undo = self.undo.clone();
            comparison.findings = self.findings.clone();
        })?;
        self.pipeline.save().await?;
        self.timer.reset();
        settings.tolerate(tracker.records().rejected)
    }
}
