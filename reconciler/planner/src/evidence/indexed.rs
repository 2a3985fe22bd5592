//! Whether something is there that is only known by the ARN under which an index of tags lists it.
//! The index keeps the dead for hours.

use quittance_ledger::{Address, Proof, fact};

use super::cloud_control::{Resolved, lingers};
use crate::world::{Absence, Fault, Marks, Phase, Presence, Sighting, Target};

/// ARN prefixes of copies, which can carry the tags and the name of the member that they copy.
const COPIES: [&str; 5] = ["snapshot", "cluster-snapshot", "backup", "recovery-point", "image"];

/// The best available check of a listed ARN.
pub enum Check {
    NotAsked,
    /// Its own service says whether it is there.
    Exists(bool),
    /// Its stack reports having deleted it, and no service says otherwise.
    ReportedDeleted,
    Snapshot(Result<Option<Box<Sighting>>, Fault>),
    /// By a row or by Cloud Control.
    Resolved(Result<Option<Resolved>, Fault>),
}

/// Returns what a scan is to report of `listed`, unless the check dismisses it.
pub fn confirm(listed: Sighting, check: Check) -> Option<Sighting> {
    let unconfirmed = Sighting { phase: Phase::Unconfirmed, ..listed.clone() };
    match check {
        Check::Exists(is_there) => is_there.then_some(listed),
        Check::ReportedDeleted => None,
        Check::Snapshot(Ok(snapshot)) => {
            snapshot.map(|it| Sighting { marks: listed.marks, facts: listed.facts, ..*it })
        }
        Check::Resolved(Ok(Some(found))) if lingers(&listed.address.kind) => {
            Some(found.add_to(unconfirmed))
        }
        Check::Resolved(Ok(Some(found))) => Some(found.add_to(listed)),
        Check::Resolved(Ok(None)) => Some(unconfirmed.with([fact::NOT_RESOLVED.set()])),
        Check::NotAsked | Check::Snapshot(Err(_)) | Check::Resolved(Err(_)) => Some(unconfirmed),
    }
}

/// With a mark and a date from its own service it can be the run's. Otherwise it is only reported.
pub fn found_by_its_row(listed: Sighting, found: Resolved) -> Sighting {
    if found.is_marked_and_dated() { found.at(&listed.address) } else { found.add_to(listed) }
}

/// Says what a later look at `target` shows. If it is unconfirmed, the index has the last word.
pub fn presence(target: &Target, check: Check) -> Result<Presence, Fault> {
    let listed = Sighting::new(target.address.clone(), target.id(), None)
        .with(fact::PHYSICAL_ID.of(target).map(|it| fact::PHYSICAL_ID.is(it)));
    Ok(Presence::read(match check {
        Check::Snapshot(snapshot) => snapshot?.map(|_| listed),
        Check::Resolved(found) if fact::RESOLVED.of(target).is_some() => {
            let phase =
                if lingers(&target.address.kind) { Phase::Unconfirmed } else { Phase::Ready };
            found?.map(|_| Sighting { phase, ..listed })
        }
        check => confirm(listed, check),
    }))
}

/// The index was the only ground for naming it, so without its entry no ground is left. `entry` has
/// the marks that the index has for it now.
pub fn by_the_index(target: &Target, unconfirmed: Presence, entry: Option<Marks>) -> Presence {
    match entry.filter(|marks| fact::MARK.of(target).is_none() || marks.show_a_run()) {
        Some(_) => unconfirmed,
        None => Presence::Absent(Absence::noting(
            Proof::Read,
            "the tagging index no longer lists it".into(),
        )),
    }
}

/// Says whether the ARN at `listed`, tagged with the member's logical id, is that member's.
pub fn is_the_member(listed: &Address, member: &Address, physical_id: &str) -> bool {
    let resource = listed.name.splitn(6, ':').nth(5).unwrap_or_default();
    let holds_id =
        resource.contains(physical_id) && !COPIES.iter().any(|it| resource.starts_with(it));
    // The index lists a database cluster a second time, under an id that no event has.
    let is_alias = resource.starts_with("cluster:cluster-") && member.kind.ends_with("::DBCluster");
    is_arn_of(listed, member) || holds_id || is_alias
}

/// Returns the name that stands for every type of the service, which no later row changes.
pub(crate) fn service_kind(listed: &Sighting) -> Option<String> {
    let service = listed.identity.split(':').nth(2).filter(|_| fact::INDEXED.of(listed))?;
    Some(format!("AWS::{service}"))
}

/// Says whether the ARN at `listed` is that of `member`. The type must agree as well as the id,
/// since a snapshot, say, can be named after the member whose tags it has inherited.
pub fn is_arn_of(listed: &Address, member: &Address) -> bool {
    let (arn, id) = (&listed.name, member.name.replace('|', "/"));
    let [_, _, service, _, _, resource] = arn.splitn(6, ':').collect::<Vec<_>>()[..] else {
        return false;
    };
    let before = resource.strip_suffix(&id).and_then(|it| it.strip_suffix(['/', ':']));
    let Some(before) = before else { return *arn == member.name };
    let normalize = |text: &str| text.replace('-', "").to_lowercase();
    let [_, of_service, of_type]: [String; 3] =
        Vec::from_iter(member.kind.split("::").map(normalize)).try_into().unwrap_or_default();
    let (service, word) =
        (normalize(service), normalize(before.rsplit('/').next().unwrap_or(before)));
    let alike = (service.starts_with(&of_service) || of_service.starts_with(&service))
        && of_type.contains(word.trim_end_matches('s'));
    listed.kind == member.kind || alike && !of_type.is_empty() && !before.contains("snapshot")
}
