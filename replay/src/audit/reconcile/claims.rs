//! What a journal says was asked of each server, and by whom.

use std::collections::{BTreeSet, HashMap};

use quittance_ledger::{
    Address, Answer, Event, Home, Operation, Place, Record, ResourceId, StepKind, Time, fact, kind,
};

use super::{Source, principal};
use crate::State;

/// CloudTrail has these only if it was told to log data events.
const DATA_KINDS: [&str; 2] = [kind::QUEUE_RECORD, "AWS::S3::Object"];
const GLOBAL_SERVICES: [&str; 3] = ["iam", "route53", "cloudfront"];

pub struct Claims {
    pub run: String,
    /// The cluster users and AWS callers that the run's writers were.
    pub identities: BTreeSet<(Source, String)>,
    pub requests: Vec<Request>,
    pub commands: Vec<Command>,
    /// The kinds of what the run found to be its own, by name.
    pub found: HashMap<String, Vec<String>>,
    /// The ARN of the table that holds the run's ledger.
    pub table: Option<String>,
}

pub struct Request {
    pub source: Source,
    /// The cluster's pin, or the account and region whose log has the request.
    pub server: String,
    pub address: Address,
    pub identity: Option<String>,
    pub sent: Sent,
    /// A log of its server and time must have it.
    pub is_expected: bool,
}

pub struct Sent {
    pub operation: Operation,
    pub at: Time,
    pub deadline: Time,
    pub answer: Option<(Answer, Time)>,
    pub id: Option<String>,
    through_an_api: bool,
    through_cloud_control: bool,
    /// Such as `sqs:CreateQueue`, if a tracked command asked.
    action: Option<String>,
}

impl Sent {
    /// The name of a tracked command's call, without its service.
    pub fn call(&self) -> Option<&str> {
        Some(self.action.as_deref()?.split_once(':')?.1)
    }

    pub fn has_no_reply(&self) -> bool {
        matches!(self.answer, None | Some((Answer::Lost(_), _)))
    }

    /// The last time at which the request can have reached its server.
    pub fn end(&self) -> Time {
        self.answer.as_ref().filter(|_| !self.has_no_reply()).map_or(self.deadline, |(_, at)| *at)
    }
}

/// A span in which a program had the run's credentials.
pub struct Command {
    pub step: String,
    pub from: Time,
    pub until: Time,
}

#[derive(Default)]
pub struct Gathering {
    sent: Vec<(ResourceId, Sent)>,
    latest: HashMap<ResourceId, usize>,
}

impl Gathering {
    pub fn follow(&mut self, record: &Record) {
        let at = record.entry.at;
        match &record.entry.event {
            Event::Intended { resource, operation, deadline, evidence } => {
                let (operation, deadline) = (*operation, *deadline);
                let through_an_api = fact::HTTP_METHOD.of(evidence).is_some();
                self.latest.insert(*resource, self.sent.len());
                self.sent.push((
                    *resource,
                    Sent {
                        operation,
                        at,
                        deadline,
                        answer: None,
                        id: None,
                        through_an_api,
                        through_cloud_control: false,
                        action: fact::ACTION.of(evidence).map(String::from),
                    },
                ));
            }
            Event::Answered { resource, answer, evidence, .. } => {
                if let Some((_, sent)) = self.latest.get(resource).map(|it| &mut self.sent[*it]) {
                    (sent.answer, sent.id) = (
                        Some((answer.clone(), at)),
                        fact::REQUEST_ID.of(evidence).map(String::from),
                    );
                    sent.through_cloud_control = fact::DELETION_REQUEST.of(evidence).is_some();
                }
            }
            _ => {}
        }
    }

    pub fn into_claims(self, state: &State) -> Claims {
        let (mut requests, mut commands) = (Vec::new(), engine_attempts(state));
        for (resource, sent) in self.sent {
            let resource = state.resource(resource);
            if sent.operation == Operation::Run {
                let end = sent.answer.map(|(_, at)| at).or(resource.settled.map(|it| it.at));
                let (step, until) =
                    (state.step_name(resource).into(), end.unwrap_or(state.last_event));
                commands.push(Command { step, from: sent.at, until });
            } else if let Some((source, server)) = server_of(state, &resource.address, &sent) {
                let is_data = source == Source::CloudTrail
                    && (DATA_KINDS.contains(&&*resource.address.kind)
                        || sent.operation == Operation::Empty);
                let accepted =
                    matches!(sent.answer, Some((Answer::Accepted, _))) && sent.id.is_some();
                // What the catalog does not know may be a data event too.
                let is_unknown = resource.is_a_call() && fact::MADE.of(resource).next().is_none();
                let is_expected = accepted && !is_data && !is_unknown && !sent.through_an_api;
                let (address, identity) = (resource.address.clone(), resource.identity.clone());
                requests.push(Request { source, server, address, identity, sent, is_expected });
            }
        }
        let details = state.writers.iter().flat_map(|writer| &writer.actor.details);
        let identities = details.filter_map(|(name, value)| match name.as_str() {
            name if name == fact::CALLER_ARN.0 => {
                Some((Source::CloudTrail, principal(value).into()))
            }
            _ => name
                .starts_with("cluster_user/")
                .then(|| (Source::Kubernetes, principal(value).into())),
        });
        let mut found = HashMap::<_, Vec<_>>::new();
        // What was only sighted belongs to no attempt.
        for resource in state.resources.iter().filter(|it| it.origin.is_some() && it.attempt > 0) {
            for name in resource.identity.iter().chain([&resource.address.name]) {
                found.entry(name.clone()).or_default().push(resource.address.kind.clone());
            }
        }
        Claims {
            run: state.opening.run.clone(),
            identities: identities.collect(),
            requests,
            commands,
            found,
            table: match &state.opening.home {
                Home::Table(arn) => Some(arn.clone()),
                Home::Folder => None,
            },
        }
    }
}

fn engine_attempts(state: &State) -> Vec<Command> {
    let steps = state.steps.iter().filter(|step| step.spec.kind == StepKind::External);
    let attempts = steps.flat_map(|step| step.history.iter().map(move |attempt| (step, attempt)));
    Vec::from_iter(attempts.map(|(step, attempt)| Command {
        step: step.spec.id.clone(),
        from: attempt.started.at,
        until: attempt.finish.as_ref().map_or(state.last_event, |finish| finish.stamp.at),
    }))
}

fn server_of(state: &State, address: &Address, sent: &Sent) -> Option<(Source, String)> {
    let scope = &state.opening.scope;
    match &address.place {
        Place::Cluster(name) => {
            let uids = &scope.clusters.get(name)?.pin.as_ref()?.namespace_uids;
            Some((Source::Kubernetes, Vec::from_iter(uids.values().cloned()).join(" ")))
        }
        Place::Region(region) => {
            let aws = scope.aws.as_ref()?;
            // Each partition logs a global service in one region. Cloud Control is regional.
            let service = sent.action.as_deref().and_then(|it| it.split(':').next());
            let service =
                service.or(address.kind.split("::").nth(1)).unwrap_or_default().to_lowercase();
            let is_global = GLOBAL_SERVICES.contains(&&*service);
            let region = match aws.partition.as_str() {
                _ if !is_global || sent.through_cloud_control => region,
                "aws-cn" if service == "iam" => "cn-north-1",
                "aws-cn" => "cn-northwest-1",
                "aws-us-gov" => "us-gov-west-1",
                _ => "us-east-1",
            };
            Some((Source::CloudTrail, format!("{} {region}", aws.account)))
        }
        Place::Host(_) | Place::Ledger => None,
    }
}
