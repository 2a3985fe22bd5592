//! A copy of a state with its secrets put back, which only a writer's memory ever holds.

use quittance_ledger::{Address, Evidence};

use super::State;

impl State {
    /// Returns a copy with the secrets put back. `name` restores names and identities, and `value`
    /// restores facts and outputs.
    pub fn unmasked(&self, name: &dyn Fn(&mut String), value: &dyn Fn(&mut String)) -> Self {
        let restored = |mut text: String| {
            name(&mut text);
            text
        };
        let unmask_map = |map: &mut Evidence| {
            *map = std::mem::take(map).into_iter().map(|(key, it)| (restored(key), it)).collect();
            map.values_mut().for_each(value);
        };
        let mut state = self.clone();
        [&mut state.opening.name, &mut state.opening.run_file].into_iter().for_each(name);
        state.discarding.iter_mut().for_each(name);
        state.reviews.iter_mut().flat_map(|review| &mut review.change_set).for_each(name);
        [&mut state.opening.vars, &mut state.opening.inputs].into_iter().for_each(unmask_map);
        for step in &mut state.steps {
            let specs = step.former.iter_mut().map(|(_, spec)| spec).chain([&mut step.spec]);
            specs.flat_map(|spec| &mut spec.keep).for_each(name);
            step.finish.iter_mut().for_each(|finish| name(&mut finish.reason));
            [&mut step.outputs, &mut step.pinned_inputs].into_iter().for_each(unmask_map);
        }
        for resource in &mut state.resources {
            name(&mut resource.address.name);
            resource.identity.iter_mut().for_each(name);
            unmask_map(&mut resource.facts);
            resource.request.iter_mut().for_each(|request| unmask_map(&mut request.evidence));
            for preparation in &mut resource.preparations {
                name(&mut preparation.change_set.arn);
                name(&mut preparation.change_set.stack_arn);
                preparation.outputs.iter_mut().for_each(unmask_map);
            }
        }
        state.baseline = state.baseline.into_iter().map(restored).collect();
        let protect = |(address, mut fingerprint): (Address, Evidence)| {
            unmask_map(&mut fingerprint);
            (Address { name: restored(address.name), ..address }, fingerprint)
        };
        state.protected = state.protected.into_iter().map(protect).collect();
        state.latest_by_address.clear();
        for index in 0..state.resources.len() {
            let key = state.address_key(&state.resources[index].address);
            let resource = &mut state.resources[index];
            resource.previous_at_address = state.latest_by_address.insert(key, resource.id);
        }
        state
    }
}
