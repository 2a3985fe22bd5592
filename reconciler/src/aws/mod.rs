//! AWS: the pinned account, its clients, and dispatch to each type's driver.

mod accounts;
pub(crate) mod attachments;
mod client;
mod cloud_control;
mod deploy_role;
mod eks;
mod fault;
mod intrinsics;
pub(crate) mod kinds;
mod many;
mod pacing;
mod price;
mod resolution;
mod retries;
mod rows;
mod server_clock;
pub(crate) mod signing;
mod sought;
mod survey;

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, SdkConfig};
use quittance_ledger::{Address, AwsScope, Place, Time};
use quittance_planner::evidence::{indexed, unidentified};
use tokio::sync::OnceCell;

use crate::cloud::{
    Class, Fault, Intent, Phase, Presence, Receipt, Relative, Sighting, Target, fact,
};
pub(crate) use accounts::{Accounts, PASS, PASS_VARIABLE};
pub(crate) use client::{custom_endpoint, error_in};
pub(crate) use fault::{IntoFault, OrFault, refusal_with};
use many::{each, gather};
pub(crate) use quittance_catalog::Arn;
use retries::SdkClient;
pub(crate) use server_clock::ServerClock;
pub(crate) use survey::scannable_kinds;

/// Clients are cached by their type, their region and what they are used for. The one that serves
/// all services adds the service's name and the prefix of its host.
type Clients = HashMap<(TypeId, [&'static str; 2], String, Access), Box<dyn Any + Send>>;

pub(crate) struct Aws {
    config: SdkConfig,
    scope: AwsScope,
    caller: OnceCell<Caller>,
    clients: Mutex<Clients>,
    schemas: cloud_control::Schemas,
    sessions: deploy_role::Sessions,
    presences: pacing::Queue,
    relatives: pacing::Queue,
}

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub arn: String,
    pub account: String,
    pub partition: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Access {
    Read,
    /// The SDK's retries are off, since each write that is sent needs its own intent.
    Write,
}

/// Loads the standard AWS configuration, and puts a time limit on every call.
pub(crate) async fn load_config(timeout: Duration) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(timeout)
        .operation_timeout(timeout * 2)
        .build();
    let loader = aws_config::defaults(BehaviorVersion::latest())
        .timeout_config(timeouts)
        .retry_config(retries::for_reads(timeout));
    match PASS.clone().and_then(|it| AppName::new(it).ok()) {
        Some(pass) => loader.app_name(pass).load().await,
        None => loader.load().await,
    }
}

impl Aws {
    pub async fn new(scope: &AwsScope, timeout: Duration) -> Self {
        Self::with(load_config(timeout).await, scope, timeout)
    }

    fn with(config: SdkConfig, scope: &AwsScope, timeout: Duration) -> Self {
        Self {
            config: pacing::paced(config, timeout),
            scope: scope.clone(),
            caller: OnceCell::new(),
            clients: Mutex::default(),
            schemas: Default::default(),
            sessions: Default::default(),
            presences: Default::default(),
            relatives: Default::default(),
        }
    }

    /// The first pinned region, or else the configured one.
    pub fn default_region(&self) -> Option<String> {
        self.scope.regions.first().cloned().or(self.config.region().map(ToString::to_string))
    }

    /// Returns who the credentials belong to, and fails if that is not the pinned account.
    pub async fn caller(&self) -> Result<&Caller, Fault> {
        let identify = || async {
            let mut identity =
                Err(Fault::invalid("no AWS region is set; list one under `aws.regions`"));
            // Any region can say who we are, so one that is out of reach does not stop the others.
            let others = self.scope.regions.iter().skip(1).cloned();
            for region in self.default_region().into_iter().chain(others) {
                let sts = self.client(&region, Access::Read, [""; 2], aws_sdk_sts::Client::with);
                identity = sts.get_caller_identity().send().await.or_fault();
                if identity.is_ok() {
                    break;
                }
            }
            let identity = identity?;
            let (arn, account) =
                identity.arn.zip(identity.account).ok_or_else(|| Fault::incomplete("caller"))?;
            let partition = arn.split(':').nth(1).unwrap_or_default().to_owned();
            let pinned = &self.scope;
            if !pinned.account.is_empty()
                && (pinned.account != account || ![&partition, ""].contains(&&*pinned.partition))
            {
                let mismatch = format!(
                    "the credentials are for the account {account}, and the run is pinned to {}",
                    pinned.account
                );
                return Err(Fault::new(Class::OutOfScope, mismatch, ""));
            }
            Ok(Caller { arn, account, partition })
        };
        self.caller.get_or_try_init(identify).await
    }

    /// Every read and change goes through here, so the account's pin is always checked first.
    pub async fn region(&self, name: &str) -> Result<Region<'_>, Fault> {
        Ok(Region { aws: self, caller: self.caller().await?, name: name.into() })
    }

    fn client<C: Clone + Send + 'static>(
        &self,
        region: &str,
        access: Access,
        service: [&'static str; 2],
        new: impl FnOnce(&SdkConfig) -> C,
    ) -> C {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (TypeId::of::<C>(), service, region.to_owned(), access);
        if let Some(client) = clients.get(&key).and_then(|client| client.downcast_ref::<C>()) {
            return client.clone();
        }
        let client = new(&self.config_for(region, access));
        clients.insert(key, Box::new(client.clone()));
        client
    }

    fn config_for(&self, region: &str, access: Access) -> SdkConfig {
        let config = self.config.to_builder().region(aws_config::Region::new(region.to_owned()));
        match access {
            Access::Read => config.build(),
            Access::Write => config.retry_config(RetryConfig::disabled()).build(),
        }
    }
}

