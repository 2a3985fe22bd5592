//! From the file to the opening: the policy, the scope and the step graph.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use petgraph::graphmap::DiGraphMap;
use quittance_ledger::{
    AwsScope, Cluster, ClusterAccess, Evidence, Opening, Policy, PublicKey, Scope, StepId,
    StepKind, StepSpec, is_run_id,
};

use super::Blueprint;
use super::files::{Document, Mistake, suggest, tidy};
use super::interpolate::{Reference, interpolate};
use super::render::{Rendered, Renderer, Touched, UNKNOWN, Use, unfilled};
use super::schema::{self, OnSignal, Step, Text};
use super::stacks::Outline;

const MAX_STEPS: usize = 1000;
const MAX_INPUTS: usize = 2000;
const IMPLICIT_CLUSTER: &str = "default";

impl Blueprint {
    pub(super) fn compile(&mut self, overrides: &Evidence) -> Rendered<()> {
        if !is_run_id(&self.run) {
            let rule =
                "use up to 40 lower-case letters, digits and hyphens, with no hyphen at either end";
            return Err(Mistake(format!("`{}` is not a run id; {rule}", self.run)));
        }
        self.vars = self.resolve_vars(overrides)?;
        self.check_step_ids()?;
        let mut renderer = self.renderer(None, None);
        let mut produced = Vec::new();
        for (index, step) in self.file.steps.iter().enumerate() {
            let paths = renderer
                .list(step.command.as_ref().map_or(&[], |command| &command.produces), Use::Name)?;
            produced.extend(paths.into_iter().map(|path| (index, tidy(path))));
        }
        self.produced = produced;
        let mut renderer = self.renderer(None, None);
        let (policy, lifetime) = renderer.policy()?;
        let protect =
            renderer.list(self.file.aws.as_ref().map_or(&[], |aws| &aws.protect), Use::Name)?;
        let aws = renderer.aws_scope()?;
        renderer.aws = aws.as_ref();
        let clusters = renderer.clusters()?;
        let mut steps = Vec::new();
        for (index, step) in self.file.steps.iter().enumerate() {
            let mut spec = renderer.spec(index, step, &clusters)?;
            let (_, touched) = self.render(index, &spec, self.renderer(aws.as_ref(), None))?;
            spec.open_claim |= touched.labels;
            let makers = spec
                .cluster
                .iter()
                .filter(|_| spec.kind != StepKind::Command || step_cluster(step).is_some());
            let makers: Vec<_> = makers.flat_map(|name| clusters[name].after.clone()).collect();
            let needs: BTreeSet<_> = touched
                .steps
                .iter()
                .map(|it| StepId(*it as u32))
                .chain(makers)
                .chain(spec.needs)
                .collect();
            steps.push(StepSpec { needs: needs.into_iter().collect(), ..spec });
            renderer.touched.absorb(touched);
        }
        let Touched { secrets, vars, mut inputs, .. } = renderer.touched;
        self.check_graph(&steps)?;
        self.check_vars(overrides, &vars)?;
        inputs.insert(RUN_FILE.into(), self.document.digest.clone());
        if inputs.len() > MAX_INPUTS {
            return Err(self
                .document
                .mistake(1, format!("the run reads more than {MAX_INPUTS} files; join some")));
        }
        self.draft = Opening {
            run: self.run.clone(),
            name: self.file.name.value.clone(),
            run_file: std::path::absolute(&self.document.path)
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            inputs,
            vars: self.vars.clone(),
            secrets: secrets.iter().cloned().collect(),
            policy,
            scope: Scope { aws, clusters },
            steps,
            ..Opening::default()
        };
        self.require_clean = self.file.aws.as_ref().is_some_and(|aws| aws.require_clean);
        (self.secret_names, self.lifetime, self.protect) = (secrets, lifetime, protect);
        Ok(())
    }

