//! The AdmissionReview on the wire. No I/O.
//!
//! kube's own types would drop metadata that they do not know, so objects stay raw JSON.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, error::Category};

use crate::engine::{
    decision::{Decision, Outcome, Reason, Write},
    object::Object as _,
    registration::{Mode, User},
    routing::PROBE_MANAGER,
};

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";
/// The API server may cut a longer warning.
const MAX_WARNING: usize = 256;
/// No object has this version, so the API server answers with the ordinary 409, which clients retry.
const MAKE_STALE: &str = r#"[{"op":"add","path":"/metadata/resourceVersion","value":"1"}]"#;

/// One call from the API server.
pub(crate) struct Review {
    pub uid: String,
    pub resource: Resource,
    pub dry_run: bool,
    /// `None` for a delete or a connect, which deconflict never asks for and lets pass.
    pub write: Option<Write>,
}

#[derive(Deserialize)]
pub(crate) struct Resource {
    #[serde(default)]
    pub group: String,
    pub version: String,
    #[serde(rename = "resource")]
    pub plural: String,
}

/// The messages quote nothing from the objects.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParseError {
    #[error("the body is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("the body is not an AdmissionReview: {0}")]
    NotAReview(String),
    #[error("the body is not an AdmissionReview of {API_VERSION}")]
    WrongVersion,
    #[error("the review's request.{0} is not an object with metadata")]
    NoMetadata(&'static str),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    api_version: String,
    kind: String,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    resource: Resource,
    #[serde(default)]
    sub_resource: String,
    #[serde(default)]
    name: String,
    namespace: Option<String>,
    operation: String,
    user_info: User,
    #[serde(default)]
    object: Value,
    #[serde(default)]
    old_object: Value,
    dry_run: Option<bool>,
    options: Option<RequestOptions>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestOptions {
    field_manager: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AnsweredReview<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<Annotations<'a>>,
}

#[derive(Serialize)]
struct Annotations<'a> {
    outcome: Outcome,
    reason: Reason,
    mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<&'a str>,
}

impl Review {
    pub(crate) fn parse(body: &[u8]) -> Result<Self, ParseError> {
        let Envelope {
            api_version,
            kind,
            request,
        } = serde_json::from_slice(body).map_err(|error| explain(error, body))?;
        if api_version != API_VERSION || kind != KIND {
            return Err(ParseError::WrongVersion);
        }
        let checked = |object: Value, field| {
            if object.metadata_fields().is_some() {
                Ok(object)
            } else {
                Err(ParseError::NoMetadata(field))
            }
        };
        let objects = match request.operation.as_str() {
            "CREATE" => Some((checked(request.object, "object")?, None)),
            "UPDATE" => Some((
                checked(request.object, "object")?,
                Some(checked(request.old_object, "oldObject")?),
            )),
            _ => None,
        };
        let write = objects.map(|(object, live)| Write {
            user: request.user_info,
            namespace: request.namespace,
            name: request.name,
            subresource: request.sub_resource,
            field_manager: request.options.and_then(|options| options.field_manager),
            object,
            live,
            is_dry_run: request.dry_run.unwrap_or(false),
            ..Write::default()
        });
        Ok(Self {
            uid: request.uid,
            resource: request.resource,
            dry_run: request.dry_run.unwrap_or(false),
            write,
        })
    }

    /// Whether this is the leader's test of the route.
    pub(crate) fn is_probe(&self) -> bool {
        let manager = self
            .write
            .as_ref()
            .and_then(|write| write.field_manager.as_deref());
        self.dry_run && manager.is_some_and(|manager| manager.starts_with(PROBE_MANAGER))
    }
}

fn explain(error: serde_json::Error, body: &[u8]) -> ParseError {
    let message = error.to_string();
    match error.classify() {
        // serde quotes the offending value in its other messages, and a value may be a secret.
        Category::Data if message.starts_with("missing field") => ParseError::NotAReview(message),
        Category::Data => {
            // Tracking the path is slow, so it is done only for a second look.
            let tracked = serde_path_to_error::deserialize::<_, Envelope>(
                &mut serde_json::Deserializer::from_slice(body),
            );
            let field = tracked.err().map(|error| error.path().to_string());
            ParseError::NotAReview(format!(
                "{:?} has the wrong type",
                field.unwrap_or_default()
            ))
        }
        _ => ParseError::NotJson(error),
    }
}

