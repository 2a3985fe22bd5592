//! What the services do with a request. A tool's goes by name, and has no precondition.

use std::time::Duration;

use quittance_executor::cloud::{Class, Fault, Marks, Receipt, Request, Target};
use quittance_ledger::{Address, evidence, fact};

use super::reads::{is_the_target, link_name};
use super::sorts::Row;
use super::strangers::THEIRS;
use super::tool::What;
use super::{Deed, Sort};
use crate::commands::deed_of;
use crate::world::{SETTLE, Thing, World, conflict};

/// Once a call to its service is in doubt, a tool may touch whatever a generated row cannot show to
/// be older than that call. The run itself still may not.
fn may_pass_for_a_calls_work(thing: &Thing) -> bool {
    let sort = Sort::of(&thing.address).unwrap();
    let is_shown_older = sort.is_dated() && thing.aws.given_name == THEIRS;
    !sort.has_a_checked_row() && !is_shown_older && !thing.marks.show_a_run()
}

impl World {
    /// Returns `None` for a request that is about no [`Sort`].
    pub fn serve(&mut self, target: &Target, request: &Request) -> Option<Result<Receipt, Fault>> {
        let made = match request {
            Request::Relay(relay) => self.serve_a_tool(deed_of(&relay.request)?, &relay.marks),
            _ => self.serve_the_run(Sort::of(&target.address)?, target, request).map(|()| vec![]),
        };
        Some(made.map(|made| {
            let made = (!made.is_empty()).then(|| fact::MADE.is(made.iter().map(String::as_str)));
            Receipt { evidence: evidence(made), made: None }
        }))
    }

    /// Returns the names in the reply.
    fn serve_a_tool(&mut self, deed: &Deed, marks: &Marks) -> Result<Vec<String>, Fault> {
        if let What::Create { count, inside } = &deed.what {
            return self.create(deed, marks, *count, inside.as_ref());
        }
        let thing = self.in_service(&deed.address())?;
        if !thing.bound && thing.created + SETTLE >= deed.asked {
            self.account.crossed.push(deed.sort);
        }
        // A waiver lets a thing stay, and does not freeze it.
        if thing.foreign && !may_pass_for_a_calls_work(&thing) {
            self.check_right(&thing, "changed or deleted by a tool");
        }
        match &deed.what {
            What::Protect(on) => self.with_id(&thing.id).unwrap().aws.is_protected = *on,
            What::Attach(policy) => {
                let policy = self.in_service(policy)?.id;
                let attached = &mut self.with_id(&thing.id).unwrap().aws.policies;
                attached.extend((!attached.contains(&policy)).then_some(policy));
            }
            What::Delete => {
                if thing.spared {
                    self.check_right(&thing, "deleted by a tool");
                }
                self.delete_if_unused(&thing)?;
                self.reach("a deletion by a call");
            }
            _ => self.reach("a change by a call"),
        }
        Ok(Vec::new())
    }

    fn in_service(&self, address: &Address) -> Result<Thing, Fault> {
        let thing = self.at(address).filter(|it| it.gone.is_none());
        thing.cloned().ok_or_else(|| Fault::invalid("NotFound"))
    }

    fn create(
        &mut self,
        deed: &Deed,
        marks: &Marks,
        count: usize,
        inside: Option<&Address>,
    ) -> Result<Vec<String>, Fault> {
        let Deed { sort, name, .. } = deed;
        if marks.show_a_run() && self.account.may_not_tag {
            self.reach("a role that may not tag");
            return Err(Fault::new(Class::Denied, "AccessDenied", ""));
        }
        if let Some(there) = self.namesake(*sort, name).cloned() {
            if !sort.succeeds_on_a_taken_name() || there.gone.is_some() {
                return conflict();
            }
            match there.foreign {
                true if may_pass_for_a_calls_work(&there) => {}
                true if there.created < deed.asked => self.check_right(&there, "created over"),
                true => self.reach("a creation that a stranger got ahead of"),
                false => self.reach("a creation of what the run has"),
            }
            return Ok(vec![there.address.name]);
        }
        let outer = inside.map(|it| self.in_service(it)).transpose()?;
        let built_on = outer.map(|it| [vec![it.address], it.aws.built_on].concat());
        if count > 1 {
            self.reach("several results");
        }
        let each = (0..count).map(|_| {
            let thing = self.add_of_sort(*sort, name, marks);
            (thing.is_a_tools, thing.aws.built_on) = (true, built_on.clone().unwrap_or_default());
            thing.address.name.clone()
        });
        Ok(each.collect())
    }

