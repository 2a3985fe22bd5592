//! The run file: reading it, checking it, and turning its steps into work.

mod compile;
mod files;
mod idle_settings;
mod interpolate;
mod kubectl;
mod limits;
mod long_form;
mod one_line;
mod order;
mod packaging;
mod parameters;
mod render;
mod role_options;
mod schema;
mod scope;
mod scripts;
mod secrets;
mod spec;
mod steps;
mod template;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use quittance_ledger::{AwsScope, Event, Evidence, Opening, Rules, StepDefinition, Time};
use quittance_planner::world::{Attempt, CommandWork, Work};

use crate::cloud::Marks;
use crate::secrets::Secrets;
pub(crate) use compile::{RUN_FILE, is_step_id};
use files::{Dialect, Document};
pub(crate) use files::{Mistake, digest_path, open_regular, suggest};
pub use interpolate::{Reference, Unfilled, interpolate};
pub(crate) use kubectl::parse_as_kubectl;
pub use kubectl::read_as_kubectl;
pub(crate) use limits::can_be_recorded;
pub(crate) use long_form::LongForm;
pub use one_line::OneLine;
pub(crate) use one_line::{name_of_folder, transcript};
pub(crate) use order::names_under;
use render::Renderer;
pub(crate) use render::{Touched, UNKNOWN};
pub(crate) use role_options::{PolicyArn, RoleOptions, SessionTag};
use schema::RunFile;
pub(crate) use schema::or_empty;
pub(crate) use scope::{IMPLICIT_CLUSTER, parse_duration};
pub(crate) use spec::check_pattern;
pub(crate) use steps::{QueueNames, drop_repeats, escapes_its_path, generated_name};
pub(crate) use template::Declarations;

/// A run file that has passed every check that needs no cloud.
pub(crate) struct Blueprint {
    document: Document,
    file: RunFile,
    folder: PathBuf,
    run: String,
    vars: Evidence,
    secrets: Arc<Secrets>,
    secret_names: BTreeSet<String>,
    /// Each `produces` path, with the position of its step.
    produced: Vec<(usize, PathBuf)>,
    scope_only: bool,
    /// Set if there is one command in place of a run file.
    salt: Option<String>,
    /// False for a run that an earlier release opened.
    tracks_by_default: bool,
    /// A cache of each template's declared outputs, with `None` where they cannot be known.
    template_outputs: Mutex<BTreeMap<PathBuf, Option<BTreeSet<String>>>>,
    /// As much of the run's opening as the file alone decides.
    pub draft: Opening,
    pub steps: Vec<StepDefinition>,
    /// The `ignore` of each exclusive cluster.
    pub exclusive: BTreeMap<String, Vec<String>>,
    lifetime: Option<std::time::Duration>,
    pub require_clean: bool,
    pub protect: Vec<String>,
    /// Mistakes that refuse a new run or revision, and do not stop one that is under way.
    pub objections: Vec<Mistake>,
}

pub(crate) fn json_schema() -> serde_json::Value {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    generator.into_root_schema_for::<RunFile>().to_value()
}

/// Returns the `name` of the run file at `path`, whatever is wrong with the rest of it.
pub(crate) fn release_name(path: &Path) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Named {
        name: String,
    }
    let named = Document::read(path).ok()?.parse::<Named>(Dialect::RunFile).ok()?;
    named.into_iter().next().map(|it| it.name)
}

/// Reads a template that CloudFormation holds.
pub(crate) fn parse_template<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    serde_saphyr::from_str_with_options(text, files::options(Dialect::Template)).ok()
}

impl Blueprint {
    /// Reads and checks a run file. `run` picks the run's id, given the file's `name`, and `vars`
    /// override the file's own. The defaults are those of the `rules` under which the run opened.
    pub fn load(
        path: &Path,
        run: impl FnOnce(&str) -> String,
        vars: &Evidence,
        secrets: Arc<Secrets>,
        rules: Rules,
    ) -> Result<Self, Mistake> {
        let mut blueprint = Self::parse(path, run, secrets)?;
        blueprint.tracks_by_default = rules >= Rules::SAFE_DEFAULTS;
        blueprint.compile(vars)?;
        Ok(blueprint)
    }