/// The answer that carries out `decision`. It always allows: the API server gives the 409.
pub(crate) fn answer(uid: &str, decision: &Decision) -> Vec<u8> {
    let patch = match decision.forces_conflict() {
        true => Some(MAKE_STALE.into()),
        false if decision.patches() => serde_json::to_vec(&decision.patch).ok(),
        false => None,
    };
    let warns = match decision.outcome() {
        // It may name every user, and none of them has asked for it.
        _ if decision.mode == Mode::Observe => false,
        // A version that is ahead usually means that the API server's cache lagged. It then repeats
        // the write by itself, and a warning would reach a client whose write succeeded.
        Outcome::Conflict => decision.reason != Reason::VersionAhead,
        _ => {
            !decision.yielded.is_empty()
                || !decision.contested.is_empty()
                || (decision.mode == Mode::Audit && !decision.patch.is_empty())
        }
    };
    let annotations = Annotations {
        outcome: decision.outcome(),
        reason: decision.reason,
        mode: decision.mode,
        client: decision.registration.as_deref(),
    };
    encode(Response {
        uid,
        allowed: true,
        status: None,
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch: patch.map(|json| STANDARD.encode(json)),
        warnings: warns.then(|| warning(decision)).into_iter().collect(),
        audit_annotations: Some(annotations),
    })
}

/// An answer with no decision.
pub(crate) fn allow(uid: &str, warning: Option<&str>) -> Vec<u8> {
    let warnings = warning.into_iter().map(str::to_owned).collect();
    encode(Response {
        uid,
        allowed: true,
        warnings,
        ..Response::default()
    })
}

/// Only for the entries that fail closed. The client is given `status`.
pub(crate) fn deny(uid: &str, status: Value) -> Vec<u8> {
    encode(Response {
        uid,
        status: Some(status),
        ..Response::default()
    })
}

fn encode(response: Response<'_>) -> Vec<u8> {
    serde_json::to_vec(&AnsweredReview {
        api_version: API_VERSION,
        kind: KIND,
        response,
    })
    .unwrap_or_default()
}

/// Paths and managers are users' text, and the API server drops a warning that holds a control
/// character. So those are escaped.
fn warning(decision: &Decision) -> String {
    let text = format!(
        "deconflict: {} ({}): {}",
        decision.outcome(),
        decision.reason,
        decision.message()
    );
    let mut warning = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => warning.push(character),
            _ => warning.extend(character.escape_debug()),
        }
        if warning.len() > MAX_WARNING {
            warning.truncate(warning.floor_char_boundary(MAX_WARNING - 3));
            warning.push_str("...");
            break;
        }
    }
    warning
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::decision::FieldConflict;

    fn warning_about(path: &str) -> String {
        let conflicts = vec![FieldConflict {
            path: path.to_owned(),
            manager: Some("other".into()),
            ..FieldConflict::default()
        }];
        warning(&Decision {
            conflicts,
            writer: Some("client".into()),
            ..Decision::new(Reason::BothChanged)
        })
    }

    #[test]
    fn a_warning_names_the_path_and_the_writer() {
        assert_eq!(
            warning_about("/data/x"),
            "deconflict: Conflict (BothChanged): Another writer changed the same field: /data/x (other)."
        );
    }

    #[test]
    fn a_warning_is_short_and_has_no_control_characters() {
        let warning = warning_about(&"é\n\u{1b}[2J\u{202e}".repeat(100));
        assert!(
            warning.len() <= MAX_WARNING && warning.ends_with("..."),
            "{warning}"
        );
        assert!(
            !warning.contains(|c: char| c.is_control() || c == '\u{202e}'),
            "{warning}"
        );
    }

    #[test]
    fn an_error_names_the_field_and_quotes_no_value() {
        let error = Review::parse(br#"{"apiVersion": "v1", "kind": "x", "request": "hunter2"}"#)
            .err()
            .unwrap();
        assert_eq!(
            error.to_string(),
            r#"the body is not an AdmissionReview: "request" has the wrong type"#
        );
    }
}
