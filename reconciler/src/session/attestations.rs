//! Waivers, and the recording of any decision by a person that touches no cloud.

use quittance_ledger::{Event, Evidence, Place, PlaceWaiver, Purpose, RunState, Statement, kind};
use quittance_replay::{Resource, State, Status};

use super::Quittance;
use super::attaching::Journal;
use super::writer::{secrets_of, status, unmasked};
use crate::Error;
use crate::executor::Masking;
use crate::runfile::suggest;

/// The person who gives an approval, a waiver or a sign-off.
#[derive(Clone, Debug, Default)]
pub struct Signer {
    /// The name that the ledger and the report show.
    pub name: String,
    /// The ticket for the decision, or empty if there is none.
    pub ticket: String,
}

impl Quittance {
    /// Records who accepts that a resource stays. The waiver is signed if a key is configured.
    pub async fn waive(
        &self,
        run: &str,
        resource: &str,
        reason: &str,
        Signer { name, ticket }: &Signer,
    ) -> Result<Status, Error> {
        self.attest(run, Purpose::Waive, |state| {
            let reason = masked_reason(state, reason)?;
            // A person may give the name as `status` shows it, or as the cloud does.
            let resource = resource_called(state, resource).map(|it| it.id).or_else(|unknown| {
                let state = unmasked(state, &secrets_of(&state.opening));
                resource_called(&state, resource).map(|it| it.id).map_err(|_| unknown)
            })?;
            let signature = self.persons_key().map(|key| {
                key.sign(&Statement::waiver(&state.opening.uid, resource, &reason, name, ticket))
            });
            let signature = signature.transpose()?;
            Ok(vec![Event::Waived {
                resource,
                reason,
                name: name.clone(),
                ticket: ticket.clone(),
                signature,
            }])
        })
        .await
    }

    /// Records who accepts that a region or cluster can no longer be read, with all that the run
    /// has there. A teardown can then take down the rest, and close the run.
    pub async fn waive_place(
        &self,
        run: &str,
        place: &str,
        reason: &str,
        Signer { name, ticket }: &Signer,
    ) -> Result<Status, Error> {
        self.attest(run, Purpose::Waive, |state| {
            let reason = masked_reason(state, reason)?;
            let mut waiver = PlaceWaiver::new(place_called(state, place)?, &reason, name, ticket);
            let statement = Statement::place_waiver(&state.opening.uid, &waiver);
            waiver.signature = self.persons_key().map(|key| key.sign(&statement)).transpose()?;
            Ok(vec![Event::PlaceWaived(waiver.into())])
        })
        .await
    }

    /// Records the events of `make_events` without touching a cloud, and leaves the run as it was.
    pub(super) async fn attest(
        &self,
        run: &str,
        purpose: Purpose,
        make_events: impl FnOnce(&State) -> Result<Vec<Event>, Error>,
    ) -> Result<Status, Error> {
        let state = self.with_run(run, async |lock, state| {
            let events = make_events(&state)?;
            // Only a clerical writer leaves the scans standing that a verdict rests on.
            let had_verdict = state.verdict.is_some() && purpose.is_clerical();
            let resting = state.run_state(false);
            let actor = self.actor(purpose, Evidence::new(), None);
            let masking = Masking::new(&state.opening, secrets_of(&state.opening));
            let mut recorder =
                self.attach(lock, Journal::Existing(state.into()), actor, masking).await?;
            events.into_iter().try_for_each(|event| recorder.append(event))?;
            let resting =
                if resting == RunState::Unresolved { RunState::Interrupted } else { resting };
            recorder.stop(resting, had_verdict)?;
            self.conclude(recorder).await
        });
        Ok(status(&state.await?))
    }
}

fn masked_reason(state: &State, reason: &str) -> Result<String, Error> {
    match reason.trim().is_empty() {
        true => Err(Error::Input("a waiver needs a reason".into())),
        false => Ok(secrets_of(&state.opening).mask(reason)),
    }
}

/// Finds a region or cluster by its name in the run file, or as `status` shows it.
fn place_called(state: &State, wanted: &str) -> Result<Place, Error> {
    let places = state.places();
    let named = places.iter().filter_map(|place| match place {
        Place::Region(name) | Place::Cluster(name) => Some((name.as_str(), place)),
        Place::Host(_) | Place::Ledger => None,
    });
    let found = named.clone().find(|(name, place)| *name == wanted || place.to_string() == wanted);
    found.map(|(_, place)| place.clone()).ok_or_else(|| {
        let choices = suggest(wanted, named.map(|(name, _)| name));
        Error::Input(format!(
            "the run has no region or cluster `{wanted}` left to waive; {choices}"
        ))
    })
}

/// Finds the one unsettled resource with this name, `KIND/name` or identity.
fn resource_called<'a>(state: &'a State, name: &str) -> Result<&'a Resource, Error> {
    let unsettled = state.resources.iter().filter(|resource| !resource.standing.is_settled());
    let qualified = |it: &Resource| format!("{}/{}", it.address.kind, it.address.name);
    match unsettled
        .clone()
        .filter(|resource| resource.names().any(|it| it == name) || qualified(resource) == name)
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only),
        // A command's claim has the name of its processes, and only those can be out of reach.
        [claim, processes] | [processes, claim]
            if claim.is(kind::OPEN_CLAIM) && processes.is(kind::PROCESSES) =>
        {
            Ok(processes)
        }
        [] => Err(Error::Input(format!(
            "nothing unresolved is called `{name}`; {}",
            suggest(name, unsettled.map(|it| it.address.name.as_str()).take(50))
        ))),
        ref several => {
            let names: Vec<_> = several
                .iter()
                .map(|it| it.identity.clone().unwrap_or_else(|| qualified(it)))
                .collect();
            Err(Error::Input(format!(
                "several resources are called `{name}`; name one of {}",
                names.join(", ")
            )))
        }
    }
}