/// A driver's access to one region of the pinned account.
pub(crate) struct Region<'a> {
    aws: &'a Aws,
    caller: &'a Caller,
    name: String,
}

impl Region<'_> {
    fn reads<C: SdkClient>(&self) -> C {
        self.aws.client(&self.name, Access::Read, [""; 2], C::with)
    }

    fn writes<C: SdkClient>(&self) -> C {
        self.aws.client(&self.name, Access::Write, [""; 2], C::with)
    }

    fn in_region(&self, name: &str) -> Self {
        Self { name: name.into(), ..*self }
    }

    /// The partition's main region.
    fn home(&self) -> Option<&'static str> {
        match self.caller.partition.as_str() {
            "aws" => Some("us-east-1"),
            "aws-cn" => Some("cn-north-1"),
            "aws-us-gov" => Some("us-gov-west-1"),
            _ => None,
        }
    }

    fn address(&self, kind: &str, name: &str) -> Address {
        Address::new(kind, &Place::Region(self.name.clone()), name)
    }

    fn arn(&self, service: &str, resource: &str) -> String {
        format!(
            "arn:{}:{service}:{}:{}:{resource}",
            self.caller.partition, self.name, self.caller.account
        )
    }

    /// Reads whether each target exists. The outer fault is that of a call which they share.
    /// There are several only if they are unidentified members of one stack.
    pub async fn presence(
        &self,
        targets: &[Target],
    ) -> Result<Vec<Result<Presence, Fault>>, Fault> {
        let target = &targets[0];
        let read = async {
            match fact::UNIDENTIFIED.of(target) {
                Some(_) => self.read_unidentified(targets, unidentified::presence).await,
                None => Ok(vec![self.presence_of(target).await]),
            }
        };
        self.aws.presences.admit(&target.address, read).await
    }

    async fn presence_of(&self, target: &Target) -> Result<Presence, Fault> {
        if let Some(driver) = kinds::driver(&target.address.kind) {
            return driver.presence(self, target).await;
        }
        match rows::identifying(target) {
            Some(row) => self.presence_by(row, target).await,
            None if fact::BY_ROW.of(target) && !fact::INDEXED.of(target) => Ok(Presence::read(
                self.read_trusted(target).await?.map(|it| it.at(&target.address)),
            )),
            None if Arn::parse(&target.address.name).is_some() => {
                let presence = indexed::presence(target, self.check_again(target).await)?;
                if presence.sighting().is_none_or(|it| it.phase != Phase::Unconfirmed) {
                    return Ok(presence);
                }
                Ok(indexed::by_the_index(target, presence, self.marks_in_the_index(target).await?))
            }
            None => {
                let sighting = Sighting::new(target.address.clone(), target.id(), None);
                Ok(Presence::read(Some(Sighting { phase: Phase::Unconfirmed, ..sighting })))
            }
        }
    }

    pub async fn relatives(&self, target: &Target) -> Result<Vec<Relative>, Fault> {
        let kind = &target.address.kind;
        let read = async {
            match kinds::driver(kind) {
                Some(driver) => driver.relatives(self, target).await,
                None => {
                    self.relatives_by(rows::identifying(target).or(rows::certain(kind)), target)
                        .await
                }
            }
        };
        self.aws.relatives.admit(&target.address, read).await
    }

    pub async fn send(&self, Intent { target, request, .. }: &Intent) -> Result<Receipt, Fault> {
        let send = async {
            match (kinds::driver(&target.address.kind), rows::identifying(target)) {
                (Some(driver), _) => driver.send(self, target, request).await,
                (_, Some(row)) => self.send_by(row, target, request).await,
                _ => self.send_resolved(target, request).await,
            }
        };
        pacing::as_change(send).await
    }
}

fn time(stamp: Option<&aws_smithy_types::DateTime>) -> Option<Time> {
    stamp.and_then(|stamp| stamp.to_millis().ok()).map(Time)
}
