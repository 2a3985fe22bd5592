//! A Service. Its Endpoints have its name and no owner reference, and the API server may call it.

use quittance_ledger::{Address, Place};
use quittance_replay::{Resource, Standing, State};

use crate::context::{Halt, Kind, Namesakes, Planner, Progress, Properties, all, at_rest};
use crate::ownership::{self, settling};
use crate::world::object::{NAMESPACE, namespace_of};
use crate::world::{Cause, Class, Query, Sighting};

pub const KIND: &str = "Service";

/// Asks for the webhooks and APIServices of a cluster.
#[derive(Debug)]
pub struct ListCallers(pub Place);

/// An object that has the API server call a Service.
#[derive(Debug)]
pub struct Caller {
    pub sighting: Sighting,
    pub service: Address,
}

impl Query for ListCallers {
    type Subject = Place;
    type Answer = Vec<Caller>;

    fn messages(callers: &mut Vec<Caller>) -> Vec<&mut Cause> {
        callers.iter_mut().map(|caller| &mut caller.sighting.note).collect()
    }
}

pub(crate) struct Service;

impl Kind for Service {
    fn properties(&self) -> Properties {
        Properties { namesakes: Namesakes::Owned, dates_namesakes: true, ..Properties::default() }
    }

    /// A webhook without its Service refuses other people's requests, whoever registered it.
    fn final_check(&self, p: &mut Planner) -> Progress {
        let state = p.state;
        let places = state.places().into_iter();
        all(places.map(|place| {
            let here = |it: &&Resource| it.address.place == place;
            let Some(gone) = state.resources.iter().filter(here).find(|it| took_a_service(it))
            else {
                return Ok(());
            };
            let reported = report_callers(p, &place);
            at_rest(settling::tolerate(p, &gone.address, reported))
        }))
    }
}

/// Says whether the resource is a Service that has gone, or a namespace that may have held one.
fn took_a_service(resource: &Resource) -> bool {
    (resource.is(KIND) || resource.is(NAMESPACE))
        && resource.standing == Standing::Absent
        && resource.was_owned()
}

/// Returns the run's resource with which the Service at `address` went.
fn went_with<'a>(state: &'a State, service: &Address) -> Option<&'a Resource> {
    let namespace = namespace_of(service)?;
    state.at(service).chain(state.at(&namespace)).find(|it| took_a_service(it))
}

fn report_callers(p: &mut Planner, place: &Place) -> Progress {
    let fresh = p.after_all_changes();
    let callers = match p.observe(place.clone(), fresh, |_| ListCallers(place.clone())) {
        Err(Halt::Unreadable(fault)) if fault.class == Class::Denied => {
            let unseen = format!("webhooks and APIServices ({})", fault.in_brief());
            p.blind_spots.insert((place.clone(), unseen));
            return Ok(());
        }
        callers => callers?,
    };
    all(callers.iter().map(|Caller { sighting, service }| {
        let Some(gone) = went_with(p.state, service) else { return Ok(()) };
        if p.presence_at(service, fresh)?.sighting().is_some() {
            return Ok(());
        }
        let why = format!("it still sends requests to {service}, which went with the run");
        ownership::report(p, Some(gone), sighting, &why)
    }))
}
