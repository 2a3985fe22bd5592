//! The real world behind [`Cloud`]. This file only routes.

pub(crate) mod aws;
mod children;
pub(crate) mod kube;
mod messages;
mod preparation;
pub(crate) mod processes;
mod readback;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use quittance_ledger::{Address, Evidence, Opening, Place, Time};
use tokio::sync::{Mutex, mpsc, watch};

use self::aws::Aws;
use self::kube::Cluster;
use crate::Quittance;
use crate::cloud::{Cloud, Contact, Fault, Finding, Intent, Question, Receipt, Request, Target};
use crate::runfile::{Blueprint, Reference, interpolate};
use crate::secrets::Secrets;

pub(crate) struct Live {
    pub quittance: Quittance,
    pub opening: Opening,
    pub aws: Option<Arc<Aws>>,
    pub clusters: BTreeMap<String, Cluster>,
    /// Only steps need it. Teardown and proof go by the ledger alone.
    pub blueprint: Option<Blueprint>,
    pub secrets: Arc<Secrets>,
    /// The damaged runs that this one has taken over, with their children.
    pub salvaged: Vec<String>,
    interruption: watch::Sender<Option<i32>>,
    /// What the clusters' watches report.
    changes: Mutex<mpsc::UnboundedReceiver<Address>>,
}

impl Live {
    pub async fn new(
        quittance: &Quittance,
        opening: &Opening,
        blueprint: Option<Blueprint>,
        secrets: Arc<Secrets>,
    ) -> Self {
        let timeout = opening.policy.request_timeout;
        let aws = match &opening.scope.aws {
            Some(scope) => Some(Arc::new(Aws::new(scope, timeout).await)),
            None => None,
        };
        let (reports, changes) = mpsc::unbounded_channel();
        let clusters = (opening.scope.clusters.keys())
            .map(|name| (name.clone(), Cluster::new(name, opening, aws.clone(), reports.clone())))
            .collect();
        let (quittance, opening) = (quittance.clone(), opening.clone());
        Self {
            quittance,
            opening,
            aws,
            clusters,
            blueprint,
            secrets,
            interruption: watch::Sender::new(None),
            changes: Mutex::new(changes),
            salvaged: Vec::new(),
        }
    }

    pub fn aws(&self) -> Result<&Aws, Fault> {
        self.aws.as_deref().ok_or_else(|| Fault::invalid("the run has no AWS account"))
    }

    pub fn cluster(&self, name: &str) -> Result<&Cluster, Fault> {
        self.clusters
            .get(name)
            .ok_or_else(|| Fault::invalid(format!("the run has no cluster {name}")))
    }

    /// The questions of a batch share their place, and their kind or their stack.
    async fn answer_batch(&self, kin: bool, targets: &[Target]) -> Result<Vec<Finding>, Fault> {
        let target = &targets[0];
        let presences = match (&target.address.place, kin) {
            (Place::Cluster(name), true) => {
                return Ok(self
                    .cluster(name)?
                    .kin(targets)
                    .await?
                    .into_iter()
                    .map(Finding::Kin)
                    .collect());
            }
            (Place::Region(region), true) => {
                let region = self.aws()?.region(region).await?;
                let each = join_all(targets.iter().map(|target| region.kin(target))).await;
                return each.into_iter().map(|kin| kin.map(Finding::Kin)).collect();
            }
            (_, true) => return Ok(vec![Finding::Kin(Vec::new())]),
            (Place::Cluster(name), _) => self.cluster(name)?.presence(targets).await?,
            (Place::Region(region), _) => {
                self.aws()?.region(region).await?.presence(targets).await?
            }
            (Place::Host(host), _) => vec![processes::presence(host, target).await?],
            (Place::Ledger, _) => vec![self.child_presence(target).await?],
        };
        Ok(presences.into_iter().map(Finding::Presence).collect())
    }

