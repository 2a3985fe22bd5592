//! A reply as the command gets it: with throw-away keys, and without the marks.

use std::sync::LazyLock;

use aws_smithy_runtime_api::http::Headers;
use bytes::Bytes;
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use quittance_catalog::model::Protocol;
use regex::bytes::Regex;

use super::fields::Fields;
use super::hosts::STAND_IN;
use super::passage::Admitted;
use super::refusal::Failure;
use super::{Body, Gateway, hiding, hints, whole};
use crate::aws::{error_in, refusal_with};
use crate::cloud::{Class, Fault};
use crate::locks::locked;

/// A queue's URL starts with its endpoint, and JavaScript's client sends its requests there.
static QUEUE_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"https?://[^/"<]+/([0-9]{12}/)"#).expect("it is valid"));
static SECRET_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)secret(access)?key").expect("it is valid"));
const WITH_QUEUE_URLS: [&str; 3] = ["sqs:CreateQueue", "sqs:GetQueueUrl", "sqs:ListQueues"];

/// The server's message can quote the body, so only the tool gets that.
pub(super) fn fault_in(protocol: Protocol, response: &Response<Bytes>) -> Option<Fault> {
    if response.status().is_success() {
        return None;
    }
    let headers = Headers::try_from(response.headers().clone()).unwrap_or_default();
    let mut fault = refusal_with(
        response.status().as_u16(),
        &headers,
        &error_in(protocol, &headers, response.body()),
    );
    fault.cause.message.clear();
    Some(fault)
}

impl Gateway {
    pub(super) async fn for_the_tool(
        &self,
        request: &Admitted,
        response: Response<Bytes>,
    ) -> Response<Body> {
        let operation = &request.operation;
        if let Some(fault) = fault_in(operation.protocol, &response) {
            let is_unknown = hints::UNKNOWN_KEY.iter().any(|it| fault.cause.code.contains(it));
            if let Some(identity) =
                request.identity.as_ref().filter(|_| is_unknown || fault.class == Class::Expired)
            {
                identity.forget().await;
                let code = fault.cause.code.split(' ').next().unwrap_or_default();
                *locked(&self.trouble) = Some(hints::ended_login(code));
            }
            return response.map(whole);
        }
        let (mut head, body) = response.into_parts();
        let Some(edited) = self.edited(request, &body).await else {
            let may_have_keys =
                head.headers.contains_key(CONTENT_ENCODING) || SECRET_KEY.is_match(&body);
            return match may_have_keys && operation.action().is_some_and(|it| it.issues_keys) {
                true => Failure::denied("the keys in the reply could not be replaced")
                    .into_response(operation.protocol, ""),
                false => Response::from_parts(head, whole(body)),
            };
        };
        if operation.name == "s3:GetBucketTagging" && !edited.windows(5).any(|it| it == b"<Tag>") {
            return Failure::new(404, "NoSuchTagSet", "The TagSet does not exist")
                .into_response(operation.protocol, "s3");
        }
        head.headers.remove(CONTENT_LENGTH);
        head.headers.remove("x-amz-crc32");
        Response::from_parts(head, whole(edited))
    }

    async fn edited(&self, request: &Admitted, body: &[u8]) -> Option<Vec<u8>> {
        let (operation, name) = (&request.operation, request.operation.name.as_str());
        let fields = || {
            let mut fields = Fields::default();
            fields.add_reply(operation.protocol, body);
            fields
        };
        if operation.action().is_some_and(|it| it.issues_keys) {
            return self.keys.swap(&fields(), body);
        }
        if WITH_QUEUE_URLS.contains(&name) && self.own_endpoint(request).await.is_some() {
            return Some(
                QUEUE_URL.replace_all(body, format!("https://{STAND_IN}/$1").as_bytes()).into(),
            );
        }
        if name == "iam:CreateAccessKey" {
            self.keys.learn(&fields());
        }
        // A child run goes by its marks.
        let hidden = (!self.is_a_childs(request))
            .then(|| hiding::hidden(operation.protocol, body, &self.line.handed_out))
            .flatten();
        match name {
            "eks:DescribeCluster" => {
                self.front_cluster(request, hidden.as_deref().unwrap_or(body)).or(hidden)
            }
            _ => hidden,
        }
    }
}
