//! What a verdict did not see, in sentences for the status and the report.

use quittance_ledger::{Proof, Scan};

use crate::State;

/// Says what `scan` had no means to read, if anything.
pub fn blind_spots(scan: &Scan) -> Option<String> {
    let kinds = scan.blind_spots.join(", ");
    (!kinds.is_empty()).then(|| match kinds.starts_with("AWS::") {
        true => format!("the build that ran could not read these types directly: {kinds}"),
        false => format!("these could not be searched for dependants: {kinds}"),
    })
}

/// Describes the places that were waived and the events that were lost.
pub fn gaps_in_the_record(state: &State) -> Vec<String> {
    let waived = state.waived_places.iter().map(|place| format!("{place}, which was waived"));
    let lost = state.lost_events.then(|| {
        let run = state.salvaged.first().map_or(&state.opening.run, |salvage| &salvage.run);
        format!("what the lost events of run {run} made, if it carries none of the run's marks")
    });
    let rescoped = state.salvaged.iter().filter(|salvage| salvage.copied == 0).map(|salvage| {
        format!(
            "any other region or cluster that run {} had, since its own record of them may be lost",
            salvage.run
        )
    });
    waived.chain(lost).chain(rescoped).collect()
}

/// Lists every limit of the verdict that is particular to this run.
pub fn not_seen(state: &State) -> Vec<String> {
    let mut limits = gaps_in_the_record(state);
    let scans = state.scans.iter().map(|(_, scan)| scan);
    limits.extend(
        scans.filter_map(|scan| Some(format!("in {}, {}", scan.place, blind_spots(scan)?))),
    );
    let types = types_taken_on_trust(state).join(", ");
    if !types.is_empty() {
        limits.push(format!("{types}, whose absence rests on CloudFormation's word alone"));
    }
    limits
}

/// Lists the types whose absence rests on CloudFormation's own event.
pub fn types_taken_on_trust(state: &State) -> Vec<&str> {
    let on_trust =
        state.resources.iter().filter(|it| matches!(it.absence, Some((Proof::StackEvent, _))));
    let mut types: Vec<_> = on_trust.map(|resource| resource.address.kind.as_str()).collect();
    types.sort_unstable();
    types.dedup();
    types
}
