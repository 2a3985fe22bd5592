//! Which environment variables hold credentials, by their names.

/// Those of AWS, the CI systems and database clients that have no usual ending.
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

/// Returns the part of a variable's value that is a credential: all of it, or a URL's password.
pub(crate) fn in_variable<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_uppercase();
    let ends_in = |ending: &&str| {
        name.strip_suffix(ending).is_some_and(|it| it.is_empty() || it.ends_with('_'))
    };
    if NAMES.contains(&&*name)
        || STARTS.iter().any(|it| name.starts_with(it))
        || ENDINGS.iter().any(ends_in)
    {
        return Some(value);
    }
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Yields the name and the credential of each variable that a command would inherit.
pub(crate) fn inherited() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        Some((name.to_string(), in_variable(&name, &value)?.into()))
    })
}
