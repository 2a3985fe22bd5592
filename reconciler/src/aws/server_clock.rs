//! AWS's own time, from the `Date` header, so that nothing depends on this machine's clock.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::BeforeDeserializationInterceptorContextRef;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;
use quittance_ledger::Time;

/// Remembers the date of the latest reply that passed through it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerClock(Arc<Mutex<Option<(Time, Instant)>>>);

impl ServerClock {
    /// Returns the date of the latest reply, which the server's clock has certainly reached.
    pub fn last(&self) -> Option<Time> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).map(|(time, _)| time)
    }

    pub fn estimate(&self) -> Option<Time> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .map(|(time, seen)| time + seen.elapsed())
    }

    pub fn parse(date: &str) -> Option<Time> {
        let stamp = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(Time(stamp.as_millisecond()))
    }
}

impl Intercept for ServerClock {
    fn name(&self) -> &'static str {
        "ServerClock"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(time) = context.response().headers().get("date").and_then(Self::parse) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((time, Instant::now()));
        }
        Ok(())
    }
}
