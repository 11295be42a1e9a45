//! The metadata of an object.
//!
//! Typed structs would drop the fields that they do not know, and a webhook must send back all that
//! it got. So objects stay raw JSON, and this is the one way to read their metadata.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// kubectl's client-side apply keeps its last manifest in this annotation.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(crate) type Labels = BTreeMap<String, String>;

/// Any JSON may be asked: what is missing, or of the wrong type, reads as absent.
pub(crate) trait Object {
    /// One field of the metadata; `null` if it is absent.
    fn metadata(&self, field: &str) -> &Value;

    fn metadata_fields(&self) -> Option<&Map<String, Value>>;

    fn metadata_mut(&mut self) -> Option<&mut Map<String, Value>>;

    fn is_kind(&self, api_version: &str, kind: &str) -> bool;

    /// The fields that name it, which nobody owns.
    fn identity(&self) -> Value;

    /// Empty if it has none.
    fn name(&self) -> &str {
        self.metadata("name").as_str().unwrap_or_default()
    }

    fn namespace(&self) -> Option<&str> {
        text(self.metadata("namespace"))
    }

    fn uid(&self) -> Option<&str> {
        text(self.metadata("uid"))
    }

    fn resource_version(&self) -> Option<&str> {
        text(self.metadata("resourceVersion"))
    }

    /// The resourceVersion, if it is a number.
    fn version(&self) -> Option<u64> {
        self.resource_version()?.parse().ok()
    }

    fn labels(&self) -> Labels {
        let labels = self.metadata("labels").as_object().into_iter().flatten();
        labels
            .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
            .collect()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata("annotations")[key].as_str()
    }

    fn is_being_deleted(&self) -> bool {
        !self.metadata("deletionTimestamp").is_null()
    }

    /// Sets one field of the metadata, or removes it.
    fn set_metadata(&mut self, field: &str, value: Option<Value>) {
        if let Some(metadata) = self.metadata_mut() {
            match value {
                Some(value) => metadata.insert(field.to_owned(), value),
                None => metadata.shift_remove(field),
            };
        }
    }
}

impl Object for Value {
    fn metadata(&self, field: &str) -> &Value {
        &self["metadata"][field]
    }

    fn metadata_fields(&self) -> Option<&Map<String, Value>> {
        self["metadata"].as_object()
    }

    fn metadata_mut(&mut self) -> Option<&mut Map<String, Value>> {
        self.get_mut("metadata")?.as_object_mut()
    }

    fn identity(&self) -> Value {
        let mut identity = json!({
            "apiVersion": self["apiVersion"],
            "kind": self["kind"],
            "metadata": {"name": self.name()},
        });
        identity.set_metadata("namespace", self.namespace().map(Value::from));
        identity
    }

    fn is_kind(&self, api_version: &str, kind: &str) -> bool {
        self["apiVersion"] == api_version && self["kind"] == kind
    }
}

/// The API server takes an empty string for an absent one.
fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
