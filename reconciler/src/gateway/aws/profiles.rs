//! The user's AWS profiles as a command gets them: the same names and settings, and throw-away keys.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use super::hosts;
use super::keys::{Keys, Source};
use crate::cloud::Fault;
use crate::gateway::cannot_open;

/// The starts of the settings that hold credentials or lead to them. A bundle would lack our root.
const WITHHELD: [&str; 14] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_session_token",
    "aws_security_token",
    "credential_",
    "duration_seconds",
    "external_id",
    "login_session",
    "mfa_serial",
    "role_",
    "source_profile",
    "sso_",
    "web_identity_token_file",
    "ca_bundle",
];

pub fn endpoint_for_commands(url: &str) -> String {
    let uri = url.parse::<http::Uri>().ok();
    match uri.as_ref().and_then(|it| it.host()).is_some_and(hosts::is_an_api) {
        true => url.into(),
        false => format!("https://{}", hosts::STAND_IN),
    }
}

/// By the text between its brackets, the lines of each section that a command may see.
fn sections(path: &Path) -> Result<BTreeMap<String, String>, Fault> {
    let bytes = match std::fs::read(path) {
        Err(error) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {
            Vec::new()
        }
        read => read.map_err(|error| cannot_open(format!("{}: {error}", path.display())))?,
    };
    let (mut sections, mut current) = (BTreeMap::<_, String>::new(), None);
    for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
        if let Some((name, _)) = line.trim().strip_prefix('[').and_then(|it| it.split_once(']')) {
            current = Some(Vec::from_iter(name.split_whitespace()).join(" "));
            sections.extend(
                current
                    .clone()
                    .filter(|it| !sections.contains_key(it))
                    .map(|it| (it, String::new())),
            );
        }
        // A comment, or the rest of a value, can hold keys too.
        let setting =
            line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';', '[']));
        let Some(((name, value), section)) = setting.zip(current.as_ref()) else { continue };
        let value = match name.trim().to_lowercase() {
            name if WITHHELD.iter().any(|it| name.starts_with(it)) => continue,
            name if name == "endpoint_url" => endpoint_for_commands(value.trim()),
            _ => value.trim().into(),
        };
        *sections.entry(section.clone()).or_default() +=
            &format!("{} = {value}\n", name.trim_end());
    }
    sections.retain(|name, _| !name.starts_with("sso-session "));
    Ok(sections)
}

fn text(sections: BTreeMap<String, String>) -> String {
    sections.into_iter().map(|(name, lines)| format!("[{name}]\n{lines}\n")).collect()
}

/// Returns the text of the config file and of the credentials file.
pub fn lend(keys: &Keys, config: &Path, credentials: &Path) -> Result<(String, String), Fault> {
    let (settings, mut logins) = (sections(config)?, sections(credentials)?);
    let configured = settings.keys().filter_map(|it| it.strip_prefix("profile "));
    for name in configured.map(|it| it.trim_matches('"')).chain(["default"]) {
        logins.entry(name.into()).or_default();
    }
    for (name, lines) in &mut logins {
        let files = [config, credentials].map(Path::to_owned);
        let lent = keys.lend(Source::Profile { name: name.clone(), files });
        *lines +=
            &format!("aws_access_key_id = {}\naws_secret_access_key = {}\n", lent.id, lent.secret);
    }
    Ok((text(settings), text(logins)))
}
