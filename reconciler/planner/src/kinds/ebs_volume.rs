//! An EBS volume, which `keep_volumes` can keep, and whose price is shown if it survives.

use quittance_ledger::{ResourceId, Tie, fact};
use quittance_replay::{Resource, Standing, State};

use super::aws;
use crate::context::{Freshness, Kind, Planner, Progress, Properties, all, requests, secrets};
use crate::world::{Cause, Query, Sighting, Target};

pub const KIND: &str = "AWS::EC2::Volume";

/// Asks what the volume costs each month. No verdict rests on that, so a failure is an answer too.
#[derive(Debug)]
pub struct ReadPrice(pub Target);

impl Query for ReadPrice {
    type Subject = ResourceId;
    /// An amount with its currency, or a short reason why there is none.
    type Answer = Result<String, String>;

    fn messages(_: &mut Self::Answer) -> Vec<&mut Cause> {
        Vec::new()
    }
}

pub(crate) struct Volume;

impl Kind for Volume {
    fn properties(&self) -> Properties {
        aws::rules_of(KIND).map(Kind::properties).unwrap_or_default()
    }

    /// `keep_volumes` is about what a cluster's storage driver made, and not about a stack's own.
    fn kept_by(&self, state: &State, volume: &Resource) -> Option<&'static str> {
        let of_a_cluster = volume.tie() == Some(Tie::Named);
        (of_a_cluster && state.keepers(volume).any(|step| step.keep_volumes))
            .then_some("keep_volumes")
    }

    fn protection(&self, sighting: &Sighting) -> Option<String> {
        aws::protection(sighting)
    }

    fn final_check(&self, p: &mut Planner) -> Progress {
        let state = p.state;
        let survivors = state.resources.iter().filter(|volume| {
            volume.is(KIND)
                && !matches!(volume.standing, Standing::Absent | Standing::Released)
                && !state.waived_places.contains(&volume.address.place)
        });
        all(survivors.map(|volume| note_price(p, volume)))
    }
}

fn note_price(p: &mut Planner, volume: &Resource) -> Progress {
    if secrets::require_secrets_of(p, volume).is_err() {
        return Ok(());
    }
    let query = |p: &Planner| ReadPrice(requests::target(p, volume));
    let price = match p.observe(volume.id, Freshness::after(p.state.attached), query)? {
        Ok(price) => price.clone(),
        Err(why) => format!("unknown ({why})"),
    };
    p.note(volume, [fact::MONTHLY_PRICE.is(price)])
}