    async fn answer(&self, question: Question) -> Result<Finding, Fault> {
        Ok(match question {
            Question::Presence(_) | Question::Kin(_) => {
                return Err(Fault::invalid("this is answered in batches"));
            }
            Question::Survey(survey) => Finding::Survey(match &survey.place {
                Place::Region(region) => self.aws()?.region(region).await?.survey(&survey).await?,
                Place::Cluster(name) => self.cluster(name)?.survey(&survey).await?,
                Place::Host(_) | Place::Ledger => self.child_runs().await?,
            }),
            Question::Dependants(search) => Finding::Survey(match &search.place {
                Place::Cluster(name) => self.cluster(name)?.dependants(&search).await?,
                place => return Err(Fault::invalid(format!("{place} has no owner references"))),
            }),
            Question::ChangeSet { stack, id } => Finding::ChangeSet(
                self.region_of(&stack.address.place).await?.change_set(&stack, &id).await?.into(),
            ),
            Question::Contact { place, with_names } => Finding::Contact(match &place {
                Place::Region(region) => {
                    self.aws()?.region(region).await?.contact(with_names).await?
                }
                Place::Cluster(name) => self.cluster(name)?.contact().await?,
                // A child names its parent's nonce, which cannot be older than the claim.
                Place::Host(_) | Place::Ledger => {
                    Contact { time: Time::default(), undated: Evidence::new() }
                }
            }),
            Question::Pin { cluster, outputs } => {
                let pin =
                    self.cluster(&cluster)?.pin(|name| self.cluster_name(name, &outputs)).await?;
                Finding::Pin(pin)
            }
            Question::Work(attempt) => Finding::Work(Arc::new(self.work(&attempt).await?)),
            Question::Readback(check) => Finding::Readback(self.read_back(&check).await),
            Question::Diagnosis(targets) => {
                Finding::Diagnosis(match targets.first().map(|it| &it.address.place) {
                    Some(Place::Region(region)) => {
                        self.aws()?.region(region).await?.root_cause(targets[0].id()).await?
                    }
                    _ => self.diagnose(&targets).await,
                })
            }
            Question::Fingerprint(stack) => Finding::Fingerprint(
                self.region_of(&stack.place).await?.fingerprint(&stack.name).await?,
            ),
        })
    }

    pub async fn region_of(&self, place: &Place) -> Result<aws::Region<'_>, Fault> {
        self.aws()?.region(&place.to_string()).await
    }

    /// An EKS cluster's name, from what the ledger holds.
    pub fn cluster_name(
        &self,
        written: &str,
        outputs: &crate::cloud::Outputs,
    ) -> Result<String, Fault> {
        let filled = interpolate(written, |reference| {
            let value = match reference {
                Reference::RunId => Some(&self.opening.run),
                Reference::Var(name) => self.opening.vars.get(name),
                Reference::Output { step, stack, name } => outputs.get(step).and_then(|it| {
                    it.get(&stack.map_or(name.into(), |stack| format!("{stack}/{name}")))
                }),
                Reference::Labels | Reference::Secret(_) => None,
            };
            value.cloned().ok_or_else(String::new)
        });
        filled.map_err(|it| {
            Fault::invalid(format!(
                "the cluster's name needs `{}`, which has no value",
                it.reference
            ))
        })
    }

    async fn diagnose(&self, targets: &[Target]) -> crate::cloud::Cause {
        let each = targets.iter().map(|target| async move {
            let Place::Cluster(name) = &target.address.place else { return None };
            let logs = self.quittance.pod_logs.as_deref().map(|folder| (folder, &*self.secrets));
            let diagnosis = self.cluster(name).ok()?.diagnose(target, logs).await;
            diagnosis
                .unwrap_or_else(|fault| Some(format!("{} cannot be read: {fault}", target.address)))
        });
        crate::cloud::Cause::new(
            "",
            join_all(each).await.into_iter().flatten().collect::<Vec<_>>().join("; "),
        )
    }

    async fn act(&self, intent: &Intent) -> Result<Receipt, Fault> {
        match (&intent.target.address.place, &intent.request) {
            (Place::Region(region), _) => self.aws()?.region(region).await?.send(intent).await,
            (Place::Cluster(name), _) => self.cluster(name)?.send(intent).await,
            (Place::Host(_), Request::Run { command, marks, log_name }) => {
                self.run_command(&intent.target, command, marks, log_name).await
            }
            (Place::Host(_), _) => {
                processes::stop(&intent.target, self.opening.policy.request_timeout / 3).await
            }
            (Place::Ledger, _) => self.tear_down_child(&intent.target).await,
        }
    }
}

#[async_trait]
impl Cloud for Live {
    async fn ask(&self, questions: Vec<Question>) -> Vec<Result<Finding, Fault>> {
        let kin = matches!(questions.first(), Some(Question::Kin(_)));
        let (mut targets, mut results) = (Vec::new(), Vec::new());
        for question in questions {
            match question {
                Question::Presence(target) | Question::Kin(target) => targets.push(target),
                other => results.push(self.answer(other).await),
            }
        }
        if !targets.is_empty() {
            results = match self.answer_batch(kin, &targets).await {
                Ok(findings) => findings.into_iter().map(Ok).collect(),
                Err(fault) => vec![Err(fault); targets.len()],
            };
        }
        results.iter_mut().for_each(|result| messages::finding(&self.secrets, result));
        results
    }

    async fn send(&self, intent: &Intent) -> Result<Receipt, Fault> {
        let mut result = self.act(intent).await;
        messages::receipt(&self.secrets, &mut result);
        result
    }

    fn interrupt(&self, signal: i32) {
        self.interruption.send_replace(Some(signal));
    }

    async fn changes(&self) -> Vec<Address> {
        let mut changed = Vec::new();
        // A run without clusters has no watch, and so no sender.
        if self.changes.lock().await.recv_many(&mut changed, usize::MAX).await == 0 {
            std::future::pending::<()>().await;
        }
        changed
    }
}
