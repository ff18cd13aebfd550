//! Finds the pace that the table will take, in capacity units a second.
//!
//! The pace grows while it is what holds the load back. Throttles cut it and pause the load, which
//! lets the busiest partition recover. Whatever is still throttled just after a pause has some
//! other cause, so that share is learned as noise and no longer counts as a signal.

use std::time::{Duration, Instant};

use crate::aws::Capacity;

/// The write units a second that a new on-demand table takes.
pub(crate) const DEFAULT_START: f64 = 4000.0;
/// How much of a table's own limit to take by default, so that its other clients keep some.
pub(crate) const SHARE_OF_CAPACITY: f64 = 0.8;
const LEAST_RATE: f64 = 1.0;
/// The pace is never cut below one item in this many seconds, or a recovery would take too long to notice.
const LONGEST_ITEM_SECONDS: f64 = 2.0;
/// How fast the pace grows, as the natural logarithm of its factor per second: fourfold, and about 10%.
const FAST_GROWTH: f64 = 1.39;
const CAREFUL_GROWTH: f64 = 0.1;
/// For this many seconds after a cut, the pace grows carefully. If nothing is throttled in that time, growth speeds
/// up again.
const CAREFUL_SECONDS: f64 = 4.0;
/// A cut takes away the share that was throttled, within these bounds.
const LEAST_CUT: f64 = 0.15;
const DEEPEST_CUT: f64 = 0.5;
const LEAST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(900);
/// The time that a partition needs for one unit.
const UNIT_TIME: Duration = Duration::from_millis(1);
/// How far behind its schedule the sender may be and still catch up, as timers and threads are never exact.
const CATCH_UP: Duration = Duration::from_millis(25);
/// A batch's units are spent at once, so they should be no more than this many seconds' worth.
const BATCH_SECONDS: f64 = 0.05;

/// The pace that the table and each of its indexes are ready for. A cold index throttles the table's writes too.
pub(super) fn starting_pace(capacity: &Capacity) -> f64 {
    capacity.warm.unwrap_or(DEFAULT_START).min(capacity.warm_in_indexes.unwrap_or(f64::INFINITY))
}

/// What became of one request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Feedback {
    pub(crate) sent_at: Instant,
    pub(crate) items: usize,
    pub(crate) throttled_items: usize,
    pub(crate) throttled_units: u32,
    /// How many more units the accepted items consumed than were spent on them.
    pub(crate) extra_units: f64,
}

/// What sets the pace at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    /// The load is not keeping up with the pace.
    Sender,
    /// Nothing has been throttled lately, and the pace is still growing.
    Growing,
    Ceiling,
    Throttles,
}

#[derive(Debug)]
pub(crate) struct Pacer {
    rate: f64,
    ceiling: f64,
    /// When the pace will have paid for the units spent so far, so that the next request may go.
    earned_at: Instant,
    last_cut: Option<Cut>,
    noise: Noise,
    signal: Signal,
}

#[derive(Debug)]
struct Cut {
    at: Instant,
    pause: Duration,
    /// The answers to requests sent just after the pause, when the table had recovered. They are later added to the
    /// noise.
    rested: Option<Noise>,
    /// The seconds since the cut in which the pace held the load back.
    paced_seconds: f64,
}

impl Cut {
    fn resumes_at(&self) -> Instant {
        self.at + self.pause
    }
}

impl Pacer {
    pub(crate) fn new(now: Instant, start: f64) -> Self {
        Self {
            rate: start.max(LEAST_RATE),
            ceiling: f64::INFINITY,
            earned_at: now,
            last_cut: None,
            noise: Noise::default(),
            signal: Signal::default(),
        }
    }

    pub(crate) fn set_ceiling(&mut self, units_per_second: f64) {
        self.ceiling = units_per_second.max(LEAST_RATE / 2.0);
        self.rate = self.rate.min(self.ceiling);
    }

    /// When the next request may go.
    pub(crate) fn ready_at(&self) -> Instant {
        self.earned_at
    }

    pub(crate) fn batch_units(&self) -> u32 {
        (self.rate * BATCH_SECONDS) as u32
    }

    pub(crate) fn bound(&self, now: Instant) -> Bound {
        match &self.last_cut {
            _ if self.earned_at + CATCH_UP < now => Bound::Sender,
            _ if self.rate >= self.ceiling => Bound::Ceiling,
            Some(cut) if cut.paced_seconds < 2.0 * CAREFUL_SECONDS => Bound::Throttles,
            _ => Bound::Growing,
        }
    }

    pub(crate) fn spend(&mut self, now: Instant, units: u32) {
        let seconds = f64::from(units) / self.rate;
        if self.bound(now) != Bound::Sender {
            self.grow(seconds.min(1.0));
        }
        self.earned_at =
            self.earned_at.max(now.checked_sub(CATCH_UP).unwrap_or(now)) + Duration::from_secs_f64(seconds);
    }

    fn grow(&mut self, seconds: f64) {
        let growth = self.last_cut.as_mut().map_or(FAST_GROWTH, |cut| {
            cut.paced_seconds += seconds;
            (CAREFUL_GROWTH * (cut.paced_seconds - CAREFUL_SECONDS).max(0.0).exp2()).min(FAST_GROWTH)
        });
        self.rate = (self.rate * (growth * seconds).exp()).min(self.ceiling);
    }

