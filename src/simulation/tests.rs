//! Runs many seeds. `SEEDS` says how many, and `FIRST_SEED` where to start. `SEED` replays one, and prints its trace.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;

use super::erasure::simulate_erasure;
use super::seed::{self, Outcome};

/// Every eleventh seed plays the erasure, so that no other seed's story depends on it.
fn simulate(seed: u64) -> Outcome {
    if seed % 11 == 10 { simulate_erasure(seed) } else { seed::simulate(seed) }
}

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).map(|value| value.parse().unwrap())
}

/// The situations that a run must reach, as it would otherwise pass without checking them. Each has its name, the
/// text that shows it in a trace, and the number of seeds from which it is required.
const REACHED: [(&str, &str, u64); 38] = [
    ("workers", "PUT ledger/shares/", DEFAULT_SEEDS),
    ("staging", "PUT staged/", DEFAULT_SEEDS),
    ("workers that stage", "40001-00000", DEFAULT_SEEDS),
    ("several segments", "in several segments", DEFAULT_SEEDS),
    ("a 412", "gives Changed", DEFAULT_SEEDS),
    ("a late write", "meets LateWrite", DEFAULT_SEEDS),
    ("a crash", "crashes", DEFAULT_SEEDS),
    ("a holder that was taken over", "has taken the load over", DEFAULT_SEEDS),
    ("a cancel", "reports Cancelled", DEFAULT_SEEDS),
    ("an abandoned load", "nothing has worked on the load", 10 * DEFAULT_SEEDS),
    ("a collected object", "DELETE values/", DEFAULT_SEEDS),
    ("a collected part", "deletes ~riffle#", 10 * DEFAULT_SEEDS),
    ("a dump", "is a dump", DEFAULT_SEEDS),
    ("a strict failure", "--strict fails the load", DEFAULT_SEEDS),
    ("a folder", "PUT ledger/lists/", DEFAULT_SEEDS),
    ("a zip archive", " Zip Recipe", DEFAULT_SEEDS),
    ("Parquet", ".parquet is uploaded", DEFAULT_SEEDS),
    ("staged records of several files", ".files.json", DEFAULT_SEEDS),
    ("a folder that changed during its load", "during the load; upload the marker", DEFAULT_SEEDS),
    ("a file that no load took", "no load has taken", DEFAULT_SEEDS),
    ("a filter", "has_filter: true", DEFAULT_SEEDS),
    ("versioned deletes", "has_versions: true", DEFAULT_SEEDS),
    ("tombstones", "has_tombstones: true", DEFAULT_SEEDS),
    ("an envelope", "has_envelope: true", DEFAULT_SEEDS),
    ("a loan", "PUT ledger/loans/", DEFAULT_SEEDS),
    ("keys that were looked up", " looks up ", DEFAULT_SEEDS),
    ("a query", " queries ", DEFAULT_SEEDS),
    ("undo data", "PUT undo/", DEFAULT_SEEDS),
    ("an undo", " undoes ", DEFAULT_SEEDS),
    ("an erasure", "-erased-", DEFAULT_SEEDS),
    ("an undo that passed over erased keys", "has since removed their keys", DEFAULT_SEEDS),
    ("an erasure that waited for an undo", "could bring the keys back", DEFAULT_SEEDS),
    ("a brake", "a brake stopped it", DEFAULT_SEEDS),
    ("a mirror that waited", "had to wait for load", DEFAULT_SEEDS),
    ("a mirror that came too late", "is a later mirror", DEFAULT_SEEDS),
    ("values that an undo may need", "-00000.json\n", DEFAULT_SEEDS),
    ("a comparison made again after writes", "was compared again", 10 * DEFAULT_SEEDS),
    ("a delete that an application forestalled", "changed after they were read", 10 * DEFAULT_SEEDS),
];
const DEFAULT_SEEDS: u64 = 300;

struct Findings {
    breach_by_seed: BTreeMap<u64, String>,
    /// How many seeds got to each of `REACHED`.
    reached: [u64; REACHED.len()],
}

/// Runs the seeds on as many threads as there are cores.
fn run_all(seeds: Range<u64>) -> Findings {
    let seeds = Mutex::new(seeds);
    let next_seed = || seeds.lock().unwrap().next();
    let findings = Mutex::new(Findings { breach_by_seed: BTreeMap::new(), reached: [0; REACHED.len()] });
    let run_seeds = || {
        while let Some(seed) = next_seed() {
            let panicked = |_| Outcome { trace: Vec::new(), breach: Some("a panic: its message is above".to_owned()) };
            let Outcome { trace, breach } = std::panic::catch_unwind(|| simulate(seed)).unwrap_or_else(panicked);
            let trace = trace.join("\n");
            let findings = &mut *findings.lock().unwrap();
            findings.breach_by_seed.extend(breach.map(|breach| (seed, breach)));
            for (count, (_, mark, _)) in findings.reached.iter_mut().zip(REACHED) {
                *count += u64::from(memchr::memmem::find(trace.as_bytes(), mark.as_bytes()).is_some());
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            scope.spawn(run_seeds);
        }
    });
    findings.into_inner().unwrap()
}

#[test]
fn the_guarantees_hold_for_every_seed() {
    if let Some(seed) = variable("SEED") {
        let outcome = simulate(seed);
        println!("{}", outcome.trace.join("\n"));
        assert_eq!(outcome.breach, None);
        return;
    }
    let first = variable("FIRST_SEED").unwrap_or(0);
    let count = variable("SEEDS").unwrap_or(DEFAULT_SEEDS);
    println!("{count} seeds from {first}");
    let Findings { breach_by_seed, reached } = run_all(first..first + count);
    for (seeds, (what, ..)) in reached.iter().zip(REACHED) {
        println!("{seeds:>6} with {what}");
    }
    let mut by_kind = BTreeMap::<String, Vec<(u64, String)>>::new();
    for (seed, breach) in breach_by_seed {
        by_kind.entry(breach.split(':').next().unwrap().to_owned()).or_default().push((seed, breach));
    }
    for (kind, breaches) in &by_kind {
        println!("{kind}, in {} of the seeds", breaches.len());
        for (seed, breach) in breaches.iter().take(3) {
            println!("  make simulate SEED={seed}    # {breach}");
        }
    }
    assert!(by_kind.is_empty(), "the commands above replay the breaches");
    for (seeds, (what, _, enough)) in reached.into_iter().zip(REACHED) {
        assert!(seeds > 0 || count < enough, "no seed got to {what}");
    }
}

#[test]
fn one_seed_gives_the_same_trace_twice() {
    let mut before = Vec::new();
    for seed in 0..variable("SEEDS").map_or(30, |seeds| seeds / 50) {
        let trace = simulate(seed).trace;
        assert!(trace == simulate(seed).trace, "seed {seed} gave two traces");
        assert!(trace.len() > 10 && trace != before, "seed {seed} did nothing of its own");
        before = trace;
    }
}
