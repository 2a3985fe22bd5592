//! Hands a write to the loop, and sends it once the loop has decided on it.

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use quittance_ledger::{Address, Operation, Place, digest, kind, random_id};
use quittance_planner::world::calls::{Account, By, Call, Sought};

use super::description::{Description, OfAnotherAccount};
use super::keys::Source;
use super::passage::{Admitted, Content, held};
use super::refusal::Failure;
use super::replies::fault_in;
use super::{Body, Gateway, header, marking, side_effects, stacks};
use crate::aws::Aws;
use crate::cloud::{Class, Fault, Hints, Marks, Receipt, Refusal, Relay, Verb, fact};
use crate::gateway::ticket::{Outcome, Ticket};
use crate::locks::locked;

/// These belong to no region, whichever their requests are signed for.
const GLOBAL_SERVICES: [&str; 3] = ["iam", "route53", "cloudfront"];

struct Write {
    gateway: Arc<Gateway>,
    request: Admitted,
    body: Bytes,
    account: Account,
}

struct Relayed {
    response: Result<Response<Bytes>, Fault>,
    was_marked: bool,
}

impl Write {
    fn description(&self) -> Description<'_> {
        let (operation, region) = (&self.request.operation, &self.request.signature.region);
        Description { operation, account: &self.account, region }
    }

    fn marked(&self, marks: &Marks) -> Option<Bytes> {
        let (description, protocol) = (self.description(), self.request.operation.protocol);
        let token = description.creation().and_then(|it| it.token.as_deref());
        marking::marked(protocol, description.tags()?, token, &self.body, marks).map(Bytes::from)
    }

    /// Returns where the request waits its turn. A repeat has the address of the first request.
    fn address(&self, call: &Call) -> Address {
        if let Some(first) = call.changes.first().filter(|_| call.makes.is_none()) {
            return first.address.clone();
        }
        let (description, headers) = (self.description(), &self.request.head.headers);
        let token =
            description.creation().and_then(|it| it.token.as_ref()).map(|it| it.to_lowercase());
        let token =
            token.and_then(|it| self.request.operation.fields.all(&it).next().map(String::from));
        let invocation =
            Some(header(headers, "amz-sdk-invocation-id").to_owned()).filter(|it| !it.is_empty());
        let key = digest(token.or(invocation).unwrap_or_else(random_id));
        let same =
            call.makes.as_ref().and_then(|it| it.same.as_ref()).filter(|it| it.by == By::Name);
        let name = same.map(|it| format!(" {}", it.address.name)).unwrap_or_default();
        let is_global = GLOBAL_SERVICES.contains(&&*self.request.signature.service);
        let place = match &call.makes {
            Some(making) => description.place_of(&making.kind),
            None if is_global => Place::Region(self.account.first_region.clone()),
            None => Place::Region(description.region.into()),
        };
        Address::new(kind::CALL, &place, format!("{}{name} #{}", call.action, &key[..12]))
    }
}

/// A role may create and not tag, and a resource may have no room for more tags. But with a token
/// that AWS has seen before, the plain request would return what someone else has made.
fn may_be_for_the_marks(refusal: &Fault) -> bool {
    matches!(refusal.class, Class::Denied | Class::Invalid)
        && !refusal.cause.code.contains("Idempoten")
}

fn other_account(other: &str, ours: &str) -> Failure {
    Failure::denied(format!(
        "the request would write to the account {other}, and the run is in {ours}, which Quittance's own credentials are for; `track: [kubernetes]` on the step leaves AWS untracked"
    ))
}

impl Gateway {
    pub(super) async fn write(
        self: &Arc<Self>,
        mut request: Admitted,
        body: Bytes,
    ) -> Result<Response<Body>, Failure> {
        let (aws, account) = self.account_for(&request).await?;
        if side_effects::overwrites_replicas(&request.operation) {
            return Err(Failure::denied(
                "ForceOverwriteReplicaSecret could overwrite someone else's secret in another region",
            ));
        }
        if side_effects::delivers(&request.operation) {
            self.report_data(&request).await?;
        }
        // A bucket's name does not show its account.
        if request.signature.is_for_s3() && request.operation.name != "s3:CreateBucket" {
            let owner = account.id.parse().map_err(Failure::unavailable)?;
            request.head.headers.entry("x-amz-expected-bucket-owner").or_insert(owner);
        }
        let write = Arc::new(Write { gateway: self.clone(), request, body, account });
        let described = write.description().call();
        let (verb, mut call) =
            described.map_err(|OfAnotherAccount(it)| other_account(&it, &write.account.id))?;
        call.may_join = self.may_join;
        call.uses.retain(|it| self.line.secrets.credential_in(it).is_none());
        if let Some(making) = &mut call.makes {
            making.takes_marks &= write.marked(&Marks::default()).is_some();
        }
        stacks::find_stack_of_change_set(aws, &mut call).await?;
        call.attachments = stacks::attachments(aws, &write.request, &write.body).await?;
        self.refuse_credentials_in_names(&call)?;
        let verb =
            if call.changes.is_empty() && verb != Verb::Create { Verb::Unknown } else { verb };
        if verb == Verb::Delete {
            // What was the run's store may be someone else's by the next data call.
            locked(&self.reported).clear();
        }
        let (address, mut hints) =
            (write.address(&call), Hints { call: Some(call.into()), ..Hints::default() });
        loop {
            let outcome =
                self.line.submit((address.clone(), verb, hints.clone()), write.clone()).await;
            let name = &write.request.operation.name;
            let no_reply = || {
                Failure::unavailable(format!(
                    "there was no reply to {name} within `request_timeout`"
                ))
            };
            let Relayed { response, was_marked } = match outcome.ok_or_else(no_reply)? {
                Outcome::Relayed(relayed) => relayed,
                Outcome::Refused(refusal) => return Err(failure(refusal, &write)),
            };
            let response = response?;
            let fault = fault_in(write.request.operation.protocol, &response);
            if !(was_marked
                && verb == Verb::Create
                && fault.is_some_and(|it| may_be_for_the_marks(&it)))
            {
                return Ok(self.for_the_tool(&write.request, response).await);
            }
            hints.drops_marks = true;
        }
    }

