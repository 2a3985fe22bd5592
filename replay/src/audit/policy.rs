//! The auditor's policy: who holds which key, and what each release requires.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use quittance_ledger::{PublicKey, Time, digest};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use wildmatch::WildMatch;

use super::controls::Control;
use crate::blanks::blanks;
use crate::period::{Period, parse_end, parse_start};
use crate::trust::Authorities;
use crate::{Error, files};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    keys: Vec<KeyEntry>,
    timestamps: Option<PathBuf>,
    require: Option<Vec<Requirement>>,
    accepted: Option<Vec<Acceptance>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyEntry {
    name: String,
    key: PathBuf,
    roles: Vec<Role>,
    #[serde(default, deserialize_with = "start")]
    from: Option<Time>,
    #[serde(default, deserialize_with = "end")]
    until: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Run,
    Approve,
    Waive,
    Signoff,
    Checkpoint,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub releases: String,
    #[serde(default)]
    pub approval: Vec<String>,
    #[serde(default)]
    pub committed: bool,
    #[serde(default)]
    pub signoff: bool,
    pub closed_within: Option<Limit>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Limit {
    pub duration: Duration,
    pub text: String,
}

impl TryFrom<String> for Limit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match humantime::parse_duration(&text) {
            Ok(duration) => Ok(Self { duration, text }),
            Err(_) => Err(format!("`{text}` is not a duration; write one such as 12h or 7d")),
        }
    }
}

impl From<Limit> for String {
    fn from(limit: Limit) -> Self {
        limit.text
    }
}

/// A finding that the auditor knows of, and that fails no audit.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub run: Option<String>,
    /// Its id in a cloud's log.
    pub request: Option<String>,
    pub control: Control,
    pub reason: String,
}

/// A person or runner with a key, its roles and when it is valid.
#[derive(Clone, Serialize)]
pub struct Holder {
    name: String,
    key: PublicKey,
    roles: Vec<Role>,
    #[serde(flatten)]
    valid: Period,
}

#[derive(Serialize)]
pub struct Policy {
    path: String,
    digest: String,
    keys: Vec<Holder>,
    #[serde(skip)]
    pub timestamps: Option<Authorities>,
    require: Vec<Requirement>,
    pub accepted: Vec<Acceptance>,
    #[serde(skip)]
    patterns: Vec<WildMatch>,
}

fn start<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Time>, D::Error> {
    parse_start(&String::deserialize(text)?).map(Some).map_err(D::Error::custom)
}

fn end<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Time>, D::Error> {
    parse_end(&String::deserialize(text)?).map(Some).map_err(D::Error::custom)
}

impl Policy {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = files::read(path)?;
        let text = files::decode(&bytes);
        let options = || serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        let file: PolicyFile =
            serde_saphyr::from_str_with_options(&text, options()).map_err(|error| {
                Error::input(path, error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
            })?;
        let blanks = blanks(&text, options()).map_err(|why| Error::input(path, why))?;
        // An empty `accepted` accepts nothing, and an empty `reason` has its own message.
        let is_allowed = |path: &[String]| path == ["accepted"] || path == ["accepted", "reason"];
        if let Some(blank) = blanks.iter().find(|blank| !is_allowed(&blank.path)) {
            return Err(Error::input(path, format!("line {}: {blank}", blank.line)));
        }
        let folder = path.parent().unwrap_or(path);
        let holder = |KeyEntry { name, key, roles, from, until }: KeyEntry| {
            let key = PublicKey::read(&folder.join(key));
            let key =
                key.map_err(|error| Error::input(path, format!("the key of {name}: {error}")))?;
            Ok(Holder { name, key, roles, valid: Period { since: from, until } })
        };
        let authorities = file.timestamps.map(|it| Authorities::read(&folder.join(it)));
        let require = file.require.unwrap_or_default();
        let policy = Self {
            path: path.display().to_string(),
            digest: digest(&bytes),
            keys: file.keys.into_iter().map(holder).collect::<Result<_, Error>>()?,
            timestamps: authorities
                .transpose()
                .map_err(|it| Error::input(path, format!("`timestamps`: {it}")))?,
            patterns: require.iter().map(|it| WildMatch::new(&it.releases)).collect(),
            require,
            accepted: file.accepted.unwrap_or_default(),
        };
        policy.mistake().map_or(Ok(policy), |mistake| Err(Error::input(path, mistake)))
    }

    fn mistake(&self) -> Option<String> {
        let mut names = BTreeMap::new();
        for Holder { name, key, valid, .. } in &self.keys {
            if let Some(other) = names.insert(key, name).filter(|other| *other != name) {
                return Some(format!("{other} and {name} have the same key; give each their own"));
            }
            if valid.is_backwards() {
                return Some(format!(
                    "the key of {name} has a `from` that is later than its `until`"
                ));
            }
        }
        (1..).zip(&self.accepted).find_map(|(number, acceptance)| {
            let why = match acceptance {
                _ if acceptance.reason.trim().is_empty() => "needs a `reason`",
                Acceptance { control: Control::Population, run: None, request: None, .. } => {
                    return None;
                }
                _ if acceptance.run.is_some() == acceptance.request.is_some() => {
                    "needs either `run` or `request`"
                }
                _ => return None,
            };
            Some(format!("entry {number} of `accepted` {why}"))
        })
    }

    /// The policy's name for the holder of `key`, whatever the role and the date.
    pub fn name_of(&self, key: &PublicKey) -> Option<&str> {
        self.keys.iter().find(|holder| holder.key == *key).map(|holder| holder.name.as_str())
    }

    /// Says why `key` did not have `role` at `time`, if it did not.
    pub fn objection(&self, key: &PublicKey, role: Role, time: Time) -> Option<String> {
        let Some(name) = self.name_of(key) else {
            return Some(format!("key {}, which is not in the policy", key.short()));
        };
        let mut entries = self.keys.iter().filter(|it| it.key == *key && it.roles.contains(&role));
        match entries.clone().next() {
            None => Some(format!("{name}, who does not have the role `{role}`")),
            Some(_) if entries.any(|it| it.valid.contains(time)) => None,
            Some(_) => Some(format!("{name}, with a key that was not valid at {time}")),
        }
    }

    pub fn requirements(&self, release: &str) -> impl Iterator<Item = &Requirement> {
        let all = self.require.iter().zip(&self.patterns);
        all.filter(move |(_, pattern)| pattern.matches(release)).map(|(it, _)| it)
    }

    pub fn has_requirements(&self) -> bool {
        !self.require.is_empty()
    }
}
