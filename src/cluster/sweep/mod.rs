//! The takeover of objects that no registered write touches: those older than the registration,
//! and those that a former manager writes under another identity.

mod backlog;
mod plan;
mod supervisor;
mod worker;

use kube::Client;
use serde_json::{Value, json};

pub(crate) use self::plan::{Plan, plan};
pub(super) use self::supervisor::{Progress, Supervisor};
pub(crate) use self::worker::Meters;
use super::api::{self, Call};
use crate::{policy::OWN_NAME, schema::ResourceType};

/// Stores the entries of `plan`, unless `object` has changed since it was read: that gives 409.
pub(crate) async fn carry_out(
    client: &Client,
    resource: &ResourceType,
    object: &Value,
    plan: &Plan,
) -> Result<(), api::Error> {
    let Some(entries) = &plan.entries else {
        return Ok(());
    };
    let metadata = &object["metadata"];
    let patch = json!({"metadata": {
        "uid": metadata["uid"],
        "resourceVersion": metadata["resourceVersion"],
        "managedFields": entries,
    }});
    let name = metadata["name"].as_str().unwrap_or_default();
    let call = Call::object(resource, metadata["namespace"].as_str(), name);
    call.query("fieldManager", OWN_NAME)
        .metadata()
        .merge_patch(client, &patch)
        .await
        .map(drop)
}