    /// Returns the run's account, provided that the request's keys are for that one.
    pub(super) async fn account_for(&self, request: &Admitted) -> Result<(&Aws, Account), Failure> {
        let (region, service) = (&request.signature.region, request.signature.service.as_str());
        if !region.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-')
            || region.is_empty()
        {
            return Err(Failure::denied("the request is signed for no region"));
        }
        let aws = self.accounts.get_or_join(region, GLOBAL_SERVICES.contains(&service)).await;
        let caller = aws.caller().await.map_err(|fault| {
            Failure::denied(format!(
                "Quittance needs credentials of its own to delete what the command creates: {fault}"
            ))
        })?;
        if let Some(identity) = &request.identity {
            let ask = || async {
                match identity.source {
                    Source::Own => Ok(caller.account.clone()),
                    _ => aws.account_of(self.credentials_of(identity).await?, region).await,
                }
            };
            let theirs = identity.account.get_or_try_init(ask).await?;
            if *theirs != caller.account {
                return Err(other_account(theirs, &caller.account));
            }
        }
        let first_region = aws.default_region().unwrap_or_default();
        Ok((
            aws,
            Account {
                partition: caller.partition.clone(),
                id: caller.account.clone(),
                first_region,
            },
        ))
    }

    fn refuse_credentials_in_names(&self, call: &Call) -> Result<(), Failure> {
        let made = call.makes.iter().filter(|it| !it.is_private).flat_map(|it| &it.same);
        let mut names =
            call.changes.iter().chain(made).flat_map(|Sought { address, by }| match by {
                By::Lookup(keys) => keys.values().collect(),
                _ => vec![&address.name],
            });
        match names.find_map(|it| self.line.objection_to_name(it)) {
            Some(why) => Err(Failure::denied(why)),
            None => Ok(()),
        }
    }

    /// Puts on record that the command has gone round the gateway, unless it was to a `cluster` of
    /// the run's own.
    pub(super) async fn report_bypass(
        &self,
        entry: &str,
        why: String,
        cluster: Vec<Sought>,
    ) -> Result<(), Fault> {
        let call = Call { action: entry.into(), changes: cluster, ..Call::default() };
        let address = Address::new(kind::UNSEEN, &Place::Ledger, why);
        self.report(address, Verb::GoAround, call).await.map(drop)
    }

    /// Tells the loop once for each address and action.
    pub(super) async fn report(
        &self,
        address: Address,
        verb: Verb,
        call: Call,
    ) -> Result<Refusal, Fault> {
        let key = (address.clone(), call.action.clone());
        if let Some(answer) = locked(&self.reported).get(&key) {
            return Ok(answer.clone());
        }
        let hints = Hints { call: Some(call.into()), ..Hints::default() };
        match self.line.submit::<_, ()>((address, verb, hints), ()).await {
            Some(Outcome::Refused(answer))
                if verb == Verb::DestroyData && answer != Refusal::Unwatched =>
            {
                Ok(answer)
            }
            Some(Outcome::Refused(answer @ (Refusal::Unwatched | Refusal::OnlyAdditions))) => {
                locked(&self.reported).insert(key, answer.clone());
                Ok(answer)
            }
            _ => Err(Fault::new(Class::Unavailable, "the request could not be put on record", "")),
        }
    }
}

fn failure(refusal: Refusal, write: &Write) -> Failure {
    match (refusal, write.description().creation().and_then(|it| it.taken.as_ref())) {
        // A program may expect this very error, and go on with what is there.
        (Refusal::Taken(why), Some((status, code))) => Failure::new(*status, code, why),
        (Refusal::Taken(why) | Refusal::Forbidden(why), _) => Failure::denied(why),
        (Refusal::Undecided(why), _) => {
            Failure::denied(format!("it cannot be told whose the resource is: {why}"))
        }
        (other, _) => Failure::unavailable(format!("the request was not passed on ({other:?})")),
    }
}

pub(crate) async fn relay(relay: &Relay) -> Result<Receipt, Fault> {
    let (write, tool) = Ticket::redeem::<Arc<Write>>(&relay.request)?;
    let marked = relay.marks.show_a_run().then(|| write.marked(&relay.marks)).flatten();
    let (was_marked, body) = (marked.is_some(), marked.unwrap_or(write.body.clone()));
    let response =
        async { held(write.gateway.send(&write.request, Content::Whole(body)).await?).await }.await;
    let operation = &write.request.operation;
    let receipt = response.as_ref().map_err(Fault::clone).and_then(|response| {
        fault_in(operation.protocol, response).map_or(Ok(()), Err)?;
        let ids = ["x-amzn-requestid", "x-amz-request-id"].map(|it| header(response.headers(), it));
        let mut receipt = Receipt::with_request_id(ids.into_iter().find(|it| !it.is_empty()));
        if relay.operation == Operation::Create {
            let mut fields = operation.fields.clone();
            fields.add_reply(operation.protocol, response.body());
            let made = write.description().made(&fields);
            receipt
                .evidence
                .extend((!made.is_empty()).then(|| fact::MADE.is(made.iter().map(String::as_str))));
        }
        Ok(receipt)
    });
    tool.reply(Relayed { response, was_marked });
    receipt.map_err(|fault| fault.in_call(Some(&operation.name)))
}
