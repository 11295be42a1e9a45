//! The owners of an object that was put together from two copies.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::{Changes, Entry, FieldSet, FieldsError, entries};

/// The entries for `start` once `changes` are made to it, with values that come from `source`.
///
/// A written path takes its owners from `source`, a removed path has none, and every other path
/// keeps those of `start`.
pub(crate) fn carry_owners(
    start: &Value,
    source: &Value,
    changes: &Changes,
) -> Result<Vec<Value>, FieldsError> {
    let mut gains = IndexMap::new();
    for entry in entries(source) {
        let gained = entry.fields_within(&changes.written)?;
        if !gained.is_empty() {
            gains.insert(entry.owner(), (entry, gained));
        }
    }
    let mut result = Vec::new();
    for entry in entries(start) {
        let gain = gains.swap_remove(&entry.owner());
        result.extend(updated(entry, gain, changes)?);
    }
    result.extend(
        gains
            .values()
            .map(|(entry, gained)| entry.with_fields(gained)),
    );
    Ok(result)
}

/// `None` if the entry is left with nothing.
fn updated(
    entry: Entry<'_>,
    gain: Option<(Entry<'_>, FieldSet)>,
    changes: &Changes,
) -> Result<Option<Value>, FieldsError> {
    let untouched = gain.is_none()
        && entry.fields_within(&changes.written)?.is_empty()
        && entry.fields_within(&changes.removed)?.is_empty();
    if untouched {
        return Ok(Some(entry.0.clone()));
    }
    let mut fields = entry.fields()?;
    fields.take(&changes.written);
    fields.take(&changes.removed);
    let mut latest = entry;
    if let Some((source, gained)) = gain {
        fields.extend(gained);
        if source.time() > entry.time() {
            latest = source;
        }
    }
    Ok((!fields.is_empty()).then(|| latest.with_fields(&fields)))
}

/// Whether the same owners hold the same paths in both objects, whatever the times and order.
pub(crate) fn same_owners(a: &Value, b: &Value) -> Result<bool, FieldsError> {
    let sets = |object| -> Result<HashMap<_, _>, FieldsError> {
        entries(object)
            .map(|entry| Ok((entry.owner(), entry.fields()?)))
            .collect()
    };
    Ok(sets(a)? == sets(b)?)
}
