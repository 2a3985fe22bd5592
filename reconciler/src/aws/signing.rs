//! SigV4 for requests that no SDK client makes: a check's, a queue API's, and an EKS token.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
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

pub(crate) const EKS_TOKEN_START: &str = "k8s-aws-v1.";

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
        let (credentials, settings) = (self.credentials().await?, SigningSettings::default());
        Ok(evidence(sign_with(credentials, [&self.name, service], request, settings)?.headers()))
    }

    pub async fn eks_token(&self, cluster: &str) -> Result<String, Fault> {
        eks_token(self.credentials().await?, &self.name, cluster).await
    }

    async fn credentials(&self) -> Result<Credentials, Fault> {
        let provider = self.aws.config.credentials_provider();
        let provider = provider.ok_or_else(|| unsignable("there are no credentials"))?;
        let credentials = provider.provide_credentials().await;
        credentials.map_err(|error| Fault::caused_by(Class::Expired, "no AWS credentials", error))
    }
}

/// A presigned `GetCallerIdentity`, which EKS accepts as a token for 15 minutes.
pub(crate) async fn eks_token(
    credentials: Credentials,
    region: &str,
    cluster: &str,
) -> Result<String, Fault> {
    let params = Params::builder().region(region).build().map_err(unsignable)?;
    let endpoint = DefaultResolver::new().resolve_endpoint(&params).await.map_err(unsignable)?;
    let url = format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", endpoint.url());
    let mut settings = SigningSettings::default();
    (settings.signature_location, settings.expires_in) =
        (SignatureLocation::QueryParams, Some(Duration::from_secs(60)));
    let headers = &evidence([("x-k8s-aws-id", cluster)]);
    let request = Unsigned { method: "GET", url: &url, headers, body: "" };
    let signature = sign_with(credentials, [region, "sts"], request, settings)?;
    let mut request = http::Request::get(url).body(()).map_err(unsignable)?;
    signature.apply_to_request_http1x(&mut request);
    Ok(format!("{EKS_TOKEN_START}{}", BASE64_URL_SAFE_NO_PAD.encode(request.uri().to_string())))
}

fn sign_with(
    credentials: Credentials,
    [region, service]: [&str; 2],
    Unsigned { method, url, headers, body }: Unsigned<'_>,
    settings: SigningSettings,
) -> Result<SigningInstructions, Fault> {
    let identity = credentials.into();
    let params = SigningParams::builder().identity(&identity).region(region).name(service);
    let params = params.time(SystemTime::now()).settings(settings).build().map_err(unsignable)?;
    let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let request = SignableRequest::new(method, url, headers, SignableBody::Bytes(body.as_bytes()));
    Ok(sign(request.map_err(unsignable)?, &params.into()).map_err(unsignable)?.into_parts().0)
}
