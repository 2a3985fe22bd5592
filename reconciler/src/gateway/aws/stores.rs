//! Data calls, which get no intent, and may only add to a store that is not the run's.

use http::header::{HeaderValue, IF_MATCH, IF_NONE_MATCH};
use http::{Response, StatusCode};
use quittance_ledger::{Address, Place};
use quittance_planner::world::calls::{Account, Call, Sought};

use super::description::Description;
use super::passage::{Admitted, Content};
use super::refusal::Failure;
use super::{Body, Gateway, header};
use crate::cloud::{Refusal, Verb};
use crate::locks::locked;

/// Each replaces the object at its key, unless it has `If-None-Match`.
const UPLOADS: [&str; 3] = ["s3:PutObject", "s3:CopyObject", "s3:CompleteMultipartUpload"];

impl Admitted {
    fn stores(&self, account: &Account) -> Vec<(Address, bool)> {
        Description { operation: &self.operation, account, region: &self.signature.region }.stores()
    }

    /// The objects that it names, by bucket and key.
    fn objects(&self) -> Vec<(String, String)> {
        let fields = &self.operation.fields;
        let bucket = fields.all("bucket").next().unwrap_or_default();
        let keys = fields.all("key").chain(fields.all("object.key"));
        keys.map(|key| (bucket.into(), key.into())).collect()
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
        let is_guarded = !request.is_for_terraforms_state() && !self.is_about_additions(&request);
        let is_an_upload = UPLOADS.contains(&&*request.operation.name);
        let destroys = request.operation.action().is_some_and(|it| it.destroys_data)
            || is_an_upload && request.head.headers.contains_key(IF_MATCH);
        if is_guarded
            && destroys
            && self.require_leave_to_destroy(&request).await? == Refusal::NotFound
        {
            return self.pass(&request, content).await;
        }
        let may_only_add = self.report_data(&request).await?;
        if !(may_only_add && is_guarded && is_an_upload) || destroys {
            return self.pass(&request, content).await;
        }
        let condition = HeaderValue::from_static("*");
        let had_its_own = request.head.headers.insert(IF_NONE_MATCH, condition).is_some();
        let response = self.pass(&request, content).await?;
        if response.status().is_success() {
            locked(&self.added).extend(request.objects());
        } else if response.status() == StatusCode::PRECONDITION_FAILED && !had_its_own {
            self.require_leave_to_destroy(&request).await?;
            // The bucket has turned out to be the run's, and the body has been used up.
            locked(&self.reported).retain(|_, answer| *answer != Refusal::OnlyAdditions);
            return Err(Failure::unavailable("the request must be sent again"));
        }
        Ok(response)
    }

    /// Says whether it only concerns objects that the command itself has added. An older version
    /// of one is someone else's, and so may be the source of a renaming.
    fn is_about_additions(&self, request: &Admitted) -> bool {
        let (objects, added) = (request.objects(), locked(&self.added));
        let names_more = request.operation.fields.iter().any(|it| it.0.ends_with("versionid"))
            || request.operation.name == "s3:RenameObject";
        !objects.is_empty() && !names_more && objects.iter().all(|it| added.contains(it))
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
    async fn report_data(&self, request: &Admitted) -> Result<bool, Failure> {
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
