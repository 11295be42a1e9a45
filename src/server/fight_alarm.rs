//! Notices a write fight: a client that makes the same change again and again, because another
//! writer keeps undoing it. Merging hides the 409s of such a loop, so someone has to be told.

use std::{
    collections::HashMap,
    hash::{BuildHasher as _, RandomState},
    sync::{Arc, Mutex},
    time::Duration,
};

use moka::sync::Cache;
use serde_json::Value;
use tokio::time::Instant;

use super::events::{Deed, Notice};
use crate::engine::{
    fight::{RecentValues, is_regular},
    json::Difference,
    object::Object as _,
    ownership::{Entry, Mark, entries},
};

/// A path is forgotten once the client has left it alone for this long.
const WINDOW: Duration = Duration::from_secs(30);
const FLAG_EVERY: Duration = Duration::from_secs(5 * 60);
const MAX_OBJECTS: u64 = 1024;
const MAX_PATHS: usize = 16;
/// An Event's note holds at most 1 KiB.
const MAX_PATH_IN_NOTE: usize = 512;

pub(super) struct FightAlarm {
    /// By uid.
    objects: Cache<String, Arc<Mutex<Streaks>>>,
    /// A path can be long, so only its hash is kept.
    hasher: RandomState,
}

#[derive(Default)]
struct Streaks {
    paths: HashMap<u64, Streak>,
    flagged_at: Option<Instant>,
}

struct Streak {
    values: RecentValues,
    /// The changes by the client, and by the writers that undid them. The client's fresh writes
    /// are not seen here, so a value that merely moved on is put down to nobody.
    changes: [u64; 2],
    /// The API server's own retries of one write all come from the same base, and count once.
    base: Option<u64>,
    at: Instant,
}

impl FightAlarm {
    pub(super) fn new() -> Self {
        let objects = super::recent(MAX_OBJECTS, FLAG_EVERY);
        Self {
            objects,
            hasher: RandomState::new(),
        }
    }

    /// Records what a rebased write changes. Returns the contested path when it is time to flag
    /// the object.
    pub(super) fn observe<'e>(
        &self,
        uid: &str,
        base: u64,
        edits: impl IntoIterator<Item = &'e Difference<'e>>,
    ) -> Option<String> {
        let streaks = self.objects.get_with_by_ref(uid, Arc::default);
        let mut streaks = super::lock(&streaks);
        streaks
            .paths
            .retain(|_, streak| streak.at.elapsed() < WINDOW);
        let mut contested = None;
        for edit in edits.into_iter().take(MAX_PATHS) {
            let path = self.hasher.hash_one(&edit.path);
            if streaks.paths.len() >= MAX_PATHS && !streaks.paths.contains_key(&path) {
                continue;
            }
            let streak = streaks.paths.entry(path).or_insert_with(Streak::new);
            if streak.is_fight_after(edit, base) {
                contested = contested.or(Some(edit));
            }
        }
        let is_due = streaks
            .flagged_at
            .is_none_or(|at| at.elapsed() >= FLAG_EVERY);
        contested
            .filter(|_| is_due)
            .inspect(|_| streaks.flagged_at = Some(Instant::now()))
            .map(|edit| edit.pointer().to_string())
    }

    /// Forgets the changes to an object. A real fight goes on, and is soon seen again.
    pub(super) fn start_over(&self, uid: &str) {
        if let Some(streaks) = self.objects.get(uid) {
            super::lock(&streaks).paths.clear();
        }
    }
}

impl Streak {
    fn new() -> Self {
        Self {
            values: RecentValues::default(),
            changes: [0; 2],
            base: None,
            at: Instant::now(),
        }
    }

    fn is_fight_after(&mut self, edit: &Difference<'_>, base: u64) -> bool {
        self.at = Instant::now();
        if self.base.replace(base) != Some(base) {
            let [own, others] = &mut self.changes;
            *own += 1;
            *others += u64::from(self.values.record(edit));
        }
        let regulars = self.changes.into_iter().filter(|count| is_regular(*count));
        self.values.is_fight(regulars.count())
    }
}

