//! Takes the records of one primary key to their end, in as few writes as give what one by one would.

mod combine;

use std::collections::VecDeque;
use std::mem;

use bytes::Bytes;

use super::shuffle::Turn;
use crate::error::Result;
use crate::model::{Action, Origin, Outcome, Prepared, Schema, Value};
use crate::report::{End, Reject, Settled};

pub(crate) struct Course {
    /// Counted only once the turn is over, as a resume would repeat the whole of it.
    pub(crate) so_far: Settled,
    /// Most keys have one record, and so none of this.
    repeats: Option<Box<Repeats>>,
}

#[derive(Default)]
struct Repeats {
    /// In file order.
    waiting: VecDeque<Bytes>,
    /// The other records that the write in hand stands for, each with its end if that lands.
    covered: Vec<(Bytes, End)>,
    /// The last record of the write in hand, if that combines several.
    combined: Option<Bytes>,
    /// The table has refused a combination, and only single records can show which is at fault.
    goes_singly: bool,
    has_nothing_blind: bool,
}

impl Course {
    /// Also gives the first write.
    pub(crate) fn begin(Turn { position, last, earlier }: Turn, schema: &Schema) -> Result<(Self, Prepared)> {
        let so_far = Settled::at(position);
        if earlier.is_empty() {
            return Ok((Self { so_far, repeats: None }, Prepared::from_body(&last)?));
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
    ) -> Result<Option<Prepared>> {
        let Some(repeats) = &mut self.repeats else {
            count(&mut self.so_far, &outcome, End::Written, origin, sibling);
            return Ok(None);
        };
        let (covered, combined) = (mem::take(&mut repeats.covered), repeats.combined.take());
        let is_refused = matches!(outcome, Outcome::Refused(_));
        if is_refused {
            let given_back = covered.into_iter().map(|(body, _)| body).chain(combined.clone());
            given_back.rev().for_each(|body| repeats.waiting.push_front(body));
        } else {
            for (body, end) in covered {
                let Prepared { origin, sibling, .. } = Prepared::from_body(&body)?;
                count(&mut self.so_far, &outcome, end, origin, sibling);
            }
        }
        if is_refused && combined.is_some() {
            repeats.goes_singly = true;
        } else {
            count(&mut self.so_far, &outcome, End::Written, origin, sibling);
        }
        if repeats.waiting.is_empty() { Ok(None) } else { repeats.next(schema).map(Some) }
    }
}

fn count(so_far: &mut Settled, outcome: &Outcome, if_landed: End, origin: Origin, sibling: Option<u32>) {
    match outcome {
        Outcome::Landed => so_far.count_record(sibling, if_landed),
        Outcome::Skipped => so_far.count_record(sibling, End::Skipped),
        Outcome::Unfit(reason) | Outcome::Refused(reason) => {
            so_far.count_refused(sibling, Reject { origin, reason: reason.clone() });
        }
    }
}

impl Repeats {
    /// At least one record is waiting.
    fn next(&mut self, schema: &Schema) -> Result<Prepared> {
        for place in (0..self.waiting.len()).rev().take_while(|_| !self.has_nothing_blind) {
            let prepared = Prepared::from_body(&self.waiting[place])?;
            if prepared.action().is_blind() {
                self.cover(place + 1, place);
                return Ok(prepared);
            }
        }
        self.has_nothing_blind = true;
        let first = Prepared::from_body(self.waiting.front().map_or(&[][..], |body| body))?;
        match first.action() {
            Action::Insert | Action::Newer(_) => self.winner(first),
            Action::Merge { .. } if !self.goes_singly => {
                let (prepared, ends) = combine::leading(&self.waiting, schema)?;
                self.covered = self.waiting.drain(..ends.len()).zip(ends).collect();
                self.combined = self.covered.pop().map(|(last, _)| last).filter(|_| !self.covered.is_empty());
                Ok(prepared)
            }
            _ => {
                self.cover(1, 0);
                Ok(first)
            }
        }
    }

    /// Of the leading records that can be compared: the first, or the first with the highest version.
    fn winner(&mut self, first: Prepared) -> Result<Prepared> {
        let version_of = |prepared: &Prepared| -> Result<Option<Value>> {
            let Action::Newer(name) = prepared.action() else { return Ok(None) };
            Ok(prepared.own()?.to_item()?.remove(name))
        };
        let (mut highest, mut best, mut place, mut count) = (version_of(&first)?, first, 0, 1);
        while let Some(body) = self.waiting.get(count) {
            let rival = Prepared::from_body(body)?;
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
        self.covered =
            others.map(|(at, body)| (body, if at < place { End::Superseded } else { End::Skipped })).collect();
    }
}
