//! The one set of rules for the AWS types, over what the catalog says of each.

use quittance_catalog::Traits;
use quittance_ledger::Tie;

use crate::context::{Kind, Meaning, Namesakes, Properties};
use crate::world::aws::{Detail, Interface};
use crate::world::{Relation, Relative, Sighting};

pub(super) fn rules_of(kind: &str) -> Option<&'static dyn Kind> {
    quittance_catalog::traits(kind).map(|traits| traits as _)
}

pub(super) fn protection(sighting: &Sighting) -> Option<String> {
    match sighting.detail()? {
        Detail { has_deletion_protection: true, .. } => {
            Some("it has deletion protection; turn that off".into())
        }
        Detail { interface: Some(it), .. } if it.managed || it.attached => {
            Some("it is attached, or managed by a service".into())
        }
        Detail { in_use, .. } => in_use.clone(),
    }
}

impl Kind for Traits {
    fn properties(&self) -> Properties {
        let namesakes = match (self.owns_namesakes, self.log_groups.is_empty()) {
            (true, _) => Namesakes::Owned,
            (false, false) => Namesakes::OwnedWithPurge,
            (false, true) => Namesakes::Reported,
        };
        Properties {
            namesakes,
            is_made_on_demand: self.is_made_on_demand,
            has_snapshots: self.has_snapshots,
            can_be_restored: self.can_be_restored,
            holds_data: self.holds_data,
            has_links: self.has_links,
            waits_while_busy: self.can_be_busy,
            ..Properties::default()
        }
    }

    fn meaning(&self, relative: &Relative) -> Meaning {
        match (relative.relation, relative.sighting.detail::<Detail>().and_then(|it| it.interface))
        {
            (_, Some(Interface { managed: true, .. })) => Meaning::Wait,
            // It goes the way of its instance.
            (_, Some(Interface { attached: true, .. })) => Meaning::Ignore,
            // Being in our group does not make an interface ours, as being in our network does.
            (Relation::Inside, Some(_)) if self.owns_detached_interfaces => {
                Meaning::Own(Tie::Inside)
            }
            (Relation::ProvisionedFor, _) if self.owns_namesakes => Meaning::Own(Tie::Dependant),
            _ => Meaning::usual(self.properties().namesakes, relative),
        }
    }

    fn protection(&self, sighting: &Sighting) -> Option<String> {
        protection(sighting)
    }
}
