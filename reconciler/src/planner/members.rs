//! A stack's members: recording them, keeping their policies current, and clearing them for a deletion.

use std::time::Duration;

use quittance_ledger::{Address, Origin, Tie, Time, kind};
use quittance_replay::{Resource, Standing};

use super::keep::{is_kept, is_retained};
use super::looks::Fresh;
use super::progress::all;
use super::{Halt, Planner, Progress};
use crate::cloud::{Contents, Phase, Sighting, fact};
use crate::secrets::is_masked;

const REPORT_SLACK: Duration = Duration::from_secs(5);
/// The types that CloudFormation can take a snapshot of.
const SNAPSHOT_TYPES: [&str; 8] = [
    "AWS::DocDB::DBCluster",
    "AWS::EC2::Volume",
    "AWS::ElastiCache::CacheCluster",
    "AWS::ElastiCache::ReplicationGroup",
    "AWS::Neptune::DBCluster",
    "AWS::RDS::DBCluster",
    "AWS::RDS::DBInstance",
    "AWS::Redshift::Cluster",
];

impl<'a> Planner<'a> {
    /// Records a stack's members, and those of its nested stacks.
    pub(super) fn record_members(&mut self, stack: &'a Resource, fresh: Fresh) -> Progress {
        self.record_kin(stack, fresh)?;
        all(self.nested_stacks(stack).map(|nested| self.record_members(nested, fresh)))
    }

    pub(super) fn members(
        &self,
        stack: &'a Resource,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.state.children(stack).filter(|it| it.tie() == Some(Tie::Member))
    }

    pub(super) fn nested_stacks(
        &self,
        stack: &'a Resource,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.members(stack).filter(|it| it.is(kind::STACK) && it.standing == Standing::Owned)
    }

    pub(super) fn record_member(&mut self, stack: &'a Resource, sighting: &Sighting) -> Progress {
        let of_this_stack = |it: &&Resource| it.parent() == Some(stack.id);
        let unfenced = sighting.fact(fact::UNFENCED).is_some();
        let recorded = (self.state.at(&sighting.address).filter(of_this_stack))
            .find(|it| unfenced || it.identity.as_ref() == Some(&sighting.identity));
        // A process that lacks the secret sees the name in plain text, and must not record that.
        let masked = |it: &&Resource| {
            is_masked(&it.address.name)
                && it.fact(fact::LOGICAL_ID) == sighting.fact(fact::LOGICAL_ID)
        };
        if let Some(member) = recorded.or_else(|| self.members(stack).find(masked)) {
            return self.update_policies(member, sighting);
        }
        if self.is_usurper(stack, sighting) {
            return Ok(());
        }
        let dated = Sighting { created: sighting.created.or(stack.created), ..sighting.clone() };
        self.found(Origin::Derived { parent: stack.id, tie: Tie::Member }, &dated)
    }

    /// An update can change a member's policies, and the latest ones decide what it leaves.
    fn update_policies(&mut self, member: &Resource, sighting: &Sighting) -> Progress {
        if member.standing.is_settled() || sighting.fact(fact::DELETION_POLICY).is_none() {
            return Ok(());
        }
        let policy = |name| (name, sighting.fact(name).unwrap_or("Delete"));
        let policies = [fact::DELETION_POLICY, fact::REPLACE_POLICY].map(policy);
        if policies.iter().all(|(name, now)| member.fact(name).unwrap_or("Delete") == *now) {
            return Ok(());
        }
        self.note(member, policies)
    }

