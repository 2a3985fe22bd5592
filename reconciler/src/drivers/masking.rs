//! All that drivers return passes through here, so no driver has to think of secrets.

use quittance_ledger::Evidence;

use crate::cloud::{Cause, Detail, Fault, Finding, Presence, Receipt, Sighting, fact};
use crate::secrets::Secrets;

/// A server's message can be of any length, and an event cannot.
const MAX_MESSAGE_CHARS: usize = 4000;

pub fn finding(secrets: &Secrets, result: &mut Result<Finding, Fault>) {
    match result {
        Err(fault) => cause(secrets, &mut fault.cause),
        Ok(Finding::Presence(found)) => presence(secrets, found),
        Ok(Finding::Kin(kin)) => {
            kin.iter_mut().for_each(|relative| sighting(secrets, &mut relative.sighting))
        }
        Ok(Finding::Survey(inventory)) => {
            inventory.sightings.iter_mut().for_each(|it| sighting(secrets, it))
        }
        Ok(Finding::ChangeSet(found)) => {
            found.0.iter_mut().for_each(|view| cause(secrets, &mut view.reason));
            presence(secrets, &mut found.1);
        }
        Ok(Finding::Diagnosis(diagnosis)) => cause(secrets, diagnosis),
        // Assessments are masked before they are shortened. The rest holds nothing from outside.
        Ok(
            Finding::Readback(_)
            | Finding::Contact(_)
            | Finding::Pin(_)
            | Finding::Work(_)
            | Finding::Fingerprint(_),
        ) => {}
    }
}

pub fn receipt(secrets: &Secrets, result: &mut Result<Receipt, Fault>) {
    match result {
        Err(fault) => cause(secrets, &mut fault.cause),
        Ok(receipt) => {
            let outputs = std::mem::take(&mut receipt.evidence).into_iter();
            let masked = |(name, value): (String, String)| match name.strip_prefix(fact::OUTPUT) {
                Some(output) => {
                    (format!("{}{}", fact::OUTPUT, secrets.mask_name(output)), secrets.mask(&value))
                }
                None => (name, value),
            };
            receipt.evidence = outputs.map(masked).collect();
            receipt.made.iter_mut().for_each(|made| sighting(secrets, made));
        }
    }
}

fn cause(secrets: &Secrets, cause: &mut Cause) {
    secrets.mask_cause(cause);
    if let Some((end, _)) = cause.message.char_indices().nth(MAX_MESSAGE_CHARS) {
        cause.message.truncate(end);
    }
}

fn presence(secrets: &Secrets, presence: &mut Presence) {
    if let Presence::Present(found) = presence {
        sighting(secrets, found);
    }
}

fn sighting(secrets: &Secrets, sighting: &mut Sighting) {
    cause(secrets, &mut sighting.note);
    // A template can put a secret in a name. Such a thing can be reported, but not addressed.
    if secrets.within(&sighting.address.name) {
        sighting.address.name = secrets.mask_name(&sighting.address.name);
        sighting.identity = secrets.mask_name(&sighting.identity);
        sighting.facts.insert(fact::UNFENCED.into(), "its name holds a secret".into());
    }
    mask_values(&mut sighting.facts, |value| secrets.mask_name(value));
    match &mut sighting.detail {
        Detail::Stack(stack) => mask_values(&mut stack.outputs, |value| secrets.mask(value)),
        Detail::Record(record) => record.status = secrets.mask_name(&record.status),
        Detail::None => {}
    }
}

fn mask_values(values: &mut Evidence, mask: impl Fn(&str) -> String) {
    values.values_mut().for_each(|value| *value = mask(value));
}
