//! Lets the fuzzer reach the decoders of AWS's requests and replies without an account.

use http::Request;
use quittance_catalog::requests::Creation;
use quittance_planner::world::calls::Account;

use super::description::Description;
use super::recognition::Asked;
use super::signature::Signature;
use super::{hiding, hosts, marking};
use crate::cloud::Marks;

/// Reads a line with a service, a method, a URL and perhaps an `X-Amz-Target`, and then a body.
/// Panics unless a creation that takes the marks then has them, and still names the same things.
pub fn check_aws_request(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let (line, body) = (
        String::from_utf8_lossy(parts.next().unwrap_or_default()),
        parts.next().unwrap_or_default(),
    );
    let [service, method, url, ref rest @ ..] = Vec::from_iter(line.split(' '))[..] else { return };
    let request = match rest.first() {
        Some(&"cbor") => Request::builder().header("smithy-protocol", "rpc-v2-cbor"),
        Some(target) => Request::builder().header("x-amz-target", *target),
        None => Request::builder(),
    };
    let Ok((head, ())) = request.method(method).uri(url).body(()).map(Request::into_parts) else {
        return;
    };
    let host = head.uri.host().unwrap_or_default();
    _ = (
        hosts::is_an_api(host),
        hosts::bucket_in(host, head.uri.path()),
        Signature::of(host, &head.uri, &head.headers),
    );
    let account = Account {
        partition: "aws".into(),
        id: "123456789012".into(),
        first_region: "us-east-1".into(),
    };
    let decode = |body: &[u8]| {
        let mut operation =
            Asked { service, host, path: head.uri.path(), head: &head }.operation(body);
        operation.fields.add_request(operation.protocol, body);
        let description =
            Description { operation: &operation, account: &account, region: "us-east-1" };
        let mut reply = operation.fields.clone();
        reply.add_reply(operation.protocol, body);
        _ = (
            description.stores(),
            description.made(&reply),
            hiding::hidden(operation.protocol, body, &[]),
        );
        let named = description
            .call()
            .ok()
            .map(|(verb, it)| (verb, it.changes, it.makes.map(|it| it.same)));
        (description.creation(), named, operation.clone())
    };
    let (creation, named, operation) = decode(body);
    let marks = Marks::new("run", "nonce");
    let mark = |it: &Creation| {
        marking::marked(operation.protocol, it.tags.as_ref()?, it.token.as_deref(), body, &marks)
    };
    if let Some(marked) = creation.and_then(mark) {
        let (_, named_then, operation) = decode(&marked);
        assert_eq!(named_then, named);
        assert!(operation.fields.iter().any(|(_, value)| value == "nonce"));
    }
}