    pub(super) fn keep_scope_only(&mut self) {
        let file = &mut self.file;
        if file.aws.is_none() && file.steps.iter().any(uses_aws) {
            file.aws = Some(schema::Aws::default());
        }
        if file.clusters.is_empty() && file.steps.iter().any(needs_cluster) {
            file.clusters.insert(IMPLICIT_CLUSTER.into(), schema::Cluster::default());
        }
        file.clusters.retain(|_, cluster| {
            cluster.eks.as_ref().is_none_or(|name| !name.value.contains("steps."))
        });
        file.vars.retain(|_, value| value.is_some());
        file.steps.clear();
        self.scope_only = true;
    }

    fn resolve_vars(&self, overrides: &Evidence) -> Rendered<Evidence> {
        let mut vars = overrides.clone();
        for (name, text) in self.file.vars.iter().filter(|(name, _)| !overrides.contains_key(*name))
        {
            let unset = || {
                self.document.mistake(
                    self.document.line_of(name, 1),
                    format!("`{name}` has no value; give `--var {name}=VALUE`"),
                )
            };
            let text = text.as_ref().ok_or_else(unset)?;
            let value =
                interpolate(&text.value, |reference| match reference {
                    Reference::RunId => Ok(self.run.clone()),
                    _ => Err("vars are recorded before any step runs, so they can only use run.id"
                        .into()),
                });
            vars.insert(name.clone(), value.map_err(|it| unfilled(&self.document, text.line, it))?);
        }
        Ok(vars)
    }

    fn check_vars(&self, overrides: &Evidence, used: &BTreeSet<String>) -> Rendered<()> {
        let declared = self.file.vars.keys().chain(used).map(String::as_str);
        if let Some(stray) = overrides
            .keys()
            .find(|name| !self.scope_only && !declared.clone().any(|it| it == *name))
        {
            return Err(Mistake(format!(
                "--var {stray}: the run file has no such variable; {}",
                suggest(stray, declared)
            )));
        }
        match self.vars.iter().find(|(_, value)| self.secrets.within(value)) {
            Some((name, _)) => Err(Mistake(format!(
                "the variable {name} holds a secret, and vars are recorded; use secrets.X"
            ))),
            None => Ok(()),
        }
    }

    fn check_step_ids(&self) -> Rendered<()> {
        let mut seen = BTreeSet::new();
        for Step { id, .. } in &self.file.steps {
            let why = match &id.value {
                _ if seen.len() == MAX_STEPS => format!("a run has at most {MAX_STEPS} steps"),
                name if !is_step_id(name) => {
                    format!("`{name}` is not a step id; use up to 64 letters, digits, `-` and `_`")
                }
                name if !seen.insert(name) => {
                    format!("another step has the id `{name}`; rename one")
                }
                _ => continue,
            };
            return Err(self.document.mistake(id.line, why));
        }
        Ok(())
    }

    fn check_graph(&self, steps: &[StepSpec]) -> Rendered<()> {
        let edges = steps
            .iter()
            .enumerate()
            .flat_map(|(index, step)| step.needs.iter().map(move |need| (index, need.0 as usize)));
        let graph: DiGraphMap<usize, ()> = edges.collect();
        let circular =
            |group: &Vec<usize>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
        let Some(mut cycle) = petgraph::algo::tarjan_scc(&graph).into_iter().find(circular) else {
            return Ok(());
        };
        cycle.sort_unstable();
        let ids: Vec<_> = cycle.iter().map(|index| steps[*index].id.as_str()).collect();
        let fix = "a step without `needs` follows the one above, and using an output adds a need; reorder them or set `needs`";
        Err(self.document.mistake(
            self.file.steps[cycle[0]].id.line,
            format!("these steps form a cycle: {}; {fix}", ids.join(", ")),
        ))
    }

