//! A tool's write on its way through the loop, and the way back for the reply.

use std::any::Any;
use std::sync::Mutex;

use tokio::sync::oneshot;

use crate::cloud::{Class, Fault, Refusal, ToolRequest};
use crate::locks::locked;

type Erased = Box<dyn Any + Send>;

pub(super) enum Outcome<R> {
    Relayed(R),
    Refused(Refusal),
}

/// Travels through the loop in a [`ToolRequest`]. If it is dropped, the tool is told so.
pub(super) struct Ticket(Mutex<Option<(Erased, Waiting)>>);

/// The tool that waits for a reply.
pub(super) struct Waiting(oneshot::Sender<Outcome<Erased>>);

impl Ticket {
    pub fn issue<W: Send + 'static, R: 'static>(
        write: W,
    ) -> (Box<Self>, impl Future<Output = Option<Outcome<R>>>) {
        let (reply, outcome) = oneshot::channel();
        let ticket = Self(Mutex::new(Some((Box::new(write), Waiting(reply)))));
        let outcome = async {
            Some(match outcome.await.ok()? {
                Outcome::Relayed(reply) => Outcome::Relayed(*reply.downcast().ok()?),
                Outcome::Refused(refusal) => Outcome::Refused(refusal),
            })
        };
        (ticket.into(), outcome)
    }

    fn take(request: &ToolRequest) -> Option<(Erased, Waiting)> {
        let Self(held) = request.ticket.downcast_ref()?;
        locked(held).take().filter(|it| !it.1.0.is_closed())
    }

    /// Fails if nobody is waiting for the reply any more.
    pub fn redeem<W: 'static>(request: &ToolRequest) -> Result<(W, Waiting), Fault> {
        let held = Self::take(request).and_then(|(it, tool)| Some((*it.downcast().ok()?, tool)));
        held.ok_or_else(|| unsent("the tool no longer waits"))
    }
}

impl Waiting {
    pub fn reply<R: Send + 'static>(self, reply: R) {
        _ = self.0.send(Outcome::Relayed(Box::new(reply)));
    }
}

pub(super) fn unsent(why: &str) -> Fault {
    Fault::new(Class::Conflict, why, "")
}

pub(crate) fn refuse(request: &ToolRequest, refusal: Refusal) {
    if let Some((_, Waiting(tool))) = Ticket::take(request) {
        _ = tool.send(Outcome::Refused(refusal));
    }
}
