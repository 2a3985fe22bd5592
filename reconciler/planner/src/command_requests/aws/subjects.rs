//! Whose the resources are that a call to AWS names.

use quittance_catalog::Relation;
use quittance_ledger::{Address, Origin, Place, Tie, fact, kind};
use quittance_replay::{Resource, Standing, State, pattern_of};

use super::doubts::may_be_of_an_unknown_call;
use crate::command_requests::Case;
use crate::context::{Halt, Planner, Progress, all, at_rest};
use crate::keep_and_shared::shared;
use crate::ownership::{self, binding, calls, derivation, stacks};
use crate::world::aws::LOG_GROUP;
use crate::world::calls::{By, LOGS_TO, MAKES, Sought, is_trusted};
use crate::world::{Sighting, Verb};

pub(super) enum Subject<'a> {
    Ours(&'a Resource),
    /// It has no record, and comes and goes with this resource of the run's.
    PartOf(&'a Resource),
    Shared(Address),
    Strangers(Address),
    OfAnotherRun(Address, String),
    Missing {
        was_ours: bool,
    },
    /// A row that cannot be trusted has not found it.
    Unknown,
}

impl Subject<'_> {
    /// Says why the request may not touch it, and what would allow that.
    pub fn refusal(&self, state: &State, case: &Case) -> Option<String> {
        let step = &case.step.spec.id;
        Some(match self {
            Self::Strangers(address) | Self::Shared(address)
                if case.request.verb == Verb::Delete =>
            {
                format!(
                    "{address} is not this run's, so it is not deleted; `shared` only lets a step create or change such a resource"
                )
            }
            Self::Strangers(address) => format!(
                "{address} exists and is not this run's; to let step {step} change it, {}",
                shared::how_to_share(state, address)
            ),
            Self::OfAnotherRun(address, run) => format!(
                "{address} is marked for {run}, which will delete it; a resource for both runs must be under `shared` in both, as `{}`",
                pattern_of(address)
            ),
            _ => return None,
        })
    }
}

/// Judges what is there by a read from after the request came. The list is never empty.
pub(super) fn find<'a>(
    p: &mut Planner<'a>,
    case: &Case<'a>,
    sought: &Sought,
) -> Progress<Vec<Subject<'a>>> {
    let (state, address) = (p.state, &sought.address);
    let at_its_name = || state.at(address).filter(|_| sought.by == By::Name);
    if let Some(ours) = at_its_name().find(|it| it.standing == Standing::Owned) {
        p.idle(ours)?;
        let is_a_creation = case.request.verb == Verb::Create;
        match p.presence(ours, case.fresh(ours.touched))?.sighting() {
            Some(it) if is_still_ours(p, ours, it) => return Ok(vec![Subject::Ours(ours)]),
            // A new resource can go missing again for a moment.
            None if !is_a_creation => return Ok(vec![Subject::Ours(ours)]),
            _ => {}
        }
    }
    record_earlier_results(p, case, sought)?;
    let is_trusted = is_trusted(&address.kind);
    let changed = state.at(address).map(|it| it.touched).max().unwrap_or_default();
    let found = match p.observe(sought.clone(), case.fresh(changed), |_| sought.clone()) {
        Err(Halt::Unreadable(fault)) if !is_trusted && fault.is_lasting() => {
            return Ok(vec![Subject::Unknown]);
        }
        found => found?,
    };
    // A lookup's address is not that of what it finds, which may have been deleted since.
    let records = found.iter().filter_map(|it| state.known(&it.address, &it.identity));
    if let Some(gone) =
        records.filter(|it| it.standing == Standing::Absent).filter_map(|it| it.settled).max()
    {
        p.observe(sought.clone(), case.fresh(gone), |_| sought.clone())?;
    }
    let was_ours = at_its_name().any(Resource::was_owned);
    let is_loose = case.request.hints.call.as_ref().is_some_and(|it| it.has_loose_names);
    match &found[..] {
        [] if is_trusted && (was_ours || !is_loose) => Ok(vec![Subject::Missing { was_ours }]),
        [] => Ok(vec![Subject::Unknown]),
        found => found.iter().map(|it| judge(p, case, it)).collect(),
    }
}

/// The tool may know of a result that is not on record yet.
pub(super) fn record_earlier_results(p: &mut Planner, case: &Case, sought: &Sought) -> Progress {
    let making = calls::open(p.state).filter(|it| MAKES.of(it) == Some(&sought.address.kind));
    let earlier =
        making.filter(|it| it.recorded.seq <= case.arrived.seq && may_have_made(it, case, sought));
    all(earlier.map(|call| at_rest(calls::record_results(p, call))))
}

/// Creations of one type need not wait for each other, unless they may be of the same thing.
fn may_have_made(call: &Resource, case: &Case, sought: &Sought) -> bool {
    let is_its_own_name =
        case.request.hints.call.as_ref().and_then(|it| it.makes.as_ref()?.same.as_ref())
            == Some(sought);
    let facts = calls::facts_to_find(sought);
    !is_its_own_name || facts.iter().all(|(name, value)| call.facts.get(name) == Some(value))
}

