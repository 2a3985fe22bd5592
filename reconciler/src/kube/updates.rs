//! Bringing an object up to date, and trying that by dry runs. Only the expected UID is changed.

use kube::core::params::{ListParams, Patch, PatchParams, PostParams};
use quittance_ledger::Address;
use quittance_planner::kinds::{job, service};
use quittance_planner::steps::drift::AUTOSCALER;
use quittance_planner::steps::object_update::{TryChange, Way};
use quittance_planner::steps::slots;
use quittance_planner::world::object::Role;
use quittance_planner::world::volumes;
use serde_json::Value;

use super::connection::Connection;
use super::discovery::{Api, METADATA};
use super::field_owners::{self, Takeover};
use super::transport::{Call, Reply};
use super::writes::{apply_params, marked, patch, post, served};
use super::{Cluster, items, text};
use crate::cloud::{Cause, Class, Fault, Sighting, Symptom, Target};

/// One object, and the marked manifest that it is to match.
pub(super) struct Update<'a> {
    pub connection: &'a Connection,
    pub api: &'a Api,
    pub target: &'a Target,
    pub body: Value,
}

impl Update<'_> {
    pub async fn send(&self, takes_over: bool) -> Result<Reply, Fault> {
        let live = self.read().await?;
        let takeover = Takeover { creating_tool: takes_over, hand_edits: false };
        self.take_fields(&live, takeover).await?;
        match self.apply(apply_params()).await {
            // A hand edit can conflict with the manifest, as a probe of another type does.
            Err(fault)
                if fault.shows(Symptom::Unprocessable) && field_owners::is_hand_edited(&live) =>
            {
                let live = self.read().await?;
                if !self.could_be_overwritten().await {
                    return Err(fault);
                }
                self.take_fields(&live, Takeover { hand_edits: true, ..takeover }).await?;
                self.apply(apply_params()).await
            }
            // The server turns a map that it has emptied into null. A second write repairs that.
            Ok(_) if Role::of(&self.api.kind) == Role::Custom && has_empty_map(&self.body) => {
                self.apply(apply_params()).await
            }
            applied => applied,
        }
    }

    async fn read(&self) -> Result<Value, Fault> {
        let live =
            self.connection.transport.read(&self.api.get_at(&self.target.address)?).await?.body;
        match live["metadata"]["uid"] == self.target.id() {
            true => Ok(live),
            false => {
                Err(Fault::new(Class::Conflict, "it has been replaced since it was last read", ""))
            }
        }
    }

    fn fenced(&self) -> Value {
        let mut body = self.body.clone();
        body["metadata"]["uid"] = self.target.id().into();
        body
    }

    async fn apply(&self, params: PatchParams) -> Result<Reply, Fault> {
        self.connection
            .transport
            .send(&patch(self.api, self.target, &params, Patch::Apply(self.fenced()))?)
            .await
    }

    async fn take_fields(&self, live: &Value, takeover: Takeover) -> Result<(), Fault> {
        let Some(operations) =
            field_owners::patch(live, takeover, self.stale_defaults(live).await?)
        else {
            return Ok(());
        };
        // The body is JSON either way, so the content type alone makes this a JSON patch.
        let call = patch(self.api, self.target, &PatchParams::default(), Patch::Merge(operations))?;
        let call = call.with_content_type("application/json-patch+json").accepting(METADATA);
        // A failed test means that the object changed in between.
        let overtaken = |fault: Fault| match fault.class {
            Class::Invalid => fault.reclassed(Class::Conflict),
            _ => fault,
        };
        self.connection.transport.send(&call).await.map(drop).map_err(overtaken)
    }

    /// Compares the object with what the server would make of the manifest under another name.
    async fn stale_defaults(&self, live: &Value) -> Result<Option<Value>, Fault> {
        let kind = self.api.kind.as_str();
        // The server's defaults for these kinds cannot change, or depend on no other field.
        let has_fixed_defaults = job::KINDS.contains(&kind)
            || [volumes::VOLUME_CLAIM, volumes::VOLUME].contains(&kind)
            || matches!(Role::of(kind), Role::Namespace | Role::Definition | Role::Custom);
        if has_fixed_defaults || field_owners::stale_defaults(live, &Value::Null).is_none() {
            return Ok(None);
        }
        let mut twin = without_slots(kind, &self.body, |_| true);
        (twin["metadata"]["name"], twin["metadata"]["generateName"]) =
            (Value::Null, "dry-run-".into());
        match self
            .connection
            .transport
            .send(&post(self.api, self.target, &twin, "&dryRun=All")?)
            .await
        {
            Ok(fresh) => Ok(field_owners::stale_defaults(live, &fresh.body)),
            Err(fault) if matches!(fault.class, Class::Invalid | Class::Denied) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    /// Says whether the server would take the manifest in place of all that the object has.
    async fn could_be_overwritten(&self) -> bool {
        let (address, params) =
            (&self.target.address, PostParams { dry_run: true, field_manager: None });
        let put = self.api.requests(address.namespace()).replace(
            address.local_name(),
            &params,
            self.fenced().to_string().into(),
        );
        async { self.connection.transport.send(&Call::new(put)?).await }.await.is_ok()
    }
}

fn has_empty_map(value: &Value) -> bool {
    value.as_object().is_some_and(|map| map.is_empty() || map.values().any(has_empty_map))
}

/// Takes the addresses and node ports that are `taken` out of a Service's manifest, since a second
/// Service could not have them even in a dry run.
fn without_slots(kind: &str, manifest: &Value, taken: impl Fn(&Value) -> bool) -> Value {
    const SLOTS: [&str; 4] = ["clusterIP", "clusterIPs", "healthCheckNodePort", "nodePort"];
    let stays = |key: &String, value: &mut Value| {
        let is_headless = *value == "None" || value[0] == "None";
        !SLOTS.contains(&key.as_str()) || is_headless || !taken(value)
    };
    let mut manifest = manifest.clone();
    if let Some(spec) =
        manifest.get_mut("spec").and_then(Value::as_object_mut).filter(|_| kind == service::KIND)
    {
        spec.retain(stays);
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
        ports.filter_map(Value::as_object_mut).for_each(|port| port.retain(stays));
    }
    manifest
}

/// Says whether a Service's `spec` has this address or node port.
fn has_slot(spec: &Value, slot: &Value) -> bool {
    let ports = items(&spec["ports"]).map(|port| &port["nodePort"]);
    ports
        .chain([&spec["clusterIP"], &spec["clusterIPs"], &spec["healthCheckNodePort"]])
        .any(|it| it == slot)
}

impl Cluster {
    /// Only dry runs are sent. A name is found taken only after the rest has passed validation.
    pub async fn try_change(
        &self,
        TryChange { target, body, marks }: &TryChange,
    ) -> Result<Way, Fault> {
        let connection = &*self.connect().await?;
        let api = &served(connection, target, body["apiVersion"].as_str()).await?;
        let update = Update { connection, api, target, body: marked(target, body, marks) };
        let refusal = match update.apply(apply_params().dry_run()).await {
            Ok(_) => return Ok(Way::InPlace),
            Err(fault) if fault.shows(Symptom::Unprocessable) => fault.cause,
            Err(fault) => return refused(fault),
        };
        let live = update.read().await?;
        let has_fields_to_take =
            field_owners::is_hand_edited(&live) || update.stale_defaults(&live).await?.is_some();
        if has_fields_to_take && update.could_be_overwritten().await {
            return Ok(Way::InPlace);
        }
        if let Some(taken) = self.taken_slot(&update, &live).await? {
            return Ok(taken);
        }
        // The old object has freed its own slots by the time that the new one is made.
        let successor =
            without_slots(&api.kind, &update.body, |value| has_slot(&live["spec"], value));
        match connection.transport.send(&post(api, target, &successor, "&dryRun=All")?).await {
            Err(fault) if fault.cause.code != "AlreadyExists" => refused(fault),
            _ => Ok(Way::Anew(refusal)),
        }
    }

    /// The server's dry run does not check that a Service's address is free.
    async fn taken_slot(&self, update: &Update<'_>, live: &Value) -> Result<Option<Way>, Fault> {
        let Update { connection, api, body, .. } = update;
        let wanted = &slots::of(&api.kind, body) - &slots::of(&api.kind, live);
        let Some(first) = wanted.first().filter(|_| api.kind == service::KIND) else {
            return Ok(None);
        };
        let keep = |other: Value| {
            let slot = slots::of(&api.kind, &other).intersection(&wanted).next()?.clone();
            let Sighting { address, identity, .. } = self.sight(api, &other);
            Some(Way::Taken {
                holder: Some(identity),
                cause: Cause::new("", format!("{address} has the {slot}")),
            })
        };
        match connection.list(api, None, &ListParams::default(), true, keep).await {
            Err(fault) if fault.class == Class::Denied => {
                let why = format!("the role may not look whether the {first} is free");
                Ok(Some(Way::Taken { holder: None, cause: Cause::new("", why) }))
            }
            taken => Ok(taken?.pop()),
        }
    }

    /// A role that may not list autoscalers deploys none.
    pub async fn autoscalers(&self, workload: &Address) -> Result<Vec<Sighting>, Fault> {
        let connection = self.connect().await?;
        let Some(api) = connection.api(AUTOSCALER, None).await? else { return Ok(Vec::new()) };
        let keep = |autoscaler: Value| {
            let target = &autoscaler["spec"]["scaleTargetRef"];
            let scales_workload = workload.kind.split('.').next() == Some(text(&target["kind"]))
                && target["name"] == workload.local_name();
            scales_workload.then(|| self.sight(&api, &autoscaler))
        };
        match connection.list(&api, workload.namespace(), &ListParams::default(), true, keep).await
        {
            Err(fault) if fault.class == Class::Denied => Ok(Vec::new()),
            listed => listed,
        }
    }
}

fn refused(fault: Fault) -> Result<Way, Fault> {
    match fault.class {
        Class::Invalid | Class::Denied => Ok(Way::None(fault.cause)),
        _ => Err(fault),
    }
}
