//! From a tracked command's call to AWS to what it has made.
//!
//! A creation may have no name, may make several things, and may succeed on someone else's
//! resource. So the call is what is claimed. It is released once each result is on record, or an
//! entry says that one could not be found.

use std::time::Duration;

use quittance_catalog::requests::Creation;
use quittance_ledger::fact::{self, Family, Flag, Millis, Pair, Parsed, Text};
use quittance_ledger::{Address, Evidence, Origin, Time};
use quittance_replay::{Resource, Standing, State};

use super::derivation::CLOCK_SLACK;
use super::{claims, found, marked_for_another, settling, unseen};
use crate::context::{Freshness, Halt, Planner, Progress, all, at_rest, secrets};
use crate::world::calls::{By, LOGS_TO, MAKES, PROTECTED_BY_TOOL, Sought, comes_with, is_trusted};
use crate::world::{Marks, Sighting};

/// When the call was claimed, by its region's clock.
pub(crate) const SINCE: Parsed<Millis> = Parsed::new("since");
/// A read just before the call found nothing that it would collide with.
pub(crate) const WAS_FREE: Flag = Flag("was_free");
/// All that the call names was missing, so it leaves nothing even if it is accepted.
pub(crate) const IS_IDLE: Flag = Flag("idle");
/// It also makes parts that last, and could not mark them.
pub(crate) const LEAVES_PARTS: Flag = Flag("leaves_parts");
/// Its reply was lost. What was then found may be a repeat's work, so it can still arrive.
const WAS_LOST: Flag = Flag("was_lost");
/// The name that the request gives to what it makes.
const NAME: Text = Text("name");
/// The row's lookup that finds what the call makes, and the keys for it.
const LOOKUP: Text = Text("lookup");
const KEY: Family = Family("key.");

const NOT_SHOWN_TO_BE_ITS_WORK: &str = "nothing shows that what has that name is its work";

/// The clocks of two services can differ, and some round their dates.
const DATE_SLACK: Duration = Duration::from_secs(5);
/// What a launch makes for an instance may come this much later.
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

fn row(call: &Resource) -> Option<&'static quittance_catalog::Row> {
    quittance_catalog::row(MAKES.of(call)?)
}

fn may_have_arrived(call: &Resource) -> bool {
    call.request.as_ref().is_some_and(|it| it.may_have_arrived())
}

/// Returns when reads show all that the call has made, or ever will.
fn shown_by(p: &Planner, call: &Resource) -> Time {
    call.deadline + p.policy().settle
}

fn quiet_from(p: &Planner, call: &Resource) -> Time {
    if call.unanswered > 0 || WAS_LOST.of(call) { shown_by(p, call) } else { Time::default() }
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
    if !may_have_arrived(call) {
        return Ok(());
    }
    if MAKES.of(call).is_none() {
        let why = "the catalog does not say what that leaves";
        return if IS_IDLE.of(call) { Ok(()) } else { record_unseen(p, call, "", why) };
    }
    if LEAVES_PARTS.of(call) {
        record_unseen(
            p,
            call,
            "",
            "the volumes or interfaces that outlive the instance could not be marked",
        )?;
    }
    // A read by a masked name would miss what is there.
    call.facts.values().try_for_each(|it| secrets::require_secrets_for(it))?;
    match fact::MADE.of(call).next() {
        Some(_) => all(fact::MADE.of(call).map(|name| record_named(p, call, name))),
        None => recover(p, call),
    }
}

/// Takes the call to its end, at which it is released.
pub(crate) fn settle(p: &mut Planner, call: &Resource) -> Progress {
    record_results(p, call)?;
    p.await_late_arrivals(quiet_from(p, call))?;
    let reason = match &call.request {
        None => "nothing was sent",
        Some(sent) if sent.may_have_arrived() => "all that came of it is on record",
        Some(_) => "it was not applied",
    };
    claims::release(p, call, reason)
}

/// Moves on each call that has been sent. A read that keeps failing is left to the teardown.
pub(crate) fn settle_sent(p: &mut Planner) -> Progress {
    let sent = open(p.state).filter(|it| it.request.is_some());
    all(sent.map(|call| at_rest(settle(p, call))))
}

/// A new resource can take a while to show, and so can its tags.
fn record_named(p: &mut Planner, call: &Resource, name: &str) -> Progress {
    let sought = Sought::named(at(call, name));
    let is_on_record = |it: &Resource| it.origin == Some(Origin::Created { call: call.id });
    if p.state.at(&sought.address).any(is_on_record) {
        return Ok(());
    }
    let fresh = Freshness::after(call.touched);
    let sighting = match p.observe(sought.clone(), fresh, |_| sought.clone()) {
        Err(Halt::Unreadable(fault)) if fault.is_lasting() && !is_checked(call) => {
            return record_unseen(p, call, name, &format!("it cannot be read ({fault})"));
        }
        read => read?.first(),
    };
    let is_final = p.asked_at::<Sought>(&sought).at >= shown_by(p, call);
    let may_yet_show = |it: &Sighting| {
        let is_known = p.state.known(&it.address, &it.identity).is_some();
        !is_known && awaits_its_marks(p, call, it) && !is_its_work(p, call, it, true)
    };
    match sighting {
        Some(sighting) if is_final || !may_yet_show(sighting) => record(p, call, sighting, true),
        None if is_final => record_unseen(p, call, name, "no read has found it"),
        _ => {
            let reason = format!("{} to become visible", sought.address);
            p.poll(sought.clone(), call.touched.at, |_| sought, reason)
        }
    }
}

