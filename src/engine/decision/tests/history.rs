//! Random histories of one Gadget: some writes, the client's read, more writes by the client's own
//! manager and by others, and the client's stale write.
//!
//! The engine sees only three copies. A [`Played`] history also knows who really changed what.

use std::cell::Cell;

use proptest::{
    collection::vec, option, prelude::*, sample::select, test_runner::TestCaseResult,
    test_runner::TestError, test_runner::TestRunner,
};

use super::{
    edits::{Edit, Path, gadgets, read, subresource_of},
    properties::seeded,
    server::{Version, Writer},
    *,
};
use crate::engine::decision::Between;

pub(super) const CLIENT: &str = "client";

#[derive(Clone, Debug)]
pub(super) struct History {
    pub before: Vec<Step>,
    pub meanwhile: Vec<Step>,
    /// The first edit decides the endpoint, and those for another endpoint are left out.
    pub stale: Vec<Edit>,
    /// Whether the client sends its manager as a parameter. If not, only its entries show it.
    pub names_manager: bool,
    /// Each bit says whether one step comes a second later than the step before.
    pub ticks: u32,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Write(&'static str, Vec<Edit>),
    /// The manager takes back the write before this step.
    Undo(&'static str),
    Delete,
}

pub(super) struct Played {
    pub base: Version,
    pub live: Version,
    /// The base with the client's edits.
    pub wanted: Value,
    /// The client's edits that change something in the base.
    pub edits: Vec<Edit>,
    /// The JSON patch that makes those edits.
    pub operations: Vec<Value>,
    pub writer: Writer,
    names_manager: bool,
    /// Each version with the manager that wrote it, from the first to the live one.
    versions: Vec<(&'static str, Value)>,
    base_index: usize,
    /// The stored versions after the base and before the live one.
    pub between: Vec<Value>,
}

/// Histories of edits to `paths`. The fewer those are, the more often writers meet.
pub(super) fn histories(paths: &'static [Path]) -> impl Strategy<Value = History> {
    let edits = move |count| {
        let edit = (
            select(paths),
            option::weighted(0.75, 0..3_u8),
            any::<bool>(),
        );
        let edit = edit.prop_map(|(path, value, goes_first)| Edit {
            path,
            value,
            goes_first,
        });
        vec(edit, count)
    };
    let manager = || select(&[CLIENT, CLIENT, "other", "third"][..]);
    let write = |count| (manager(), edits(count)).prop_map(|(by, edits)| Step::Write(by, edits));
    let step = prop_oneof![3 => write(1..3), 1 => manager().prop_map(Step::Undo)];
    let parts = (vec(write(2..7), 1..3), vec(step, 1..4), edits(1..4));
    (parts, any::<(bool, u32)>()).prop_map(
        |((before, meanwhile, stale), (names_manager, ticks))| History {
            before,
            meanwhile,
            stale,
            names_manager,
            ticks,
        },
    )
}

/// Checks `property` on each history whose last write is stale and changes something. The property
/// says whether its premise held. That has to happen in one case of fifty, or it proves little.
#[track_caller]
pub(super) fn for_all(
    histories: impl Strategy<Value = History>,
    property: impl Fn(&Played) -> Result<bool, TestCaseError>,
) {
    let mut config = seeded();
    // A history takes several times as long as a plain merge.
    config.cases = config.cases.div_ceil(8);
    let (cases, met) = (config.cases, Cell::new(0));
    let check = |history: History| -> TestCaseResult {
        let played = history.play();
        if played.is_stale() && !played.edits.is_empty() {
            met.set(met.get() + u32::from(property(&played)?));
        }
        Ok(())
    };
    match TestRunner::new(config).run(&histories, check) {
        Err(TestError::Fail(why, history)) => panic!("{why}\nin {history:?}"),
        other => other.unwrap(),
    }
    let met = met.get();
    assert!(met >= cases / 50, "the premise held in {met} of {cases}");
}

impl History {
    pub(super) fn play(&self) -> Played {
        let mut live = Version::first();
        let mut versions = vec![("creator", live.content.clone())];
        let (mut base, mut base_index) = (live.clone(), 0);
        let mut between = Vec::new();
        let writer = |manager, subresource, index: usize| Writer {
            manager,
            subresource,
            second: (self.ticks & ((2 << index) - 1)).count_ones() as u8,
        };
        for (index, step) in self.before.iter().chain(&self.meanwhile).enumerate() {
            let (manager, content) = match step {
                Step::Write(manager, edits) => (*manager, make(edits, &live.content).0),
                Step::Undo(manager) => {
                    let mut content = versions[versions.len().saturating_sub(2)].1.clone();
                    for fixed in ["resourceVersion", "generation", "deletionTimestamp"] {
                        if let Some(value) = live.content["metadata"].get(fixed) {
                            content["metadata"][fixed] = value.clone();
                        }
                    }
                    (*manager, content)
                }
                Step::Delete => {
                    live = live.deleted();
                    ("", live.content.clone())
                }
            };
            let is_status = content["status"] != live.content["status"];
            let subresource = if is_status { "status" } else { "" };
            live = live.updated(writer(manager, subresource, index), content);
            versions.push((manager, live.content.clone()));
            if index < self.before.len() {
                (base, base_index) = (live.clone(), index + 1);
            } else {
                between.push(live.object());
            }
        }
        between.pop();
        let (wanted, made) = make(&self.stale, &base.content);
        let (edits, operations) = made.into_iter().unzip();
        Played {
            writer: writer(CLIENT, subresource_of(self.stale[0].path), versions.len()),
            names_manager: self.names_manager,
            base,
            live,
            wanted,
            edits,
            operations,
            versions,
            base_index,
            between,
        }
    }
}

/// The edited object, and each edit that changed it with its operation. A path is edited only once.
fn make(edits: &[Edit], object: &Value) -> (Value, Vec<(Edit, Value)>) {
    let (mut object, mut made) = (object.clone(), Vec::<(Edit, Value)>::new());
    for edit in edits {
        if subresource_of(edit.path) == subresource_of(edits[0].path)
            && made.iter().all(|(earlier, _)| earlier.path != edit.path)
        {
            made.extend(edit.make(&mut object).map(|operation| (*edit, operation)));
        }
    }
    (object, made)
}

impl Played {
    pub(super) fn is_stale(&self) -> bool {
        self.base.content != self.live.content
    }

    /// The decision on the client's PUT.
    pub(super) fn put(&self, choices: Value) -> Decision {
        let request = self.live.put(self.writer, self.wanted.clone(), &self.base);
        self.decide(choices, &request)
    }

    /// The decision on the client's JSON patch. `None` if the API server cannot apply that to the
    /// live object, and so calls no webhook.
    pub(super) fn json_patch(&self, choices: Value) -> Option<Decision> {
        let mut content = self.patched(&self.operations)?;
        content["metadata"]["resourceVersion"] =
            self.base.content["metadata"]["resourceVersion"].clone();
        Some(self.decide(choices, &self.live.patched(self.writer, content)))
    }

    /// The live object with `operations` on top, if they apply.
    pub(super) fn patched(&self, operations: &[Value]) -> Option<Value> {
        let patch: json_patch::Patch = serde_json::from_value(operations.into()).unwrap();
        let mut content = self.live.content.clone();
        json_patch::patch(&mut content, &patch).ok()?;
        Some(content)
    }

    fn decide(&self, choices: Value, request: &Version) -> Decision {
        let write = Write {
            subresource: self.writer.subresource.into(),
            field_manager: self.names_manager.then(|| CLIENT.into()),
            object: request.object(),
            live: Some(self.live.object()),
            ..Write::default()
        };
        let as_text = |version: &Value| version.to_string().as_bytes().into();
        let facts = Facts {
            between: Between::Versions(self.between.iter().map(as_text).collect()),
            ..Facts::assumed(Some(self.base.object()))
        };
        decide(&write, &gadgets(), &registration(choices), &facts)
    }

    /// What the client would store if it read again and repeated its edits.
    pub(super) fn retried(&self) -> Value {
        make(&self.edits, &self.live.content).0
    }

    pub(super) fn is_changed_by_request(&self, path: &str) -> bool {
        read(&self.wanted, path) != read(&self.base.content, path)
    }

    pub(super) fn is_changed_meanwhile(&self, path: &str) -> bool {
        read(&self.live.content, path) != read(&self.base.content, path)
    }

    /// The last manager that changed `path` after the client's read, even if only to set it back.
    pub(super) fn writer_meanwhile(&self, path: &str) -> Option<&'static str> {
        last_writer(&self.versions[self.base_index..], path)
    }

    pub(super) fn has_written_meanwhile(&self, manager: &str) -> bool {
        let mut writes = self.versions[self.base_index + 1..].iter();
        writes.any(|(writer, _)| *writer == manager)
    }

    /// Whether any write after the client's read removed one of `paths`.
    pub(super) fn has_removal_meanwhile(&self, paths: &[Path]) -> bool {
        self.versions[self.base_index..].windows(2).any(|pair| {
            let is_removed =
                |path: &Path| read(&pair[0].1, path).is_some() && read(&pair[1].1, path).is_none();
            paths.iter().any(is_removed)
        })
    }

    /// A request that only removes, and sends no `fieldManager`, does not.
    pub(super) fn shows_its_manager(&self) -> bool {
        self.names_manager || self.edits.iter().any(|edit| edit.value.is_some())
    }

    /// The last manager that changed `path` before the client's read.
    pub(super) fn writer_before(&self, path: &str) -> Option<&'static str> {
        last_writer(&self.versions[..=self.base_index], path)
    }
}

fn last_writer(versions: &[(&'static str, Value)], path: &str) -> Option<&'static str> {
    let changes = |pair: &&[(_, Value)]| read(&pair[0].1, path) != read(&pair[1].1, path);
    versions.windows(2).rfind(changes).map(|pair| pair[1].0)
}