    pub(super) fn namesake(&self, sort: Sort, name: &str) -> Option<&Thing> {
        let is_it = |it: &&Thing| it.address.kind == sort.kind() && it.aws.given_name == name;
        sort.same(name).and(self.living().find(is_it))
    }

    pub(super) fn add_of_sort(&mut self, sort: Sort, name: &str, marks: &Marks) -> &mut Thing {
        let picked = format!("picked-{}-", self.things.len());
        let address = sort.at(if sort.is_named_by_the_server() { &picked } else { name });
        let thing = self.add(&address, marks);
        (thing.aws.given_name, thing.has_messages) = (name.into(), sort.holds_data());
        thing.ready = thing.created;
        thing
    }

    pub(super) fn users_of(&self, thing: &Thing) -> impl Iterator<Item = &Thing> {
        self.living().filter(|it| it.aws.built_on.contains(&thing.address))
    }

    /// Lists each role and policy that are attached to each other, and of which `thing` is one.
    pub(super) fn attachments(&self, thing: &Thing) -> Vec<(&Thing, &Thing)> {
        let all = self.living().flat_map(|role| {
            self.living().filter(|it| role.aws.policies.contains(&it.id)).map(move |it| (role, it))
        });
        all.filter(|(role, policy)| [&role.id, &policy.id].contains(&&thing.id)).collect()
    }

    fn delete_if_unused(&mut self, thing: &Thing) -> Result<(), Fault> {
        if thing.aws.is_protected {
            return Err(Fault::invalid("DeletionProtected"));
        } else if self.users_of(thing).next().is_some() || !self.attachments(thing).is_empty() {
            return conflict();
        }
        let lingers = matches!(Sort::of(&thing.address), Some(Sort::Table | Sort::Instance));
        let after = self.up_to(Duration::from_secs(if lingers { 6 } else { 0 }));
        self.remove(&thing.id, after);
        Ok(())
    }

    fn serve_the_run(
        &mut self,
        sort: Sort,
        target: &Target,
        request: &Request,
    ) -> Result<(), Fault> {
        if self.row_of(sort) != Row::Right {
            self.violations.push(format!("a wrong row was trusted with {}", target.address));
        }
        let thing = self.at(&target.address).filter(|it| is_the_target(self, it, target));
        let Some(thing) = thing.cloned() else { return conflict() };
        self.check_right(&thing, "deleted or made ready for that");
        match request {
            Request::Unprotect => {
                self.reach("a lifted protection");
                self.with_id(&thing.id).unwrap().aws.is_protected = false;
            }
            Request::Unlink(link) => {
                let mut attachments = self.attachments(&thing).into_iter();
                let Some((role, policy)) = attachments.find(|it| link_name(*it) == link.name)
                else {
                    return conflict();
                };
                let (role, policy) = (role.id.clone(), policy.id.clone());
                self.with_id(&role).unwrap().aws.policies.retain(|it| *it != policy);
                self.reach("an undone link");
            }
            _ => {
                let user = self.users_of(&thing).find(|it| it.bound && it.gone.is_none());
                let early =
                    user.map(|it| format!("{} was to go before {}", thing.address, it.address));
                self.violations.extend(early);
                self.delete_if_unused(&thing)?;
                if self.things.iter().any(|it| it.aws.built_on.contains(&thing.address)) {
                    self.reach("a deletion after its users'");
                }
                if !sort.has_a_checked_row() {
                    self.reach("a deletion by a generated row");
                }
            }
        }
        Ok(())
    }
}
