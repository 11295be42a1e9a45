//! What decoding does to an object, as far as it can be told without defaults.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};

use super::layout::Layout;
use crate::{
    diagnose::inspect::question::is_scale,
    engine::{object::Object as _, schema::ObjectLayout},
};

pub(super) fn normalize(object: &mut Value, live: Option<&Value>, layout: Layout<'_>) {
    if object.is_kind("v1", "Secret")
        && let Some(secret) = object.as_object_mut()
    {
        fold_string_data(secret);
    }
    let has_no_rules = object["kind"] == "ClusterRole" && object["rules"] == json!([]);
    drop_empty(object, live, layout);
    // A webhook is shown this empty list, so the digest of a yielded value is made of it.
    if has_no_rules {
        object["rules"] = json!([]);
    }
    omit_zero_replicas(object);
}

/// A Scale has no way to say zero but by leaving it out.
pub(super) fn omit_zero_replicas(object: &mut Value) {
    if is_scale(object) && object["spec"]["replicas"].as_i64().unwrap_or(0) == 0 {
        object["spec"] = Map::new().into();
    }
}

fn fold_string_data(secret: &mut Map<String, Value>) {
    let Some(Value::Object(plain)) = secret.shift_remove("stringData") else {
        return;
    };
    let data = secret.entry("data").or_insert(Value::Null);
    if !data.is_object() {
        *data = Map::new().into();
    }
    for (key, text) in plain {
        data[key] = BASE64_STANDARD
            .encode(text.as_str().unwrap_or_default())
            .into();
    }
}

/// Drops `null`, and the empty maps and lists that would be stored as absent. One that the live
/// object has too is evidently kept.
fn drop_empty(value: &mut Value, live: Option<&Value>, layout: Layout<'_>) {
    if layout.is_free_form() {
        return;
    }
    if value.is_array() {
        let live = live.and_then(|live| layout.items(live)).unwrap_or_default();
        for (element, item) in layout.items_mut(value) {
            drop_empty(item, live.get(&element).copied(), layout.item());
        }
    } else if layout.fields(value).is_some()
        && let Some(fields) = value.as_object_mut()
    {
        fields.retain(|name, value| {
            let (live, inner) = (live.and_then(|live| live.get(name)), layout.field(name));
            if live == Some(value) || (layout.shape.is_fixed(name) && !value.is_null()) {
                return true;
            }
            drop_empty(value, live, inner);
            let is_empty = match value {
                Value::Array(items) => items.is_empty(),
                Value::Object(members) => {
                    members.is_empty() && inner.shape.object_layout() == ObjectLayout::Map
                }
                _ => false,
            };
            !(value.is_null() || (is_empty && inner.shape.omits_empty()))
        });
    }
}
