//! Reads request bodies within fixed limits, so that no request can exhaust the memory.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody as _},
    response::{IntoResponse, Response},
};
use http::StatusCode;
use http_body_util::BodyExt as _;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The API server escapes `<` to six bytes, so two copies of a 1.5 MB object can take 18 MB.
const MAX_BODY: usize = 32 << 20;
const MAX_VALUES: usize = 250_000;
/// Below the limit of serde_json, so that a deep body gets a message of its own.
const MAX_DEPTH: usize = 120;
/// What one parsed value takes, which for `[0,0,0]` is far more than its text.
const BYTES_PER_VALUE: usize = 128;
const MAX_BYTES_IN_FLIGHT: usize = 64 << 20;
const MAX_REQUESTS_IN_FLIGHT: usize = 512;
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Intake {
    bytes: Arc<Semaphore>,
    requests: Arc<Semaphore>,
}

/// A body, and its share of the limits until it is dropped.
pub(super) struct Received {
    pub body: Vec<u8>,
    bytes: OwnedSemaphorePermit,
    _request: OwnedSemaphorePermit,
}

/// A request that gets no decision. The API server then goes on as if deconflict were absent.
#[derive(Debug)]
pub(super) struct Rejection {
    pub status: StatusCode,
    pub cause: String,
}

impl Intake {
    pub(super) fn new() -> Self {
        Self {
            bytes: Arc::new(Semaphore::new(MAX_BYTES_IN_FLIGHT)),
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
            _request: take(&self.requests, 1)?,
            bytes: take(&self.bytes, 0)?,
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
            received.bytes.merge(take(&self.bytes, data.len())?);
            received.body.extend_from_slice(data);
        }
        let values = count_values(&received.body)?;
        received
            .bytes
            .merge(take(&self.bytes, values * BYTES_PER_VALUE)?);
        Ok(received)
    }
}

fn take(limit: &Arc<Semaphore>, amount: usize) -> Result<OwnedSemaphorePermit, Rejection> {
    let permit = u32::try_from(amount)
        .ok()
        .and_then(|amount| limit.clone().try_acquire_many_owned(amount).ok());
    permit.ok_or_else(|| {
        Rejection::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many requests or bytes are in flight",
        )
    })
}

/// Reads an unwanted body in the background. A client that is still sending would otherwise get
/// a reset instead of the answer.
pub(super) fn discard(mut body: Body) {
    tokio::spawn(tokio::time::timeout(READ_TIMEOUT, async move {
        while let Some(Ok(_)) = body.frame().await {}
    }));
}

/// An upper bound on the values in a JSON text, found without building them.
fn count_values(json: &[u8]) -> Result<usize, Rejection> {
    let (mut values, mut depth, mut in_string) = (1, 0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b',', false) => values += 1,
            (b'[' | b'{', false) => (values, depth) = (values + 1, depth + 1),
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => continue,
        }
        if depth > MAX_DEPTH {
            return Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                format!("the body is nested more than {MAX_DEPTH} deep"),
            ));
        }
        if values > MAX_VALUES {
            return Err(Rejection::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body holds more than {MAX_VALUES} values"),
            ));
        }
    }
    Ok(values)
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

    #[test]
    fn punctuation_in_strings_is_not_structure() {
        let text = format!(r#"{{"a": "\"{}", "b": [1, 2]}}"#, "[,".repeat(MAX_VALUES));
        assert_eq!(count_values(text.as_bytes()).unwrap(), 5);
    }

    #[tokio::test]
    async fn bytes_in_flight_are_limited_and_given_back() {
        let intake = Intake::new();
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
