//! Sorts the SDK's errors by what they say about the request.

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};
use aws_smithy_types::error::operation::BuildError;

use crate::cloud::{Class, Fault, Symptom};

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
const CONFLICT: [&str; 10] = [
    "ConcurrentOperation",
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
        // The SDK names each operation's error after it, and nothing else in an error says which.
        let error_type = std::any::type_name::<E>().rsplit("::").next();
        let call = error_type.and_then(|name| name.strip_suffix("Error"));
        classify(self).in_call(call)
    }
}

fn classify<E: ProvideErrorMetadata + Error + Send + Sync + 'static>(
    error: SdkError<E, HttpResponse>,
) -> Fault {
    match &error {
        _ if error.raw_response().is_some_and(|it| it.status().is_success()) => garbled(error),
        SdkError::ServiceError(reply) => {
            let (status, headers) = (reply.raw().status().as_u16(), reply.raw().headers());
            refusal_with(status, headers, reply.err().meta()).with_source(error)
        }
        SdkError::ConstructionFailure(_) => unanswered(Class::Invalid, error.into()),
        _ => unanswered(Class::Unavailable, error.into()),
    }
}

fn unanswered(class: Class, error: BoxError) -> Fault {
    let mut sources = std::iter::successors(error.source(), |error| (*error).source());
    let code = match sources.any(|source| source.is::<CredentialsError>()) {
        true => "there are no AWS credentials; log in, or set AWS_PROFILE",
        false => "no reply from AWS",
    };
    Fault::caused_by(class, code, error)
}

/// A request whose success cannot be parsed may well have been applied.
pub(super) fn garbled(error: impl Into<BoxError>) -> Fault {
    Fault::caused_by(Class::Unavailable, "the reply cannot be parsed", error)
        .with_symptom(Symptom::Garbled)
}

/// Says whether a reply that the SDK has yet to parse asks for fewer calls.
pub(super) fn is_throttling(reply: &HttpResponse) -> bool {
    if reply.status().is_success() {
        return false;
    }
    let body = String::from_utf8_lossy(reply.body().bytes().unwrap_or_default());
    let code = reply.headers().get("x-amzn-errortype").unwrap_or_default();
    reply.status().as_u16() == 429
        || THROTTLED.iter().any(|word| body.contains(word) || code.contains(word))
}

impl IntoFault for BuildError {
    fn into_fault(self) -> Fault {
        Fault::caused_by(Class::Invalid, "the request cannot be built", self)
    }
}

pub(super) fn class_of_code(code: &str) -> Option<Class> {
    let classes: [(&[&str], Class); 5] = [
        (&THROTTLED, Class::Throttled),
        (&["RequestTimeout"], Class::Unavailable),
        (&EXPIRED, Class::Expired),
        (&DENIED, Class::Denied),
        (&CONFLICT, Class::Conflict),
    ];
    classes.iter().find(|(parts, _)| parts.iter().any(|it| code.contains(it))).map(|it| it.1)
}

pub(crate) fn refusal_with(status: u16, headers: &Headers, error: &ErrorMetadata) -> Fault {
    let code = error.code().map_or_else(|| format!("HTTP {status}"), String::from);
    let class = match (status, class_of_code(&code)) {
        (429, _) => Class::Throttled,
        // Most services mean "too many at once" by this. CloudFormation means a quota.
        _ if code == "LimitExceededException"
            && headers.get("content-type").is_some_and(|it| it.contains("json")) =>
        {
            Class::Throttled
        }
        (_, Some(class)) if class != Class::Conflict => class,
        (401 | 403, _) => Class::Denied,
        (408 | 500.., _) => Class::Unavailable,
        (_, class) => class.unwrap_or(Class::Invalid),
    };
    let advice =
        if class == Class::Expired { " (the AWS login has ended; log in again)" } else { "" };
    let mut fault = Fault::new(class, code + advice, error.message().unwrap_or_default());
    fault.request_id =
        headers.get("x-amzn-requestid").or(headers.get("x-amz-request-id")).map(Box::from);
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
