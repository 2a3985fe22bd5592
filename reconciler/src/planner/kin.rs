//! Derivation: recording what an owned thing holds or caused, and clearing what is in its way.

use std::time::Duration;

use quittance_ledger::{Address, Origin, Tie};
use quittance_replay::{Resource, Standing};

use super::looks::Fresh;
use super::members::spare;
use super::progress::all;
use super::{Halt, Planner, Progress, Topic};
use crate::cloud::{Bond, Question, Relative, Request, Sighting, fact};

/// Servers that count whole seconds, or stamp a resource a moment after they report it.
pub(super) const CLOCK_SLACK: Duration = Duration::from_secs(1);

impl<'a> Planner<'a> {
    pub(super) fn record_kin(
        &mut self,
        parent: &'a Resource,
        fresh: Fresh,
    ) -> Progress<&'a [Relative]> {
        let kin = self.kin(parent, fresh)?;
        let succeeded = kin.iter().any(|relative| relative.bond == Bond::Successor);
        all(kin.iter().map(|Relative { bond, sighting }| {
            let derived = |tie| Origin::Derived { parent: parent.id, tie };
            match bond {
                Bond::Tied(Tie::Member) => self.record_member(parent, sighting),
                Bond::Tied(Tie::Named) => self.record_namesake(parent, sighting, succeeded),
                Bond::Tied(Tie::Dependant) => self.record_dependant(parent, sighting),
                Bond::Tied(Tie::Inside) | Bond::Occupant
                    if self.marked_for_another(sighting).is_some() =>
                {
                    Ok(())
                }
                Bond::Tied(tie) => self.found(derived(*tie), sighting),
                Bond::Occupant if sighting.marks.run == self.state.opening.uid => {
                    self.found(derived(Tie::Inside), sighting)
                }
                Bond::Survivor => {
                    self.sighted(Some(parent), sighting, &format!("it outlives {}", parent.address))
                }
                Bond::Successor => self.record_late_placeholder(parent, sighting),
                Bond::Occupant | Bond::User | Bond::Guest => Ok(()),
            }
        }))?;
        Ok(kin)
    }

    pub(super) fn foreign_owner<'s>(&self, sighting: &'s Sighting) -> Option<&'s String> {
        sighting.owners.iter().find(|owner| !self.index().by_identity.contains_key(owner.as_str()))
    }

    /// What is derived by name is ours only if it dates from the parent's lifetime plus `settle`.
    fn record_namesake(
        &mut self,
        parent: &'a Resource,
        sighting: &Sighting,
        succeeded: bool,
    ) -> Progress {
        let Some((_, ended)) = parent.absence else { return Ok(()) };
        if let Some(known) = self.state.known(&sighting.address, &sighting.identity) {
            let given_up =
                succeeded && known.standing == Standing::Owned && known.tie() == Some(Tie::Named);
            return if given_up {
                self.release(known, "a successor of its parent uses it")
            } else {
                Ok(())
            };
        }
        match sighting.created.zip(parent.created) {
            _ if succeeded || self.marked_for_another(sighting).is_some() => Ok(()),
            _ if sighting.fact(fact::TAGGED_STACK).is_some() => Ok(()),
            Some((created, born)) if !created.no_earlier_than(born) => Ok(()),
            Some((created, _))
                if created <= ended + self.state.opening.policy.settle + CLOCK_SLACK =>
            {
                self.found(Origin::Derived { parent: parent.id, tie: Tie::Named }, sighting)
            }
            Some(_) => self.sighted(
                Some(parent),
                sighting,
                &format!("it was created after {} had gone", parent.address),
            ),
            None => self.sighted(
                Some(parent),
                sighting,
                &format!("it is named after {}, and of unknown age", parent.address),
            ),
        }
    }

    /// Everything that must hold just before `resource` is deleted.
    pub(super) fn make_way(
        &mut self,
        resource: &'a Resource,
        root: &'a Resource,
        fresh: Fresh,
    ) -> Progress {
        let traced = self.trace_dependants(resource);
        let kin = self.record_kin(resource, fresh)?;
        traced?;
        let in_the_way = kin.iter().map(|Relative { bond, sighting }| match bond {
            Bond::Tied(Tie::Member) if self.is_usurper(resource, sighting) => spare(sighting),
            Bond::User | Bond::Occupant => self.dislodge(root, sighting, *bond),
            Bond::Tied(Tie::Inside) => self.dislodge(root, sighting, Bond::Occupant),
            Bond::Guest => {
                let reason = format!(
                    "{} to be removed by its service ({})",
                    sighting.address, sighting.note
                );
                let question = |it: &Self| Question::Kin(it.target(resource));
                self.poll(Topic::Kin(resource.id), root.touched.at, question, reason)
            }
            _ => Ok(()),
        });
        all(in_the_way)?;
        let inside = self.state.children(resource).filter(|it| it.tie() == Some(Tie::Inside));
        all(inside.map(|child| self.remove(child)))?;
        let names =
            std::iter::once(resource).chain(self.members(resource)).flat_map(Resource::names);
        let users: Vec<_> =
            names.filter_map(|name| self.index().by_use.get(name)).flatten().copied().collect();
        all(users
            .into_iter()
            .filter(|user| user.id != root.id)
            .map(|user| self.remove_early(user, root)))?;
        all(self.nested_stacks(resource).map(|nested| self.make_way(nested, root, fresh)))
    }

    /// Removes a user or occupant first if it is ours, and stops at once if it is not.
    fn dislodge(&mut self, root: &'a Resource, sighting: &Sighting, bond: Bond) -> Progress {
        match self.index().by_identity.get(sighting.identity.as_str()).copied() {
            Some(ours) if self.root_of(ours).id == root.id && ours.tie() == Some(Tie::Member) => {
                self.clear_retained(ours)
            }
            Some(ours) if ours.standing.is_exception() => {
                Err(Halt::Failed(format!("{} stays, and needs it", ours.address)))
            }
            Some(ours) if ours.tie() == Some(Tie::Inside) => self.remove(ours),
            Some(ours) => self.remove_early(self.root_of(ours), root),
            None if self.is_in_our_namespace(&sighting.address)? => Ok(()),
            None => {
                let relation = if bond == Bond::User { "depends on it" } else { "is inside it" };
                Err(Halt::Failed(format!(
                    "{}, which is not this run's, {relation}",
                    sighting.address
                )))
            }
        }
    }

    /// The namespace of `address`, if the ledger says that the run owns it.
    pub(super) fn owned_namespace(&self, address: &Address) -> Option<&'a Resource> {
        let namespace = Address::new("Namespace", &address.place, address.namespace()?);
        self.state.at(&namespace).find(|it| it.standing == Standing::Owned)
    }

    pub(super) fn is_in_our_namespace(&mut self, address: &Address) -> Progress<bool> {
        let Some(owned) = self.owned_namespace(address) else { return Ok(false) };
        Ok(self
            .presence(owned, self.current(owned))?
            .sighting()
            .is_some_and(|it| self.is_ours(owned, it)))
    }

    /// The stack that a member goes with. One that has outlived its stack goes by itself.
    fn root_of(&self, resource: &'a Resource) -> &'a Resource {
        let stack = resource.parent().filter(|_| resource.tie() == Some(Tie::Member));
        match stack.map(|stack| self.state.resource(stack)) {
            Some(stack) if stack.standing != Standing::Absent => self.root_of(stack),
            _ => resource,
        }
    }

    pub(super) fn empty(&mut self, resource: &Resource) -> Progress {
        Self::not_refused(resource, self.state.attached.seq)?;
        if self.now >= self.limit {
            return Err(Halt::Failed(format!(
                "{} is still not empty after `teardown_timeout`",
                resource.address
            )));
        }
        self.send(resource, Request::Empty)
    }
}
