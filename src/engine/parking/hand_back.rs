//! Gives parked claims back to their owners.
//!
//! That is always safe, since it leaves the object as it would be without deconflict. So nothing here
//! needs a registration, a schema or a key, and a replica that knows none of them still does it right.

use std::{cell::LazyCell, collections::BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::{
    Place,
    ledger::{Account, Ledger},
    values::Values,
};
use crate::engine::{
    decision::Write,
    json::differences,
    ownership::{
        Entry, FieldSet, FieldsError, Mark, entries, has_anchor, remove_anchor, stored_entries,
    },
    path::{Element, push_segment},
};

/// One manager's claim on one field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Claim {
    /// A JSON Pointer.
    pub path: String,
    /// `None` for replicas that were scaled to 0, whose writer the API server does not record.
    pub owner: Option<String>,
    #[serde(skip)]
    place: Place,
}

/// How much is handed back.
#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    /// For an apply that the API server is about to start over.
    Contested(&'a [Claim]),
    /// What the manager last declared stays on record, so that a server can park them again.
    EveryClaim,
    /// Nothing of deconflict's stays, not even the anchor.
    EveryTrace,
}

impl Claim {
    pub(super) fn of(account: &Account, place: &Place, values: &Values<'_>) -> Self {
        // An item's key is a value of the object, and must not be shown.
        let without_items = || {
            let mut pointer = String::new();
            for element in place {
                match element {
                    Element::Field(name) => push_segment(&mut pointer, name),
                    _ => pointer.push_str("/*"),
                }
            }
            pointer
        };
        Self {
            path: values.pointer(place).unwrap_or_else(without_items),
            owner: (!account.is_nobody_s()).then(|| account.entry().manager().to_owned()),
            place: place.clone(),
        }
    }
}

/// As in `/spec/replicas (kube-controller-manager)`.
impl std::fmt::Display for Claim {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let owner = self.owner.as_deref().unwrap_or("scaled with no owner");
        write!(formatter, "{} ({owner})", self.path)
    }
}

/// The first few, for a sentence.
pub(crate) fn listed(claims: &[Claim]) -> String {
    const MOST: usize = 3;
    let mut named = Vec::from_iter(claims.iter().take(MOST).map(Claim::to_string));
    named.extend((claims.len() > MOST).then(|| format!("and {} more", claims.len() - MOST)));
    named.join(", ")
}

/// Whether every write to the object is reviewed, whoever sends it.
pub(crate) fn is_under_review(object: &Value) -> bool {
    stored_entries(object).any(|entry| entry.has(Mark::Parked) || entry.has(Mark::HandedBack))
}

/// Whether a hand-back of this extent has anything to do. `object` needs only its metadata.
pub(crate) fn has_leftovers(object: &Value, extent: Extent<'_>) -> bool {
    let is_marked = |entry: Entry<'_>| Mark::ALL.into_iter().any(|mark| entry.has(mark));
    match extent {
        Extent::EveryTrace => has_anchor(object) || stored_entries(object).any(is_marked),
        Extent::EveryClaim | Extent::Contested(_) => is_under_review(object),
    }
}

/// Whether the object has any mark that only a covering registration has a use for.
pub(super) fn is_marked_for_yield(object: &Value) -> bool {
    is_under_review(object) || entries(object).any(|entry| entry.has(Mark::Declared))
}

/// The apiVersion in which the object has to be read, for its parked claims to be understood.
pub(crate) fn spelling(object: &Value) -> Option<&str> {
    let parked = entries(object).find(|entry| entry.has(Mark::Parked));
    parked.map(Entry::api_version)
}

pub(crate) fn parked_claims(object: &Value) -> Result<Vec<Claim>, FieldsError> {
    claims_that(object, |_, _| true)
}

/// Whether the write can be an apply: its manager has an Apply entry, and none of its Update entries got a
/// new time. A few updates pass this test too. The entry that fails closed has the same one.
pub(crate) fn looks_applied(write: &Write) -> bool {
    let [before, after] =
        [write.live.as_ref().unwrap_or(&Value::Null), &write.object].map(|copy| {
            Vec::from_iter(entries(copy).filter(|entry| {
                Some(entry.manager()) == write.field_manager.as_deref()
                    && entry.subresource() == write.subresource
            }))
        });
    let is_old = |entry: &Entry<'_>| {
        let mut earlier = before.iter();
        entry.is_apply() || earlier.any(|it| !it.is_apply() && it.time() == entry.time())
    };
    before.iter().chain(&after).any(|entry| entry.is_apply()) && after.iter().all(is_old)
}

