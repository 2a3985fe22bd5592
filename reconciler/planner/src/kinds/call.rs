//! A tracked command's call to AWS, which is released once all that it made is on record.

use quittance_replay::Resource;

use crate::context::{Kind, Lookup, Planner, Progress, Properties, Rank};
use crate::ownership::calls;

pub(crate) struct Call;

impl Kind for Call {
    fn properties(&self) -> Properties {
        let (rank, lookup) = (Rank::OpenClaim, Lookup::Nonce);
        Properties { rank, lookup, is_read_once: true, ..Properties::default() }
    }

    fn settle_unread(&self, p: &mut Planner, call: &Resource) -> Option<Progress> {
        Some(calls::settle(p, call))
    }
}
