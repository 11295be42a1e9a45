//! `suggest` on logs as clouds and log stores export them. The answers in them are the real API server's; what
//! surrounds those follows the providers' documentation.

use serde_json::{Value, json};

use crate::diagnosis::run::{Run, assert_contains, cluster, input, run};
use support::{
    client::{collection_path, object_path, plural},
    write::{labels, spec},
    *,
};

const USER: &str = "system:serviceaccount:exports:operator";

/// The audit event of a write to `object` that got `reply`.
pub fn event(user: &str, verb: &str, manager: &str, object: &Value, reply: &Reply) -> Value {
    let group = object["apiVersion"]
        .as_str()
        .unwrap()
        .split_once('/')
        .map(|(group, _)| group);
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Metadata", "stage": "ResponseComplete",
        "requestURI": format!("{}?fieldManager={manager}", object_path(object)),
        "verb": verb, "user": {"username": user}, "userAgent": "operator/v1",
        "objectRef": {
            "apiGroup": group.unwrap_or_default(), "resource": plural(object["kind"].as_str().unwrap()),
            "namespace": object["metadata"]["namespace"], "name": object["metadata"]["name"],
        },
        "responseStatus": reply.body,
    })
}

/// A stale write, an apply refused by one owner, and an apply refused by two owners and a scaler.
fn conflicts() -> Vec<Value> {
    cluster().namespace("exports");
    let by = |manager| cluster().admin.manager(manager);
    let map = |value| named("exports", "settings", config_map(json!({"a": value})));
    by("old").create(&map("1")).ok();

    let web = by("old")
        .create(&named(
            "exports",
            "web",
            edited(&deployment(), labels(json!({"a": "1"}))),
        ))
        .ok();
    by("older")
        .merge_patch(&web, &labels(json!({"b": "1"})))
        .ok();
    by("scaler")
        .scale()
        .merge_patch(&web, &spec(json!({"replicas": 7})))
        .ok();
    let changes = json!({"metadata": {"labels": {"a": "2", "b": "2"}}, "spec": {"replicas": 2}});

    let worker = by("new").create(&named("exports", "worker", pod())).ok();
    by("other")
        .merge_patch(&worker, &labels(json!({"a": "1"})))
        .ok();
    vec![
        event(USER, "update", "new", &worker, &by("new").put(&worker)),
        event(USER, "patch", "new", &map("2"), &by("new").apply(&map("2"))),
        event(
            USER,
            "patch",
            "new",
            &web,
            &by("new").apply(&manifest(&web, changes)),
        ),
    ]
}

fn gke_entry(event: &Value) -> Value {
    let text = |pointer| event.pointer(pointer).unwrap().as_str().unwrap();
    let group = Some(text("/objectRef/apiGroup"))
        .filter(|group| !group.is_empty())
        .unwrap_or("core");
    let (resource, name) = (text("/objectRef/resource"), text("/objectRef/name"));
    json!({
        "labels": {"authorization.k8s.io/decision": "allow"},
        "protoPayload": {
            "@type": "type.googleapis.com/google.cloud.audit.AuditLog",
            "authenticationInfo": {"principalEmail": USER},
            "methodName": format!("io.k8s.{group}.v1.{resource}.{}", text("/verb")),
            "requestMetadata": {"callerSuppliedUserAgent": text("/userAgent")},
            "resourceName": format!("{group}/v1/namespaces/exports/{resource}/{name}"),
            "serviceName": "k8s.io",
            "status": {"code": 10, "message": text("/responseStatus/message")},
        },
        "resource": {"type": "k8s_cluster", "labels": {"cluster_name": "prod"}},
    })
}

fn aks_row(event: &Value, column: fn(&Value) -> Value) -> Value {
    json!({
        "Annotations": column(&Value::Null), "ObjectRef": column(&event["objectRef"]),
        "RequestUri": event["requestURI"], "ResponseStatus": column(&event["responseStatus"]),
        "TableName": "PrimaryResult", "User": column(&event["user"]), "UserAgent": event["userAgent"], "Verb": event["verb"],
    })
}

fn as_azure_cli_prints(value: &Value) -> Value {
    if value.is_null() {
        "None".into()
    } else {
        value.to_string().into()
    }
}

