//! Rewrites the `managedFields` of stored objects. The leader does it all the time, and [`pass`] and
//! [`hand_back`] do it once.

pub(crate) mod hand_back;
pub(crate) mod pass;

use kube::{
    Client,
    api::{GetParams, Patch, PatchParams},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::transport::api;
use crate::engine::{object::Object as _, registration::OWN_NAME, schema::ResourceType};

/// Stores `entries`, unless `object` has changed since it was read: that gives 409.
pub(crate) async fn store_entries(
    client: &Client,
    resource: &ResourceType,
    object: &Value,
    entries: &[Value],
) -> Result<(), api::Error> {
    // The API server takes an empty list for one that was left out.
    let none = [json!({})];
    let patch = json!({"metadata": {
        "uid": object.uid(),
        "resourceVersion": object.resource_version(),
        "managedFields": if entries.is_empty() { &none } else { entries },
    }});
    let params = PatchParams {
        field_manager: Some(OWN_NAME.to_owned()),
        ..PatchParams::default()
    };
    let requests = resource.requests(object.namespace());
    let request = requests.patch_metadata(object.name(), &params, &Patch::Merge(patch));
    api::fetch::<IgnoredAny>(client, request).await.map(drop)
}

/// Reads a whole object in the apiVersion that `spelling` finds in it, if that is still served.
pub(crate) async fn read_spelt(
    client: &Client,
    resource: &ResourceType,
    (namespace, name): (Option<&str>, &str),
    spelling: impl Fn(&Value) -> Option<&str>,
) -> Result<(ResourceType, Value), api::Error> {
    let read = async |resource: ResourceType| {
        let request = resource
            .requests(namespace)
            .get(name, &GetParams::default());
        Ok::<_, api::Error>((resource, api::fetch::<Value>(client, request).await?))
    };
    let (resource, object) = read(resource.clone()).await?;
    // Anyone who may write the object can put any text into an entry.
    let version = spelling(&object).and_then(|it| it.rsplit('/').next());
    let version = version.filter(|it| *it != resource.version && api::is_path_segment(it));
    let Some(version) = version.map(str::to_owned) else {
        return Ok((resource, object));
    };
    match read(ResourceType {
        version,
        ..resource.clone()
    })
    .await
    {
        Err(error) if error.code() == Some(404) => Ok((resource, object)),
        respelt => respelt,
    }
}
