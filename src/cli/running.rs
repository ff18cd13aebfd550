//! Runs a load in a terminal, with a progress bar and a clean stop on Ctrl-C.

use std::io;
use std::time::Duration;

use futures::StreamExt;
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use tokio_util::sync::CancellationToken;

use super::account::Account;
use super::output::{Exit, Stop, remark};
use crate::aws::Clients;
use crate::load::{Entry, Ledger, Load, Name};
use crate::read::Pinned;
use crate::report::{Progress, Report, Snapshot, Status};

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

    pub(super) async fn run(&self, load: Load) -> Report {
        let progress = load.progress();
        let stop = load.stopper();
        self.watch(load.run(&self.clients), &progress, stop, "Writing").await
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
                    stop();
                }
                () = tokio::time::sleep(Duration::from_millis(100)) => draw(&bar, progress.snapshot(), phase),
            }
        };
        bar.finish_and_clear();
        report
    }

    pub(super) async fn say_how_to_go_on(&self, report: &Report, work_bucket: Option<&str>) {
        if report.status != Status::Cancelled && !report.retryable {
            return;
        }
        let stored = async {
            let ledger = Ledger::new(&self.clients, work_bucket.filter(|_| report.attempts > 0)?).ok()?;
            // The ledger may be what failed, and a hint is not worth a long wait.
            tokio::time::timeout(Duration::from_secs(2), ledger.entry(&Name::load(&report.id))).await.ok()?.ok()?
        };
        match stored.await.as_ref().and_then(|entry| how_to_resume(entry, &self.flags)) {
            Some(hint) => remark(&hint),
            None if report.status == Status::Cancelled => {
                remark("to go on, load it again from the start; only a file loaded with --work-bucket can be resumed");
            }
            None => {}
        }
    }
}

pub(super) fn how_to_resume(entry: &Entry, flags: &str) -> Option<String> {
    let bucket =
        entry.settings.work_bucket.as_ref().filter(|_| !entry.state().is_closed() && entry.pinned != Pinned::Stream)?;
    Some(format!("to go on: riffle resume {} --work-bucket {bucket}{flags}", entry.name.id))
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

fn draw(bar: &ProgressBar, Snapshot { bytes_read, bytes, records }: Snapshot, phase: &'static str) {
    let read = HumanCount(records.read);
    if records.written == 0 {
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
