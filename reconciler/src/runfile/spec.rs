//! What the ledger keeps of a step: all that teardown obeys without the run file.

use std::collections::BTreeMap;

use quittance_ledger::{Cluster, PublicKey, StepDefinition, StepId, When};

use super::files::{suggest, tidy};
use super::idle_settings::intended_kind;
use super::render::{Rendered, Renderer};
use super::schema::Text;
use super::steps::{ClusterUse, Step};

impl Renderer<'_> {
    /// Returns the spec with only those needs that are written down.
    pub(super) fn spec(
        &mut self,
        index: usize,
        step: &Step,
        clusters: &BTreeMap<String, Cluster>,
    ) -> Rendered<StepDefinition> {
        let [keys] = Vec::from_iter(step.kinds())[..] else {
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
        let mut spec = StepDefinition {
            id: step.id.value.clone(),
            kind: keys.kind(),
            needs,
            cluster: self.cluster_of(step, keys.cluster_use(), clusters)?,
            timeout: self.limit(step.timeout.as_ref(), keys.default_timeout().as_secs())?,
            retries: step.retries,
            once: step.once,
            when: step.when(),
            ..StepDefinition::default()
        };
        if let Some(first) = step.approvers.first().filter(|_| step.when() == When::Failure) {
            let why = "a run that has failed waits for no approval, so this step could never run";
            return Err(self.mistake(first, format!("{why}; remove `approvers` or `when`")));
        }
        self.add_approvers(&step.approvers, &mut spec)?;
        keys.complete(self, &mut spec).map(|()| spec)
    }

    pub(super) fn add_approvers(
        &mut self,
        files: &[Text],
        spec: &mut StepDefinition,
    ) -> Rendered<()> {
        for text in files {
            let path = tidy(self.fixed(text)?);
            self.read(&path, text)?;
            let key = PublicKey::read(&self.blueprint.folder.join(&path));
            spec.approvers.push(key.map_err(|error| self.mistake(text, error))?);
        }
        Ok(())
    }

    /// Renders the patterns of a `shared`. One that matched nothing by mistake would let the object
    /// be deleted, so the names that only kubectl knows are refused.
    pub(super) fn shared(&mut self, patterns: &[Text]) -> Rendered<Vec<String>> {
        let check = |text: &Text| {
            let pattern = self.fixed(text)?;
            check_pattern(&pattern).map_err(|why| self.mistake(text, why))?;
            let kind = pattern.split('/').next().filter(|it| !it.contains('.')).unwrap_or_default();
            if let Some(meant) = intended_kind(kind) {
                let why = format!(
                    "`{kind}` would match nothing; did you mean `{meant}`? Another kind of that name needs its API group"
                );
                self.object_to(self.mistake(text, why))?;
            }
            Ok(pattern)
        };
        patterns.iter().map(check).collect()
    }

    fn cluster_of(
        &mut self,
        step: &Step,
        usage: ClusterUse,
        clusters: &BTreeMap<String, Cluster>,
    ) -> Rendered<Option<String>> {
        let names = clusters.keys().map(String::as_str);

        match step.named_cluster() {
            Some(text) if clusters.contains_key(&text.value) => Ok(Some(text.value.clone())),
            Some(text) => Err(self.mistake(
                text,
                format!("there is no cluster `{}`; {}", text.value, suggest(&text.value, names)),
            )),
            None if clusters.len() > 1 && usage >= ClusterUse::IfAny => {
                Err(self
                    .mistake(&step.id, "there are several clusters; pick one with `cluster: NAME`"))
            }
            None => Ok(clusters
                .keys()
                .next()
                .filter(|_| clusters.len() == 1 && usage != ClusterUse::Never)
                .cloned()),
        }
    }
}

/// Checks the form of a pattern for `shared` or `--discard`.
pub(crate) fn check_pattern(pattern: &str) -> Result<(), String> {
    let starts_as_a_kind = pattern.starts_with(|it: char| it.is_uppercase() || it == '*');
    let abbreviated =
        ["CRD", "CRDs", "PVC", "PV"].contains(&pattern.split('/').next().unwrap_or_default());
    match starts_as_a_kind && !abbreviated && !pattern.ends_with('/') {
        true => Ok(()),
        false => Err(format!(
            "`{pattern}` is not `KIND` or `KIND/name`; write the kind as manifests do, such as PersistentVolumeClaim or CustomResourceDefinition"
        )),
    }
}
