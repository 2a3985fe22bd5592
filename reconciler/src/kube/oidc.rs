//! Renews the token of a kubeconfig's `auth-provider: oidc`. The new tokens go back into the file, as
//! they do with kubectl, since a provider may accept each refresh token only once.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use kube::config::Kubeconfig;
use quittance_ledger::Time;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{kubeconfig, kubeconfig_edits, text};
use crate::cloud::{Class, Fault};

/// How long before it expires a token is renewed.
const RENEWAL_MARGIN: Duration = Duration::from_secs(10);

type Settings = HashMap<String, String>;

/// Reads the kubeconfig, with a live token for the user of `context`, or of the current one.
pub(super) async fn read_renewed(context: &str, timeout: Duration) -> Result<Kubeconfig, Fault> {
    static RENEWING: Mutex<()> = Mutex::const_new(());
    let _turn = RENEWING.lock().await;
    let config = kubeconfig::read()?;
    let Some((user, settings)) = provider(&config, context).filter(|(_, it)| needs_renewal(it))
    else {
        return Ok(config);
    };
    let cannot =
        |error| Fault::caused_by(Class::Expired, "the OIDC token cannot be renewed", error);
    let granted = refresh(settings, timeout).await.map_err(cannot)?;
    kubeconfig_edits::edit_entry("users", user, |entry| {
        for (key, field) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
            if granted[field].is_string() {
                entry["user"]["auth-provider"]["config"][key] = granted[field].clone();
            }
        }
    })?;
    kubeconfig::read()
}

fn provider<'a>(config: &'a Kubeconfig, context: &str) -> Option<(&'a str, &'a Settings)> {
    let name = Some(context).filter(|it| !it.is_empty()).or(config.current_context.as_deref())?;
    let user =
        config.contexts.iter().find(|it| it.name == name)?.context.as_ref()?.user.as_ref()?;
    let login = config.auth_infos.iter().find(|it| it.name == *user)?.auth_info.as_ref()?;
    login.auth_provider.as_ref().filter(|it| it.name == "oidc").map(|it| (&**user, &it.config))
}

fn needs_renewal(settings: &Settings) -> bool {
    let expiry = settings.get("id-token").and_then(|token| {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
    });
    let has_expired =
        expiry.is_none_or(|seconds| Time((seconds * 1000.0) as i64) < Time::now() + RENEWAL_MARGIN);
    has_expired && settings.contains_key("refresh-token")
}

async fn refresh(
    settings: &Settings,
    timeout: Duration,
) -> Result<Value, Box<dyn Error + Send + Sync>> {
    let setting = |key: &str| settings.get(key).map_or("", String::as_str);
    let authority =
        match (setting("idp-certificate-authority-data"), setting("idp-certificate-authority")) {
            ("", "") => Vec::new(),
            ("", path) => std::fs::read(path)?,
            (data, _) => BASE64_STANDARD.decode(data)?,
        };
    let roots = reqwest::Certificate::from_pem_bundle(&authority)?;
    let client = reqwest::Client::builder().timeout(timeout).tls_certs_merge(roots).build()?;
    let issuer = setting("idp-issuer-url").trim_end_matches('/');
    let discovery = client.get(format!("{issuer}/.well-known/openid-configuration")).send().await?;
    let discovery: Value = discovery.error_for_status()?.json().await?;
    let fields = [
        ("grant_type", "refresh_token"),
        ("refresh_token", setting("refresh-token")),
        ("client_id", setting("client-id")),
    ];
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    let mut request = client.post(text(&discovery["token_endpoint"])).body(form);
    if let Some(secret) = settings.get("client-secret") {
        request = request.basic_auth(setting("client-id"), Some(secret));
    }
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    Ok(request.send().await?.error_for_status()?.json().await?)
}
