//! `riffle doctor`

use serde_json::json;

use super::account::Account;
use super::counts::counted;
use super::output::{Exit, Stop, print};
use super::summary::Lines;
use crate::commands::{Check, Finding, Severity, examine};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print the findings as one line of JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(account: Account, Arguments { json }: Arguments) -> Result<Exit, Stop> {
    let stack = account.stack.as_ref().ok_or_else(|| Stop::usage("riffle doctor needs --stack"))?;
    let checks = Box::pin(examine(&account.clients, stack)).await;
    let is_sound = count(&checks, Severity::Fault) + count(&checks, Severity::Unchecked) == 0;
    let shown = match json {
        true => json!({"stack": stack.name, "sound": is_sound, "checks": checks}).to_string(),
        false => render(&stack.name, &checks),
    };
    print(&shown)?;
    Ok(if is_sound { Exit::Success } else { Exit::Failed })
}

fn count(checks: &[Check], severity: Severity) -> u64 {
    checks.iter().flat_map(|check| &check.findings).filter(|finding| finding.severity == severity).count() as u64
}

fn render(stack: &str, checks: &[Check]) -> String {
    let mut lines = Lines::under(match (count(checks, Severity::Fault), count(checks, Severity::Unchecked)) {
        (0, 0) => format!("Stack {stack} is sound"),
        (0, _) => format!("Stack {stack} could not be checked in full"),
        (faults, _) => format!("Stack {stack} has {}", counted(faults, "fault")),
    });
    for Check { check, findings } in checks {
        if findings.is_empty() {
            lines.add(check, "ok");
        }
        lines.add_all(check, findings.iter().flat_map(describe));
    }
    lines.join()
}

fn describe(Finding { severity, problem, cure }: &Finding) -> [String; 2] {
    let label = match severity {
        Severity::Fault => "fault",
        Severity::Warning => "warning",
        Severity::Unchecked => "not checked",
    };
    [format!("{label}: {problem}"), format!("  cure: {cure}")]
}
