//! From the file to the opening: vars, the step graph, and the checks across steps.

use std::collections::BTreeSet;

use petgraph::graphmap::DiGraphMap;
use quittance_ledger::{Evidence, Opening, Scope, StepDefinition, StepId, When, is_run_id};

use super::Blueprint;
use super::files::{Mistake, suggest, tidy};
use super::interpolate::{Reference, interpolate};
use super::limits::{check_opening, check_settings};
use super::render::{Rendered, Touched, Use, unfilled};
use super::steps::{ClusterUse, Step};

const MAX_STEPS: usize = 1000;
const MAX_INPUTS: usize = 2000;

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
            for keys in step.kinds() {
                let paths = renderer.list(keys.produces(), Use::Name)?;
                produced.extend(paths.into_iter().map(|path| (index, tidy(path))));
            }
        }
        self.produced = produced;
        let mut renderer = self.renderer(None, None);
        renderer.declare_secrets()?;
        let (policy, lifetime) = renderer.policy()?;
        let protect =
            renderer.list(self.file.aws.as_ref().map_or(&[], |aws| &aws.protect), Use::Name)?;
        let aws = renderer.aws_scope()?;
        renderer.aws = aws.as_ref();
        let clusters = renderer.clusters()?;
        let exclusive = renderer.exclusive_clusters(&clusters)?;
        let mut steps = Vec::new();
        for (index, step) in self.file.steps.iter().enumerate() {
            let mut spec = renderer.spec(index, step, &clusters)?;
            let mut trial = self.renderer(aws.as_ref(), None);
            trial.touched.size = renderer.touched.size;
            let (_, touched) = self.render(index, &spec, trial)?;
            self.check_sources(step, &touched)?;
            spec.open_claim |= touched.labels;
            // A step that may not use its cluster at all does not wait for that to be made.
            let incidental = step.named_cluster().is_none()
                && step.kinds().any(|it| it.cluster_use() == ClusterUse::IfOnlyOne);
            let makers = spec.cluster.iter().filter(|_| !incidental);
            let makers: Vec<_> = makers.flat_map(|name| clusters[name].after.clone()).collect();
            let needs: BTreeSet<_> = touched
                .steps
                .iter()
                .map(|it| StepId(*it as u32))
                .chain(makers)
                .chain(spec.needs)
                .collect();
            steps.push(StepDefinition { needs: needs.into_iter().collect(), ..spec });
            renderer.touched.absorb(touched);
        }
        let Touched { secrets, vars, mut inputs, mut objections, .. } = renderer.touched;
        objections
            .extend(self.idle_settings()?.into_iter().chain(self.undeclared_secrets(&secrets)));
        let secrets: BTreeSet<_> = secrets.into_iter().map(|(name, _)| name).collect();
        objections.extend(self.credentials_in_vars(&secrets));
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
            steps: steps.iter().map(StepDefinition::stored_spec).collect(),
            ..Opening::default()
        };
        check_opening(&self.draft)
            .map_err(|why| self.document.mistake(self.document.line_of("vars", 1), why))?;
        self.objections = objections;
        self.require_clean = self.file.aws.as_ref().is_some_and(|aws| aws.require_clean);
        (self.steps, self.exclusive) = (steps, exclusive);
        check_settings(self.settings().into_iter())
            .map_err(|why| self.document.mistake(self.document.line_of("shared", 1), why))?;
        (self.secret_names, self.lifetime, self.protect) = (secrets, lifetime, protect);
        Ok(())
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
        Ok(())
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

    /// A step that only runs after a failure gives nothing to one that runs without.
    fn check_sources(&self, step: &Step, touched: &Touched) -> Rendered<()> {
        let mut sources = touched.steps.iter().map(|index| &self.file.steps[*index]);
        match sources.find(|it| it.when() == When::Failure && step.when() != When::Failure) {
            Some(source) => Err(self.document.mistake(
                step.id.line,
                format!("it uses what step {} gives, which only runs after a failure; give both the same `when`", source.id.value),
            )),
            None => Ok(()),
        }
    }

    fn check_graph(&self, steps: &[StepDefinition]) -> Rendered<()> {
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
        self.objections.extend(other.objections);
        self.size = other.size;
    }
}
