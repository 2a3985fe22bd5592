//! Scans: what each covers, and what the things that it finds mean for the run.

use std::collections::BTreeSet;

use quittance_ledger::{Address, Event, Origin, Place, Time, kind};
use quittance_replay::{Resource, Standing, State};
use wildmatch::WildMatch;

use super::command::BEFORE;
use super::kin::CLOCK_SLACK;
use super::looks::{Fresh, finding};
use super::progress::all;
use super::teardown::is_sighted;
use super::{Halt, Planner, Progress, Topic};
use crate::cloud::{
    Class, Fault, Inventory, Phase, Question, Select, Sighting, Survey, fact, name_token,
};

/// A scan covers what the run claimed or declared, so that a narrow role can finish it.
fn survey_of(state: &State, place: &Place) -> Survey {
    let (scope, policy) = (&state.opening.scope, &state.opening.policy);
    let (declared, exclusive) = match place {
        Place::Region(_) => scope.aws.as_ref().map(|aws| (&aws.kinds[..], aws.exclusive)),
        Place::Cluster(name) => scope.clusters.get(name).map(|cluster| (&cluster.kinds[..], false)),
        Place::Host(_) | Place::Ledger => None,
    }
    .unwrap_or_default();
    let mut kinds = BTreeSet::new();
    let mut open = policy.account_wide || exclusive;
    for resource in state.resources.iter().filter(|resource| resource.claim.is_some()) {
        let address = &resource.address;
        if address.place == *place {
            kinds.insert((address.kind.as_str(), address.namespace()));
        }
        match address.kind.as_str() {
            kind::OPEN_CLAIM => open = true,
            kind::QUEUE_RECORD if matches!(place, Place::Cluster(_)) && is_open(resource) => {
                kinds.insert(("Job.batch", None));
            }
            _ => {}
        }
    }
    if exclusive {
        kinds.insert((kind::STACK, None));
    }
    kinds.extend(declared.iter().map(|kind| (kind.as_str(), None)));
    // A lost event may have claimed anything.
    let everything = open && declared.is_empty() || state.lost_events;
    let kinds =
        kinds.into_iter().map(|(kind, namespace)| (kind.to_owned(), namespace.map(String::from)));
    let select = match (exclusive, policy.account_wide) {
        (true, false) => Select::Everything,
        (_, true) => Select::AnyRun,
        _ => Select::Run(state.opening.uid.clone()),
    };
    Survey { place: place.clone(), kinds: (!everything).then(|| kinds.collect()), select }
}

fn is_open(resource: &Resource) -> bool {
    resource.claim.as_ref().is_some_and(|claim| !claim.open_since.is_empty())
}

/// How the baseline of an exclusive account names a resource.
pub(crate) fn baseline_key(sighting: &Sighting) -> String {
    format!("{} {}", sighting.address.kind, sighting.identity)
}

impl<'a> Planner<'a> {
    /// What a scan could not list. An API group that the run itself registered goes with the run.
    pub(super) fn unlisted(&self, place: &Place, inventory: &Inventory) -> Vec<String> {
        inventory.unlisted(|version| {
            let (group, version) = version.split_once('/').unwrap_or_default();
            let name = format!("{version}.{group}");
            let service = Address::new("APIService.apiregistration.k8s.io", place, name);
            self.state.at(&service).any(|it| it.identity.is_some() && !is_sighted(it))
        })
    }

