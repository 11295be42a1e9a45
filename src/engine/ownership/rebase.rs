//! The owners of an object that was put together from two copies.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::{ANCIENT_CHANGES, Changes, Entry, FieldSet, FieldsError, entries};
use crate::engine::{json::same, schema::Shape};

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
    let (source, gained) = gain.unwrap_or((entry, FieldSet::default()));
    let keeps_its_fields = entry.fields_within(&changes.written)? == gained
        && entry.fields_within(&changes.removed)?.is_empty();
    let mut result = if keeps_its_fields {
        entry.0.clone()
    } else {
        let mut fields = entry.fields()?;
        fields.subtract(&changes.written);
        fields.subtract(&changes.removed);
        fields.union_with(gained);
        if fields.is_empty() {
            return Ok(None);
        }
        entry.with_fields(&fields)
    };
    if let Some(members) = result
        .as_object_mut()
        .filter(|_| source.time() > entry.time())
    {
        members.insert("time".to_owned(), source.time().into());
    }
    Ok(Some(result))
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

/// Whether the entries of `request` could have been worked out from those of `live`, as they are for
/// a patch or an apply: each owner still has every path that `changes` left alone. A PUT starts from
/// the entries of its base instead. Entries of another apiVersion may spell their paths differently,
/// and prove nothing.
pub(crate) fn descends_from(
    request: &Value,
    live: &Value,
    changes: &Changes,
) -> Result<bool, FieldsError> {
    let sent: HashMap<_, _> = entries(request)
        .map(|entry| (entry.owner(), entry))
        .collect();
    for entry in entries(live).filter(|entry| live["apiVersion"] == entry.api_version()) {
        let mut untouched = entry.fields()?;
        untouched.subtract(&changes.written);
        untouched.subtract(&changes.removed);
        let kept = sent
            .get(&entry.owner())
            .map(|entry| entry.fields())
            .transpose()?;
        if !untouched.is_subset(&kept.unwrap_or_default()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the API server could have made the entries of `request` from those of `origin`. It changes the
/// owners of the paths in `changes` and folds old entries, so any other difference came from the client.
/// An entry of another apiVersion is compared only in the paths that `request` spells alike.
pub(crate) fn follow_from(
    request: &Value,
    origin: &Value,
    changes: &Changes,
    shape: Shape<'_>,
) -> Result<bool, FieldsError> {
    let [sent, earlier] = [request, origin]
        .map(|copy| HashMap::<_, _>::from_iter(entries(copy).map(|entry| (entry.owner(), entry))));
    let is_folded = |entry: &Entry<'_>| entry.manager() == ANCIENT_CHANGES;
    let has_folded = sent.values().any(is_folded);
    // The fields that no change touched, by owner. Folded entries count as one.
    let untouched = |own: &HashMap<_, Entry<'_>>, other: &HashMap<_, Entry<'_>>| {
        let mut sets = HashMap::<_, FieldSet>::new();
        for (owner, entry) in own {
            let twin = other.get(owner).map(|twin| &twin.0["fieldsV1"]);
            if !is_folded(entry) && same(twin, Some(&entry.0["fieldsV1"])) {
                continue;
            }
            let mut fields = entry.fields()?;
            fields.subtract(&changes.written);
            fields.subtract(&changes.removed);
            if request["apiVersion"] != entry.api_version() {
                fields = fields.intersection(&Changes::paths_in(request, shape));
            }
            let was_folded = has_folded && !entry.is_apply() && !sent.contains_key(owner);
            let key = (!is_folded(entry) && !was_folded).then_some(*owner);
            if !fields.is_empty() {
                sets.entry(key).or_default().union_with(fields);
            }
        }
        Ok(sets)
    };
    Ok(untouched(&sent, &earlier)? == untouched(&earlier, &sent)?)
}
