//! The gateway's AWS protocol: a proxy that the command trusts, and keys that work nowhere else.
//!
//! Each request is signed again with the credentials that its throw-away keys stand for. So a client
//! that ignores the proxy can do nothing.

mod additions;
mod authority;
mod chunks;
mod description;
mod eks;
mod environment;
mod fields;
mod fuzzing;
mod hiding;
mod hints;
mod hosts;
mod keys;
mod marking;
mod passage;
mod profiles;
mod proxy;
mod recognition;
mod refusal;
mod replies;
mod side_effects;
mod signature;
mod stacks;
mod stores;
mod template;
mod upstream;
mod writes;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use quittance_ledger::{Address, random_id};

use super::listener::{self, BoxError};
use super::{Caller, Environment, Line, cannot_open};
use crate::aws::Accounts;
use crate::cloud::{Fault, Refusal};
use crate::kube::kubeconfig;
use crate::locks::locked;
pub use fuzzing::check_aws_request;
pub(crate) use hints::hint_from;
pub(crate) use writes::relay;

type Body = UnsyncBoxBody<Bytes, BoxError>;

pub(super) struct Gateway {
    line: Line,
    accounts: Arc<Accounts>,
    may_join: bool,
    keys: keys::Keys,
    /// What the runs that the command starts show, so that their calls are only signed.
    pass: String,
    upstream: upstream::Upstream,
    /// By host, the EKS clusters that the command has been told of.
    clusters: Mutex<HashMap<String, Arc<eks::Cluster>>>,
    /// The hosts and ports of the user's clusters, if the command should reach those by the gateway.
    servers: LazyLock<HashSet<String>>,
    /// What the loop has put on record and need not hear of again, with its answer.
    reported: Mutex<HashMap<(Address, String), Refusal>>,
    added: Mutex<additions::Additions>,
    is_used: AtomicBool,
    /// The latest thing that may explain why the command failed.
    trouble: Mutex<Option<String>>,
}

impl Gateway {
    pub fn open(
        accounts: &Arc<Accounts>,
        caller: &Caller,
        line: Line,
        environment: &mut Environment,
    ) -> Result<Arc<Self>, Fault> {
        let gateway = Arc::new(Self {
            line,
            accounts: accounts.clone(),
            may_join: caller.work.may_join_regions,
            keys: keys::Keys::default(),
            pass: random_id(),
            upstream: upstream::Upstream::default(),
            clusters: Mutex::default(),
            servers: LazyLock::new(if caller.work.track {
                kubeconfig::servers
            } else {
                HashSet::new
            }),
            reported: Mutex::default(),
            added: Mutex::default(),
            is_used: AtomicBool::default(),
            trouble: Mutex::default(),
        });
        let serving = gateway.clone();
        let port = listener::listen(&gateway.line, move |it| serving.clone().serve_as_a_proxy(it));
        gateway.lend(caller, port.map_err(cannot_open)?, environment)?;
        Ok(gateway)
    }

    pub fn was_used(&self) -> bool {
        self.is_used.load(Ordering::Relaxed)
    }

    pub fn trouble(&self) -> Option<String> {
        locked(&self.trouble).clone()
    }
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

fn streamed(body: hyper::body::Incoming) -> Body {
    body.map_err(BoxError::from).boxed_unsync()
}

/// A header that is missing, or is not text, is empty.
fn header<'a>(headers: &'a http::HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default()
}