fn csv(rows: &Value) -> String {
    let quoted = |cell: &Value| format!("\"{}\"", cell.as_str().unwrap().replace('"', "\"\""));
    let rows = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row.as_object().unwrap());
    let header = Vec::from_iter(rows.clone().next().unwrap().keys().cloned()).join(",");
    let lines = rows.map(|row| Vec::from_iter(row.values().map(quoted)).join(","));
    format!(
        "\u{feff}{header}\r\n{}\r\n",
        Vec::from_iter(lines).join("\r\n")
    )
}

fn suggest(contents: &str, arguments: &[&str]) -> Run {
    let sandbox = Sandbox::new();
    let log = sandbox.write("log", contents);
    run(deconflict(&sandbox)
        .arg("suggest")
        .args(arguments)
        .arg("--audit-log")
        .arg(log))
}

#[test]
fn every_export_gives_what_the_plain_log_gives() {
    let events = conflicts();
    let each = |wrap: &dyn Fn(&Value) -> Value| Value::from_iter(events.iter().map(wrap));
    // The 409s alone do not show whether an owner is an old name.
    let unsure = suggest(&json!(events).to_string(), &[]).exits(2);
    assert_contains(&unsure.stderr, &["Still to know: whose value should win"]);
    let plain = suggest(&json!(events).to_string(), &["--keep=live"]).exits(0);
    let yields = |index: usize| plain.objects()[index]["spec"]["ownership"]["yield"].take();
    assert_eq!(yields(1), json!(["/data/a"]));
    assert_eq!(
        yields(2),
        json!(["/metadata/labels/a", "/metadata/labels/b", "/spec/replicas"])
    );

    let cell = |field, value: String| json!({"field": field, "value": value});
    let stored = each(
        &|event| json!({"category": "kube-audit-admin", "properties": {"log": event.to_string(), "stream": "stdout"}}),
    );
    let diagnostics = each(&|event| json!({"Category": "kube-audit", "log_s": event.to_string()}));
    let table = each(&|event| aks_row(event, as_azure_cli_prints));
    let logcli = each(
        &|event| json!({"labels": {"verb": "patch"}, "line": event.to_string(), "timestamp": "2026-01-01T00:00:00Z"}),
    );
    let stream = json!({"stream": {"verb": "patch", "user": "x"}, "values": each(&|event| json!(["1767225600000000000", event.to_string()]))});
    let hits = |source: &dyn Fn(&Value) -> Value| {
        each(&|event| json!({"_id": "a", "_source": source(event), "sort": [1]}))
    };
    let answer = |hits: Value| json!({"_shards": {"total": 9}, "hits": {"total": {"value": 3, "relation": "eq"}, "hits": hits}});
    let documents = [
        json!({"status": "success", "data": {"resultType": "streams", "result": [stream], "stats": {}}}),
        answer(hits(&Value::clone)),
        answer(hits(
            &|event| json!({"log": {"offset": 1}, "message": event.to_string(), "kubernetes": {"annotations": {"a": {"b": "c"}}}}),
        )),
        answer(hits(
            &|event| json!({"kubernetes": {"audit": event}, "message": event.to_string(), "host": {"ip": ["::1"]}}),
        )),
        hits(&|event| edited(event, json!({"message": event.to_string()}))),
        hits(&|event| json!({"json": event})),
        json!({"events": each(&|event| json!({"timestamp": 1, "message": event.to_string()})), "searchedLogStreams": []}),
        each(&|event| event.to_string().into()),
        each(&|event| json!({"@timestamp": "2026-01-01 00:00:00.000", "@message": event})),
        json!({"results": each(&|event| json!([cell("@message", event.to_string()), cell("@ptr", "Cm".into())])), "status": "Complete"}),
        each(&|event| aks_row(event, Value::clone)),
        json!({"records": stored}),
        diagnostics.clone(),
        table.clone(),
        each(&gke_entry),
    ];
    let lines = |items: &Value| {
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| format!("{item}\n"))
            .collect()
    };
    let mut exports = vec![
        lines(&stored),
        lines(&logcli),
        lines(&hits(&Value::clone)),
        String::from_iter(
            events
                .iter()
                .map(|event| format!("2026-01-01T00:00:00Z {{job=\"audit\"}} {event}\n")),
        ),
        lines(&each(&gke_entry)),
        csv(&diagnostics),
        csv(&table),
        csv(&each(
            &|event| json!({"@timestamp": "2026-01-01", "@message": event.to_string()}),
        )),
    ];
    exports.extend(
        documents
            .iter()
            .flat_map(|json| [format!("{json}"), format!("{json:#}")]),
    );
    for export in exports {
        assert_eq!(
            suggest(&export, &["--field-manager", "new", "--keep=live"])
                .exits(0)
                .stdout,
            plain.stdout,
            "{export}"
        );
    }

    let nameless = suggest(&each(&gke_entry).to_string(), &["--keep=live"]).exits(0);
    assert_contains(
        &nameless.stdout,
        &["manager: REPLACE-ME", "--field-manager"],
    );
}

