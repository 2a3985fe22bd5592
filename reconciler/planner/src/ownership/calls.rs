//! From a tracked command's call to AWS to what it has made.
//!
//! A creation may have no name, may make several things, and may succeed on someone else's
//! resource. So the call is what is claimed. It is released once each result is on record, or an
//! entry says that one could not be found.

use std::time::Duration;

use quittance_ledger::fact::{self, Family, Flag, Millis, Pair, Parsed, Text};
use quittance_ledger::{Address, Answer, Evidence, Origin, Time, kind};
use quittance_replay::{Resource, Standing, State};

use super::derivation::CLOCK_SLACK;
use super::{claims, found, marked_for_another, settling, unseen};
use crate::context::requests::quiet_from;
use crate::context::{Freshness, Halt, Planner, Progress, all, at_rest};
use crate::world::calls::{By, MAKES, PROTECTED_BY_TOOL, Sought};
use crate::world::{Marks, Sighting};

/// When the call was claimed, by its region's clock.
pub(crate) const SINCE: Parsed<Millis> = Parsed::new("since");
/// A read just before the call found nothing that it would collide with.
pub(crate) const WAS_FREE: Flag = Flag("was_free");
/// All that the call names was missing, so it leaves nothing even if it is accepted.
pub(crate) const IS_IDLE: Flag = Flag("idle");
/// The name that the request gives to what it makes.
const NAME: Text = Text("name");
/// The row's lookup that finds what the call makes, and the keys for it.
const LOOKUP: Text = Text("lookup");
const KEY: Family = Family("key.");

/// The clocks of two services can differ, and some round their dates.
const DATE_SLACK: Duration = Duration::from_secs(5);
/// What a launch makes for an instance gets its marks too, and may come this much later.
const INSTANCE_PARTS: [&str; 2] = ["AWS::EC2::Volume", "AWS::EC2::NetworkInterface"];
const TIME_TO_LAUNCH: Duration = Duration::from_secs(10 * 60);

/// Returns the facts by which a later writer can look for what a call has made.
pub(crate) fn facts_to_find(sought: &Sought) -> Vec<Pair> {
    match &sought.by {
        By::Lookup(keys) => {
            let keys = keys.iter().map(|(name, value)| KEY.is(name, value));
            keys.chain([LOOKUP.is(&sought.address.name)]).collect()
        }
        _ => vec![NAME.is(&sought.address.name)],
    }
}

pub(crate) fn open(state: &State) -> impl Iterator<Item = &Resource> {
    state.open_calls.iter().map(|id| state.resource(*id))
}

/// Returns the marks that go into the call. A repeat must have those of the first.
pub(crate) fn marks(p: &Planner, call: &Resource) -> Marks {
    let own = call.claim.as_ref().map(|it| it.nonce.as_str());
    let nonce = fact::MARK.of(call).or(own).filter(|_| !claims::UNMARKED.of(call));
    nonce.map(|it| Marks::new(&p.state.opening.uid, it)).unwrap_or_default()
}

fn since(call: &Resource) -> Time {
    SINCE.of(call).map_or(Time::default(), |Millis(time)| time)
}

fn at(call: &Resource, name: &str) -> Address {
    Address::new(MAKES.of(call).unwrap_or_default(), &call.address.place, name)
}

/// Says how to find the call's work without its reply, if any read can.
fn search(p: &Planner, call: &Resource) -> Option<Sought> {
    let row = quittance_catalog::checked(MAKES.of(call)?);
    let by_name = NAME.of(call).map(|name| Sought::named(at(call, name)));
    let by_keys =
        LOOKUP.of(call).map(|it| Sought { address: at(call, it), by: By::Lookup(KEY.all(call)) });
    let marks = marks(p, call);
    let by_mark = (marks.show_a_run() && row.is_some_and(|it| it.can_be_listed()))
        .then(|| Sought { address: at(call, &marks.claim), by: By::Mark(since(call)) });
    by_name.or(by_keys).or(by_mark)
}