/// Whether some manager owns less in `result` than in `live`, or the object records no owners.
/// A receipt does not count, since every merge may replace one.
pub(super) fn takes_a_field(live: &Value, result: &Value) -> bool {
    fn covers(kept: &Value, owned: &Value) -> bool {
        let fields = owned.as_object().into_iter().flatten();
        fields
            .filter(|(name, _)| *name != Mark::Receipt.key())
            .all(|(name, below)| kept.get(name).is_some_and(|kept| covers(kept, below)))
    }
    let kept: HashMap<_, _> = entries(result)
        .map(|entry| (identity(entry), &entry.0["fieldsV1"]))
        .collect();
    kept.is_empty()
        || entries(live).any(|entry| {
            let kept = kept.get(&identity(entry)).copied();
            !covers(kept.unwrap_or(&Value::Null), &entry.0["fieldsV1"])
        })
}

fn identity(entry: Entry<'_>) -> [&str; 4] {
    [
        entry.manager(),
        entry.operation(),
        entry.subresource(),
        entry.api_version(),
    ]
}

/// Logs the fight, and gives its Event.
pub(super) fn notice(stored: &Value, registration: &str, path: &str) -> Option<Notice> {
    let path = &path[..path.floor_char_boundary(MAX_PATH_IN_NOTE)];
    let note = format!(
        "The client {registration} keeps changing {path}, and another writer keeps changing it back. \
         `deconflict fights` names the writers, and `preserve` can end it."
    );
    tracing::warn!(
        namespace = stored.namespace(),
        name = stored.name(),
        "{}",
        note.escape_debug()
    );
    Notice::new(stored, Deed::WriteFight, &note)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flagged(writes: impl IntoIterator<Item = (u64, u64)>) -> usize {
        let fight_alarm = FightAlarm::new();
        let mut last = None;
        let is_flagged = |&(base, value): &(u64, u64)| {
            // A client can set the same value twice in a row only if someone undid it.
            let before = last
                .replace(value)
                .filter(|last| *last != value)
                .map(Value::from);
            let edit = Difference {
                path: vec!["x".into()],
                before: before.as_ref(),
                after: Some(&value.into()),
            };
            fight_alarm.observe("uid", base, &[edit]).is_some()
        };
        writes.into_iter().filter(is_flagged).count()
    }

    #[test]
    fn a_change_that_keeps_being_undone_is_flagged_once() {
        assert_eq!(flagged((1..50).map(|base| (base, 7))), 1);
    }

    #[test]
    fn a_lone_writer_whose_other_writes_are_fresh_is_no_fight() {
        let fight_alarm = FightAlarm::new();
        for base in (0..50).step_by(2) {
            let edit = Difference {
                path: vec!["x".into()],
                before: Some(&(base % 3).into()),
                after: Some(&((base + 1) % 3).into()),
            };
            assert_eq!(fight_alarm.observe("uid", base, &[edit]), None);
        }
    }

    #[test]
    fn a_writer_that_changes_or_adds_its_own_fields_takes_none() {
        let owning = |mine: Value, theirs: Value| {
            let entry =
                |name, fields| serde_json::json!({"manager": name, "fieldsV1": {"f:data": fields}});
            serde_json::json!({"metadata": {"managedFields": [entry("me", mine), entry("them", theirs)]}})
        };
        let [a, b, both] = [
            r#"{"f:a": {}}"#,
            r#"{"f:b": {}}"#,
            r#"{"f:a": {}, "f:b": {}}"#,
        ]
        .map(|text| move || text.parse().unwrap());
        let live = owning(a(), b());
        assert!(!takes_a_field(&live, &owning(both(), b())));
        assert!(takes_a_field(&live, &owning(both(), a())));
        assert!(takes_a_field(&Value::Null, &Value::Null));
    }

    #[test]
    fn a_receipt_that_is_replaced_or_dropped_is_no_field() {
        let entry = |name: &str, key: &str, below: &str| serde_json::json!({"manager": name, "fieldsV1": {key: {below: {}}}});
        let owning =
            |entries: &[Value]| serde_json::json!({"metadata": {"managedFields": entries}});
        let theirs = entry("them", "f:data", "f:a");
        let [first, second] = ["f:1", "f:2"].map(|text| entry("me", Mark::Receipt.key(), text));
        let live = owning(&[first, theirs.clone()]);
        assert!(!takes_a_field(&live, &owning(&[second, theirs.clone()])));
        assert!(!takes_a_field(&live, &owning(&[theirs])));
    }

    #[test]
    fn counters_toggles_and_the_servers_retries_are_no_fight() {
        assert_eq!(flagged((1..50).map(|base| (base, base))), 0);
        assert_eq!(flagged((1..50).map(|base| (base, base % 2))), 0);
        assert_eq!(flagged((1..50).map(|_| (1, 7))), 0);
    }
}
