//! Gives every request to the API server an end.
//!
//! kube's client has none, and repeats a request that gets 429 or 503 for minutes. Its `read_timeout`
//! counts silence on a socket, and so would also cut a watch that has nothing to say.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt as _, StreamExt as _, future::BoxFuture, stream};
use http::{Request, Response};
use http_body_util::{BodyExt as _, BodyStream, StreamBody, combinators::UnsyncBoxBody};
use kube::{
    Client, Config,
    client::{Body, ClientBuilder, DynBody},
};
use tokio::time::{Instant, timeout_at};
use tower::{BoxError, Service, layer::layer_fn};

use crate::cluster::limits::timers::Timer;

/// For the whole answer. A watch has this long to begin.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);
/// A watch that outlasts the end that it asked for by this much has lost its connection.
const WATCH_OVERRUN: Duration = Duration::from_secs(8);

#[derive(Debug, thiserror::Error)]
#[error("there was no answer within {} s", .0.as_secs())]
pub(crate) struct Late(pub Duration);

/// The one way to make a client.
pub(crate) fn client(config: Config) -> kube::Result<Client> {
    let patience = Timer::Request.scale(ANSWER_WITHIN);
    let layer = layer_fn(|inner| Deadline { inner, patience });
    Ok(ClientBuilder::try_from(config)?.with_layer(&layer).build())
}

struct Deadline<S> {
    inner: S,
    patience: Duration,
}

impl<S> Service<Request<Body>> for Deadline<S>
where
    S: Service<Request<Body>, Response = Response<Box<DynBody>>, Error = BoxError>,
    S::Future: Send + 'static,
{
    type Response = Response<UnsyncBoxBody<Bytes, BoxError>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (started, patience) = (Instant::now(), self.patience);
        let watch_length = watch_length(request.uri().query().unwrap_or_default());
        let head = timeout_at(started + patience, self.inner.call(request));
        async move {
            let response = head.await.map_err(|_| Late(patience))??;
            let whole = watch_length.map_or(patience, |it| started.elapsed() + it + WATCH_OVERRUN);
            Ok(response.map(|body| {
                let frames =
                    stream::unfold(Some(BodyStream::new(body)), move |frames| async move {
                        let mut frames = frames?;
                        match timeout_at(started + whole, frames.next()).await {
                            Ok(frame) => Some((frame?, Some(frames))),
                            Err(_) => Some((Err(Late(whole).into()), None)),
                        }
                    });
                StreamBody::new(frames.fuse()).boxed_unsync()
            }))
        }
        .boxed()
    }
}

/// How long the API server is asked to keep a watch open. `None` for any other request.
fn watch_length(query: &str) -> Option<Duration> {
    let mut parameters = query.split('&');
    let seconds = parameters.find_map(|parameter| parameter.strip_prefix("timeoutSeconds="));
    let seconds: Option<u32> = seconds.and_then(|seconds| seconds.parse().ok());
    seconds.map(|seconds| Duration::from_secs(seconds.into()))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Namespace;

    use super::*;
    use crate::cluster::transport::{
        pages::Collection,
        watch::{Event, Recovery},
    };

    /// How long a request takes to fail, if its head never comes or else its body never ends.
    async fn fails_after(uri: &str, has_head: bool) -> u64 {
        let inner = tower::service_fn(move |_| async move {
            if !has_head {
                std::future::pending::<()>().await;
            }
            let body: Box<DynBody> = Box::new(StreamBody::new(stream::pending()));
            Ok(Response::new(body))
        });
        let patience = ANSWER_WITHIN;
        let client = Client::new(Deadline { inner, patience }, "default");
        let started = Instant::now();
        let request = Request::get(uri).body(Vec::new()).unwrap();
        client.request_text(request).await.unwrap_err();
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn neither_a_head_nor_a_body_is_awaited_for_ever() {
        let watch = "/api/v1/pods?watch=true&timeoutSeconds=290";
        assert_eq!(fails_after("/api", false).await, 30);
        assert_eq!(fails_after("/api", true).await, 30);
        assert_eq!(fails_after(watch, false).await, 30);
        assert_eq!(fails_after(watch, true).await, 298);
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_watch_is_noticed_within_half_a_minute() {
        let inner = tower::service_fn(async |request: Request<Body>| {
            let body: Box<DynBody> = if request.uri().to_string().contains("watch=true") {
                Box::new(StreamBody::new(stream::pending()))
            } else {
                Box::new("{}".to_owned().map_err(BoxError::from))
            };
            Ok(Response::new(body))
        });
        let patience = ANSWER_WITHIN;
        let client = Client::new(Deadline { inner, patience }, "default");
        let events = Collection::of_kind::<Namespace>(Default::default())
            .follow(client, patience, Recovery::Resume)
            .take_until(tokio::time::sleep(Duration::from_secs(30)));
        let events: Vec<_> = events.collect().await;
        assert!(matches!(events[2..4], [Event::Watching, Event::Failed(_)]));
    }
}
