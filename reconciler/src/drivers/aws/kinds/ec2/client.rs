//! A client for the few EC2 calls that we make. The SDK's own takes 8 GB of memory to compile.
//!
//! It runs on the SDK's runtime, so credentials, signing, proxies, timeouts and retries work as
//! they do for every other service. Only the endpoint and the wire format are our own.

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_runtime::auth::SigV4OperationSigningConfig;
use aws_runtime::auth::sigv4::{SCHEME_ID, SigV4AuthScheme};
use aws_runtime::retries::classifiers::AwsErrorCodeClassifier;
use aws_runtime::service_clock_skew::{
    DisableClockSkewCorrection, ServiceClockSkewClassifier, ServiceClockSkewInterceptor,
};
use aws_runtime::static_stability::invalidation::CredentialAuthFailureInterceptor;
use aws_sdk_cloudformation::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime::client::retries::classifiers::{
    HttpStatusCodeClassifier, TransientErrorClassifier,
};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::auth::AuthSchemeOptionResolverParams;
use aws_smithy_runtime_api::client::auth::static_resolver::StaticAuthSchemeOptionResolver;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse, OrchestratorError};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponentsBuilder;
use aws_smithy_runtime_api::client::runtime_plugin::StaticRuntimePlugin;
use aws_smithy_types::config_bag::Layer;
use aws_smithy_types::error::ErrorMetadata;
use aws_types::SigningName;
use aws_types::service_config::ServiceConfigKey;
use futures::FutureExt;
use serde::de::DeserializeOwned;

use super::replies::{self, Page};
use crate::cloud::{Class, Fault, Receipt};
use crate::drivers::aws::OrFault;

const API_VERSION: &str = "2016-11-15";
/// Without a page size, EC2 refuses some lists in a large account.
const PAGE_SIZE: &str = "500";

#[derive(Clone)]
pub struct Client(Result<Operation<String, Reply, ErrorMetadata>, Fault>);

#[derive(Debug)]
struct Reply {
    body: Vec<u8>,
    request_id: Option<String>,
}

impl Client {
    /// As with an SDK client, a bad configuration fails each call and not this.
    pub fn new(config: &SdkConfig) -> Self {
        let unusable =
            |error| Fault::caused_by(Class::Invalid, "EC2 has no usable endpoint", error);
        Self(endpoint(config).map(|url| operation(config, &url)).map_err(unusable))
    }

    /// Returns every item of every page.
    pub async fn list<T: DeserializeOwned>(
        &self,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Vec<T>, Fault> {
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let mut parameters = [parameters, &[("MaxResults", PAGE_SIZE)]].concat();
            parameters.extend((!token.is_empty()).then_some(("NextToken", &*token)));
            let page: Page<T> = self.page(action, &parameters).await?;
            items.extend(page.items.item);
            match page.next_token {
                next if next.is_empty() => return Ok(items),
                next if next == token => return Err(Fault::incomplete("token for a further page")),
                next => token = next,
            }
        }
    }

    pub async fn page<T: DeserializeOwned>(
        &self,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Page<T>, Fault> {
        replies::parse(action, &self.call(action, parameters).await?.body)
    }

    pub async fn change(
        &self,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Receipt, Fault> {
        let reply = self.call(action, parameters).await?;
        replies::parse::<serde::de::IgnoredAny>(action, &reply.body)?;
        Ok(Receipt::with_request_id(reply.request_id.as_deref()))
    }

    async fn call(&self, action: &str, parameters: &[(&str, &str)]) -> Result<Reply, Fault> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("Version", API_VERSION)])
            .extend_pairs(parameters)
            .finish();
        self.0.as_ref().map_err(Fault::clone)?.invoke(form).await.or_fault()
    }
}

/// CloudFormation's endpoints follow the same rules as EC2's, in every partition and for FIPS and
/// dual stack. So the SDK's resolver for those serves, and we keep no table of domains.
fn endpoint(config: &SdkConfig) -> Result<String, BoxError> {
    let key = ServiceConfigKey::builder().service_id("EC2");
    let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build()?;
    let for_ec2 = config.service_config().and_then(|settings| settings.load_config(key));
    let custom = for_ec2.or(config.endpoint_url().map(String::from));
    let params = Params::builder()
        .set_region(config.region().map(ToString::to_string))
        .set_use_fips(config.use_fips())
        .set_use_dual_stack(config.use_dual_stack())
        .set_endpoint(custom.clone())
        .build()?;
    let resolver = DefaultResolver::new();
    let resolved =
        resolver.resolve_endpoint(&params).now_or_never().ok_or("it is not resolved")??;
    Ok(custom.unwrap_or_else(|| resolved.url().replacen("cloudformation", "ec2", 1)))
}

