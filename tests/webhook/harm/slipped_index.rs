//! A request that may be a JSON patch whose index slipped keeps its 409.

use super::*;

const MINE: &str = "example.com/mine";
const THEIRS: &str = "example.com/theirs";

/// A JSON patch with the version that was read, which also makes a change that would merge.
fn with_a_label(read: &Value, operation: Value) -> Write {
    let mut write = json_patch(read, operation);
    let label = json!({"op": "add", "path": "/metadata/labels", "value": {"done": "yes"}});
    write.body.as_array_mut().unwrap().push(label);
    write
}

fn remove(path: &str) -> Value {
    json!({"op": "remove", "path": path})
}

#[test]
fn removing_a_finalizer_by_index_after_another_was_put_in_front() {
    for scene in every_setting() {
        for object in [config_map(json!({})), widget(json!({}))] {
            let read = scene.create(edited(&object, finalizers(&[MINE])));
            scene.meanwhile(&read, finalizers(&[THEIRS, MINE]));

            let write = with_a_label(&read, remove("/metadata/finalizers/0"));

            scene.conflicts(&write, &["IndexSlipped", "/metadata/finalizers"]);
        }
    }
}

#[test]
fn removing_an_item_of_any_kind_of_list_after_another_was_put_in_front() {
    let lists = [
        ("tags", json!("mine"), json!("theirs")),
        ("args", json!("mine"), json!("theirs")),
        ("parts", json!({"name": "mine"}), json!({"name": "theirs"})),
    ];
    for scene in every_setting() {
        for (field, mine, theirs) in &lists {
            let read = scene.create(widget(json!({*field: [mine]})));
            scene.meanwhile(&read, spec(json!({*field: [theirs, mine]})));

            let write = with_a_label(&read, remove(&format!("/spec/{field}/0")));

            scene.conflicts(&write, &["IndexSlipped", &format!("/spec/{field}")]);
        }
    }
}

#[test]
fn editing_an_item_by_index_after_the_list_was_reordered() {
    let [a, b] = ["a", "b"].map(|name| json!({"name": name, "value": "0"}));
    for scene in every_setting().filter(|scene| scene.accepts_same_values()) {
        let read = scene.create(widget(json!({"parts": [a, b]})));
        scene.meanwhile(&read, spec(json!({"parts": [b, a]})));

        let edit = json!({"op": "replace", "path": "/spec/parts/0/value", "value": "for a"});

        scene.conflicts(&json_patch(&read, edit), &["IndexSlipped", "/spec/parts"]);
    }
}

#[test]
fn an_item_that_was_appended_moves_no_index() {
    for scene in every_setting() {
        let read = scene.create(edited(&config_map(json!({})), finalizers(&[MINE])));
        scene.meanwhile(&read, finalizers(&[MINE, THEIRS]));

        let stored = scene.merges(&with_a_label(&read, remove("/metadata/finalizers/0")));

        assert_eq!(stored["metadata"]["finalizers"], json!([THEIRS]));
    }
}

#[test]
fn a_put_that_shows_an_old_value_or_generation_is_no_json_patch() {
    let cases = [
        (config_map(json!({"a": "1"})), data(json!({"a": "2"}))),
        (widget(json!({"size": 1})), spec(json!({"size": 2}))),
    ];
    for scene in merging() {
        for (object, change) in &cases {
            let read = scene.create(edited(object, finalizers(&[MINE])));
            scene.meanwhile(&read, edited(change, finalizers(&[THEIRS, MINE])));

            let stored = scene.merges(&put(&read, labels(json!({"done": "yes"}))));

            assert_eq!(stored["metadata"]["finalizers"], json!([THEIRS, MINE]));
        }
    }
}

#[test]
fn an_apply_has_no_index() {
    for scene in every_setting() {
        let read = scene.create(edited(&config_map(json!({})), finalizers(&[MINE])));
        scene.meanwhile(&read, finalizers(&[THEIRS, MINE]));

        let stored = scene.merges(&apply(&read, labels(json!({"done": "yes"}))));

        assert_eq!(stored["metadata"]["finalizers"], json!([THEIRS, MINE]));
    }
}

#[test]
fn adding_an_item_and_removing_one_by_an_index_that_has_become_free() {
    const NEW: &str = "example.com/new";
    for scene in every_setting() {
        for object in [config_map(json!({"a": "1"})), widget(json!({}))] {
            let read = scene.create(edited(&object, finalizers(&[THEIRS, MINE])));
            scene.meanwhile(&read, finalizers(&[THEIRS]));
            let add = json!({"op": "add", "path": "/metadata/finalizers/-", "value": NEW});

            for mut write in [json_patch(&read, add.clone()), with_a_label(&read, add)] {
                let operations = write.body.as_array_mut().unwrap();
                operations.push(remove("/metadata/finalizers/1"));
                scene.conflicts(&write, &["IndexSlipped", "/metadata/finalizers"]);
            }

            // The finalizer that has gone shows that this request was built on the base.
            scene.merges(&put(&read, finalizers(&[THEIRS, MINE, NEW])));
        }
    }
}
