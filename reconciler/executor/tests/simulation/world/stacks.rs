//! CloudFormation: placeholders, change sets, and members that it handles by name alone.

use std::time::Duration;

use quittance_executor::cloud::{Fault, Marks};
use quittance_ledger::{Address, Change, kind};
use quittance_planner::world::{StackWork, Template};
use tokio::time::Instant;

use super::{Happening, Thing, World, conflict, region};

pub const LOG_GROUP: &str = quittance_planner::world::aws::LOG_GROUP;
pub const FUNCTION: &str = "AWS::Lambda::Function";
pub const BUCKET: &str = "Uploads";
pub const CUSTOM: &str = "Custom::Hook";
/// A template is a list of these logical ids. One that ends in `!` is retained.
pub const TYPES: [(&str, &str); 4] = [
    ("Queue", "AWS::SQS::Queue"),
    (BUCKET, "AWS::S3::Bucket"),
    ("Function", FUNCTION),
    ("Hook", CUSTOM),
];

/// Only a stack or a change set has any of this.
#[derive(Clone, Default)]
pub struct Stack {
    pub in_review: bool,
    /// All the members that it has ever had.
    pub roster: Vec<Member>,
    /// Its latest deletion fails on these at this time.
    pub undeleted: Option<(Instant, Vec<Member>)>,
    pub was_built: bool,
    pub template: String,
    pub changes: Vec<Change>,
    /// The change set's execution ends then.
    pub executed: Option<Instant>,
}

#[derive(Clone)]
pub struct Member {
    pub logical_id: String,
    pub address: Address,
    pub retained: bool,
    pub reported: Instant,
    /// The template no longer has it.
    pub former: bool,
    pub left_behind: bool,
    pub deleted: Option<Instant>,
}

impl Member {
    pub fn is_held(&self) -> bool {
        !self.left_behind && self.deleted.is_none()
    }
}

fn declared(template: &str) -> impl Iterator<Item = (&str, bool)> {
    template.split_whitespace().map(|it| (it.trim_end_matches('!'), it.ends_with('!')))
}

pub fn member_address(stack: &Address, logical_id: &str) -> Address {
    let kind = TYPES.iter().find(|it| it.0 == logical_id).unwrap().1;
    Address::new(kind, &region(), format!("{}-{logical_id}", stack.name))
}

pub fn log_group_of(function: &Address) -> Address {
    Address::new(LOG_GROUP, &region(), format!("/aws/lambda/{}", function.name))
}

impl World {
    pub(super) fn prepare(
        &mut self,
        work: &StackWork,
        name: &str,
        marks: &Marks,
    ) -> Result<(), Fault> {
        let Template::Inline(template) = &work.template else { unreachable!() };
        let change_set = Address::new(kind::CHANGE_SET, &region(), name);
        let stack = match self.at(&work.address) {
            _ if self.at(&change_set).is_some() => return conflict(),
            Some(stack) if stack.stack.in_review => stack.clone(),
            Some(it) if it.foreign || it.gone.is_some() || it.ready > self.now => {
                return conflict();
            }
            Some(stack) => stack.clone(),
            None => {
                self.note_creation(&work.address, marks);
                let placeholder = self.add(&work.address, &Marks::default());
                placeholder.stack.in_review = true;
                placeholder.clone()
            }
        };
        let held = Vec::from_iter(stack.stack.roster.iter().filter(|it| it.is_held()));
        let changes = TYPES.iter().filter_map(|(id, kind)| {
            let was = held.iter().find(|it| it.logical_id == *id).map(|it| it.retained);
            let action = match (was, declared(template).find(|it| it.0 == *id).map(|it| it.1)) {
                (None, Some(_)) => "Add",
                (Some(_), None) => "Remove",
                (was, is) if was != is => "Modify",
                _ => return None,
            };
            let (action, logical_id, resource_type) =
                (action.into(), id.to_string(), kind.to_string());
            Some(Change { action, logical_id, resource_type, replacement: String::new() })
        });
        let (changes, template) = (changes.collect(), template.clone());
        let made = self.add_for(&stack, &change_set, marks);
        (made.foreign, made.stack) = (false, Stack { changes, template, ..Stack::default() });
        Ok(())
    }

    pub fn change_sets_of<'a>(&'a self, stack: &'a str) -> impl Iterator<Item = &'a Thing> {
        let on_it = move |it: &&Thing| it.cause.as_deref() == Some(stack);
        self.living().filter(|it| it.address.kind == kind::CHANGE_SET).filter(on_it)
    }

    pub(super) fn execute(&mut self, id: &str) -> Result<(), Fault> {
        let unused = self.with_id(id).filter(|it| it.stack.executed.is_none() && it.gone.is_none());
        let Some(change_set) = unused.cloned() else { return conflict() };
        let stack_id = change_set.cause.clone().unwrap();
        let ready = self.now + self.up_to(Duration::from_secs(40));
        let rivals = self.change_sets_of(&stack_id).filter(|it| it.id != id);
        for rival in Vec::from_iter(rivals.map(|it| it.id.clone())) {
            self.remove(&rival, Duration::ZERO);
        }
        self.with_id(id).unwrap().stack.executed = Some(ready);
        let before = self.with_id(&stack_id).unwrap().clone();
        if !change_set.foreign {
            self.check_right(&before, "built in");
        }
        let is_taken = |it: &Change| {
            it.action == "Add"
                && self.at(&member_address(&before.address, &it.logical_id)).is_some()
        };
        let failed = change_set.stack.changes.iter().any(is_taken) || self.chance(8);
        let stack = self.with_id(&stack_id).unwrap();
        (stack.foreign, stack.marks) = (change_set.foreign, change_set.marks.clone());
        (stack.stack.in_review, stack.ready, stack.failed) = (false, ready, failed);
        stack.stack.was_built |= !failed;
        let mut stack = stack.clone();
        for change in change_set.stack.changes.iter().filter(|_| !failed) {
            let retained =
                declared(&change_set.stack.template).any(|it| it == (&change.logical_id, true));
            self.change_member(&mut stack, change, retained);
        }
        self.with_id(&stack_id).unwrap().stack.roster = stack.stack.roster;
        Ok(())
    }

