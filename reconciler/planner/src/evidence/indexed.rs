//! Something of any type that is only known by the ARN under which an index of tags lists it.

use quittance_ledger::{Address, fact};

use crate::world::Sighting;

/// Returns the name that stands for every type of the service, which no later reader changes.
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
    let plain = |text: &str| text.replace('-', "").to_lowercase();
    let [_, of_service, of_type]: [String; 3] =
        Vec::from_iter(member.kind.split("::").map(plain)).try_into().unwrap_or_default();
    let (service, word) = (plain(service), plain(before.rsplit('/').next().unwrap_or(before)));
    let alike = (service.starts_with(&of_service) || of_service.starts_with(&service))
        && of_type.contains(word.trim_end_matches('s'));
    listed.kind == member.kind || alike && !of_type.is_empty() && !before.contains("snapshot")
}
