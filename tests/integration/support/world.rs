//! Delivers one upload's events to the function, through every kind of fault at once.

use std::sync::Mutex;

use futures::future::join_all;
use riffle::lambda::Function;
use serde_json::Value;

use super::proxy::{Call, Fault, Proxy, denied, throttled};
use super::{Answered, Cloud, answer, quick_clients, settings};

/// As many as `make chaos` asks for.
pub fn seeds(default: u64) -> u64 {
    std::env::var("CHAOS_SEEDS").map_or(default, |count| count.parse().unwrap())
}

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

pub struct World {
    pub cloud: Cloud,
    rule: String,
    has_machine: bool,
    random: Mutex<fastrand::Rng>,
    /// The S3 event, and each execution's step.
    events: Mutex<Vec<Value>>,
}

impl World {
    pub fn new(cloud: Cloud, rule: &str, seed: u64, event: Value) -> Self {
        let has_machine = rule.contains("fan_out") || seed % 8 >= 4;
        let random = fastrand::Rng::with_seed(seed).into();
        Self { cloud, rule: rule.to_owned(), has_machine, random, events: vec![event].into() }
    }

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
        let function = Function::new(quick_clients(&proxy).await, settings(&self.rule), None);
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
    pub async fn round(&self, is_rough: bool) {
        let known = self.events.lock().unwrap().clone();
        let racer = self.random.lock().unwrap().choice(0..2 * known.len()).and_then(|place| known.get(place));
        join_all(known.last().into_iter().chain(racer).map(|event| self.deliver(event.clone(), is_rough))).await;
    }
}
