//! Signatures, and the statements that they cover.

use serde::{Deserialize, Serialize};

use crate::{ChangeSet, Hash, Parent, PlaceWaiver, PublicKey, ResourceId, ssh};

/// Carries its key, so it can be checked before anyone decides to trust the signer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub key: PublicKey,
    /// 64 bytes in hexadecimal or, for an SSH key, the text that `ssh-keygen -Y sign` would write.
    pub value: String,
}

impl Signature {
    /// Whether `key` signed `statement`. Trusting that key is the caller's decision.
    pub fn vouches_for(&self, statement: &Statement) -> bool {
        let message = statement.0.as_bytes();
        match hex::decode(&self.value) {
            Ok(value) => self.key.verifies(message, &value),
            Err(_) => ssh::verifies(&self.key, message, &self.value),
        }
    }
}

/// The bytes that a signature covers. Each sort starts with its own name, so that no signature can
/// pass for another.
pub struct Statement(String);

impl Statement {
    /// States that a journal had this hash, which covers every event so far.
    pub fn head(hash: &Hash) -> Self {
        Self::of(&["quittance head 1", &hash.to_string()])
    }

    /// States that a writer which has not stopped yet had brought a journal to this hash.
    pub fn commit(hash: &Hash) -> Self {
        Self::of(&["quittance commit 1", &hash.to_string()])
    }

    /// States that `name` approves this change set, with this template, in this run.
    pub fn approval(run_uid: &str, change_set: &ChangeSet, name: &str, ticket: &str) -> Self {
        let ChangeSet { arn, template_digest, .. } = change_set;
        Self::of(&["quittance approval 1", run_uid, arn, template_digest, name, ticket])
    }

    /// States that `name` approves what a step of this run proposes, which has this digest.
    pub fn step_approval(run_uid: &str, digest: &str, name: &str, ticket: &str) -> Self {
        Self::of(&["quittance step approval 1", run_uid, digest, name, ticket])
    }

    pub fn waiver(run_uid: &str, of: ResourceId, reason: &str, name: &str, ticket: &str) -> Self {
        Self::of(&["quittance waiver 1", run_uid, &of.0.to_string(), reason, name, ticket])
    }

    /// States that a place of this run is waived. The waiver's own signature is not part of it.
    pub fn place_waiver(run_uid: &str, waiver: &PlaceWaiver) -> Self {
        let PlaceWaiver { place, reason, name, ticket, .. } = waiver;
        Self::of(&["quittance place waiver 1", run_uid, &place.to_string(), reason, name, ticket])
    }

    pub fn sign_off(run_uid: &str, hash: &Hash, name: &str, ticket: &str) -> Self {
        Self::of(&["quittance sign-off 1", run_uid, &hash.to_string(), name, ticket])
    }

    /// Lets `key` sign the runs that are started under an open claim of `parent`.
    pub fn delegation(key: &PublicKey, parent: &Parent) -> Self {
        Self::of(&["quittance delegation 1", &key.0, &parent.run, &parent.claim])
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn of(fields: &[&str]) -> Self {
        Self(netstrings(fields.iter().copied()))
    }
}

/// Joins texts as `LENGTH:TEXT,`, so that no two lists give the same bytes.
pub fn netstrings<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(|text| format!("{}:{text},", text.len())).collect()
}
