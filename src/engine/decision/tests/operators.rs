//! The rules that protect operators, each under every setting.
//!
//! A story gives its outcome under four settings: the default, `sameValue: Accept`, `recomputed:
//! [/status]`, and `recomputed` with the own path of `/status/phase` too.

use Reason::*;

use super::{
    edits::gadgets,
    server::{Version, Writer},
    *,
};
use crate::engine::decision::Between;

const MAIN: &str = "";
const STATUS: &str = "status";

/// Writes by named managers to one Gadget. Each is a merge patch.
#[derive(Clone)]
struct Story {
    /// The base, and then each later version.
    versions: Vec<Version>,
    /// What the registration lists.
    resources: &'static [&'static str],
    names_manager: bool,
    has_history: bool,
}

impl Story {
    /// The client reads after these writes.
    fn after(writes: &[(&'static str, Value)]) -> Self {
        let new = Self {
            versions: vec![Version::first()],
            resources: &["*"],
            names_manager: true,
            has_history: true,
        };
        let mut story = writes.iter().fold(new, |story, (manager, change)| {
            story.then(manager, change.clone())
        });
        story.versions.drain(..writes.len());
        story
    }

    fn new() -> Self {
        Self::after(&[])
    }

    fn then(mut self, manager: &'static str, change: Value) -> Self {
        let endpoint = if change.get("status").is_some() {
            STATUS
        } else {
            MAIN
        };
        let next = self.live().updated(
            writer(manager, endpoint),
            edited(&self.live().content, &change),
        );
        self.versions.push(next);
        self
    }

    fn listing(self, resources: &'static [&'static str]) -> Self {
        Self { resources, ..self }
    }

    fn nameless(self) -> Self {
        Self {
            names_manager: false,
            ..self
        }
    }

    fn live(&self) -> &Version {
        self.versions.last().unwrap()
    }

    fn put(&self, endpoint: &'static str, change: Value) -> [Reason; 4] {
        let base = &self.versions[0];
        let request = self.live().put(
            writer("client", endpoint),
            edited(&base.content, &change),
            base,
        );
        self.decide(endpoint, &request)
    }

    fn patch(&self, endpoint: &'static str, mut change: Value) -> [Reason; 4] {
        change["metadata"]["resourceVersion"] =
            self.versions[0].content["metadata"]["resourceVersion"].clone();
        let content = edited(&self.live().content, &change);
        self.decide(
            endpoint,
            &self.live().patched(writer("client", endpoint), content),
        )
    }

    fn decide(&self, endpoint: &str, request: &Version) -> [Reason; 4] {
        let write = Write {
            subresource: endpoint.into(),
            field_manager: self.names_manager.then(|| "client".into()),
            object: request.object(),
            live: Some(self.live().object()),
            ..Write::default()
        };
        let between = self.versions[1..self.versions.len() - 1]
            .iter()
            .map(|version| version.object().to_string().as_bytes().into());
        let facts = Facts {
            between: if self.has_history {
                Between::Versions(between.collect())
            } else {
                Between::Missing
            },
            ..Facts::assumed(Some(self.versions[0].object()))
        };
        let settings = [
            json!({}),
            json!({"sameValue": "Accept"}),
            json!({"recomputed": ["/status"]}),
            json!({"recomputed": ["/status", "/status/phase"]}),
        ];
        settings.map(|stale_writes| {
            let rule = json!({"apiGroups": ["example.com"], "resources": self.resources});
            let registration =
                registration(json!({"staleWrites": stale_writes, "resources": [rule]}));
            decide(&write, &gadgets(), &registration, &facts).reason
        })
    }
}

fn writer(manager: &'static str, subresource: &'static str) -> Writer {
    Writer {
        manager,
        subresource,
        second: 0,
    }
}

fn edited(object: &Value, change: &Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, change);
    object
}

fn status(fields: Value) -> Value {
    json!({"status": fields})
}

fn conditions(items: Value) -> Value {
    status(json!({"conditions": items}))
}

fn is(kind: &str) -> Value {
    json!({"type": kind, "status": "True"})
}

fn size(top: u8) -> Value {
    json!({"spec": {"top": top}})
}

/// Beside the one that every Gadget has.
fn finalizers(names: &[&str]) -> Value {
    json!({"metadata": {"finalizers": ([&["keep"], names].concat())}})
}

