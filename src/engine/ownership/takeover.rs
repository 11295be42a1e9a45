//! Takes fields away from a client's former managers.
//!
//! An apply that conflicts is refused before any webhook sees it, so this runs ahead of it: on the
//! client's other writes, and from the sweep.

use serde_json::Value;

use super::{
    BEFORE_FIRST_APPLY, Entry, FieldSet, FieldsError, Mark, Migration, ProtectedFields,
    anchor::anchor, empty_entry, entries, has_anchor, migration::only_looks_like_helm_s,
    set_entries,
};
use crate::engine::{
    path::{Element, Path},
    registration::{OWN_NAME, Ownership, RegisteredClientSpec, Takeover},
};

/// What a takeover leaves alone for the sake of others.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spared<'a> {
    /// Their Apply entries stay.
    pub managers: &'a [&'a str],
    /// They keep their owners, as the registration's own protected paths do.
    pub paths: &'a [Path],
}

/// The fields of one entry that gives way, by what becomes of them. The rest is released.
#[derive(Default)]
struct Division {
    kept: FieldSet,
    transferred: FieldSet,
    releases: bool,
}

/// Rewrites the `managedFields` of `object`. Returns the entries that gave up fields, as they were, and
/// `None` if there was nothing to do.
pub(crate) fn take_over(
    object: &mut Value,
    spec: &RegisteredClientSpec,
    spared: Spared<'_>,
) -> Result<Option<Vec<Value>>, FieldsError> {
    let ownership = spec.takeover();
    let Some(ownership) = ownership.filter(|it| !only_looks_like_helm_s(object, &it.manager))
    else {
        return Ok(None);
    };
    let object_version = object["apiVersion"].as_str().unwrap_or_default();
    let migration = |entry| Migration::of(entry, &ownership.manager, object);
    let is_heir = |entry: &Entry<'_>| entry.is_apply_of(&ownership.manager, "");
    let heir = entries(object).find(is_heir);
    let migrated = || entries(object).find(|it| migration(*it) == Some(Migration::ByHelm));
    let heir_version = heir
        .or_else(migrated)
        .map_or(object_version, Entry::api_version);
    let protected = || spec.protected_paths().chain(spared.paths);

    // On an object with no entries, the API server gives every field to `before-first-apply` at the
    // next apply, which then conflicts with it. Any one entry prevents that, but a receipt does not last.
    let only_has_a_receipt = |entry: Entry<'_>| {
        entry.has(Mark::Receipt)
            && entry.0["fieldsV1"]
                .as_object()
                .is_some_and(|it| it.len() == 1)
    };
    let mut needs_anchor = entries(object).all(only_has_a_receipt);
    let (mut replaced, mut inherited, mut result) = (Vec::new(), FieldSet::default(), Vec::new());
    for entry in entries(object) {
        if !gives_way(entry, ownership, spared.managers) {
            result.push(entry.0.clone());
            continue;
        }
        let migration = migration(entry).filter(|_| entry.api_version() == heir_version);
        let transfers = is_transferred(entry, ownership, heir_version);
        let division = divide(entry.fields()?, migration, transfers, protected());
        if !division.kept.is_empty() && division.kept == entry.fields()? {
            result.push(entry.0.clone());
            continue;
        }
        result.extend((!division.kept.is_empty()).then(|| entry.with_fields(&division.kept)));
        inherited.union_with(division.transferred);
        needs_anchor |= division.releases;
        replaced.push(entry.0.clone());
    }
    // Only kubectl's migration can have brought what was lent into the Apply entry.
    let has_migrated = heir.is_some_and(|heir| heir.has(Mark::Lent));
    if !needs_anchor && !has_migrated && replaced.is_empty() {
        return Ok(None);
    }

    if has_migrated || !inherited.is_empty() {
        let first = empty_entry(&ownership.manager, "Apply", heir_version);
        let heir = heir.unwrap_or(Entry(&first));
        inherited.union_with(heir.fields()?);
        let lent = inherited.remove(&Mark::Lent.element());
        inherited.union_with(lent);
        result.retain(|entry| !is_heir(&Entry(entry)));
        result.push(heir.with_fields(&inherited));
    }
    if needs_anchor && !has_anchor(object) {
        let kind = object["kind"].as_str().unwrap_or_default();
        result.push(anchor(object_version, kind));
    }
    set_entries(object, result);
    Ok(Some(replaced))
}

fn divide<'p>(
    mut fields: FieldSet,
    migration: Option<Migration>,
    transfers: bool,
    protected: impl Iterator<Item = &'p Path>,
) -> Division {
    let mut division = Division::default();
    if let Some(sure @ (Migration::ByHelm | Migration::ByKubectl)) = migration {
        division.kept = fields.split_off(&sure.signpost());
        division.transferred = fields;
        return division;
    }
    division.kept = Mark::take_all(&mut fields);
    // An owner is all that keeps an apply from changing a protected value.
    let ProtectedFields { mut inside, around } = ProtectedFields::of(&fields, protected);
    inside.union_with(around);
    division.kept.union_with(fields.split_off(&inside));
    if transfers {
        division.releases = !fields.split_off(&never_transferred()).is_empty();
        division.transferred = fields;
    } else {
        division.releases = true;
        if let Some(perhaps) = migration {
            division
                .kept
                .union_with(fields.split_off(&perhaps.signpost()));
            division.kept.add(Mark::Lent.element(), fields);
        }
    }
    division
}

fn gives_way(entry: Entry<'_>, ownership: &Ownership, spared: &[&str]) -> bool {
    let manager = entry.manager();
    if !entry.subresource().is_empty() {
        false
    } else if entry.is_apply() {
        let stays =
            manager == ownership.manager || manager == OWN_NAME || spared.contains(&manager);
        !stays && ownership.is_former(manager)
    } else {
        // The API server takes a manager's updates and its applies for two owners, so its own Update
        // entry blocks its applies just as a stranger's would.
        manager == ownership.manager || ownership.is_former(manager)
    }
}

/// Paths of another apiVersion may mean other fields, and `before-first-apply` stands for every
/// earlier writer, so those are only released.
fn is_transferred(entry: Entry<'_>, ownership: &Ownership, heir_version: &str) -> bool {
    ownership.takeover == Takeover::Transfer
        && ownership.is_former(entry.manager())
        && entry.manager() != BEFORE_FIRST_APPLY
        && entry.api_version() == heir_version
}

/// An apply deletes what its manager owns and no longer declares. Manifests rarely declare these,
/// and losing one would orphan the object or skip its clean-up.
fn never_transferred() -> FieldSet {
    let mut metadata = FieldSet::default();
    metadata.add(Element::field("finalizers"), FieldSet::leaf());
    metadata.add(Element::field("ownerReferences"), FieldSet::leaf());
    let mut paths = FieldSet::default();
    paths.add(Element::field("metadata"), metadata);
    paths
}
