//! A client for the services of which we make a few calls, and whose SDK crates are huge. EC2's
//! alone takes 8 GB of memory to compile.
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
use quick_xml::events::Event;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fault::garbled;
use super::{Access, OrFault, Region};
use crate::cloud::{Class, Fault};

#[derive(Clone, Copy)]
pub struct Service {
    /// The name in its host names and signatures.
    pub name: &'static str,
    /// The id in settings such as `AWS_ENDPOINT_URL_EC2`.
    pub id: &'static str,
    /// A Query API's version, or the prefix of a JSON API's actions.
    pub version: &'static str,
}

#[derive(Clone)]
pub struct Client {
    service: Service,
    operation: Result<Operation<Call, Reply, ErrorMetadata>, Fault>,
}

#[derive(Debug)]
struct Call {
    /// The `x-amz-target` header, for a JSON API only.
    target: Option<String>,
    body: String,
}

#[derive(Debug)]
struct Reply {
    body: Vec<u8>,
    request_id: Option<String>,
}

impl Region<'_> {
    /// As with an SDK client, a bad configuration only shows when a call is made.
    pub(super) fn plain(&self, service: Service, access: Access) -> Client {
        self.aws.client(&self.name, access, service.name, |config| {
            let what = format!("{} has no usable endpoint", service.id);
            let url = endpoint(config, service);
            let url = url.map_err(|error| Fault::caused_by(Class::Invalid, what, error));
            Client { service, operation: url.map(|url| operation(config, service, &url)) }
        })
    }
}

impl Client {
    /// Calls a Query API, and returns the reply with its request id.
    pub async fn query<T: DeserializeOwned>(
        &self,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<(T, Option<String>), Fault> {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("Version", self.service.version)])
            .extend_pairs(parameters)
            .finish();
        let reply = self.send(Call { target: None, body }).await;
        let parsed = reply.and_then(|it| Ok((parse_xml(action, &it.body)?, it.request_id)));
        parsed.map_err(|fault| fault.in_call(Some(action)))
    }

    pub async fn json<T: DeserializeOwned>(&self, action: &str, body: Value) -> Result<T, Fault> {
        let target = Some(format!("{}.{action}", self.service.version));
        let reply = self.send(Call { target, body: body.to_string() }).await;
        let parsed = reply.and_then(|reply| serde_json::from_slice(&reply.body).map_err(garbled));
        parsed.map_err(|fault| fault.in_call(Some(action)))
    }

    async fn send(&self, call: Call) -> Result<Reply, Fault> {
        self.operation.as_ref().map_err(Fault::clone)?.invoke(call).await.or_fault()
    }
}

/// CloudFormation's endpoints follow the same rules as these services', in every partition and for
/// FIPS and dual stack. So its resolver serves, and we keep no table of domains.
fn endpoint(config: &SdkConfig, service: Service) -> Result<String, BoxError> {
    let key = ServiceConfigKey::builder().service_id(service.id);
    let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build()?;
    let per_service = config.service_config().and_then(|settings| settings.load_config(key));
    let custom = per_service.or(config.endpoint_url().map(String::from));
    let params = Params::builder()
        .set_region(config.region().map(ToString::to_string))
        .set_use_fips(config.use_fips())
        .set_use_dual_stack(config.use_dual_stack())
        .set_endpoint(custom.clone())
        .build()?;
    let resolver = DefaultResolver::new();
    let resolved =
        resolver.resolve_endpoint(&params).now_or_never().ok_or("it is not resolved")??;
    Ok(custom.unwrap_or_else(|| resolved.url().replacen("cloudformation", service.name, 1)))
}

fn operation(
    config: &SdkConfig,
    service: Service,
    url: &str,
) -> Operation<Call, Reply, ErrorMetadata> {
    Operation::builder()
        .service_name(service.name)
        .operation_name("Query")
        .behavior_version(config.behavior_version().unwrap_or_else(BehaviorVersion::latest))
        .endpoint_url(url)
        .runtime_plugin(signing(config, service))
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
fn signing(config: &SdkConfig, service: Service) -> StaticRuntimePlugin {
    let mut settings = Layer::new(service.name);
    settings.store_put(AuthSchemeOptionResolverParams::new(()));
    settings.store_put(SigV4OperationSigningConfig {
        region: config.region().cloned().map(Into::into),
        name: Some(SigningName::from_static(service.name)),
        ..Default::default()
    });
    settings.store_or_unset(
        config.disable_clock_skew_correction().map(DisableClockSkewCorrection::from),
    );
    let mut components = RuntimeComponentsBuilder::new(service.name)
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

fn request(Call { target, body }: Call) -> Result<HttpRequest, BoxError> {
    let request = http::Request::post("/")
        .header("content-length", body.len())
        .header("user-agent", "quittance");
    let request = match target {
        Some(target) => request
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", target),
        None => request.header("content-type", "application/x-www-form-urlencoded"),
    };
    Ok(request.body(body.into())?.try_into()?)
}

fn reply(response: &HttpResponse) -> Result<Reply, OrchestratorError<ErrorMetadata>> {
    let body = response.body().bytes().unwrap_or_default();
    if !response.status().is_success() {
        return Err(OrchestratorError::operation(error(body)));
    }
    let request_id = response.headers().get("x-amzn-requestid").map(String::from);
    Ok(Reply { body: body.into(), request_id })
}

/// Parses the reply to `action`. Any other document is a fault, or a gateway's page would pass for
/// an empty list, and so for absence.
fn parse_xml<T: DeserializeOwned>(action: &str, body: &[u8]) -> Result<T, Fault> {
    let (mut reader, root) = (quick_xml::Reader::from_reader(body), format!("{action}Response"));
    let is_the_reply = loop {
        match reader.read_event() {
            Ok(Event::Start(first) | Event::Empty(first)) => {
                break first.local_name().as_ref() == root;
            }
            Ok(Event::Eof) | Err(_) => break false,
            Ok(_) => {}
        }
    };
    if !is_the_reply {
        return Err(Fault::incomplete(&root));
    }
    quick_xml::de::from_reader(body).map_err(garbled)
}

/// Reads the code and message of a failure. A body that is not the service's has neither.
fn error(body: &[u8]) -> ErrorMetadata {
    /// EC2 puts one of these inside another.
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Errors {
        errors: Option<Box<Errors>>,
        #[serde(default)]
        error: Vec<Error>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Error {
        #[serde(alias = "__type")]
        code: String,
        #[serde(default, alias = "message")]
        message: String,
    }

    let xml = quick_xml::de::from_reader::<_, Errors>(body).ok();
    let xml = xml.and_then(|it| it.errors.map_or(it.error, |inner| inner.error).into_iter().next());
    match xml.or_else(|| serde_json::from_slice(body).ok()) {
        Some(Error { code, message }) => {
            ErrorMetadata::builder().code(code).message(message).build()
        }
        None => ErrorMetadata::builder().build(),
    }
}

#[cfg(test)]
mod tests {
    use aws_config::{Region, SdkConfig};

    use crate::aws::kinds::ec2::calls::EC2;

    fn endpoint(region: &'static str, fips: bool, dual_stack: bool) -> String {
        let config = SdkConfig::builder().region(Region::new(region));
        super::endpoint(&config.use_fips(fips).use_dual_stack(dual_stack).build(), EC2).unwrap()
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
            super::endpoint(&custom().build(), EC2).unwrap(),
            "https://cloudformation.proxy.test"
        );
        let refusal = super::endpoint(&custom().use_fips(true).build(), EC2).unwrap_err();
        assert!(refusal.to_string().contains("FIPS and custom endpoint"), "{refusal}");
    }
}
