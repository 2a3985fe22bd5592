//! Sorts the SDK's errors by what they say about the request.

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};
use aws_smithy_types::error::operation::BuildError;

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

/// Converts an error to a fault. `From` cannot be used, since this crate defines neither type.
pub(crate) trait IntoFault {
    fn into_fault(self) -> Fault;
}

impl IntoFault for Fault {
    fn into_fault(self) -> Fault {
        self
    }
}

impl<E: ProvideErrorMetadata + Error + Send + Sync + 'static> IntoFault
    for SdkError<E, HttpResponse>
{
    fn into_fault(self) -> Fault {
        let SdkError::ServiceError(reply) = &self else {
            let class = if matches!(self, SdkError::ConstructionFailure(_)) {
                Class::Invalid
            } else {
                Class::Unavailable
            };
            let mut sources = std::iter::successors(self.source(), |error| (*error).source());
            let unsigned = sources.any(|source| source.is::<CredentialsError>());
            let code = match unsigned {
                true => "there are no AWS credentials; log in, or set AWS_PROFILE",
                false => "no reply from AWS",
            };
            return Fault::caused_by(class, code, self);
        };
        let fault = refusal(reply.raw(), reply.err().meta());
        fault.with_source(self)
    }
}

impl IntoFault for BuildError {
    fn into_fault(self) -> Fault {
        Fault::caused_by(Class::Invalid, "the request cannot be built", self)
    }
}

fn refusal(reply: &HttpResponse, error: &ErrorMetadata) -> Fault {
    let (status, headers) = (reply.status().as_u16(), reply.headers());
    let code = error.code().map_or_else(|| format!("HTTP {status}"), String::from);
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
    let mut fault = Fault::new(class, code, error.message().unwrap_or_default());
    fault.request_id =
        headers.get("x-amzn-requestid").or(headers.get("x-amz-request-id")).map(String::from);
    fault
}

pub(crate) trait OrFault<T> {
    fn or_fault(self) -> Result<T, Fault>;

    /// Returns `None` if the service answers with one of `codes`, which are its own words for
    /// "there is no such thing".
    fn or_missing(self, codes: &[&str]) -> Result<Option<T>, Fault>;

    /// Returns `None` for a `ValidationError` whose message contains `words`. CloudFormation uses
    /// that one code for many errors, so only the message tells them apart.
    fn or_saying(self, words: &str) -> Result<Option<T>, Fault>;
}

impl<T, E: IntoFault> OrFault<T> for Result<T, E> {
    fn or_fault(self) -> Result<T, Fault> {
        self.map_err(E::into_fault)
    }

    fn or_missing(self, codes: &[&str]) -> Result<Option<T>, Fault> {
        match self.or_fault() {
            Err(fault) if codes.contains(&fault.cause.code.as_str()) => Ok(None),
            other => other.map(Some),
        }
    }

    fn or_saying(self, words: &str) -> Result<Option<T>, Fault> {
        match self.or_fault() {
            Err(fault)
                if fault.cause.code == "ValidationError" && fault.cause.message.contains(words) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
