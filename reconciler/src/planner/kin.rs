//! Derivation: recording what an owned thing holds or caused, and clearing what is in its way.

use std::time::Duration;

use quittance_ledger::{Address, Origin, Tie, Time, kind};
use quittance_replay::{Resource, Standing};

use super::looks::Fresh;
use super::progress::all;
use super::{Halt, Planner, Progress, Topic};
use crate::cloud::{Bond, Contents, Phase, Question, Relative, Request, Sighting, fact};
use crate::secrets::is_masked;

/// Servers that count whole seconds, or stamp a resource a moment after they report it.
pub(super) const CLOCK_SLACK: Duration = Duration::from_secs(1);
const REPORT_SLACK: Duration = Duration::from_secs(5);

impl<'a> Planner<'a> {
    /// Records a stack's members, and those of its nested stacks.
    pub(super) fn record_members(&mut self, stack: &'a Resource, fresh: Fresh) -> Progress {
        self.record_kin(stack, fresh)?;
        all(self.nested_stacks(stack).map(|nested| self.record_members(nested, fresh)))
    }

    fn members(&self, stack: &'a Resource) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.state.children(stack).filter(|it| it.tie() == Some(Tie::Member))
    }

    fn nested_stacks(&self, stack: &'a Resource) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.members(stack).filter(|it| it.is(kind::STACK) && it.standing == Standing::Owned)
    }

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
                Bond::Tied(Tie::Dependant) if self.foreign_owner(sighting).is_some() => Ok(()),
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

    fn record_member(&mut self, stack: &'a Resource, sighting: &Sighting) -> Progress {
        let recorded = self.state.at(&sighting.address).any(|it| it.parent() == Some(stack.id));
        // A process that lacks the secret sees the name in plain text, and must not record that.
        let masked = |it: &Resource| {
            is_masked(&it.address.name)
                && it.fact(fact::LOGICAL_ID) == sighting.fact(fact::LOGICAL_ID)
        };
        if self.members(stack).any(masked)
            || recorded && sighting.fact(fact::UNFENCED).is_some()
            || self.is_usurper(stack, sighting)
        {
            return Ok(());
        }
        let dated = Sighting { created: sighting.created.or(stack.created), ..sighting.clone() };
        self.found(Origin::Derived { parent: stack.id, tie: Tie::Member }, &dated)
    }

    /// Whether what now has a member's name is not what the stack created.
    fn is_usurper(&self, stack: &Resource, sighting: &Sighting) -> bool {
        if self.state.known(&sighting.address, &sighting.identity).is_some()
            || sighting.fact(fact::UNFENCED).is_some()
        {
            return false;
        }
        let older = sighting
            .created
            .zip(stack.created)
            .is_some_and(|(it, stack)| !it.no_earlier_than(stack));
        let reported = sighting.fact(fact::REPORTED);
        let last_report = reported.and_then(|millis| millis.parse().ok()).map(Time);
        let younger = sighting
            .created
            .zip(last_report)
            .is_some_and(|(it, report)| it > report + REPORT_SLACK);
        let replaces = |it: &Resource| {
            it.parent() == Some(stack.id)
                && it.fact(fact::UNFENCED).is_none()
                && it.fact(fact::REPORTED) == reported
        };
        let vouched = sighting.fact(fact::TAGGED_STACK) == stack.identity.as_deref();
        older
            || self.belongs_elsewhere(sighting, stack.identity.as_deref())
            || !vouched && (younger || self.state.at(&sighting.address).any(replaces))
    }

    /// Whether its own tags name another run, or a stack other than `stack`.
    fn belongs_elsewhere(&self, sighting: &Sighting, stack: Option<&str>) -> bool {
        let other_run =
            !sighting.marks.run.is_empty() && sighting.marks.run != self.state.opening.uid;
        other_run || sighting.fact(fact::TAGGED_STACK).is_some_and(|tagged| Some(tagged) != stack)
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
            _ if succeeded || self.belongs_elsewhere(sighting, None) => Ok(()),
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
        let kin = self.record_kin(resource, fresh)?;
        let in_the_way = kin.iter().map(|Relative { bond, sighting }| match bond {
            Bond::Tied(Tie::Member) if self.is_usurper(resource, sighting) => spare(sighting),
            Bond::User | Bond::Occupant => self.dislodge(root, sighting, *bond),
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
                Ok(())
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

    fn is_in_our_namespace(&mut self, address: &Address) -> Progress<bool> {
        let namespace =
            address.namespace().map(|name| Address::new("Namespace", &address.place, name));
        let Some(owned) =
            namespace.and_then(|it| self.state.at(&it).find(|it| it.standing == Standing::Owned))
        else {
            return Ok(false);
        };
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

    /// With `purge`, empties the members that would fail the stack's deletion. After such a
    /// failure, also clears whatever else of ours is in their way.
    pub(super) fn clear_members(
        &mut self,
        stack: &'a Resource,
        root: &'a Resource,
        failed: bool,
    ) -> Progress {
        if !failed && !self.purges(stack) {
            return Ok(());
        }
        let owned = self.members(stack).filter(|it| {
            it.standing == Standing::Owned || failed && it.standing == Standing::Absent
        });
        all(owned.map(|member| {
            if member.fact(fact::UNFENCED).is_some() || self.is_kept(member) {
                return Ok(());
            }
            if member.standing == Standing::Absent {
                return self.remove(member);
            }
            self.idle(member)?;
            let fresh = self.current(member).asked_from(root.touched.at);
            let sighting =
                self.presence(member, fresh)?.sighting().filter(|it| self.is_ours(member, it));
            match sighting.filter(|it| it.phase != Phase::Doomed).map(|it| it.contents) {
                None if failed => self.remove(member),
                None => Ok(()),
                Some(_) if member.is(kind::STACK) => self.clear_members(member, root, failed),
                Some(Contents::Data) => self.empty(member),
                Some(Contents::Links) if failed => self.empty(member),
                Some(_) if failed => self.make_way(member, root, fresh),
                Some(_) => Ok(()),
            }
        }))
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

/// CloudFormation deletes by name, so it would delete the stranger's.
fn spare(usurper: &Sighting) -> Progress {
    if usurper.fact(fact::DELETION_POLICY) == Some("Retain") {
        return Ok(());
    }
    Err(Halt::Failed(format!(
        "deleting it would delete {}, which the stack did not create",
        usurper.address
    )))
}
