//! The `riffle` command.

mod account;
mod connect;
mod control;
mod counts;
mod diff;
mod doctor;
mod erase;
mod finder;
mod folders;
mod gc;
mod jobs;
mod load;
mod local;
mod output;
mod plan;
mod prepare;
mod read;
mod readable;
mod rejects;
mod replay;
mod running;
mod sources;
mod status;
mod summary;
mod total;
mod turns;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::runtime::new_runtime;
use output::{Exit, Stop, print, remark};

/// Loads files into DynamoDB, as fast as the table's partitions allow.
///
/// Credentials, region and endpoints come from the standard AWS variables and profiles.
#[derive(Parser)]
#[command(
    name = "riffle",
    version,
    after_help = "Examples:
  riffle plan orders.csv --table orders
  riffle load orders.csv --table orders
  riffle status --stack my-stack

Exit status: 0 loaded, 1 failed, 2 usage, 3 loaded with rejects, 4 diff found differences"
)]
struct Line {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    account: account::Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Load CSV, JSON, Parquet, Excel, Ion or a table's export into a table
    #[command(after_help = "Examples:
  riffle load orders.csv.gz --table orders --type total=N
  riffle load s3://data/2026/ --together --stack my-stack --max-wcu 2000
  riffle load catalogue.csv --stack my-stack --delete-missing --scope true --allow-deletes
  riffle load users.xlsx --table shop --set 'pk=USER#{id}' --set sk=PROFILE --mode merge")]
    Load(sources::Arguments),

    /// Do all that load does but write, and show the items, rejects, time and cost
    #[command(after_help = "Examples:
  riffle plan prices.csv --table shop --mode update
  riffle plan prices.csv --key sku:S")]
    Plan(plan::Arguments),

    /// Show how a table differs from a source, and exit with 4 if it does
    #[command(after_help = "Examples:\n  riffle diff catalogue.csv --table shop --differences all.jsonl")]
    Diff(diff::Arguments),
    /// Put back what a load changed or deleted, and delete what it added
    #[command(after_help = "Examples:\n  riffle undo ID --stack my-stack --allow-deletes")]
    Undo(control::UndoArguments),
    /// Delete every item and large value under a list of partition keys; a preview without --allow-deletes
    #[command(after_help = "Examples:
  riffle erase users.csv --stack my-stack --set 'pk=USER#{id}'
  riffle erase users.csv --stack my-stack --set 'pk=USER#{id}' --allow-deletes")]
    Erase(erase::Arguments),
    /// Write files for DynamoDB's own bulk put, which is slower and costs about a sixth
    #[command(after_help = "Examples:\n  riffle prepare orders/ --table orders --to s3://staging/orders/")]
    Prepare(prepare::Arguments),

    /// List the latest loads, or show or wait for one
    #[command(after_help = "Examples:
  riffle status --stack my-stack
  riffle status --stack my-stack --status failed,loaded_with_rejects --since 1d
  riffle status s3://uploads/orders.csv --stack my-stack --wait --timeout 1h")]
    Status(status::Arguments),

    /// Print a load's rejected records, whole, ready to mend and load again
    #[command(after_help = "Examples:\n  riffle rejects ID --stack my-stack >orders.csv.rejects")]
    Rejects(rejects::Arguments),

    /// Stop a load, wherever it runs; what it wrote stays
    #[command(after_help = "Examples:\n  riffle cancel ID --stack my-stack")]
    Cancel(control::CancelArguments),

    /// Go on with a load that was stopped, failed or crashed
    #[command(after_help = "Examples:\n  riffle resume ID --stack my-stack --max-wcu 500")]
    Resume(control::ResumeArguments),

    /// Send the events in a stack's failure queue to its function again
    #[command(after_help = "Examples:\n  riffle replay --stack my-stack")]
    Replay,

