//! A run's approvals, waivers, exceptions and sign-offs, under the policy's names.

use quittance_ledger::{PublicKey, Time};
use serde::Serialize;

use super::policy::{Policy, Role};
use crate::{Standing, State};

#[derive(Serialize)]
pub struct Decision {
    pub run: String,
    pub kind: &'static str,
    pub time: Time,
    /// The step, resource or place.
    pub of: String,
    /// The policy's name for the key.
    pub who: Option<String>,
    pub key: Option<PublicKey>,
    /// As typed by the person, so it proves nothing.
    pub given_name: String,
    pub ticket: String,
    pub reason: String,
    /// Why the policy does not count it.
    pub fault: Option<String>,
}

pub fn all(state: &State, policy: &Policy) -> Vec<Decision> {
    let unsigned = |kind, time, of: String, reason: &str| Decision {
        run: state.opening.run.clone(),
        kind,
        time,
        of,
        who: None,
        key: None,
        given_name: String::new(),
        ticket: String::new(),
        reason: reason.into(),
        fault: None,
    };
    let made_by =
        |decision: Decision, role, key: Option<&PublicKey>, name: &str, ticket: &str| Decision {
            who: key.and_then(|key| policy.name_of(key)).map(String::from),
            key: key.cloned(),
            given_name: name.into(),
            ticket: ticket.into(),
            fault: match key {
                Some(key) => {
                    policy.objection(key, role, decision.time).map(|why| format!("signed by {why}"))
                }
                None => Some("unsigned".into()),
            },
            ..decision
        };
    let approvals = state.approvals_by_step().map(|(step, approval)| {
        let decision =
            unsigned("approval", approval.at, format!("step {}", state.step(step).spec.id), "");
        made_by(decision, Role::Approve, Some(&approval.key), &approval.name, &approval.ticket)
    });
    let waivers = state.waivers.iter().map(|waiver| {
        let decision = unsigned("waiver", waiver.at, waiver.of.clone(), &waiver.reason);
        made_by(decision, Role::Waive, waiver.key.as_ref(), &waiver.name, &waiver.ticket)
    });
    let sign_offs = state.sign_offs.iter().map(|sign_off| {
        let remark = if state.has_looked_since(sign_off.stamp.seq) {
            "superseded by a later look"
        } else {
            ""
        };
        let decision = unsigned("sign-off", sign_off.stamp.at, "the run".into(), remark);
        made_by(decision, Role::Signoff, Some(&sign_off.key), &sign_off.name, &sign_off.ticket)
    });
    let exceptions =
        state.resources.iter().filter(|it| it.standing == Standing::Excepted).map(|resource| {
            let (time, reason) =
                (resource.settled.unwrap_or(resource.recorded).at, resource.reason.as_deref());
            unsigned("exception", time, resource.address.to_string(), reason.unwrap_or_default())
        });
    let mut all = Vec::from_iter(approvals.chain(waivers).chain(exceptions).chain(sign_offs));
    all.sort_by_key(|decision| decision.time);
    all
}

/// Returns the faults in people's decisions, or `None` if no person decided anything.
pub fn faults(decisions: &[Decision]) -> Option<Vec<String>> {
    decisions.iter().find(|it| it.key.is_some() || it.fault.is_some())?;
    let fault =
        |it: &Decision| Some(format!("the {} of {} is {}", it.kind, it.of, it.fault.as_ref()?));
    Some(decisions.iter().filter_map(fault).collect())
}