fn is_still_ours(p: &Planner, record: &Resource, sighting: &Sighting) -> bool {
    ownership::is_ours(p, record, sighting)
        && !sighting.identity_in_doubt
        && other_holder(p, sighting).is_none()
}

fn other_holder(p: &Planner, sighting: &Sighting) -> Option<String> {
    ownership::marked_for_another(p, sighting).filter(|_| sighting.marks.run != p.state.opening.uid)
}

fn judge<'a>(p: &mut Planner<'a>, case: &Case<'a>, sighting: &Sighting) -> Progress<Subject<'a>> {
    let (state, address) = (p.state, &sighting.address);
    if sighting.marks.show_a_run()
        && sighting.marks.run != state.opening.uid
        && !sighting.marks.claim_only
    {
        return Ok(Subject::OfAnotherRun(address.clone(), sighting.marks.describe_run()));
    }
    if let Some(known) =
        binding::account_for(p, sighting)?.filter(|it| it.standing == Standing::Owned)
    {
        // Someone else's stack may have imported it.
        return Ok(match other_holder(p, sighting) {
            Some(other) => Subject::OfAnotherRun(address.clone(), other),
            None => Subject::Ours(known),
        });
    }
    if let Some(parent) = owned_parent(p, case, sighting)? {
        return Ok(Subject::PartOf(parent));
    }
    record_log_group(p, sighting)?;
    record_provisioned(p, case, address)?;
    record_members_in(p, case, &address.place)?;
    Ok(match shared::covers(p, case.step, address) {
        true => Subject::Shared(address.clone()),
        false if may_be_of_an_unknown_call(p, case, sighting) => Subject::Unknown,
        false => Subject::Strangers(address.clone()),
    })
}

/// A stack has more members with each update.
pub(super) fn record_members_in<'a>(p: &mut Planner<'a>, case: &Case, place: &Place) -> Progress {
    let owned =
        p.state.resources.iter().filter(|it| it.is(kind::STACK) && it.standing == Standing::Owned);
    let outermost = owned.filter(|it| it.parent().is_none() && it.address.place == *place);
    all(outermost.map(|stack| stacks::record_members(p, stack, case.fresh(stack.touched))))
}

/// Returns the run's resource that `sighting` is a part of, directly or through another part.
fn owned_parent<'a>(
    p: &mut Planner<'a>,
    case: &Case<'a>,
    sighting: &Sighting,
) -> Progress<Option<&'a Resource>> {
    let part_of =
        quittance_catalog::traits(&sighting.address.kind).and_then(|it| it.part_of.as_deref());
    // Of all that a network's own parts use, only the network is their parent.
    let topic = (sighting.address.kind == "AWS::SNS::Subscription").then_some("AWS::SNS::Topic");
    let parent_kind = part_of.or(topic).or(fact::IMPLICIT.of(sighting).then_some("AWS::EC2::VPC"));
    let mut used = fact::BUILT_ON.of(sighting).filter_map(|it| it.split_once('/'));
    let Some((kind, name)) = used.find(|(kind, _)| Some(*kind) == parent_kind) else {
        return Ok(None);
    };
    let parent = Sought::named(Address::new(kind, &sighting.address.place, name));
    Ok(match find(p, case, &parent)?.pop() {
        Some(Subject::Ours(parent) | Subject::PartOf(parent)) => Some(parent),
        _ => None,
    })
}

/// Records what services have made of that type for the run's resources, as EKS makes a security group.
fn record_provisioned<'a>(p: &mut Planner<'a>, case: &Case, wanted: &Address) -> Progress {
    let provisions_such = |owner: &&Resource| {
        let mut relatives = quittance_catalog::checked(&owner.address.kind)
            .into_iter()
            .flat_map(|it| &it.relatives);
        owner.standing == Standing::Owned
            && owner.address.place == wanted.place
            && relatives.any(|it| it.relation == Relation::Provisioned && it.kind == wanted.kind)
    };
    let owners = p.state.resources.iter().filter(provisions_such);
    all(owners.map(|it| derivation::record_relatives(p, it, case.fresh(it.touched)).map(drop)))
}

/// Records a log group that a service has made for one of the run's resources.
fn record_log_group(p: &mut Planner, group: &Sighting) -> Progress {
    let is_its_own = |parent: &&Resource| {
        let traits = quittance_catalog::traits(&parent.address.kind);
        let names = traits.into_iter().flat_map(|it| it.log_groups_of(&parent.address.name));
        let mut names = names.chain(LOGS_TO.of(*parent).map(String::from));
        parent.was_owned()
            && parent.address.place == group.address.place
            && names.any(|it| {
                it == group.address.name || it.ends_with('/') && group.address.name.starts_with(&it)
            })
            && group.created.zip(parent.created).is_some_and(|(it, of)| it.no_earlier_than(of))
            && parent
                .absence
                .is_none_or(|(_, ended)| group.created <= Some(ended + p.policy().settle))
    };
    if group.address.kind != LOG_GROUP || ownership::marked_for_another(p, group).is_some() {
        return Ok(());
    }
    match p.state.resources.iter().rfind(is_its_own) {
        Some(parent) => {
            ownership::found(p, Origin::Derived { parent: parent.id, tie: Tie::Named }, group)
        }
        None => Ok(()),
    }
}
