//! `versionInApply: Ignore`: an apply whose manifest has a resourceVersion only by accident.
//!
//! The request of an apply is the live object with the manifest on top, so it can be stored as it
//! is. A stale PUT cannot: it would erase what others wrote. So the request has to show, with no
//! help from a base, that it is an apply.
//!
//! | Recognised | By |
//! |---|---|
//! | A server-side apply | a new value, or a new time, in its manager's Apply entry |
//! | One that sets no new value, within a second of its manager's last or as its first | owners that come from the live ones, and a time within 3 s of the server's clock |
//! | `kubectl apply` | a last-applied annotation that has the request's version, and that names all which the request replaces or removes |

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::apply::{self, ApplyMarks};
use crate::engine::{
    children::{self, Key},
    decision::{update::Update, write::Age},
    object::{LAST_APPLIED, Object as _},
    ownership::{Changes, Entry, FieldSet, FieldsError, Owners, descends_from, entries},
    path::Element,
    schema::Shape,
};

/// The field manager of `kubectl replace`. That is a PUT, but it renews the last-applied annotation.
const KUBECTL_REPLACE: &str = "kubectl-replace";
/// An entry's time is in whole seconds, and two clocks never agree exactly.
const JUST_NOW: SignedDuration = SignedDuration::from_secs(3);

/// What the request declares, if it is an apply whose version is not the live one.
pub(super) fn declared(update: &Update<'_>) -> Result<Option<FieldSet>, FieldsError> {
    let age = update.write.age();
    if age == Age::Fresh {
        return Ok(None);
    }
    let changes = Changes::between(update.live, &update.write.object, update.shape);
    match apply::own_entry(update.write, &update.write.object) {
        Some(sent) if age != Age::Unversioned && is_server_side(update, sent, &changes)? => {
            sent.fields().map(Some)
        }
        _ => client_side(update, &changes),
    }
}

fn is_server_side(
    update: &Update<'_>,
    sent: Entry<'_>,
    changes: &Changes,
) -> Result<bool, FieldsError> {
    let stored = apply::own_entry(update.write, update.live);
    // No other verb gives an Apply entry a later time.
    Ok(ApplyMarks::sets_applied_value(&sent.fields()?, changes)
        || stored.is_some_and(|stored| sent.time() > stored.time())
        || is_apply_of_this_second(update, sent, stored, changes)?)
}

/// For an apply that sets no new value, and is its manager's first or follows one in the same
/// second. It starts from the live object, and at most drops what its manager alone had declared.
fn is_apply_of_this_second(
    update: &Update<'_>,
    sent: Entry<'_>,
    stored: Option<Entry<'_>>,
    changes: &Changes,
) -> Result<bool, FieldsError> {
    let (request, live) = (&update.write.object, update.live);
    let times = update
        .write
        .received
        .zip(sent.time().parse::<Timestamp>().ok());
    if times.is_none_or(|(received, written)| received.duration_since(written).abs() >= JUST_NOW)
        || entries(live).any(|entry| entry.time() > sent.time())
        || !descends_from(request, live, changes)?
        || reorders([Some(live), Some(request)], update.shape)
    {
        return Ok(false);
    }
    let is_others = |entry: &Entry<'_>| Some(entry.0) != stored.map(|own| own.0);
    let removed = entries(live)
        .filter(is_others)
        .map(|entry| entry.fields_within(&changes.removed));
    // A default that fills a dropped field has no owner. What a PUT or a patch writes has one.
    let written = entries(request).map(|entry| entry.fields_within(&changes.written));
    for owned in removed.chain(written) {
        if !owned?.is_empty() {
            return Ok(false);
        }
    }
    let declared = stored.map(Entry::fields).transpose()?.unwrap_or_default();
    Ok(lies_on(&changes.removed, &declared) && lies_on(&changes.written, &declared))
}

fn client_side(update: &Update<'_>, changes: &Changes) -> Result<Option<FieldSet>, FieldsError> {
    let request = &update.write.object;
    let [Some(manifest), earlier] =
        [request, update.live].map(|copy| apply::parse_manifest(copy.annotation(LAST_APPLIED)?))
    else {
        return Ok(None);
    };
    let earlier = earlier.unwrap_or_default();
    // kubectl sends the manifest's version. If the manifest has lost it, kubectl removes the object's.
    let is_from_manifest = request.resource_version() == manifest.resource_version()
        && request
            .resource_version()
            .or(earlier.resource_version())
            .is_some();
    if !is_from_manifest
        || update.write.field_manager.as_deref() == Some(KUBECTL_REPLACE)
        || !apply::is_patch_with(&manifest, update.write, update.live, update.shape)?
    {
        return Ok(None);
    }
    let mut replaced = changes
        .written
        .intersection(&Changes::paths_in(update.live, update.shape));
    let derived = update
        .resource
        .derived_annotations(&update.write.subresource);
    for name in derived.iter().chain(&[LAST_APPLIED]) {
        replaced.subtract(&FieldSet::of_path(annotation(name)));
    }
    let mut declared = Changes::paths_in(&manifest, update.shape);
    declared.union_with(Changes::paths_in(&earlier, update.shape));
    apply::add_secret_keys(&mut declared, update.live);

    // Whatever the verb was, it may replace or remove only what a manifest names.
    let is_explained = lies_on(&replaced, &declared) && lies_on(&changes.removed, &declared);
    // Every patch carries the live annotation along, and may have read the very version that is in
    // it. So one with no new manifest has to come from the applier, and restore that manifest's values.
    let is_repeat = || {
        let owners = annotation(LAST_APPLIED)
            .iter()
            .fold(Owners::of(update.live), |owners, step| owners.step(step));
        let departures = Changes::between(&manifest, request, update.shape).written;
        owners
            .entries()
            .any(|entry| Some(entry.manager()) == update.write.field_manager.as_deref())
            && changes.removed.is_empty()
            && !replaced.shares_leaf(&departures)
    };
    Ok((is_explained && (manifest != earlier || is_repeat())).then_some(declared))
}

fn annotation(name: &str) -> [Element; 3] {
    ["metadata", "annotations", name].map(Element::field)
}

/// Whether `set` holds each of `paths`, or something below it.
fn lies_on(paths: &FieldSet, set: &FieldSet) -> bool {
    paths
        .children()
        .all(|(element, inner)| set.child(element).is_some_and(|set| lies_on(inner, set)))
}

/// Nobody owns the order of a list, so no entry shows a change of it.
fn reorders(copies: [Option<&Value>; 2], shape: Shape<'_>) -> bool {
    let mut indexes = Vec::new();
    for child in children::of(copies, shape) {
        let is_kept = child.values.iter().all(Option::is_some);
        if is_kept && !child.is_fixed() && reorders(child.values, child.shape()) {
            return true;
        }
        if let Key::Item(_, [Some(_), Some(after)]) = child.key {
            indexes.push(after);
        }
    }
    !indexes.is_sorted()
}
