//! Bringing one resource, and all that derives from it, to where nothing more is owed.

use quittance_ledger::{Answer, Event, Operation, Proof, StepKind, Tie, Time, kind};
use quittance_replay::{Resource, Standing};

use super::comeback::{CONTESTED, is_cleared_name};
use super::keep::{is_retained, kept_by};
use super::progress::all;
use super::requests::sent_since;
use super::stack::change_set_prefix;
use super::{Goal, Halt, Planner, Progress};
use crate::cloud::{Absence, Contents, Phase, Presence, Request, Sighting, fact};

const MAX_ACCEPTED_DELETES: u32 = 3;

impl<'a> Planner<'a> {
    pub(super) fn may_delete(&self) -> bool {
        self.goal != Goal::Prove
    }

    /// Ends in `Ok`, or in `Stuck` with the reason on record.
    pub(super) fn remove(&mut self, resource: &'a Resource) -> Progress {
        if let Some(known) = self.removals.get(&resource.id) {
            return known.clone();
        }
        let circular = format!("{} and what uses it wait for each other", resource.address);
        self.removals.insert(resource.id, Err(Halt::Stuck { what: circular, remains: true }));
        let progress = self.idle(resource).and_then(|()| match resource.standing.is_settled() {
            true => self.follow_up(resource),
            false => self.settle(resource),
        });
        self.removals.insert(resource.id, progress.clone());
        progress
    }

    /// What this writer has given up on in this phase.
    pub(super) fn given_up(&self, resource: &Resource) -> Progress {
        let teardown = self.state.teardown.map_or(0, |(_, stamp)| stamp.seq);
        match self.state.current_problem(resource).filter(|problem| problem.seq > teardown) {
            None => Ok(()),
            Some(problem) => {
                let what = format!(
                    "{}: {}",
                    resource.address,
                    resource.reason.as_deref().unwrap_or_default()
                );
                Err(Halt::Stuck { what, remains: problem.remains })
            }
        }
    }

    fn settle(&mut self, resource: &'a Resource) -> Progress {
        self.given_up(resource)?;
        let progress = match resource.standing {
            Standing::Residue if resource.is(kind::PROTECTED_STACK) => {
                self.recheck_protected(resource)
            }
            Standing::Residue if resource.is(kind::LOST_CLAIM) => {
                let what = resource.fact(fact::WHY).unwrap_or_default().into();
                Err(Halt::Stuck { what, remains: false })
            }
            Standing::Claimed => self.resolve_claim(resource),
            _ => self.take_down(resource),
        };
        let (remains, reason) = match progress {
            Err(Halt::Blind(fault)) if self.cluster_is_gone(&resource.address.place)? => {
                let mut absence = Absence::by(Proof::Container);
                absence.evidence.insert("last_read".into(), fault.cause.code);
                return self.absent(resource, &absence, self.now);
            }
            Err(Halt::Blind(fault)) => (false, format!("it cannot be read: {fault}")),
            Err(Halt::Failed(reason)) => (true, reason),
            Err(Halt::Stuck { what, remains }) => (remains, what),
            Err(Halt::Waiting(what)) if self.pause_until(self.limit).is_ok() => {
                (resource.identity.is_some(), format!("time ran out waiting for {what}"))
            }
            Err(Halt::Waiting(what)) if !what.contains(&resource.address.name) => {
                return Err(Halt::Waiting(format!("{}: {what}", resource.address)));
            }
            other => return other,
        };
        self.record_on(resource, Event::Unresolved { resource: resource.id, remains, reason })
    }

