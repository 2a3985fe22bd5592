//! `cdk` steps: the stacks, dependencies and assets of a cloud assembly.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::fact;
use quittance_ledger::{Address, Evidence, Place, StepDefinition, StepKind, kind};
use quittance_planner::world::stack::{DEPLOY_ROLE, EXTERNAL_ID, ROLE_OPTIONS};
use quittance_planner::world::{CdkWork, StackWork, Template, Work};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;
use wildmatch::WildMatch;

use super::stack::{CAPABILITIES, DEFAULT_TIMEOUT, Outline, StackOptions, with_stack_options};
use super::{Step, StepKeys, check_output_form};
use crate::runfile::Blueprint;
use crate::runfile::Declarations;
use crate::runfile::RoleOptions;
use crate::runfile::files::{Document, digest_path, suggest};
use crate::runfile::parameters::Parameters;
use crate::runfile::render::{Rendered, Renderer, UNKNOWN, Use};
use crate::runfile::schema::{Text, Texts, or_empty};

const MAX_NESTING: usize = 16;

with_stack_options! {
    /// The stacks of a synthesized CDK app.
    Cdk {
        /// The cloud assembly's folder.
        pub assembly: Text,
        /// Names or patterns. What they depend on comes too. Default: all.
        #[serde(default, deserialize_with = "or_empty")]
        pub stacks: Vec<Text>,
        /// The bootstrap stack. Default CDKToolkit.
        pub bootstrap: Option<Text>,
        /// The CDK CLI, which only publishes assets. Default `[cdk]`.
        pub cli: Option<Vec<Text>>,
    }
}

impl StepKeys for Cdk {
    fn kind(&self) -> StepKind {
        StepKind::Cdk
    }

    fn render(&self, renderer: &mut Renderer, _: &Step, spec: &StepDefinition) -> Rendered<Work> {
        renderer.assembly(self, spec)
    }

    fn complete(&self, renderer: &mut Renderer, spec: &mut StepDefinition) -> Rendered<()> {
        self.options().complete(renderer, spec)
    }

    fn default_timeout(&self) -> Duration {
        DEFAULT_TIMEOUT
    }

    fn uses_aws(&self) -> bool {
        true
    }