    fn change_member(&mut self, stack: &mut Thing, change: &Change, retained: bool) {
        let (logical_id, reported) = (change.logical_id.clone(), self.now);
        let address = member_address(&stack.address, &logical_id);
        if change.action == "Add" {
            let has_data = logical_id == BUCKET && self.chance(60);
            let handler_is_dead = address.kind == CUSTOM && self.chance(50);
            // A log group that appears now could as well be a late one of its namesake's.
            self.dates_are_in_doubt |=
                address.kind == FUNCTION && self.things.iter().any(|it| it.address == address);
            let has_messages = logical_id == "Queue" && self.rng.bool();
            let member = self.add_for(stack, &address, &stack.marks);
            member.has_messages = has_messages;
            (member.has_data, member.failed) = (has_data, handler_is_dead);
            let member = member.id.clone();
            if address.kind == FUNCTION && self.rng.bool() {
                self.write_log_line(&member);
            }
            let (former, left_behind, deleted) = Default::default();
            let member =
                Member { logical_id, address, retained, reported, former, left_behind, deleted };
            stack.stack.roster.retain(|it| it.address != member.address);
            return stack.stack.roster.push(member);
        }
        let member = stack.stack.roster.iter_mut().find(|it| it.address == address).unwrap();
        if change.action == "Modify" {
            (member.retained, member.reported) = (retained, reported);
            return self
                .at(&address)
                .filter(|it| it.foreign)
                .cloned()
                .iter()
                .for_each(|it| self.check_right(it, "changed"));
        }
        member.former = true;
        self.dates_are_in_doubt |= address.kind == FUNCTION;
        // An update gives up on a member that it cannot delete.
        if !self.let_go(member, Duration::ZERO, true) {
            self.leave_behind(member);
        }
    }

    fn leave_behind(&mut self, member: &mut Member) {
        member.left_behind = true;
        let (wishes, id) = (self.wishes, self.at(&member.address).map(|it| it.id.clone()));
        if let Some(thing) = id.and_then(|id| self.with_id(&id)).filter(|it| !it.foreign) {
            thing.spared |= wishes.keep && member.logical_id == BUCKET;
            thing.needs_a_person = !wishes.purge || member.address.kind == CUSTOM;
        }
    }

    /// Retains the member, or deletes whatever has its name. Says whether that worked.
    fn let_go(&mut self, member: &mut Member, after: Duration, by_the_product: bool) -> bool {
        match self.at(&member.address).cloned() {
            _ if member.retained => self.leave_behind(member),
            Some(thing) if thing.has_data || thing.failed => {
                self.with_id(&thing.id).unwrap().needs_a_person |=
                    !self.wishes.purge || thing.failed;
                return false;
            }
            thing => {
                if let Some(thing) = thing {
                    by_the_product.then(|| self.check_right(&thing, "deleted by its stack"));
                    self.remove(&thing.id, after);
                }
                member.deleted = Some(self.now + after);
            }
        }
        true
    }

    pub(super) fn delete_stack(
        &mut self,
        stack: &Thing,
        abandon: &[String],
        after: Duration,
        by_the_product: bool,
    ) {
        if stack.gone.is_some() {
            return;
        }
        let (mut roster, mut undeleted) = (stack.stack.roster.clone(), Vec::new());
        for member in roster.iter_mut().filter(|it| it.is_held()) {
            if abandon.contains(&member.logical_id) {
                self.leave_behind(member);
            } else if !self.let_go(member, after, by_the_product) {
                match by_the_product {
                    true => undeleted.push(member.clone()),
                    false => self.leave_behind(member),
                }
            }
        }
        let (fails, ends) = (!undeleted.is_empty(), self.now + after);
        let state = &mut self.with_id(&stack.id).unwrap().stack;
        (state.roster, state.undeleted) = (roster, fails.then_some((ends, undeleted)));
        if !fails {
            self.remove(&stack.id, after);
        }
    }

    pub(super) fn follow_removal_in_region(&mut self, thing: &Thing, after: Duration) {
        for change_set in Vec::from_iter(self.change_sets_of(&thing.id).map(|it| it.id.clone())) {
            self.remove(&change_set, after);
        }
        if thing.address.kind == FUNCTION && self.chance(40) {
            let delay = self.up_to(Duration::from_secs(3));
            self.schedule(after + delay, Happening::LateLogLine(thing.id.clone()));
        }
    }

    pub(super) fn write_log_line(&mut self, function: &str) {
        let function = self.known(function).unwrap().clone();
        let group = log_group_of(&function.address);
        if self.at(&group).is_none() {
            self.add_for(&function, &group, &Marks::default());
        }
    }
}