    /// Find offloaded objects and split parts that no item points to
    #[command(
        after_help = "Examples:\n  riffle gc --stack my-stack\n  riffle gc --table posts --work-bucket work --delete"
    )]
    Gc(gc::Arguments),

    /// Print one item, with its large values restored
    #[command(after_help = "Examples:\n  riffle get --table shop 'USER#7' PROFILE")]
    Get(read::GetArguments),

    /// Print every item as JSON Lines, with its large values restored
    #[command(after_help = "Examples:\n  riffle export --stack my-stack --output dynamodb-json >items.jsonl")]
    Export(read::ExportArguments),

    /// Have an existing bucket send its events to EventBridge, beside its other notifications
    #[command(after_help = "Examples:\n  riffle connect --stack my-stack")]
    Connect(connect::Arguments),

    /// Check a deployed stack, and give the cure for each fault; it changes nothing
    #[command(after_help = "Examples:\n  riffle doctor --stack my-stack")]
    Doctor(doctor::Arguments),

    /// Serve S3 and DynamoDB on this machine, and load whatever is uploaded
    #[command(after_help = "Examples:\n  riffle local --key id:S --watch inbox --data .riffle")]
    Local(local::Arguments),

    /// Print a script that completes this command in a shell
    #[command(after_help = "Examples:\n  riffle completions bash >>~/.bash_completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let line = Line::parse();
    let outcome = match new_runtime() {
        Ok(runtime) => {
            let outcome = runtime.block_on(line.run());
            // A thread may still be waiting for standard input.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => Err(Stop(Exit::Failed, format!("cannot start: {error}"))),
    };
    let exit = outcome.unwrap_or_else(|Stop(exit, message)| {
        remark(&message);
        exit
    });
    ExitCode::from(match exit {
        Exit::Success => 0,
        Exit::Failed => 1,
        Exit::Usage => 2,
        Exit::Rejects => 3,
        Exit::Differences => 4,
        Exit::TimedOut => 5,
    })
}

impl Line {
    async fn run(self) -> Result<Exit, Stop> {
        let Self { command, account } = self;
        match command {
            Command::Load(arguments) => load::run(account.open().await?, arguments).await,
            Command::Plan(arguments) => plan::run(account.open().await?, arguments).await,
            Command::Diff(arguments) => diff::run(account.open().await?, arguments).await,
            Command::Undo(arguments) => control::undo(account.open().await?, arguments).await,
            Command::Erase(arguments) => erase::run(account.open().await?, arguments).await,
            Command::Prepare(arguments) => prepare::run(account.open().await?, arguments).await,
            Command::Status(arguments) => status::run(account.open().await?, arguments).await,
            Command::Rejects(arguments) => rejects::run(account.open().await?, arguments).await,
            Command::Cancel(arguments) => control::cancel(account.open().await?, arguments).await,
            Command::Resume(arguments) => control::resume(account.open().await?, arguments).await,
            Command::Replay => replay::run(account.open().await?).await,
            Command::Gc(arguments) => gc::run(account.open().await?, arguments).await,
            Command::Get(arguments) => read::get(account.open().await?, arguments).await,
            Command::Export(arguments) => read::export(account.open().await?, arguments).await,
            Command::Connect(arguments) => connect::run(account.open().await?, arguments).await,
            Command::Doctor(arguments) => doctor::run(account.open().await?, arguments).await,
            Command::Local(_) if account != account::Flags::default() => {
                Err(Stop::usage("riffle local is its own endpoint, and takes no stack, profile or region"))
            }
            Command::Local(arguments) => local::run(arguments).await,
            Command::Completions { shell } => {
                // The generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "riffle", &mut script);
                print(String::from_utf8_lossy(&script).trim_end()).map(|()| Exit::Success)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        for command in Line::command().get_subcommands().chain([&Line::command()]) {
            let help = command.get_after_help().unwrap().to_string();
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  riffle ")).collect();
            assert!(!examples.is_empty());
            for example in examples {
                let words = example.split_whitespace().filter(|word| !word.starts_with('>'));
                assert!(Line::try_parse_from(words.map(|word| word.trim_matches('\''))).is_ok(), "{example}");
            }
        }
    }

    #[test]
    fn the_manual_names_every_flag() {
        let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap();
        let pages = pages.map(|page| page.unwrap().path()).filter(|path| path.is_file());
        let manual: String = pages.map(|page| std::fs::read_to_string(page).unwrap()).collect();
        for command in Line::command().get_subcommands().chain([&Line::command()]) {
            for flag in command.get_arguments().filter_map(clap::Arg::get_long) {
                assert!(manual.contains(&format!("--{flag}")), "{flag}");
            }
        }
    }
}