    fn take_down(&mut self, resource: &'a Resource) -> Progress {
        if let Some(reason) = resource.fact(fact::EXCEPTION) {
            return self.except(resource, reason);
        }
        // While ours is there, a late copy of its creation fails harmlessly.
        let quiet = self.quiet_from(resource);
        self.pause_until(quiet)?;
        let parent_gone = resource.parent().and_then(|parent| self.state.resource(parent).settled);
        let fresh =
            self.current(resource).asked_from(quiet.max(parent_gone.unwrap_or_default().at));
        let presence = self.presence(resource, fresh)?;
        let same =
            presence.sighting().filter(|it| resource.identity.as_ref() == Some(&it.identity));
        if resource.is(kind::QUEUE_RECORD) && resource.standing == Standing::Owned {
            self.wind_up(resource, same)?;
        }
        let Some(sighting) = same else { return self.gone(resource, presence) };
        if !self.is_ours(resource, sighting) {
            return self.release(resource, "someone else built a stack in the placeholder");
        }
        self.leave_shared_placeholder(resource, sighting)?;
        let may_run_again = resource
            .step
            .map(|it| self.state.step(it))
            .is_some_and(|it| it.spec.kind == StepKind::Command && !it.dismantled);
        if resource.is(kind::PROCESSES) && sighting.phase == Phase::Doomed && may_run_again {
            return Err(Halt::Stuck { what: sighting.note.to_string(), remains: false });
        }
        if let Some(reason) = self.exception(resource, sighting) {
            return self.except(resource, &reason);
        }
        self.deletable(resource, sighting)?;
        self.delete(resource, sighting)
    }

    pub(super) fn exception(&self, resource: &Resource, sighting: &Sighting) -> Option<String> {
        if sighting.phase == Phase::Doomed {
            return Some(sighting.note.to_string());
        }
        // A retry needs its record's key, and a record is only kept once its work has been wound up.
        let too_early = resource.is(kind::QUEUE_RECORD)
            && (!self.may_delete() || self.state.teardown.is_none());
        let key = kept_by(self.state, resource).filter(|_| !too_early)?;
        Some(format!("kept by `{key}`{}", detail(sighting)))
    }

    /// Fails with the reason why something that is there must be left there.
    fn deletable(&mut self, resource: &'a Resource, sighting: &Sighting) -> Progress {
        let stays = |why: &str| Err(Halt::Failed(format!("{why}{}", detail(sighting))));
        if resource.standing == Standing::Residue {
            if resource.is(kind::STACK) && self.state.lost_events {
                self.report_retained(resource)?;
            }
            let why =
                format!("{}{}", resource.fact(fact::WHY).unwrap_or_default(), detail(sighting));
            let certain =
                sighting.phase != Phase::Unconfirmed || resource.fact(fact::LOGICAL_ID).is_some();
            return Err(Halt::Stuck { what: why, remains: certain });
        }
        if !self.may_delete() {
            return stays("it is still there");
        }
        if sighting.phase == Phase::Deleting {
            return Ok(());
        }
        let goes_by_itself = resource.tie() == Some(Tie::Follower);
        if let Some(other) = self.marked_for_another(sighting).filter(|_| !goes_by_itself) {
            return stays(&format!("it is marked for {other}"));
        }
        if let Some(shield) = &sighting.shield {
            return stays(shield);
        }
        let fenced = resource.fact(fact::UNFENCED);
        match resource.tie() {
            Some(Tie::Follower) => self.watch(resource, "its own service to remove it".into()),
            Some(Tie::Dependant) if self.foreign_owner(sighting).is_some() => {
                stays("it now has an owner that is not this run's")
            }
            Some(Tie::Member) if fenced.is_some() || !self.state.purges(resource) => {
                let stack_gone = resource
                    .parent()
                    .and_then(|it| self.state.resource(it).settled)
                    .unwrap_or_default();
                let retained = is_retained(resource);
                // A service can show a deleted resource for a little longer.
                if !retained && self.now < stack_gone.at + self.state.opening.policy.settle {
                    return self.watch(resource, "its service to confirm the deletion".into());
                }
                match fenced {
                    Some(why) => stays(&format!(
                        "it outlived its stack, and {why}; delete it yourself, or list it in `keep`"
                    )),
                    None => stays(
                        "it outlived its stack; `purge: true` on the step deletes it, and `keep` lets it stay",
                    ),
                }
            }
            _ => Ok(()),
        }
    }

