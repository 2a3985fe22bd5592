//! Checkpoints: the signed head of the register, which shows a later rollback or rewrite.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use quittance_ledger::{Head, PublicKey, Register, SigningKey, Time, digest};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::envelope::Envelope;
use super::inspection::Inspector;
use super::times::{are_close, is_well_before};
use super::timestamp::{self, Timestamp};
use crate::archive::is_salvaged;
use crate::{Archive, Connections, Error};

pub const CHECKPOINT_TYPE: &str = "application/vnd.quittance.checkpoint+json";

#[derive(Serialize, Deserialize)]
struct Payload {
    time: String,
    register: Link,
    /// The heads of live and crashed runs, which the register does not have yet.
    tails: BTreeMap<String, Link>,
    /// The digest of the previous checkpoint's payload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    after: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, PartialEq)]
pub struct Link {
    pub seq: u64,
    hash: String,
}

impl From<Head> for Link {
    fn from(head: Head) -> Self {
        Self { seq: head.seq, hash: head.hash.to_string() }
    }
}

/// A checkpoint whose signature is sound, as is its timestamp if it has one.
pub struct Checkpoint {
    pub path: PathBuf,
    pub signer: PublicKey,
    pub digest: String,
    pub timestamp: Option<Timestamp>,
    stated: Time,
    payload: Payload,
}

/// Signs the ledger as it stands, provided that every run verifies or has been salvaged, and that
/// the ledger extends the checkpoint that this one comes `after`.
pub fn checkpoint(
    archive: &Archive,
    key: &SigningKey,
    after: Option<&Path>,
    authority: Option<(&str, &dyn Connections)>,
) -> Result<String, Error> {
    let previous = after.map(|path| Checkpoint::open(path, &[])).transpose()?;
    let inspector = Inspector::new(archive, archive.register()?, Vec::from_iter(previous));
    let no_runs = || Error::input(archive.folder.root(), "there is no ledger here");
    let register = inspector.register.as_ref().ok_or_else(no_runs)?;
    let ids = archive.all_runs(Some(register))?;
    let refuse =
        |problems: Vec<String>| problems.into_iter().next().map(Error::Broken).map_or(Ok(()), Err);
    refuse([inspector.register_problems(), inspector.missing_runs(&ids)].concat())?;
    let tails = ids.into_par_iter().map(|id| {
        let found = match inspector.inspect(&id, false, |_, _| {}) {
            Err(_) if is_salvaged(Some(register), &id) => return Ok(None),
            found => found?,
        };
        refuse(found.contradictions)?;
        let head = found.run.state.head;
        let registered = register.runs.get(&id).and_then(|run| run.heads.last());
        Ok((registered != Some(&head)).then(|| (id, head.into())))
    });
    let payload = Payload {
        tails: tails.filter_map(Result::transpose).collect::<Result<_, Error>>()?,
        time: Time::now().to_string(),
        register: register.chain.head.into(),
        after: inspector.checkpoints.first().map(|previous| previous.digest.clone()),
    };
    let mut envelope = Envelope::sign(CHECKPOINT_TYPE, &payload, key)?;
    envelope.timestamp = authority.map(|it| stamp(&envelope.signature, it)).transpose()?;
    envelope.to_json()
}

fn stamp(signature: &[u8], (url, connections): (&str, &dyn Connections)) -> Result<Vec<u8>, Error> {
    let failed = |why: String| {
        Error::Input(format!("no checkpoint was made, since there is no timestamp: {why}"))
    };
    let query = timestamp::query(signature).map_err(|error| failed(error.to_string()))?;
    let reply = connections.timestamp(url, query).map_err(failed)?;
    let Timestamp { time, .. } = Timestamp::read(&reply, signature).map_err(failed)?;
    match are_close(time, Time::now()) {
        true => Ok(reply),
        false => Err(failed(format!("the authority says {time}, so check this machine's clock"))),
    }
}

impl Checkpoint {
    pub fn open(path: &Path, trusted: &[PublicKey]) -> Result<Self, Error> {
        let (envelope, payload): (_, Payload) = Envelope::open(path, CHECKPOINT_TYPE, trusted)?;
        let timestamp = envelope.timestamp.map(|it| Timestamp::read(&it, &envelope.signature));
        let unsound = |why| Error::broken(path, format!("its timestamp is not sound: {why}"));
        Ok(Self {
            path: path.into(),
            signer: envelope.signer,
            digest: digest(&envelope.payload),
            timestamp: timestamp.transpose().map_err(unsound)?,
            stated: payload.time.parse().map_err(|error| Error::broken(path, error))?,
            payload,
        })
    }

    /// When it was signed, by the authority's word if there is one.
    pub fn time(&self) -> Time {
        self.timestamp.as_ref().map_or(self.stated, |it| it.time)
    }

    pub fn after(&self) -> Option<&str> {
        self.payload.after.as_deref()
    }

    pub(super) fn tails(&self) -> &BTreeMap<String, Link> {
        &self.payload.tails
    }

    pub(super) fn head_of(&self, run: &str, register: Option<&Register>) -> Option<Link> {
        let registered = || register?.head_at(run, self.payload.register.seq).map(Link::from);
        self.tails().get(run).cloned().or_else(registered)
    }

    /// Says why `register` does not extend the one that was signed, if it does not.
    pub(super) fn contradiction(&self, register: Option<&Register>) -> Option<String> {
        let (Link { seq, hash }, file) = (&self.payload.register, self.path.display());
        match register.and_then(|register| register.hash_at(*seq)) {
            Some(found) if found.to_string() == *hash => None,
            Some(_) => {
                Some(format!("entry {seq} is not as in {file}, so the ledger was rewritten"))
            }
            None => Some(format!("it lacks entry {seq} of {file}, so the ledger was rolled back")),
        }
    }

    /// Says how its time is at odds with its own timestamp or with the checkpoint before it.
    pub fn misdating(&self, all: &[Self]) -> Option<String> {
        let (file, stated, time) = (self.path.display(), self.stated, self.time());
        if !are_close(stated, time) {
            return Some(format!("{file} is dated {stated}, and its timestamp says {time}"));
        }
        let previous = all.iter().find(|it| Some(&*it.digest) == self.after())?;
        let name = previous.path.display();
        is_well_before(time, previous.time())
            .then(|| format!("{file} is dated {time}, before {name}, which it comes after"))
    }
}
