//! The Lambda function.

#[tokio::main]
async fn main() -> Result<(), lambda_runtime::Error> {
    riffle::lambda::run().await
}