#[test]
fn what_could_not_be_read_is_no_all_clear() {
    const GET: &str = r#"{"verb":"get","objectRef":{"namespace":"shop"}}"#;
    suggest(
        "2026-01-01T00:00:00Z AUDIT: id=\"1\" response=\"409\"\n",
        &[],
    )
    .refuses(&["log:1", "no audit event", "JSON"]);
    suggest(" \n", &[]).refuses(&["empty"]);
    suggest(GET, &["-n", "nosuch"]).refuses(&["no event in the namespace nosuch"]);
    suggest(r#"{"verb":"update","responseStatus.code":"409"}"#, &[]).refuses(&["responseStatus"]);
    suggest(&format!("{GET}\n{{\"verb\n{GET}\n"), &[]).refuses(&["incomplete", "log:2"]);
    suggest(&format!("{{\"events\":[{GET},{{\"verb"), &[]).refuses(&["incomplete", "log:1"]);
    suggest(
        &format!(r#"{{"events":[{GET},{{"message":"{{\"ve"}}]}}"#),
        &[],
    )
    .refuses(&["incomplete", "1 record"]);
    suggest(&format!(r#"{{"events":[{GET}],"NextToken":"a"}}"#), &[])
        .refuses(&["incomplete", "part of an export"]);
    for total in ["2", r#"{"value":2}"#] {
        suggest(
            &format!(r#"{{"hits":{{"total":{total},"hits":[{{"_source":{GET}}}]}}}}"#),
            &[],
        )
        .refuses(&["incomplete", "part of an export"]);
    }
    let unknown = json!({"payload": {"auditID": "a", "verb": "update", "responseStatus": {"message": "Operation cannot be fulfilled on pods \"a\": the object has been modified"}}});
    for text in [format!("{unknown}"), format!("{unknown:#}")] {
        suggest(&text, &[]).refuses(&["log:1", "has audit events", "wrapped"]);
    }

    suggest(GET, &["-n", "shop"]).exits(0);
    assert_contains(
        &suggest("[]", &[]).exits(0).stderr,
        &["warning:", "no events"],
    );
    let headed = suggest(&format!("==> audit.log <==\n{GET}\n"), &[]).exits(0);
    assert_contains(&headed.stderr, &["warning:", "log:1", "no JSON"]);
    suggest("starting\nready\n", &[]).refuses(&["log:1", "no audit event"]);
    let live = suggest(&format!("{GET}\n{{\"verb"), &[]).exits(0);
    assert_contains(&live.stderr, &["warning:", "log:2", "unfinished"]);
}

#[test]
fn a_clients_own_log_is_sent_to_the_reader_of_errors() {
    let name = "it's $(echo x) `y`";
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"});
    cluster().namespace("own-log");
    let read = cluster().admin.create(&named("own-log", name, role)).ok();
    let path = format!("{}/{}", collection_path(&read), http::encode(name));
    let put = |value| {
        let body = edited(&read, labels(json!({"a": value}))).to_string();
        cluster()
            .admin
            .request("PUT", &path, "application/json", body.as_bytes())
    };
    put("1").ok();
    let line = json!({"level": "error", "namespace": "own-log", "error": put("2").message()});

    let log = format!("starting\n{line}\n");

    suggest(&log, &[]).refuses(&["log:2", "a client's own log", "--error"]);

    let mut command = cluster().deconflict();
    command.args(["suggest", "--as=operator", "--error", "-"]);
    let found = run(command.stdin(input(&cluster().sandbox, log))).exits(0);
    let spec = &found.objects().pop().unwrap()["spec"];
    assert_eq!(spec["resources"][0]["resourceNames"], json!([name]));
    assert_contains(&found.stderr, &["kubectl label namespace own-log "]);
}
