//! The SSH agent and the timestamp client, which the read-only commands lack by themselves.

use std::time::Duration;

use quittance_ledger::{PublicKey, SigningKey};
use quittance_replay::Connections;

use crate::cloud::{Class, Fault};

const TIMESTAMP_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Connected;

impl Connections for Connected {
    fn agent_key(&self, key: &PublicKey) -> Option<SigningKey> {
        crate::ssh_agent::find(key)
    }

    fn timestamp(&self, url: &str, query: Vec<u8>) -> Result<Vec<u8>, String> {
        let ask = async {
            let post = reqwest::Client::builder().timeout(TIMESTAMP_TIMEOUT).build()?.post(url);
            let post = post.header("content-type", "application/timestamp-query").body(query);
            post.send().await?.error_for_status()?.bytes().await
        };
        let reply = tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(ask));
        // An address can hold a password.
        reply.map(Vec::from).map_err(|error| {
            Fault::caused_by(Class::Unavailable, "", error.without_url()).to_string()
        })
    }
}
