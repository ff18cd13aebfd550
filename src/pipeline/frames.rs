//! Frames that wait to be read by portion, wherever they are.

use std::io;

use bytes::Bytes;

use super::run_store::{RunStore, StoredRun};
use crate::error::{Result, scratch_failed};
use crate::order::{Portion, Shuffle};
use crate::runtime::{Machine, stopped};

pub(super) enum Frames<'a> {
    /// In memory or in the scratch file. It is `None` while the shuffle is with the thread that reads it.
    Local(Option<Box<Shuffle>>),
    Staged(&'a RunStore, Vec<StoredRun>),
}

impl Frames<'_> {
    pub(super) fn local(shuffle: Shuffle) -> Self {
        Self::Local(Some(Box::new(shuffle)))
    }

    /// Gives a portion that will not be asked for again.
    pub(super) async fn take(&mut self, portion: Portion, machine: &(dyn Machine + 'static)) -> Result<Bytes> {
        self.fetch(portion, machine, Shuffle::take).await
    }

    pub(super) async fn read(&mut self, portion: Portion, machine: &(dyn Machine + 'static)) -> Result<Bytes> {
        self.fetch(portion, machine, Shuffle::read).await
    }

    async fn fetch(
        &mut self,
        portion: Portion,
        machine: &(dyn Machine + 'static),
        from_shuffle: fn(&mut Shuffle, Portion) -> io::Result<Bytes>,
    ) -> Result<Bytes> {
        match self {
            Self::Staged(store, runs) => store.frames(runs, portion).await,
            Self::Local(place) => {
                let mut shuffle = place.take().ok_or_else(stopped)?;
                let fetch = move || Ok((from_shuffle(&mut shuffle, portion).map_err(scratch_failed)?, shuffle));
                let (frames, shuffle) = machine.blocking(fetch).await?;
                *place = Some(shuffle);
                Ok(frames)
            }
        }
    }
}
