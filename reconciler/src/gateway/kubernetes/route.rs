//! What a request's path and query say.

use percent_encoding::percent_decode_str;

/// Subresources that open a stream or issue a token, and store nothing.
const PASSIVE: [&str; 6] = ["exec", "attach", "portforward", "proxy", "log", "token"];

/// Subresources whose bodies have the object's metadata, and so can name its UID.
const WITH_METADATA: [&str; 7] =
    ["status", "scale", "finalize", "approval", "ephemeralcontainers", "resize", "binding"];

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Route {
    /// `group/version`, or the version alone in the core group.
    pub version: String,
    pub namespace: Option<String>,
    pub plural: String,
    pub name: Option<String>,
    pub subresource: Option<String>,
}

impl Route {
    /// Reads a path as the API server does. One that a server might read otherwise gives `None`.
    pub fn parse(path: &str) -> Option<Self> {
        let decoded = percent_decode_str(path).decode_utf8().ok()?;
        let parts: Vec<_> = decoded.trim_matches('/').split('/').collect();
        let (version, rest) = match &parts[..] {
            ["api", version, rest @ ..] => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, within) = match rest {
            ["namespaces", _, "status" | "finalize"] if version == "v1" => (None, rest),
            ["namespaces", namespace, within @ ..] if !within.is_empty() => {
                (Some(namespace), within)
            }
            _ => (None, rest),
        };
        let part = |index: usize| within.get(index).map(ToString::to_string);
        let (namespace, plural) = (namespace.map(ToString::to_string), part(0)?);
        let route = Self { version, namespace, plural, name: part(1), subresource: part(2) };
        // Only a proxy is followed by a path of its own, in which an empty part means nothing.
        let odd =
            |part: &&str| matches!(*part, "." | "..") || part.is_empty() && !route.is_passive();
        (!parts.iter().any(odd)).then_some(route)
    }

    /// Says whether requests and replies are objects of the API, as opposed to an extension's own data.
    pub fn has_objects(&self) -> bool {
        self.plural == "watch"
            || self.subresource.as_deref().is_none_or(|it| WITH_METADATA.contains(&it))
    }

    pub fn is_passive(&self) -> bool {
        self.subresource.as_deref().is_some_and(|it| PASSIVE.contains(&it))
    }
}

/// Returns the first value of a parameter.
pub(super) fn parameter(uri: &http::Uri, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into())
}

/// Reads a boolean as the API server does.
pub(super) fn flag(uri: &http::Uri, name: &str) -> Option<bool> {
    parameter(uri, name).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
}

#[cfg(test)]
mod tests {
    use super::Route;

    #[test]
    fn a_path_is_read_as_the_server_reads_it_or_not_at_all() {
        let cases = [
            ("/api/v1/namespaces", Some("v1 - namespaces - -")),
            ("/api/v1/namespaces/a", Some("v1 - namespaces a -")),
            ("/api/v1/namespaces/a/finalize", Some("v1 - namespaces a finalize")),
            ("/api/v1/namespaces/a/pods/", Some("v1 a pods - -")),
            (
                "/apis/apps/v1/namespaces/a/deployments/b/scale",
                Some("apps/v1 a deployments b scale"),
            ),
            ("/apis/g/v1/clusterroles/system%3Ax", Some("g/v1 - clusterroles system:x -")),
            ("/api/v1/namespaces/a/services/b/proxy//x", Some("v1 a services b proxy")),
            ("/api/v1/namespaces/a/pods/b/proxy/../../../secrets", None),
            ("/api/v1/namespaces/a/pods/b/exec/%2e%2e", None),
            ("/api/v1/namespaces//pods", None),
            ("/apis/apps/v1", None),
            ("/healthz", None),
        ];
        for (path, expected) in cases {
            let read = Route::parse(path).map(|route| {
                let parts = [
                    Some(route.version),
                    route.namespace,
                    Some(route.plural),
                    route.name,
                    route.subresource,
                ];
                parts.map(|part| part.unwrap_or("-".into())).join(" ")
            });
            assert_eq!(read.as_deref(), expected, "{path}");
        }
    }
}
