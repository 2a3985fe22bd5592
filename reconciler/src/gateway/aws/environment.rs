//! What a command is given so that it comes to the gateway, and what is taken away so that it must.

use std::net::SocketAddr;
use std::path::PathBuf;

use aws_credential_types::Credentials;
use quittance_ledger::evidence;
use serde_json::json;

use super::authority::{self, Authority};
use super::keys::Source;
use super::{Gateway, hosts, profiles};
use crate::aws::PASS_VARIABLE;
use crate::cloud::Fault;
use crate::gateway::{Caller, Environment, cannot_open};

/// Each would give a client real credentials.
const SOURCES: [&str; 12] = [
    "AWS_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SECURITY_TOKEN",
    "AWS_CREDENTIAL_EXPIRATION",
    "AWS_CREDENTIAL_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_ROLE_ARN",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];
/// Each replaces a client's trusted roots.
const BUNDLES: [&str; 4] =
    ["AWS_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
const SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";

impl Environment {
    /// Returns the value that the command would have had.
    fn get(&self, name: &str) -> Option<String> {
        self.set.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|it| !it.is_empty())
    }

    fn append(&mut self, name: &str, words: &str) {
        let value = self.get(name).map_or(words.into(), |before| format!("{before} {words}"));
        self.set.insert(name.into(), value);
    }
}

impl Caller<'_> {
    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<String, Fault> {
        let path = self.path_of(name)?;
        std::fs::write(&path, content).map_err(cannot_open).map(|()| path)
    }
}

impl Gateway {
    pub(super) fn lend(
        &self,
        caller: &Caller,
        proxy: SocketAddr,
        environment: &mut Environment,
    ) -> Result<(), Fault> {
        self.lend_keys(caller, environment)?;
        lend_trust(caller, proxy, environment)?;
        let exempt =
            environment.get("NO_PROXY").or(environment.get("no_proxy")).unwrap_or_default();
        let exempt = exempt.split(',').map(str::trim).filter(|it| !could_exempt_aws(it));
        let exempt = Vec::from_iter(exempt.chain(["localhost", "127.0.0.1", "::1"])).join(",");
        for (name, value) in [("HTTPS_PROXY", format!("http://{proxy}")), ("NO_PROXY", exempt)] {
            environment.set.extend([(name.to_lowercase(), value.clone()), (name.into(), value)]);
        }
        let inherited = std::env::vars_os()
            .filter_map(|(name, it)| name.into_string().ok().zip(it.into_string().ok()));
        let endpoints =
            inherited.filter(|(name, it)| name.starts_with("AWS_ENDPOINT_URL") && !it.is_empty());
        environment
            .set
            .extend(endpoints.map(|(name, url)| (name, profiles::endpoint_for_commands(&url))));
        environment.set.insert(PASS_VARIABLE.into(), self.pass.clone());
        Ok(())
    }

    fn lend_keys(&self, caller: &Caller, environment: &mut Environment) -> Result<(), Fault> {
        let home = environment
            .get("HOME")
            .map(PathBuf::from)
            .or_else(std::env::home_dir)
            .unwrap_or_default();
        let [config, credentials] =
            [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")].map(
                |(variable, name)| {
                    let path = environment.get(variable).unwrap_or(format!("~/.aws/{name}"));
                    path.strip_prefix("~/")
                        .map_or(caller.work.folder.join(&path), |it| home.join(it))
                },
            );
        let (config, credentials) = profiles::lend(&self.keys, &config, &credentials)?;
        let own = &caller.work.env;
        let source = match own.get(KEY_ID).zip(own.get(SECRET_KEY)) {
            Some((id, secret)) => {
                let token = own.get("AWS_SESSION_TOKEN").cloned().filter(|it| !it.is_empty());
                Source::Fixed(Credentials::new(id, secret, token, None, "the step's env"))
            }
            None => Source::Own,
        };
        if environment.get(KEY_ID).is_some() {
            let lent = self.keys.lend(source);
            environment.set.extend(evidence([(KEY_ID, lent.id), (SECRET_KEY, lent.secret)]));
        }
        SOURCES.iter().for_each(|name| _ = environment.set.remove(*name));
        environment.unset.extend(SOURCES.map(String::from));
        environment.set.extend(evidence([
            ("AWS_CONFIG_FILE", caller.write("aws-config", config)?),
            ("AWS_SHARED_CREDENTIALS_FILE", caller.write("aws-credentials", credentials)?),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]));
        Ok(())
    }
}

fn could_exempt_aws(entry: &str) -> bool {
    let domain = entry.trim_start_matches(['*', '.']).trim_end_matches(":443").to_lowercase();
    domain.is_empty()
        || hosts::is_an_api(&domain)
        || hosts::DOMAINS.iter().any(|it| it.ends_with(&domain))
}

/// Each client keeps the roots that it had, and gains ours.
fn lend_trust(
    caller: &Caller,
    proxy: SocketAddr,
    environment: &mut Environment,
) -> Result<(), Fault> {
    let authority = Authority::of_this_process().map_err(cannot_open)?;
    let read = |name: &str, path: PathBuf| {
        let unreadable = |error| cannot_open(format!("{name} names {}: {error}", path.display()));
        std::fs::read(caller.work.folder.join(&path)).map_err(unreadable)
    };
    let system = openssl_probe::probe().cert_file.map(|it| read("the system", it)).transpose()?;
    let roots = authority.added_to(&system.unwrap_or_default());
    let common = caller.write("roots.pem", &roots)?;
    for name in BUNDLES {
        // With a file that is missing, a client fails by itself if it needs one.
        let path = match environment.get(name).and_then(|it| read(name, it.into()).ok()) {
            Some(own) => caller.write(&format!("{name}.pem"), authority.added_to(&own))?,
            None => common.clone(),
        };
        environment.set.insert(name.into(), path);
    }

    let extra = environment.get("NODE_EXTRA_CA_CERTS").and_then(|it| read("", it.into()).ok());
    let extra = caller.write("node.pem", authority.added_to(&extra.unwrap_or_default()))?;
    environment.set.insert("NODE_EXTRA_CA_CERTS".into(), extra);
    let settings = json!({"port": proxy.port(), "domains": hosts::DOMAINS}).to_string();
    let preload =
        caller.write("preload.cjs", include_str!("preload.cjs").replace("SETTINGS", &settings))?;
    environment.append("NODE_OPTIONS", &format!("--require {}", json!(preload)));

    let store = caller.write("roots.jks", authority::java_store(&roots).map_err(cannot_open)?)?;
    let through = ["http", "https"]
        .map(|it| format!("-D{it}.proxyHost={} -D{it}.proxyPort={}", proxy.ip(), proxy.port()));
    environment.append(
        "JAVA_TOOL_OPTIONS",
        &format!("{} \"-Djavax.net.ssl.trustStore={store}\"", through.join(" ")),
    );
    Ok(())
}
