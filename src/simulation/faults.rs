//! What goes wrong in one run, and what becomes of each call.

use std::time::Duration;

use fastrand::Rng;

use crate::aws::Timing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// Throttling, a slow-down or a 409. Nothing was written.
    Refusal,
    /// The request never arrives.
    LostRequest,
    /// The request is carried out. For a conditional write, the retry then meets a 412.
    LostAnswer,
    /// The request is carried out after its caller has given up.
    LateWrite,
    /// The service denies all of this process's calls for a while.
    Outage,
    Crash,
    /// The process stands still, often past its lease.
    Freeze,
}

/// Each fault with its highest chance for one call.
const CHANCES: [(Fault, f64); 7] = [
    (Fault::Refusal, 0.15),
    (Fault::LostRequest, 0.03),
    (Fault::LostAnswer, 0.05),
    (Fault::LateWrite, 0.05),
    (Fault::Outage, 0.01),
    (Fault::Crash, 0.03),
    (Fault::Freeze, 0.02),
];

/// A run has only some of the faults, as one that comes often hides what the others would do.
#[derive(Debug, Default)]
pub(super) struct Faults {
    chances: Vec<(Fault, f64)>,
    pub(super) has_clock_offsets: bool,
    /// No fault comes later than this after the start.
    pub(super) last_for: Duration,
}

impl Faults {
    pub(super) fn choose(random: &mut Rng) -> Self {
        let is_gentle = random.u8(..5) == 0;
        let mut chances = Vec::new();
        for (fault, highest) in CHANCES {
            if random.bool() && (fault == Fault::Refusal || !is_gentle) {
                chances.push((fault, highest * random.f64()));
            }
        }
        Self { chances, has_clock_offsets: random.bool(), last_for: between(random, 30.0, 240.0) }
    }

    pub(super) fn draw(&self, random: &mut Rng) -> Option<Fault> {
        self.chances.iter().find(|(_, chance)| random.f64() < *chance).map(|(fault, _)| *fault)
    }
}

/// When one call is carried out and answered, counted from when it is sent.
pub(super) struct Journey {
    /// `None` if it is never carried out.
    pub(super) arrival: Option<Duration>,
    /// When the caller has its answer, or gives up.
    pub(super) end: Duration,
}

impl Journey {
    pub(super) fn under(fault: Option<Fault>, timing: Timing, random: &mut Rng) -> Self {
        let arrival = between(random, 0.001, 0.04);
        let answered = arrival + between(random, 0.001, 0.04);
        // The connection either breaks or hangs.
        let given_up = if random.u8(..4) == 0 { timing.answer } else { answered };
        let latest = timing.settling.as_secs_f64() - 0.01;
        // Only a write that outlasts a lease can land after a takeover.
        let earliest = if random.bool() { timing.lease.as_secs_f64() } else { 0.1 };
        match fault {
            Some(Fault::Refusal | Fault::Outage) => Self { arrival: None, end: answered },
            Some(Fault::LostRequest) => Self { arrival: None, end: given_up },
            Some(Fault::LostAnswer) => Self { arrival: Some(arrival), end: given_up },
            Some(Fault::LateWrite) => Self { arrival: Some(between(random, earliest, latest)), end: given_up },
            Some(Fault::Crash | Fault::Freeze) | None => Self { arrival: Some(arrival), end: answered },
        }
    }
}

/// A time between two numbers of seconds, in whole milliseconds.
pub(super) fn between(random: &mut Rng, least: f64, most: f64) -> Duration {
    Duration::from_millis(((least + random.f64() * (most - least)) * 1000.0) as u64)
}
