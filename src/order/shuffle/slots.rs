//! Slots, the fixed units from which bins of any size are made.

use std::io;
use std::ops::Range;

use super::frame::Frame;

pub(super) const SLOTS: usize = 1024;

/// Share `number` of `count` equal shares of all keys. `count` is a power of two.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Portion {
    pub(crate) number: u32,
    pub(crate) count: u32,
}

impl Portion {
    /// How many portions share a slot.
    fn sharers(self) -> u32 {
        (self.count / SLOTS as u32).max(1)
    }

    pub(crate) fn slots(self) -> Range<usize> {
        let bins = self.count / self.sharers();
        let start = |bin: u32| (bin as usize * SLOTS / bins as usize).min(SLOTS);
        let bin = self.number / self.sharers();
        start(bin)..start(bin + 1)
    }

    /// About how many of its slots' bytes are this portion's.
    pub(crate) fn share_of(self, bytes: usize) -> usize {
        bytes / self.sharers() as usize
    }

    /// Appends to `kept` those of its slots' `frames` that are this portion's.
    pub(crate) fn keep(self, mut frames: &[u8], kept: &mut Vec<u8>) -> io::Result<()> {
        let sharers = u64::from(self.sharers());
        if sharers == 1 {
            kept.extend_from_slice(frames);
            return Ok(());
        }
        while !frames.is_empty() {
            let frame = Frame::take_from(&mut frames)?;
            if frame.key.whole_hash() / SLOTS as u64 % sharers == u64::from(self.number) % sharers {
                frame.append_to(kept);
            }
        }
        Ok(())
    }
}
