//! Reads request bodies within fixed limits, so that no request can exhaust the memory.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody as _},
    response::{IntoResponse, Response},
};
use http::StatusCode;
use http_body_util::BodyExt as _;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::cluster::limits::{
    budget::{Budget, Exhausted, Share},
    offload::compute,
    weight::Weight,
};

/// The API server escapes `<` to six bytes, so two copies of a 1.5 MB object can take 18 MB.
const MAX_BODY: usize = 32 << 20;
const MAX_VALUES: usize = 250_000;
/// Below the limit of serde_json, so that a deep body gets a message of its own.
const MAX_DEPTH: usize = 120;
const MAX_REQUESTS_IN_FLIGHT: usize = 512;
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Intake {
    budget: Budget,
    size: usize,
    /// How many times its own weight the work on a parsed body can take.
    copies: usize,
    requests: Arc<Semaphore>,
}

/// A body, and its share of the limits until it is dropped.
pub(super) struct Received {
    pub body: Vec<u8>,
    /// Enough for the parsed body, the work on it and the answer.
    pub share: Share,
    _request: OwnedSemaphorePermit,
}

/// A request that gets no decision. The API server then goes on as if deconflict were away.
#[derive(Debug)]
pub(super) struct Rejection {
    pub status: StatusCode,
    pub cause: String,
}

impl Intake {
    /// A review holds two copies of the object. The result, its patch, a trial of that patch and the
    /// answer take one more each.
    pub(super) fn for_reviews() -> Self {
        Self::new(128 << 20, 3)
    }

    /// Anyone may send these, so they must not cost the other reviews their room.
    pub(super) fn for_guarded_applies() -> Self {
        Self::new(48 << 20, 3)
    }

    /// A budget of its own, so that questions never cost a review its room. A question may hold a
    /// single copy, from which the API server's model makes the rest.
    pub(super) fn for_questions() -> Self {
        Self::new(64 << 20, 4)
    }

    fn new(size: usize, copies: usize) -> Self {
        Self {
            budget: Budget::new(size),
            size,
            copies,
            requests: Arc::new(Semaphore::new(MAX_REQUESTS_IN_FLIGHT)),
        }
    }

    pub(super) async fn receive(&self, mut body: Body) -> Result<Received, Rejection> {
        let slow = |_| {
            Rejection::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body did not arrive within 5 s",
            )
        };
        let received = tokio::time::timeout(READ_TIMEOUT, self.read(&mut body))
            .await
            .map_err(slow)?;
        received.inspect_err(|_| discard(body))
    }

    async fn read(&self, body: &mut Body) -> Result<Received, Rejection> {
        let too_large = || {
            Rejection::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is larger than 32 MiB",
            )
        };
        if body.size_hint().lower() > MAX_BODY as u64 {
            return Err(too_large());
        }
        let mut received = Received {
            body: Vec::new(),
            _request: self
                .requests
                .clone()
                .try_acquire_owned()
                .map_err(|_| Exhausted)?,
            share: self.budget.empty_share(),
        };
        // Bytes count as they arrive, so a length that is only announced reserves nothing.
        while let Some(frame) = body.frame().await {
            let frame = frame
                .map_err(|_| Rejection::new(StatusCode::BAD_REQUEST, "the body ended early"))?;
            let Some(data) = frame.data_ref() else {
                continue;
            };
            if received.body.len() + data.len() > MAX_BODY {
                return Err(too_large());
            }
            received.share.grow(data.len())?;
            received.body.extend_from_slice(data);
        }
        let text = received.body.len();
        let parsed = check(compute(text, || Weight::of(&received.body)))?;
        // The text is dropped once it is parsed.
        let needed = (text + parsed).max(parsed * self.copies);
        if needed > self.size {
            return Err(Rejection::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!(
                    "the work on the body would take more than {} MiB",
                    self.size >> 20
                ),
            ));
        }
        received.share.grow(needed - text)?;
        Ok(received)
    }
}

/// Reads an unwanted body in the background. A client that is still sending would otherwise get
/// a reset instead of the answer.
pub(super) fn discard(mut body: Body) {
    tokio::spawn(tokio::time::timeout(READ_TIMEOUT, async move {
        while let Some(Ok(_)) = body.frame().await {}
    }));
}

/// The bytes that a body within the limits takes once parsed.
fn check(weight: Weight) -> Result<usize, Rejection> {
    if weight.depth > MAX_DEPTH {
        return Err(Rejection::new(
            StatusCode::BAD_REQUEST,
            format!("the body is nested more than {MAX_DEPTH} deep"),
        ));
    }
    if weight.values > MAX_VALUES {
        return Err(Rejection::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body holds more than {MAX_VALUES} values"),
        ));
    }
    Ok(weight.bytes())
}

impl From<Exhausted> for Rejection {
    fn from(_: Exhausted) -> Self {
        Self::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many requests or bytes are in flight",
        )
    }
}

impl Rejection {
    pub(super) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self {
            status,
            cause: cause.to_string(),
        }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        (self.status, self.cause + "\n").into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn bytes_in_flight_are_limited_and_given_back() {
        let intake = Intake::new(64 << 20, 3);
        let large = || intake.receive(Body::from(vec![b' '; 25 << 20]));
        let (first, _second) = (large().await.unwrap(), large().await.unwrap());
        assert_eq!(
            large().await.err().unwrap().status,
            StatusCode::TOO_MANY_REQUESTS
        );
        drop(first);
        assert!(large().await.is_ok());
    }
}
