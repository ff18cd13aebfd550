//! Every kind of fault at once. `make chaos` runs more seeds.

use futures::future::join_all;
use riffle::{Load, Status};

use crate::support::sample::Sample;
use crate::support::world::{World, seeds};
use crate::support::{Cloud, TABLE};

const RULES: [&str; 4] = [
    "memory = '64KiB'\nfan_out = true\noffload = ['v=200']",
    "memory = '64KiB'\noffload = ['v=200']",
    "oversize = 'split'",
    "memory = '128KiB'\nfan_out = true\noversize = 'split'",
];

async fn survive(seed: u64) {
    println!("seed {seed}");
    let rule = RULES[seed as usize % RULES.len()];
    let mut cloud = Cloud::new().await;
    let sample = Sample::new(seed, 700, rule.contains("split").into());
    let content = if seed.is_multiple_of(3) { sample.gzipped() } else { sample.csv.clone().into() };
    let event = cloud.upload("data", content).await;
    let world = World::new(cloud, rule, seed, event);
    let cloud = &world.cloud;
    for is_rough in [true, true, true, true, true, false] {
        world.round(is_rough).await;
        // This fails on any pointer that dangles.
        cloud.restored(TABLE).await;
    }
    let id = &cloud.only_load().await;
    assert_eq!(cloud.run(Load::resume("work", id)).await.status, Status::LoadedWithRejects);
    let report = sample.check(cloud, id).await;
    assert!(report.items.written >= report.records.written);
    println!("{} attempts, {} workers", report.attempts, report.workers);
}

#[tokio::test]
async fn through_any_faults_the_table_equals_a_plain_map_and_the_counts_are_exact() {
    let seeds = seeds(4);
    for first in (0..seeds).step_by(4) {
        join_all((first..seeds.min(first + 4)).map(survive)).await;
    }
}
