//! Is it safe to enforce on one resource, and is it worth it? The client's own retries answer both.

use std::collections::BTreeSet;

use serde::Serialize;

use super::ENOUGH;
use crate::engine::{
    path::Path,
    registration::{RescueCount, ResourceCount},
};

/// Fewer may be chance: a client restarts, or its work is cancelled.
pub(super) const A_PATTERN: i64 = 3;
/// So may anything that happens in under one of this many conflicts.
const ONE_IN: i64 = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind")]
pub(crate) enum Verdict {
    /// The client never tries again, or takes many seconds. So no rescue can be checked.
    WorthEnforcing,
    /// The client tries again at once. Its retry may act on another object, so a rescue is not advised.
    SavesOnlyLogLines,
    /// The client relies on its 409. With no `guard`, only `Reject` is safe.
    Unsafe { guard: Vec<Path> },
    /// It takes at least this many more conflicts.
    TooLittleEvidence { needed: i64 },
}

/// The followed rescues in which something at or below one path had changed.
struct Suspect {
    path: Path,
    rows: BTreeSet<usize>,
    followed: i64,
    departed: i64,
}

impl Verdict {
    pub(super) fn of(counts: &ResourceCount, rescues: &[RescueCount]) -> Self {
        let (rescued, mut all) = (counts.after_rescue, counts.after_refusal);
        all.add(rescued);
        if all.total() < ENOUGH {
            let needed = ENOUGH.saturating_sub(all.total());
            return Self::TooLittleEvidence { needed };
        }
        // A client that never tries again drops every change, and that says nothing about a lock.
        if is_pattern(all.at_once(), all.total()) {
            let rows = rescues.iter().filter(|row| row.resource == counts.resource);
            let (guard, explained) = guard(rows.collect());
            let unexplained = rescued.departed().saturating_sub(explained);
            if is_pattern(unexplained, rescued.total()) {
                return Self::Unsafe { guard: Vec::new() };
            } else if !guard.is_empty() {
                return Self::Unsafe { guard };
            }
        }
        // A few rescues that were mostly given up form no pattern yet, but they are no all clear either.
        let is_in_doubt = rescued.departed().saturating_mul(2) > rescued.total();
        if all.at_once().saturating_mul(2) > all.total() && !is_in_doubt {
            Self::SavesOnlyLogLines
        } else if rescued.total() >= ENOUGH {
            Self::WorthEnforcing
        } else {
            let needed = ENOUGH.saturating_sub(rescued.total());
            Self::TooLittleEvidence { needed }
        }
    }
}

fn is_pattern(count: i64, among: i64) -> bool {
    count >= A_PATTERN && count.saturating_mul(ONE_IN) >= among
}

/// The paths whose change went with the client's departures, and how many of those they explain.
///
/// It takes the path that departures follow most often, until those that are left form no pattern.
fn guard(mut rows: Vec<&RescueCount>) -> (Vec<Path>, i64) {
    let (mut guard, mut explained) = (Vec::new(), 0_i64);
    loop {
        let suspects = suspects(&rows);
        let rate = |it: &Suspect| it.departed as f64 / it.followed.max(1) as f64;
        let likeliest = suspects.iter().max_by(|a, b| {
            rate(a)
                .total_cmp(&rate(b))
                .then(a.departed.cmp(&b.departed))
        });
        let Some(likeliest) = likeliest else {
            guard.sort();
            return (guard, explained);
        };
        // Nothing tells paths apart that always changed together, so each is guarded, but not their parents.
        let alike = || {
            suspects
                .iter()
                .filter(|it| it.rows == likeliest.rows)
                .map(|it| &it.path)
        };
        let is_parent = |path: &Path| alike().any(|other| other != path && path.holds(other));
        guard.extend(alike().filter(|path| !is_parent(path)).cloned());
        explained = explained.saturating_add(likeliest.departed);
        let left = rows
            .iter()
            .enumerate()
            .filter(|(index, _)| !likeliest.rows.contains(index));
        rows = left.map(|(_, row)| *row).collect();
    }
}

