//! What the guard before each deletion would decide, for the dry runs.

use std::sync::Arc;

use quittance_ledger::{Address, ResourceId, Time};
use quittance_planner::data::Obstacle;
use quittance_planner::preview::{self, Action, Forecast};
use quittance_planner::world::volumes::CLAIM_TEMPLATES;
use quittance_planner::{Goal, Observations, Situation};
use quittance_replay::{Standing, State};

use crate::Error;
use crate::drivers::Drivers;
use crate::executor::consult;

pub(super) struct Fates {
    /// What becomes of each resource, in the order of their ids.
    pub actions: Vec<Action>,
    /// The holders of data that would go with these containers.
    pub contents: Vec<(ResourceId, Address)>,
    /// Why something would stay, and which volume claims go with their StatefulSet.
    pub notes: Vec<String>,
}

/// Foretells the fates in `state`, in which what is to go has been marked so.
pub(super) async fn foretell(
    drivers: Arc<Drivers>,
    mut state: State,
    mut observations: Observations,
) -> Result<Fates, Error> {
    let (kinds, busy, goal) =
        (&quittance_planner::kinds::built_in(), &Default::default(), Goal::Teardown);
    let mut whole = Forecast::default();
    // What stays keeps what it needs, so the guard is asked again until nothing more stays.
    loop {
        let (state_now, known) = (&state, whole.obstacles.len());
        let forecast =
            consult(drivers.clone(), &mut observations, state.head.seq, |observations, now| {
                preview::forecast(Situation {
                    state: state_now,
                    observations,
                    kinds,
                    busy,
                    goal,
                    now,
                })
            })
            .await?;
        whole.contents = forecast.contents;
        let is_torn_down = state.is_torn_down();
        for (id, obstacle) in forecast.obstacles {
            let resource = &mut state.resources[id.0 as usize];
            match obstacle {
                _ if !is_torn_down => resource.spared = true,
                Obstacle::Foreign(_) => {}
                _ => resource.standing = Standing::Excepted,
            }
            whole.obstacles.entry(id).or_insert(obstacle);
        }
        if whole.obstacles.len() == known {
            break;
        }
    }
    let (state, observations) = (&state, &observations);
    let actions = preview::fates(
        Situation { state, observations, kinds, busy, goal, now: Time::now() },
        &whole,
    );
    let mut notes = Vec::from_iter(whole.obstacles.iter().map(|(id, obstacle)| {
        let (Obstacle::Promise(why) | Obstacle::Foreign(why) | Obstacle::Data(why)) = obstacle;
        format!("{} would stay: {why}", state.resource(*id).address)
    }));
    let deleted = state.resources.iter().filter(|it| {
        state.is_to_go(it)
            && !it.standing.is_settled()
            && actions[it.id.0 as usize] == Action::Delete
    });
    for set in deleted {
        let (owner, is_pruned) = (&set.address, state.lineage(set).any(|it| it.dropped));
        let fate = match is_pruned && !state.is_torn_down() {
            true => "would stay until the run ends, unless they are discarded",
            false => "would be deleted after it, with their data",
        };
        notes.extend(CLAIM_TEMPLATES.of(set).map(|template| {
            format!(
                "the volume claims {template}-{}-N that {owner} has made {fate}",
                owner.local_name()
            )
        }));
    }
    let notes = notes.iter().map(|note| drivers.secrets.mask_name(note)).collect();
    Ok(Fates { actions, contents: whole.contents, notes })
}