#[test]
fn a_status_that_does_not_know_of_the_client_s_own_change_keeps_its_409() {
    let completed = Story::new().then("client", conditions(json!([is("Completed")])));
    assert_eq!(
        completed.put(STATUS, conditions(json!([is("Failed")]))),
        [Blended; 4]
    );
    assert_eq!(
        completed.put(STATUS, status(json!({"total": 1}))),
        [Blended; 4]
    );

    let allocated = Story::new().then("client", status(json!({"entries": {"a": {"x": 2}}})));
    assert_eq!(
        allocated.put(STATUS, status(json!({"entries": {"b": {"x": 2}}}))),
        [Blended; 4]
    );

    let queued = Story::new().then("client", status(json!({"parts": [{"name": "a"}]})));
    assert_eq!(
        queued.put(STATUS, status(json!({"parts": [{"name": "b"}]}))),
        [Blended; 4]
    );
}

#[test]
fn a_status_as_it_was_read_never_passes_for_the_client_s_later_one() {
    let story = Story::after(&[("client", status(json!({"ready": 1})))])
        .then("client", status(json!({"ready": 0})));
    for story in [story.clone(), story.nameless()] {
        assert_eq!(
            story.put(STATUS, json!({})),
            [NoChange, Blended, Blended, Blended]
        );
    }
}

#[test]
fn another_manager_s_later_write_to_a_list_does_not_hide_the_client_s_condition() {
    let story = Story::new()
        .then("client", conditions(json!([is("Completed")])))
        .then("other", conditions(json!([is("Completed"), is("Audited")])));
    assert_eq!(
        story.put(STATUS, conditions(json!([is("Failed")]))),
        [Blended; 4]
    );
}

#[test]
fn another_manager_s_other_condition_merges_if_it_is_provably_that_manager_s() {
    let story = Story::new().then("other", conditions(json!([is("Audited")])));
    let ready = || conditions(json!([is("Ready")]));
    assert_eq!(story.put(STATUS, ready()), [Merged; 4]);
    assert_eq!(
        Story {
            has_history: false,
            ..story
        }
        .put(STATUS, ready()),
        [HistoryUnavailable; 4]
    );
}

#[test]
fn a_removal_is_another_manager_s_only_if_that_write_also_set_something() {
    let read = Story::after(&[("other", status(json!({"total": 1})))]);
    let mine = || status(json!({"ready": 1}));
    for manager in ["client", "other"] {
        let story = read.clone().then(manager, status(json!({"total": null})));
        assert_eq!(story.put(STATUS, mine()), [Blended; 4]);
    }
    let story = read.then("other", status(json!({"total": null, "nested": {"x": 1}})));
    assert_eq!(story.put(STATUS, mine()), [Merged; 4]);
}

#[test]
fn a_patch_that_may_only_carry_the_client_s_own_change_says_nothing_further() {
    let refused = [SameChange, Blended, Blended, Blended];
    let completed = Story::new().then("client", conditions(json!([is("Completed")])));
    for further in [
        json!({"phase": "Failed"}),
        json!({"total": 1}),
        json!({"conditions": [is("Completed"), is("Failed")]}),
    ] {
        assert_eq!(completed.patch(STATUS, status(further)), refused);
    }
    let address = |member: &str| status(json!({"entries": {member: {"x": 2}}}));
    assert_eq!(
        Story::new()
            .then("client", address("a"))
            .patch(STATUS, address("b")),
        refused
    );
    let done = Story::new().then("client", status(json!({"done": true})));
    assert_eq!(done.patch(STATUS, status(json!({"total": 1}))), refused);
}

#[test]
fn a_gauge_passes_beside_what_the_client_repeats() {
    let report = |ready: u8| status(json!({"ready": ready, "conditions": [is("Up")]}));
    let story = Story::new().then("client", report(1));
    assert_eq!(
        story.put(STATUS, report(2)),
        [BothChanged, BothChanged, Merged, Merged]
    );

    let story = Story::new().then("client", status(json!({"total": 3})));
    assert_eq!(
        story.put(STATUS, status(json!({"total": 3, "ready": 1}))),
        [SameChange, Merged, Merged, Merged]
    );
}

#[test]
fn a_status_with_no_endpoint_does_not_pass_as_it_was_read_either() {
    let story = Story::after(&[("client", status(json!({"ready": 1})))])
        .then("client", status(json!({"ready": 0})));
    let write = Write {
        field_manager: Some("client".into()),
        object: story.versions[0].object(),
        live: Some(story.live().object()),
        ..Write::default()
    };
    let whole = ResourceType {
        subresources: Vec::new(),
        ..gadgets()
    };
    let recomputing = registration(json!({"staleWrites": {"recomputed": ["/status"]}}));
    let facts = Facts::assumed(Some(story.versions[0].object()));

    assert_eq!(decide(&write, &whole, &recomputing, &facts).reason, Blended);
}

