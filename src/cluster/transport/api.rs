//! Sends requests for users' objects, and reads the answers as raw JSON.
//!
//! kube builds the requests, but its `Api` does not read the answers. Its `DynamicObject` drops
//! the metadata fields that it does not know, and a merge would take those for removed. Its
//! errors repeat the API server's message, which can quote the values of a Secret.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Response, header};
use http_body_util::BodyExt as _;
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject, GetParams, GroupVersionKind},
    client::{AuthError, Body},
    core::{Request, Status, request},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::deadline::Late;
use crate::{
    cluster::limits::{
        budget::{Exhausted, Share},
        offload::compute,
        weight::Weight,
    },
    engine::schema::ResourceType,
};

pub(in crate::cluster) const JSON: &str = "application/json";
/// The most that serde_json parses.
const MAX_DEPTH: usize = 127;
/// The API server asks for at most 32 s. A proxy that asks for hours must not stop the server that long.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// What each method of kube's [`Request`] returns.
pub(crate) type Built = Result<http::Request<Vec<u8>>, request::Error>;

/// No variant quotes an object.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    InvalidRequest(#[from] request::Error),
    #[error("cannot reach the API server: {}", root_cause(.0))]
    Unreachable(Box<kube::Error>),
    #[error("the API server answered {code}: {message}")]
    Refused {
        code: u16,
        message: String,
        /// Zero unless the answer asked for a pause.
        retry_after: Duration,
    },
    #[error("the API server's answer is not the expected JSON, at column {0}")]
    Malformed(usize),
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("reads of this resource have just failed, so none is sent for a while")]
    ReadsPaused,
    #[error(transparent)]
    OverBudget(#[from] Exhausted),
}

impl ResourceType {
    /// This type as kube describes one.
    pub(crate) fn erased(&self) -> ApiResource {
        let kind = GroupVersionKind::gvk(&self.group, &self.version, &self.kind);
        ApiResource::from_gvk_with_plural(&kind, &self.plural)
    }

    /// Builds requests for the objects in one namespace, or in all.
    pub(crate) fn requests(&self, namespace: Option<&str>) -> Request {
        let namespace = namespace.filter(|_| self.namespaced);
        Request::new(DynamicObject::url_path(&self.erased(), namespace))
    }
}

/// Builds requests for the objects of a cluster-scoped kind.
pub(crate) fn requests<K: Resource<DynamicType = ()>>() -> Request {
    Request::new(K::url_path(&(), None))
}

/// A GET of a path that is no resource, such as discovery.
pub(crate) fn get_path(path: &str, accept: &str) -> Built {
    let request = http::Request::get(path).header(header::ACCEPT, accept);
    request
        .body(Vec::new())
        .map_err(request::Error::BuildRequest)
}

/// Whether the name of a group, version, resource or namespace can be put into a URL as it is.
pub(crate) fn is_path_segment(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.');
    name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.bytes().all(is_plain)
}

/// A field selector for one name. A ClusterRole's name may hold the selector's own punctuation.
pub(crate) fn name_selector(name: &str) -> String {
    let literal = name
        .replace('\\', r"\\")
        .replace(',', r"\,")
        .replace('=', r"\=");
    format!("metadata.name={literal}")
}

/// One object as `{apiVersion, kind, metadata}`.
pub(crate) async fn read_metadata(
    client: &Client,
    resource: &ResourceType,
    namespace: Option<&str>,
    name: &str,
) -> Result<Value, Error> {
    let requests = resource.requests(namespace);
    let mut object = fetch(client, requests.get_metadata(name, &GetParams::default())).await?;
    resource.stamp(&mut object);
    Ok(object)
}

/// Sends a request about any object, and parses the answer.
pub(crate) async fn fetch<T: DeserializeOwned>(
    client: &Client,
    request: Built,
) -> Result<T, Error> {
    let body = open(client, request).await?;
    parse(&receive(body, &mut Share::unlimited()).await?)
}

/// Sends a request about any object. Returns once a successful answer begins.
pub(crate) async fn open(client: &Client, request: Built) -> Result<Body, Error> {
    let mut request = request?;
    // An aggregated API need not offer the form that is asked for, such as metadata alone.
    let accept = request.headers_mut().entry(header::ACCEPT);
    let accept = accept.or_insert(HeaderValue::from_static(JSON));
    if accept != JSON {
        let with_fallback = [accept.as_bytes(), b",", JSON.as_bytes()].concat();
        *accept = HeaderValue::from_bytes(&with_fallback).unwrap_or(accept.clone());
    }
    // Validation and admission quote the object's values; authorization does not. A 403 can come
    // from admission too, but only to a write.
    let is_read = request.method() == Method::GET;
    let may_quote = |code| matches!(code, 401 | 404) || (code == 403 && is_read);
    Ok(send(client, request, may_quote).await?.into_body())
}

/// The whole of `body`, if `share` can grow by its length.
pub(crate) async fn receive(mut body: Body, share: &mut Share) -> Result<Bytes, Error> {
    let mut received = Vec::new();
    while let Some(frame) = body.frame().await {
        if let Some(data) = frame?.data_ref() {
            share.grow(data.len())?;
            received.extend_from_slice(data);
        }
    }
    Ok(received.into())
}

pub(in crate::cluster) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    compute(json.len(), || serde_json::from_slice(json))
        .map_err(|error| Error::Malformed(error.column()))
}

/// Parses `json` if `share` can grow by what that many copies of the result take.
pub(crate) fn parse_within(json: &[u8], share: &mut Share, copies: usize) -> Result<Value, Error> {
    let weight = compute(json.len(), || Weight::of(json));
    if weight.depth > MAX_DEPTH {
        return Err(Error::TooDeep);
    }
    share.grow(weight.bytes() * copies)?;
    parse(json)
}

