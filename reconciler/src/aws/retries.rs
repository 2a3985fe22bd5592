//! The one layer that repeats a call: the SDK's, for reads alone. Each change needs its own intent.
//!
//! A read is tried up to 16 times before the planner sees its fault.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_smithy_runtime::client::retries::{RetryPartition, TokenBucket};
use aws_smithy_runtime_api::client::interceptors::context::InterceptorContext;
use aws_smithy_runtime_api::client::retries::classifiers::{ClassifyRetry, RetryAction};

use super::fault::is_throttling;

/// In an account that throttles a third of all calls, one read in 43 million fails this often.
const READ_ATTEMPTS: u32 = 16;

/// The pauses of one read add up to about `timeout` at most.
pub(super) fn for_reads(timeout: Duration) -> RetryConfig {
    let patience = timeout.min(Duration::from_secs(30));
    RetryConfig::standard()
        .with_max_attempts(READ_ATTEMPTS)
        .with_initial_backoff(patience / 100)
        .with_max_backoff(patience / 10)
}

/// The SDK's shared budget of retries soon runs out under throttling, and our pacing has its job.
pub(super) fn without_a_budget() -> RetryPartition {
    RetryPartition::custom("quittance").token_bucket(TokenBucket::unlimited()).build()
}

/// Repeats all that our pacing takes for throttling, which is more than the SDK does.
#[derive(Debug)]
pub(super) struct Throttling;

impl ClassifyRetry for Throttling {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        match context.response().is_some_and(is_throttling) {
            true => RetryAction::throttling_error(),
            false => RetryAction::NoActionIndicated,
        }
    }

    fn name(&self) -> &'static str {
        "Throttling"
    }
}

/// A client of the SDK's own, with those rules.
pub(super) trait SdkClient: Clone + Send + 'static {
    fn with(config: &SdkConfig) -> Self;
}

macro_rules! sdk_clients {
    ($($sdk:ident),*) => {$(
        impl SdkClient for $sdk::Client {
            fn with(config: &SdkConfig) -> Self {
                let config = $sdk::config::Builder::from(config).retry_classifier(Throttling);
                Self::from_conf(config.retry_partition(without_a_budget()).build())
            }
        }
    )*};
}

sdk_clients!(aws_sdk_cloudformation, aws_sdk_dynamodb, aws_sdk_sts);