    fn delete(&mut self, resource: &'a Resource, sighting: &Sighting) -> Progress {
        let is_stack = resource.is(kind::STACK);
        if sighting.phase == Phase::Deleting || is_stack && sighting.phase == Phase::Busy {
            // A controller that is going makes no new pods, and a pod may be what holds it up.
            let dependants =
                self.state.children(resource).filter(|it| it.tie() == Some(Tie::Dependant));
            let watched = self.watch(resource, sighting.note.to_string());
            let held = all(dependants.map(|child| self.remove(child)));
            return if matches!(held, Err(Halt::Pending)) && self.now >= self.limit {
                held
            } else {
                all([held, watched])
            };
        }
        let phase_began = self.phase_began();
        let sent = sent_since(resource, Operation::Delete, phase_began.seq);
        if resource.recorded.at > self.limit {
            return Err(Halt::Failed(
                "something still creates these after `teardown_timeout`".into(),
            ));
        }
        let failed = sighting.phase == Phase::DeleteFailed;
        let fresh = self.current(resource);
        self.make_way(resource, resource, fresh)?;
        if is_stack {
            self.clear_members(resource, resource, failed)?;
        } else if sighting.contents != Contents::Nothing {
            return self.empty(resource);
        }
        if let Some(sent) = sent {
            Self::not_refused(resource, phase_began.seq)?;
            if sent.accepted >= MAX_ACCEPTED_DELETES && failed {
                let remedy = if self.state.purges(resource) {
                    ""
                } else {
                    "; `purge: true` on the step empties and unlinks its members"
                };
                return Err(Halt::Failed(format!(
                    "its deletion failed: {}{remedy}",
                    self.root_cause(resource)?
                )));
            }
            let unconfirmed = self.now < sent.deadline || sent.accepted >= MAX_ACCEPTED_DELETES;
            if sent.answer == Some(Answer::Accepted) && !failed && unconfirmed {
                return self.watch(resource, "its deletion to show".into());
            }
        }
        if sighting.contested && resource.claim.is_some() {
            self.note(resource, [(CONTESTED, "true")])?;
        }
        let token = match is_stack {
            true => format!(
                "{}{}",
                change_set_prefix(&self.marks(resource).claim),
                resource.touched.seq
            ),
            false => String::new(),
        };
        self.send(resource, Request::Delete { token })
    }

    fn gone(&mut self, resource: &'a Resource, presence: &Presence) -> Progress {
        let absence = match presence {
            Presence::Absent(absence) => absence.clone(),
            Presence::Present(other) => {
                let mut absence = Absence::by(Proof::Replaced);
                let note =
                    format!("its name now belongs to {}, which is left alone", other.identity);
                absence.evidence.insert("note".into(), note);
                absence
            }
        };
        let deleted = sent_since(resource, Operation::Delete, 0);
        let with_stack =
            resource.parent().filter(|_| resource.tie() == Some(Tie::Member) && deleted.is_none());
        let with_stack =
            with_stack.and_then(|stack| self.state.resource(stack).absence).map(|(_, ended)| ended);
        // An absence that is seen late does not date the end: a stranger may have used the name since.
        let ours = match deleted {
            Some(request) if request.sent > self.state.attached => self.now,
            Some(request) => request.deadline.min(self.now),
            None => resource.touched.at,
        };
        let ended = match absence.ended.or(with_stack) {
            Some(ended) => ended,
            None if has_namesakes(resource) || is_cleared_name(resource) => {
                self.server_time(&resource.address.place, ours)?
            }
            None => ours,
        };
        self.absent(resource, &absence, ended)
    }

    fn absent(&mut self, resource: &Resource, absence: &Absence, ended: Time) -> Progress {
        let (proof, evidence) = (absence.proof, absence.evidence.clone());
        self.record_on(resource, Event::Absent { resource: resource.id, proof, ended, evidence })
    }

    pub(super) fn except(&mut self, resource: &Resource, reason: &str) -> Progress {
        self.record_on(resource, Event::Excepted { resource: resource.id, reason: reason.into() })
    }
}

fn has_namesakes(resource: &Resource) -> bool {
    resource.facts.contains_key(fact::LATE_KIN)
        || resource.facts.contains_key(fact::SSM_PATHS)
        || matches!(resource.address.kind.as_str(), "StatefulSet.apps" | "Service")
}

fn detail(sighting: &Sighting) -> String {
    sighting.fact(fact::DETAIL).map(|detail| format!(" ({detail})")).unwrap_or_default()
}
