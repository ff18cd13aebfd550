//! Takes the records of one primary key to their end, in as few writes as give what one by one would.

mod combine;

use std::collections::VecDeque;
use std::mem;

use bytes::Bytes;

use super::shuffle::KeyGroup;
use crate::error::Result;
use crate::model::{Action, Mutation, Origin, Outcome, Schema, Value};
use crate::report::{KeyResult, RecordEnd, Reject};

pub(crate) struct Dedupe {
    /// Counted only once the group is over, as a resume would repeat the whole of it.
    pub(crate) so_far: KeyResult,
    /// Most keys have one record, and so none of this.
    repeats: Option<Box<Repeats>>,
}

#[derive(Default)]
struct Repeats {
    /// In file order.
    waiting: VecDeque<Bytes>,
    /// The other records that the write in hand stands for, each with its end if that lands.
    covered: Vec<(Bytes, RecordEnd)>,
    /// The last record of the write in hand, if that combines several.
    combined: Option<Bytes>,
    /// The table has refused a combination, and only single records can show which is at fault.
    goes_singly: bool,
    has_nothing_blind: bool,
}

impl Dedupe {
    /// Also gives the first write.
    pub(crate) fn begin(KeyGroup { position, last, earlier }: KeyGroup, schema: &Schema) -> Result<(Self, Mutation)> {
        let so_far = KeyResult::at(position);
        if earlier.is_empty() {
            return Ok((Self { so_far, repeats: None }, Mutation::from_body(&last)?));
        }
        let mut waiting = VecDeque::from(earlier);
        waiting.push_back(last);
        let mut repeats = Box::new(Repeats { waiting, ..Repeats::default() });
        let first = repeats.next(schema)?;
        Ok((Self { so_far, repeats: Some(repeats) }, first))
    }

    /// Takes what came of the write in hand, which has this `origin` and `sibling`, and gives the next.
    pub(crate) fn go_on(
        &mut self,
        outcome: Outcome,
        origin: Origin,
        sibling: Option<u32>,
        schema: &Schema,
    ) -> Result<Option<Mutation>> {
        let Some(repeats) = &mut self.repeats else {
            count(&mut self.so_far, &outcome, RecordEnd::Written, origin, sibling);
            return Ok(None);
        };
        let (covered, combined) = (mem::take(&mut repeats.covered), repeats.combined.take());
        let is_rejected = matches!(outcome, Outcome::WriteRejected(_));
        if is_rejected {
            let given_back = covered.into_iter().map(|(body, _)| body).chain(combined.clone());
            given_back.rev().for_each(|body| repeats.waiting.push_front(body));
        } else {
            for (body, end) in covered {
                let Mutation { origin, sibling, .. } = Mutation::from_body(&body)?;
                count(&mut self.so_far, &outcome, end, origin, sibling);
            }
        }
        if is_rejected && combined.is_some() {
            repeats.goes_singly = true;
        } else {
            count(&mut self.so_far, &outcome, RecordEnd::Written, origin, sibling);
        }
        if repeats.waiting.is_empty() { Ok(None) } else { repeats.next(schema).map(Some) }
    }
}

fn count(so_far: &mut KeyResult, outcome: &Outcome, if_landed: RecordEnd, origin: Origin, sibling: Option<u32>) {
    match outcome {
        Outcome::Landed => so_far.count_record(sibling, if_landed),
        Outcome::Skipped => so_far.count_record(sibling, RecordEnd::Skipped),
        Outcome::KeyRejected(reason) | Outcome::WriteRejected(reason) => {
            so_far.count_rejected_write(sibling, Reject { origin, reason: reason.clone() });
        }
    }
}

impl Repeats {
    /// At least one record is waiting.
    fn next(&mut self, schema: &Schema) -> Result<Mutation> {
        for place in (0..self.waiting.len()).rev().take_while(|_| !self.has_nothing_blind) {
            let mutation = Mutation::from_body(&self.waiting[place])?;
            if mutation.action().is_blind() {
                self.cover(place + 1, place);
                return Ok(mutation);
            }
        }
        self.has_nothing_blind = true;
        let first = Mutation::from_body(self.waiting.front().map_or(&[][..], |body| body))?;
        match first.action() {
            Action::Insert | Action::Newer(_) => self.winner(first),
            Action::Merge { .. } if !self.goes_singly => {
                let (mutation, ends) = combine::leading(&self.waiting, schema)?;
                self.covered = self.waiting.drain(..ends.len()).zip(ends).collect();
                self.combined = self.covered.pop().map(|(last, _)| last).filter(|_| !self.covered.is_empty());
                Ok(mutation)
            }
            _ => {
                self.cover(1, 0);
                Ok(first)
            }
        }
    }

    /// Of the leading records that can be compared: the first, or the first with the highest version.
    fn winner(&mut self, first: Mutation) -> Result<Mutation> {
        let version_of = |mutation: &Mutation| -> Result<Option<Value>> {
            let Action::Newer(name) = mutation.action() else { return Ok(None) };
            Ok(mutation.own()?.to_item()?.remove(name))
        };
        let (mut highest, mut best, mut place, mut count) = (version_of(&first)?, first, 0, 1);
        while let Some(body) = self.waiting.get(count) {
            let rival = Mutation::from_body(body)?;
            let version = version_of(&rival)?;
            match version.as_ref().zip(highest.as_ref()).map(|(own, highest)| own.compare(highest)) {
                _ if rival.action() != best.action() => break,
                Some(None) => break,
                Some(Some(order)) if order.is_gt() => (highest, best, place) = (version, rival, count),
                _ => {}
            }
            count += 1;
        }
        self.cover(count, place);
        Ok(best)
    }

    /// Has the record at `place` stand for the first `count`.
    fn cover(&mut self, count: usize, place: usize) {
        let others = self.waiting.drain(..count).enumerate().filter(|(other, _)| *other != place);
        self.covered = others
            .map(|(at, body)| (body, if at < place { RecordEnd::Superseded } else { RecordEnd::Skipped }))
            .collect();
    }
}
