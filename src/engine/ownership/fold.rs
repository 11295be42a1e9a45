//! The API server's limit on Update entries.
//!
//! It keeps ten, and on every update folds the oldest of any more into one entry for each
//! apiVersion. If a merge stored eleven, the next write that changes nothing would create a version.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{ANCIENT_CHANGES, Entry, FieldsError, sort_entries};

const MAX_UPDATES: usize = 10;

pub(crate) fn fold_oldest_updates(list: Vec<Value>) -> Result<Vec<Value>, FieldsError> {
    let (mut kept, mut updates): (Vec<_>, Vec<_>) =
        list.into_iter().partition(|entry| Entry(entry).is_apply());
    sort_entries(&mut updates);
    let mut excess = updates.len().saturating_sub(MAX_UPDATES);
    // The oldest entry of each apiVersion, with those that were folded into it.
    let mut oldest = HashMap::new();
    for update in updates {
        let version = Entry(&update).api_version().to_owned();
        if excess == 0 {
            kept.push(update);
        } else if let Some(earlier) = oldest.remove(&version) {
            oldest.insert(version, folded(Entry(&earlier), Entry(&update))?);
            excess -= 1;
        } else {
            oldest.insert(version, update);
        }
    }
    for entry in oldest.into_values() {
        // Entries of one age are folded in order of name, so a folded one may be left from before.
        let twin = kept
            .iter_mut()
            .find(|other| Entry(other).owner() == Entry(&entry).owner());
        match twin {
            Some(twin) => *twin = folded(Entry(&entry), Entry(twin))?,
            None => kept.push(entry),
        }
    }
    Ok(kept)
}

fn folded(earlier: Entry<'_>, later: Entry<'_>) -> Result<Value, FieldsError> {
    let mut fields = earlier.fields()?;
    fields.union_with(later.fields()?);
    Ok(json!({
        "manager": ANCIENT_CHANGES,
        "operation": "Update",
        "apiVersion": later.api_version(),
        "time": later.0["time"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields.to_fields_v1(),
    }))
}