    /// Reads a run file that has changed since `opening`, for [`cleanup`](Self::cleanup) alone.
    pub fn load_for_cleanups(
        path: &Path,
        opening: &Opening,
        secrets: Arc<Secrets>,
    ) -> Result<Self, Mistake> {
        let blueprint = Self::parse(path, |_| opening.run.clone(), secrets)?;
        let secret_names = opening.secrets.iter().cloned().collect();
        Ok(Self { vars: opening.vars.clone(), secret_names, ..blueprint })
    }

    /// Renders the cleanup of `step`, if the file still has the one whose digest is `written`.
    pub fn cleanup(
        &self,
        step: &quittance_replay::Step,
        written: &str,
        attempt: &Attempt,
    ) -> Result<Work, Mistake> {
        let found = self.file.steps.iter().find(|it| it.id.value == step.spec.id);
        let found = found.and_then(|it| Some((it.command.as_ref()?, it.id.line)));
        let (command, line) = found
            .filter(|(it, _)| it.cleanup_digest().as_deref() == Some(written))
            .ok_or_else(|| {
                let (file, id) = (self.document.path.display(), &step.spec.id);
                Mistake(format!(
                    "{file} no longer has the `cleanup` and `env` that step {id} ran with"
                ))
            })?;
        let cleanup = self.renderer(None, Some(attempt)).cleanup(
            command,
            &step.spec,
            step.spec.track,
            line,
        )?;
        Ok(Work::Command(Arc::new(CommandWork { cleanup, ..CommandWork::default() })))
    }

    /// Works like [`load`](Self::load), but leaves out the steps, and the clusters
    /// that only a step would create.
    pub fn load_scope(
        path: &Path,
        run: impl FnOnce(&str) -> String,
        vars: &Evidence,
    ) -> Result<Self, Mistake> {
        let mut blueprint = Self::parse(path, run, Arc::default())?;
        blueprint.keep_scope_only();
        blueprint.compile(vars)?;
        Ok(blueprint)
    }

    fn parse(
        path: &Path,
        run: impl FnOnce(&str) -> String,
        secrets: Arc<Secrets>,
    ) -> Result<Self, Mistake> {
        let document = Document::read(path).map_err(|why| match path.exists() {
            true => Mistake(why),
            false => {
                Mistake(format!("{why}; name the run file, write one with `quittance init`, or give a command, as in `quittance run -- pytest`"))
            }
        })?;
        let mut documents = document
            .parse::<RunFile>(Dialect::RunFile)
            .map_err(|mistake| {
                let hint = if document.text.starts_with("#!") {
                    "; this is a script, and a command goes after `--`"
                } else {
                    ""
                };
                Mistake(format!("{mistake}{hint}"))
            })?
            .into_iter();
        let file = documents.next().ok_or_else(|| {
            document.mistake(1, "the run file is empty; it needs `name` and `steps`")
        })?;
        if let Some(second) = documents.next() {
            return Err(document.mistake(
                second.name.line,
                "a run file holds one document; remove the `---` above",
            ));
        }
        Ok(Self::new(document, file, path.parent().unwrap_or(path).into(), run, secrets))
    }

    fn new(
        document: Document,
        file: RunFile,
        folder: PathBuf,
        run: impl FnOnce(&str) -> String,
        secrets: Arc<Secrets>,
    ) -> Self {
        Self {
            folder,
            salt: None,
            run: run(&file.name.value),
            vars: Evidence::new(),
            secrets,
            secret_names: BTreeSet::new(),
            produced: Vec::new(),
            scope_only: false,
            tracks_by_default: true,
            template_outputs: Mutex::default(),
            draft: Opening::default(),
            steps: Vec::new(),
            exclusive: BTreeMap::new(),
            lifetime: None,
            require_clean: false,
            protect: Vec::new(),
            objections: Vec::new(),
            document,
            file,
        }
    }

    /// The events that complete the opening.
    pub fn settings(&self) -> Vec<Event> {
        quittance_ledger::stored::settings(&self.steps, &self.exclusive, self.listing_lag())
    }

    /// Finds a step in the file. Once a run is revised, that is not the step's number in the run.
    pub fn position(&self, id: &str) -> Result<usize, Mistake> {
        let position = self.steps.iter().position(|step| step.id == id);
        position.ok_or_else(|| Mistake(format!("the run file no longer has step {id}")))
    }

    /// When the run expires if its lifetime starts, or restarts, now.
    pub fn expiry(&self) -> Option<Time> {
        self.lifetime.map(|lifetime| Time::now() + lifetime)
    }

    pub fn declares_clusters(&self) -> bool {
        !self.file.clusters.is_empty()
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.join(".")
    }

