//! Gathers a comparison's frames: in staged runs if there is a work bucket, and otherwise in scratch files.

use std::mem;
use std::sync::Arc;

use super::comparison::Staged;
use super::frames::Frames;
use super::run_store::RunStore;
use super::setup::Pipeline;
use crate::error::{Failure, FailureCode, Result, internal, scratch_failed};
use crate::order::{Budget, Frame, Shuffle, Summary};
use crate::runtime::Machine;

pub(super) struct Pile<'a> {
    store: Option<&'a RunStore>,
    machine: Arc<dyn Machine>,
    budget: Budget,
    /// The frames that are not staged.
    shuffle: Shuffle,
    pub(super) staged: Staged,
}

impl<'a> Pile<'a> {
    /// Goes on from the runs that earlier attempts have `staged`.
    pub(super) fn new(pipeline: &Pipeline<'a>, memory_bytes: usize, staged: Staged) -> Self {
        let machine = Arc::clone(&pipeline.clients.machine);
        let scratch_bytes = if pipeline.runs.is_some() { 0 } else { machine.scratch_bytes() };
        let budget = Budget { memory_bytes, scratch_bytes };
        Self { store: pipeline.runs, machine, budget, shuffle: Shuffle::new(budget), staged }
    }

    pub(super) async fn add(&mut self, mut frames: &[u8]) -> Result<()> {
        while !frames.is_empty() {
            self.shuffle.push(&Frame::take_from(&mut frames).map_err(internal)?);
        }
        if self.shuffle.must_spill() {
            let mut shuffle = mem::replace(&mut self.shuffle, Shuffle::new(self.budget));
            self.shuffle =
                self.machine.blocking(move || shuffle.spill().map(|()| shuffle).map_err(scratch_failed)).await?;
        }
        if self.store.is_none() && self.shuffle.is_memory_full() { Err(not_held_at_once()) } else { Ok(()) }
    }

    /// Whether `stage` must come before more is added.
    pub(super) fn is_full(&self) -> bool {
        self.shuffle.is_memory_full()
    }

    /// Stores what has been added as a run. That counts only once `staged` has been saved.
    pub(super) async fn stage(&mut self) -> Result<()> {
        let Some(store) = self.store.filter(|_| !self.shuffle.is_empty()) else { return Ok(()) };
        let run = mem::replace(&mut self.shuffle, Shuffle::new(self.budget));
        let summary = run.summary;
        let bytes = self.machine.blocking(move || Ok(run.into_run())).await?;
        self.staged.runs.push(store.store(bytes).await?);
        self.staged.summary.add(summary);
        Ok(())
    }

    /// Opens the pile for reading. With a work bucket, `stage` must have been called after the last `add`.
    pub(super) async fn finish(self) -> Result<(Summary, Frames<'a>)> {
        Ok(match self.store {
            Some(store) => (self.staged.summary, Frames::Staged(store, store.open(&self.staged.runs).await?)),
            None => (self.shuffle.summary, Frames::local(self.shuffle)),
        })
    }
}

pub(super) fn not_held_at_once() -> Failure {
    let cure = "give TMPDIR more space, or raise --memory if one key repeats very often";
    FailureCode::LocalIo
        .because(format!("a comparison must hold all records and items at once, and they do not fit; {cure}"))
}

pub(super) fn too_large_to_compare(what: &str) -> Failure {
    FailureCode::LimitExceeded
        .because(format!("{what} for one comparison; raise --memory, or divide the source by --scope"))
}
