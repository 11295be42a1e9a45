//! The entries of `metadata.managedFields`.
//!
//! They stay raw JSON, so an entry that needs no change is passed on exactly as it came.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{FieldSet, FieldsError};
use crate::engine::object::Object as _;

/// The name that the API server records when it can find none.
pub(crate) const UNNAMED_MANAGER: &str = "unknown";
/// The owner that it invents for an object that has no entries.
pub(crate) const BEFORE_FIRST_APPLY: &str = "before-first-apply";
/// The manager of the oldest Update entries, once it has folded them. It stands for several writers.
pub(crate) const ANCIENT_CHANGES: &str = "ancient-changes";

/// A view of one entry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry<'a>(pub &'a Value);

/// What makes two entries the same owner. Each apiVersion has its own Update entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Owner<'a> {
    manager: &'a str,
    subresource: &'a str,
    update_api_version: Option<&'a str>,
}

/// The entries that count. An apply to `/scale` that shares the replicas with an updater gives that
/// owner a second entry. The API server reads only an owner's last one, and drops the other at the
/// next write.
pub(crate) fn entries(object: &Value) -> impl Iterator<Item = Entry<'_>> + Clone {
    let mut seen = BTreeSet::new();
    let from_last = stored_entries(object).rev();
    let counted: Vec<_> = from_last
        .filter(|entry| seen.insert(entry.owner()))
        .collect();
    counted.into_iter().rev()
}

/// Those that do not count too. A webhook's match condition sees them all.
pub(crate) fn stored_entries(object: &Value) -> impl DoubleEndedIterator<Item = Entry<'_>> {
    let list = object.metadata("managedFields").as_array();
    list.into_iter().flatten().map(Entry)
}

/// The API server sorts the entries on every write. Stored in any other order, they would make the
/// next write that changes nothing differ from the stored object, and so create a version.
pub(crate) fn sort_entries(list: &mut [Value]) {
    list.sort_by(|a, b| Entry(a).sort_key().cmp(&Entry(b).sort_key()));
}

pub(crate) fn set_entries(object: &mut Value, mut list: Vec<Value>) {
    sort_entries(&mut list);
    object.set_metadata("managedFields", (!list.is_empty()).then(|| list.into()));
}

/// An entry that owns nothing yet.
pub(crate) fn empty_entry(manager: &str, operation: &str, api_version: &str) -> Value {
    json!({
        "manager": manager,
        "operation": operation,
        "apiVersion": api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": {},
    })
}

impl<'a> Entry<'a> {
    pub(crate) fn manager(self) -> &'a str {
        self.text("manager")
    }

    pub(crate) fn operation(self) -> &'a str {
        self.text("operation")
    }

    pub(crate) fn is_apply(self) -> bool {
        self.operation() == "Apply"
    }

    pub(crate) fn api_version(self) -> &'a str {
        self.text("apiVersion")
    }

    pub(crate) fn subresource(self) -> &'a str {
        self.text("subresource")
    }

    /// RFC 3339 in UTC, so later times are greater strings. Empty if the entry has none.
    pub(crate) fn time(self) -> &'a str {
        self.text("time")
    }

    /// The API server invents some managers, and each of those may stand for anyone.
    pub(crate) fn names_its_writer(self) -> bool {
        ![ANCIENT_CHANGES, BEFORE_FIRST_APPLY, UNNAMED_MANAGER].contains(&self.manager())
    }

    /// Whether this is what `manager` declared in its last apply to `subresource`.
    pub(crate) fn is_apply_of(self, manager: &str, subresource: &str) -> bool {
        self.manager() == manager && self.is_apply() && self.subresource() == subresource
    }

    pub(crate) fn fields(self) -> Result<FieldSet, FieldsError> {
        self.0
            .get("fieldsV1")
            .map_or(Ok(FieldSet::default()), FieldSet::parse)
    }

    pub(crate) fn fields_within(self, region: &FieldSet) -> Result<FieldSet, FieldsError> {
        let within = |fields| FieldSet::parse_within(fields, region);
        self.0
            .get("fieldsV1")
            .map_or(Ok(FieldSet::default()), within)
    }

    /// A copy of this entry that owns `fields` instead.
    pub(crate) fn with_fields(self, fields: &FieldSet) -> Value {
        let members = self.0.as_object().into_iter().flatten();
        let mut copy: serde_json::Map<_, _> = members
            .filter(|(key, _)| *key != "fieldsV1")
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        copy.insert("fieldsV1".to_owned(), fields.to_fields_v1());
        copy.into()
    }

    pub(crate) fn owner(self) -> Owner<'a> {
        Owner {
            manager: self.manager(),
            subresource: self.subresource(),
            update_api_version: (!self.is_apply()).then(|| self.api_version()),
        }
    }

    pub(super) fn sort_key(self) -> [&'a str; 5] {
        [
            self.operation(),
            self.time(),
            self.manager(),
            self.api_version(),
            self.subresource(),
        ]
    }

    fn text(self, key: &str) -> &'a str {
        // An entry has about seven members, so a scan is quicker than hashing the key.
        let mut members = self.0.as_object().into_iter().flatten();
        let found = members.find(|(name, _)| *name == key);
        found
            .and_then(|(_, value)| value.as_str())
            .unwrap_or_default()
    }
}
