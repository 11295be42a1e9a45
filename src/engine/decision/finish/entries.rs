//! Gives a rewritten object the owners that the client's own retry would have left.
//!
//! The API server updates `managedFields` before it calls a webhook, so the request's entries
//! describe the request. The result is another object, and needs entries of its own.

use serde_json::{Value, json};

use crate::engine::{
    decision::{Reason, Write, classify::Verb, refusal::Refusal, result::Rewritten},
    merge::Sides,
    object::Object as _,
    ownership::{
        Changes, Entry, FieldsError, Spared, carry_owners, entries, fold_oldest_updates,
        may_change_foreign_paths, move_anchor, same_content, same_owners, set_entries, take_over,
    },
    path::Path,
    registration::RegisteredClientSpec,
    schema::Shape,
};

/// What a write does to the live object, as far as its owners depend on it.
enum Effect {
    /// A server-side apply. Its entries were worked out from the live ones, so they are right for
    /// everything but what the rewrite took back.
    Applied,
    /// A PUT or patch that changes values. A stale PUT carries the entries of its base, which are
    /// right only for the values that the client changed.
    Updated,
    /// The object has no entries. The API server keeps none for it until its next apply.
    Untracked,
    /// Neither values nor owners change.
    Nothing,
}

pub(crate) fn settle(
    result: &mut Value,
    write: &Write,
    sides: Sides<&Value>,
    shape: Shape<'_>,
    verb: &Verb<'_>,
) -> Result<(), Refusal> {
    let Sides { request, live, .. } = sides;
    let changes_values = !same_content(result, live, shape);
    let owners = match Effect::of(live, verb, changes_values) {
        Effect::Applied => {
            // A list that is owned whole may now hold items of both sides. The client wrote it last.
            let mut taken_back = Changes::between(request, result, shape);
            let own = Changes::between(live, result, shape).written;
            taken_back
                .written
                .subtract(&taken_back.written.intersection(&own));
            carry_owners(request, live, &taken_back)?
        }
        Effect::Updated => {
            let changes = Changes::between(live, result, shape);
            if may_change_foreign_paths(request, live, &changes, shape)? {
                return Err(Reason::OwnersInOtherVersion.into());
            }
            let owners = carry_owners(live, request, &changes)?;
            fold_oldest_updates(adopt_remnants(owners, write, live, changes, shape)?)?
        }
        Effect::Untracked | Effect::Nothing => live_entries(live),
    };
    set_entries(result, owners);

    // The API server stores a new version if a single byte differs, and the request's entries may
    // carry a new time. So a write that changes nothing gets the live entries just as they are.
    if verb.has_applied_owners && !changes_values && same_owners(result, live)? {
        set_entries(result, live_entries(live));
    }
    Ok(())
}

/// For an apply whose version is ignored. That version made it look like a change, so its entry has a
/// new time. This alone would be stored as a new version.
pub(crate) fn keep_if_unchanged(
    result: &mut Value,
    live: &Value,
    shape: Shape<'_>,
) -> Result<(), FieldsError> {
    if same_content(result, live, shape) && same_owners(result, live)? {
        let owners = live.metadata("managedFields");
        result.set_metadata("managedFields", owners.is_array().then(|| owners.clone()));
    }
    Ok(())
}

/// Releases the fields of the client's former managers, in the rewritten object or else in the request.
/// `None` if the request can stay as it is.
pub(crate) fn hand_over(
    write: &Write,
    spec: &RegisteredClientSpec,
    reserved: &[Path],
    rewritten: Option<Rewritten>,
) -> Result<Option<Rewritten>, FieldsError> {
    // A Scale shows only the entries that own the replicas, so a takeover there would miss the rest.
    if spec.takeover().is_none() || write.is_scale() {
        return Ok(rewritten);
    }
    let (reason, mut result) = match rewritten {
        Some((reason, result)) => (Some(reason), result),
        None => (None, write.object.clone()),
    };
    let applier = write.field_manager.as_deref();
    let spared = Spared {
        managers: applier.as_slice(),
        paths: reserved,
    };
    let has_taken = take_over(&mut result, spec, spared)?.is_some();
    let has_moved = move_anchor(&mut result, None);
    let reason = reason.or((has_taken || has_moved).then_some(Reason::TakenOver));
    Ok(reason.map(|reason| (reason, result)))
}

/// A client that removes its last condition sends no list, so the request has no owner for one. If
/// another writer's condition remains, a retry would own the list. Where the client's manager is not
/// known, the list keeps its live owners.
fn adopt_remnants(
    owners: Vec<Value>,
    write: &Write,
    live: &Value,
    mut changes: Changes,
    shape: Shape<'_>,
) -> Result<Vec<Value>, FieldsError> {
    // Such a list has lost an item, so most merges can do without the second diff.
    if changes.removed.is_empty() {
        return Ok(owners);
    }
    let unsent = Changes::between(live, &write.object, shape).removed;
    let remnants = Changes {
        written: changes.written.split_off(&unsent),
        ..Changes::default()
    };
    if remnants.written.is_empty() {
        return Ok(owners);
    }
    let holding = |list: Vec<Value>| json!({"metadata": {"managedFields": list}});
    let Some(manager) = &write.field_manager else {
        return carry_owners(&holding(owners), live, &remnants);
    };
    let mut entry = json!({
        "manager": manager,
        "operation": "Update",
        "apiVersion": live["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": remnants.written.to_fields_v1(),
    });
    // The engine has no clock, but this write is no older than any other.
    if let Some(newest) = entries(live)
        .map(Entry::time)
        .max()
        .filter(|time| !time.is_empty())
    {
        entry["time"] = newest.into();
    }
    if !write.subresource.is_empty() {
        entry["subresource"] = write.subresource.as_str().into();
    }
    carry_owners(&holding(owners), &holding(vec![entry]), &remnants)
}

impl Effect {
    fn of(live: &Value, verb: &Verb<'_>, changes_values: bool) -> Self {
        if verb.has_applied_owners {
            Self::Applied
        } else if entries(live).next().is_none() {
            Self::Untracked
        } else if changes_values {
            Self::Updated
        } else {
            Self::Nothing
        }
    }
}

fn live_entries(live: &Value) -> Vec<Value> {
    entries(live).map(|entry| entry.0.clone()).collect()
}
