//! Whether a StatefulSet made a volume claim, which has no owner reference to say so.

use quittance_ledger::fact::HasFacts;
use serde_json::Value;

use crate::world::Sighting;
use crate::world::object::{Live, items};
use crate::world::volumes::{CLAIM_LABELS, CLAIM_TEMPLATES, STATEFUL_SET, VOLUME_CLAIM};

const MAX_ORDINAL_DIGITS: usize = 5;

/// `set` has the facts of the StatefulSet called `name`. Neither name has its namespace.
pub fn is_named_after(set: &impl HasFacts, name: &str, claim: &str) -> bool {
    let ordinal = |template| claim.strip_prefix(&format!("{template}-{name}-"));
    CLAIM_TEMPLATES.of(set).filter_map(ordinal).any(|it| it.parse::<u32>().is_ok())
}

/// A dated backup such as `data-db-20260101` has a name of the right form. The controller counts
/// plainly, labels its own claims, and is not kubectl.
pub(crate) fn looks_hand_made(set: &impl HasFacts, claim: &Sighting) -> bool {
    let metadata = &Live::of(claim)["metadata"];
    let mut labels = CLAIM_LABELS.of(set).filter_map(|it| it.split_once('='));
    let set_access_modes =
        |entry: &&Value| entry["fieldsV1"]["f:spec"]["f:accessModes"].is_object();
    let maker = items(&metadata["managedFields"]).find(set_access_modes);
    let ordinal = claim.address.local_name().rsplit('-').next().unwrap_or_default();
    ordinal.len() > MAX_ORDINAL_DIGITS
        || ordinal.len() > 1 && ordinal.starts_with('0')
        || labels.any(|(key, value)| metadata["labels"][key] != value)
        || maker.and_then(|it| it["manager"].as_str()).is_some_and(|it| it.starts_with("kubectl"))
}

pub(crate) fn is_made_by(set: &Sighting, claim: &Sighting) -> bool {
    (&*set.address.kind, &*claim.address.kind) == (STATEFUL_SET, VOLUME_CLAIM)
        && set.address.namespace() == claim.address.namespace()
        && is_named_after(set, set.address.local_name(), claim.address.local_name())
        && !looks_hand_made(set, claim)
}
