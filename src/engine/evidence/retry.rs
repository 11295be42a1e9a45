//! What a client's retry shows about the paths where its stale write clashed.
//!
//! Nobody can tell from outside whether a program works a field out afresh. But after a 409 it reads
//! again and writes again. If it then ends at the value that it had sent, the old value did not
//! matter. If it adds the same amount to the new value, it counts.
//!
//! | The client then | In the status | Suggests |
//! |---|---|---|
//! | writes the value that it had sent, or a new timestamp | `resent` | recomputed |
//! | leaves the value, which already is the one that it had sent | `stayed` | recomputed |
//! | does the same, after a write that may be a patch which only carried the value along | `carried` | recomputed, if the client was seen to PUT this resource |
//! | adds to the stored value what it had added to the old one: an amount, items, text or nothing | `counted` | a counter |
//! | does anything else, or another writer comes first | `other` | nothing |

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    changes::clashing_path,
    follower::{Field, Follower, is_alike, number},
};
use crate::engine::{
    decision::{
        Between, Write,
        classify::Verb,
        compare::{Author, Authors},
        find_among_restated,
        prepare::timestamps::is_time,
        update::{Update, keyed_lists},
    },
    json::same,
    merge::Sides,
    ownership::same_content,
    path::Path,
    registration::{RegisteredClientSpec, RetryCount},
    schema::ResourceType,
};

const MAX_CLASHES: usize = 32;
/// A number from here on may be a time in seconds since 1970, such as a lock's last renewal.
const FIRST_UNIX_TIME: f64 = 1e9;

/// The clashes of one write.
pub(crate) struct Retry {
    clashes: Follower,
    /// The one under which each clash is counted.
    paths: Vec<Path>,
    is_put: bool,
    /// Whether a value that agrees with the live one may be one that a patch only carried along.
    may_carry: bool,
    /// Some clashes have no path, or were too many.
    pub is_partial: bool,
}

/// Where several fields share a path, the greatest speaks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Nothing,
    Carried,
    Stayed,
    Resent,
    Other,
    Counted,
}

impl Retry {
    /// `spec` recomputes every path that is of interest. `None` if nothing clashed there.
    pub(super) fn of(
        write: &Write,
        resource: &ResourceType,
        spec: &RegisteredClientSpec,
        base: &Value,
    ) -> Option<Self> {
        let (live, lists) = (
            write.live.as_ref()?,
            keyed_lists(write.rules(resource, spec), resource),
        );
        let update = Update::new(write, live, resource, spec, &lists);
        let base = update.at_endpoint(base).ok()?;
        let authors = Authors::new(&update, &base, &Between::Assumed);
        let is_put = Verb::of(&update, update.sides(Some(&base))).ok()?.is_put();
        let (mut clashes, mut paths, mut is_partial) =
            (Follower::new(&update, &base), Vec::new(), false);
        let root = update.place(&base, &write.object);
        find_among_restated(&update, &root, &mut |place, trail| {
            let is_others = || place.stands_alone() || authors.of(place) == Author::Other;
            if place.is_changed_by_request() || !is_others() {
                let has_room = paths.len() < MAX_CLASHES && clashes.is_whole();
                let path =
                    has_room.then(|| clashing_path(&trail.location().pointer, write, resource));
                match path.flatten() {
                    Some(path) if clashes.add(&update, place, trail) => paths.push(path),
                    _ => is_partial = true,
                }
            }
            false
        });
        (is_partial || !paths.is_empty()).then(|| Self {
            clashes,
            paths,
            is_put,
            // A mere repeat of the live object carries nothing of another writer's.
            may_carry: !is_put && !same_content(&write.object, live, update.shape),
            is_partial,
        })
    }

    /// What a later version of the stored object shows. `None` until one changes a place that clashed.
    pub(crate) fn after(
        &self,
        version: &Value,
        resource: &ResourceType,
    ) -> Option<Vec<RetryCount>> {
        // A heartbeat that only stamps a condition anew is no retry, but a new time of its own is.
        let is_unchanged = |a: Option<&Value>, b: Option<&Value>| {
            is_alike(a, b) && (same(a, b) || !a.zip(b).is_some_and(|(a, _)| a.is_string()))
        };
        let next = self.clashes.next(version, resource, is_unchanged)?;
        let pairs = self.clashes.fields.iter().zip(next.values);
        Some(
            self.tally(pairs.map(|(field, value)| match next.is_overtaken {
                true => Sign::Other,
                false => sign(field.sides(), value, self.may_carry),
            })),
        )
    }

