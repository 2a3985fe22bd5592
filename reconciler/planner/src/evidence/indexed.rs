//! Something of any type that is only known by the ARN under which an index of tags lists it.

use quittance_ledger::{Address, fact};
use quittance_replay::{Resource, State};

use crate::world::Sighting;

/// Returns the name that stands for every type of the service, which no later reader changes.
pub(crate) fn service_kind(listed: &Sighting) -> Option<String> {
    let service = listed.identity.split(':').nth(2).filter(|_| fact::INDEXED.of(listed))?;
    Some(format!("AWS::{service}"))
}

/// Returns the record of what an index has listed, if there is one under another name or type.
pub(crate) fn record_of<'a>(state: &'a State, listed: &Sighting) -> Option<&'a Resource> {
    if !fact::INDEXED.of(listed) {
        return None;
    }
    let mut here =
        state.resources.iter().rev().filter(|it| it.address.place == listed.address.place);
    here.find(|it| match fact::UNIDENTIFIED.of(it) {
        None => it.identity.as_ref() == Some(&listed.identity),
        Some(_) => match fact::PHYSICAL_ID.of(listed) {
            Some(id) => {
                it.address.name == id && fact::STACK.of(it) == fact::TAGGED_STACK.of(listed)
            }
            None => is_arn_of(&listed.address, &it.address),
        },
    })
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
