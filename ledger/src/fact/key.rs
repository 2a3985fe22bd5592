//! The sorts of key. Each reads a fact with `of`, and states one with `is` or `set`.

use std::fmt::Display;
use std::marker::PhantomData;
use std::str::FromStr;

use crate::{Actor, Evidence, evidence};

pub trait HasFacts {
    fn facts(&self) -> &Evidence;
}

impl HasFacts for Evidence {
    fn facts(&self) -> &Evidence {
        self
    }
}

impl HasFacts for Actor {
    fn facts(&self) -> &Evidence {
        &self.details
    }
}

impl<T: HasFacts> HasFacts for &T {
    fn facts(&self) -> &Evidence {
        (**self).facts()
    }
}

/// A name and a value, as the ledger stores them.
pub type Pair = (String, String);

#[derive(Clone, Copy)]
pub struct Text(pub &'static str);

impl Text {
    pub fn of(self, holder: &impl HasFacts) -> Option<&str> {
        holder.facts().get(self.0).map(String::as_str)
    }

    pub fn is(self, value: impl Into<String>) -> Pair {
        (self.0.into(), value.into())
    }
}

/// A fact that holds if it is there.
#[derive(Clone, Copy)]
pub struct Flag(pub &'static str);

impl Flag {
    pub fn of(self, holder: &impl HasFacts) -> bool {
        holder.facts().contains_key(self.0)
    }

    pub fn set(self) -> Pair {
        Text(self.0).is("true")
    }
}

#[derive(Clone, Copy)]
pub struct List {
    pub name: &'static str,
    separator: &'static str,
}

impl List {
    pub const fn lines(name: &'static str) -> Self {
        Self { name, separator: "\n" }
    }

    pub const fn words(name: &'static str) -> Self {
        Self { name, separator: " " }
    }

    pub fn of(self, holder: &impl HasFacts) -> impl Iterator<Item = &str> + Clone {
        let text = Text(self.name).of(holder).unwrap_or_default();
        text.split(self.separator).filter(|name| !name.is_empty())
    }

    pub fn is<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Pair {
        Text(self.name).is(Vec::from_iter(names).join(self.separator))
    }
}

pub struct Parsed<T> {
    pub name: &'static str,
    value: PhantomData<T>,
}

impl<T: FromStr + Display> Parsed<T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    /// A value that is no `T` counts as missing.
    pub fn of(self, holder: &impl HasFacts) -> Option<T> {
        Text(self.name).of(holder)?.parse().ok()
    }

    pub fn is(self, value: T) -> Pair {
        Text(self.name).is(value.to_string())
    }
}

/// Facts whose names share a prefix, and whose rest is only known at run time.
#[derive(Clone, Copy)]
pub struct Family(pub &'static str);

impl Family {
    pub fn of<'a>(self, holder: &'a impl HasFacts, name: &str) -> Option<&'a str> {
        holder.facts().get(&format!("{}{name}", self.0)).map(String::as_str)
    }

    /// The names lose their prefix.
    pub fn all(self, holder: &impl HasFacts) -> Evidence {
        let facts = holder.facts().iter();
        evidence(facts.filter_map(|(name, value)| Some((name.strip_prefix(self.0)?, value))))
    }

    /// `name` is a whole name, with its prefix.
    pub fn has(self, name: &str) -> bool {
        name.starts_with(self.0)
    }

    pub fn is(self, name: &str, value: impl Display) -> Pair {
        (format!("{}{name}", self.0), value.to_string())
    }
}
