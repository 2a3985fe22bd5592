//! Sorts the SDK's errors by what they say about the request.

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use crate::cloud::{Class, Fault};

const THROTTLED: [&str; 5] = [
    "Throttl",
    "TooManyRequests",
    "RequestLimitExceeded",
    "ProvisionedThroughputExceeded",
    "SlowDown",
];
const EXPIRED: [&str; 3] = ["ExpiredToken", "RequestExpired", "TokenRefreshRequired"];
const DENIED: [&str; 5] =
    ["AccessDenied", "Unauthorized", "AuthorizationError", "AuthFailure", "UnrecognizedClient"];
const CONFLICT: [&str; 9] = [
    "ConcurrentModification",
    "AlreadyExists",
    "InvalidChangeSetStatus",
    "ConditionalCheckFailed",
    "PreconditionFailed",
    "Conflict",
    "DependencyViolation",
    "InUse",
    "OperationAborted",
];

impl<E: ProvideErrorMetadata + Error + 'static> From<SdkError<E, HttpResponse>> for Fault {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let SdkError::ServiceError(reply) = &error else {
            let class = if matches!(error, SdkError::ConstructionFailure(_)) {
                Class::Invalid
            } else {
                Class::Unavailable
            };
            let unsigned = sources(&error).any(|source| source.is::<CredentialsError>());
            let code = match unsigned {
                true => "there are no AWS credentials; log in, or set AWS_PROFILE",
                false => "no reply from AWS",
            };
            return Self::new(class, code, causes(&error));
        };
        let (status, headers) = (reply.raw().status().as_u16(), reply.raw().headers());
        let code = reply.err().code().map_or_else(|| format!("HTTP {status}"), String::from);
        let among = |parts: &[&str]| parts.iter().any(|part| code.contains(part));
        let class = match status {
            _ if among(&THROTTLED) || status == 429 => Class::Throttled,
            // Most services mean "too many at once" by this. CloudFormation means a quota.
            _ if code == "LimitExceededException"
                && headers.get("content-type").is_some_and(|it| it.contains("json")) =>
            {
                Class::Throttled
            }
            _ if code == "RequestTimeout" => Class::Unavailable,
            _ if among(&EXPIRED) => Class::Expired,
            _ if among(&DENIED) => Class::Denied,
            401 | 403 => Class::Denied,
            // A success that cannot be parsed may well have been applied.
            200..300 | 408 | 500.. => Class::Unavailable,
            _ if among(&CONFLICT) => Class::Conflict,
            _ => Class::Invalid,
        };
        let request_id =
            headers.get("x-amzn-requestid").or(headers.get("x-amz-request-id")).map(String::from);
        Self { request_id, ..Self::new(class, code, reply.err().message().unwrap_or_default()) }
    }
}

impl From<aws_smithy_types::error::operation::BuildError> for Fault {
    fn from(error: aws_smithy_types::error::operation::BuildError) -> Self {
        Self::new(Class::Invalid, "the request cannot be built", error)
    }
}

/// An error with its sources, which is where the telling part usually is.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let mut texts: Vec<_> = sources(error).map(ToString::to_string).collect();
    texts.dedup_by(|source, outer| outer.ends_with(source.as_str()));
    texts.join(": ")
}

fn sources<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub(super) trait OrMissing<T> {
    /// `None` if the service answers with one of `codes`, its own words for "there is no such thing".
    fn or_missing(self, codes: &[&str]) -> Result<Option<T>, Fault>;

    /// CloudFormation has one code for many things, so the message must tell.
    fn or_saying(self, words: &str) -> Result<Option<T>, Fault>;
}

impl<T, E: Into<Fault>> OrMissing<T> for Result<T, E> {
    fn or_missing(self, codes: &[&str]) -> Result<Option<T>, Fault> {
        match self.map_err(Into::into) {
            Err(fault) if codes.contains(&fault.cause.code.as_str()) => Ok(None),
            other => other.map(Some),
        }
    }

    fn or_saying(self, words: &str) -> Result<Option<T>, Fault> {
        match self.map_err(Into::into) {
            Err(fault)
                if fault.cause.code == "ValidationError" && fault.cause.message.contains(words) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