    /// The same for the repeats of a backoff, which may stamp new times, unless they send new numbers.
    pub(crate) fn question(&self) -> impl std::hash::Hash + '_ {
        let sent = |field: &Field| number(field.sides().request).map(f64::to_bits);
        Vec::from_iter(
            self.clashes
                .fields
                .iter()
                .map(|it| (&it.elements, sent(it))),
        )
    }

    /// Whether the client has to write again to have its way. If not, it may rightly stay silent.
    pub(crate) fn is_due(&self) -> bool {
        let mut clashes = self.clashes.fields.iter().map(Field::sides);
        !clashes.all(|it| is_stamp(it) || is_alike(it.request, it.live))
    }

    /// What it shows if no version changes one.
    pub(crate) fn after_silence(&self) -> Vec<RetryCount> {
        // A client that leaves a live value alone may simply not have tried again.
        let clashes = self.clashes.fields.iter().map(Field::sides);
        self.tally(clashes.map(|it| match sign(it, it.live, self.may_carry) {
            sign @ (Sign::Nothing | Sign::Carried | Sign::Stayed) => sign,
            _ => Sign::Other,
        }))
    }

    /// `signs` has one for each clash.
    fn tally(&self, signs: impl Iterator<Item = Sign>) -> Vec<RetryCount> {
        let mut paths = BTreeMap::new();
        let clashes = self.clashes.fields.iter().zip(&self.paths).zip(signs);
        for ((field, path), sign) in clashes.filter(|(_, sign)| *sign != Sign::Nothing) {
            let (strongest, _, is_gauge) =
                paths
                    .entry(path)
                    .or_insert((sign, lowers(field, path), true));
            *strongest = sign.max(*strongest);
            *is_gauge &= can_be_proposed(field, path);
        }
        let row = |(path, (sign, lowers, is_gauge)): (&Path, (Sign, bool, bool))| RetryCount {
            resource: String::new(),
            path: path.to_string(),
            resent: (sign == Sign::Resent).into(),
            stayed: (sign == Sign::Stayed).into(),
            carried: (sign == Sign::Carried).into(),
            counted: (sign == Sign::Counted).into(),
            other: (sign == Sign::Other).into(),
            lowered: lowers.into(),
            puts: self.is_put.into(),
            gauges: is_gauge.into(),
        };
        paths.into_iter().map(row).collect()
    }
}

fn sign(clash: Sides<Option<&Value>>, next: Option<&Value>, may_carry: bool) -> Sign {
    let Sides {
        base,
        request,
        live,
    } = clash;
    if is_stamp(clash) {
        if next == live {
            Sign::Nothing
        } else {
            Sign::Resent
        }
    } else if is_alike(next, request) {
        if !is_alike(request, live) {
            Sign::Resent
        } else if may_carry && same(request, live) {
            Sign::Carried
        } else {
            Sign::Stayed
        }
    } else if repeats([base, request], [live, next]) {
        Sign::Counted
    } else {
        Sign::Other
    }
}

/// A time is stamped anew on each pass, so any new one counts as the same.
fn is_stamp(clash: Sides<Option<&Value>>) -> bool {
    [clash.base, clash.request, clash.live]
        .into_iter()
        .all(is_time)
}

/// Only for a number that has its path to itself, unlike one in a list.
fn lowers(field: &Field, path: &Path) -> bool {
    let Sides { base, request, .. } = field.sides().map(number);
    field.elements.len() == path.segments().len() && request.is_some() && request < base
}

/// Whether `path` is the own path of a number, or that of the list which holds a condition. Nothing else
/// is proposed, since a claim that holds looks just like a gauge that is already right.
fn can_be_proposed(field: &Field, path: &Path) -> bool {
    let Sides {
        base,
        request,
        live,
    } = field.sides().map(number);
    field.is_gauge()
        && field.elements.len() == path.segments().len() + usize::from(field.is_condition)
        && [base, request, live]
            .into_iter()
            .flatten()
            .all(|it| it < FIRST_UNIX_TIME)
}

/// Whether the second change adds what the first one added: an amount, items or text, or nothing.
fn repeats(first: [Option<&Value>; 2], second: [Option<&Value>; 2]) -> bool {
    fn agree<'a, T: PartialEq>(
        changes: [[Option<&'a Value>; 2]; 2],
        added: impl Fn([Option<&'a Value>; 2]) -> Option<T>,
    ) -> bool {
        matches!(changes.map(added), [Some(first), Some(second)] if first == second)
    }
    let changes = [first, second];
    // Decimal fractions do not add up exactly.
    let amount = |[before, after]: [_; 2]| Some(((number(after)? - number(before)?) * 1e6).round());
    agree(changes, |[before, after]| {
        is_alike(before, after).then_some(())
    }) || agree(changes, amount)
        || agree(changes, |[before, after]| {
            after?.as_str()?.strip_prefix(before?.as_str()?)
        })
        || agree(changes, |[before, after]| {
            let before = before.map_or(Some(&[][..]), |list| list.as_array().map(Vec::as_slice))?;
            after?.as_array()?.strip_prefix(before)
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_next_value_tells_a_gauge_from_a_counter() {
        for (values, expected) in [
            (json!([1, 2, 3, 2]), Sign::Resent),
            (json!([1, 2, 2, 2]), Sign::Stayed),
            (json!([1, 2, 2, 3]), Sign::Counted),
            (json!([null, "1", "4", "5"]), Sign::Counted),
            (json!([0.1, 0.3, 0.7, 0.9]), Sign::Counted),
            (json!([5, 5, 6, 6]), Sign::Counted),
            (json!([5, 5, 6, 5]), Sign::Resent),
            (json!([1, 0, 2, null]), Sign::Resent),
            (json!([1, 2, 3, 9]), Sign::Other),
            (
                json!([
                    null,
                    "2020-01-01T00:00:02Z",
                    "2020-01-01T00:00:01Z",
                    "2020-01-01T00:00:03Z"
                ]),
                Sign::Resent,
            ),
            (json!(["a", "a,b", "a,c", "a,c,b"]), Sign::Counted),
            (json!([null, ["b"], ["c"], ["c", "b"]]), Sign::Counted),
            (
                json!([null, {"at": "2020-01-01T00:00:00Z"}, {"x": 1}, {"at": "2020-01-01T00:00:09Z"}]),
                Sign::Resent,
            ),
        ] {
            let value = |index: usize| Some(&values[index]).filter(|value| !value.is_null());
            let clash = Sides {
                base: value(0),
                request: value(1),
                live: value(2),
            };
            assert_eq!(sign(clash, value(3), false), expected, "{values}");
        }
    }
}
