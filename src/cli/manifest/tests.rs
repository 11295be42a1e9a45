//! The expected values are what `kubectl annotate --local -o json` 1.34 printed for the same input.

use serde_json::{Value, json};

use super::parse;

const HEAD: &str = "apiVersion: v1\nkind: Secret\n";

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let documents = parse("f", bytes.as_ref()).unwrap();
    documents
        .into_iter()
        .map(|document| document.object)
        .collect()
}

fn value(yaml: &str) -> Value {
    objects(format!("{HEAD}v: {yaml}\n"))[0]["v"].take()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    parse("f", bytes.as_ref())
        .err()
        .expect("a refusal")
        .to_string()
}

#[test]
fn booleans_and_nulls_are_those_of_yaml_1_1() {
    assert_eq!(
        value("[y, Yes, ON, n, NO, off, ~, NULL, 'yes']"),
        json!([true, true, true, false, false, false, null, null, "yes"])
    );
}

#[test]
fn numbers_are_those_of_go() {
    assert_eq!(
        value("[0644, 0o10, -0x1f, 0b11, 1_000, +1, 08, 09.5, 1e+06, 1.0, 1., -.5, -0.0]"),
        json!([420, 8, -31, 3, 1000, 1, 8, 9.5, 1_000_000, 1, 1, -0.5, 0])
    );
    assert_eq!(
        value("[9223372036854775807, -9223372036854775808, 9007199254740993]"),
        json!([i64::MAX, i64::MIN, 9_007_199_254_740_993_i64])
    );
    for text in [
        "1:30",
        "2001-01-01",
        "._5",
        "1e",
        "0x",
        "_1",
        "1e400",
        "-inf",
        "nan",
        "0x1p3",
        "++1",
        "1é",
    ] {
        assert_eq!(value(text), text);
    }
}

#[test]
fn tags_choose_the_type() {
    assert_eq!(
        value("[!!str 1, !!int '1', !!float 1, !!bool 'yes', !!binary aGk=, ! 1]"),
        json!(["1", 1, 1, true, "hi", "1"])
    );
}

#[test]
fn keys_become_strings() {
    assert_eq!(
        value("{1: a, yes: b, 1.5: c, 010: d, 12e345: e, 1e999: 2e999}"),
        json!({"1": "a", "true": "b", "1.5": "c", "8": "d", "12e345": "e", "1e999": "2e999"})
    );
}

#[test]
fn merge_keys_apply_and_a_repeated_key_has_its_last_value() {
    assert_eq!(
        value("[&m {a: 2, b: 2}, {<<: *m, a: 1}]")[1],
        json!({"a": 1, "b": 2})
    );
    assert_eq!(value("{a: 1, <<: {a: 2}}"), json!({"a": 2}));
    assert_eq!(
        value("{<<: [{a: 1}, {a: 2, b: 2}]}"),
        json!({"a": 1, "b": 2})
    );
    assert_eq!(
        value("{'<<': {a: 1}, b: 1, b: 2}"),
        json!({"<<": {"a": 1}, "b": 2})
    );
}

#[test]
fn line_ends_and_encodings_change_nothing() {
    let text = format!("{HEAD}v: |\n  é\n  😀\n");
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
        assert_eq!(objects(bytes)[0]["v"], "é\n😀\n");
    }
    for other in [&little[2..], &big[2..], b"a: caf\xe9"] {
        assert_eq!(
            refusal(other),
            "f: this is not UTF-8 text; save it as UTF-8"
        );
    }
}

#[test]
fn a_script_in_a_value_is_not_blamed_for_an_error_near_it() {
    let script = format!("{HEAD}v: |\n  run()\n  // end of file\n");
    assert_eq!(objects(&script)[0]["v"], "run()\n// end of file\n");
    let message = refusal(format!("{script}kind: Pod\n"));
    assert!(
        message.starts_with("f:6: `kind` is given twice"),
        "{message}"
    );
}

#[test]
fn a_scalar_keeps_its_meaning_behind_an_alias_or_in_quotes() {
    assert_eq!(value("{<<: {k: 12e345}}")["k"], "12e345");
    assert_eq!(
        value("[é, &a 010, *a, &b {k: '010', l: [12e345]}, *b]"),
        json!(["é", 8, 8, {"k": "010", "l": ["12e345"]}, {"k": "010", "l": ["12e345"]}])
    );
}

