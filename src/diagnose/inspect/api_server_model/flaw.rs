//! What the API server refuses in an apply, and lets pass in a create or a patch.

use serde_json::Value;

use super::layout::Layout;
use crate::engine::{
    path::Path,
    schema::{ListLayout, ResourceType},
};

/// The first flaw of `manifest`. It quotes no value.
pub(crate) fn flaw(manifest: &Value, resource: &ResourceType) -> Option<String> {
    let resource = Some(resource).filter(|it| it.schema.is_known())?;
    find(manifest, &[], Layout::of(resource, ""), resource)
}

fn find(
    value: &Value,
    steps: &[&str],
    layout: Layout<'_>,
    resource: &ResourceType,
) -> Option<String> {
    let path = Path::of_fields(steps);
    let below = |step: &str, part, layout| find(part, &[steps, &[step]].concat(), layout, resource);
    let has_keys =
        || !layout.is_free_form() && !matches!(layout.shape.list_layout(), ListLayout::Atomic);
    // A definition need not describe these, in its own objects or in embedded ones.
    let is_implied = |name| resource.custom && matches!(name, "apiVersion" | "kind" | "metadata");
    match value {
        _ if !resource.schema.can_have(&path, None) => Some(format!("{path} is not in the schema")),
        Value::Array(_) if has_keys() && layout.items(value).is_none() => {
            Some(format!("{path} has a key twice, or an item with none"))
        }
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| below(&index.to_string(), item, layout.item())),
        Value::Object(fields) => (fields.iter())
            .filter(|(name, _)| !layout.shape.is_fixed(name) && !is_implied(name.as_str()))
            .find_map(|(name, field)| below(name, field, layout.field(name))),
        _ => None,
    }
}
