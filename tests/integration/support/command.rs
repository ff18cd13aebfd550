//! Runs the `riffle` binary.

use std::process::{Output, Stdio};

use riffle::Report;
use tokio::process::{Child, Command};

use super::Cloud;

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

pub fn riffle(cloud: &Cloud, line: &str) -> Command {
    let mut command = cloud.command(env!("CARGO_BIN_EXE_riffle"));
    command.args(line.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub async fn run_with(cloud: &Cloud, arguments: &[&str], stdin: &str) -> Ran {
    let stdin = Stdio::from(std::fs::File::open(cloud.file("stdin", stdin)).unwrap());
    riffle(cloud, "").args(arguments).stdin(stdin).output().await.unwrap().into()
}

pub async fn run(cloud: &Cloud, line: &str) -> Ran {
    run_with(cloud, &line.split(' ').collect::<Vec<_>>(), "").await
}

/// Sends what Ctrl-C does, and waits for the end.
pub async fn interrupt(mut child: Child) -> Ran {
    let _still_open = child.stdin.take();
    let signal = format!("kill -INT {}", child.id().unwrap());
    assert!(Command::new("sh").args(["-c", &signal]).status().await.unwrap().success());
    child.wait_with_output().await.unwrap().into()
}
