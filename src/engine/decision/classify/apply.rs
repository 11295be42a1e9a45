//! Recognises an apply, by the marks on its manager's Apply entry that no other verb can leave.

use serde_json::Value;

use crate::engine::{
    decision::Write,
    merge::Sides,
    object::{LAST_APPLIED, Object as _},
    ownership::{Changes, Entry, FieldSet, FieldsError, descends_from, entries},
    path::Element,
    schema::Shape,
};

/// What a request shows of being an apply. [`Verb`](super::Verb) explains the fields.
#[derive(Default)]
pub(super) struct ApplyMarks {
    pub declared: Option<FieldSet>,
    pub has_applied_owners: bool,
}

impl ApplyMarks {
    pub(super) fn of(
        write: &Write,
        sides: Sides<&Value>,
        shape: Shape<'_>,
    ) -> Result<Self, FieldsError> {
        let mut marks = Self::server_side(write, sides, shape)?;
        if marks.declared.is_none() {
            marks.declared = last_applied_fields(write, sides, shape)?;
        }
        if let Some(declared) = &mut marks.declared {
            add_secret_keys(declared, sides.live);
        }
        Ok(marks)
    }

    /// Every other verb takes the fields that it changes away from the Apply entry. Removals count
    /// too, because a declared zero or `false` is often stored as absent, yet is owned.
    pub(super) fn sets_applied_value(applied: &FieldSet, changes: &Changes) -> bool {
        applied.shares_leaf(&changes.written) || applied.shares_leaf(&changes.removed)
    }

    fn server_side(
        write: &Write,
        sides: Sides<&Value>,
        shape: Shape<'_>,
    ) -> Result<Self, FieldsError> {
        let [base, request, live] =
            [sides.base, sides.request, sides.live].map(|copy| applied_fields(write, copy));
        let (mut base, request, live) = (base?, request?, live?);
        if request.is_empty() && live.is_empty() {
            return Ok(Self::default());
        }
        let changes = Changes::between(sides.live, sides.request, shape);

        if Self::sets_applied_value(&request, &changes) {
            base.union_with(request);
            return Ok(Self {
                declared: Some(base),
                has_applied_owners: true,
            });
        }

        // A field that the entry gave up keeps its value if someone else owns it too. No other verb
        // takes an unchanged field away from an entry.
        let mut dropped = live.intersection(&base);
        for kept_or_changed in [&request, &changes.written, &changes.removed] {
            dropped.subtract(kept_or_changed);
        }
        let still_owns = |entry: Entry<'_>| {
            entry
                .fields()
                .is_ok_and(|fields| fields.shares_leaf(&dropped))
        };
        let drops_shared = !dropped.is_empty() && entries(sides.request).any(still_owns);

        // No other verb adds a path to an Apply entry. A PUT can bring back those of its base, but
        // only on the main resource: on a subresource the API server ignores the entries sent.
        let mut known = live;
        if write.subresource.is_empty() {
            known.union_with(base);
        }
        let claims_more = !request.is_subset(&known);
        Ok(Self {
            declared: None,
            has_applied_owners: drops_shared || claims_more,
        })
    }
}

/// What the writer's Apply entry owns in one copy of the object.
fn applied_fields(write: &Write, object: &Value) -> Result<FieldSet, FieldsError> {
    own_entry(write, object).map_or(Ok(FieldSet::default()), Entry::owned_fields)
}

pub(crate) fn own_entry<'a>(write: &Write, object: &'a Value) -> Option<Entry<'a>> {
    let manager = write.field_manager.as_deref()?;
    entries(object).find(|entry| entry.is_apply_of(manager, &write.subresource))
}

/// The API server stores a Secret's `stringData` under `data`, so declaring one declares the other.
pub(super) fn add_secret_keys(declared: &mut FieldSet, object: &Value) {
    let keys = declared.child(&Element::field("stringData"));
    if let Some(keys) = keys.filter(|_| object.is_kind("v1", "Secret")) {
        declared.add(Element::field("data"), keys.clone());
    }
}

/// What kubectl's client-side apply declares. That is a patch which also stores its manifest in an
/// annotation. Any other patch carries the live annotation along, so only a new one is a sign.
fn last_applied_fields(
    write: &Write,
    sides: Sides<&Value>,
    shape: Shape<'_>,
) -> Result<Option<FieldSet>, FieldsError> {
    let Sides {
        base,
        request,
        live,
    } = sides.map(|object| object.annotation(LAST_APPLIED));
    let Some(manifest) = request
        .filter(|_| request != base && request != live)
        .and_then(parse_manifest)
    else {
        return Ok(None);
    };
    if !is_patch_with(&manifest, write, sides.live, shape)? {
        return Ok(None);
    }
    let earlier = base.map_or(Some(Value::Object(Default::default())), parse_manifest);
    Ok(earlier.map(|earlier| {
        let mut fields = Changes::paths_in(&manifest, shape);
        fields.union_with(Changes::paths_in(&earlier, shape));
        fields
    }))
}

/// A PUT can change the annotation too. Its values outside the manifest are its own, not the live
/// ones, and taking it for an apply would let one of two increments pass as the other writer's.
pub(super) fn is_patch_with(
    manifest: &Value,
    write: &Write,
    live: &Value,
    shape: Shape<'_>,
) -> Result<bool, FieldsError> {
    let request = &write.object;
    // kubectl's patch has a version only because the manifest has one.
    let is_from_manifest = |field| request.metadata(field) == manifest.metadata(field);
    let is_kubectl = write
        .field_manager
        .as_deref()
        .is_some_and(|name| name.starts_with("kubectl"));
    let has_live_generation = request.metadata("generation") == live.metadata("generation");
    if !(is_kubectl || is_from_manifest("resourceVersion"))
        || !(has_live_generation || is_from_manifest("generation"))
    {
        return Ok(false);
    }
    let brings_owners = entries(manifest).next().is_some();
    Ok(brings_owners || descends_from(request, live, &Changes::between(live, request, shape))?)
}

pub(super) fn parse_manifest(annotation: &str) -> Option<Value> {
    serde_json::from_str(annotation)
        .ok()
        .filter(Value::is_object)
}
