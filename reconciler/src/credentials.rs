//! Which environment variables and arguments hold credentials, by their names or their form.

use heck::ToShoutySnakeCase;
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

/// The flags that give the AWS CLI or kubectl a secret.
const FLAGS: [&str; 5] =
    ["--value", "--secret-string", "--secret-binary", "--plaintext", "--from-literal"];
/// What stands between a name and its value: in a pair, in JSON, and in the AWS CLI's shorthand.
const SEPARATORS: [&str; 4] = ["=", "\":", ",ParameterValue=", ",Value="];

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

/// Learns what an argument such as `--password VALUE` or `db.adminPassword=VALUE` gives away.
pub(crate) fn in_arguments(argv: &[String]) -> Secrets {
    let found = Secrets::default();
    // An argument may also be a line for a shell, or for a language with other rules for quotes.
    let by_shell = Vec::from_iter(argv.iter().filter_map(|it| shlex::split(it)).flatten());
    let by_spaces = argv.iter().flat_map(|it| it.split_whitespace());
    let inner = by_shell.iter().map(String::as_str).chain(by_spaces);
    let inner = inner.map(|it| it.trim_matches(['"', '\'', ';']));
    let words = Vec::from_iter(argv.iter().map(String::as_str).chain(inner));
    for (index, word) in words.iter().enumerate() {
        let pairs = SEPARATORS.iter().flat_map(|it| word.match_indices(it));
        let pairs = pairs.map(|(at, between)| (&word[..at], &word[at + between.len()..]));
        let next =
            words.get(index + 1).filter(|_| word.starts_with("--")).map(|next| (*word, *next));
        for (name, value) in pairs.chain(next).chain([("", *word)]) {
            let value = value.trim_matches(['"', '\'', ' ']);
            learn(&found, "argument", &name.to_shouty_snake_case(), value);
            if FLAGS.contains(&name) {
                found.learn_credential("argument", value);
            }
        }
    }
    found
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
