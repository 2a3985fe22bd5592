//! Reading Kubernetes' roles and bindings.

use quittance_ledger::Address;
use serde_json::Value;

use super::object::items;

pub const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Copy)]
pub(crate) struct ServiceAccount<'a> {
    namespace: &'a str,
    name: &'a str,
}

impl ServiceAccount<'_> {
    pub fn is_the_default(self) -> bool {
        self.name == "default"
    }

    pub fn is_at(self, address: &Address) -> bool {
        address.kind == "ServiceAccount"
            && address.name.split_once('/') == Some((self.namespace, self.name))
    }
}

pub(crate) fn is_a_role(address: &Address) -> bool {
    address.kind.strip_suffix(GROUP).is_some_and(|kind| kind.ends_with("Role."))
}

pub(crate) fn is_a_binding(address: &Address) -> bool {
    address.kind.strip_suffix(GROUP).is_some_and(|kind| kind.ends_with("Binding."))
}

pub(crate) fn account_of<'a>(namespace: &'a str, workload: &'a Value) -> ServiceAccount<'a> {
    let mut names = super::object::pod_specs(workload)
        .into_iter()
        .flat_map(|it| it["serviceAccountName"].as_str());
    ServiceAccount { namespace, name: names.next().unwrap_or("default") }
}

/// Returns the address of the role that the binding at `address` gives.
pub(crate) fn role_of(address: &Address, binding: &Value) -> Address {
    let [kind, name] =
        ["kind", "name"].map(|it| binding["roleRef"][it].as_str().unwrap_or_default());
    let name = match address.namespace() {
        Some(namespace) if kind == "Role" => format!("{namespace}/{name}"),
        _ => name.into(),
    };
    Address::new(format!("{kind}.{GROUP}"), &address.place, name)
}

pub(crate) fn subjects(binding: &Value) -> impl Iterator<Item = &Value> {
    items(&binding["subjects"])
}

pub(crate) fn binds(binding: &Value, ServiceAccount { namespace, name }: ServiceAccount) -> bool {
    let also_known_as = [
        format!("system:serviceaccount:{namespace}:{name}"),
        format!("system:serviceaccounts:{namespace}"),
        "system:serviceaccounts".into(),
        "system:authenticated".into(),
    ];
    subjects(binding).any(|it| match it["kind"] == "ServiceAccount" {
        true => it["name"] == name && it["namespace"].as_str().is_none_or(|it| it == namespace),
        false => also_known_as.iter().any(|alias| it["name"] == **alias),
    })
}

/// Says whether `role` may allow changing objects of `kind`. A plural is matched by its start.
pub(crate) fn allows_writing(role: &Value, kind: &str) -> bool {
    let (name, group) = kind.split_once('.').unwrap_or((kind, ""));
    let stem = name.to_lowercase().chars().take(3).collect::<String>();
    items(&role["rules"]).any(|rule| {
        let has = |field: &str, fits: &dyn Fn(&str) -> bool| {
            items(&rule[field]).flat_map(Value::as_str).any(|it| it == "*" || fits(it))
        };
        has("apiGroups", &|it| it == group)
            && has("verbs", &|it| ["update", "patch"].contains(&it))
            && has("resources", &|it| group.contains('.') || it.starts_with(&stem))
    })
}
