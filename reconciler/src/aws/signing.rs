//! SigV4 for requests that no SDK client makes: a check's, a queue API's, and an EKS token.

use std::time::{Duration, SystemTime};

use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::box_error::BoxError;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use quittance_ledger::{Evidence, evidence};

use super::Region;
use crate::cloud::{Class, Fault};

/// The parts of a request that a signature covers.
pub(crate) struct Unsigned<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: &'a Evidence,
    pub body: &'a str,
}

fn unsignable(error: impl Into<BoxError>) -> Fault {
    Fault::caused_by(Class::Invalid, "the request cannot be signed", error)
}

impl Region<'_> {
    pub async fn sign_headers(
        &self,
        service: &str,
        request: Unsigned<'_>,
    ) -> Result<Evidence, Fault> {
        Ok(evidence(self.sign(service, request, SigningSettings::default()).await?.headers()))
    }

    /// A presigned `GetCallerIdentity`, which EKS accepts as a token for 15 minutes.
    pub async fn eks_token(&self, cluster: &str) -> Result<String, Fault> {
        let params = Params::builder().region(&self.name).build().map_err(unsignable)?;
        let endpoint =
            DefaultResolver::new().resolve_endpoint(&params).await.map_err(unsignable)?;
        let url = format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", endpoint.url());
        let mut settings = SigningSettings::default();
        (settings.signature_location, settings.expires_in) =
            (SignatureLocation::QueryParams, Some(Duration::from_secs(60)));
        let headers = &evidence([("x-k8s-aws-id", cluster)]);
        let request = Unsigned { method: "GET", url: &url, headers, body: "" };
        let signature = self.sign("sts", request, settings).await?;
        let mut request = http::Request::get(url).body(()).map_err(unsignable)?;
        signature.apply_to_request_http1x(&mut request);
        Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(request.uri().to_string())))
    }

    async fn sign(
        &self,
        service: &str,
        Unsigned { method, url, headers, body }: Unsigned<'_>,
        settings: SigningSettings,
    ) -> Result<SigningInstructions, Fault> {
        let provider = self
            .aws
            .config
            .credentials_provider()
            .ok_or_else(|| unsignable("there are no credentials"))?;
        let credentials = provider.provide_credentials().await;
        let identity = credentials
            .map_err(|error| Fault::caused_by(Class::Expired, "no AWS credentials", error))?
            .into();
        let params = SigningParams::builder().identity(&identity).region(&self.name).name(service);
        let params =
            params.time(SystemTime::now()).settings(settings).build().map_err(unsignable)?;
        let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let request =
            SignableRequest::new(method, url, headers, SignableBody::Bytes(body.as_bytes()))
                .map_err(unsignable)?;
        Ok(sign(request, &params.into()).map_err(unsignable)?.into_parts().0)
    }
}
