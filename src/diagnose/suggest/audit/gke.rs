//! GKE keeps no audit event, only a Cloud Audit Logs entry made from it.
//!
//! The entry has no request URI, so it shows neither a field manager nor a dry run.

use serde::Deserialize;

use super::event::{Event, ObjectRef};

/// The values of `google.rpc.Code` that stand for a success and for a 409.
const OK: u16 = 0;
const ABORTED: u16 = 10;

/// An entry's `protoPayload`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Payload {
    /// As in `io.k8s.apps.v1.deployments.status.update`.
    method_name: String,
    /// As in `apps/v1/namespaces/shop/deployments/web/status`.
    resource_name: String,
    service_name: String,
    authentication_info: Authentication,
    request_metadata: RequestMetadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Authentication {
    principal_email: String,
    /// The impersonated user.
    authority_selector: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequestMetadata {
    caller_supplied_user_agent: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: Option<String>,
}

impl Payload {
    /// Entries of Google's other services look alike, and stay no audit events.
    pub(super) fn fill_in(self, event: &mut Event) {
        if self.service_name != "k8s.io" {
            return;
        }
        event.read_labels_as_annotations();
        let Authentication {
            principal_email,
            authority_selector,
        } = self.authentication_info;
        let impersonated = authority_selector.filter(|name| !name.is_empty());
        event.user.name = impersonated.unwrap_or(principal_email);
        event.verb = self
            .method_name
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .into();
        event.user_agent = self.request_metadata.caller_supplied_user_agent;
        event.object_ref = ObjectRef::from_path(&self.resource_name).unwrap_or_default();
        event.response_status.code = match self.status.code {
            OK => 200,
            ABORTED => 409,
            // All that matters of any other answer is that nothing was stored.
            _ => 400,
        };
        event.response_status.message = self.status.message;
    }
}
