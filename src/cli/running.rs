//! Runs a load in a terminal, with a progress bar and a clean stop on Ctrl-C.

use std::io;
use std::time::Duration;

use futures::StreamExt;
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use tokio_util::sync::CancellationToken;

use super::account::Account;
use super::output::{Exit, Stop, for_shell, remark};
use crate::aws::Clients;
use crate::compare::Brake;
use crate::error::FailureCode;
use crate::load::{AttemptResult, Load};
use crate::report::{Progress, Report, Snapshot, Status};

const PAST_BRAKE: &str = "only if the source is right";

pub(super) struct Runner {
    clients: Clients,
    flags: String,
    interrupted: CancellationToken,
}

impl Runner {
    /// From here on, the first Ctrl-C stops the load, and the second ends the process.
    pub(super) fn new(account: &Account) -> Result<Self, Stop> {
        let mut next_signal =
            signals().map_err(|error| Stop(Exit::Failed, format!("cannot watch for Ctrl-C: {error}")))?;
        let runner = Self {
            clients: account.clients.clone(),
            flags: account.flags.clone(),
            interrupted: CancellationToken::new(),
        };
        let interrupted = runner.interrupted.clone();
        tokio::spawn(async move {
            next_signal.next().await;
            interrupted.cancel();
            next_signal.next().await;
            std::process::exit(1);
        });
        Ok(runner)
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupted.is_cancelled()
    }

    pub(super) async fn run(&self, load: Load) -> AttemptResult {
        let progress = load.progress();
        let stop = load.stopper();
        self.watch(load.attempt_and_settle(&self.clients), &progress, stop, "Writing").await
    }

    /// Awaits `work`, with a progress bar on standard error if that is a terminal, and calls `stop` on Ctrl-C.
    /// `phase` labels the bar once reading is over.
    pub(super) async fn watch<T>(
        &self,
        work: impl Future<Output = T>,
        progress: &Progress,
        stop: impl Fn(),
        phase: &'static str,
    ) -> T {
        let style = ProgressStyle::with_template("{prefix} [{bar:24}] {wide_msg}");
        let bar = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));
        let mut running = std::pin::pin!(work);
        let mut is_stopping = false;
        let report = loop {
            tokio::select! {
                report = &mut running => break report,
                () = self.interrupted.cancelled(), if !is_stopping => {
                    is_stopping = true;
                    bar.suspend(|| remark("stopping; a second Ctrl-C quits at once"));
                    stop();
                }
                () = tokio::time::sleep(Duration::from_millis(100)) => draw(&bar, progress.snapshot(), phase),
            }
        };
        bar.finish_and_clear();
        report
    }

    /// It asks nothing of AWS, which may be what failed.
    pub(super) fn say_how_to_go_on(&self, result: &AttemptResult, work_bucket: Option<&str>) {
        let report = &result.report;
        let may_pass = report.retryable || report.code.as_deref() == Some(FailureCode::NoProgress.name());
        match (report.status, work_bucket.filter(|_| result.can_resume)) {
            (Status::Failed, Some(bucket)) if has_tripped(report) => {
                remark(&how_to_resume(report, bucket, &self.flags))
            }
            (Status::Failed, None) if has_tripped(report) => remark(&how_to_repeat(&report.brakes)),
            (Status::Failed, _) if report.code.as_deref() == Some(FailureCode::MirrorOutOfOrder.name()) => {}
            // Without a work bucket there is nothing to resume, and the error has already named the cure.
            (Status::Failed, _) if !may_pass && work_bucket.is_none() => {}
            (Status::Failed, _) if !may_pass => remark("to go on, mend the cause and load the file anew"),
            (Status::Failed | Status::Cancelled, Some(bucket)) => remark(&how_to_resume(report, bucket, &self.flags)),
            (Status::Failed | Status::Cancelled, None) if work_bucket.is_some() => {
                remark("to go on, load it again from the start");
            }
            (Status::Failed | Status::Cancelled, None) => {
                remark("to go on, load it again from the start; only a file loaded with --work-bucket can be resumed");
            }
            _ => {}
        }
    }
}

pub(super) fn has_tripped(report: &Report) -> bool {
    report.code.as_deref() == Some(FailureCode::BrakeTripped.name())
}

pub(super) fn how_to_resume(report: &Report, work_bucket: &str, flags: &str) -> String {
    let (heading, release) = match has_tripped(report) {
        true => (PAST_BRAKE, format!(" {}", Brake::release(&report.brakes))),
        false => ("to go on", String::new()),
    };
    format!("{heading}: riffle resume {}{release} --work-bucket {work_bucket}{flags}", report.id)
}

/// This process's own command, with flags that let it past the brakes.
fn how_to_repeat(brakes: &[Brake]) -> String {
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut kept = Vec::new();
    while let Some(word) = given.next() {
        let flag = word.split('=').next().unwrap_or_default();
        if !brakes.iter().any(|brake| brake.flag() == flag) {
            kept.push(for_shell(&word));
        } else if flag == word {
            given.next();
        }
    }
    // What follows `--` is no flag.
    kept.insert(kept.iter().position(|word| word == "--").unwrap_or(kept.len()), Brake::release(brakes));
    format!("{PAST_BRAKE}: riffle {}", kept.join(" "))
}

#[cfg(unix)]
fn signals() -> io::Result<impl futures::Stream<Item = ()> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(futures::stream::poll_fn(move |context| match interrupt.poll_recv(context) {
        std::task::Poll::Pending => terminate.poll_recv(context),
        ready => ready,
    }))
}

#[cfg(windows)]
fn signals() -> io::Result<impl futures::Stream<Item = ()> + Unpin> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(futures::stream::poll_fn(move |context| interrupt.poll_recv(context)))
}

fn draw(bar: &ProgressBar, Snapshot { bytes_read, bytes, items_read, records }: Snapshot, phase: &'static str) {
    let read = HumanCount(records.read);
    if records.written == 0 && items_read > 0 {
        bar.set_prefix("Comparing");
        bar.set_length(records.read.max(items_read));
        bar.set_position(items_read);
        bar.set_message(format!("{read} records, {} stored items", HumanCount(items_read)));
        return;
    } else if records.written == 0 {
        bar.set_prefix("Reading");
        bar.set_length(bytes.unwrap_or(u64::MAX));
        bar.set_position(bytes_read);
        bar.set_message(format!("{read} records, {}", HumanBytes(bytes_read)));
        return;
    }
    let done = records.read - records.pending;
    bar.set_length(records.read);
    bar.set_position(done);
    if bar.prefix() != phase {
        bar.set_prefix(phase);
        bar.reset_eta();
    }
    let rate = HumanCount(bar.per_sec() as u64);
    let left = indicatif::HumanDuration(bar.eta());
    bar.set_message(format!("{} of {read}, {rate}/s, {left:#} left", HumanCount(done)));
}
