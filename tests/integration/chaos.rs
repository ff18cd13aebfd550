//! Every kind of fault at once. `make chaos` runs more seeds.

use std::sync::Mutex;

use futures::future::join_all;
use riffle::lambda::Function;
use riffle::{Load, Status};
use serde_json::Value;

use crate::support::proxy::{Call, Fault, Proxy, denied, throttled};
use crate::support::sample::Sample;
use crate::support::{Answered, Cloud, TABLE, answer, quick_clients, settings};

const RULES: [&str; 4] = [
    "memory = '64KiB'\nfan_out = true\noffload = ['v=200']",
    "memory = '64KiB'\noffload = ['v=200']",
    "oversize = 'split'",
    "memory = '128KiB'\nfan_out = true\noversize = 'split'",
];

fn misbehave(call: &Call, random: &mut fastrand::Rng) -> Fault {
    let is_s3 = call.operation.contains(' ');
    match random.u16(..400) {
        0 => Fault::Hang,
        1..8 => Fault::Reset,
        8..16 => Fault::Error(500, "InternalError"),
        16..24 => Fault::LoseAnswer,
        24..60 if call.operation.starts_with("PUT /work/ledger") => Fault::LoseAnswer,
        60..70 if is_s3 => Fault::Error(503, "SlowDown"),
        70..170 if call.operation.starts_with("GET /uploads") => Fault::Cut(random.usize(..20_000)),
        170..180 if call.operation.starts_with("GET") => Fault::Cut(random.usize(..2000)),
        180..190 if !call.items.is_empty() => throttled(),
        190..250 if !call.items.is_empty() => Fault::Accept(call.items.iter().map(|_| random.u8(..5) > 0).collect()),
        _ => Fault::None,
    }
}

struct World {
    cloud: Cloud,
    rule: &'static str,
    has_machine: bool,
    random: Mutex<fastrand::Rng>,
    /// The S3 event, and each execution's step.
    events: Mutex<Vec<Value>>,
}

impl World {
    /// One invocation. To all the world, one whose every call is refused from some point on was killed there.
    async fn invoke(&self, event: &Value, is_rough: bool) -> Answered {
        let mut random = self.random.lock().unwrap().fork();
        let seconds = if is_rough { 0.2 + 2.0 * random.f64() } else { 600.0 };
        let mut calls_to_live =
            if is_rough && random.bool() { 1 + random.usize(..8) * random.usize(..12) } else { usize::MAX };
        let proxy = Proxy::start(self.cloud.local.endpoint()).await;
        proxy.inject(move |call| {
            calls_to_live = calls_to_live.saturating_sub(1);
            match calls_to_live {
                0 => denied(),
                1 if call.items.is_empty() => Fault::LoseAnswer,
                _ => misbehave(call, &mut random),
            }
        });
        let function = Function::new(quick_clients(&proxy).await, settings(self.rule), None);
        let answered =
            answer(&function.state_machine(self.has_machine.then(|| "arn".to_owned())), event, seconds).await;
        self.events.lock().unwrap().extend(proxy.executions());
        answered
    }

    async fn deliver(&self, event: Value, is_rough: bool) {
        let json = self.invoke(&event, is_rough).await.json;
        join_all(json["shares"].as_array().into_iter().flatten().map(|share| self.invoke(share, is_rough))).await;
    }

    /// The newest event, and now and then any other at the same time.
    async fn round(&self, is_rough: bool) {
        let known = self.events.lock().unwrap().clone();
        let racer = self.random.lock().unwrap().choice(0..2 * known.len()).and_then(|place| known.get(place));
        join_all(known.last().into_iter().chain(racer).map(|event| self.deliver(event.clone(), is_rough))).await;
    }
}

async fn survive(seed: u64) {
    println!("seed {seed}");
    let rule = RULES[seed as usize % RULES.len()];
    let (mut cloud, sample) = (Cloud::new().await, Sample::new(seed, 700, rule.contains("split").into()));
    let content = if seed.is_multiple_of(3) { sample.gzipped() } else { sample.csv.clone().into() };
    let event = cloud.upload("data", content).await;
    let has_machine = rule.contains("fan_out") || seed % 8 >= 4;
    let world =
        World { cloud, rule, has_machine, random: fastrand::Rng::with_seed(seed).into(), events: vec![event].into() };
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
    let seeds: u64 = std::env::var("CHAOS_SEEDS").map_or(4, |count| count.parse().unwrap());
    for first in (0..seeds).step_by(4) {
        join_all((first..seeds.min(first + 4)).map(survive)).await;
    }
}
