//! Telling the run's things from strangers', and settling claims that never bound.

use foldhash::HashMap;
use quittance_ledger::{Address, Answer, Event, Origin, Time, kind};
use quittance_replay::{Resource, Standing};

use super::looks::Fresh;
use super::requests::role;
use super::stack::{change_set_prefix, is_bare_placeholder, is_placeholder};
use super::{Halt, Planner, Progress};
use crate::cloud::{Sighting, fact};
use crate::secrets::is_masked;

/// Lookups that few plans need, built on first use.
#[derive(Default)]
pub(super) struct Index<'a> {
    /// What the run owns or once owned.
    pub by_identity: HashMap<&'a str, &'a Resource>,
    pub by_nonce: HashMap<&'a str, &'a Resource>,
    /// Unsettled resources, by each name that they depend on.
    pub by_use: HashMap<&'a str, Vec<&'a Resource>>,
    /// The resources with a secret in their name or identity that this process lacks.
    pub masked: Vec<&'a Resource>,
}

impl<'a> Planner<'a> {
    pub(super) fn index(&self) -> &Index<'a> {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for resource in &self.state.resources {
                let sighted = matches!(resource.origin, Some(Origin::Sighted { .. }));
                let ours = !sighted && resource.standing != Standing::Released;
                let has_secrets = !self.state.opening.secrets.is_empty();
                index
                    .masked
                    .extend((has_secrets && resource.names().any(is_masked)).then_some(resource));
                index
                    .by_identity
                    .extend(resource.identity.as_deref().filter(|_| ours).map(|it| (it, resource)));
                index
                    .by_nonce
                    .extend(resource.claim.as_ref().map(|claim| (claim.nonce.as_str(), resource)));
                for name in resource
                    .fact(fact::USES)
                    .filter(|_| !resource.standing.is_settled())
                    .unwrap_or("")
                    .lines()
                {
                    index.by_use.entry(name).or_default().push(resource);
                }
            }
            index
        })
    }

    /// The one guard: whom the marks on `sighting` name, if that is not this run. Whatever the
    /// ledger says, such a thing is never derived, emptied or deleted.
    pub(super) fn marked_for_another(&self, sighting: &Sighting) -> Option<String> {
        let marks = &sighting.marks;
        // A placeholder shows only the nonce of its claim.
        let our_placeholder =
            is_placeholder(sighting) && self.index().by_nonce.contains_key(&*marks.claim);
        if !marks.run.is_empty() && marks.run != self.state.opening.uid && !our_placeholder {
            return Some(format!("the run {}", marks.run));
        }
        let stack = sighting.fact(fact::TAGGED_STACK)?;
        (!self.index().by_identity.contains_key(stack)).then(|| format!("the stack {stack}"))
    }

    /// Whether `sighting` is what the resource's claim or binding stands for.
    pub(super) fn is_ours(&self, resource: &Resource, sighting: &Sighting) -> bool {
        let nonce = resource.claim.as_ref().map(|claim| claim.nonce.as_str());
        let marked = nonce == Some(&sighting.marks.claim);
        let Some(identity) = &resource.identity else {
            let asked_for = resource.request.is_some() && sighting.address == resource.address;
            return asked_for
                && match sighting.stack() {
                    // Nothing is executed before it is bound, so a built stack is not this claim's.
                    Some(stack) => {
                        let oldest = stack.in_review.iter().flatten().next();
                        oldest.zip(nonce).is_some_and(|((name, _), nonce)| {
                            name.starts_with(&change_set_prefix(nonce))
                        })
                    }
                    None => marked,
                };
        };
        let built_by_us =
            sighting.stack().filter(|_| self.stack_claim(resource).is_some()).is_none_or(|stack| {
                let mut preparations = resource.preparations.iter();
                let ran = |it: &quittance_replay::Preparation| {
                    it.outputs.is_some()
                        || stack.last_change_set.as_ref() == Some(&it.change_set.arn)
                };
                stack.in_review.is_some() || marked || preparations.any(ran)
            });
        *identity == sighting.identity && built_by_us
    }

    /// The exact claim whose change set made the stack, if one did.
    fn stack_claim<'r>(&self, stack: &'r Resource) -> Option<&'r Resource>
    where
        'a: 'r,
    {
        let claim = match stack.origin {
            Some(Origin::Marked { claim }) => self.state.resource(claim),
            _ => stack,
        };
        (claim.claim.is_some() && claim.is(kind::STACK)).then_some(claim)
    }

    /// Records our change sets on a placeholder that has a stranger's too, and says whether it has.
    fn is_shared_placeholder(&mut self, claim: &Resource, sighting: &Sighting) -> Progress<bool> {
        let prefix = change_set_prefix(&self.marks(claim).claim);
        let change_sets =
            sighting.stack().and_then(|stack| stack.in_review.as_deref()).unwrap_or_default();
        let (ours, theirs): (Vec<_>, Vec<_>) =
            change_sets.iter().partition(|(name, _)| name.starts_with(&prefix));
        for (name, arn) in ours.into_iter().filter(|_| !theirs.is_empty()) {
            let address = Address::new(kind::CHANGE_SET, &claim.address.place, name);
            self.found(Origin::Marked { claim: claim.id }, &Sighting::new(address, arn, None))?;
        }
        Ok(!theirs.is_empty())
    }

    pub(super) fn leave_shared_placeholder(
        &mut self,
        stack: &'a Resource,
        sighting: &Sighting,
    ) -> Progress {
        match self.stack_claim(stack) {
            Some(claim) if self.is_shared_placeholder(claim, sighting)? => self.release(
                stack,
                "the placeholder has a stranger's change set on it, and is left alone",
            ),
            _ => Ok(()),
        }
    }

    /// If someone deleted our stack, a late copy of our request can have made a new placeholder, or joined theirs.
    pub(super) fn record_late_placeholder(
        &mut self,
        stack: &'a Resource,
        successor: &Sighting,
    ) -> Progress {
        let suspect = self
            .stack_claim(stack)
            .filter(|_| is_placeholder(successor) && !is_bare_placeholder(successor));
        match suspect {
            Some(claim) if !self.is_shared_placeholder(claim, successor)? => {
                self.found(Origin::Marked { claim: claim.id }, successor)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn resolve_claim(&mut self, claim: &'a Resource) -> Progress {
        if claim.is(kind::OPEN_CLAIM) {
            return self.close_open_claim(claim);
        }
        let Some(request) = &claim.request else { return self.release(claim, "nothing was sent") };
        let quiet = self.quiet_from(claim);
        let fresh = self.current(claim);
        let fresh = if self.now >= quiet { fresh.asked_from(quiet) } else { fresh };
        let sighting = self.presence(claim, fresh)?.sighting();
        if let Some(sighting) = sighting.filter(|sighting| self.is_ours(claim, sighting)) {
            return self.bind(claim, sighting);
        }
        self.pause_until(quiet)?;
        let accepted = request.answer == Some(Answer::Accepted);
        let just_accepted =
            accepted && self.now < claim.deadline + self.state.opening.policy.settle;
        let may_be_hidden = match sighting {
            Some(sighting) if is_bare_placeholder(sighting) => accepted || claim.unanswered > 0,
            _ => just_accepted && sighting.is_none_or(is_placeholder),
        };
        if may_be_hidden {
            return self.watch(claim, "its change set to become visible".into());
        }
        self.await_orphans(claim, quiet)?;
        match sighting {
            Some(sighting) if self.state.known(&claim.address, &sighting.identity).is_some() => {
                self.release(claim, "what has the name is on record by itself")
            }
            Some(sighting) => {
                self.leave_shared_placeholder(claim, sighting)?;
                self.release(claim, "the name is a stranger's")
            }
            None => self.release(claim, "nothing was created"),
        }
    }

    /// Someone may have deleted our object before we saw it. What it made cannot be bound, and so
    /// is never deleted, but the claim stays open until that is gone.
    pub(super) fn await_orphans(&mut self, claim: &Resource, from: Time) -> Progress {
        let accepted = claim.request.as_ref().is_some_and(|request| request.accepted > 0);
        if role(&claim.address).is_none() || claim.unanswered == 0 && !accepted {
            return Ok(());
        }
        let fresh = Fresh::after(claim.touched).asked_from(from);
        let Some(orphan) = self.kin(claim, fresh)?.first() else { return Ok(()) };
        let reason = format!(
            "{} to go: someone deleted its owner, which may have been this run's",
            orphan.sighting.address
        );
        self.watch_kin(claim, reason)
    }

    pub(super) fn release<T>(&mut self, resource: &Resource, reason: &str) -> Progress<T> {
        self.record_on(resource, Event::Released { resource: resource.id, reason: reason.into() })
    }

    /// Records `sighting`, unless it is on record.
    pub(super) fn found(&mut self, origin: Origin, sighting: &Sighting) -> Progress {
        let Sighting { address, identity, created, facts, .. } = sighting;
        if self.state.known(address, identity).is_some()
            || self.state.waived_places.contains(&address.place)
            || self.may_be_masked(sighting)
        {
            return Ok(());
        }
        if !self.added.insert((address.clone(), identity.clone())) {
            return Err(Halt::Pending);
        }
        let (address, identity, created, facts) =
            (address.clone(), identity.clone(), *created, facts.clone());
        self.record(Event::Found { origin, address, identity, created, facts })
    }

    /// Records something that the run will report and never delete.
    pub(super) fn sighted(
        &mut self,
        near: Option<&Resource>,
        sighting: &Sighting,
        why: &str,
    ) -> Progress {
        let origin = Origin::Sighted { step: near.and_then(|resource| resource.step) };
        self.found(origin, &sighting.clone().with_fact(fact::WHY, why))
    }
}
