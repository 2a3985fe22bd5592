//! What is fixed for a whole run: its timeouts, its account and regions, and its clusters.

use std::collections::BTreeMap;
use std::time::Duration;

use quittance_ledger::{AwsScope, Cluster, ClusterAccess, Policy, StepId};

use super::Blueprint;
use super::files::Mistake;
use super::render::{Rendered, Renderer, UNKNOWN};
use super::schema::{self, OnSignal, Text};
use super::steps::{ClusterUse, Step, StepKeys};

/// The run's name for the current context's cluster, if the file declares none.
pub const IMPLICIT_CLUSTER: &str = "default";
pub(super) const LONGEST: Duration = Duration::from_secs(3650 * 86_400);
/// The longest that AWS says a new queue, and a new secret, can be missing from its listing.
const QUEUE_LAG: Duration = Duration::from_secs(60);
const SECRET_LAG: Duration = Duration::from_secs(300);

impl Blueprint {
    pub(super) fn keep_scope_only(&mut self) {
        let has_a_cluster = self.needs_a_cluster() || self.file.steps.iter().any(asks_for_tracking);
        let file = &mut self.file;
        if file.aws.is_none() && file.steps.iter().any(uses_aws) {
            file.aws = Some(schema::Aws::default());
        }
        if file.clusters.is_empty() && has_a_cluster {
            file.clusters.insert(IMPLICIT_CLUSTER.into(), schema::Cluster::default());
        }
        file.clusters.retain(|_, cluster| {
            cluster.eks.as_ref().is_none_or(|name| !name.value.contains("steps."))
        });
        file.vars.retain(|_, value| value.is_some());
        file.steps.clear();
        self.scope_only = true;
    }

    /// Whether a cluster must be pinned before the first step. A tracked command can wait for its
    /// first write, unless something else in the file counts on its cluster.
    fn needs_a_cluster(&self) -> bool {
        let steps = &self.file.steps;
        let relies_on_cluster = !self.tracks_by_default
            || self.file.aws.as_ref().is_some_and(|aws| aws.require_clean)
            || steps.iter().any(|step| step.queue.is_some() || step.named_cluster().is_some());
        let always_uses_cluster =
            |step: &Step| step.kinds().any(|keys| keys.cluster_use() == ClusterUse::Always);
        steps
            .iter()
            .any(|step| always_uses_cluster(step) || relies_on_cluster && asks_for_tracking(step))
    }

    /// How long the listings that a scan reads can lag. `None` if the file sets `settle`.
    /// A scan of every type does not hold each run up for secrets, which the tagging API lists too.
    pub(super) fn listing_lag(&self) -> Option<Duration> {
        let kinds = &self.draft.scope.aws.as_ref().filter(|_| self.file.settle.is_none())?.kinds;
        let has = |kind: &str| kinds.iter().any(|it| it == kind);
        match has("AWS::SecretsManager::Secret") {
            true => Some(SECRET_LAG),
            false => (kinds.is_empty() || has("AWS::SQS::Queue")).then_some(QUEUE_LAG),
        }
    }
}