    /// Lists the files that the run pins when it opens.
    pub fn input_files(&self) -> Vec<PathBuf> {
        let path = |name: &String| match name.as_str() {
            RUN_FILE => self.document.path.clone(),
            name => self.folder.join(name),
        };
        let paths = self.draft.inputs.keys().filter(|it| *it != Opening::COMMAND_LINE).map(path);
        paths.flat_map(|path| files::files_under(&path).unwrap_or(vec![path])).collect()
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        self.secrets.clone()
    }

    /// Renders a step only to learn its Secrets. Returns whether that worked.
    pub fn learn_secrets(&self, attempt: &Attempt, aws: Option<&AwsScope>) -> bool {
        let marks = Marks { claim: UNKNOWN.into(), ..attempt.marks.clone() };
        self.work(&Attempt { marks, ..attempt.clone() }, aws).is_ok()
    }

    fn renderer<'a>(
        &'a self,
        aws: Option<&'a AwsScope>,
        attempt: Option<&'a Attempt>,
    ) -> Renderer<'a> {
        let file = self.document.path.clone();
        Renderer { blueprint: self, aws, attempt, touched: Touched::default(), file }
    }

    /// Renders a step before it runs, with stand-ins for outputs and without the
    /// files that are yet to be produced.
    pub fn trial(&self, step: usize, aws: Option<&AwsScope>) -> Result<(Work, Touched), Mistake> {
        self.render(step, &self.steps[step], self.renderer(aws, None))
    }

    /// Renders the attempt's work, and fails if a file has changed since the run pinned it.
    pub fn work(
        &self,
        attempt: &Attempt,
        aws: Option<&AwsScope>,
    ) -> Result<(Work, Touched), Mistake> {
        let step = self.position(&attempt.id)?;
        let (work, touched) =
            self.render(step, &self.steps[step], self.renderer(aws, Some(attempt)))?;
        self.check_produced(&touched, &attempt.pins)?;
        let original =
            |name: &&String| !touched.produced.iter().any(|path| Path::new(name).starts_with(path));
        let pinned = |name: &&String| {
            attempt.pins.iter().any(|pin| pin.0 == **name && pin.1 == touched.inputs[*name])
        };
        match touched.inputs.keys().filter(original).find(|name| !pinned(name)) {
            Some(name) => Err(Mistake(format!("{name} has changed since the run started"))),
            None => Ok((work, touched)),
        }
    }

    /// Fails if what a command has produced is no longer what it produced.
    pub fn check_produced(
        &self,
        touched: &Touched,
        pins: &[(String, String)],
    ) -> Result<(), Mistake> {
        for path in &touched.produced {
            let digests: Vec<_> = pins
                .iter()
                .filter(|(name, _)| Path::new(name) == path)
                .map(|(_, digest)| digest)
                .collect();
            if !digests.is_empty()
                && !digests.contains(&&digest_path(&self.folder.join(path)).map_err(Mistake)?)
            {
                return Err(Mistake(format!(
                    "{} has changed since its step produced it",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    fn render(
        &self,
        step: usize,
        spec: &StepDefinition,
        mut renderer: Renderer,
    ) -> Result<(Work, Touched), Mistake> {
        let step = &self.file.steps[step];
        let keys = step
            .kinds()
            .next()
            .ok_or_else(|| renderer.mistake(&step.id, "the step has no kind"))?;
        let work = keys.render(&mut renderer, step, spec)?;
        limits::check_work(&work).map_err(|why| renderer.mistake(&step.id, why))?;
        Ok((work, renderer.touched))
    }

    /// Returns the notes on a step, with one for each secret that its files ask for. Those that the
    /// run file itself asks for are only listed `with_own_secrets`.
    pub fn notes(&self, step: usize, touched: &Touched, with_own_secrets: bool) -> Vec<String> {
        let asked = touched
            .secrets
            .iter()
            .filter(|(_, file)| with_own_secrets || *file != self.document.path);
        let asked = asked.map(|(name, file)| format!("{} reads the secret {name}", file.display()));
        let step = &self.steps[step].id;
        let notes = asked.chain(touched.notes.iter().cloned());
        notes.map(|note| self.secrets.mask_name(&format!("step {step}: {note}"))).collect()
    }

    /// Returns the file and line where `key` is first written, for a refusal in preflight.
    pub fn position_of(&self, key: &str) -> String {
        self.document.at(self.document.line_of(key, 1))
    }
}
