//! A write to a shared object is on record, and ends as an exception.
//!
//! Such a record is a claim that is never bound, so the fold itself forbids the object's deletion.

use std::fmt;

use quittance_ledger::{Address, Answer, evidence, fact};
use quittance_replay::{Resource, Standing, Step};

use super::{claims, settling};
use crate::context::{Planner, Progress};
use crate::keep_and_shared::shared::{is_record, is_shared_by_default};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Write {
    Creation,
    Change,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Creation => "created",
            Self::Change => "changed",
        })
    }
}

/// Returns the record under which the step makes this write, and claims one if there is none. All
/// of a step's changes to one object have the same record.
pub(crate) fn record<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    address: &Address,
    write: Write,
) -> Progress<&'a Resource> {
    let word = write.to_string();
    let usable = |record: &&Resource| {
        let listed = record.standing == Standing::Excepted && write == Write::Change;
        (record.step, fact::SHARED.of(record)) == (Some(step.id), Some(&word))
            && (record.standing == Standing::Claimed || listed)
    };
    match p.state.at(address).find(usable) {
        Some(record) => p.idle(record).map(|()| record),
        None => {
            let by_default = is_shared_by_default(address).then(|| fact::SHARED_BY_DEFAULT.set());
            let facts = evidence(by_default.into_iter().chain([fact::SHARED.is(word)]));
            claims::add(p, step, address, &facts, Vec::new())
        }
    }
}

/// Lists the write as an exception if it took effect or may have, and otherwise releases it.
pub(super) fn settle(p: &mut Planner, record: &Resource) -> Progress {
    let (request, write) = (record.request.as_ref(), fact::SHARED.of(record).unwrap_or_default());
    let lost = request.is_some_and(|it| matches!(it.answer, None | Some(Answer::Lost(_))));
    let certainty = match request.is_some_and(|it| it.accepted > 0) {
        true => "",
        false if lost || record.unanswered > 0 => "may have ",
        false => return claims::release(p, record, "nothing was written"),
    };
    let reason = format!("shared: this run {certainty}{write} it, and never deletes it");
    settling::except(p, record, &reason)
}

/// Settles each record at `address` for which a request has been sent.
pub(crate) fn settle_at(p: &mut Planner, address: &Address) -> Progress {
    let sent = |it: &&Resource| it.standing == Standing::Claimed && it.request.is_some();
    let mut records = p.state.at(address).filter(|it| is_record(it)).filter(sent);
    records.try_for_each(|record| p.idle(record).and_then(|()| settle(p, record)))
}
