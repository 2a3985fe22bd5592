//! Lets the fuzzer reach the gateway's parsers without a cluster.

use bytes::Bytes;
use http::Request;
use quittance_planner::kinds::job;

use super::body::Content;
use super::delete_options::DeleteOptions;
use super::protobuf::Metadata;
use super::route::Route;

/// Reads a line with a path and a media type, and then a body. Panics unless whatever is accepted
/// can still be read once it is fenced, and then names the UID that it was fenced with.
pub fn check_gateway_request(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let head = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let (uri, media_type) = head.split_once(' ').unwrap_or((&head, ""));
    let request = |media_type: &str, body: &[u8]| {
        Request::post(uri).header("content-type", media_type).body(Bytes::from(body.to_vec()))
    };
    let Ok(given) = request(media_type, parts.next().unwrap_or_default()) else { return };
    let route = Route::parse(given.uri().path()).unwrap_or_default();
    assert!([Some(route.plural), route.name].iter().flatten().all(|it| it != ".."));

    let labels = [("quittance/run".into(), "run".into())].into();
    let wanted = Metadata { uid: "fence".into(), labels, ..Metadata::default() };
    _ = DeleteOptions::of_eviction(&given).map(|it| it.is_dry_run());
    if let Ok(options) = DeleteOptions::of_deletion(&given) {
        let fenced = request("", &Content::Deletion(options).encode("name", wanted.clone()));
        let options = fenced.ok().and_then(|it| DeleteOptions::of_deletion(&it).ok());
        assert_eq!(options.and_then(|it| it.preconditions?.uid).as_ref(), Some(&wanted.uid));
    }
    let Ok(content) = Content::read(&given) else { return };
    _ = (content.values(), content.default_labels(job::KIND, "name"), content.clears_labels());
    if content.metadata().is_ok() {
        let fenced = request(media_type, &content.encode("name", wanted.clone()));
        let uid = match fenced.ok().and_then(|it| Content::read(&it).ok()) {
            Some(Content::JsonPatch(steps)) => steps[0]["value"].as_str().map(String::from),
            other => other.and_then(|it| Some(it.metadata().ok()?.uid)),
        };
        assert_eq!(uid, Some(wanted.uid));
    }
}
