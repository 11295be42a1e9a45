//! One object of a list or a watch, still as text.
//!
//! The API server stores objects that are nested too deeply to parse. Each is parsed by itself, so
//! that such a one does not take its whole list with it.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::api::{self, Error};
use crate::{cluster::limits::budget::Share, engine::schema::ResourceType};

pub(crate) struct RawObject {
    pub metadata: Identity,
    pub json: Bytes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Identity {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tags {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

/// serde_json passes over the other fields without recursion, so at any depth.
#[derive(Deserialize)]
struct WithMetadata<T> {
    metadata: T,
}

impl RawObject {
    /// `object` is a part of `answer`, whose memory it goes on sharing.
    pub(in crate::cluster) fn within(answer: &Bytes, object: &RawValue) -> Result<Self, Error> {
        let json = answer.slice_ref(object.get().as_bytes());
        let WithMetadata { metadata } = api::parse(&json)?;
        Ok(Self { metadata, json })
    }

    pub(crate) fn version(&self) -> Option<u64> {
        self.metadata.resource_version.parse().ok()
    }

    pub(crate) fn label(&self, resource: &ResourceType) -> String {
        let namespace = self.metadata.namespace.as_deref();
        label(&resource.qualified_name(), namespace, &self.metadata.name)
    }

    pub(crate) fn parse(&self, resource: &ResourceType) -> Result<Value, Error> {
        parse(&self.json, resource, &mut Share::unlimited())
    }

    /// Its name, namespace, labels and annotations, which can be read however deep the rest is.
    pub(crate) fn outline(&self) -> Value {
        let tags = api::parse::<WithMetadata<Tags>>(&self.json);
        let tags = tags.map(|object| object.metadata).unwrap_or_default();
        json!({"metadata": {
            "name": self.metadata.name,
            "namespace": self.metadata.namespace,
            "labels": tags.labels,
            "annotations": tags.annotations,
        }})
    }
}

/// As in `widgets.example.com/gear in shop`.
pub(crate) fn label(resource: &str, namespace: Option<&str>, name: &str) -> String {
    let place = namespace.map_or_else(String::new, |namespace| format!(" in {namespace}"));
    format!("{resource}/{name}{place}")
}

/// An object of `resource`, if `share` can grow by what it takes.
pub(in crate::cluster) fn parse(
    json: &[u8],
    resource: &ResourceType,
    share: &mut Share,
) -> Result<Value, Error> {
    let mut object = api::parse_within(json, share, 1)?;
    resource.stamp(&mut object);
    Ok(object)
}
