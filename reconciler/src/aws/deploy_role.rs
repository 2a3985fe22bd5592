//! The role under which a CDK stack is changed.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_cloudformation::Client;
use aws_sdk_sts::types::{PolicyDescriptorType, Tag};
use quittance_ledger::Evidence;
use quittance_planner::world::stack::{DEPLOY_ROLE, EXTERNAL_ID, ROLE_IS_OPTIONAL, ROLE_OPTIONS};
use tokio::sync::Mutex;

use super::{Access, Arn, OrFault, Region};
use crate::cloud::{Class, Fault, Receipt};
use crate::runfile::{PolicyArn, RoleOptions, SessionTag};

/// A session is renewed this long before it ends.
const MARGIN: Duration = Duration::from_secs(300);

/// Cached sessions, by role, external id and options.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<[Option<String>; 3], Credentials>>);

impl Region<'_> {
    /// Changes a stack, under the role that its `facts` name if they name one.
    pub(super) async fn change_stack<F: Future<Output = Result<Receipt, Fault>>>(
        &self,
        facts: &Evidence,
        change: impl FnOnce(Client) -> F,
    ) -> Result<Receipt, Fault> {
        let Some(role) = DEPLOY_ROLE.of(facts) else {
            return change(self.writes::<Client>()).await;
        };
        if Arn::parse(role).is_none_or(|arn| arn.account != self.caller.account) {
            let why = format!("{role} is not a role of the pinned account");
            return Err(Fault::new(Class::OutOfScope, why, ""));
        }
        match self.session(role, facts).await {
            Ok(session) => {
                let config = self.aws.config_for(&self.name, Access::Write).into_builder();
                let config = config.credentials_provider(SharedCredentialsProvider::new(session));
                change(Client::new(&config.build())).await
            }
            Err(fault) if fault.class != Class::Denied => Err(fault),
            Err(_) if ROLE_IS_OPTIONAL.of(facts) => change(self.writes::<Client>()).await,
            Err(fault) => {
                let why = format!(
                    "{role} cannot be assumed ({}); allow `sts:AssumeRole` on it",
                    fault.in_brief()
                );
                Err(Fault::new(Class::Denied, why, ""))
            }
        }
    }

    async fn session(&self, role: &str, facts: &Evidence) -> Result<Credentials, Fault> {
        let (external_id, options) = (EXTERNAL_ID.of(facts), ROLE_OPTIONS.of(facts));
        let key = [Some(role), external_id, options].map(|it| it.map(String::from));
        let mut sessions = self.aws.sessions.0.lock().await;
        let is_fresh = |session: &&Credentials| session.expiry() > Some(SystemTime::now() + MARGIN);
        if let Some(session) = sessions.get(&key).filter(is_fresh) {
            return Ok(session.clone());
        }
        let options: RoleOptions =
            serde_json::from_str(options.unwrap_or("{}")).map_err(|error| {
                Fault::caused_by(Class::Invalid, "the role's options are not valid", error)
            })?;
        let mut request = (self.reads::<aws_sdk_sts::Client>().assume_role().role_arn(role))
            .role_session_name(options.role_session_name.as_deref().unwrap_or("quittance"))
            .set_external_id(external_id.map(String::from).or(options.external_id))
            .set_duration_seconds(options.duration_seconds)
            .set_source_identity(options.source_identity)
            .set_policy(options.policy);
        for PolicyArn { arn } in options.policy_arns {
            request = request.policy_arns(PolicyDescriptorType::builder().arn(arn).build());
        }
        for SessionTag { key, value } in &options.tags {
            request = request.tags(Tag::builder().key(key).value(value).build().or_fault()?);
        }
        // The CDK CLI passes every session tag on to CloudFormation's own role.
        let every_tag = options.tags.into_iter().map(|tag| tag.key).collect();
        let transitive: Vec<_> = options.transitive_tag_keys.unwrap_or(every_tag);
        let request = request.set_transitive_tag_keys(Some(transitive).filter(|it| !it.is_empty()));
        let granted = request.send().await.or_fault()?.credentials;
        let granted = granted.ok_or_else(|| Fault::incomplete("credentials"))?;
        let (token, expiry) = (Some(granted.session_token), granted.expiration.try_into().ok());
        let session = Credentials::new(
            granted.access_key_id,
            granted.secret_access_key,
            token,
            expiry,
            "AssumeRole",
        );
        sessions.insert(key, session.clone());
        Ok(session)
    }
}
