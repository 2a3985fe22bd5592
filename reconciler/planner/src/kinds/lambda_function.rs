//! A Lambda function. Its service makes a log group for it, which no stack owns.

use quittance_ledger::Tie;

use crate::context::{Kind, Meaning};
use crate::world::{Relation, Relative};

/// An address names the kind like this.
pub const KIND: &str = "AWS::Lambda::Function";

pub(crate) struct Function;

impl Kind for Function {
    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.relation {
            Relation::NamedAfter => Meaning::Own(Tie::Named),
            other => Meaning::by_default(other),
        }
    }
}
