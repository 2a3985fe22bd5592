//! The runs of `list` on one page, with the reports that it links to.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use quittance_ledger::Time;
use rayon::prelude::*;
use serde_json::json;

use super::{Row, columns};
use crate::text::is_link;
use crate::{Archive, Error, Format, files, report, templates};

/// Writes the reports beside `page`. A page that goes to standard output could end up anywhere, so
/// its reports go in the ledger's folder.
pub(super) fn render(
    archive: &Archive,
    rows: &[Row],
    faults: &[String],
    page: Option<&Path>,
) -> Result<String, Error> {
    let root = archive.folder.root();
    let (folder, address) = match page {
        Some(page) => {
            let folder = page.with_extension("reports");
            let address = url_path(Path::new(folder.file_name().unwrap_or_default()));
            (folder, address)
        }
        None => {
            let folder = std::path::absolute(root.join("reports"))?;
            let address = format!("file://{}", url_path(&folder));
            (folder, address)
        }
    };
    rows.par_iter().try_for_each(|Row { run, .. }| {
        let source = if root.is_file() { root.to_string_lossy() } else { (&run.run).into() };
        let report = report(archive, &source, Format::Html, false)?;
        files::write_under(&folder, &format!("{}.html", run.run), report.as_bytes()).map_err(|it| {
            Error::Input(format!("{it}; with `--output`, the reports go beside the page"))
        })
    })?;
    let now = Time::now();
    let runs = rows.iter().map(|row| {
        json!({
            "run": row.run.run,
            "report": format!("{address}/{}.html", row.run.run),
            "name": row.run.name,
            "attention": row.attention,
            "is_open": row.is_open(),
            "state": columns::state(row),
            "owned": row.owned,
            "age": columns::roughly(now.since(row.run.opened)),
            "expires": columns::expiry(row, now),
            "not_seen": row.not_seen.as_ref().map(Vec::len),
            "actor": row.owner.actor,
            "link": row.owner.link.as_ref().filter(|it| is_link(it)),
        })
    });
    templates::render(
        "list.html",
        &json!({"now": now, "runs": Vec::from_iter(runs), "faults": faults}),
    )
}

fn url_path(path: &Path) -> String {
    let parts = path.as_os_str().as_encoded_bytes().split(|it| *it == b'/');
    Vec::from_iter(parts.map(|it| percent_encode(it, NON_ALPHANUMERIC).to_string())).join("/")
}