fn operation(config: &SdkConfig, url: &str) -> Operation<String, Reply, ErrorMetadata> {
    Operation::builder()
        .service_name("ec2")
        .operation_name("Query")
        .behavior_version(config.behavior_version().unwrap_or_else(BehaviorVersion::latest))
        .endpoint_url(url)
        .runtime_plugin(signing(config))
        .timeout_config(config.timeout_config().cloned().unwrap_or_else(TimeoutConfig::disabled))
        .standard_retry(config.retry_config().unwrap_or(&RetryConfig::disabled()))
        .retry_classifier(HttpStatusCodeClassifier::default())
        .retry_classifier(TransientErrorClassifier::<ErrorMetadata>::new())
        .retry_classifier(AwsErrorCodeClassifier::<ErrorMetadata>::new())
        .retry_classifier(ServiceClockSkewClassifier::<ErrorMetadata>::new())
        .interceptor(CredentialAuthFailureInterceptor::<ErrorMetadata>::new())
        .with_connection_poisoning()
        .serializer(request)
        .deserializer(reply)
        .build()
}

/// Signs with `aws-sigv4`, under the cached credentials that the SDK's clients use.
fn signing(config: &SdkConfig) -> StaticRuntimePlugin {
    let mut settings = Layer::new("ec2");
    settings.store_put(AuthSchemeOptionResolverParams::new(()));
    settings.store_put(SigV4OperationSigningConfig {
        region: config.region().cloned().map(Into::into),
        name: Some(SigningName::from_static("ec2")),
        ..Default::default()
    });
    settings.store_or_unset(
        config.disable_clock_skew_correction().map(DisableClockSkewCorrection::from),
    );
    let mut components = RuntimeComponentsBuilder::new("ec2")
        .with_auth_scheme_option_resolver(Some(StaticAuthSchemeOptionResolver::new(vec![
            SCHEME_ID,
        ])))
        .with_auth_scheme(SigV4AuthScheme::new())
        .with_identity_cache(config.identity_cache())
        .with_http_client(config.http_client())
        .with_interceptor(ServiceClockSkewInterceptor::new());
    if let Some(credentials) = config.credentials_provider() {
        components.set_identity_resolver(SCHEME_ID, credentials);
    }
    StaticRuntimePlugin::new().with_config(settings.freeze()).with_runtime_components(components)
}

fn request(form: String) -> Result<HttpRequest, BoxError> {
    let request = http::Request::post("/")
        .header("content-type", "application/x-www-form-urlencoded")
        .header("content-length", form.len())
        .header("user-agent", "quittance");
    Ok(request.body(form.into())?.try_into()?)
}

fn reply(response: &HttpResponse) -> Result<Reply, OrchestratorError<ErrorMetadata>> {
    let body = response.body().bytes().unwrap_or_default();
    if !response.status().is_success() {
        return Err(OrchestratorError::operation(replies::error(body)));
    }
    let request_id = response.headers().get("x-amzn-requestid").map(String::from);
    Ok(Reply { body: body.into(), request_id })
}

#[cfg(test)]
mod tests {
    use aws_config::{Region, SdkConfig};

    fn endpoint(region: &'static str, fips: bool, dual_stack: bool) -> String {
        let config = SdkConfig::builder().region(Region::new(region));
        super::endpoint(&config.use_fips(fips).use_dual_stack(dual_stack).build()).unwrap()
    }

    #[test]
    fn the_endpoint_follows_the_partition_fips_and_dual_stack() {
        let cases = [
            ("eu-west-1", false, false, "ec2.eu-west-1.amazonaws.com"),
            ("eu-west-1", false, true, "ec2.eu-west-1.api.aws"),
            ("us-east-1", true, false, "ec2-fips.us-east-1.amazonaws.com"),
            ("us-east-1", true, true, "ec2-fips.us-east-1.api.aws"),
            ("cn-north-1", false, false, "ec2.cn-north-1.amazonaws.com.cn"),
            ("cn-north-1", true, true, "ec2-fips.cn-north-1.api.amazonwebservices.com.cn"),
            ("us-gov-east-1", true, false, "ec2.us-gov-east-1.amazonaws.com"),
            ("us-gov-east-1", true, true, "ec2-fips.us-gov-east-1.api.aws"),
            ("us-iso-east-1", true, false, "ec2-fips.us-iso-east-1.c2s.ic.gov"),
            ("us-isob-east-1", false, false, "ec2.us-isob-east-1.sc2s.sgov.gov"),
        ];
        for (region, fips, dual_stack, host) in cases {
            assert_eq!(endpoint(region, fips, dual_stack), format!("https://{host}"));
        }
    }

    #[test]
    fn a_custom_endpoint_is_used_as_it_is_and_refused_with_fips() {
        let custom = || {
            let config = SdkConfig::builder().region(Region::new("us-east-1"));
            config.endpoint_url("https://cloudformation.proxy.test")
        };
        assert_eq!(
            super::endpoint(&custom().build()).unwrap(),
            "https://cloudformation.proxy.test"
        );
        let refusal = super::endpoint(&custom().use_fips(true).build()).unwrap_err();
        assert!(refusal.to_string().contains("FIPS and custom endpoint"), "{refusal}");
    }
}
