//! A server-side apply: its object, its owners and its conflicts.

use serde_json::Value;

use super::{Writer, conflicts, decode, layout::Layout, overlay::overlay, prune::prune};
use crate::engine::{
    decision::FieldConflict,
    object::{LAST_APPLIED, Object as _},
    ownership::{
        BEFORE_FIRST_APPLY, Changes, Entry, FieldSet, FieldsError, Migration, carry_owners,
        entries, set_entries,
    },
};

/// The object as a forced apply would leave it, and what stands in the way of one that is not forced.
pub(super) struct Applied {
    pub object: Value,
    /// The entries of others, each with only the fields that it would lose.
    pub losses: Vec<Value>,
    pub conflicts: Vec<FieldConflict>,
}

pub(super) fn apply(
    manifest: &Value,
    live: Option<&Value>,
    writer: Writer<'_>,
    force: bool,
    layout: Layout<'_>,
) -> Result<Applied, FieldsError> {
    let unowned = manifest.identity();
    let mut start = live.unwrap_or(&unowned).clone();
    let owners = starting_owners(&start, &unowned, layout)?;
    // Helm moves its own Update entry into its Apply entry just before it applies.
    let is_own = |entry: Entry<'_>| {
        let is_migrated = Migration::of(entry, writer.manager, &start) == Some(Migration::ByHelm);
        entry.is_apply_of(writer.manager, writer.subresource)
            || (is_migrated && writer.subresource.is_empty())
    };
    let (own_entries, others): (Vec<_>, Vec<_>) =
        owners.into_iter().partition(|it| is_own(Entry(it)));
    let own = own_entries.first().map(Entry);
    set_entries(&mut start, others);
    let others: Vec<_> = entries(&start)
        .map(|entry| Ok((entry.manager(), entry.fields()?)))
        .collect::<Result<_, _>>()?;

    let declared = layout.declared(manifest);
    let mut object = overlay(Some(&start), manifest, layout);
    if own.is_some() {
        let (mut owned, mut earlier) = (declared.clone(), FieldSet::default());
        for (_, fields) in &others {
            owned.union_with(fields.clone());
        }
        for entry in &own_entries {
            earlier.union_with(Entry(entry).fields()?);
        }
        object = prune(&object, &earlier, &owned, layout);
    }
    let changes = layout.changes(&start, &object);

    let contested = changes
        .written
        .difference(&migrating(&start, writer, layout));
    let conflicts = if force {
        Vec::new()
    } else {
        conflicts::among(&others, &contested, &object, layout)
    };

    let losses = entries(&start)
        .zip(&others)
        .filter_map(|(entry, (_, fields))| {
            let lost = Some(fields.intersection(&contested)).filter(|it| !it.is_empty())?;
            let mut entry = entry.0.clone();
            entry["fieldsV1"] = lost.to_fields_v1();
            Some(entry)
        });
    let losses = losses.collect();

    let mut owners = carry_owners(&start, &Value::Null, &changes)?;
    let declared = declared.difference(&layout.declared(&unowned));
    if !declared.is_empty() {
        let mut entry = writer.entry("Apply", manifest, &declared);
        // An apply that changes no value keeps its time. Another version counts as a changed value.
        if let Some(time) = own.and_then(|own| own.0.get("time"))
            && changes == Changes::default()
            && object.resource_version() == start.resource_version()
        {
            entry["time"] = time.clone();
        }
        owners.push(entry);
    }
    set_entries(&mut object, owners);
    decode::normalize(&mut object, live, layout);
    Ok(Applied {
        object,
        losses,
        conflicts,
    })
}

/// The first apply to an object without entries finds all of it owned by an invented manager.
fn starting_owners(
    live: &Value,
    unowned: &Value,
    layout: Layout<'_>,
) -> Result<Vec<Value>, FieldsError> {
    if entries(live).next().is_some() {
        return Ok(entries(live).map(|entry| entry.0.clone()).collect());
    }
    let invented = Writer {
        manager: BEFORE_FIRST_APPLY,
        subresource: "",
    };
    invented.record_update(live, live, &layout.changes(unowned, live))
}

/// kubectl may take, without force, what its client-side apply set and nobody has changed since.
fn migrating(live: &Value, writer: Writer<'_>, layout: Layout<'_>) -> FieldSet {
    let annotation = live.annotation(LAST_APPLIED);
    let last_applied = annotation
        .filter(|_| writer.manager == "kubectl")
        .and_then(|text| serde_json::from_str::<Value>(text).ok())
        .filter(|last| last["apiVersion"] == live["apiVersion"]);
    last_applied.map_or_else(FieldSet::default, |last| {
        let changed = layout.changes(live, &last).written;
        layout.declared(&last).difference(&changed)
    })
}
