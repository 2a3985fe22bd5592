//! How a child run is signed although the command that starts it never has the runner's key.
//!
//! The runner signs a throw-away key for one open claim. A child does the same for its own commands,
//! which makes a chain. Each link is `SIGNER/RUN/CLAIM/SIGNATURE`, and spaces join the links.

use crate::frame::random_bytes;
use crate::{Actor, Error, Parent, PrivateKey, PublicKey, Signature, SigningKey, Statement};

/// A throw-away key, and the chain that leads to it from a runner's key.
#[derive(Clone)]
pub struct Delegation {
    seed: [u8; 32],
    /// The links, starting with the one that the runner signed.
    pub chain: String,
}

impl Delegation {
    /// The name of the chain among a writer's details.
    pub const DETAIL: &str = "delegation";

    pub fn draw() -> Self {
        Self { seed: random_bytes(), chain: String::new() }
    }

    /// Lets the key sign the children of `parent`. `own` is how `key` was delegated, if it was.
    pub fn grant(
        &self,
        key: &SigningKey,
        own: Option<&Self>,
        parent: &Parent,
    ) -> Result<Self, Error> {
        let statement = Statement::delegation(&self.key().public(), parent);
        let signature = hex::encode(key.sign_bytes(statement.as_str().as_bytes())?);
        let link = format!("{}/{}/{}/{signature}", key.public(), parent.run, parent.claim);
        let chain = own.map(|own| format!("{} {link}", own.chain)).unwrap_or(link);
        Ok(Self { seed: self.seed, chain })
    }

    pub fn key(&self) -> SigningKey {
        PrivateKey::from_seed(&self.seed).into()
    }

    /// The text of the file that hands the delegation to a command.
    pub fn to_text(&self) -> String {
        format!("{}\n{}", hex::encode(self.seed), self.chain)
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let (seed, chain) = text.split_once('\n')?;
        Some(Self { seed: hex::decode(seed).ok()?.try_into().ok()?, chain: chain.into() })
    }

    /// Returns the runner's key, if the writer's chain is sound and is for children of `parent`.
    pub fn runner_of(writer: &Actor, parent: &Parent) -> Option<PublicKey> {
        let mut key = writer.key.clone()?;
        for (depth, link) in writer.details.get(Self::DETAIL)?.rsplit(' ').enumerate() {
            let [signer, run, claim, value] = Vec::from_iter(link.split('/'))[..] else {
                return None;
            };
            let granted_by = Parent { run: run.into(), claim: claim.into() };
            let signature = Signature { key: PublicKey(signer.into()), value: value.into() };
            let is_sound = signature.vouches_for(&Statement::delegation(&key, &granted_by));
            if !is_sound || depth == 0 && granted_by != *parent {
                return None;
            }
            key = signature.key;
        }
        Some(key)
    }
}