    pub(crate) fn learn(&mut self, now: Instant, feedback: Feedback) {
        self.correct(feedback.extra_units);
        let recovery = UNIT_TIME * feedback.throttled_units;
        if let Some(cut) = &mut self.last_cut {
            if feedback.sent_at < cut.resumes_at() {
                // This request was sent at the old pace, so its throttles cause no second cut. They only lengthen
                // the pause.
                if now < cut.resumes_at() {
                    cut.pause = (cut.pause + recovery).min(LONGEST_PAUSE);
                    self.earned_at = self.earned_at.max(cut.resumes_at());
                }
                return;
            }
            if feedback.sent_at >= cut.resumes_at() + cut.pause / 5 {
                self.noise.absorb(cut.rested.take());
            } else if let Some(rested) = &mut cut.rested {
                rested.observe(&feedback);
            }
        }
        if let Some(share) = self.signal.observe(&feedback, &self.noise) {
            let depth = (share - self.noise.share()).clamp(LEAST_CUT, DEEPEST_CUT);
            let item_units = f64::from(feedback.throttled_units) / feedback.throttled_items.max(1) as f64;
            let least = (item_units / LONGEST_ITEM_SECONDS).min(self.rate).max(LEAST_RATE.min(self.ceiling));
            self.rate = (self.rate * (1.0 - depth)).max(least);
            let pause = (LEAST_PAUSE + recovery).min(LONGEST_PAUSE);
            self.earned_at = self.earned_at.max(now + pause);
            let cut = Cut { at: now, pause, rested: Some(Noise::default()), paced_seconds: 0.0 };
            self.noise.absorb(self.last_cut.replace(cut).and_then(|before| before.rested));
        }
    }

    /// Moves the schedule when writes cost more or less than was spent on them. Overwrites cost more than new items,
    /// and some index writes cost nothing.
    pub(crate) fn correct(&mut self, extra_units: f64) {
        let Ok(time) = Duration::try_from_secs_f64(extra_units.abs().min(1e6) / self.rate) else {
            return;
        };
        let corrected =
            if extra_units > 0.0 { self.earned_at.checked_add(time) } else { self.earned_at.checked_sub(time) };
        let corrected = corrected.unwrap_or(self.earned_at);
        self.earned_at = self.last_cut.as_ref().map_or(corrected, |cut| corrected.max(cut.resumes_at()));
    }
}

/// The throttles that occur even just after a pause, and so do not mean that the pace is too high.
#[derive(Debug, Default)]
struct Noise {
    items: f64,
    throttled: f64,
    /// The sum of each answer's throttles squared, which tells whether they come singly or in clumps.
    throttled_squared: f64,
}

impl Noise {
    fn observe(&mut self, feedback: &Feedback) {
        let throttled = feedback.throttled_items as f64;
        self.items += feedback.items as f64;
        self.throttled += throttled;
        self.throttled_squared += throttled * throttled;
    }

    fn absorb(&mut self, sample: Option<Self>) {
        // A sample that is over half throttled is not noise: the pace is far too high, and one pause was not enough.
        let Some(sample) = sample.filter(|sample| sample.throttled <= sample.items * DEEPEST_CUT) else {
            return;
        };
        // A clean sample where several throttles were expected shows that the old ones were not noise.
        let disproved = sample.throttled == 0.0 && sample.items * self.share() > 3.0 * self.clump();
        let kept = if disproved { 0.0 } else { 0.85 };
        self.items = self.items * kept + sample.items;
        self.throttled = self.throttled * kept + sample.throttled;
        self.throttled_squared = self.throttled_squared * kept + sample.throttled_squared;
    }

    fn share(&self) -> f64 {
        const UNSEEN_ITEMS: f64 = 25.0;
        self.throttled / (self.items + UNSEEN_ITEMS)
    }

    fn clump(&self) -> f64 {
        self.throttled_squared / (self.throttled + 1.0)
    }

    /// The share of throttles that is put down to noise. It is comfortably more than rested samples have shown.
    fn tolerated_share(&self) -> f64 {
        let share = self.share();
        (2.0 * share + 0.004).min(share + (1.0 - share) / 4.0)
    }

    /// How many throttles beyond that share could still be chance.
    fn tolerated_run(&self) -> f64 {
        1.5 + 6.0 * self.clump()
    }
}

/// A running sum of the throttles that noise does not explain.
#[derive(Debug, Default)]
struct Signal {
    excess: f64,
    items: usize,
    throttled: usize,
}

impl Signal {
    /// Once the sum is too large to be chance, returns the share that was throttled while it built up.
    fn observe(&mut self, feedback: &Feedback, noise: &Noise) -> Option<f64> {
        let unexplained = feedback.throttled_items as f64 - noise.tolerated_share() * feedback.items as f64;
        // One answer alone can never cause a cut. A partition that is really busy will throttle the retry too.
        self.excess += unexplained.min(0.6 * noise.tolerated_run());
        self.items += feedback.items;
        self.throttled += feedback.throttled_items;
        if self.excess > 0.0 && self.excess <= noise.tolerated_run() {
            return None;
        }
        // Some unseen items are assumed, so that a few items that were all throttled do not cause the deepest cut.
        const UNSEEN_ITEMS: usize = 3;
        let Self { excess, items, throttled } = std::mem::take(self);
        (excess > 0.0).then(|| throttled as f64 / (items + UNSEEN_ITEMS) as f64)
    }
}

#[cfg(test)]
mod tests;