/// The parked claims that the API server would have weighed, had it seen them when it made `result` of
/// this apply.
pub(crate) fn contested(write: &Write, result: &Value) -> Result<Vec<Claim>, FieldsError> {
    let Some(live) = write.live.as_ref().filter(|_| looks_applied(write)) else {
        return Ok(Vec::new());
    };
    let (before, after) = (Values::of(live), Values::of(result));
    // This compares the whole objects, and only a claim in another apiVersion needs it.
    let changes_any = LazyCell::new(|| !only_bookkeeping_differs(live, result, &["managedFields"]));
    let manager = write.field_manager.as_deref().unwrap_or_default();
    let sent = Ledger::of(result)?;
    claims_that(live, |account, place| {
        // An applier that drops a field of its own prunes it, but only if it is seen to own it.
        let is_dropped = account.entry().is_apply_of(manager, &write.subresource)
            && !sent.applier(manager).is_some_and(|own| own.claims(place));
        is_dropped
            || match account.is_spelt_as(live) {
                true => !before.agree_with(&after, place),
                false => *changes_any,
            }
    })
}

/// Rewrites the `managedFields` of `object`, which has to be whole. Returns whether they changed.
pub(crate) fn hand_back(object: &mut Value, extent: Extent<'_>) -> Result<bool, FieldsError> {
    let mut ledger = Ledger::of(object)?;
    ledger.lapse(object, true);
    let contested = match extent {
        Extent::Contested(claims) => Some(BTreeSet::from_iter(claims.iter().map(|it| &it.place))),
        Extent::EveryClaim | Extent::EveryTrace => None,
    };
    for account in &mut ledger.accounts {
        let stays = |place: &Place| contested.as_ref().is_some_and(|it| !it.contains(place));
        account.parked.retain(stays);
        account.is_handed_back = false;
        if matches!(extent, Extent::EveryTrace) {
            account.declared.clear();
            account.lent = FieldSet::default();
            account.receipts = FieldSet::default();
        }
    }
    if contested.is_some() && is_under_review(object) {
        // Not in the owner's entry: a scale would split that in two, and the API server reads only one.
        let mut accounts = ledger.accounts.iter();
        let home = accounts
            .find(|it| !it.declared.is_empty())
            .map(|it| it.entry().0.clone());
        let home = home.unwrap_or_else(|| {
            Account::nobody_s_entry(object["apiVersion"].as_str().unwrap_or_default())
        });
        ledger.account_for(Entry(&home)).is_handed_back = true;
    }
    let is_changed = ledger.store(object);
    let drops_anchor = matches!(extent, Extent::EveryTrace) && has_anchor(object);
    if drops_anchor {
        remove_anchor(object)?;
    }
    Ok(is_changed || drops_anchor)
}

/// Whether one of two versions could have become the other by parking and handing back alone.
pub(crate) fn differ_only_in_marks(a: &Value, b: &Value) -> bool {
    let unmarked = |object: &Value| {
        let mut ledger = Ledger::of(object).ok()?;
        ledger.lapse(object, true);
        ledger
            .accounts
            .retain(|it| !it.is_nobody_s() && !it.claims.is_empty());
        let each = ledger.accounts.iter();
        Some(Vec::from_iter(
            each.map(|it| it.entry().with_fields(&it.claims)),
        ))
    };
    only_bookkeeping_differs(a, b, &["managedFields", "resourceVersion"])
        && unmarked(a).is_some_and(|owners| Some(owners) == unmarked(b))
}

fn only_bookkeeping_differs(a: &Value, b: &Value, metadata: &[&str]) -> bool {
    let differences = differences(a, b, |it| it.is_in_metadata(metadata));
    differences.iter().all(|it| it.is_in_metadata(metadata))
}

fn claims_that(
    object: &Value,
    is_wanted: impl Fn(&Account, &Place) -> bool,
) -> Result<Vec<Claim>, FieldsError> {
    let (mut ledger, values) = (Ledger::of(object)?, Values::of(object));
    ledger.lapse(object, true);
    let mut claims = Vec::new();
    for account in &ledger.accounts {
        let places = account
            .parked
            .iter()
            .filter(|place| is_wanted(account, place));
        claims.extend(places.map(|place| Claim::of(account, place, &values)));
    }
    Ok(claims)
}