/// A map whose keys come and go shows a pattern only as a whole, so the parents of each path count too.
fn suspects(rows: &[&RescueCount]) -> Vec<Suspect> {
    let lineage = |row: &&RescueCount| {
        let paths = row
            .changed
            .iter()
            .filter_map(|path| path.parse::<Path>().ok());
        BTreeSet::from_iter(paths.flat_map(|path| {
            Vec::from_iter((1..=path.segments().len()).filter_map(|depth| path.ancestor(depth)))
        }))
    };
    let changed = Vec::from_iter(rows.iter().map(lineage));
    let mut paths = BTreeSet::from_iter(changed.iter().flatten());
    // It holds the resourceVersion, so a guard on it would be `Reject` in disguise.
    paths.remove(&Path::of_fields(&["metadata"]));
    let suspect = |path: &Path| {
        let each = rows.iter().zip(&changed).enumerate();
        let own = each.filter(|(_, (_, paths))| paths.contains(path));
        let sum = |count: fn(&RescueCount) -> i64| {
            own.clone()
                .fold(0_i64, |sum, (_, (row, _))| sum.saturating_add(count(row)))
        };
        Suspect {
            path: path.clone(),
            rows: own.clone().map(|(index, _)| index).collect(),
            followed: sum(|row| row.followed),
            departed: sum(|row| row.departed),
        }
    };
    let all = paths.into_iter().map(suspect);
    all.filter(|it| is_pattern(it.departed, it.followed))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::registration::Sequels;

    /// What had changed, and how often the client then repeated and dropped its change.
    type Row<'a> = (&'a [&'a str], i64, i64);

    fn verdict(rows: &[Row], after_refusal: Sequels) -> Verdict {
        let mut counts = ResourceCount {
            after_refusal,
            ..Default::default()
        };
        let mut rescues = Vec::new();
        for &(changed, repeated, dropped) in rows {
            counts.after_rescue.repeated += repeated;
            counts.after_rescue.dropped += dropped;
            rescues.push(RescueCount {
                changed: changed.iter().map(|path| path.to_string()).collect(),
                followed: repeated + dropped,
                departed: dropped,
                ..Default::default()
            });
        }
        Verdict::of(&counts, &rescues)
    }

    fn guarding(paths: &[&str]) -> Verdict {
        let guard = paths.iter().map(|path| path.parse().unwrap()).collect();
        Verdict::Unsafe { guard }
    }

    #[test]
    fn what_the_client_does_after_its_409s_gives_the_verdict() {
        let (busy, done, at) = ("/status/progress", "/status/done", "/status/doneAt");
        let lock = |key| format!("/metadata/annotations/{key}");
        let (a, b, c) = (lock("a"), lock("b"), lock("c"));
        let cases: [(&[Row], Verdict); 11] = [
            (
                &[(&[busy], 0, 1)],
                Verdict::TooLittleEvidence { needed: 19 },
            ),
            (&[(&[busy], 0, 20)], Verdict::WorthEnforcing),
            (&[(&[busy], 20, 0)], Verdict::SavesOnlyLogLines),
            (&[(&[busy], 20, 2)], Verdict::SavesOnlyLogLines),
            (&[(&[busy], 1000, 5)], Verdict::SavesOnlyLogLines),
            (&[(&[busy], 1000, 0), (&[done], 0, 3)], guarding(&[done])),
            (
                &[(&[busy], 30, 1), (&[busy, done, at], 0, 10)],
                guarding(&[done, at]),
            ),
            (&[(&[busy], 10, 0), (&[done], 0, 30)], guarding(&[done])),
            (
                &[(&[busy], 30, 0), (&[done], 0, 5), (&["/spec/hold"], 1, 4)],
                guarding(&["/spec/hold", done]),
            ),
            (
                &[
                    (&[busy], 30, 0),
                    (&[&a], 0, 1),
                    (&[&b], 0, 1),
                    (&[&c], 0, 1),
                ],
                guarding(&["/metadata/annotations"]),
            ),
            (&[(&[busy], 30, 0), (&[], 0, 10)], guarding(&[])),
        ];
        for (rows, expected) in cases {
            assert_eq!(verdict(rows, Sequels::default()), expected, "{rows:?}");
        }
    }

    #[test]
    fn retries_after_refusals_show_that_a_client_does_try_again() {
        let (repeated, dropped) = (20, 20);
        let tries = Sequels {
            repeated,
            ..Default::default()
        };
        let gives_up = Sequels {
            dropped,
            ..Default::default()
        };
        let rows: &[Row] = &[(&["/status/done"], 0, 5)];

        assert_eq!(verdict(rows, tries), guarding(&["/status/done"]));
        assert_eq!(verdict(&[], tries), Verdict::SavesOnlyLogLines);
        assert_eq!(
            verdict(&[(&["/status/done"], 0, 2)], tries),
            Verdict::TooLittleEvidence { needed: 18 }
        );
        assert_eq!(
            verdict(rows, gives_up),
            Verdict::TooLittleEvidence { needed: 15 }
        );
    }
}
