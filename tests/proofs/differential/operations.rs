//! The JSON patch of a client that names list items by their place in the copy that it read.

use serde_json::{Value, json};

/// Lists that the writers set as one value.
const WHOLE_LISTS: [&str; 2] = ["args", "list"];

/// The operations for one edit. It adds, removes or changes at most one item of any list.
pub fn between(before: &Value, after: &Value) -> Vec<Value> {
    let mut operations = Vec::new();
    add_operations(&mut operations, "", Some(before), Some(after));
    operations
}

/// `None` if the operations name something that `object` lacks.
pub fn applied(operations: &[Value], object: &Value) -> Option<Value> {
    let patch: json_patch::Patch = serde_json::from_value(operations.into()).unwrap();
    let mut object = object.clone();
    json_patch::patch(&mut object, &patch).ok()?;
    Some(object)
}

fn add_operations(all: &mut Vec<Value>, path: &str, before: Option<&Value>, after: Option<&Value>) {
    let is_whole = WHOLE_LISTS.contains(&path.rsplit('/').next().unwrap())
        || ["/spec/selector", "/spec/template/spec/nodeSelector"].contains(&path);
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) if !is_whole => {
            let added = new.keys().filter(|name| !old.contains_key(*name));
            for name in old.keys().chain(added) {
                add_operations(all, &format!("{path}/{name}"), old.get(name), new.get(name));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if !is_whole => {
            let index = old.iter().zip(new).take_while(|(a, b)| a == b).count();
            let item = format!("{path}/{index}");
            if new.len() == old.len() {
                add_operations(all, &item, old.get(index), new.get(index));
            } else if new.len() < old.len() {
                add_operations(all, &item, old.get(index), None);
            } else if index == old.len() {
                add_operations(all, &format!("{path}/-"), None, new.last());
            } else {
                add_operations(all, &item, None, new.get(index));
            }
        }
        (_, Some(value)) => all.push(json!({"op": "add", "path": path, "value": value})),
        (_, None) => all.push(json!({"op": "remove", "path": path})),
    }
}