#[test]
fn a_patch_does_not_name_the_generation_that_another_manager_observed() {
    let after_observer = |manager| {
        let story = Story::after(&[(manager, status(json!({"observedGeneration": 1})))]);
        story
            .then("other", size(100))
            .patch(STATUS, status(json!({"ready": 1})))
    };
    assert_eq!(after_observer("other"), [SpecChanged; 4]);
    assert_eq!(after_observer("client"), [Merged; 4]);
}

#[test]
fn a_condition_is_indivisible() {
    let ready = |status: &str, beat: u8| {
        conditions(json!([{"type": "Ready", "status": status, "x": beat}]))
    };
    let read = Story::after(&[("other", ready("True", 1))]);
    let lost = || ready("Unknown", 1);

    assert_eq!(
        read.clone()
            .then("other", ready("True", 2))
            .put(STATUS, lost()),
        [ConditionChanged; 4]
    );
    assert_eq!(
        read.then("client", ready("True", 2)).put(STATUS, lost()),
        [ConditionChanged, ConditionChanged, Merged, Merged]
    );
}

#[test]
fn a_wide_path_covers_numbers_booleans_and_conditions() {
    let unready = json!({"type": "Ready", "status": "False"});
    for [first, second] in [
        [json!({"ready": 1}), json!({"ready": 2})],
        [json!({"paused": true}), json!({"paused": false})],
        [
            json!({"conditions": [unready]}),
            json!({"conditions": [is("Ready")]}),
        ],
        [
            json!({"parts": [{"name": "a", "x": 1}]}),
            json!({"parts": [{"name": "a", "x": 2}]}),
        ],
    ] {
        let story = Story::new().then("client", status(first.clone()));
        assert_eq!(
            story.put(STATUS, status(second)),
            [BothChanged, BothChanged, Merged, Merged]
        );
        assert_eq!(
            story.put(STATUS, status(first)),
            [SameChange, Merged, Merged, Merged]
        );
    }
}

#[test]
fn anything_else_in_a_status_is_replaced_only_under_its_own_path() {
    let story = Story::new().then("client", status(json!({"phase": "Running"})));
    assert_eq!(
        story.put(STATUS, status(json!({"phase": "Running"}))),
        [SameChange, Merged, NotAGauge, Merged]
    );
    assert_eq!(
        story.put(STATUS, status(json!({"phase": "Done"}))),
        [BothChanged, BothChanged, NotAGauge, Merged]
    );

    for claim in [
        json!({"startTime": "2026-01-01T00:00:00Z"}),
        json!({"ports": [30001]}),
        json!({"parts": [{"name": "a"}]}),
        json!({"parts": [{"name": "a", "x": 1, "id": "first"}]}),
    ] {
        let own = Story::new().then("client", status(claim.clone()));
        assert_eq!(
            own.put(STATUS, status(claim.clone())),
            [SameChange, Merged, NotAGauge, NotAGauge]
        );
        let rival = Story::new().then("other", status(claim.clone()));
        assert_eq!(
            rival.put(STATUS, status(claim)),
            [SameChange, Merged, SameChange, SameChange]
        );
    }
}

#[test]
fn an_item_that_both_writes_added_does_not_lose_a_condition() {
    let part = |kind| status(json!({"parts": [{"name": "a", "conditions": [is(kind)]}]}));
    let story = Story::new().then("client", part("Completed"));
    assert_eq!(
        story.put(STATUS, part("Failed")),
        [BothChanged, BothChanged, Blended, Blended]
    );
}

#[test]
fn a_client_that_writes_the_status_too_does_not_merge_over_either_half() {
    let own_status = ("client", status(json!({"total": 1})));
    let label = || json!({"spec": {"map": {"mine": 1}}});
    let with_status = edited(&label(), &status(json!({"total": 7})));
    for (change, reason) in [
        (status(json!({"ready": 1})), StatusChanged),
        (size(2), SpecChanged),
    ] {
        let story = Story::new().then("other", change.clone());
        assert_eq!(story.put(MAIN, label()), [Merged; 4]);
        assert_eq!(
            story
                .clone()
                .listing(&["gadgets", "*/status"])
                .put(MAIN, label()),
            [Merged; 4]
        );

        assert_eq!(story.put(MAIN, with_status.clone()), [reason; 4]);
        assert_eq!(
            story
                .listing(&["gadgets", "gadgets/status"])
                .put(MAIN, label()),
            [reason; 4]
        );
        let has_entry = Story::after(std::slice::from_ref(&own_status)).then("other", change);
        assert_eq!(has_entry.put(MAIN, label()), [reason; 4]);
    }
    assert_eq!(
        Story::after(&[own_status])
            .then("client", size(2))
            .put(MAIN, label()),
        [Merged; 4]
    );
}

