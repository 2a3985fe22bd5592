//! One client for every service, driven by the catalog's API models.
//!
//! It runs on the SDK's runtime, so credentials, signing, proxies, timeouts and retries work as
//! they do for the SDK's own clients. Only the endpoint and the wire format are ours.
//!
//! An SDK crate for each service would take hours to build, and EC2's alone needs 8 GB of memory.
//! So only CloudFormation, DynamoDB and STS have theirs.

mod calls;
mod cbor;
mod endpoint;
mod json;
mod query;
mod reply;
mod request;
mod runtime;
mod xml;

use quittance_catalog::Call;
use quittance_catalog::model::Service;
use serde_json::Value;

pub(super) use self::calls::{entries, matches_code, misfit, scope_of, text};
pub(crate) use self::endpoint::custom_endpoint;
pub(crate) use self::reply::error_in;
use super::{Access, OrFault, Region};
use crate::cloud::{Class, Fault};

struct Reply {
    /// Named as in the model. A timestamp is a number of milliseconds.
    output: Value,
    request_id: Option<String>,
}

impl Region<'_> {
    async fn exchange(&self, call: &Call, input: &Value, access: Access) -> Result<Reply, Fault> {
        let (service, operation) = (quittance_catalog::service(&call.service), call.operation());
        let exchange = async {
            let client = self.client_of(service, &operation.host_prefix, access)?;
            let request = request::build(service, call, input)?;
            let response = client.invoke(request).await.or_fault()?;
            let output = reply::parse(service, call, &response, access)?;
            let ids = ["x-amzn-requestid", "x-amz-request-id"];
            let request_id = ids.iter().find_map(|it| response.headers.get(*it)).map(String::from);
            Ok::<_, Fault>(Reply { output, request_id })
        };
        exchange.await.map_err(|fault| fault.in_call(Some(&call.name)))
    }

    /// As with an SDK client, a bad configuration only shows when a call is made.
    fn client_of(
        &self,
        service: &'static Service,
        host_prefix: &'static str,
        access: Access,
    ) -> Result<runtime::Client, Fault> {
        self.aws.client(&self.name, access, [&service.name, host_prefix], |config| {
            let endpoint = endpoint::of(config, service, &self.caller.partition, host_prefix);
            let what = format!("{} has no usable endpoint", service.id);
            let endpoint = endpoint.map_err(|it| Fault::caused_by(Class::Invalid, what, it))?;
            Ok(runtime::client(config, service, &endpoint))
        })
    }
}
