//! What the ledger keeps of a step: all that teardown obeys without the run file.

use std::collections::BTreeMap;

use quittance_ledger::{Cluster, PublicKey, StepId, StepKind, StepSpec};

use super::files::{suggest, tidy};
use super::render::{Rendered, Renderer};
use super::schema::{self, Step, Text};
use super::scope::needs_cluster;

impl Renderer<'_> {
    /// With only the needs that are written down.
    pub(super) fn spec(
        &mut self,
        index: usize,
        step: &Step,
        clusters: &BTreeMap<String, Cluster>,
    ) -> Rendered<StepSpec> {
        let given = [
            (step.stack.is_some(), StepKind::Stack, 3600),
            (step.cdk.is_some(), StepKind::Cdk, 3600),
            (step.kubernetes.is_some(), StepKind::Kubernetes, 1800),
            (step.queue.is_some(), StepKind::Queue, 1800),
            (step.command.is_some(), StepKind::Command, 1800),
            (step.check.is_some(), StepKind::Check, 300),
        ];
        let [(_, kind, default_seconds)] =
            given.into_iter().filter(|it| it.0).collect::<Vec<_>>()[..]
        else {
            return Err(self.mistake(
                &step.id,
                "a step has exactly one of stack, cdk, kubernetes, queue, command and check",
            ));
        };
        if step.once && step.retries > 0 {
            return Err(
                self.mistake(&step.id, "`once` and `retries` contradict each other; keep one")
            );
        }
        let ids = self.blueprint.file.steps.iter().map(|step| step.id.value.as_str());
        let need = |text: &Text| match ids.clone().position(|id| id == text.value) {
            Some(position) => Ok(StepId(position as u32)),
            None => Err(self.mistake(
                text,
                format!("there is no step `{}`; {}", text.value, suggest(&text.value, ids.clone())),
            )),
        };
        let needs = match &step.needs {
            Some(needs) => needs.iter().map(need).collect::<Rendered<_>>()?,
            None => index.checked_sub(1).map(|above| StepId(above as u32)).into_iter().collect(),
        };
        let options = step
            .stack
            .as_ref()
            .map(schema::Stack::options)
            .or(step.cdk.as_ref().map(schema::Cdk::options));
        let approvers = options.map_or(&[][..], |options| options.approvers);
        Ok(StepSpec {
            id: step.id.value.clone(),
            kind,
            needs,
            cluster: self.cluster_of(step, clusters)?,
            timeout: self.limit(step.timeout.as_ref(), default_seconds)?,
            retries: step.retries,
            once: step.once,
            open_claim: kind == StepKind::Command,
            purge: options.is_some_and(|it| it.purge)
                || step.command.as_ref().is_some_and(|it| it.purge),
            keep: self.all_fixed(options.map_or(&[], |options| options.keep))?,
            keep_volumes: options.is_some_and(|it| it.keep_volumes),
            keep_record: step.queue.as_ref().is_some_and(|it| it.keep_record),
            approvers: approvers.iter().map(|text| self.approver(text)).collect::<Rendered<_>>()?,
        })
    }

    fn cluster_of(
        &mut self,
        step: &Step,
        clusters: &BTreeMap<String, Cluster>,
    ) -> Rendered<Option<String>> {
        let names = clusters.keys().map(String::as_str);
        let required = needs_cluster(step) || step.queue.is_some();
        match step_cluster(step) {
            Some(text) if clusters.contains_key(&text.value) => Ok(Some(text.value.clone())),
            Some(text) => Err(self.mistake(
                text,
                format!("there is no cluster `{}`; {}", text.value, suggest(&text.value, names)),
            )),
            None if clusters.len() > 1 && required => {
                Err(self
                    .mistake(&step.id, "there are several clusters; pick one with `cluster: NAME`"))
            }
            None => Ok(clusters
                .keys()
                .next()
                .filter(|_| clusters.len() == 1 && (required || step.command.is_some()))
                .cloned()),
        }
    }

    fn approver(&mut self, text: &Text) -> Rendered<PublicKey> {
        let path = tidy(self.fixed(text)?);
        self.read(&path, text)?;
        PublicKey::read(&self.blueprint.folder.join(&path))
            .map_err(|error| self.mistake(text, error))
    }
}

pub(super) fn step_cluster(step: &Step) -> Option<&Text> {
    let checked = step.check.as_ref().and_then(|check| check.kubernetes.as_ref()?.cluster.as_ref());
    (step.cluster.as_ref().or(checked))
        .or(step.check.as_ref().and_then(|it| it.cluster.as_ref()))
        .or(step.kubernetes.as_ref().and_then(|it| it.cluster.as_ref()))
        .or(step.queue.as_ref().and_then(|it| it.cluster.as_ref()))
        .or(step.command.as_ref().and_then(|it| it.cluster.as_ref()))
}
