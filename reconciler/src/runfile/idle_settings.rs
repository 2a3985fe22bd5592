//! Settings that are written and would have no effect. Each keeps a run from starting.

use quittance_replay::blanks::{Blank, Emptiness, blanks};
use wildmatch::WildMatch;

use super::Blueprint;
use super::files::{Dialect, Mistake, options};

/// Lists and maps whose entries may all be commented out.
const MAY_HAVE_NO_ENTRIES: &str = "$schema vars secrets steps *.ignore steps.*.env steps.*.shared \
    steps.*.produces steps.*.parameters steps.*.tags steps.*.keep steps.*.ssm_paths \
    steps.*.headers steps.queue.item steps.queue.attributes";
/// Keys for which `[]` or `{}` says something.
const MAY_BE_AN_EMPTY_COLLECTION: &str = "aws steps.needs steps.*.capabilities";
/// Values that are passed on as they are.
const DATA: &str = "vars.* steps.command.env.* steps.*.parameters.* steps.*.tags.* steps.*.headers.* \
    steps.check.kubernetes.labels.* steps.queue.item.* steps.queue.*.body steps.queue.*.body.*";
/// Lists in which a word may be empty.
const WORDS: &str = "steps.command.run steps.command.cleanup";

fn is_allowed_blank(Blank { path, form, .. }: &Blank) -> bool {
    let is_among =
        |patterns: &str| patterns.split(' ').any(|it| WildMatch::new(it).matches(&path.join(".")));
    let is_a_cluster = path.len() == 2 && path[0] == "clusters";
    is_among(DATA)
        || match form {
            Emptiness::Null => is_among(MAY_HAVE_NO_ENTRIES),
            Emptiness::Collection => {
                is_among(MAY_HAVE_NO_ENTRIES)
                    || is_among(MAY_BE_AN_EMPTY_COLLECTION)
                    || is_a_cluster
            }
            Emptiness::Text => is_among(WORDS),
        }
}

impl Blueprint {
    pub(super) fn idle_settings(&self) -> Result<Vec<Mistake>, Mistake> {
        let (document, file) = (&self.document, &self.file);
        let blanks = blanks(&document.text, options(Dialect::RunFile));
        let blanks = blanks.map_err(|why| document.mistake(1, why))?;
        let disallowed = blanks.iter().filter(|blank| !is_allowed_blank(blank));
        let mut mistakes =
            Vec::from_iter(disallowed.map(|blank| document.mistake(blank.line, blank)));
        let of_aws = file.aws.iter().map(|aws| (aws.exclusive, &aws.ignore));
        let scopes = of_aws.chain(file.clusters.values().map(|it| (it.exclusive, &it.ignore)));
        for ignored in scopes.filter(|(exclusive, _)| !exclusive).filter_map(|(_, it)| it.first()) {
            mistakes.push(document.mistake(
                ignored.line,
                "`ignore` only counts with `exclusive: true`; add that, or remove it",
            ));
        }
        for region in file.clusters.values().filter(|it| it.eks.is_none()).flat_map(|it| &it.region)
        {
            mistakes.push(document.mistake(
                region.line,
                "a cluster's `region` only counts with `eks`; add that, or remove it",
            ));
        }
        Ok(mistakes)
    }
}

/// The commonly shared kind that `written` seems to be a typo of.
pub(super) fn intended_kind(written: &str) -> Option<&'static str> {
    const KINDS: &str = "APIService ClusterRole ClusterRoleBinding ConfigMap CustomResourceDefinition \
        MutatingWebhookConfiguration Namespace PersistentVolume PersistentVolumeClaim PriorityClass \
        Secret ServiceAccount StorageClass ValidatingWebhookConfiguration";
    let lower = written.to_lowercase();
    let is_close = |kind: &&str| {
        let kind = kind.to_lowercase();
        strsim::damerau_levenshtein(&lower, &kind) <= 1 || lower == kind + "es"
    };
    KINDS.split(' ').find(is_close).filter(|kind| *kind != written && !written.contains('*'))
}