    /// Refuses an output that the step can already be seen not to have.
    pub(super) fn check_output(&self, step: &str, name: &str) -> Result<(), String> {
        let Some(step) = self.file.steps.iter().find(|it| it.id.value == step) else {
            return Ok(());
        };
        if step.kubernetes.is_some() || step.check.is_some() {
            return Err("only stack, cdk, queue and command steps have outputs".into());
        }
        if step.cdk.is_some() != name.contains('/') {
            return Err("a cdk step has steps.ID.stacks.NAME.outputs.X, and other steps have steps.ID.outputs.X".into());
        }
        let path = step.stack.as_ref().map(|stack| tidy(&stack.template.value));
        let path = path
            .filter(|path| !self.produced.iter().any(|(_, produced)| path.starts_with(produced)));
        // A template that cannot be read is reported for its own step.
        let outline =
            path.and_then(|path| Outline::of(&Document::read(&self.folder.join(path)).ok()?).ok());
        match outline
            .filter(|outline| outline.transform.is_none())
            .map(|outline| outline.outputs.unwrap_or_default())
        {
            Some(outputs) if !outputs.contains_key(name) => Err(format!(
                "the template has no output `{name}`; {}",
                suggest(name, outputs.keys().map(String::as_str))
            )),
            _ => Ok(()),
        }
    }
}

/// The run file's key among the inputs, whatever the file is called.
pub const RUN_FILE: &str = "(run file)";

pub fn is_step_id(id: &str) -> bool {
    (1..=64).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl Touched {
    fn absorb(&mut self, other: Self) {
        self.secrets.extend(other.secrets);
        self.vars.extend(other.vars);
        self.inputs.extend(other.inputs);
    }
}

fn step_cluster(step: &Step) -> Option<&Text> {
    let checked = step.check.as_ref().and_then(|check| check.kubernetes.as_ref()?.cluster.as_ref());
    (step.cluster.as_ref().or(checked))
        .or(step.check.as_ref().and_then(|it| it.cluster.as_ref()))
        .or(step.kubernetes.as_ref().and_then(|it| it.cluster.as_ref()))
        .or(step.queue.as_ref().and_then(|it| it.cluster.as_ref()))
        .or(step.command.as_ref().and_then(|it| it.cluster.as_ref()))
}

fn uses_aws(step: &Step) -> bool {
    let signs = step.check.iter().flat_map(|check| &check.http).any(|http| http.sigv4.is_some());
    step.stack.is_some() || step.cdk.is_some() || step.queue.is_some() || signs
}

fn needs_cluster(step: &Step) -> bool {
    step.kubernetes.is_some() || step.check.as_ref().is_some_and(|check| check.kubernetes.is_some())
}

impl Renderer<'_> {
    /// A value that must be known before any step runs.
    fn fixed(&mut self, text: &Text) -> Rendered<String> {
        let value = self.name(text)?;
        match value.contains(UNKNOWN) {
            true => Err(self.mistake(
                text,
                "this is fixed when the run starts, so it can only use vars and run.id",
            )),
            false => Ok(value),
        }
    }

    fn all_fixed(&mut self, texts: &[Text]) -> Rendered<Vec<String>> {
        texts.iter().map(|text| self.fixed(text)).collect()
    }

    fn duration(&mut self, text: Option<&Text>, default_seconds: u64) -> Rendered<Duration> {
        let Some(text) = text else { return Ok(Duration::from_secs(default_seconds)) };
        let written = self.fixed(text)?;
        let span =
            humantime::parse_duration(&written).ok().filter(|span| span.as_secs() <= 3650 * 86_400);
        span.ok_or_else(|| self.mistake(text, format!("`{written}` is not a duration of up to ten years; write it like 90s, 10m, 6h or 7d")))
    }

    fn limit(&mut self, text: Option<&Text>, default_seconds: u64) -> Rendered<Duration> {
        match (self.duration(text, default_seconds)?, text) {
            (Duration::ZERO, Some(text)) => {
                Err(self.mistake(text, "nothing can finish in no time; give a longer timeout"))
            }
            (span, _) => Ok(span),
        }
    }

    fn policy(&mut self) -> Rendered<(Policy, Option<Duration>)> {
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

    /// The account and regions are empty where the file leaves them to the credentials.
    fn aws_scope(&mut self) -> Rendered<Option<AwsScope>> {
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

    fn clusters(&mut self) -> Rendered<BTreeMap<String, Cluster>> {
        let file = &self.blueprint.file;
        if file.clusters.is_empty() && file.steps.iter().any(needs_cluster) {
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

    /// With only the needs that are written down.
    fn spec(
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
