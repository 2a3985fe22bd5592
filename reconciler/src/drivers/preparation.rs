//! Turns a step into work, with the parts that only the cloud can supply.

use quittance_ledger::{ClusterAccess, Place};
use quittance_planner::world::{Attempt, CdkWork, KubernetesWork, Work};
use quittance_replay::Step;

use super::BOOTSTRAP_PIN;
use super::Drivers;
use crate::cloud::{Class, Fault};
use crate::runfile::{Blueprint, Mistake, Touched};

impl From<Mistake> for Fault {
    fn from(mistake: Mistake) -> Self {
        Self::caused_by(Class::Invalid, "", mistake)
    }
}

/// A run file that has changed, and each step that has a cleanup, with that cleanup's digest.
pub(crate) struct Cleanups {
    pub file: Blueprint,
    pub steps: Vec<(Step, String)>,
}

impl Drivers {
    pub async fn work(&self, attempt: &Attempt) -> Result<Work, Fault> {
        if let Some(Cleanups { file, steps }) = &self.cleanups
            && let Some((step, written)) = steps.iter().find(|(step, _)| step.id == attempt.step)
        {
            return Ok(file.cleanup(step, written, attempt)?);
        }
        let blueprint = self.blueprint.as_ref().ok_or_else(|| Fault::invalid(&self.unloaded))?;
        let (mut work, touched) = blueprint.work(attempt, self.opening.scope.aws.as_ref())?;
        self.require_the_pinned_clusters(attempt)?;
        for note in blueprint.notes(blueprint.position(&attempt.id)?, &touched, false) {
            self.host.observer.note(&note);
        }
        match &mut work {
            Work::Kubernetes(KubernetesWork { objects, .. }) => {
                if let Some(Place::Cluster(name)) =
                    objects.first().map(|object| object.address.place.clone())
                {
                    let unknown = self.cluster(&name)?.resolve_namespaces(objects, &[]).await?;
                    // An operator may be about to define the kind.
                    unknown
                        .map_or(Ok(()), |unknown| Err(Fault::new(Class::Conflict, "", unknown)))?;
                }
            }
            Work::Cdk(CdkWork { pins, .. }) => {
                for (name, arn) in self.bootstrap_pins(&touched).await? {
                    if attempt.pins.iter().any(|pin| pin.0 == name && pin.1 != arn) {
                        return Err(Fault::invalid(format!(
                            "{name} was replaced since the run pinned it"
                        )));
                    }
                    pins.insert(name, arn);
                }
            }
            _ => {}
        }
        Ok(work)
    }

    /// A revision's outputs may name another EKS cluster than the one that the run is pinned to.
    fn require_the_pinned_clusters(&self, attempt: &Attempt) -> Result<(), Fault> {
        for (cluster, spec) in self.opening.scope.clusters.iter().filter(|_| attempt.revisable) {
            if let ClusterAccess::Eks { name: written, .. } = &spec.access
                && let Some(ClusterAccess::Eks { name: pinned, .. }) =
                    spec.pin.as_ref().map(|it| &it.access)
                && let Ok(name) = self.cluster_name(written, &attempt.outputs)
                && name != *pinned
            {
                return Err(Fault::invalid(format!(
                    "cluster {cluster} is now {name}, and the run is pinned to {pinned}; a new cluster needs a new environment"
                )));
            }
        }
        Ok(())
    }

    /// Returns the ARN of each bootstrap stack that an assembly needs, and fails if one is unfit.
    pub async fn bootstrap_pins(&self, touched: &Touched) -> Result<Vec<(String, String)>, Fault> {
        let mut pins = Vec::new();
        for (stack, version) in &touched.bootstraps {
            let arn = self.region(&stack.place).await?.bootstrap(&stack.name, *version).await?;
            pins.push((format!("{BOOTSTRAP_PIN} {} in {})", stack.name, stack.place), arn));
        }
        Ok(pins)
    }
}
