//! Runs one seed.

use std::time::Duration;

use fastrand::Rng;

use super::actors::Run;
use super::checks::check_end;
use super::fakes::{UPLOAD_BUCKET, WORK_BUCKET};
use super::faults::Faults;
use super::monitor::{Monitor, WatchedFile};
use super::scenario::{RULES, Scenario, Story};
use super::world::World;

/// The slowest load is one that the sweep ends, after an hour by a clock that may be two hours off.
const LONGEST_RUN: Duration = Duration::from_secs(10 * 3600);

pub(super) struct Outcome {
    pub(super) trace: Vec<String>,
    /// The first guarantee that did not hold.
    pub(super) breach: Option<String>,
}

impl Outcome {
    /// Plays a story to its end, at which it gives its own verdict.
    pub(super) async fn of(world: &World, story: impl Future<Output = Result<(), String>>) -> Self {
        let checked = tokio::time::timeout(LONGEST_RUN, story).await;
        let checked = checked.unwrap_or(Err("no end: something still runs, hours after the last fault".to_owned()));
        let state = &mut *world.lock();
        Self { trace: state.trace.split_off(0), breach: state.monitor.breaches.first().cloned().or(checked.err()) }
    }
}

pub(super) fn run_paused<T>(run: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(run)
}

pub(super) fn simulate(seed: u64) -> Outcome {
    run_paused(async {
        let mut random = Rng::with_seed(seed);
        let scenario = Scenario::choose(&mut random);
        let world = set_up(&scenario, random);
        let run = Run::new(&world, scenario);
        let story = async { check_end(&run, &Box::pin(run.play()).await).await };
        Outcome::of(&world, story).await
    })
}

fn set_up(scenario: &Scenario, mut random: Rng) -> World {
    let faults = Faults::choose(&mut random);
    let Scenario { story, packaging, recipe, settings, .. } = scenario;
    let heading = format!(
        "{story:?} {packaging:?} {recipe:?} {faults:?} at {:?} units, compares: {}",
        settings.max_wcu,
        settings.compares()
    );
    let mut monitor = Monitor::default();
    monitor.compares = settings.compares();
    monitor.files = scenario.files.iter().cloned().map(WatchedFile::of).collect();
    let world = World::new(random, faults, monitor);
    world.log(heading);
    if matches!(story, Story::Uploads { is_versioned: true, .. }) {
        world.lock().objects.versioned_bucket = Some(UPLOAD_BUCKET.to_owned());
    }
    if scenario.waits_for_markers() {
        let now = world.now();
        world.lock().objects.put(WORK_BUCKET, RULES, "[[rule]]\nwait_for = '_SUCCESS'".into(), now);
    }
    for item in &scenario.old_items {
        world.lock().table.put(item.clone());
    }
    world
}
