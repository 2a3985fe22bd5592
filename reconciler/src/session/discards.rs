//! `--discard`: a person's consent that some data may go before the end of its run.

use quittance_ledger::Event;
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::keep_and_shared::discard::is_named;
use quittance_planner::keep_and_shared::shared;
use quittance_planner::world::object::NAMESPACE;
use quittance_planner::world::volumes::claims_of;
use quittance_replay::{Resource, Standing, State, pattern_of};

use super::Quittance;
use super::writer::unmasked;
use crate::Error;
use crate::cloud::ask;
use crate::drivers::Drivers;
use crate::runfile::{check_pattern, suggest};

impl Quittance {
    /// Allows deleting data holders that match `patterns`, such as `PersistentVolumeClaim/data`.
    /// Each run that is then started, revised, resumed or torn down records them.
    pub fn with_discards(self, patterns: Vec<String>) -> Result<Self, Error> {
        let checked = patterns.iter().try_for_each(|pattern| check_pattern(pattern));
        checked.map_err(|why| Error::Input(format!("--discard: {why}")))?;
        Ok(Self { discards: patterns, ..self })
    }

    /// Returns the event that records the discards, if there are any.
    pub(super) async fn discard_event(
        &self,
        state: &State,
        drivers: &Drivers,
    ) -> Result<Option<Event>, Error> {
        let patterns = self.discards_for(state, drivers).await?;
        Ok((!patterns.is_empty()).then_some(Event::Discarded { patterns }))
    }

    /// Returns the patterns with the names that the cloud knows. One that spells out a name which
    /// the run has never had is refused, since its author believes that something will go.
    pub(super) async fn discards_for(
        &self,
        state: &State,
        drivers: &Drivers,
    ) -> Result<Vec<String>, Error> {
        let mut patterns = Vec::new();
        if self.discards.is_empty() {
            return Ok(patterns);
        }
        let plain = unmasked(state, &drivers.secrets);
        for given in &self.discards {
            let as_shown = state.resources.iter().find(|it| pattern_of(&it.address) == *given);
            let pattern =
                as_shown.map_or(given.clone(), |it| pattern_of(&plain.resource(it.id).address));
            let is_exact = pattern.contains('/') && !pattern.contains(['*', '?']);
            if is_exact && !matches_any_resource(&pattern, &plain, drivers).await {
                let spared = state.resources.iter().filter(|it| it.spared);
                let spared = Vec::from_iter(spared.map(|it| pattern_of(&it.address)));
                let advice = match spared.is_empty() {
                    true => "`quittance status` lists what it has".into(),
                    false => suggest(given, spared.iter().map(String::as_str)),
                };
                let run = &state.opening.run;
                let why = format!("--discard: run {run} has nothing called `{given}`; {advice}");
                return Err(Error::Input(drivers.secrets.mask_name(&why)));
            }
            patterns.push(pattern);
        }
        Ok(patterns)
    }
}

async fn matches_any_resource(pattern: &str, state: &State, drivers: &Drivers) -> bool {
    let is_match =
        |it: &Resource| is_named(pattern, &it.address, it) || names_a_claim_of(pattern, it);
    if state.resources.iter().any(is_match) {
        return true;
    }
    let namespaces =
        state.resources.iter().filter(|it| it.is(NAMESPACE) && it.standing == Standing::Owned);
    let listings = ask(drivers, namespaces.map(|it| ListContents(it.address.clone())).collect());
    // What cannot be listed may hold it, and the command itself will report that fault.
    listings.await.iter().any(|listing| match listing {
        Ok(contents) => contents.sightings.iter().any(|it| shared::matches(pattern, &it.address)),
        Err(_) => true,
    })
}

/// A StatefulSet's claims are only recorded when it is due to go.
fn names_a_claim_of(pattern: &str, set: &Resource) -> bool {
    let ordinal = pattern.rsplit('-').next().unwrap_or_default();
    claims_of(set, ordinal).iter().any(|claim| shared::matches(pattern, claim))
}
