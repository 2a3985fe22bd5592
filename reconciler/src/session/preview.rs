//! What a dry run shows.

use quittance_ledger::{Address, StepDefinition, StepId};
use quittance_planner::preview::{Action, Forecast};
use quittance_planner::world::UNKNOWN;
use quittance_planner::world::object::name_advice;
use serde::{Serialize, Serializer};

use crate::secrets::Secrets;

#[derive(Debug, Serialize)]
pub(crate) struct Preview {
    pub run: String,
    /// Descriptions of the pins. Empty if the preview was made offline.
    pub scope: Vec<String>,
    /// In the order in which they would be worked on.
    pub steps: Vec<StepPreview>,
    /// The secrets that each file asks for, the commands that are not tracked, and what is done
    /// with Helm's hooks and with repeated objects.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct StepPreview {
    pub id: String,
    pub kind: String,
    pub needs: Vec<String>,
    pub resources: Vec<ResourcePreview>,
}

#[derive(Debug, Serialize)]
pub(crate) struct ResourcePreview {
    #[serde(serialize_with = "as_text")]
    pub action: Action,
    pub kind: String,
    pub name: String,
    pub place: String,
    /// What the user can do if the name is taken.
    #[serde(skip)]
    pub advice: &'static str,
}

fn as_text<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(action)
}

impl Preview {
    /// `order` has the positions of the `steps` as they are to be shown.
    pub(super) fn of(
        run: &str,
        steps: &[StepDefinition],
        order: Vec<usize>,
        mut forecast: Forecast,
        secrets: &Secrets,
    ) -> Self {
        let resource = |(action, address): (Action, Address)| ResourcePreview {
            action,
            advice: name_advice(&address),
            name: secrets.mask_name(&address.name.replace(UNKNOWN, "(known later)")),
            place: address.place.to_string().replace(UNKNOWN, ""),
            kind: address.kind,
        };
        let step = |index: usize| {
            let StepDefinition { id, kind, needs, .. } = &steps[index];
            let resources = forecast.steps.remove(&StepId(index as u32))?;
            Some(StepPreview {
                id: id.clone(),
                kind: kind.to_string(),
                needs: needs.iter().map(|need| steps[need.0 as usize].id.clone()).collect(),
                resources: resources.into_iter().map(resource).collect(),
            })
        };
        let steps = order.into_iter().filter_map(step).collect();
        let notes = forecast.notes.iter().map(|note| secrets.mask_name(note)).collect();
        Self { run: run.into(), scope: Vec::new(), steps, notes }
    }

    /// Says why a step would fail, if the preview shows that one would.
    pub fn obstacle(&self) -> Option<String> {
        self.steps.iter().flat_map(|step| &step.resources).find_map(|resource| {
            let ResourcePreview { kind, name, advice, .. } = resource;
            match resource.action {
                Action::Collides => {
                    Some(format!("{kind} {name} already exists, so its step would fail; {advice}"))
                }
                Action::Blocked => {
                    Some(format!("{kind} {name} cannot be changed, so its step would fail"))
                }
                _ => None,
            }
        })
    }
}
