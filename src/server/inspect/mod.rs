//! `POST /inspect`. Objects are read with the caller's token alone, and the cache of bases is
//! neither read nor written: it holds what the caller may not see, and feeds real merges.

#[cfg(test)]
mod openapi;

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use kube::{Client, config::AuthInfo};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::{sync::Semaphore, task::block_in_place, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    App,
    intake::{Rejection, discard},
};
use crate::{
    cluster::{
        lookup,
        transport::{api, deadline},
    },
    diagnose::inspect::{Error, Question, Surroundings, gather},
};

const DEADLINE: Duration = Duration::from_secs(20);
/// Further callers wait their turn, so that inspections cannot crowd out reviews.
static TURNS: Semaphore = Semaphore::const_new(8);

/// Why a question got no answer.
#[derive(Serialize, JsonSchema)]
struct Failure {
    /// The HTTP status.
    code: u16,
    /// The cause.
    message: String,
}

pub(super) async fn handle(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    // A timeout cannot interrupt a computation on its own task. So that has another, and keeps its turn
    // and its share of the budget until it ends.
    let inspecting = tokio::spawn(async move { app.inspect(&headers, body).await });
    let answered = timeout(DEADLINE, AbortOnDropHandle::new(inspecting)).await;
    let late = |_| {
        let cause = format!("there was no answer within {} s", DEADLINE.as_secs());
        Rejection::new(StatusCode::GATEWAY_TIMEOUT, cause)
    };
    let broken = |_| {
        Rejection::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the inspection broke off",
        )
    };
    match answered
        .map_err(late)
        .and_then(|joined| joined.map_err(broken)?)
    {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(Rejection { status, cause }) => {
            let failure = Failure {
                code: status.as_u16(),
                message: cause,
            };
            let challenge = (status == StatusCode::UNAUTHORIZED)
                .then_some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]);
            (status, challenge, Json(failure)).into_response()
        }
    }
}

impl App {
    async fn inspect(&self, headers: &HeaderMap, body: Body) -> Result<Bytes, Rejection> {
        let _turn = TURNS.acquire().await;
        let caller = match self.authenticate(headers).await {
            Ok(caller) => caller,
            Err(rejection) => {
                discard(body);
                return Err(rejection);
            }
        };
        let mut received = self.questions.receive(body).await?;
        let share = &mut received.share;
        let question = block_in_place(|| parse(&std::mem::take(&mut received.body)))?;
        question.validate()?;
        if !self.view.is_synced() {
            let cause = "the server has not read the registrations yet";
            return Err(Rejection::new(StatusCode::SERVICE_UNAVAILABLE, cause));
        }
        let (resource, live) = gather::target(&caller, &question, &self.view, share).await?;
        let namespace_labels = match question.namespace_in(&resource)? {
            Some(namespace) => self
                .view
                .namespace_labels(&self.client, namespace)
                .await
                .map_err(|error| upstream("cannot read the namespace", error))?,
            None => Arc::default(),
        };
        let surroundings = Surroundings {
            resource,
            live,
            namespace_labels,
            registrations: self.view.registrations(),
            own_namespace: self.own_namespace.clone(),
        };
        let verdict = gather::predict(&caller, &question, &surroundings, Some(&self.view), share)
            .await?
            .verdict;
        let json = block_in_place(|| serde_json::to_vec(&verdict)).unwrap_or_default();
        Ok(share.for_answer(json))
    }

    /// A client that has the caller's token and none of the server's credentials.
    async fn authenticate(&self, headers: &HeaderMap) -> Result<Client, Rejection> {
        let unauthorized = |cause| Rejection::new(StatusCode::UNAUTHORIZED, cause);
        let token = bearer_token(headers)
            .ok_or_else(|| unauthorized("send your own token as `Authorization: Bearer TOKEN`"))?;
        let mut config = self.config.clone();
        config.headers.clear();
        config.auth_info = AuthInfo::default();
        config.auth_info.token = Some(token.into());
        let caller =
            deadline::client(config).map_err(|error| upstream("cannot set up a client", error))?;
        match lookup::identify(&caller).await {
            Ok(user) if !matches!(user.name.as_str(), "" | "system:anonymous") => Ok(caller),
            Err(error) if !matches!(&error, kube::Error::Api(status) if matches!(status.code, 401 | 403)) => {
                Err(upstream("cannot check the token", error))
            }
            _ => Err(unauthorized("the API server does not accept this token")),
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

fn parse(body: &[u8]) -> Result<Question, Error> {
    let invalid =
        |cause: String| Error::InvalidQuestion(format!("the body is not a question: {cause}"));
    let mut json = serde_json::Deserializer::from_slice(body);
    let question =
        serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(error.to_string()))?;
    json.end().map_err(|error| invalid(error.to_string()))?;
    Ok(question)
}

fn upstream(step: &str, error: impl std::fmt::Display) -> Rejection {
    Rejection::new(StatusCode::BAD_GATEWAY, format!("{step}: {error}"))
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::InvalidQuestion(_) | Error::UnreadableOwners(_) => StatusCode::BAD_REQUEST,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::ReadFailed { source, .. } if matches!(**source, api::Error::OverBudget(_)) => {
                StatusCode::TOO_MANY_REQUESTS
            }
            Error::ReadFailed { source, .. } => match source.code() {
                Some(401) => StatusCode::UNAUTHORIZED,
                Some(403) => StatusCode::FORBIDDEN,
                _ => StatusCode::BAD_GATEWAY,
            },
        };
        Self::new(status, error)
    }
}