#[test]
fn a_block_stays_text_without_a_final_line_end() {
    assert_eq!(objects(format!("{HEAD}v: |-\n  1_0"))[0]["v"], "1_0");
}

#[test]
fn json_may_hold_what_yaml_may_not() {
    let object =
        json!({"apiVersion": "v1", "kind": "Pod", "k".repeat(2000): "\u{7f}\u{85}\u{99}\u{ffff}"});
    assert_eq!(objects(object.to_string()), [object]);
}

#[test]
fn a_bad_json_object_is_refused_after_good_ones() {
    let object = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"Pod\"\n}\n";
    assert_eq!(
        refusal(format!("{object}{object}{{}}")),
        "f: the object has no `apiVersion`"
    );
    let message = refusal(format!("{object}{object}{{\n\"a\" 1}}"));
    assert!(message.starts_with("f:10: invalid JSON"), "{message}");
}

#[test]
fn empty_documents_vanish_and_lists_give_their_items() {
    let text = "---\n# nothing\n---\napiVersion: v1\nkind: List\nitems:\n\
        - {apiVersion: v1, kind: Pod}\n\
        - {apiVersion: apps/v1, kind: DeploymentList, items: [{}]}\n\
        - {apiVersion: x/v1, kind: AllowList}\n---\n";
    let kinds: Vec<_> = objects(text)
        .iter()
        .map(|object| object["kind"].clone())
        .collect();
    assert_eq!(kinds, ["Pod", "Deployment", "AllowList"]);
}

#[test]
fn json_objects_may_follow_each_other() {
    let object = r#"{"apiVersion": "v1", "kind": "Pod", "v": [1.0, 1e3, 0.1, "\ud83d\ude00\/"]}"#;
    for separator in ["", "\n", "\n---\n"] {
        let read = objects(format!("{object}{separator}{object}"));
        assert_eq!(read.len(), 2);
        assert_eq!(read[1]["v"], json!([1, 1000, 0.1, "😀/"]));
    }
}

#[test]
fn a_refusal_names_line_and_cause_but_no_value() {
    for (tail, expected) in [
        ("v: @hunter2", "f:3: invalid YAML: unexpected character"),
        ("v: !!int hunter2", "f:3: invalid YAML"),
        ("v: *hunter2", "f:3: invalid YAML"),
        ("v: \"hunter2", "f:3: invalid YAML"),
        ("v: {{ hunter2 }}", "f:3: invalid YAML: a key must be"),
        ("// hunter2\nv: 1", "f:3: invalid YAML"),
        ("v:\u{a0}hunter2\nw: 1", "f:3: invalid YAML"),
        ("v: &a [*a]", "f:3: invalid YAML"),
        ("v: {<<: hunter2}", "f:3: invalid YAML"),
        ("v: a\0hunter2", "f:3: invalid YAML"),
        (HEAD, "f:4: `kind` is given twice"),
        ("---\nhunter2", "f:4: expected a Kubernetes object"),
        ("---\napiVersion: v1", "f:4: the object has no `kind`"),
    ] {
        let message = refusal(format!("{HEAD}{tail}"));
        assert!(message.starts_with(expected), "{tail}: {message}");
        assert!(
            !message.contains("hunter2") && !message.contains('@'),
            "{message}"
        );
    }
    assert!(refusal("{\n\"a\": 1\n\"b\": 2}").starts_with("f:3: invalid"));
}

#[test]
fn runaway_files_meet_a_limit() {
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    assert!(refusal(format!("v: {deep}")).contains("100 levels"));
    assert!(refusal(format!("{{\"v\": {deep}}}")).contains("100 levels"));
    assert!(refusal(format!("[{}0]", "0,".repeat(1_000_000))).contains("1000000 values"));

    let chain = |link: fn(usize) -> String| -> String {
        let links: String = (1..200)
            .map(|n| format!("a{n}: &a{n} {}\n", link(n - 1)))
            .collect();
        refusal(format!("a0: &a0 {{}}\n{links}"))
    };
    assert!(chain(|n| format!("[*a{n}]")).contains("100 levels"));
    assert!(chain(|n| format!("[*a{n}, *a{n}]")).contains("aliases expanded"));
    assert!(chain(|n| format!("{{<<: [*a{n}, *a{n}]}}")).contains("aliases expanded"));
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(200));
    assert!(refusal(wide).contains("aliases expanded"));
}
