//! A controller's write does not merge over the other half of its object.
//!
//! Where the status has an endpoint of its own, each write stores only one half. But a controller
//! decides from both, and a merged write hands its old pass a fresh version to write the other half with.
//!
//! The spec is all but `metadata` and `status`. It is compared by value, since some kinds have no
//! generation.

use serde_json::Value;

use super::{StaleWrite, generation::OBSERVED_GENERATION};
use crate::engine::{
    children::{self, Key},
    decision::{
        compare::{Author, Place},
        refusal::Findings,
    },
    json::same,
    merge::Sides,
    object::Object as _,
    ownership::{entries, same_content},
    path::{Element, Location, Trail},
    schema::Shape,
};

pub(super) fn status_has_changed(stale: &StaleWrite<'_>) -> Option<Findings> {
    let Sides { base, live, .. } = stale.sent;
    (is_controller_s_main_write(stale) && !same(base.get("status"), live.get("status")))
        .then(|| stale.blame_stored(vec![Location::of_fields(&["status"])]))
}

pub(super) fn spec_has_changed(stale: &StaleWrite<'_>) -> Option<Findings> {
    let mut changed = changed_spec_fields(stale.sent, stale.update.whole_shape);
    let field = if stale.update.write.subresource == "status" {
        changed
            .next()
            .filter(|_| !changes_nothing(stale) && !names_its_generation(stale))?
    } else if is_controller_s_main_write(stale) {
        let root = whole_object(stale);
        changed.find(|name| {
            let (field, trail) = (root.field(name), Trail::Field(&Trail::Root, name));
            // A PUT that holds the live value was worked out from that value, whoever stored it first.
            !(field.is_agreed() && stale.verb.is_put())
                && stale.authors.of_every_change(&field, &trail) != Author::Client
        })?
    } else {
        return None;
    };
    Some(stale.blame_stored(vec![Location::of_fields(&[field])]))
}

/// A pass that writes the status often goes on to PUT its old list of finalizers onto the answer.
pub(super) fn finalizers_have_changed(stale: &StaleWrite<'_>) -> Option<Findings> {
    if stale.update.write.subresource != "status" {
        return None;
    }
    let authors = stale.authors;
    let finalizers = whole_object(stale).field("metadata").field("finalizers");
    // A removal leaves no trace of its writer.
    finalizers.find_changed_part(&Trail::Root, &|_| true, &mut |finalizer, _| {
        finalizer.values.live.is_none() || authors.of(finalizer) != Author::Client
    })?;
    let mut owners = finalizers
        .base_owners
        .entries()
        .chain(finalizers.live_owners.entries());
    let is_concerned = is_new(&finalizers) || owners.any(|entry| authors.may_be_client(entry));
    is_concerned.then(|| stale.blame_stored(vec![Location::of_fields(&["metadata", "finalizers"])]))
}

/// Whether this is a write to the main resource, by a client that writes this status too. A deploy tool
/// or a person does not, and so merges over a busy status.
fn is_controller_s_main_write(stale: &StaleWrite<'_>) -> bool {
    let (update, Sides { base, live, .. }) = (stale.update, stale.sent);
    let has_status_entry = || {
        let mut all = entries(base).chain(entries(live));
        all.any(|entry| entry.subresource() == "status" && stale.authors.may_be_client(entry))
    };
    update.write.subresource.is_empty()
        && update.shape.is_fixed("status")
        && (update
            .spec
            .lists_status_of(update.resource, &update.write.name)
            || has_status_entry()
            || carries_changed_status(stale))
}

/// A webhook also sees the half that the endpoint will ignore. A typed client that builds its object
/// anew sends a blank status, and a patch of an exported object mixes the old one with the live one.
/// Neither is the client's own work.
fn carries_changed_status(stale: &StaleWrite<'_>) -> bool {
    let Sides {
        base,
        request,
        live,
    } = stale.sent.map(|copy| &copy["status"]);
    if is_blank(request) || same(Some(request), Some(base)) || same(Some(request), Some(live)) {
        return false;
    }
    let mut holds_new_value = false;
    let status = whole_object(stale).field("status");
    status.walk(&Trail::Root, |_| false, &mut |value, _| {
        // An older client drops the fields that its types lack.
        holds_new_value |= is_new(value) && (value.values.request.is_some() || value.stands_alone())
    });
    holds_new_value
}

/// Whether the request has neither the value that was read nor the live one.
fn is_new(place: &Place<'_>) -> bool {
    place.is_changed_by_request() && !place.is_agreed()
}

/// Whether it holds nothing but the zero values of Go, and the -1 that schemas often give as a default.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        scalar => {
            scalar.is_null() || *scalar == 0 || *scalar == -1 || *scalar == false || *scalar == ""
        }
    }
}

fn changed_spec_fields<'a>(
    sent: Sides<&'a Value>,
    shape: Shape<'_>,
) -> impl Iterator<Item = &'a str> {
    let changed = children::fields([Some(sent.live), Some(sent.base)], shape)
        .filter(|it| !same(it.values[0], it.values[1]));
    changed.filter_map(|field| match field.key {
        Key::Field(name) if !["metadata", "status"].contains(&name) => Some(name),
        _ => None,
    })
}

fn changes_nothing(stale: &StaleWrite<'_>) -> bool {
    same_content(&stale.result, stale.sent.live, stale.update.shape)
}

/// A status that says which spec it speaks of misleads nobody. The result has to say so too, since
/// another manager may have raised `observedGeneration` meanwhile.
fn names_its_generation(stale: &StaleWrite<'_>) -> bool {
    let Sides {
        base,
        request,
        live,
    } = stale.sent;
    let read = base.metadata("generation");
    if read.is_null() || read == live.metadata("generation") {
        return false;
    }
    let names_it = |holder: &Value| holder[OBSERVED_GENERATION] == *read;
    if names_it(&request["status"])
        && names_it(&stale.result["status"])
        && sends_observed_generation(stale)
    {
        return true;
    }
    // With the result as its base, this shows as changed just what the write would store.
    let stored = stale.update.place(&stale.result, &stale.result);
    let unnamed = stored.find_changed_part(&Trail::Root, &|_| true, &mut |part, _| {
        !(part.is_condition() && part.values.request.is_some_and(names_it))
    });
    unnamed.is_none()
}

/// A patch or an apply may only carry along what another manager observed.
fn sends_observed_generation(stale: &StaleWrite<'_>) -> bool {
    let observed = stale.root().field("status").field(OBSERVED_GENERATION);
    !observed.is_agreed()
        || observed
            .live_owners
            .entries()
            .any(|entry| stale.authors.is_client(entry))
        || match &stale.verb.declared {
            Some(fields) => fields.reaches(&["status", OBSERVED_GENERATION].map(Element::field)),
            None => stale.verb.is_put(),
        }
}

fn whole_object<'a>(stale: &StaleWrite<'a>) -> Place<'a> {
    Place::root(stale.sent, stale.update.resource.whole_shape())
}
