//! Finds the keys of a YAML file that are written and left empty. A typed parser takes those for
//! keys that are not there, which would turn a setting off.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Options, Spanned};

pub struct Blank {
    /// The keys that lead to it. Lists add none.
    pub path: Vec<String>,
    /// The line of the last of them.
    pub line: u64,
    pub form: Emptiness,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Emptiness {
    /// Nothing, `~` or `null`.
    Null,
    /// Text that has only spaces, or nothing.
    Text,
    Collection,
}

impl fmt::Display for Blank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.path.last().map_or("", String::as_str);
        write!(f, "`{key}` is empty; give it a value, or leave the key out")
    }
}

/// Lists the empty values of `text`, which has passed its typed parser under the same `options`.
pub fn blanks(text: &str, options: Options) -> Result<Vec<Blank>, String> {
    let documents = serde_saphyr::from_multiple_with_options::<Node>(text, options);
    let documents = documents.map_err(|error| error.to_string())?;
    Ok(documents.into_iter().flat_map(|node| node.0).filter(|it| !it.path.is_empty()).collect())
}

/// The blanks within one value.
struct Node(Vec<Blank>);

impl Node {
    fn blank_if(is_blank: bool, form: Emptiness) -> Self {
        Self(Vec::from_iter(is_blank.then(|| Blank { path: Vec::new(), line: 0, form })))
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::blank_if(true, Emptiness::Null))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::blank_if(text.trim().is_empty(), Emptiness::Text))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i128<E>(self, _: i128) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u128<E>(self, _: u128) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        let mut is_empty = true;
        while let Some(Self(blanks)) = items.next_element()? {
            is_empty = false;
            self.0.extend(blanks);
        }
        Ok(if is_empty { Self::blank_if(true, Emptiness::Collection) } else { self })
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let mut is_empty = true;
        while let Some((key, Self(blanks))) = entries.next_entry::<Spanned<String>, _>()? {
            is_empty = false;
            self.0.extend(blanks.into_iter().map(|mut blank| {
                blank.line = if blank.path.is_empty() { key.referenced.line() } else { blank.line };
                blank.path.insert(0, key.value.clone());
                blank
            }));
        }
        Ok(if is_empty { Self::blank_if(true, Emptiness::Collection) } else { self })
    }
}