/// Records what the call has made so far. It does not wait for a lost request to arrive.
pub(crate) fn record_results(p: &mut Planner, call: &Resource) -> Progress {
    p.idle(call)?;
    let Some(request) = &call.request else { return Ok(()) };
    if matches!(request.answer, Some(Answer::Refused(_) | Answer::Deferred(_))) {
        return Ok(());
    }
    if MAKES.of(call).is_none() {
        let why = "the catalog does not say what that leaves";
        return if IS_IDLE.of(call) { Ok(()) } else { record_unseen(p, call, "", why) };
    }
    match fact::MADE.of(call).next() {
        Some(_) => all(fact::MADE.of(call).map(|name| record_named(p, call, name))),
        None => recover(p, call),
    }
}

/// Takes the call to its end, at which it is released.
pub(crate) fn settle(p: &mut Planner, call: &Resource) -> Progress {
    record_results(p, call)?;
    p.pause_until(quiet_from(p, call))?;
    let reason = match call.request.as_ref().map(|it| &it.answer) {
        None => "nothing was sent",
        Some(Some(Answer::Refused(_) | Answer::Deferred(_))) => "it was not applied",
        Some(_) => "all that came of it is on record",
    };
    claims::release(p, call, reason)
}

/// Moves on each call that has been sent. A read that keeps failing is left to the teardown.
pub(crate) fn settle_sent(p: &mut Planner) -> Progress {
    let sent = open(p.state).filter(|it| it.request.is_some());
    all(sent.map(|call| at_rest(settle(p, call))))
}

/// A new resource can take a while to show.
fn record_named(p: &mut Planner, call: &Resource, name: &str) -> Progress {
    let sought = Sought::named(at(call, name));
    let is_on_record = |it: &Resource| it.origin == Some(Origin::Created { call: call.id });
    if p.state.at(&sought.address).any(is_on_record) {
        return Ok(());
    }
    let shown_by = call.deadline + p.policy().settle;
    let fresh = Freshness::after(call.touched);
    let sighting = match p.observe(sought.clone(), fresh, |_| sought.clone()) {
        Err(Halt::Unreadable(fault)) if fault.is_lasting() && !is_checked(call) => {
            return record_unseen(p, call, name, &format!("it cannot be read ({fault})"));
        }
        read => read?.first(),
    };
    match sighting {
        Some(sighting) => record(p, call, sighting, true),
        None if p.asked_at::<Sought>(&sought).at >= shown_by => {
            record_unseen(p, call, name, "no read has found it")
        }
        None => {
            let reason = format!("{} to become visible", sought.address);
            p.poll(sought.clone(), call.touched.at, |_| sought, reason)
        }
    }
}

fn is_checked(call: &Resource) -> bool {
    MAKES.of(call).is_some_and(|it| it == kind::STACK || quittance_catalog::checked(it).is_some())
}

/// Looks for the work of a call whose reply was lost, or named nothing.
fn recover(p: &mut Planner, call: &Resource) -> Progress {
    let (quiet, is_lost) = (quiet_from(p, call), call.unanswered > 0);
    let unfindable = |p: &mut Planner| {
        let why = if is_lost { "its reply was lost" } else { "its reply has no name for the result" };
        let why = format!("{why}, and no read can show what it made");
        record_unseen(p, call, NAME.of(call).unwrap_or_default(), &why)
    };
    let Some(sought) = search(p, call) else { return unfindable(p) };
    let fresh = Freshness::after(call.touched);
    let fresh = if p.now >= quiet { fresh.asked_from(quiet) } else { fresh };
    match p.observe(sought.clone(), fresh, |_| sought.clone()) {
        Err(Halt::Unreadable(fault)) if fault.is_lasting() && !is_checked(call) => unfindable(p),
        // A row that has never found the resource is not believed when it misses it.
        Ok(found) if found.is_empty() && (!is_lost || !is_checked(call) && p.now >= quiet) => {
            unfindable(p)
        }
        found => all(found?.iter().map(|sighting| record(p, call, sighting, false))),
    }
}