/// A refusal has the API server's message if `may_quote` its code, and else only its reason.
pub(crate) async fn send(
    client: &Client,
    request: http::Request<Vec<u8>>,
    may_quote: impl Fn(u16) -> bool,
) -> Result<Response<Body>, Error> {
    let answer = client.send(request.map(Into::into)).await?;
    if answer.status().is_success() {
        return Ok(answer);
    }
    let (head, body) = answer.into_parts();
    let body = body.collect_bytes().await?;
    let status: Status = serde_json::from_slice(&body).unwrap_or_default();
    let code = head.status.as_u16();
    let message = match code {
        _ if may_quote(code) && !status.message.is_empty() => &status.message,
        403 if !may_quote(code) => {
            "admission refused it, or this user may not patch it; `deconflict rbac` prints what the server needs"
        }
        _ if !status.reason.is_empty() => &status.reason,
        _ => head.status.canonical_reason().unwrap_or_default(),
    };
    let message = message.to_owned();
    let seconds = head.headers.get(http::header::RETRY_AFTER);
    let seconds = seconds.and_then(|it| it.to_str().ok()?.parse().ok());
    let retry_after = Duration::from_secs(seconds.unwrap_or_default()).min(MAX_RETRY_AFTER);
    Err(Error::Refused {
        code,
        message,
        retry_after,
    })
}

/// Why a request got no answer. kube's outer errors only name the layer that failed.
pub(crate) fn root_cause(error: &kube::Error) -> String {
    let mut cause: &(dyn std::error::Error + 'static) = error;
    loop {
        // kube would quote the plugin's standard output, which can hold credentials.
        match (cause.downcast_ref(), cause.source()) {
            (Some(AuthError::AuthExecRun { out, .. }), _) => {
                let complaint = String::from_utf8_lossy(&out.stderr);
                let text = format!("the credential plugin failed, {} {complaint}", out.status);
                return text.trim_end().to_owned();
            }
            (Some(AuthError::AuthExecParse(_)), _) => {
                return "the credential plugin did not print an ExecCredential".to_owned();
            }
            (None, Some(source)) => cause = source,
            _ => return cause.to_string(),
        }
    }
}

/// For typed requests about deconflict's own objects, where the whole message is safe to show.
impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused {
                code: status.code,
                message: status.message,
                retry_after: Duration::ZERO,
            },
            kube::Error::BuildRequest(error) => Self::InvalidRequest(error),
            kube::Error::SerdeError(error) => Self::Malformed(error.column()),
            other => Self::Unreachable(Box::new(other)),
        }
    }
}

impl From<Late> for Error {
    fn from(late: Late) -> Self {
        Self::Unreachable(Box::new(kube::Error::Service(late.into())))
    }
}

impl Error {
    /// The HTTP status, if the API server answered with one.
    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// How long the API server has asked to be left alone.
    pub(crate) fn retry_after(&self) -> Duration {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => Duration::ZERO,
        }
    }

    /// Whether the API server is overloaded, failing or away, so that the same request may succeed later.
    pub(crate) fn is_upstream_trouble(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_)
                | Self::Refused {
                    code: 429 | 500..,
                    ..
                }
        )
    }
}

#[cfg(test)]
mod tests {
    use kube::api::{ListParams, Patch, PatchParams};
    use serde_json::json;

    use super::*;

    fn roles() -> Request {
        let roles = ResourceType {
            group: "g".into(),
            version: "v1".into(),
            plural: "roles".into(),
            ..Default::default()
        };
        roles.requests(Some("ignored"))
    }

    #[test]
    fn a_name_stays_text_in_paths_and_selectors() {
        let get = roles().get("a?b#c d", &GetParams::default()).unwrap();
        assert_eq!(get.uri(), "/apis/g/v1/roles/a%3Fb%23c%20d");
        let named = ListParams::default().fields(&name_selector(r"a,b=c\"));
        assert_eq!(
            roles()
                .list(&named)
                .unwrap()
                .uri()
                .to_string()
                .replace("?&", "?"),
            "/apis/g/v1/roles?fieldSelector=metadata.name%3Da%5C%2Cb%5C%3Dc%5C%5C"
        );
    }

    #[tokio::test]
    async fn a_forbidden_read_is_quoted_and_a_forbidden_write_is_not() {
        let forbid = tower::service_fn(async |_| {
            let status = json!({"reason": "Forbidden", "message": r#""hunter2" cannot be used"#});
            Response::builder().status(403).body(status.to_string())
        });
        let client = Client::new(forbid, "default");
        let refusal = async |request| fetch::<Value>(&client, request).await.unwrap_err();

        let read = refusal(roles().get("a", &GetParams::default())).await;
        let patch = Patch::Merge(json!({}));
        let write = refusal(roles().patch("a", &PatchParams::default(), &patch)).await;

        assert!(read.to_string().contains("hunter2"));
        assert!(!write.to_string().contains("hunter2"));
    }

    #[test]
    fn a_failed_credential_plugin_shows_only_its_complaint() {
        let failure = AuthError::AuthExecRun {
            cmd: "KEY=hunter2 login".into(),
            out: Box::new(std::process::Output {
                status: Default::default(),
                stdout: b"hunter2".into(),
                stderr: b"log in again\n".into(),
            }),
        };
        let text = Error::from(kube::Error::Auth(failure)).to_string();
        assert!(text.ends_with("log in again") && !text.contains("hunter2"));
    }
}
