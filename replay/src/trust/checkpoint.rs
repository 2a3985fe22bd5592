//! Checkpoints: the signed head of the register, which shows a later rollback or rewrite.

use std::collections::BTreeMap;
use std::path::Path;

use quittance_ledger::{Head, PrivateKey, PublicKey, Register, Time};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::envelope;
use crate::archive::is_salvaged;
use crate::{Archive, Error};

const PAYLOAD_TYPE: &str = "application/vnd.quittance.checkpoint+json";

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub time: String,
    register: Link,
    /// These are the heads of live and crashed runs, which the register does not have yet.
    pub tails: BTreeMap<String, Link>,
}

#[derive(Serialize, Deserialize, PartialEq)]
pub struct Link {
    pub seq: u64,
    hash: String,
}

impl From<Head> for Link {
    fn from(head: Head) -> Self {
        Self { seq: head.seq, hash: head.hash.to_string() }
    }
}

/// Signs the ledger as it stands, provided that every run verifies or has been salvaged.
pub fn checkpoint(archive: &Archive, key: &PrivateKey) -> Result<String, Error> {
    let no_runs = || Error::input(archive.folder.root(), "there is no ledger here");
    let register = archive.register()?.ok_or_else(no_runs)?;
    let tails = archive.all_runs(Some(&register))?.into_par_iter().map(|id| {
        let head = match archive.visit_registered(&id, Some(&register), |_, _| {}) {
            Err(_) if is_salvaged(Some(&register), &id) => return Ok(None),
            run => run?.state.head,
        };
        let registered = register.runs.get(&id).and_then(|run| run.heads.last());
        Ok((registered != Some(&head)).then(|| (id, head.into())))
    });
    let checkpoint = Checkpoint {
        time: Time::now().to_string(),
        register: register.chain.head.into(),
        tails: tails.filter_map(Result::transpose).collect::<Result<_, Error>>()?,
    };
    envelope::sign(PAYLOAD_TYPE, &checkpoint, key)
}

impl Checkpoint {
    pub fn open(path: &Path, trusted: &[PublicKey]) -> Result<Self, Error> {
        envelope::open(path, PAYLOAD_TYPE, trusted)
    }

    /// Says why `register` does not extend the one that was signed, if it does not.
    pub fn contradiction(&self, register: Option<&Register>) -> Option<String> {
        let Link { seq, hash } = &self.register;
        match register.and_then(|register| register.hash_at(*seq)) {
            Some(found) if found.to_string() == *hash => None,
            Some(_) => {
                Some(format!("entry {seq} is not the checkpoint's, so the ledger was rewritten"))
            }
            None => Some(format!(
                "it lacks entry {seq} of the checkpoint, so the ledger was rolled back"
            )),
        }
    }
}
