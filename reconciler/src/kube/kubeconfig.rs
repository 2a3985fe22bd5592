//! Reads kubeconfigs and proxy settings by kubectl's rules, where the client library's differ.

use std::collections::HashSet;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use serde_json::Value;

use super::text;
use crate::cloud::{Class, Fault};
use crate::runfile::{read_as_kubectl, suggest};

/// The file name of a kubeconfig that leads to a gateway.
pub(crate) const KUBECONFIG_FILE: &str = "quittance-gateway.json";
/// The variable that holds the `KUBECONFIG` that the command would have had without tracking.
pub(crate) const DIRECT_KUBECONFIG: &str = "QUITTANCE_DIRECT_KUBECONFIG";

/// Keys whose values are paths, relative to the kubeconfig's own folder.
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

pub(crate) fn unusable(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Fault {
    Fault::caused_by(Class::Invalid, "there is no usable kubeconfig", why)
}

/// Lists the files that kubectl would read, whether or not they exist. A run that a tracked command
/// starts keeps its own ledger and marks, so it goes around its parent's gateway.
pub(crate) fn paths() -> Vec<PathBuf> {
    let default = || std::env::home_dir().unwrap_or_default().join(".kube/config").into();
    let listed = |variable| {
        let listed = std::env::var_os(variable).filter(|it| !it.is_empty());
        Vec::from_iter(std::env::split_paths(&listed.unwrap_or_else(default)))
    };
    let direct = |path: PathBuf| match path.ends_with(KUBECONFIG_FILE) {
        true => listed(DIRECT_KUBECONFIG),
        false => vec![path],
    };
    let paths = listed("KUBECONFIG").into_iter().flat_map(direct);
    paths.filter_map(|path| std::path::absolute(path).ok()).collect()
}

/// Lists each cluster's `host:port`. One whose address has a path shares those with other services.
pub(crate) fn servers() -> HashSet<String> {
    let clusters = read().into_iter().flat_map(|it| it.clusters);
    let servers = clusters.filter_map(|it| it.cluster?.server?.to_lowercase().parse::<Uri>().ok());
    let alone = servers.filter(|it| it.path() == "/");
    alone
        .filter_map(|it| Some(format!("{}:{}", it.host()?, it.port_u16().unwrap_or(443))))
        .collect()
}

/// Merges all the files into one. A missing file is skipped, and the first to set something wins.
pub(crate) fn read() -> Result<Kubeconfig, Fault> {
    let paths = paths();
    if !paths.iter().any(|path| path.exists()) {
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        return Err(unusable(format!("there is no file {}", paths.join(" or "))));
    }
    let mut merged = Kubeconfig::default();
    for path in paths.iter().filter(|path| path.exists()) {
        for mut document in read_as_kubectl(path).map_err(unusable)? {
            normalize(&mut document, path.parent().unwrap_or(path));
            // The parser's message is left out, since it quotes the value and that may be a token.
            let misshapen =
                |_| unusable(format!("{} has a value of the wrong type", path.display()));
            let mut next: Kubeconfig = serde_json::from_value(document).map_err(misshapen)?;
            (next.kind, next.api_version) = (None, None);
            merged = merged.merge(next).map_err(unusable)?;
        }
    }
    Ok(merged)
}

/// Rewrites a kubeconfig as kubectl understands it: an empty value is not set, a path starts at
/// `folder`, and base64 may be wrapped.
fn normalize(value: &mut Value, folder: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(item, folder)),
        Value::Object(fields) => {
            // An entry may be called "", and a plugin may be given an empty variable.
            let required = |key: &str| matches!(key, "name" | "value" | "cluster" | "extension");
            fields.retain(|key, field| required(key) || !(field.is_null() || field == ""));
            for (key, field) in fields.iter_mut().filter(|(key, _)| *key != "extension") {
                let is_path =
                    PATHS.contains(&&**key) || key == "command" && text(field).contains('/');
                match field.as_str() {
                    Some(path) if is_path => *field = folder.join(path).to_string_lossy().into(),
                    Some(data) if key.ends_with("-data") => {
                        *field = data.split_whitespace().collect::<String>().into();
                    }
                    _ => normalize(field, folder),
                }
            }
        }
        _ => {}
    }
}

