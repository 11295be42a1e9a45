//! Stories of writes by named managers, then the object and its owners. That the real API server
//! agrees with the model is tested under `tests/`.

use super::*;
use crate::engine::{decision::tests::widgets, path::Element};

/// A Widget, as the writes so far have left it.
#[derive(Default)]
struct Story(Option<Value>);

impl Story {
    /// Stores the write, unless it conflicts. Returns the conflicts, as `path manager`.
    fn write(&mut self, verb: &str, manager: &str, spec: Value) -> Vec<String> {
        let object = json!({
            "apiVersion": "example.com/v1", "kind": "Widget",
            "metadata": {"namespace": "shop", "name": "w"}, "spec": spec,
        });
        let question = json!({
            "verb": if verb == "force" { "apply" } else { verb }, "force": verb == "force",
            "user": "user", "fieldManager": manager, "object": object,
        });
        let question = serde_json::from_value(question).unwrap();
        let IncomingWrite {
            write, conflicts, ..
        } = IncomingWrite::of(&question, &widgets(), self.0.as_ref()).unwrap();
        if conflicts.is_empty() {
            self.0 = Some(write.object);
        }
        let describe = |found: FieldConflict| format!("{} {}", found.path, found.manager.unwrap());
        conflicts.into_iter().map(describe).collect()
    }

    fn spec(&self) -> &Value {
        &self.0.as_ref().unwrap()["spec"]
    }

    fn owners_of(&self, path: &[&str]) -> Vec<&str> {
        let path: Vec<_> = ["spec"]
            .iter()
            .chain(path)
            .map(|name| Element::field(name))
            .collect();
        let owners = entries(self.0.as_ref().unwrap())
            .filter(|entry| entry.fields().unwrap().reaches(&path));
        owners.map(|entry| entry.manager()).collect()
    }
}

#[test]
fn an_update_takes_what_it_changes_and_nothing_else() {
    let mut story = Story::default();
    story.write(
        "update",
        "first",
        json!({"map": {"a": "1", "b": "1", "c": "1"}}),
    );
    story.write("update", "second", json!({"map": {"a": "1", "b": "2"}}));
    assert_eq!(story.owners_of(&["map", "a"]), ["first"]);
    assert_eq!(story.owners_of(&["map", "b"]), ["second"]);
    assert_eq!(story.owners_of(&["map", "c"]), [""; 0]);
}

#[test]
fn an_apply_shares_an_equal_value_and_needs_force_for_another() {
    let mut story = Story::default();
    story.write("apply", "first", json!({"map": {"a": "1"}}));
    story.write("apply", "second", json!({"map": {"a": "1"}}));
    assert_eq!(story.owners_of(&["map", "a"]), ["first", "second"]);

    let other = json!({"map": {"a": "2"}});
    assert_eq!(
        story.write("apply", "second", other.clone()),
        ["/spec/map/a first"]
    );
    story.write("force", "second", other.clone());
    assert_eq!(
        (story.spec(), story.owners_of(&["map", "a"])),
        (&other, vec!["second"])
    );
}

#[test]
fn an_apply_conflicts_with_its_own_managers_update() {
    let mut story = Story::default();
    story.write("update", "tool", json!({"plain": ["a"]}));
    assert_eq!(
        story.write("apply", "tool", json!({"plain": ["b"]})),
        ["/spec/plain tool"]
    );
}

#[test]
fn an_apply_prunes_what_it_dropped_unless_another_manager_owns_it() {
    let mut story = Story::default();
    story.write(
        "apply",
        "first",
        json!({"set": ["kept", "dropped", "shared"]}),
    );
    story.write("apply", "second", json!({"set": ["shared"]}));
    story.write("apply", "first", json!({"set": ["kept"]}));
    assert_eq!(*story.spec(), json!({"set": ["kept", "shared"]}));
}

#[test]
fn an_apply_merges_keyed_items_and_replaces_atomic_values() {
    let mut story = Story::default();
    story.write(
        "apply",
        "first",
        json!({"items": [{"name": "a", "x": 1}], "atom": {"a": "1"}}),
    );
    story.write(
        "force",
        "second",
        json!({"items": [{"name": "a", "y": 2}, {"name": "b"}], "atom": {"b": "2"}}),
    );
    let expected =
        json!({"items": [{"name": "a", "x": 1, "y": 2}, {"name": "b"}], "atom": {"b": "2"}});
    assert_eq!(*story.spec(), expected);
}

#[test]
fn the_first_apply_to_an_object_without_entries_conflicts_with_an_invented_manager() {
    let mut story = Story::default();
    story.write("update", "first", json!({"map": {"a": "1"}}));
    set_entries(story.0.as_mut().unwrap(), Vec::new());
    assert_eq!(
        story.write("apply", "second", json!({"map": {"a": "2"}})),
        ["/spec/map/a before-first-apply"]
    );
}
