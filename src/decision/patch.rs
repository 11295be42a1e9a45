//! The JSON Patch from a request to its result.
//!
//! `json_patch::diff` would edit inside `managedFields`. The API server then re-sorts their keys,
//! and a no-op becomes a write.

use json_patch::{
    AddOperation, Patch, PatchOperation, RemoveOperation, ReplaceOperation, jsonptr::PointerBuf,
};
use serde_json::Value;

use super::{Reason, report::Refusal};

/// A patch that fails in the API server gives the client a 500, so it is tried here first.
pub(super) fn checked(request: &Value, result: &Value) -> Result<Patch, Refusal> {
    let mut operations = Vec::new();
    diff(request, result, &mut PointerBuf::new(), &mut operations);
    let mut patched = request.clone();
    let reproduces =
        json_patch::patch_unsafe(&mut patched, &operations).is_ok() && patched == *result;
    reproduces
        .then_some(Patch(operations))
        .ok_or(Reason::PatchFailed.into())
}

fn diff(from: &Value, to: &Value, path: &mut PointerBuf, operations: &mut Vec<PatchOperation>) {
    match (from, to) {
        (Value::Object(from), Value::Object(to)) if !is_owner_entry(path) => {
            for (name, value) in to
                .iter()
                .filter(|(name, value)| from.get(*name) != Some(value))
            {
                path.push_back(name);
                match from.get(name) {
                    Some(old) => diff(old, value, path, operations),
                    None => operations.push(PatchOperation::Add(AddOperation {
                        path: path.clone(),
                        value: value.clone(),
                    })),
                }
                path.pop_back();
            }
            for name in from.keys().filter(|name| !to.contains_key(*name)) {
                let path = path.with_trailing_token(name);
                operations.push(PatchOperation::Remove(RemoveOperation { path }));
            }
        }
        (Value::Array(from), Value::Array(to)) if from.len() == to.len() => {
            for (index, (old, value)) in
                from.iter().zip(to).enumerate().filter(|(_, (a, b))| a != b)
            {
                path.push_back(index);
                diff(old, value, path, operations);
                path.pop_back();
            }
        }
        _ => operations.push(PatchOperation::Replace(ReplaceOperation {
            path: path.clone(),
            value: to.clone(),
        })),
    }
}

fn is_owner_entry(path: &PointerBuf) -> bool {
    path.as_str().starts_with("/metadata/managedFields/")
}
