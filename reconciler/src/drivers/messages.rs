//! Masks and shortens the free text that drivers return. No decision rests on that text.
//!
//! Names, facts and outputs pass as they are, and are masked when they are recorded.

use crate::cloud::{Cause, Fault, Finding, Presence, Receipt, fact};
use crate::secrets::Secrets;

/// A server's message can be of any length, and an event cannot.
const MAX_MESSAGE_CHARS: usize = 4000;

pub fn finding(secrets: &Secrets, result: &mut Result<Finding, Fault>) {
    match result {
        Err(fault) => cause(secrets, &mut fault.cause),
        Ok(Finding::Presence(found)) => presence(secrets, found),
        Ok(Finding::Kin(kin)) => {
            kin.iter_mut().for_each(|it| cause(secrets, &mut it.sighting.note))
        }
        Ok(Finding::Survey(inventory)) => {
            inventory.sightings.iter_mut().for_each(|it| cause(secrets, &mut it.note))
        }
        Ok(Finding::ChangeSet(found)) => {
            found.0.iter_mut().for_each(|view| cause(secrets, &mut view.reason));
            presence(secrets, &mut found.1);
        }
        Ok(Finding::Diagnosis(diagnosis)) => cause(secrets, diagnosis),
        // Assessments are masked before they are shortened. The rest holds no free text.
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
            if let Some(text) = receipt.evidence.get_mut(fact::WARNING) {
                let mut warning = Cause::new("", std::mem::take(text));
                cause(secrets, &mut warning);
                *text = warning.message;
            }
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
    let ending = match presence {
        Presence::Present(found) => {
            cause(secrets, &mut found.note);
            &mut found.ending
        }
        Presence::Absent(absence) => &mut absence.ending,
    };
    if let Some(Err(failure)) = ending {
        cause(secrets, failure);
    }
}
