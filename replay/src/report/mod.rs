//! The sign-off report. It follows from the journal and its logs alone, so its bytes never vary.

mod decision;
mod failures;
mod model;
mod public;

use std::path::Path;

use crate::trust::logs;
use crate::{Archive, Error, templates};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Md,
    Html,
    Json,
    Junit,
}

impl Format {
    pub(crate) fn from_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "html" => Some(Self::Html),
            "json" => Some(Self::Json),
            "xml" => Some(Self::Junit),
            _ => None,
        }
    }
}

/// Renders the report of `run`. A `public` one has no account ids, ARNs or endpoints.
pub fn report(archive: &Archive, run: &str, format: Format, public: bool) -> Result<String, Error> {
    let mut gathered = model::Gathered::default();
    let state = archive.visit(run, |record, state| gathered.follow(record, state))?.state;
    let mut model = gathered.into_model(&state, &logs::root_for(&archive.path_of(run)));
    if public {
        public::scrub(&mut model, &state);
    }
    match format {
        Format::Json => Ok(format!("{model:#}\n")),
        Format::Md => templates::render("report.md", &model),
        Format::Html => templates::render("report.html", &model),
        Format::Junit => templates::render("junit.xml", &model),
    }
}