    /// Reports the snapshot that CloudFormation took, or may have taken, of a member that is gone.
    pub(super) fn record_snapshot(&mut self, member: &'a Resource) -> Progress {
        let (Some(stack), Some(logical_id)) = (member.parent(), member.fact(fact::LOGICAL_ID))
        else {
            return Ok(());
        };
        let later =
            |it: &&Resource| it.id > member.id && it.fact(fact::LOGICAL_ID) == Some(logical_id);
        // The template that brought its replacement is the one that said what became of it.
        let next = self.members(self.state.resource(stack)).find(later);
        let policies =
            [member.fact(fact::DELETION_POLICY), next.and_then(|it| it.fact(fact::REPLACE_POLICY))];
        let unknown = policies.contains(&Some(fact::UNKNOWN_POLICY));
        let why = if policies.contains(&Some("Snapshot")) {
            "its stack took it on deletion; delete it yourself, then `waive` it"
        } else if unknown && SNAPSHOT_TYPES.contains(&&*member.address.kind) {
            "its stack may have taken it, since the template's policy could not be read; look for it, then `waive` it"
        } else {
            return Ok(());
        };
        let name = format!("snapshot of {}", member.address.name);
        let kind = format!("{}::Snapshot", member.address.kind);
        let snapshot = Sighting::new(Address::new(kind, &member.address.place, &name), name, None);
        let mut snapshot = snapshot.with_fact(fact::LOGICAL_ID, logical_id);
        if is_kept(self.state, member) {
            snapshot = snapshot.with_fact(fact::EXCEPTION, "kept by `keep`");
        }
        self.sighted(Some(member), &snapshot, why)
    }

    /// Someone will delete a reported stack by hand, and what it retains may carry no mark.
    pub(super) fn report_retained(&mut self, stack: &'a Resource) -> Progress {
        let kin = self.kin(stack, Fresh::after(self.state.attached))?.iter().map(|it| &it.sighting);
        let retained = kin.filter(|member| will_be_retained(member));
        all(retained
            .map(|member| self.sighted(None, member, &format!("{} retains it", stack.address))))
    }

    /// Whether what now has a member's name is not, or is no longer, the stack's.
    pub(super) fn is_usurper(&self, stack: &Resource, sighting: &Sighting) -> bool {
        if self.marked_for_another(sighting).is_some() {
            return true;
        }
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
        match sighting.fact(fact::TAGGED_STACK) {
            Some(tagged) => older || Some(tagged) != stack.identity.as_deref(),
            None => older || younger || self.state.at(&sighting.address).any(replaces),
        }
    }

    /// CloudFormation skips a retained member, and then fails on what that member is in.
    pub(super) fn clear_retained(&mut self, member: &'a Resource) -> Progress {
        let purged = self.state.purges(member) && !is_kept(self.state, member);
        let ours_to_delete = purged && is_retained(member) && member.fact(fact::UNFENCED).is_none();
        if ours_to_delete { self.remove(member) } else { Ok(()) }
    }

    /// With `purge`, empties the members that would fail the stack's deletion. After such a
    /// failure, also clears whatever else of ours is in their way.
    pub(super) fn clear_members(
        &mut self,
        stack: &'a Resource,
        root: &'a Resource,
        failed: bool,
    ) -> Progress {
        if !failed && !self.state.purges(stack) {
            return Ok(());
        }
        let owned = self.members(stack).filter(|it| {
            it.standing == Standing::Owned || failed && it.standing == Standing::Absent
        });
        all(owned.map(|member| {
            if member.fact(fact::UNFENCED).is_some() || is_kept(self.state, member) {
                return Ok(());
            }
            if member.standing == Standing::Absent {
                return self.remove(member);
            }
            self.idle(member)?;
            let fresh = self.current(member).asked_from(root.touched.at);
            let sighting =
                self.presence(member, fresh)?.sighting().filter(|it| self.is_ours(member, it));
            if sighting.is_some_and(|it| self.marked_for_another(it).is_some()) {
                return Ok(());
            }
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
}

fn will_be_retained(member: &Sighting) -> bool {
    member.fact(fact::DELETION_POLICY).is_some_and(|policy| policy.starts_with("Retain"))
}

/// CloudFormation deletes by name, so it would delete the stranger's.
pub(super) fn spare(usurper: &Sighting) -> Progress {
    if will_be_retained(usurper) {
        return Ok(());
    }
    Err(Halt::Failed(format!(
        "deleting it would delete {}, which the stack did not create or is marked for another",
        usurper.address
    )))
}
