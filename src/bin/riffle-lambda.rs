//! The Lambda function.

// Some crates panic on a damaged file. Riffle catches that to fail the load, which an abort would leave to be retried.
#[cfg(panic = "abort")]
compile_error!("the function must be built with panic = \"unwind\"");

fn main() -> Result<(), lambda_runtime::Error> {
    riffle::lambda::main()
}
