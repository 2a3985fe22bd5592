//! Which environment variables hold credentials, by their names or their form.

use percent_encoding::percent_decode_str;

use crate::secrets::Secrets;

/// Credential variables of AWS, CI systems and database clients that have none of the `ENDINGS`.
const NAMES: [&str; 6] = [
    "CI_JOB_JWT",
    "CI_JOB_JWT_V2",
    "CIRCLE_OIDC_TOKEN_V2",
    "MYSQL_PWD",
    "PGPASSWORD",
    "SYSTEM_ACCESSTOKEN",
];
const STARTS: [&str; 2] = ["AWS_BEARER_TOKEN_", "TF_TOKEN_"];
const ENDINGS: [&str; 13] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "PSW",
    "PAT",
    "ACCESS_KEY",
    "SECRET_KEY",
    "PRIVATE_KEY",
    "API_KEY",
    "APIKEY",
    "AUTH_CONFIG",
];

/// In an HTTP URL, a user name at least this long is taken for a token.
const MIN_TOKEN_BYTES: usize = 16;

/// Learns the credentials in the variable `name`, under names that start with `label`.
pub(crate) fn learn(secrets: &Secrets, label: &str, name: &str, value: &str) {
    if is_credential_name(&name.to_uppercase()) {
        secrets.learn_credential(label, value);
    }
    for (part, written) in credentials_in_url(value).into_iter().flatten() {
        secrets.learn_credential(&format!("{label}/{part}"), written);
        let decoded = percent_decode_str(written).decode_utf8_lossy();
        if decoded != written {
            secrets.learn_credential(&format!("{label}/{part}-decoded"), &decoded);
        }
    }
}

/// Calls [`learn`] for each variable that a command would inherit, if its name is `wanted`.
pub(crate) fn learn_inherited(secrets: &Secrets, wanted: impl Fn(&str) -> bool) {
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if wanted(&name) {
            learn(secrets, &name, &name, &value.to_string_lossy());
        }
    }
}

fn is_credential_name(name: &str) -> bool {
    let ends_in = |ending: &&str| {
        name.strip_suffix(ending).is_some_and(|it| it.is_empty() || it.ends_with('_'))
    };
    NAMES.contains(&name)
        || STARTS.iter().any(|it| name.starts_with(it))
        || ENDINGS.iter().any(ends_in)
}

/// People leave `/` and `@` unescaped in a password, so a URL parser would miss it.
fn credentials_in_url(value: &str) -> Option<[(&str, &str); 2]> {
    let (scheme, rest) = value.split_once("://")?;
    let login = rest.split_whitespace().next()?.rsplit_once('@')?.0;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let is_a_port = password.split_once('/').is_some_and(|(it, _)| it.parse::<u16>().is_ok());
    let is_a_token = scheme.contains("http") && user.len() >= MIN_TOKEN_BYTES;
    (!user.contains('/') && !is_a_port)
        .then_some([("password", password), ("token", if is_a_token { user } else { "" })])
}