/// Returns the configuration and the name of the context `name`, or of the current
/// one if `name` is empty.
pub(crate) fn config(kubeconfig: Kubeconfig, name: &str) -> Result<(Config, String), Fault> {
    let Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = kubeconfig;
    let name = if name.is_empty() { current_context.unwrap_or_default() } else { name.into() };
    let context = contexts.iter().find(|it| it.name == name).and_then(|it| it.context.clone());
    let context = context.ok_or_else(|| {
        let choices = suggest(&name, contexts.iter().map(|it| it.name.as_str()));
        Fault::invalid(format!("the kubeconfig has no context `{name}`; {choices}"))
    })?;
    let cluster =
        clusters.into_iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster);
    let cluster =
        cluster.ok_or_else(|| unusable(format!("it has no cluster `{}`", context.cluster)))?;
    let user = auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());
    let user = credentials(user.and_then(|it| it.auth_info).unwrap_or_default(), &cluster)?;

    let root_cert = authority(&cluster)?;
    let insecure = cluster.insecure_skip_tls_verify == Some(true);
    let has_certificate =
        user.client_certificate.is_some() || user.client_certificate_data.is_some();
    let scheme = if root_cert.is_some() || insecure || has_certificate { "https" } else { "http" };
    let server =
        cluster.server.as_deref().ok_or_else(|| unusable("its cluster has no `server`"))?;
    let mut config = Config::new(url(server, scheme, "`server`")?);
    config.proxy_url = match &cluster.proxy_url {
        Some(proxy) => Some(url(proxy, "http", "`proxy-url`")?),
        None => proxy_for(&config.cluster_url)?,
    };
    config.default_namespace = context.namespace.unwrap_or("default".into());
    (config.root_cert, config.accept_invalid_certs) = (root_cert, insecure);
    (config.auth_info, config.tls_server_name) = (user, cluster.tls_server_name);
    Ok((config, name))
}

/// A token file wins over a token, and is read again whenever the server rejects what it held.
fn credentials(mut user: AuthInfo, cluster: &Cluster) -> Result<AuthInfo, Fault> {
    if let Some(path) = user.token_file.take() {
        match std::fs::read_to_string(&path) {
            Ok(token) => user.token = Some(token.trim().into()),
            Err(_) if user.token.is_some() => {}
            Err(error) => return Err(unusable(format!("cannot read {path}: {error}"))),
        }
    }
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(cluster.try_into().map_err(unusable)?);
    }
    Ok(user)
}

fn authority(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, Fault> {
    let bundle = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD.decode(data).map_err(|error| error.to_string()),
        (None, Some(path)) => std::fs::read(path).map_err(|error| format!("{path}: {error}")),
        (None, None) => return Ok(None),
    };
    let blocks = bundle.and_then(|bundle| pem::parse_many(bundle).map_err(|it| it.to_string()));
    let blocks = blocks.map_err(|why| unusable(format!("its certificate authority: {why}")))?;
    let certificates = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE");
    Ok(Some(certificates.map(pem::Pem::into_contents).collect()))
}

/// Parses a URL, with `scheme` as the default. The error does not quote the text, since a proxy's
/// URL can hold a password.
fn url(text: &str, scheme: &str, what: &str) -> Result<Uri, Fault> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("{scheme}://{text}") };
    whole.parse().map_err(|error| unusable(format!("{what} is not a URL: {error}")))
}

/// Returns the proxy that the environment sets for `server`. As in kubectl, loopback never has one.
pub(crate) fn proxy_for(server: &Uri) -> Result<Option<Uri>, Fault> {
    let setting = |name: &str| {
        let values = [name.to_owned(), name.to_lowercase()].map(std::env::var);
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let secure = server.scheme_str() == Some("https");
    let variable = if secure { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let Some(proxy) = setting(variable) else { return Ok(None) };
    let exempt = is_exempt(server, &setting("NO_PROXY").unwrap_or_default());
    (!exempt).then(|| url(&proxy, "http", variable)).transpose()
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let default_port = if server.scheme_str() == Some("https") { 443 } else { 80 };
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    // The matcher knows neither ports nor `*.`, and an entry with another port matches nothing.
    let entries = no_proxy.split(',').map(str::trim).map(|entry| {
        entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']).replace("*.", ".")
    });
    let entries: Vec<_> = entries.collect();
    let matcher = Matcher::builder().all("http://proxy").no(entries.join(",")).build();
    host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || entries.iter().any(|entry| entry == "*")
        || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        let cases = [
            ("https://127.0.0.1:6443", "", true),
            ("https://api.example.test", "", false),
            ("https://api.example.test", " other.test, example.test,", true),
            ("https://api.example.test", "*.example.test", true),
            ("https://api.example.test", "api.example.test:443", true),
            ("https://api.example.test", "api.example.test:6443", false),
            ("https://notexample.test", "example.test", false),
            ("https://192.0.2.7:6443", "192.0.2.0/24", true),
            ("https://192.0.2.7:6443", "192.0.2.7:6443", true),
            ("https://192.0.2.7:6443", "*", true),
            ("https://192.0.2.7:6443", "192.0.2.8", false),
        ];
        for (server, no_proxy, exempt) in cases {
            let found = super::is_exempt(&server.parse().unwrap(), no_proxy);
            assert_eq!(found, exempt, "{server} with {no_proxy}");
        }
    }
}