impl Renderer<'_> {
    /// Renders a value that must be known before any step runs, and so cannot use an output.
    pub(super) fn fixed(&mut self, text: &Text) -> Rendered<String> {
        let value = self.name(text)?;
        match value.contains(UNKNOWN) {
            true => Err(self.mistake(
                text,
                "this is fixed when the run starts, so it can only use vars and run.id",
            )),
            false => Ok(value),
        }
    }

    pub(super) fn all_fixed(&mut self, texts: &[Text]) -> Rendered<Vec<String>> {
        texts.iter().map(|text| self.fixed(text)).collect()
    }

    fn duration(&mut self, text: Option<&Text>, default_seconds: u64) -> Rendered<Duration> {
        let Some(text) = text else { return Ok(Duration::from_secs(default_seconds)) };
        let written = self.fixed(text)?;
        parse_duration(&written).map_err(|why| self.mistake(text, why))
    }

    pub(super) fn limit(
        &mut self,
        text: Option<&Text>,
        default_seconds: u64,
    ) -> Rendered<Duration> {
        match (self.duration(text, default_seconds)?, text) {
            (Duration::ZERO, Some(text)) => {
                Err(self.mistake(text, "nothing can finish in no time; give a longer timeout"))
            }
            (span, _) => Ok(span),
        }
    }

    pub(super) fn policy(&mut self) -> Rendered<(Policy, Option<Duration>)> {
        let file = &self.blueprint.file;
        let policy = Policy {
            settle: self.duration(file.settle.as_ref(), 30)?,
            request_timeout: self.limit(file.request_timeout.as_ref(), 30)?,
            teardown_timeout: self.limit(file.teardown_timeout.as_ref(), 2 * 3600)?,
            suspend_on_signal: file.on_signal == Some(OnSignal::Suspend),
            ..Policy::default()
        };
        let expires = self.optional(file.expires_after.as_ref())?.as_deref() != Some("never");
        Ok((
            policy,
            expires.then(|| self.duration(file.expires_after.as_ref(), 24 * 3600)).transpose()?,
        ))
    }

    /// Returns the AWS scope, if the run needs one. The account and regions are empty where the
    /// file leaves them to the credentials.
    pub(super) fn aws_scope(&mut self) -> Rendered<Option<AwsScope>> {
        let file = &self.blueprint.file;
        let Some(aws) = &file.aws else {
            let needed = file.steps.iter().any(uses_aws)
                || file.clusters.values().any(|cluster| cluster.eks.is_some());
            return Ok(needed.then(AwsScope::default));
        };
        let account =
            aws.account.as_ref().map(|text| self.fixed(text)).transpose()?.unwrap_or_default();
        if let Some(text) = aws
            .account
            .as_ref()
            .filter(|_| account.len() != 12 || !account.bytes().all(|it| it.is_ascii_digit()))
        {
            return Err(self
                .mistake(text, format!("`{account}` is not an account id, which has 12 digits")));
        }
        let regions = self.all_fixed(&aws.regions)?;
        let shape = regex::Regex::new("^[a-z]+(-[a-z]+)+-[0-9]+$")
            .map_err(|error| Mistake(error.to_string()))?;
        if let Some(index) = (0..regions.len())
            .find(|it| !shape.is_match(&regions[*it]) || regions[..*it].contains(&regions[*it]))
        {
            return Err(self.mistake(
                &aws.regions[index],
                format!("`{}` is repeated, or is not a region such as us-east-1", regions[index]),
            ));
        }
        let (ignore, kinds) = (self.all_fixed(&aws.ignore)?, self.all_fixed(&aws.kinds)?);
        Ok(Some(AwsScope {
            partition: String::new(),
            account,
            regions,
            exclusive: aws.exclusive,
            ignore,
            kinds,
        }))
    }

    pub(super) fn clusters(&mut self) -> Rendered<BTreeMap<String, Cluster>> {
        let file = &self.blueprint.file;
        if file.clusters.is_empty() && self.blueprint.needs_a_cluster() {
            return Ok([(
                IMPLICIT_CLUSTER.into(),
                self.cluster(IMPLICIT_CLUSTER, &schema::Cluster::default())?,
            )]
            .into());
        }
        file.clusters
            .iter()
            .map(|(name, cluster)| Ok((name.clone(), self.cluster(name, cluster)?)))
            .collect()
    }

    /// The `ignore` patterns of each `exclusive` cluster.
    pub(super) fn exclusive_clusters(
        &mut self,
        clusters: &BTreeMap<String, Cluster>,
    ) -> Rendered<BTreeMap<String, Vec<String>>> {
        let exclusive = self.blueprint.file.clusters.iter().filter(|(_, it)| it.exclusive);
        let each = exclusive.map(|(name, cluster)| match &cluster.eks {
            Some(eks) if !clusters[name].after.is_empty() => Err(self.mistake(
                eks,
                "a cluster that a step makes has no baseline, and goes with the run; drop `exclusive`",
            )),
            _ => Ok((name.clone(), self.all_fixed(&cluster.ignore)?)),
        });
        each.collect()
    }

    fn cluster(&mut self, name: &str, cluster: &schema::Cluster) -> Rendered<Cluster> {
        self.touched.steps.clear();
        let access = match (&cluster.context, cluster.in_cluster, &cluster.eks) {
            (context, false, None) => ClusterAccess::Context(
                context.as_ref().map(|it| self.fixed(it)).transpose()?.unwrap_or_default(),
            ),
            (None, true, None) => ClusterAccess::InCluster,
            (None, false, Some(eks)) => {
                self.name(eks)?;
                let region = self.region(cluster.region.as_ref())?;
                ClusterAccess::Eks { name: eks.value.clone(), region: region.replace(UNKNOWN, "") }
            }
            _ => {
                let line = self
                    .blueprint
                    .document
                    .line_of(name, self.blueprint.document.line_of("clusters", 1));
                return Err(self
                    .blueprint
                    .document
                    .mistake(line, "give only one of `context`, `in_cluster` and `eks`"));
            }
        };
        let after = self.touched.steps.iter().map(|step| StepId(*step as u32)).collect();
        Ok(Cluster {
            access,
            namespaces: self.all_fixed(&cluster.namespaces)?,
            kinds: self.all_fixed(&cluster.kinds)?,
            after,
            pin: None,
        })
    }
}

pub fn parse_duration(written: &str) -> Result<Duration, String> {
    let span = humantime::parse_duration(written).ok().filter(|span| *span <= LONGEST);
    span.ok_or_else(|| {
        format!(
            "`{written}` is not a duration of up to ten years; write it like 90s, 10m, 6h or 7d"
        )
    })
}

fn uses_aws(step: &Step) -> bool {
    step.kinds().any(StepKeys::uses_aws)
}

fn asks_for_tracking(step: &Step) -> bool {
    step.command.as_ref().is_some_and(|command| command.stated_tracking() == Some(true))
}