    fn check_output(&self, _: &Blueprint, name: &str) -> Result<(), String> {
        check_output_form(name, true)
    }
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    artifacts: BTreeMap<String, Artifact>,
    #[serde(default)]
    missing: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Artifact {
    r#type: String,
    environment: String,
    display_name: Option<String>,
    dependencies: Vec<String>,
    properties: Properties,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Properties {
    template_file: String,
    stack_name: Option<String>,
    tags: Evidence,
    parameters: Evidence,
    assume_role_arn: Option<String>,
    assume_role_external_id: Option<String>,
    assume_role_additional_options: Option<Value>,
    notification_arns: Vec<String>,
    cloud_formation_execution_role_arn: Option<String>,
    stack_template_asset_object_url: Option<String>,
    requires_bootstrap_stack_version: Option<u64>,
    termination_protection: bool,
    file: String,
    directory_name: String,
}

/// One stack of the app, from any of its nested assemblies.
struct Planned {
    id: String,
    folder: PathBuf,
    artifact: Artifact,
    asset_files: Vec<PathBuf>,
}

impl Planned {
    /// The stack's path in the app, such as `Stage/Api`.
    fn label(&self) -> &str {
        self.artifact
            .display_name
            .as_deref()
            .and_then(|name| name.split(" (").next())
            .unwrap_or(&self.id)
    }

    fn stack_name(&self) -> &str {
        self.artifact.properties.stack_name.as_deref().unwrap_or(&self.id)
    }
}

impl Renderer<'_> {
    fn assembly(&mut self, cdk: &Cdk, spec: &StepDefinition) -> Rendered<Work> {
        let at = &cdk.assembly;
        let patterns = self.list(&cdk.stacks, Use::Name)?;
        let mut argv =
            cdk.cli.as_ref().map_or(Ok(vec!["cdk".into()]), |cli| self.list(cli, Use::Name))?;
        // What the options refer to must be known even if the assembly is not there yet.
        self.stack_work(Address::new(kind::STACK, &Place::Ledger, UNKNOWN), cdk.options(), at)?;
        self.optional(cdk.template_bucket.as_ref())?;
        self.region(cdk.region.as_ref())?;
        let (mut stacks, mut assets, mut pins) = (Vec::new(), BTreeSet::new(), Evidence::new());
        let Some(path) = self.input(at)? else {
            return Ok(Work::Cdk(CdkWork::default()));
        };
        let folder = self.blueprint.folder.join(&path);
        let all = self.stacks_in(&folder, at, 0)?;
        pins.insert(
            path.to_string_lossy().into(),
            digest_path(&folder).map_err(|why| self.mistake(at, why))?,
        );
        self.touched.inputs.extend(pins.clone());
        let chosen = select(&all, &patterns).map_err(|why| self.mistake(at, why))?;
        let mut used = BTreeSet::new();
        for planned in &chosen {
            let mut work = self.planned_stack(planned, cdk, &mut used)?;
            work.reviewed = !spec.approvers.is_empty();
            let needed =
                |(_, other): &(usize, &&Planned)| planned.artifact.dependencies.contains(&other.id);
            work.after = chosen.iter().enumerate().filter(needed).map(|(index, _)| index).collect();
            let uses = work
                .after
                .iter()
                .map(|index| chosen[*index].stack_name())
                .chain(work.execution_role.as_deref());
            work.facts.extend([fact::USES.is(uses)]);
            for file in &planned.asset_files {
                assets.extend(self.assets(file, &work.address.place, at)?);
            }
            stacks.push(Arc::new(work));
        }
        if let Some((name, at)) = cdk.parameters.iter().find(|(name, _)| !used.contains(*name)) {
            return Err(self.blueprint.document.mistake(
                at.line,
                format!("no chosen stack has the parameter `{name}`; write `Name` or `Stack/Name`"),
            ));
        }
        let flags = [
            "publish-assets",
            "--unstable=publish-assets",
            "--exclusively",
            "--no-notices",
            "--app",
        ];
        argv.extend(
            flags
                .into_iter()
                .map(String::from)
                .chain([format!("./{}", path.display()).replace(".//", "/")]),
        );
        argv.extend(chosen.iter().map(|planned| planned.label().to_owned()));
        let publish = (!assets.is_empty()).then(|| Arc::new(self.program(argv, spec)));
        Ok(Work::Cdk(CdkWork { stacks, publish, assets: assets.into_iter().collect(), pins }))
    }

    fn json<T: DeserializeOwned>(&self, path: &Path, at: &Text) -> Rendered<T> {
        let document = Document::read(path)
            .map_err(|why| self.mistake(at, format!("{why}; `cdk synth` writes the assembly")))?;
        serde_json::from_str(&document.text)
            .map_err(|error| document.mistake(error.line() as u64, error))
    }

    fn stacks_in(&self, folder: &Path, at: &Text, depth: usize) -> Rendered<Vec<Planned>> {
        let Manifest { artifacts, missing } = self.json(&folder.join("manifest.json"), at)?;
        if !missing.is_empty() {
            return Err(self.mistake(
                at,
                "the assembly lacks context values; run `cdk synth` with credentials",
            ));
        }
        if depth > MAX_NESTING {
            return Err(
                self.mistake(at, format!("assemblies are nested more than {MAX_NESTING} deep"))
            );
        }
        let mut stacks = Vec::new();
        for (id, artifact) in &artifacts {
            match artifact.r#type.as_str() {
                "cdk:cloud-assembly" => stacks.extend(self.stacks_in(
                    &folder.join(&artifact.properties.directory_name),
                    at,
                    depth + 1,
                )?),
                "aws:cloudformation:stack" => {
                    let needed = artifact.dependencies.iter().filter_map(|id| artifacts.get(id));
                    let asset_files = needed
                        .filter(|it| it.r#type == "cdk:asset-manifest")
                        .map(|it| folder.join(&it.properties.file));
                    stacks.push(Planned {
                        id: id.clone(),
                        folder: folder.into(),
                        artifact: artifact.clone(),
                        asset_files: asset_files.collect(),
                    });
                }
                _ => {}
            }
        }
        Ok(stacks)
    }

    fn planned_stack(
        &mut self,
        planned: &Planned,
        cdk: &Cdk,
        used: &mut BTreeSet<String>,
    ) -> Rendered<StackWork> {
        let (at, label, properties) =
            (&cdk.assembly, planned.label(), &planned.artifact.properties);
        let environment = planned.artifact.environment.trim_start_matches("aws://").split_once('/');
        let (account, region) = environment.unwrap_or(("unknown-account", "unknown-region"));
        let pinned = self.aws.map_or("", |aws| &aws.account);
        if ![pinned, "unknown-account"].contains(&account) && !pinned.is_empty() {
            return Err(self.mistake(
                at,
                format!("{label} is for the account {account}, and the run is pinned to {pinned}"),
            ));
        }
        let stated = Text { value: region.into(), line: at.line };
        let region = self.region(if region == "unknown-region" {
            cdk.region.as_ref()
        } else {
            Some(&stated)
        })?;
        let place = Place::Region(region.clone());
        let mut work = self.stack_work(
            Address::new(kind::STACK, &place, planned.stack_name()),
            cdk.options(),
            at,
        )?;
        let template = Document::read(&planned.folder.join(&properties.template_file))
            .map_err(|why| self.mistake(at, why))?;
        let outline = Outline::of(&template)?;
        for (key, value) in std::mem::replace(&mut work.parameters, properties.parameters.clone()) {
            let name = key.strip_prefix(&format!("{label}/")).unwrap_or(&key);
            if outline.declares(name) {
                work.parameters.insert(name.into(), value);
                used.insert(key);
            }
        }
        work.tags = properties.tags.clone().into_iter().chain(work.tags).collect();
        if cdk.capabilities.is_none() {
            work.capabilities = CAPABILITIES.map(String::from).into();
        }
        let filled = |text: &Option<String>| {
            text.as_deref().map(|text| self.fill_placeholders(text, &place))
        };
        work.output_prefix = format!("{label}/");
        work.execution_role =
            work.execution_role.or(filled(&properties.cloud_formation_execution_role_arn));
        work.facts.extend([fact::ARTIFACT.is([label])]);
        work.facts.extend(filled(&properties.assume_role_arn).map(|role| DEPLOY_ROLE.is(role)));
        work.facts.extend(properties.assume_role_external_id.as_ref().map(|id| EXTERNAL_ID.is(id)));
        if let Some(options) = &properties.assume_role_additional_options {
            RoleOptions::deserialize(options).map_err(|error| {
                self.mistake(
                    at,
                    format!("the `assumeRoleAdditionalOptions` of {label} cannot be used: {error}"),
                )
            })?;
            work.facts
                .extend([ROLE_OPTIONS.is(self.fill_placeholders(&options.to_string(), &place))]);
        }
        let topics = properties.notification_arns.iter();
        work.notification_arns = topics.map(|arn| self.fill_placeholders(arn, &place)).collect();
        if let Some(url) = filled(&properties.stack_template_asset_object_url) {
            work.template = Template::Published(url.trim_start_matches("s3://").into());
        }
        if let Some(version) = properties.requires_bootstrap_stack_version {
            let name = self.optional(cdk.bootstrap.as_ref())?.unwrap_or("CDKToolkit".into());
            let least =
                self.touched.bootstraps.entry(Address::new(kind::STACK, &place, name)).or_default();
            *least = version.max(*least);
        }
        if properties.termination_protection {
            self.touched.notes.push(format!(
                "{label} gets no termination protection, since the run must be able to delete it"
            ));
        }
        work.declared = Declarations::parse(&template.text).summary();
        self.attach(&mut work, template, &outline, cdk.options(), at)?;
        Ok(work)
    }

    /// Fills in the placeholders of an assembly that was synthesized for no particular account.
    fn fill_placeholders(&self, text: &str, region: &Place) -> String {
        let (partition, account) = self.aws.map_or(("", ""), |aws| (&aws.partition, &aws.account));
        let text =
            text.replace("${AWS::Partition}", partition).replace("${AWS::AccountId}", account);
        text.replace("${AWS::Region}", &region.to_string())
    }

    fn assets(&self, file: &Path, place: &Place, at: &Text) -> Rendered<Vec<Address>> {
        let manifest: Value = self.json(file, at)?;
        let entries = |value: &Value| {
            value.as_object().into_iter().flat_map(|map| map.values().cloned()).collect::<Vec<_>>()
        };
        let mut addresses = Vec::new();
        for (section, kind, container, joint, key) in [
            ("files", "AWS::S3::Object", "bucketName", '/', "objectKey"),
            ("dockerImages", "AWS::ECR::Image", "repositoryName", ':', "imageTag"),
        ] {
            for asset in entries(&manifest[section]) {
                if let Some(path) = asset["source"]["path"]
                    .as_str()
                    .filter(|_| asset["source"]["packaging"] == "zip")
                {
                    readable_by_all(&file.with_file_name(path))
                        .map_err(|why| self.mistake(at, why))?;
                }
                for destination in entries(&asset["destinations"]) {
                    let [container, key] = [container, key]
                        .map(|field| destination[field].as_str().unwrap_or_default());
                    addresses.push(Address::new(
                        kind,
                        place,
                        self.fill_placeholders(&format!("{container}{joint}{key}"), place),
                    ));
                }
            }
        }
        Ok(addresses)
    }
}

/// Returns the stacks that match and those that they depend on, with dependencies first.
fn select<'a>(all: &'a [Planned], patterns: &[String]) -> Result<Vec<&'a Planned>, String> {
    let matches = |planned: &Planned, pattern: &str| {
        [planned.label(), planned.stack_name()]
            .iter()
            .any(|name| WildMatch::new(pattern).matches(name))
    };
    if let Some(unmatched) =
        patterns.iter().find(|pattern| !all.iter().any(|planned| matches(planned, pattern)))
    {
        return Err(format!(
            "no stack of the assembly matches `{unmatched}`; {}",
            suggest(unmatched, all.iter().map(Planned::label))
        ));
    }
    let mut graph = petgraph::graphmap::DiGraphMap::<usize, ()>::new();
    let wanted = |index: &usize| {
        patterns.is_empty() || patterns.iter().any(|pattern| matches(&all[*index], pattern))
    };
    let mut unvisited: Vec<_> = (0..all.len()).filter(wanted).collect();
    while let Some(index) = unvisited.pop() {
        graph.add_node(index);
        for needed in (0..all.len())
            .filter(|other| all[index].artifact.dependencies.contains(&all[*other].id))
        {
            if graph.add_edge(needed, index, ()).is_none() {
                unvisited.push(needed);
            }
        }
    }
    match petgraph::algo::toposort(&graph, None) {
        Ok(order) if order.is_empty() => Err("the assembly has no stacks".into()),
        Ok(order) => Ok(order.into_iter().map(|index| &all[index]).collect()),
        Err(cycle) => Err(format!("{} depends on itself", all[cycle.node_id()].label())),
    }
}

/// Fails unless everyone may read each file of the asset. A zip keeps file modes, and Lambda runs
/// as another user than the one who made it.
fn readable_by_all(asset: &Path) -> Result<(), String> {
    for entry in WalkDir::new(asset).follow_links(true) {
        let entry = entry.map_err(|error| error.to_string())?;
        let metadata = entry
            .path()
            .metadata()
            .map_err(|error| format!("cannot read {}: {error}", entry.path().display()))?;
        if metadata.is_file() && metadata.permissions().mode() & 0o004 == 0 {
            let path = entry.path().display();
            return Err(format!(
                "the runtime user could not read the asset file {path}; run `chmod -R a+rX` on its source and synthesize again"
            ));
        }
    }
    Ok(())
}
