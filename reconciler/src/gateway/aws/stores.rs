//! Data calls, which get no intent, and may only add to a store that is not the run's.

use http::header::{HeaderValue, IF_MATCH, IF_NONE_MATCH};
use http::{Response, StatusCode};
use http_body_util::BodyExt;
use quittance_ledger::{Address, Place};
use quittance_planner::world::calls::{Account, Call, Sought};

use super::additions::UPLOADS;
use super::description::Description;
use super::passage::{Admitted, Content};
use super::refusal::Failure;
use super::{Body, Gateway, header, side_effects, whole};
use crate::cloud::{Refusal, Verb};
use crate::locks::locked;

impl Admitted {
    fn stores(&self, account: &Account) -> Vec<(Address, bool)> {
        Description { operation: &self.operation, account, region: &self.signature.region }.stores()
    }

    /// Terraform's state and its lock are made to be overwritten. Its providers get no such leave.
    fn is_for_terraforms_state(&self) -> bool {
        let agent = header(&self.head.headers, "user-agent");
        ["Terraform/", "OpenTofu/"].iter().any(|it| agent.contains(it))
            && !agent.contains("terraform-provider")
    }
}

impl Gateway {
    /// Passes on a request that is no write. If it moves data, its stores are put on record first.
    pub(super) async fn move_data(
        &self,
        mut request: Admitted,
        content: Content,
    ) -> Result<Response<Body>, Failure> {
        let is_guarded =
            !request.is_for_terraforms_state() && !locked(&self.added).cover(&request.operation);
        let is_an_upload = UPLOADS.contains(&&*request.operation.name);
        let destroys = request.operation.action().is_some_and(|it| it.destroys_data)
            || side_effects::replaces_retained_message(&request.operation)
            || is_an_upload && request.head.headers.contains_key(IF_MATCH);
        if is_guarded
            && destroys
            && self.require_leave_to_destroy(&request).await? == Refusal::NotFound
        {
            return self.pass(&request, content).await;
        }
        if !self.report_data(&request).await? {
            return self.pass(&request, content).await;
        }
        let must_be_new = is_guarded && is_an_upload && !destroys;
        let condition = HeaderValue::from_static("*");
        let is_our_condition =
            must_be_new && request.head.headers.insert(IF_NONE_MATCH, condition).is_none();
        let response = self.pass(&request, content).await?;
        if request.operation.name == "s3:CreateMultipartUpload" {
            let (head, body) = response.into_parts();
            let body = body.collect().await.map_err(Failure::unavailable)?.to_bytes();
            locked(&self.added).begin_upload(&body);
            return Ok(Response::from_parts(head, whole(body)));
        }
        if response.status().is_success() && !request.is_for_terraforms_state() {
            locked(&self.added).follow(&request.operation, response.headers());
        } else if response.status() == StatusCode::PRECONDITION_FAILED && is_our_condition {
            self.require_leave_to_destroy(&request).await?;
            // The bucket has turned out to be the run's, and the body has been used up.
            locked(&self.reported).retain(|_, answer| *answer != Refusal::OnlyAdditions);
            return Err(Failure::unavailable("the request must be sent again"));
        }
        Ok(response)
    }

    /// Gives `NotFound` if none of its stores is there, and `Unwatched` otherwise.
    async fn require_leave_to_destroy(&self, request: &Admitted) -> Result<Refusal, Failure> {
        let mut leave = Refusal::NotFound;
        let account = self.account_for(request).await.map(|it| it.1).ok();
        let is_in_our_account = account.is_some();
        let account = account.unwrap_or_default();
        for (store, may_be_ours) in request.stores(&account) {
            let sought = (is_in_our_account && may_be_ours).then(|| Sought::named(store.clone()));
            let call = Call {
                // The answer is remembered under it, and must not serve for a namesake elsewhere.
                action: request.operation.name.clone()
                    + if sought.is_some() { "" } else { " across accounts" },
                changes: Vec::from_iter(sought),
                account: account.clone(),
                may_join: self.may_join,
                ..Call::default()
            };
            match self.report(store, Verb::DestroyData, call).await? {
                Refusal::NotFound => {}
                Refusal::Unwatched => leave = Refusal::Unwatched,
                Refusal::Forbidden(why) => return Err(Failure::denied(why)),
                other => return Err(Failure::unavailable(format!("{other:?}"))),
            }
        }
        Ok(leave)
    }

    /// Puts on record, once each, the stores that it writes to, and that it starts code. Says
    /// whether it may only add to one of them.
    pub(super) async fn report_data(&self, request: &Admitted) -> Result<bool, Failure> {
        let starts_code = request.operation.action().is_some_and(|it| it.starts_code);
        let account =
            Account { first_region: request.signature.region.clone(), ..Account::default() };
        let stores = request.stores(&account).into_iter().map(|it| it.0);
        let (mut stores, secret): (Vec<_>, Vec<_>) =
            stores.partition(|it| self.line.secrets.credential_in(&it.name).is_none());
        stores.extend(starts_code.then(|| Address::new("", &Place::Ledger, "")));
        let mut may_only_add = !secret.is_empty();
        for store in stores {
            let call = Call { starts_code, ..Call::default() };
            may_only_add |=
                self.report(store, Verb::MoveData, call).await? == Refusal::OnlyAdditions;
        }
        Ok(may_only_add)
    }
}
