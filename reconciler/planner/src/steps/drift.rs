//! Whether an object is still as its manifest says.
//!
//! The server records which manager owns each field. Whoever changes or removes one takes it from
//! us, so the metadata alone shows a hand edit, whatever the server has made of the values.

use std::sync::Arc;

use quittance_ledger::{Address, ResourceId};
use quittance_replay::{Resource, State, Step};
use serde_json::Value;

use crate::context::{Freshness, Planner, Progress, records};
use crate::keep_and_shared::discard;
use crate::pruning;
use crate::world::object::{Live, MANIFEST_DIGEST, Role, items};
use crate::world::{Cause, ObjectWork, Query, Sighting, volumes};

/// The field manager under which Quittance writes.
pub const MANAGER: &str = "quittance";
/// The kind that scales workloads.
pub const AUTOSCALER: &str = "HorizontalPodAutoscaler.autoscaling";

/// Asks for the HorizontalPodAutoscalers whose target is at this address.
#[derive(Debug)]
pub struct ListAutoscalers(pub Address);

impl Query for ListAutoscalers {
    type Subject = ResourceId;
    type Answer = Vec<Sighting>;

    fn messages(autoscalers: &mut Vec<Sighting>) -> Vec<&mut Cause> {
        autoscalers.iter_mut().map(|autoscaler| &mut autoscaler.note).collect()
    }
}

/// Says whether `manifest` is the last that the run wrote to `sighting`, and nobody has changed any
/// of it since.
pub(super) fn is_applied(manifest: &Value, sighting: &Sighting) -> bool {
    let digest = manifest["metadata"]["annotations"][MANIFEST_DIGEST].as_str();
    let (live, kind) = (Live::of(sighting), &sighting.address.kind);
    let is_untouched = || {
        // A custom resource has no schema that would tell an emptied map from a whole one.
        let values = (Role::of(kind) == Role::Custom).then_some(live);
        let comparison = Comparison {
            blanks_are_placeholders: kind == "Secret" || Role::of(kind) == Role::Hook,
        };
        comparison.is_owned(manifest, our_fields(live), values, &[])
    };
    digest.is_some()
        && digest == sighting.manifest_digest.as_deref()
        && (live.is_null() || is_untouched())
}

fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    items(&live["metadata"]["managedFields"])
}

