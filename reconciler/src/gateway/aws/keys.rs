//! Throw-away keys, and the real credentials that each stands for.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use quittance_ledger::random_id;
use tokio::sync::OnceCell;

use super::fields::Fields;
use crate::locks::locked;

/// Credentials are fetched again this long before they end, but not more often than this.
const MARGIN: Duration = Duration::from_secs(300);
const MIN_USE: Duration = Duration::from_secs(10);

pub enum Source {
    /// Quittance's own.
    Own,
    /// `files` are the user's config file and credentials file.
    Profile {
        name: String,
        files: [PathBuf; 2],
    },
    Fixed(Credentials),
}

pub struct Identity {
    pub source: Source,
    /// The secret key with which the command signs.
    pub lent_secret: String,
    /// With the time until which they are used.
    cached: tokio::sync::Mutex<Option<(Credentials, Option<SystemTime>)>>,
    pub account: OnceCell<String>,
}

pub struct Lent {
    pub id: String,
    pub secret: String,
}

/// By the id of a key. An id cannot be guessed, and means nothing to any other gateway.
#[derive(Default)]
pub struct Keys(Mutex<HashMap<String, Arc<Identity>>>);

impl Keys {
    pub fn lend(&self, source: Source) -> Lent {
        let id = format!("QUITTANCE{}", random_id().to_uppercase());
        let secret = format!("quittance{}", &random_id()[1..]);
        self.admit(&id, &secret, source);
        Lent { id, secret }
    }

    fn admit(&self, id: &str, secret: &str, source: Source) {
        let identity = Identity {
            source,
            lent_secret: secret.into(),
            cached: Default::default(),
            account: OnceCell::new(),
        };
        locked(&self.0).insert(id.into(), identity.into());
    }

    pub fn get(&self, id: &str) -> Option<Arc<Identity>> {
        locked(&self.0).get(id).cloned()
    }

    /// Returns the reply with throw-away keys in place of those that it issues.
    pub fn swap(&self, reply: &Fields, body: &[u8]) -> Option<Vec<u8>> {
        let real = issued_in(reply)?;
        let lent = self.lend(Source::Fixed(real.clone()));
        let swaps = [
            (real.session_token().unwrap_or(real.secret_access_key()), "quittance"),
            (real.secret_access_key(), &lent.secret),
            (real.access_key_id(), &lent.id),
        ];
        // JSON may have escaped the slashes in a key.
        let text = String::from_utf8_lossy(body).replace("\\/", "/");
        Some(swaps.iter().fold(text, |text, (real, lent)| text.replace(real, lent)).into())
    }

    /// A user's access key is a resource that the command must get as it is. Calls that are signed
    /// with it are tracked all the same.
    pub fn learn(&self, reply: &Fields) {
        if let Some(real) = issued_in(reply) {
            self.admit(real.access_key_id(), real.secret_access_key(), Source::Fixed(real.clone()));
        }
    }
}

fn issued_in(reply: &Fields) -> Option<Credentials> {
    let field = |name: &str| {
        reply.iter().find(|(path, it)| path.ends_with(name) && !it.is_empty()).map(|it| it.1)
    };
    let secret = field("secretaccesskey").or(field("secretkey"))?;
    let token = field("sessiontoken").map(String::from);
    Some(Credentials::new(field("accesskeyid")?, secret, token, None, "a reply"))
}

impl Identity {
    pub async fn credentials(&self, config: &SdkConfig) -> Result<Credentials, CredentialsError> {
        let (mut cached, now) = (self.cached.lock().await, SystemTime::now());
        if let Some((known, _)) =
            cached.as_ref().filter(|(_, until)| until.is_none_or(|it| now < it))
        {
            return Ok(known.clone());
        }
        let fresh = self.fetch(config).await?;
        let until = fresh.expiry().map(|end| (end - MARGIN).max((now + MIN_USE).min(end)));
        Ok(cached.insert((fresh, until)).0.clone())
    }

    /// Whether it is the login that Quittance itself has.
    pub fn is_own(&self) -> bool {
        let set = |name| std::env::var(name).ok().filter(|it: &String| !it.is_empty());
        match &self.source {
            Source::Profile { name, .. } => {
                set("AWS_ACCESS_KEY_ID").is_none()
                    && *name == set("AWS_PROFILE").unwrap_or("default".into())
            }
            source => matches!(source, Source::Own),
        }
    }

    /// AWS has refused them, and another program may have written new ones since.
    pub async fn forget(&self) {
        *self.cached.lock().await = None;
    }

    async fn fetch(&self, config: &SdkConfig) -> Result<Credentials, CredentialsError> {
        let own = async || {
            let provider = config.credentials_provider();
            provider.ok_or_else(CredentialsError::not_loaded_no_source)?.provide_credentials().await
        };
        let (name, [settings, logins]) = match &self.source {
            Source::Own => return own().await,
            Source::Fixed(credentials) => return Ok(credentials.clone()),
            Source::Profile { name, files } => (name, files),
        };
        let mut files = EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, "");
        for (kind, path) in
            [(EnvConfigFileKind::Config, settings), (EnvConfigFileKind::Credentials, logins)]
        {
            files = if path.exists() { files.with_file(kind, path) } else { files };
        }
        let provider = ProviderConfig::without_region().with_region(config.region().cloned());
        let provider =
            ProfileFileCredentialsProvider::builder().configure(&provider).profile_name(name);
        match provider.profile_files(files.build()).build().provide_credentials().await {
            // A profile may only hold settings, and leave the credentials to the machine.
            Err(_) if self.is_own() => own().await,
            found => found,
        }
    }
}
