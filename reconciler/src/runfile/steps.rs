//! Turns a step into work. Queues, commands and checks need no other file, and are done here.

use std::collections::BTreeMap;
use std::sync::Arc;

use quittance_ledger::{Address, Evidence, Place, StepSpec, evidence, kind};
use serde_json::{Value, json};

use super::files::tidy;
use super::interpolate::interpolate;
use super::limits::Size;
use super::render::{Rendered, Renderer, Use, unfilled};
use super::schema::{Check, Command, Invocation, Queue, Step, Text};
use crate::cloud::{CheckWork, CommandWork, ObjectWork, Source, Work, fact};

impl Renderer<'_> {
    pub(super) fn step(&mut self, step: &Step, spec: &StepSpec) -> Rendered<Work> {
        let cluster = Place::Cluster(spec.cluster.clone().unwrap_or_default());
        match step {
            Step { stack: Some(stack), .. } => self.stack(stack),
            Step { cdk: Some(cdk), .. } => self.assembly(cdk, spec),
            Step { kubernetes: Some(objects), .. } => self.manifests(objects, &cluster),
            Step { queue: Some(queue), .. } => self.queue(queue),
            Step { command: Some(command), .. } => self.command(command, spec, step.id.line),
            Step { check: Some(check), .. } => self.check(check, cluster, step.id.line),
            _ => Err(self.mistake(&step.id, "the step has no kind")),
        }
    }

    fn queue(&mut self, queue: &Queue) -> Rendered<Work> {
        let (table, key) = (self.name(&queue.table)?, self.map(&queue.key, Use::Name)?);
        if !(1..=2).contains(&key.len()) {
            return Err(self.mistake(
                &queue.table,
                "`key` needs the table's partition key, and its sort key if it has one",
            ));
        }
        let mut item = json!(queue.item);
        self.tree(&mut item, "item", Use::Value)
            .map_err(|it| unfilled(&self.blueprint.document, 1, it))?;
        let names = &queue.attributes;
        if item[&names.status].is_null() {
            item[&names.status] = json!(names.queued);
        }
        let name = key.values().fold(table.clone(), |name, part| format!("{name}/{part}"));
        let record = ObjectWork {
            address: Address::new(
                kind::QUEUE_RECORD,
                &Place::Region(self.region(queue.region.as_ref())?),
                name,
            ),
            body: Arc::new(item),
            facts: evidence([
                (fact::SHAPE, json!({"table": table, "key": key, "names": names}).to_string()),
                (fact::USES, table),
            ]),
            source: self.blueprint.document.at(queue.table.line),
            turn: Default::default(),
        };
        Ok(Work::Queue {
            record,
            wait: queue.wait.unwrap_or(true),
            worker_copies_marks: queue.worker_copies_marks,
        })
    }

    fn command(&mut self, command: &Command, spec: &StepSpec, line: u64) -> Rendered<Work> {
        let document = &self.blueprint.document;
        let argv = match &command.run {
            Invocation::Argv(argv) if argv.is_empty() => {
                return Err(document.mistake(line, "`run` is empty; name a program"));
            }
            Invocation::Argv(argv) => {
                [vec![self.name(&argv[0])?], self.list(&argv[1..], Use::Value)?].concat()
            }
            Invocation::Shell(script) => {
                let refused = "a value could become shell code here; pass it under `env`, or write `run` as a list";
                let script = interpolate(script, |_| Err(refused.into()))
                    .map_err(|it| unfilled(document, line, it))?;
                vec!["sh".into(), "-ec".into(), script]
            }
        };
        Ok(Work::Command(Arc::new(CommandWork {
            env: self.map(&command.env, Use::Value)?,
            produces: self
                .list(&command.produces, Use::Name)?
                .iter()
                .map(|it| tidy(it).to_string_lossy().into())
                .collect(),
            ..self.program(argv, spec)
        })))
    }

    pub(super) fn program(&self, argv: Vec<String>, spec: &StepSpec) -> CommandWork {
        CommandWork {
            step: spec.id.clone(),
            argv,
            folder: self.blueprint.folder.clone(),
            env: Evidence::new(),
            cluster: spec.cluster.clone(),
            produces: Vec::new(),
            timeout: spec.timeout,
        }
    }

    fn check(&mut self, check: &Check, place: Place, line: u64) -> Rendered<Work> {
        let document = &self.blueprint.document;
        let source = match (&check.http, &check.kubernetes) {
            _ if check.assert.is_empty() => {
                return Err(
                    document.mistake(line, "`assert` is empty, so the check could never fail")
                );
            }
            (Some(http), None) => {
                let region = self.region(http.region.as_ref())?;
                Source::Http {
                    url: self.text(&http.url, Use::Value)?,
                    headers: self.map(&http.headers, Use::Value)?,
                    sigv4: self.optional(http.sigv4.as_ref())?.map(|service| (service, region)),
                    json: http.json.unwrap_or(true),
                }
            }
            (None, Some(objects)) => Source::Objects {
                place,
                kind: self.name(&objects.kind)?,
                namespace: self.optional(objects.namespace.as_ref())?,
                name: self.optional(objects.name.as_ref())?,
                labels: self.map(&objects.labels, Use::Name)?,
            },
            _ => {
                return Err(document.mistake(
                    line,
                    "a check reads either `http` or `kubernetes`; give exactly one",
                ));
            }
        };
        let assertion = |text: &Text| {
            let refused =
                "a value could become code here; use the CEL variables vars, steps, run and aws";
            let expression = interpolate(&text.value, |_| Err(refused.into()))
                .map_err(|it| unfilled(document, text.line, it))?;
            crate::assertion::compile(&expression)
                .map_err(|why| document.mistake(text.line, why))?;
            Ok(expression.trim().to_owned())
        };
        let assertions: Vec<String> =
            check.assert.iter().map(assertion).collect::<Rendered<_>>()?;
        for (index, step) in self.blueprint.file.steps.iter().enumerate() {
            let id = &step.id.value;
            let mentions =
                [format!("steps.{id}."), format!("steps['{id}']"), format!("steps[\"{id}\"]")];
            if assertions
                .iter()
                .any(|assertion| mentions.iter().any(|mention| assertion.contains(mention)))
            {
                self.touched.steps.insert(index);
            }
        }
        // Each check holds a copy of the variables.
        let copied = Size::of_text(self.blueprint.vars.values().map(String::len).sum());
        self.touched.size.spend(copied).map_err(|why| document.mistake(line, why))?;
        Ok(Work::Check(Arc::new(CheckWork { source, assertions, variables: self.variables() })))
    }

    fn variables(&self) -> BTreeMap<&'static str, Value> {
        let mut steps = json!({});
        for (step, outputs) in self.attempt.iter().flat_map(|attempt| &attempt.outputs) {
            steps[step] = json!({"outputs": {}});
            for (name, value) in outputs {
                let value = json!(self.blueprint.secrets.unmask(value));
                match name.rsplit_once('/') {
                    Some((stack, name)) => steps[step]["stacks"][stack]["outputs"][name] = value,
                    None => steps[step]["outputs"][name] = value,
                }
            }
        }
        let aws = self.aws.map(|aws| {
            json!({"account": aws.account, "partition": aws.partition, "region": aws.regions.first(), "regions": aws.regions})
        });
        let run = json!({"id": self.blueprint.run});
        BTreeMap::from([
            ("vars", json!(self.blueprint.vars)),
            ("steps", steps),
            ("run", run),
            ("aws", json!(aws)),
        ])
    }
}