fn our_fields(live: &Value) -> &Value {
    let ours = entries(live).filter(|entry| entry["manager"] == MANAGER);
    ours.max_by_key(|entry| entry["operation"] == "Apply")
        .map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

struct Comparison {
    /// A controller is meant to fill in an empty string, as with a certificate.
    blanks_are_placeholders: bool,
}

impl Comparison {
    /// Says whether `fields`, in the form of `fieldsV1`, has all that `stated` has at `path`.
    fn is_owned(
        &self,
        stated: &Value,
        fields: &Value,
        live: Option<&Value>,
        path: &[&str],
    ) -> bool {
        let is_exempt = match (path, stated) {
            (["apiVersion" | "kind"] | ["metadata", "name" | "namespace"], _)
            | (_, Value::Null) => true,
            (_, Value::Array(items)) => items.is_empty(),
            (_, Value::String(text)) => text.is_empty() && self.blanks_are_placeholders,
            _ => false,
        };
        match (fields.as_object(), stated) {
            _ if is_exempt => true,
            (Some(set), _) if set.keys().all(|key| key == ".") => {
                live.is_none_or(|live| contains(live, stated))
            }
            (set, Value::Object(map)) => {
                (set.is_some() || !map.is_empty())
                    && map.iter().all(|(key, value)| {
                        let (live, path) = (live.map(|live| &live[key]), [path, &[key]].concat());
                        self.is_owned(value, &fields[format!("f:{key}")], live, &path)
                    })
            }
            (Some(set), Value::Array(list)) => list.iter().all(|item| {
                set.iter().any(|(key, fields)| {
                    is_key_of(key, item) && self.is_owned(item, fields, None, path)
                })
            }),
            _ => false,
        }
    }
}

/// Says whether a key of `fieldsV1` stands for this item of a list. The key may have defaults, such
/// as a port's protocol, which the item leaves out.
pub fn is_key_of(key: &str, item: &Value) -> bool {
    let parsed =
        key.split_once(':').and_then(|(sort, json)| Some((sort, json.parse::<Value>().ok()?)));
    match parsed {
        Some(("k", Value::Object(key))) => key
            .iter()
            .all(|(name, value)| item.get(name).is_none_or(|it| it == value || it.is_null())),
        Some(("v", value)) => value == *item,
        _ => false,
    }
}

/// Says whether `live` has all that `stated` has, whatever defaults it has besides.
pub fn contains(live: &Value, stated: &Value) -> bool {
    match stated {
        Value::Null => true,
        Value::Object(map) => map.iter().all(|(key, value)| contains(&live[key], value)),
        Value::Array(list) => {
            items(live).count() == list.len()
                && items(live).zip(list).all(|(live, stated)| contains(live, stated))
        }
        _ => live == stated,
    }
}

/// Says whether the manifest states `replicas`, and someone else has set that since.
fn is_rescaled(manifest: &Value, sighting: &Sighting) -> bool {
    let live = Live::of(sighting);
    !manifest["spec"]["replicas"].is_null()
        && !live["spec"]["replicas"].is_null()
        && our_fields(live)["f:spec"]["f:replicas"].is_null()
}

/// Returns what is to be applied to an object that [`is_rescaled`]. An autoscaler's `replicas` are
/// left to it, and a person's are not. `has_autoscaler` says whether one stays for the object.
fn for_rescaled(
    state: &State,
    manifest: &Arc<Value>,
    sighting: &Sighting,
    has_autoscaler: bool,
) -> Arc<Value> {
    let is_scaled_by_controller = |entry: &Value| {
        let manager = entry["manager"].as_str().unwrap_or_default();
        entry["subresource"] == "scale"
            && ["scaler", "controller", "operator"].iter().any(|word| manager.contains(word))
    };
    // An autoscaler that the files have dropped is still on record as the field's manager.
    let namespace = sighting.address.namespace();
    let had_own = || {
        state.resources.iter().any(|it| it.is(AUTOSCALER) && it.address.namespace() == namespace)
    };
    let mut manifest = manifest.clone();
    if has_autoscaler || entries(Live::of(sighting)).any(is_scaled_by_controller) && !had_own() {
        Arc::make_mut(&mut manifest)["spec"].as_object_mut().map(|spec| spec.remove("replicas"));
    }
    manifest
}

/// Says why `manifest` may not be applied to `set`, if the cluster would then scale it down and
/// delete the claims of the pods that go.
pub(super) fn obstacle_to_scaling(
    state: &State,
    set: &Resource,
    manifest: &Value,
    sighting: &Sighting,
) -> Option<String> {
    let live = Live::of(sighting);
    if !volumes::deletes_when_scaled(manifest) {
        return None;
    }
    let ordinals = |object: &Value, unstated: u64| {
        let start = object["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        start..start + object["spec"]["replicas"].as_u64().unwrap_or(unstated)
    };
    let now = ordinals(live, 1);
    // A number that we had set and no longer state goes back to its default.
    let is_ours = !our_fields(live)["f:spec"]["f:replicas"].is_null();
    let then = ordinals(manifest, if is_ours { 1 } else { now.end - now.start });
    let mut claims =
        now.filter(|it| !then.contains(it)).flat_map(|it| volumes::claims_of(set, &it.to_string()));
    claims.find_map(|claim| {
        let advice = match state.at(&claim).any(Resource::is_waived_object) {
            true => "which is waived".into(),
            false
                if [&claim, &set.address]
                    .iter()
                    .any(|it| discard::discarding(state, it, set).is_some()) =>
            {
                return None;
            }
            false => format!(
                "which holds data; set `whenScaled: Retain`, or let it go with {}",
                discard::discard_flag(&claim)
            ),
        };
        Some(format!("scaling {} down would delete {claim}, {advice}", set.address))
    })
}

/// Returns what is to be applied to `resource`.
pub(super) fn to_apply(
    p: &mut Planner,
    step: &Step,
    resource: &Resource,
    object: &ObjectWork,
    sighting: &Sighting,
) -> Progress<Arc<Value>> {
    if !is_rescaled(&object.body, sighting) {
        return Ok(object.body.clone());
    }
    let query = |_: &Planner| ListAutoscalers(object.address.clone());
    let mut has_autoscaler = false;
    for autoscaler in p.observe(resource.id, Freshness::after(step.started), query)? {
        has_autoscaler |= match records::owned(p, &autoscaler.identity) {
            Some(ours) => !pruning::will_drop(p, ours)?,
            None => true,
        };
    }
    Ok(for_rescaled(p.state, &object.body, sighting, has_autoscaler))
}
