//! Sends a request through the SDK's runtime, which signs and repeats it.

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_runtime::auth::sigv4::{SCHEME_ID, SigV4AuthScheme};
use aws_runtime::auth::{SigV4OperationSigningConfig, SigningOptions};
use aws_runtime::retries::classifiers::AwsErrorCodeClassifier;
use aws_runtime::service_clock_skew::{
    DisableClockSkewCorrection, ServiceClockSkewClassifier, ServiceClockSkewInterceptor,
};
use aws_runtime::static_stability::invalidation::CredentialAuthFailureInterceptor;
use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime::client::retries::classifiers::{
    HttpStatusCodeClassifier, TransientErrorClassifier,
};
use aws_smithy_runtime_api::client::auth::AuthSchemeOptionResolverParams;
use aws_smithy_runtime_api::client::auth::static_resolver::StaticAuthSchemeOptionResolver;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse, OrchestratorError};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponentsBuilder;
use aws_smithy_runtime_api::client::runtime_plugin::StaticRuntimePlugin;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::config_bag::Layer;
use aws_smithy_types::error::ErrorMetadata;
use aws_types::SigningName;
use aws_types::region::SigningRegion;
use quittance_catalog::model::Service;

use super::endpoint::Endpoint;
use super::reply;
use crate::aws::retries;

pub type Client = Operation<HttpRequest, Success, ErrorMetadata>;

#[derive(Debug)]
pub struct Success {
    pub headers: Headers,
    pub body: Vec<u8>,
}

pub fn client(config: &SdkConfig, service: &'static Service, endpoint: &Endpoint) -> Client {
    Operation::builder()
        .service_name(service.name.as_str())
        .operation_name("Call")
        .behavior_version(config.behavior_version().unwrap_or_else(BehaviorVersion::latest))
        .endpoint_url(&endpoint.url)
        .runtime_plugin(signing(config, service, endpoint))
        .timeout_config(config.timeout_config().cloned().unwrap_or_else(TimeoutConfig::disabled))
        .standard_retry(config.retry_config().unwrap_or(&RetryConfig::disabled()))
        .retry_classifier(HttpStatusCodeClassifier::default())
        .retry_classifier(TransientErrorClassifier::<ErrorMetadata>::new())
        .retry_classifier(AwsErrorCodeClassifier::<ErrorMetadata>::new())
        .retry_classifier(ServiceClockSkewClassifier::<ErrorMetadata>::new())
        .retry_classifier(retries::Throttling)
        .interceptor(CredentialAuthFailureInterceptor::<ErrorMetadata>::new())
        .with_connection_poisoning()
        .serializer(Ok)
        .deserializer(move |response: &HttpResponse| {
            let (headers, body) = (response.headers(), response.body().bytes().unwrap_or_default());
            match response.status().is_success() {
                true => Ok(Success { headers: headers.clone(), body: body.into() }),
                false => Err(OrchestratorError::operation(reply::error_in(
                    service.protocol,
                    headers,
                    body,
                ))),
            }
        })
        .build()
}

/// Signs with `aws-sigv4`, under the cached credentials that the SDK's clients use.
fn signing(
    config: &SdkConfig,
    service: &'static Service,
    endpoint: &Endpoint,
) -> StaticRuntimePlugin {
    let (mut options, is_s3) = (SigningOptions::default(), service.signing_name == "s3");
    (options.double_uri_encode, options.normalize_uri_path) = (!is_s3, !is_s3);
    options.content_sha256_header = is_s3;
    let mut settings = Layer::new("signing");
    settings.store_put(AuthSchemeOptionResolverParams::new(()));
    settings.store_put(retries::without_a_budget());
    settings.store_put(SigV4OperationSigningConfig {
        region: Some(SigningRegion::from(aws_config::Region::new(endpoint.signed_for.clone()))),
        name: Some(SigningName::from_static(&service.signing_name)),
        signing_options: options,
        ..Default::default()
    });
    settings.store_or_unset(
        config.disable_clock_skew_correction().map(DisableClockSkewCorrection::from),
    );
    let mut components = RuntimeComponentsBuilder::new("signing")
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