    pub(super) fn survey(&mut self, place: &Place, fresh: Fresh) -> Progress<&'a Inventory> {
        self.require_secrets_in(place)?;
        let question = |it: &Self| Question::Survey(survey_of(it.state, place));
        Ok(finding!(self.look(Topic::Survey(place.clone()), fresh, question), Survey))
    }

    /// Binds whatever carries the mark of an open claim, anywhere in the scope.
    pub(super) fn sweep(&mut self, fresh: Fresh) -> Progress {
        all(self.state.places().iter().map(|place| match self.survey(place, fresh) {
            Ok(inventory) => {
                all(inventory
                    .sightings
                    .iter()
                    .map(|sighting| self.account_for(sighting).map(drop)))?;
                Inventory::failure(&self.unlisted(place, inventory)).map_or(Ok(()), |gaps| {
                    Err(Halt::Blind(Fault::new(Class::Unavailable, gaps, "")))
                })
            }
            Err(Halt::Blind(_)) if self.cluster_is_gone(place)? => Ok(()),
            Err(halt) => Err(halt),
        }))
    }

    /// Takes in a scan for a verdict, and counts what concerns the run and is still there.
    pub(super) fn absorb(&mut self, inventory: &'a Inventory) -> Progress<u64> {
        let mut found = 0;
        all(inventory.sightings.iter().filter(|it| it.phase != Phase::Ended).map(|sighting| {
            if let Some(known) = self.account_for(sighting)? {
                found += u64::from(!known.standing.is_settled());
                let back =
                    known.standing == Standing::Absent && sighting.phase != Phase::Unconfirmed;
                return if back { self.contradicted(known) } else { Ok(()) };
            }
            let within =
                sighting.owners.iter().map(String::as_str).chain(sighting.fact(fact::TAGGED_STACK));
            let mut within = within.filter_map(|identity| self.index().by_identity.get(identity));
            let accounted_with_owner = within.any(|owner| owner.standing != Standing::Absent);
            match self
                .why_residue(sighting)
                .filter(|_| !accounted_with_owner && sighting.phase != Phase::Doomed)
            {
                Some(why) => self.sighted(None, sighting, &why),
                None => Ok(()),
            }
        }))?;
        Ok(found)
    }

    /// The record of `sighting`. If a claim or an owner explains it and there is none, makes one.
    fn account_for(&mut self, sighting: &Sighting) -> Progress<Option<&'a Resource>> {
        let unfenced = |it: &&Resource| {
            it.fact(fact::UNFENCED).is_some()
                && it.fact(fact::STACK) == sighting.fact(fact::TAGGED_STACK)
        };
        let known = self.state.known(&sighting.address, &sighting.identity);
        if let Some(known) = known.or_else(|| self.state.at(&sighting.address).find(unfenced)) {
            return Ok(Some(known));
        }
        let index = self.index();
        let owner = sighting
            .owners
            .first()
            .and_then(|owner| index.by_identity.get(owner.as_str()))
            .copied();
        if let Some(owner) =
            owner.filter(|it| self.foreign_owner(sighting).is_none() && !it.is(kind::STACK))
        {
            return self.record_dependant(owner, sighting).map(|()| None);
        }
        let claim = index.by_nonce.get(sighting.marks.claim.as_str()).copied();
        let Some(claim) = claim.filter(|_| sighting.marks.run == self.state.opening.uid) else {
            return Ok(None);
        };
        if claim.identity.is_none() && self.is_ours(claim, sighting) {
            return self.idle(claim).and_then(|()| self.bind(claim, sighting));
        }
        // What has a stack or an owner goes by their rules, whatever marks it inherited.
        let handed_down =
            sighting.fact(fact::TAGGED_STACK).is_some() || !sighting.owners.is_empty();
        let created = sighting.created.or_else(|| dated_by_baseline(claim, sighting));
        let covered =
            claim.claim.as_ref().is_some_and(|it| it.covers(&sighting.address.place, created));
        if covered
            && !handed_down
            && sighting.phase != Phase::Unconfirmed
            && !self.is_copy(claim, sighting)
        {
            self.found(
                Origin::Marked { claim: claim.id },
                &Sighting { created, ..sighting.clone() },
            )?;
        }
        Ok(None)
    }

    /// Whether a marked thing came too late to be the work of the claim's holder.
    fn is_copy(&self, claim: &Resource, sighting: &Sighting) -> bool {
        let mut opened = claim.claim.iter().flat_map(|it| &it.open_since);
        let opened =
            opened.find(|(place, _)| *place == sighting.address.place && *place != Place::Ledger);
        let (Some((_, opened)), Some(step)) =
            (opened, claim.step.map(|step| self.state.step(step)))
        else {
            return false;
        };
        let settle = self.state.opening.policy.settle;
        // By the server's clock, which was read when the claim was made.
        let later_than = |ours: Time| {
            sighting
                .created
                .map(|it| it > *opened + ours.since(claim.recorded.at) + settle + CLOCK_SLACK)
        };
        let replaces = self
            .state
            .at(&sighting.address)
            .any(|it| it.origin == Some(Origin::Marked { claim: claim.id }));
        let after_the_step =
            step.finish.as_ref().is_some_and(|finish| later_than(finish.stamp.at).unwrap_or(true));
        // The holder is done once its processes are gone and its step is being taken down, however
        // long that then takes. A queue's worker is waited for, so it may go on until the claim ends.
        let mut processes = self.state.resources_of(step).filter(|it| it.is(kind::PROCESSES));
        let dismantled = step.dismantled_since.filter(|_| claim.is(kind::OPEN_CLAIM));
        let done = dismantled
            .and_then(|since| processes.try_fold(since, |last, it| Some(last.max(it.settled?))));
        let after_teardown =
            done.into_iter().chain(claim.settled).min().is_some_and(|closed| {
                later_than(closed.at).unwrap_or(closed < self.state.attached)
            });
        after_teardown || replaces && after_the_step
    }

    /// A scan lists what a direct read found absent. It is read again once, and then the scan gets
    /// `settle` to catch up before it counts as unfinished.
    fn contradicted(&mut self, known: &Resource) -> Progress {
        if known.reappeared < self.state.attached {
            return self.record_on(known, Event::Reappeared { resource: known.id });
        }
        let (place, absent) = (&known.address.place, known.settled.unwrap_or_default().at);
        let doubt =
            format!("{} to leave the scan, since a direct read finds it absent", known.address);
        if self.now < absent + self.state.opening.policy.settle {
            let question = |it: &Self| Question::Survey(survey_of(it.state, place));
            return self.poll(Topic::Survey(place.clone()), absent, question, doubt);
        }
        self.doubts.insert(place.clone(), format!("time ran out waiting for {doubt}"));
        Ok(())
    }

    fn why_residue(&self, sighting: &Sighting) -> Option<String> {
        let opening = &self.state.opening;
        let doubt = match sighting.phase {
            Phase::Unconfirmed => {
                "; only the tagging index lists it, so check it yourself and `waive` it"
            }
            _ => "",
        };
        if sighting.marks.run == opening.uid {
            return Some(format!(
                "it carries the run's mark, but no claim explains it: a copy, or older than the claim{doubt}"
            ));
        }
        if opening.policy.account_wide {
            return Some(format!("it carries the mark of the run {}{doubt}", sighting.marks.run));
        }
        let aws = opening.scope.aws.as_ref().filter(|aws| aws.exclusive)?;
        let names = [&sighting.address.name, &sighting.address.kind, &sighting.identity]
            .map(String::as_str);
        let names = names.into_iter().chain(sighting.fact(fact::ARN));
        let ignored = aws
            .ignore
            .iter()
            .any(|pattern| names.clone().any(|name| WildMatch::new(pattern).matches(name)));
        let new = !ignored && !self.state.baseline.contains(&baseline_key(sighting));
        new.then(|| {
            format!("it is new in an exclusive account; list it in `ignore` if it may stay{doubt}")
        })
    }
}

/// Something with no creation time is younger than a claim if its name was not there then.
fn dated_by_baseline(claim: &Resource, sighting: &Sighting) -> Option<Time> {
    let address = &sighting.address;
    let before = claim.fact(&format!("{BEFORE}/{}/{}", address.place, address.kind))?;
    let since =
        claim.claim.as_ref()?.open_since.iter().find(|(place, _)| *place == address.place)?;
    before.split(' ').all(|token| token != name_token(&address.name)).then_some(since.1)
}