/// Records `sighting` as the call's work, if it is. `is_named` says that the reply names it.
fn record(p: &mut Planner, call: &Resource, sighting: &Sighting, is_named: bool) -> Progress {
    if let Some(known) = p.state.known(&sighting.address, &sighting.identity) {
        // What has neither a date nor a mark has the identity of its predecessor.
        let is_made_again = known.standing == Standing::Absent && known.settled < Some(call.recorded);
        return if is_made_again { settling::reappeared(p, known) } else { Ok(()) };
    }
    if marked_for_another(p, sighting).is_some() {
        return Ok(());
    }
    let (sent, since) = (marks(p, call), since(call));
    let is_new = sighting.created.map(|it| (it + DATE_SLACK).no_earlier_than(since));
    let latest = since + p.policy().request_timeout + DATE_SLACK + CLOCK_SLACK;
    let is_timely = sighting.created.map(|it| is_new == Some(true) && it <= latest);
    // A stack has no tags until its first change set is executed.
    let has_lost_its_marks = sent.show_a_run() && !p.kinds.of(&sighting.address).is_stack();
    let has_a_fresh_id = fact::GENERATED_ID.of(sighting) || is_checked(call);
    let is_its_work = match is_named {
        _ if sighting.marks.run == p.state.opening.uid => true,
        true => WAS_FREE.of(call) || is_new.unwrap_or(has_a_fresh_id) && NAME.of(call).is_none(),
        false if LOOKUP.of(call).is_some() && is_timely.is_none() => {
            WAS_FREE.of(call) && !has_lost_its_marks
        }
        false => WAS_FREE.of(call) && is_timely == Some(true) && !has_lost_its_marks,
    };
    if is_its_work {
        return own(p, call, sighting);
    }
    if !is_named && is_timely == Some(false) && sighting.created < Some(since) {
        return Ok(());
    }
    record_unseen(p, call, &sighting.address.name, "nothing shows that what has that name is its work")
}

fn own(p: &mut Planner, call: &Resource, sighting: &Sighting) -> Progress {
    let inherited = call.facts.iter().filter(|(name, _)| {
        [fact::USES.name, PROTECTED_BY_TOOL.name].contains(&name.as_str())
            && MAKES.of(call) == Some(&sighting.address.kind)
    });
    let facts = inherited.map(|(name, value)| (name.clone(), value.clone()));
    let facts = Evidence::from_iter(facts.chain([fact::MADE_IN.is(&p.state.opening.uid)]));
    // What a service makes for it is compared with this date.
    let created = sighting.created.or(is_checked(call).then(|| since(call)));
    let made = Sighting { created, ..sighting.clone() }.with(facts);
    found(p, Origin::Created { call: call.id }, &made)
}

/// Records something that has the call's mark, and that its reply did not name, if the call made it.
pub(super) fn record_marked(p: &mut Planner, call: &Resource, sighting: &Sighting) -> Progress {
    let is_a_part = MAKES.of(call) == Some("AWS::EC2::Instance")
        && INSTANCE_PARTS.contains(&&*sighting.address.kind)
        && call.request.as_ref().is_some_and(|it| it.accepted > 0);
    let is_timely =
        |it: Time| (it + DATE_SLACK).no_earlier_than(since(call)) && it <= since(call) + TIME_TO_LAUNCH;
    match is_a_part && sighting.created.is_none_or(is_timely) {
        true => own(p, call, sighting),
        false => Ok(()),
    }
}

fn record_unseen(p: &mut Planner, call: &Resource, name: &str, why: &str) -> Progress {
    let (action, place) = (fact::ACTION.of(call).unwrap_or_default(), &call.address.place);
    let (named, entry) = match name {
        "" => (String::new(), action.to_owned()),
        name => (format!(" for {name}"), format!("{action}/{name}")),
    };
    let why = format!("the command called {action}{named} in {place}, and {why}");
    unseen::record_of_step(p, call, &entry, &why)
}
