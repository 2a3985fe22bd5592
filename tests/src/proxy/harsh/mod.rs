//! Makes the emulator as harsh as AWS. Every call to AWS passes through this, beneath the faults.
//!
//! Each rule names its source. "The registry" is CloudFormation's registry of resource schemas, and
//! a call's name stands for its page in AWS's API reference. `cargo lab conform` checks the rules
//! against an account.

mod cloud_control;
mod index;
mod limits;
mod machines;
mod network;
mod policy;
mod pricing;
mod stacks;
mod tags;
mod types;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use hyper::Response;
use serde_json::Value;

use super::Call;
use crate::Aws;

type Reply = Response<Bytes>;

/// One account's state, beyond what the emulator keeps.
pub struct Harsh {
    aws: Aws,
    limits: Mutex<limits::Limits>,
    policy: Mutex<policy::Policy>,
    stacks: Mutex<stacks::Stacks>,
    index: Mutex<index::Index>,
    key_dates: Mutex<machines::KeyDates>,
    network: Mutex<network::Network>,
    requests: Mutex<cloud_control::Requests>,
}

/// The number of calls to AWS, whatever came of them.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub by_action: BTreeMap<String, usize>,
    pub throttled: usize,
}

impl Traffic {
    pub fn calls(&self) -> usize {
        self.by_action.values().sum()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no rule of the lab panicked")
}

impl Harsh {
    pub(super) fn new(aws: Aws) -> Self {
        let (limits, stacks, index, key_dates, network, requests) = Default::default();
        Self {
            aws,
            limits,
            policy: policy::Policy::published().into(),
            stacks,
            index,
            key_dates,
            network,
            requests,
        }
    }

    /// Delays each call by `latency`, and throttles each service beyond `per_second`.
    pub fn ration(&self, latency: Duration, per_second: Option<f64>) {
        locked(&self.limits).set(latency, per_second);
    }

    /// Returns the traffic since this was last asked.
    pub fn traffic(&self) -> Traffic {
        std::mem::take(&mut locked(&self.limits).traffic)
    }

    /// Takes an action, such as `ecs:DescribeServices`, out of the product's policy.
    pub fn withhold(&self, action: &str) {
        locked(&self.policy).withheld.push(action.into());
    }

    /// Lists the actions that the product needed and that the published policy lacks.
    pub fn missing_permissions(&self) -> Vec<String> {
        locked(&self.policy).missing.clone()
    }

    /// Lists the calls that EC2 refused because they came out of order.
    pub fn out_of_order(&self) -> Vec<String> {
        locked(&self.network).refused.clone()
    }

    /// The next change set that is executed stays in progress until it is deleted or cancelled.
    pub fn hang_next_execution(&self) {
        locked(&self.stacks).hangs_next = true;
    }

    /// The tagging index forgets the dead, as AWS's does after some hours.
    pub fn let_the_index_catch_up(&self) {
        *locked(&self.index) = Default::default();
    }

    /// `None` means that the emulator did not answer.
    pub(super) fn answer(&self, call: &Call) -> Option<Reply> {
        let (latency, refusal) = locked(&self.limits).admit(call);
        std::thread::sleep(latency);
        if let Some(refusal) = refusal.or_else(|| locked(&self.policy).refusal(call)) {
            return Some(refusal);
        }
        let aws = self.aws.in_region(call.region());
        // Twelve digits name an account. Any other key is a session in the sandbox's own.
        if call.access_key().len() == 12 && call.access_key() != aws.account {
            return aws.forward(call);
        }
        index::before(&self.index, &aws, call);
        match (call.service(), &*call.action) {
            ("pricing", _) => Some(pricing::answer(call)),
            ("cloudcontrolapi", _) => Some(cloud_control::answer(&self.requests, &aws, call)),
            ("cloudformation", "DescribeType") => Some(cloud_control::describe_type(call)),
            ("cloudformation", _) => stacks::answer(&self.stacks, &aws, call),
            // Source: botocore, which adds the header because the default is HAL.
            ("apigateway", _)
                if call.header("accept") != "application/json"
                    && !call.path.starts_with("/v2/") =>
            {
                aws.forward(call)
                    .map(|reply| rewritten(reply, |it| it.replacen("\"item\"", "\"_embedded\"", 1)))
            }
            ("ec2", action) if machines::CALLS.contains(&action) => {
                machines::answer(&self.key_dates, &aws, call)
            }
            ("ec2", _) => {
                network::answer(&self.network, &aws, call).map(|it| tags::keep(&aws, call, it))
            }
            ("glue", "CreateJob") | ("kinesis", "CreateStream") => {
                Some(tags::keep(&aws, call, aws.forward(call)?))
            }
            // The emulator has no such credentials.
            (
                "iam",
                action @ ("ListServiceSpecificCredentials"
                | "ListSSHPublicKeys"
                | "ListSigningCertificates"),
            ) => Some(success(format!("<{action}Response><{action}Result/></{action}Response>"))),
            // Source: CreateSecret, which makes no version unless it is given a value.
            ("secretsmanager", "DescribeSecret") => {
                let value = aws.try_json("secretsmanager", "GetSecretValue", &call.json());
                let is_empty = value
                    .is_ok_and(|it| it["SecretString"].is_null() && it["SecretBinary"].is_null());
                let name = if is_empty { "NoVersions" } else { "VersionIdsToStages" };
                let reply = index::without_system_tags(call, aws.forward(call)?);
                Some(rewritten(reply, |it| it.replace("VersionIdsToStages", name)))
            }
            // Source: CopyObject, whose condition on the destination the emulator ignores.
            ("s3", _)
                if call.header("if-none-match") == "*"
                    && !call.header("x-amz-copy-source").is_empty()
                    && aws.request("s3", "HEAD", &call.path, &[], "").0 == 200 =>
            {
                Some(call.error(412, "PreconditionFailed", "the key is taken"))
            }
            ("tagging", "GetResources") => Some(index::answer(&self.index, &aws, call)),
            _ => Some(index::without_system_tags(call, aws.forward(call)?)),
        }
    }
}

fn success(body: impl Into<Bytes>) -> Reply {
    Response::new(body.into())
}

fn rewritten(reply: Reply, rewrite: impl FnOnce(String) -> String) -> Reply {
    match reply.status().is_success() {
        true => reply.map(|body| rewrite(String::from_utf8_lossy(&body).into()).into()),
        false => reply,
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
