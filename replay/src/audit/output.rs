//! Writes a workpaper: a summary for the terminal, and its files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::workpaper::Workpaper;
use crate::text::{csv, json, or_empty, printable, table};
use crate::{Archive, Error, Format, files, report, templates};

const HTML: &str = "workpaper.html";
const MOST_FINDINGS_SHOWN: usize = 50;

type Rows = Vec<Vec<String>>;

fn headings(names: &str) -> Vec<String> {
    names.split(' ').map(String::from).collect()
}

impl Workpaper<'_> {
    pub fn write_summary(&self, out: &mut dyn Write, html: Option<&Path>) -> io::Result<()> {
        let mut rows = vec![
            ["CONTROL", "PASS", "FAIL", "ACCEPTED", "NOT COVERED", "NOT JUDGED", "FINDINGS"]
                .map(String::from),
        ];
        rows.extend(self.controls.iter().map(|tally| {
            let counts = [
                tally.pass,
                tally.fail,
                tally.accepted,
                tally.not_covered,
                tally.not_judged,
                tally.findings,
            ];
            let [pass, fail, accepted, not_covered, not_judged, findings] =
                counts.map(|count| count.to_string());
            [tally.control.to_string(), pass, fail, accepted, not_covered, not_judged, findings]
        }));
        table(out, &rows)?;
        let (open, accepted): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|it| it.accepted.is_none());
        let findings = open.into_iter().chain(accepted).take(MOST_FINDINGS_SHOWN).map(|finding| {
            let run = or_empty(finding.run.as_ref().map(|run| format!("run {run}: ")));
            match &finding.accepted {
                Some(why) => {
                    format!("accepted: {}: {run}{} ({why})", finding.control, finding.detail)
                }
                None => format!("finding: {}: {run}{}", finding.control, finding.detail),
            }
        });
        let more = self.findings.len().saturating_sub(MOST_FINDINGS_SHOWN);
        let unused = self.unused_acceptances.iter().map(|acceptance| {
            let of = or_empty(acceptance.run.as_ref().or(acceptance.request.as_ref()));
            format!(
                "note: the policy accepts `{}` for {of}, and there is no such finding",
                acceptance.control
            )
        });
        let lines = findings
            .chain(
                (more > 0)
                    .then(|| format!("{more} more findings are in the workpaper and in `--json`")),
            )
            .chain(self.logs.iter().map(|it| format!("note: {it}")))
            .chain(self.notes.iter().map(|it| format!("note: {it}")))
            .chain(
                (self.runs.iter().filter(|_| self.is_gate))
                    .flat_map(|it| &it.not_seen)
                    .map(|it| format!("not seen: {it}")),
            )
            .chain(unused)
            .chain(self.not_ruled_out.iter().map(|it| format!("not ruled out: {it}")))
            .chain(self.sample.iter().map(|it| format!("sample: {}", it.runs.join(", "))))
            .chain(html.map(|path| format!("wrote {}", path.display())))
            .chain(
                (html.is_none() && !self.is_gate)
                    .then(|| "note: `--out DIR` writes the workpaper".into()),
            )
            .chain(self.passed.then(|| self.headline.clone()));
        { lines }.try_for_each(|line| writeln!(out, "{}", printable(&line)))
    }

    /// Returns the path of the HTML page.
    pub fn write_files(&self, archive: &Archive, folder: &Path) -> Result<PathBuf, Error> {
        let save = |name: &str, bytes: &[u8]| files::write_under(folder, name, bytes);
        let page = || save(HTML, templates::render(HTML, self)?.as_bytes());
        let data = || {
            let mut bytes = Vec::new();
            json(&mut bytes, self)?;
            save("workpaper.json", &bytes)?;
            let sheets = [
                ("runs", self.run_rows()),
                ("findings", self.finding_rows()),
                ("decisions", self.decision_rows()),
            ];
            sheets.into_iter().try_for_each(|(name, rows)| {
                bytes.clear();
                csv(&mut bytes, &rows)?;
                save(&format!("{name}.csv"), &bytes)
            })
        };
        let (page, data) = rayon::join(page, data);
        let sampled = self.sample.as_ref().map_or(&[][..], |sample| &sample.runs);
        sampled.par_iter().try_for_each(|run| {
            save(
                &format!("reports/{run}.html"),
                report(archive, run, Format::Html, false)?.as_bytes(),
            )
        })?;
        page.and(data).map(|()| folder.join(HTML))
    }

    fn run_rows(&self) -> Rows {
        let mut head =
            headings("run name state outcome verdict opened last_event commit signed_by sampled");
        head.extend(self.controls.iter().map(|it| it.control.to_string()));
        head.push("not_seen".into());
        let rows = self.runs.iter().map(|row| {
            let sampled = self.sample.as_ref().is_some_and(|sample| sample.runs.contains(&row.run));
            let facts = [
                row.run.clone(),
                row.name.clone(),
                or_empty(row.state),
                or_empty(row.outcome),
                or_empty(row.verdict),
                or_empty(row.opened),
                or_empty(row.last_event),
                row.commit.clone(),
                row.signed_by.clone(),
                sampled.to_string(),
            ];
            let results =
                self.controls.iter().map(|tally| or_empty(row.controls.get(&tally.control)));
            facts.into_iter().chain(results).chain([row.not_seen.join("; ")]).collect()
        });
        [head].into_iter().chain(rows).collect()
    }

    fn finding_rows(&self) -> Rows {
        let rows = self.findings.iter().map(|finding| {
            let [run, request, accepted] = [&finding.run, &finding.request, &finding.accepted]
                .map(|field| or_empty(field.as_ref()));
            vec![finding.control.to_string(), run, request, finding.detail.clone(), accepted]
        });
        [headings("control run request detail accepted")].into_iter().chain(rows).collect()
    }

    fn decision_rows(&self) -> Rows {
        let rows = self.decisions.iter().map(|decision| {
            vec![
                decision.run.clone(),
                decision.kind.into(),
                decision.time.to_string(),
                decision.of.clone(),
                or_empty(decision.who.as_ref()),
                or_empty(decision.key.as_ref()),
                decision.given_name.clone(),
                decision.ticket.clone(),
                decision.reason.clone(),
                or_empty(decision.fault.as_ref()),
            ]
        });
        [headings("run kind time of who key given_name ticket reason fault")]
            .into_iter()
            .chain(rows)
            .collect()
    }
}
