//! The Lambda function.

fn main() -> Result<(), lambda_runtime::Error> {
    riffle::lambda::main()
}
