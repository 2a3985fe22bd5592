//! An apply only removes the fields that its own manager owns. So before an update, the fields that
//! a new object would not have are made ours, in the object's `managedFields`.

use quittance_planner::steps::drift::is_key_of;
use serde_json::{Map, Value, json};

use super::{MANAGER, items, text};
use crate::cloud::Marks;

/// Fields that the server or an autoscaler picks per object, so a new one's values say nothing.
const ASSIGNED: [&str; 5] =
    ["clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "replicas"];
const DEPLOYMENT_TOOLS: [&str; 4] =
    ["helm", "kubectl", "kubectl-client-side-apply", "kubectl-create"];

/// Whose fields are taken, besides our own.
#[derive(Clone, Copy, Default)]
pub(super) struct Takeover {
    /// The fields of the tool with which a command of the run created the object.
    pub creating_tool: bool,
    /// The fields that people have set with kubectl.
    pub hand_edits: bool,
}

fn entries(object: &Value) -> impl Iterator<Item = &Value> + Clone {
    items(&object["metadata"]["managedFields"])
}

pub(super) fn is_hand_edited(object: &Value) -> bool {
    entries(object).any(is_a_hand_edit)
}

fn is_a_hand_edit(entry: &Value) -> bool {
    text(&entry["manager"]).starts_with("kubectl") && entry["subresource"].is_null()
}

/// Returns the fields of `object` that nobody owns and that differ in `fresh`, as `fieldsV1`. The
/// server has set those as defaults, for a manifest that may have changed since.
pub(super) fn stale_defaults(object: &Value, fresh: &Value) -> Option<Value> {
    let mut owned = json!({"f:apiVersion": {}, "f:kind": {}});
    entries(object).for_each(|entry| merge(&mut owned, &entry["fieldsV1"]));
    (owned["f:metadata"], owned["f:status"]) = (json!({}), json!({}));
    unowned(object, &owned, fresh)
}

fn unowned(live: &Value, owned: &Value, fresh: &Value) -> Option<Value> {
    let is_leaf = owned.as_object().is_some_and(|set| set.keys().all(|key| key == "."));
    let mut fields = match live {
        _ if is_leaf || live == fresh => return None,
        Value::Object(map) => Map::from_iter(
            map.iter().filter(|(key, _)| !ASSIGNED.contains(&key.as_str())).filter_map(
                |(key, value)| {
                    let field = format!("f:{key}");
                    unowned(value, &owned[&field], &fresh[key]).map(|below| (field, below))
                },
            ),
        ),
        Value::Array(_) if owned.is_object() => {
            Map::from_iter(owned.as_object()?.iter().filter_map(|(key, owned)| {
                let [live, fresh] =
                    [live, fresh].map(|list| items(list).find(|item| is_key_of(key, item)));
                Some((key.clone(), unowned(live?, owned, fresh.unwrap_or(&Value::Null))?))
            }))
        }
        _ => return owned.is_null().then(|| json!({})),
    };
    if owned.is_null() && fresh.is_null() {
        fields.insert(".".into(), json!({}));
    }
    (!fields.is_empty()).then_some(fields.into())
}

fn merge(fields: &mut Value, more: &Value) {
    for (key, below) in more.as_object().into_iter().flatten() {
        let known = &mut fields[key];
        if known.is_null() {
            *known = below.clone();
        } else {
            // A set with no `.` no longer has the field itself as a member.
            let is_a_member = [&*known, below].iter().any(|it| **it == json!({}));
            merge(known, below);
            if is_a_member && *known != json!({}) {
                known["."] = json!({});
            }
        }
    }
}

/// Returns the JSON patch that merges the taken entries and the `stale` fields into one applied
/// entry of ours, or `None` if nothing would change.
pub(super) fn patch(object: &Value, takeover: Takeover, stale: Option<Value>) -> Option<Value> {
    let owns_the_marks = |entry: &Value| {
        entry["manager"] != MANAGER
            && entry["fieldsV1"]["f:metadata"]["f:labels"][format!("f:{}", Marks::LABELS[1])]
                .is_object()
    };
    let takes_from_tool = takeover.creating_tool && entries(object).any(owns_the_marks);
    let is_taken = |(_, entry): &(usize, &Value)| {
        let is_creating_tool =
            owns_the_marks(entry) || DEPLOYMENT_TOOLS.contains(&text(&entry["manager"]));
        entry["subresource"].is_null()
            && (entry["manager"] == MANAGER
                || takes_from_tool && is_creating_tool
                || takeover.hand_edits && is_a_hand_edit(entry))
    };
    let mut taken = Vec::from_iter(entries(object).enumerate().filter(is_taken));
    let (_, first) = *taken.iter().find(|(_, it)| it["manager"] == MANAGER).or(taken.first())?;
    // A field may go by another name in another version.
    taken.retain(|(_, entry)| entry["apiVersion"] == first["apiVersion"]);
    let mut ours = first.clone();
    (ours["manager"], ours["operation"]) = (MANAGER.into(), "Apply".into());
    let others = taken.iter().map(|(_, entry)| &entry["fieldsV1"]).chain(&stale);
    others.for_each(|fields| merge(&mut ours["fieldsV1"], fields));
    if taken.len() == 1 && ours == *first {
        return None;
    }
    let mut operations =
        vec![json!({"op": "test", "path": "/metadata/uid", "value": object["metadata"]["uid"]})];
    for (index, entry) in taken.into_iter().rev() {
        let path = format!("/metadata/managedFields/{index}");
        operations.extend([
            json!({"op": "test", "path": path, "value": entry}),
            json!({"op": "remove", "path": path}),
        ]);
    }
    operations.push(json!({"op": "add", "path": "/metadata/managedFields/-", "value": ours}));
    Some(operations.into())
}
