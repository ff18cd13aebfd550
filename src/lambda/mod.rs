//! The Lambda function: its settings, deadline, logs and answer.

mod announce;
mod answer;
mod event;
mod folder;
mod function;
mod metrics;
mod route;
mod steps;
mod sweep;
mod waiting;

use std::io::Write;
use std::time::{Duration, Instant, SystemTime};

use lambda_runtime::{Diagnostic, LambdaEvent};
use serde_json::Value;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use answer::Answer;
pub(crate) use event::{objects_in, without_failure_record};
pub use function::Function;

use crate::aws::Clients;
use crate::report::Report;
use crate::runtime::new_runtime;
use crate::settings::{Settings, Size};

/// Serves the Lambda runtime API until the process is ended.
pub fn main() -> Result<(), lambda_runtime::Error> {
    new_runtime()?.block_on(serve())
}

async fn serve() -> Result<(), lambda_runtime::Error> {
    start_logs();
    // Buffered records get a quarter of the memory. The rest is for records being parsed, requests in flight and the
    // runtime.
    let quarter_of_memory = |megabytes: String| Some(Size(megabytes.parse::<usize>().ok()?.checked_mul(1 << 18)?));
    let defaults = Settings {
        table: variable("RIFFLE_TABLE"),
        work_bucket: variable("RIFFLE_WORK_BUCKET"),
        memory: variable("AWS_LAMBDA_FUNCTION_MEMORY_SIZE").and_then(quarter_of_memory),
        ..Settings::default()
    };
    let rules = variable("RIFFLE_CONFIG").map(|address| address.parse()).transpose();
    let function =
        Function::new(Clients::from_env().await, defaults, rules.map_err(|why| format!("RIFFLE_CONFIG: {why}"))?);
    let function = function
        .state_machine(variable("RIFFLE_STATE_MACHINE"))
        .event_bus(variable("RIFFLE_EVENT_BUS"))
        .prefix(variable("RIFFLE_PREFIX"));
    lambda_runtime::run(lambda_runtime::service_fn(|event| invoke(&function, event))).await
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn start_logs() {
    let level = variable("AWS_LAMBDA_LOG_LEVEL").and_then(|level| level.parse().ok()).unwrap_or(Level::INFO);
    // Other crates log only warnings. At finer levels the SDK and the runtime log whole requests, with the records'
    // values.
    let targets = Targets::new().with_target("riffle", level).with_default(Level::WARN);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().json().flatten_event(true))
        .with(targets)
        .init();
}

async fn invoke(
    function: &Function,
    LambdaEvent { payload, context }: LambdaEvent<Value>,
) -> Result<Answer, Diagnostic> {
    let failure =
        |error_type: &str, error_message: String| Diagnostic { error_type: error_type.to_owned(), error_message };
    let deadline = Instant::now().checked_add(time_to_work(context.deadline, epoch_millis()));
    let emit_metrics = |report: &Report| {
        let line = metrics::embedded(report, &context.env_config.function_name, epoch_millis());
        // A failure to write the metrics must not fail a load that has finished.
        let _ = writeln!(std::io::stdout().lock(), "{line}");
    };
    let answer = function.handle(payload, deadline).await.map_err(|error| {
        emit_metrics(&Report::default());
        failure(answer::NOT_STARTED, error.to_string())
    })?;
    answer.loads.iter().for_each(|report| log(report, &context.request_id));
    answer.ended.iter().for_each(emit_metrics);
    match &answer.retry {
        Some(retry) => Err(failure(retry.error_type, retry.message.clone())),
        None => Ok(answer),
    }
}

fn epoch_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// How long a load may run. It leaves time to collect the last answers, save a checkpoint and hand the load over.
pub(crate) fn time_to_work(deadline_millis: u64, now_millis: u64) -> Duration {
    const DAY_MILLIS: u64 = 24 * 3600 * 1000;
    // Lambda sends the deadline as a point in time, but `cargo lambda watch` sends the time that is left.
    let left = if deadline_millis < DAY_MILLIS { deadline_millis } else { deadline_millis.saturating_sub(now_millis) };
    Duration::from_millis(left - (left / 10).clamp(2000, 15_000).min(left / 2))
}

fn log(report: &Report, request_id: &str) {
    let Report { id, source, table, status, records, write_units, seconds, .. } = report;
    tracing::info!(
        request_id,
        id,
        source,
        table,
        status = status.name(),
        read = records.read,
        written = records.written,
        superseded = records.superseded,
        rejected = records.rejected,
        pending = records.pending,
        write_units,
        seconds,
        "attempt ended"
    );
    if let Some((code, error)) = report.code.as_deref().zip(report.error.as_deref()) {
        // The message may end with a reject's reason, in which the table may quote the item.
        let first_reason = report.first_rejects.first().map_or("", |reject| reject.reason.as_str());
        let error = error.strip_suffix(first_reason).unwrap_or(error);
        tracing::error!(request_id, id, code, error, "load failed");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_stops_before_the_deadline() {
        const NOW: u64 = 1_800_000_000_000;
        let seconds = |deadline| time_to_work(deadline, NOW).as_secs_f64();
        assert_eq!(
            [NOW + 900_000, NOW + 30_000, NOW + 2000, NOW - 1, 600_000].map(seconds),
            [885.0, 27.0, 1.0, 0.0, 585.0]
        );
    }
}
