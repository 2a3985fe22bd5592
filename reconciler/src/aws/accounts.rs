//! The run's AWS account, which a tracked command's first write may only now bring in.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use quittance_ledger::AwsScope;
use tokio::sync::OnceCell;

use super::retries::SdkClient;
use super::{Access, Aws, OrFault, load_config};
use crate::cloud::Fault;

/// The variable in which a tracked command has the pass for the runs that it starts.
pub(crate) const PASS_VARIABLE: &str = "QUITTANCE_AWS_PASS";

/// A run that a tracked command has started shows this in its user agent. Its parent's gateway then
/// signs its calls, and leaves their recording to it.
pub(crate) static PASS: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var(PASS_VARIABLE).ok().filter(|it| !it.is_empty()));

/// Loads nothing until a command calls AWS.
pub(crate) struct Accounts {
    aws: OnceCell<Arc<Aws>>,
    config: OnceCell<SdkConfig>,
    timeout: Duration,
}

impl Accounts {
    pub fn new(pinned: Option<Arc<Aws>>, timeout: Duration) -> Self {
        let config = OnceCell::new_with(pinned.as_ref().map(|it| it.config.clone()));
        Self { aws: OnceCell::new_with(pinned), config, timeout }
    }

    pub fn get(&self) -> Option<&Aws> {
        self.aws.get().map(|it| &**it)
    }

    pub async fn config(&self) -> &SdkConfig {
        self.config.get_or_init(|| load_config(self.timeout)).await
    }

    /// Returns the run's account. If it has none yet, that of its own credentials becomes it, with
    /// `region` as its first. What belongs to no region leaves that to the configuration.
    pub async fn get_or_join(&self, region: &str, is_global: bool) -> &Aws {
        let join = || async {
            let config = self.config().await.clone();
            let configured = config.region().map(ToString::to_string).filter(|_| is_global);
            let regions = vec![configured.unwrap_or(region.into())];
            Aws::with(config, &AwsScope { regions, ..AwsScope::default() }, self.timeout).into()
        };
        self.aws.get_or_init(join).await
    }
}

impl Aws {
    /// Asks whose account other credentials than the run's own are for.
    pub async fn account_of(
        &self,
        credentials: Credentials,
        region: &str,
    ) -> Result<String, Fault> {
        let config = self.config_for(region, Access::Read).into_builder();
        let config = config.credentials_provider(SharedCredentialsProvider::new(credentials));
        let identity =
            aws_sdk_sts::Client::with(&config.build()).get_caller_identity().send().await;
        identity.or_fault()?.account.ok_or_else(|| Fault::incomplete("account"))
    }
}