#[test]
fn a_blank_status_or_one_that_a_patch_carries_makes_no_controller() {
    let story = Story::after(&[("other", status(json!({"ready": 1, "total": 1})))])
        .then("other", status(json!({"ready": 2, "nested": {"x": 1}})));
    for carried in [
        Value::Null,
        json!({"ready": 0, "total": null, "nested": {}}),
        json!({"total": null}),
        json!({"ready": null, "total": null, "observedGeneration": -1}),
    ] {
        assert_eq!(
            story.put(MAIN, json!({"spec": {"top": 2}, "status": carried})),
            [Merged; 4]
        );
    }
    for exported in [json!({}), json!({"ready": 1, "total": 1})] {
        assert_eq!(
            story.patch(MAIN, edited(&size(2), &status(exported))),
            [Merged; 4]
        );
    }
}

#[test]
fn a_client_with_no_name_is_taken_for_the_owner_of_the_finalizer_that_it_removes() {
    let after_status_by = |manager| {
        let story = Story::after(&[("client", finalizers(&["mine"]))])
            .then(manager, status(json!({"ready": 1})));
        story.nameless().put(MAIN, finalizers(&[]))
    };
    assert_eq!(after_status_by("kubelet"), [Merged; 4]);
    assert_eq!(after_status_by("client"), [StatusChanged; 4]);
}

#[test]
fn a_status_passes_a_new_spec_only_if_it_says_which_one_it_read() {
    let story = Story::new().then("other", size(100));
    let observing =
        |generation: u8| edited(&is("Ready"), &json!({"observedGeneration": generation}));
    assert_eq!(
        story.put(STATUS, status(json!({}))),
        [NoReceipt, Merged, Merged, Merged]
    );
    for (fields, reason) in [
        (json!({"ready": 1}), SpecChanged),
        (json!({"ready": 1, "observedGeneration": 1}), Merged),
        (json!({"ready": 1, "observedGeneration": 2}), SpecChanged),
        (json!({"conditions": [observing(1)]}), Merged),
        (json!({"conditions": [observing(0)]}), SpecChanged),
        (
            json!({"conditions": [observing(1), is("Admitted")]}),
            SpecChanged,
        ),
        (
            json!({"conditions": [observing(1)], "ready": 1}),
            SpecChanged,
        ),
    ] {
        assert_eq!(
            story.put(STATUS, status(fields.clone())),
            [reason; 4],
            "{fields}"
        );
    }
}

#[test]
fn a_status_is_not_stored_under_another_manager_s_newer_generation() {
    let observed = |generation: u8| status(json!({"observedGeneration": generation}));
    let story = Story::after(&[("other", observed(1))])
        .then("other", size(100))
        .then("other", observed(2));
    assert_eq!(
        story.put(STATUS, status(json!({"ready": 1}))),
        [SpecChanged, SpecChanged, OlderGeneration, OlderGeneration]
    );
}

#[test]
fn a_status_passes_another_s_finalizer_only_if_the_client_keeps_none() {
    let ready = || status(json!({"ready": 1}));
    let story = Story::new().then("other", finalizers(&["theirs"]));
    assert_eq!(story.put(STATUS, ready()), [Merged; 4]);
    assert_eq!(story.patch(STATUS, ready()), [Merged; 4]);
    assert_eq!(
        story.put(STATUS, edited(&ready(), &finalizers(&["mine"]))),
        [FinalizersChanged; 4]
    );

    let owning = Story::after(&[("client", finalizers(&["mine"]))]);
    assert_eq!(
        owning
            .clone()
            .then("other", finalizers(&[]))
            .put(STATUS, ready()),
        [FinalizersChanged; 4]
    );
    assert_eq!(
        owning
            .then("other", finalizers(&["mine", "theirs"]))
            .put(STATUS, ready()),
        [FinalizersChanged; 4]
    );
    assert_eq!(
        Story::new()
            .then("client", finalizers(&["mine"]))
            .put(STATUS, ready()),
        [Merged; 4]
    );
}
