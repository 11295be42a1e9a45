//! `recomputed`, checked on random histories against what really happened in them.

use proptest::prelude::*;

use super::{
    edits::{Path, read, unit_of},
    harm_properties::{PLAIN_STATUS, STATEMENTS, values},
    history::{CLIENT, History, Played, Step, for_all, histories},
    *,
};

/// In each, the first two paths belong to one statement. So does the third in the first, and in the
/// others it is a statement of its own.
const STATUSES: [&[Path]; 4] = [PLAIN_STATUS, STATEMENTS[0], STATEMENTS[1], STATEMENTS[2]];
const SPEC: &[Path] = &["spec/parts/a/x", "spec/parts/a/y", "spec/top", "spec/map/a"];

/// A field that gives its writer an entry, and that no other edit touches.
const MARK: Path = "status/entries/mark/x";

fn recomputing(paths: &[&str]) -> Value {
    json!({"staleWrites": {"recomputed": paths}})
}

fn statements(paths: &'static [Path]) -> Vec<&'static [Path]> {
    if paths == STATUSES[0] {
        vec![paths]
    } else {
        vec![&paths[..2], &paths[2..3]]
    }
}

fn everywhere(check: impl Fn(&'static [Path], &Played, Decision) -> Result<bool, TestCaseError>) {
    for paths in STATUSES.into_iter().chain([SPEC]) {
        for_all(histories(paths), |played| {
            check(
                paths,
                played,
                played.put(recomputing(&["/status", "/spec"])),
            )
        });
    }
}

/// A writer that only removed something may have no entry, and is then unknown to exist.
#[test]
fn no_value_that_another_manager_set_is_lost() {
    everywhere(|paths, played, decision| {
        let live = &played.live.content;
        let is_others = |path: &Path| {
            played.is_changed_meanwhile(path)
                && played.writer_meanwhile(path) != Some(CLIENT)
                && read(live, path).is_some()
        };
        let others: Vec<_> = paths.iter().copied().filter(is_others).collect();
        let Some(result) = decision.result.filter(|_| !others.is_empty()) else {
            return Ok(false);
        };
        prop_assert_eq!(values(&result, &others), values(live, &others));
        Ok(true)
    });
}

#[test]
fn no_removal_by_a_manager_that_has_an_entry_is_undone() {
    for paths in STATUSES {
        let with_entry = histories(paths).prop_map(|mut history| {
            let mut mark = history.stale[0];
            (mark.path, mark.value) = (MARK, Some(1));
            history.before.push(Step::Write("other", vec![mark]));
            history
        });
        for_all(with_entry, |played| {
            if played.writer_meanwhile(MARK).is_some() {
                return Ok(false);
            }
            let is_removed = |path: &Path| {
                played.is_changed_meanwhile(path)
                    && played.writer_meanwhile(path) != Some(CLIENT)
                    && read(&played.live.content, path).is_none()
            };
            let removed: Vec<_> = paths.iter().copied().filter(is_removed).collect();
            if let Some(result) = played.put(recomputing(&["/status"])).result {
                prop_assert!(values(&result, &removed).iter().all(Option::is_none));
            }
            Ok(!removed.is_empty())
        });
    }
}

/// The fields that another manager changed are that manager's statement.
#[test]
fn each_stored_statement_is_one_that_a_writer_sent() {
    everywhere(|paths, played, decision| {
        let Some(result) = decision.result else {
            return Ok(false);
        };
        for statement in statements(paths) {
            if !statement
                .iter()
                .any(|path| played.is_changed_by_request(path))
            {
                prop_assert_eq!(
                    values(&result, statement),
                    values(&played.live.content, statement)
                );
                continue;
            }
            // A removal leaves no trace, so it counts as the write of the field's last owner.
            let is_own = |path: &Path| {
                let is_removed = read(&played.live.content, path).is_none();
                !played.is_changed_meanwhile(path)
                    || (played.writer_meanwhile(path) == Some(CLIENT)
                        && (!is_removed || played.writer_before(path) == Some(CLIENT)))
            };
            let own: Vec<_> = statement.iter().copied().filter(is_own).collect();
            prop_assert_eq!(values(&result, &own), values(&played.wanted, &own));
        }
        Ok(true)
    });
}

#[test]
fn gauges_that_only_the_client_writes_pass_if_it_replaces_each_that_changed() {
    let alone = |mut history: History| {
        for step in history.before.iter_mut().chain(&mut history.meanwhile) {
            if let Step::Write(manager, _) | Step::Undo(manager) = step {
                *manager = CLIENT;
            }
        }
        history.names_manager = true;
        history
    };
    for paths in STATUSES {
        for_all(histories(paths).prop_map(alone), |played| {
            let is_left = |path: &Path| {
                // A value that is only repeated may have been carried along by a patch.
                let is_repeated = read(&played.wanted, path) == read(&played.live.content, path);
                played.is_changed_meanwhile(path)
                    && (is_repeated || !played.is_changed_by_request(path))
            };
            // Removing an item may claim it, as from a queue.
            let has_lost_item = |path: &Path| {
                let copies = [&played.base.content, &played.wanted, &played.live.content];
                let [base, request, live] = copies.map(|copy| read(copy, unit_of(path)).is_some());
                path.contains("parts") && base && !(request && live)
            };
            // So may adding one that came and went.
            let restores_item = |path: &Path| {
                let has = |copy: &Value| read(copy, unit_of(path)).is_some();
                path.contains("parts")
                    && has(&played.wanted)
                    && !has(&played.live.content)
                    && played.between.iter().any(has)
            };
            let is_claim = |path: &Path| has_lost_item(path) || restores_item(path);
            if paths.iter().any(is_left) || paths.iter().any(is_claim) {
                return Ok(false);
            }
            let reason = played.put(recomputing(&["/status"])).reason;
            // A PUT that looks like a JSON patch with a slipped index keeps its 409 under any setting.
            prop_assert!(
                [Reason::Merged, Reason::IndexSlipped].contains(&reason),
                "{reason}"
            );
            Ok(played.put(json!({})).reason != reason)
        });
    }
}

#[test]
fn outside_its_paths_nothing_differs_from_the_default() {
    let elsewhere = STATUSES.map(|paths| (paths, "/spec")).into_iter();
    for (paths, recomputed) in elsewhere.chain([
        (SPEC, "/status"),
        (SPEC, "/spec/other"),
        (STATUSES[2], "/status/entries"),
    ]) {
        for_all(histories(paths), |played| {
            let [plain, other] =
                [json!({}), recomputing(&[recomputed])].map(|choices| played.put(choices));
            // A request with no change of its own is the one exception.
            if plain.reason == Reason::NoChange {
                return Ok(false);
            }
            prop_assert_eq!((plain.reason, plain.result), (other.reason, other.result));
            Ok(true)
        });
    }
}