fn is_checked(call: &Resource) -> bool {
    MAKES.of(call).is_some_and(is_trusted)
}

/// Looks for the work of a call whose reply was lost, or named nothing.
fn recover(p: &mut Planner, call: &Resource) -> Progress {
    let (quiet, is_lost) = (quiet_from(p, call), call.unanswered > 0);
    let has_a_result = WAS_LOST.of(call) && !is_lost;
    let unfindable = |p: &mut Planner| {
        let why =
            if is_lost { "its reply was lost" } else { "its reply has no name for the result" };
        let why = format!("{why}, and no read can show what it made");
        record_unseen(p, call, NAME.of(call).unwrap_or_default(), &why)
    };
    let Some(sought) = search(p, call) else { return unfindable(p) };
    let fresh = Freshness::after(call.touched);
    let fresh = if p.now >= quiet { fresh.asked_from(quiet) } else { fresh };
    match p.observe(sought.clone(), fresh, |_| sought.clone()) {
        Err(Halt::Unreadable(fault)) if fault.is_lasting() && !is_checked(call) => unfindable(p),
        Ok(found) if found.is_empty() && has_a_result => Ok(()),
        // A row that has never found the resource is not believed when it misses it.
        Ok(found) if found.is_empty() && (!is_lost || !is_checked(call) && p.now >= quiet) => {
            unfindable(p)
        }
        found => all(found?.iter().map(|sighting| {
            let known = p.state.known(&sighting.address, &sighting.identity);
            match known
                .filter(|it| it.standing == Standing::Absent && it.settled > Some(call.recorded))
            {
                Some(gone) if p.now >= quiet && (is_lost || has_a_result) => {
                    record_late_copy(p, call, &sought, gone)
                }
                _ => record(p, call, sighting, false),
            }
        })),
    }
}

/// A lost request can arrive after the command has deleted what a repeat of it made. If its type
/// has no date, the copy has the identity of the one that has `gone`.
fn record_late_copy(
    p: &mut Planner,
    call: &Resource,
    sought: &Sought,
    gone: &Resource,
) -> Progress {
    let fresh = Freshness::after(gone.settled.unwrap_or_default()).asked_from(quiet_from(p, call));
    let found = p.observe(sought.clone(), fresh, |_| sought.clone())?;
    match found.iter().find(|it| Some(&it.identity) == gone.identity.as_ref()) {
        Some(copy) if marked_for_another(p, copy).is_some() => Ok(()),
        Some(copy) if is_its_work(p, call, copy, false) => settling::reappeared(p, gone),
        Some(copy) => record_unseen(p, call, &copy.address.name, NOT_SHOWN_TO_BE_ITS_WORK),
        None => Ok(()),
    }
}

/// Records `sighting` as the call's work, if it is. `is_named` says that the reply names it.
fn record(p: &mut Planner, call: &Resource, sighting: &Sighting, is_named: bool) -> Progress {
    if let Some(known) = p.state.known(&sighting.address, &sighting.identity) {
        // What has neither a date nor a mark has the identity of its predecessor.
        let is_made_again =
            known.standing == Standing::Absent && known.settled < Some(call.recorded);
        return if is_made_again { settling::reappeared(p, known) } else { Ok(()) };
    }
    if marked_for_another(p, sighting).is_some() {
        return Ok(());
    }
    if is_its_work(p, call, sighting, is_named) {
        return own(p, call, sighting);
    }
    // A repeat can differ from the first request in its marks, and in its time.
    let is_of_the_name =
        |it: &&Resource| NAME.of(it).is_some_and(|name| at(it, name) == sighting.address);
    let mut rivals = open(p.state).filter(is_of_the_name).filter(|it| may_have_arrived(it));
    if let Some(rival) =
        rivals.find(|it| is_its_work(p, it, sighting, fact::MADE.of(it).next().is_some()))
    {
        return p.idle(rival).and_then(|()| own(p, rival, sighting));
    }
    if !is_named && sighting.created.is_some_and(|it| !is_new(call, it)) {
        return Ok(());
    }
    record_unseen(p, call, &sighting.address.name, NOT_SHOWN_TO_BE_ITS_WORK)
}

fn is_new(call: &Resource, created: Time) -> bool {
    (created + DATE_SLACK).no_earlier_than(since(call))
}

fn latest_date(p: &Planner, call: &Resource) -> Time {
    since(call) + p.policy().request_timeout + DATE_SLACK + CLOCK_SLACK
}

