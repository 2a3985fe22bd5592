//! Fills in the catalog's templates from a request's fields.

use super::fields::Fields;

/// What a template can refer to.
pub struct Values<'a> {
    pub fields: &'a Fields,
    pub partition: &'a str,
    pub region: &'a str,
    pub account: &'a str,
}

impl Values<'_> {
    /// Fills in the first template that has all its values. One with several gives a text for each.
    pub fn fill_first(&self, templates: &[String]) -> Vec<String> {
        templates.iter().map(|it| self.fill(it)).find(|it| !it.is_empty()).unwrap_or_default()
    }

    pub fn fill(&self, template: &str) -> Vec<String> {
        let mut pieces = template.split('{');
        let mut texts = vec![pieces.next().unwrap_or_default().to_owned()];
        for (placeholder, rest) in pieces.filter_map(|it| it.split_once('}')) {
            let mut values = self.values_of(placeholder);
            values.truncate(if texts.len() > 1 { 1 } else { usize::MAX });
            texts = Vec::from_iter(
                texts
                    .iter()
                    .flat_map(|text| values.iter().map(move |it| format!("{text}{it}{rest}"))),
            );
        }
        texts
    }

    fn values_of(&self, placeholder: &str) -> Vec<String> {
        let mut filters = placeholder.split('|');
        let source = filters.next().unwrap_or_default();
        let (path, default) =
            source.split_once('=').map_or((source, None), |(path, it)| (path, Some(it)));
        let mut values = match path {
            "Partition" => vec![self.partition],
            "Region" => vec![self.region],
            "Account" => vec![self.account],
            path => self.fields.all(path).collect(),
        };
        values.extend(default.filter(|_| values.is_empty()));
        let filter = |value: String, name| match name {
            "last" => value.rsplit('/').next().unwrap_or_default().into(),
            "lower" => value.to_lowercase(),
            _ => value.trim_start_matches("https://").into(),
        };
        values.into_iter().map(|it| filters.clone().fold(it.into(), filter)).collect()
    }
}
