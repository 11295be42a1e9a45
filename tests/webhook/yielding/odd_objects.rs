//! An expression that errors in an entry which fails closed refuses the write with 403.

use super::*;

#[test]
fn no_entry_makes_the_expression_error() {
    let scene = Scene::registered(yielding(&["/data/*"]));
    let bare = |fields: Value| json!([{"operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields}]);
    let parked = json!({"f:deconflict.dev/parked": {}, "f:data": {"f:else": {}}});

    for entries in [json!([{}]), bare(json!({"f:data": {}})), bare(parked)] {
        let object = scene.create(config_map(json!({"else": "1"})));
        scene.meanwhile(&object, json!({"metadata": {"managedFields": entries}}));
        for user in [&scene.other, &scene.other.user_agent("nameless")] {
            user.merge_patch(&object, &data(json!({"patched": "1"})))
                .ok();
        }
        scene
            .other
            .apply(&manifest(&object, data(json!({"applied": "1"}))))
            .ok();
    }
}

#[test]
fn an_object_with_hundreds_of_owners_stays_within_the_expression_s_budget() {
    let scene = Scene::registered(yielding(&["/data/*"]));
    let entry = |number: usize| json!({"manager": format!("m{number}"), "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:shared": {}}}});
    let object = install(&scene, config_map(json!({"key": "", "shared": "1"})));
    scene.meanwhile(&object, data(json!({"key": "theirs"})));
    let mut entries = wait_until_parked(&scene, &object, KEY)["metadata"]["managedFields"].take();
    entries.as_array_mut().unwrap().extend((0..500).map(entry));
    scene.meanwhile(&object, json!({"metadata": {"managedFields": entries}}));
    assert_eq!(scene.client.apply(&object).ok()["data"]["key"], "theirs");

    let patched = scene
        .other
        .manager("client")
        .merge_patch(&object, &data(json!({"key": "mine"})))
        .ok();

    assert_eq!(patched["data"]["key"], "mine");
}
