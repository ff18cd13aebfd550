//! Bounds what is in flight, so that a slow link or server is not sent more than it can answer.
//!
//! Nothing is throttled there, so the pacer sees no reason to slow down. Requests would queue until
//! they all time out, and their retries would do the same.

use std::time::{Duration, Instant};

/// The window's first size, in write units, or in KiB for uploads.
const START: f64 = 400.0;
/// The window grows while answers are late by less than this, and shrinks past twice as much.
const QUEUEING: Duration = Duration::from_secs(1);
/// The longest time that can count as a plain round trip. If even the quickest answer takes longer, it has waited in
/// a queue.
const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(3);

pub(super) struct Window {
    max_requests: usize,
    requests: usize,
    max_units: f64,
    units: f64,
    round_trip: Duration,
    /// A late answer to a request from before this time does not shrink the window: it is an outlier, or the window
    /// has shrunk for it already.
    judged_until: Instant,
}

/// A request's place in the window.
#[derive(Clone, Copy)]
pub(super) struct Flight {
    pub(super) sent_at: Instant,
    units: f64,
}

impl Window {
    pub(super) fn new(now: Instant, max_requests: usize) -> Self {
        Self {
            max_requests,
            requests: 0,
            max_units: START,
            units: 0.0,
            round_trip: LONGEST_ROUND_TRIP,
            judged_until: now,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.requests == 0
    }

    pub(super) fn has_room(&self) -> bool {
        self.is_empty() || (self.requests < self.max_requests && self.units < self.max_units)
    }

    pub(super) fn enter(&mut self, now: Instant, units: u32) -> Flight {
        self.requests += 1;
        self.units += f64::from(units);
        Flight { sent_at: now, units: units.into() }
    }

    /// Takes a request out of the window, and resizes the window by how late its answer was. A timeout counts as a
    /// late answer.
    pub(super) fn leave(&mut self, now: Instant, Flight { sent_at, units }: Flight) {
        let took = now.saturating_duration_since(sent_at);
        self.round_trip = self.round_trip.min(took);
        let late = took - self.round_trip;
        if late < QUEUEING {
            self.judged_until = self.judged_until.max(sent_at);
            if 2.0 * self.units >= self.max_units {
                self.max_units += units;
            }
        } else if late > 2 * QUEUEING && sent_at >= self.judged_until {
            self.judged_until = now;
            self.max_units *= (self.round_trip + QUEUEING).div_duration_f64(took);
        }
        self.requests -= 1;
        self.units -= units;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const TIMEOUT: f64 = 10.0;
    const SECONDS: f64 = 300.0;

    /// A server that works through its queue, and goes on with requests whose sender has given up.
    struct Link {
        /// Units a second, in the first and the second half of the run.
        speed: [f64; 2],
        round_trip: f64,
        batch_units: u32,
        lose_every: usize,
    }

    /// Gives the share of the link's speed that was put to use, and how many requests timed out.
    fn simulate(link: &Link) -> (f64, usize) {
        let start = Instant::now();
        let instant = |seconds| start + Duration::from_secs_f64(seconds);
        let mut window = Window::new(start, 128);
        let mut answers = BTreeMap::new();
        let mut now = 0.0f64;
        let mut busy_until = 0.0f64;
        let mut sent = 0;
        let mut landed = 0.0;
        let mut timeouts = 0;
        while now < SECONDS {
            while window.has_room() {
                sent += 1;
                let mut answered = f64::INFINITY;
                if sent % link.lose_every != 0 {
                    let begun = busy_until.max(now);
                    busy_until = begun + f64::from(link.batch_units) / link.speed[usize::from(begun > SECONDS / 2.0)];
                    answered = busy_until + link.round_trip;
                }
                let flight = window.enter(instant(now), link.batch_units);
                answers.insert((instant(answered.min(now + TIMEOUT)), sent), (flight, answered < now + TIMEOUT));
            }
            let ((time, _), (flight, in_time)) = answers.pop_first().unwrap();
            now = (time - start).as_secs_f64();
            window.leave(time, flight);
            landed += if in_time { f64::from(link.batch_units) } else { 0.0 };
            timeouts += usize::from(!in_time);
        }
        (landed / (SECONDS * (link.speed[0] + link.speed[1]) / 2.0), timeouts)
    }

    #[test]
    fn a_slow_or_distant_server_is_kept_busy_and_nothing_times_out() {
        for (speed, round_trip, batch_units) in
            [(100.0, 0.002, 25), (1000.0, 0.1, 400), (10_000.0, 0.2, 25), (1000.0, 2.5, 25)]
        {
            let (share, timeouts) =
                simulate(&Link { speed: [speed; 2], round_trip, batch_units, lose_every: usize::MAX });
            assert!(share > 0.95 && timeouts == 0, "{speed} units a second: {share}, {timeouts} timeouts");
        }
    }

    #[test]
    fn it_recovers_when_the_link_slows_down() {
        let link = Link { speed: [3000.0, 150.0], round_trip: 0.01, batch_units: 25, lose_every: usize::MAX };
        let (share, timeouts) = simulate(&link);
        assert!(share > 0.95 && timeouts < 2 * 128, "{share}, {timeouts} timeouts");
    }

    #[test]
    fn requests_that_vanish_do_not_close_it() {
        let (share, _) = simulate(&Link { speed: [4000.0; 2], round_trip: 0.01, batch_units: 25, lose_every: 50 });
        assert!(share > 0.95, "{share}");
    }
}
