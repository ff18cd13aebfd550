//! Collapses one key's mutations into the fewest writes that have the same result as applying them in order.

mod combine;
mod progress;
mod result;

use std::collections::VecDeque;
use std::mem;

use bytes::Bytes;

pub(crate) use progress::{GroupProgress, MutationEnd, Unfinished};
pub(crate) use result::KeyResult;

use super::body::decode_body;
use super::shuffle::KeyGroup;
use crate::error::Result;
use crate::model::{Action, Mutation, Origin, Outcome, Schema, Value};
use result::RecordEnd;

/// Gives a key group's writes one at a time, as the next can depend on how the last one ended.
pub(crate) struct Dedupe {
    pub(crate) result: KeyResult,
    /// `None` for a key with one mutation, as most have.
    repeats: Option<Box<Repeats>>,
}

#[derive(Default)]
struct Repeats {
    /// The bodies that no write has covered yet, in file order.
    waiting: VecDeque<Bytes>,
    /// The other mutations that the current write covers, each with its end if that write lands.
    covered: Vec<(Bytes, RecordEnd)>,
    /// The last mutation of the current write, if that write combines several merges.
    last_combined: Option<Bytes>,
    /// The table has rejected a combined merge, and only single merges can show which one is at fault.
    merges_singly: bool,
    /// `waiting` has been searched for an unconditional write, and has none.
    has_only_conditional: bool,
}

impl Dedupe {
    /// Starts on a key group, and gives its first write.
    pub(crate) fn begin(KeyGroup { position, last, earlier }: KeyGroup, schema: &Schema) -> Result<(Self, Mutation)> {
        let result = KeyResult::new(position, earlier.len() + 1);
        if earlier.is_empty() {
            return Ok((Self { result, repeats: None }, decode_body(&last)?));
        }
        let mut waiting = VecDeque::from(earlier);
        waiting.push_back(last);
        let mut repeats = Box::new(Repeats { waiting, ..Repeats::default() });
        let first = repeats.next(schema)?;
        Ok((Self { result, repeats: Some(repeats) }, first))
    }

    /// Takes the outcome of the current write, which has this `origin` and `sibling`, and gives the next write.
    pub(crate) fn advance(
        &mut self,
        outcome: Outcome,
        origin: Origin,
        sibling: Option<u32>,
        schema: &Schema,
    ) -> Result<Option<Mutation>> {
        let Some(repeats) = &mut self.repeats else {
            self.result.count_mutation(origin, sibling, &outcome, RecordEnd::Written);
            return Ok(None);
        };
        let covered = mem::take(&mut repeats.covered);
        match (&outcome, repeats.last_combined.take()) {
            (Outcome::WriteRejected(_), Some(last)) => {
                repeats.merges_singly = true;
                repeats.waiting.push_front(last);
                repeats.put_back(covered);
            }
            (Outcome::WriteRejected(_), None) => {
                repeats.put_back(covered);
                self.result.count_mutation(origin, sibling, &outcome, RecordEnd::Written);
            }
            _ => {
                for (body, end) in covered {
                    let other = decode_body(&body)?;
                    // Versions, deletes and undo data are expected to repeat a key.
                    let action = other.action();
                    let is_expected = action.version_attribute().is_some()
                        || action.deletes()
                        || matches!(action, Action::Guarded(_));
                    if end == RecordEnd::Superseded && !is_expected {
                        self.result.collision.get_or_insert([&other.origin, &origin].map(|it| (it.record, it.line)));
                    }
                    self.result.count_mutation(other.origin, other.sibling, &outcome, end);
                }
                self.result.count_mutation(origin, sibling, &outcome, RecordEnd::Written);
            }
        }
        if repeats.waiting.is_empty() { Ok(None) } else { repeats.next(schema).map(Some) }
    }
}

impl Repeats {
    /// Chooses the next write. At least one mutation must be waiting.
    fn next(&mut self, schema: &Schema) -> Result<Mutation> {
        if let Some(mutation) = self.last_unconditional()? {
            return combine::with_earlier_undos(mutation, self.covered.iter().map(|(body, _)| body), schema);
        }
        let first = decode_body(self.waiting.front().map_or(&[][..], |body| body))?;
        match first.action() {
            Action::Insert | Action::Newer(_) | Action::Change(..) => self.winner(first),
            Action::Merge { .. } if !self.merges_singly => {
                let (mutation, ends) = combine::leading(&self.waiting, schema)?;
                self.covered = self.waiting.drain(..ends.len()).zip(ends).collect();
                let last = self.covered.pop();
                if !self.covered.is_empty() {
                    self.last_combined = last.map(|(body, _)| body);
                }
                Ok(mutation)
            }
            _ => {
                self.cover(1, 0);
                Ok(first)
            }
        }
    }

    /// The last plain put or delete, which makes every mutation before it needless.
    fn last_unconditional(&mut self) -> Result<Option<Mutation>> {
        if self.has_only_conditional {
            return Ok(None);
        }
        for place in (0..self.waiting.len()).rev() {
            let mutation = decode_body(&self.waiting[place])?;
            if mutation.action().replaces_earlier() {
                self.cover(place + 1, place);
                return Ok(Some(mutation));
            }
        }
        self.has_only_conditional = true;
        Ok(None)
    }

    /// Among the leading mutations that can be compared, the first insert or the one with the highest version. Of
    /// equal versions, the first wins in mode `newer`, and the last change wins.
    fn winner(&mut self, first: Mutation) -> Result<Mutation> {
        let version_of = |mutation: &Mutation| -> Result<Option<Value>> {
            let Some(name) = mutation.action().version_attribute() else { return Ok(None) };
            Ok(mutation.own()?.to_item()?.remove(name))
        };
        let mut highest = version_of(&first)?;
        let mut best = first;
        let mut best_place = 0;
        let mut compared = 1;
        while let Some(body) = self.waiting.get(compared) {
            let rival = decode_body(body)?;
            if mem::discriminant(rival.action()) != mem::discriminant(best.action()) {
                break;
            }
            let version = version_of(&rival)?;
            let order = match (&version, &highest) {
                (Some(version), Some(highest)) => version.compare(highest),
                _ => Some(version.is_some().cmp(&highest.is_some())),
            };
            let Some(order) = order else { break };
            if order.is_gt() || (order.is_eq() && matches!(rival.action(), Action::Change(..))) {
                highest = version;
                best = rival;
                best_place = compared;
            }
            compared += 1;
        }
        self.cover(compared, best_place);
        Ok(best)
    }

    /// Lets the mutation at `place` cover the first `count` that are waiting.
    fn cover(&mut self, count: usize, place: usize) {
        let others = self.waiting.drain(..count).enumerate().filter(|(other, _)| *other != place);
        self.covered = others
            .map(|(at, body)| (body, if at < place { RecordEnd::Superseded } else { RecordEnd::Skipped }))
            .collect();
    }

    fn put_back(&mut self, covered: Vec<(Bytes, RecordEnd)>) {
        for (body, _) in covered.into_iter().rev() {
            self.waiting.push_front(body);
        }
    }
}