/// Says whether nothing rules out that the call has made `sighting`.
pub(crate) fn could_have_made(p: &Planner, call: &Resource, sighting: &Sighting) -> bool {
    let fits = |kind| {
        kind == sighting.address.kind
            && NAME.of(call).is_none_or(|it| it == sighting.address.name)
            && sighting.created.is_none_or(|it| it <= latest_date(p, call))
            && !awaits_its_marks(p, call, sighting)
    };
    let is_unnamed = fact::MADE.of(call).next().is_none();
    may_have_arrived(call)
        && !IS_IDLE.of(call)
        && (is_unnamed || fact::MADE.of(call).any(|it| it == sighting.address.name))
        && sighting.created.is_none_or(|it| is_new(call, it))
        && MAKES.of(call).is_none_or(fits)
}

/// Says whether the call may have made something that no read can find, such as what is at `target`.
pub(crate) fn may_have_made_unseen(call: &Resource, target: Option<&Address>) -> bool {
    let is_it = |kind, it: &Address| {
        it.kind == kind && NAME.of(call).is_none_or(|name| it.name.contains(name))
    };
    may_have_arrived(call)
        && !IS_IDLE.of(call)
        && MAKES
            .of(call)
            .is_none_or(|kind| !is_trusted(kind) && target.is_none_or(|it| is_it(kind, it)))
}

fn is_its_work(p: &Planner, call: &Resource, sighting: &Sighting, is_named: bool) -> bool {
    let latest = latest_date(p, call);
    let is_timely = sighting.created.map(|it| is_new(call, it) && it <= latest);
    let has_a_fresh_id = fact::GENERATED_ID.of(sighting) || is_checked(call);
    match is_named {
        _ if sighting.marks.run == p.state.opening.uid => true,
        _ if sighting.created.is_some_and(|it| !is_new(call, it)) => false,
        true if WAS_FREE.of(call) => {
            // A stranger may have got in ahead of the call, or have replaced its work since.
            let is_read_at_once = call.recorded > p.state.attached && p.now <= shown_by(p, call);
            let is_dated_late = row(call).is_some_and(|it| it.dated_late);
            let is_later = sighting.created.filter(|_| !is_dated_late).map(|it| it > latest);
            let is_first = is_read_at_once || is_later == Some(false);
            let answered = since(call) + call.touched.at.since(call.recorded.at) + DATE_SLACK;
            let is_after_the_reply = !is_dated_late && sighting.created > Some(answered);
            match awaits_its_marks(p, call, sighting) {
                true => is_first && !is_after_the_reply && fails_on_a_taken_name(call),
                false => is_first || is_later.is_none() || NAME.of(call).is_none(),
            }
        }
        // The run's own had the name at the last read, and has gone since.
        true if NAME.of(call).is_some() => {
            is_timely == Some(true)
                && fails_on_a_taken_name(call)
                && !awaits_its_marks(p, call, sighting)
        }
        true if sighting.created.is_some() => true,
        true => {
            has_a_fresh_id && !(awaits_its_marks(p, call, sighting) && may_return_an_old_one(call))
        }
        false if lacks_its_marks(p, call, sighting) => false,
        false => WAS_FREE.of(call) && is_timely.unwrap_or(LOOKUP.of(call).is_some()),
    }
}

/// A stack has no tags until its first change set is executed.
fn lacks_its_marks(p: &Planner, call: &Resource, sighting: &Sighting) -> bool {
    marks(p, call).show_a_run()
        && !sighting.marks.show_a_run()
        && !p.kinds.of(&sighting.address).is_stack()
}

/// Says whether the call sent marks that its row can read, and that do not show.
fn awaits_its_marks(p: &Planner, call: &Resource, sighting: &Sighting) -> bool {
    lacks_its_marks(p, call, sighting) && row(call).is_some_and(|it| it.tags.is_some())
}

pub(crate) fn creation(action: &str) -> Option<&'static Creation> {
    let (prefix, name) = action.split_once(':')?;
    let mut apis = quittance_catalog::apis(prefix).iter().filter(|it| it.prefix == prefix);
    apis.find_map(|it| it.operations.get(name)?.makes.as_ref())
}

fn fails_on_a_taken_name(call: &Resource) -> bool {
    fact::ACTION.of(call).and_then(creation).is_some_and(|it| it.taken.is_some())
}

/// Someone else may have used the same token, or the same keys.
fn may_return_an_old_one(call: &Resource) -> bool {
    fact::ACTION
        .of(call)
        .and_then(creation)
        .is_some_and(|it| it.token.is_some() || it.lookup.is_some())
}

fn own(p: &mut Planner, call: &Resource, sighting: &Sighting) -> Progress {
    p.note(call, (call.unanswered > 0).then(|| WAS_LOST.set()))?;
    let inherited = call.facts.iter().filter(|(name, _)| {
        [fact::USES.name, LOGS_TO.name, PROTECTED_BY_TOOL.name].contains(&name.as_str())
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
    let is_a_part = MAKES.of(call).is_some_and(|it| comes_with(it, &sighting.address.kind))
        && call.request.as_ref().is_some_and(|it| it.accepted > 0);
    let is_timely = |it: Time| is_new(call, it) && it <= since(call) + TIME_TO_LAUNCH;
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
