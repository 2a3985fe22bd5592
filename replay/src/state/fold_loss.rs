//! The transitions for what was lost: events that were set aside, and places that are out of reach.

use quittance_ledger::{Address, Evidence, Operation, Origin, Place, PlaceWaiver, Statement, kind};

use super::fold::{Checked, require};
use super::{Request, Stamp, Standing, State, Waiver};

impl State {
    /// A commit that looks torn may have been whole and then damaged, so its intents may have been
    /// sent. Each claim that could have had one is treated as if its reply had been lost.
    pub(super) fn assume_events_lost(&mut self, stamp: Stamp) {
        let deadline = stamp.at + self.opening.policy.request_timeout;
        for resource in &mut self.resources {
            let operation = match (resource.address.kind.as_str(), resource.standing) {
                (kind::PROCESSES, Standing::Owned) if resource.request.is_none() => Operation::Run,
                (kind::PROCESSES | kind::OPEN_CLAIM, _) => continue,
                (kind::STACK, Standing::Claimed) => Operation::Prepare,
                (_, Standing::Claimed) => Operation::Create,
                _ => continue,
            };
            resource.request.get_or_insert(Request {
                operation,
                by_tool: false,
                sent: stamp,
                deadline,
                link: None,
                answer: None,
                evidence: Evidence::new(),
                tries: 1,
                accepted: 0,
            });
            resource.unanswered += u32::from(operation.creates());
            (resource.deadline, resource.touched) = (resource.deadline.max(deadline), stamp);
        }
        self.lost_events = true;
        self.note_change(stamp);
    }

    /// Waives a place and all that is unsettled in it. The place becomes a resource of its own, so
    /// that every list of exceptions has it.
    pub(super) fn waive_place(&mut self, waiver: PlaceWaiver, stamp: Stamp) -> Checked {
        let (Place::Region(name) | Place::Cluster(name)) = &waiver.place else {
            return require(false, "only a region or a cluster is waived");
        };
        let statement = Statement::place_waiver(&self.opening.uid, &waiver);
        let genuine = waiver.signature.as_ref().is_none_or(|it| it.vouches_for(&statement));
        require(genuine, "the signature does not match the waiver")?;
        let address = Address::new(kind::PLACE, &waiver.place, name);
        self.add(None, 0, address, Evidence::new(), stamp)?.origin =
            Some(Origin::Sighted { step: None });

        let PlaceWaiver { place, reason, name, ticket, signature, .. } = waiver;
        let (of, key) = (place.to_string(), signature.map(|it| it.key));
        let reason = self.add_waiver(Waiver { at: stamp.at, of, reason, name, ticket, key });
        let there = self.resources.iter().filter(|it| it.address.place == place);
        let open: Vec<_> = there.filter(|it| !it.standing.is_settled()).map(|it| it.id).collect();
        for id in open {
            self.settle(id, Standing::Waived, Some(reason.clone()), stamp)?;
        }
        self.waived_places.push(place);
        // Things that waited for this place have not been looked at, so only a new proof can close
        // the run.
        self.note_change(stamp);
        Ok(())
    }
}
