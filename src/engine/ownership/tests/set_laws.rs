//! Field sets against a model: a plain set of paths.

use std::collections::BTreeSet;

use proptest::{
    collection::{btree_set, vec},
    prelude::*,
    sample::select,
};
use serde_json::json;

use crate::engine::{
    decision::tests::properties::seeded,
    ownership::{FieldSet, FieldsError},
    path::Element,
};

type Paths = BTreeSet<Vec<&'static str>>;

const ELEMENTS: [&str; 7] = [
    "f:a",
    "f:b:.",
    r#"k:{"port":80,"protocol":"T\"CP"}"#,
    r#"k:{"on":true}"#,
    r#"v:"é""#,
    "v:1.5",
    "i:0",
];

fn paths() -> impl Strategy<Value = Paths> {
    btree_set(vec(select(&ELEMENTS[..]), 1..4), 0..12)
}

fn set<'a>(paths: impl IntoIterator<Item = &'a Vec<&'static str>>) -> FieldSet {
    let mut set = FieldSet::default();
    for path in paths {
        set.union_with(path.iter().rfold(FieldSet::leaf(), |child, element| {
            let mut parent = FieldSet::default();
            parent.add(Element::parse(element).unwrap(), child);
            parent
        }));
    }
    set
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn fields_v1_round_trips(a in paths()) {
        prop_assert_eq!(FieldSet::parse(&set(&a).to_fields_v1()), Ok(set(&a)));
    }

    #[test]
    fn union_intersection_and_subset_agree_with_the_model(a in paths(), b in paths()) {
        let mut union = set(&a);
        union.union_with(set(&b));
        prop_assert_eq!(&union, &set(a.union(&b)));
        prop_assert_eq!(set(&a).intersection(&set(&b)), set(a.intersection(&b)));
        prop_assert_eq!(set(&a).is_subset(&set(&b)), a.is_subset(&b));
        prop_assert!(set(&a).is_subset(&union));
    }

    #[test]
    fn taking_a_region_splits_a_set_in_two(a in paths(), region in paths()) {
        let is_leaf = |path: &Vec<_>| !region.iter().any(|other| other != path && other.starts_with(path));
        let covers = |path: &&Vec<_>| region.iter().any(|r| r == *path || (is_leaf(r) && path.starts_with(r)));
        let (inside, outside): (Vec<_>, Vec<_>) = a.iter().partition(covers);
        let mut rest = set(&a);
        let taken = rest.split_off(&set(&region));
        prop_assert_eq!(FieldSet::parse_within(&set(&a).to_fields_v1(), &set(&region)), Ok(taken.clone()));
        prop_assert_eq!((taken, rest), (set(inside), set(outside)));
    }
}

#[test]
fn keys_are_written_in_the_api_servers_order() {
    let parsed = FieldSet::parse(
        &json!({"v:1": {}, r#"k:{"z":"","p":443}"#: {}, r#"k:{"p":80,"z":""}"#: {}, "f:a": {}}),
    );
    let expected =
        r#"{"f:a":{},"k:{\"p\":80,\"z\":\"\"}":{},"k:{\"p\":443,\"z\":\"\"}":{},"v:1":{}}"#;
    assert_eq!(parsed.unwrap().to_fields_v1().to_string(), expected);
}

#[test]
fn malformed_fields_are_refused() {
    assert_eq!(
        FieldSet::parse(&json!({"f:a": []})),
        Err(FieldsError::NotAnObject)
    );
    for key in ["a", "x:a", "k:[]", "v:{", "i:-1"] {
        assert_eq!(
            FieldSet::parse(&json!({key: {}})),
            Err(FieldsError::UnknownKey),
            "{key}"
        );
    }
}
