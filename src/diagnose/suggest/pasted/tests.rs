use super::{Output, ReadError, read};
use crate::diagnose::advice::{Tool, fields};

/// As Helm 4 and OpenTofu print them, with shorter names.
const HELM: &str = r#"level=WARN msg="upgrade failed" name=web error="conflict occurred while applying object shop/tls /v1, Kind=Secret: Apply failed with 2 conflicts: conflicts with \"operator\" using v1:\n- .data.tls.crt\n- .data.tls.key && conflict occurred while applying object shop/web apps/v1, Kind=Deployment: Apply failed with 1 conflict: conflict with \"scaler\" with subresource \"scale\" using apps/v1: .spec.replicas"
Error: UPGRADE FAILED: conflict occurred while applying object shop/tls /v1, Kind=Secret: Apply failed with 2 conflicts: conflicts with "operator" using v1:
- .data.tls.crt
- .data.tls.key && conflict occurred while applying object shop/web apps/v1, Kind=Deployment: Apply failed with 1 conflict: conflict with "scaler" with subresource "scale" using apps/v1: .spec.replicas
"#;
const TOFU: &str = r#"╷
│ Error: There was a field manager conflict when trying to apply the manifest for "shop/settings"
│ 
│   with kubernetes_manifest.settings,
│ 
│ The API returned the following conflict: "Apply failed with 2 conflicts:
│ conflicts with \"my
│ operator\" using v1:\n-
│ .data.a.b\n- .data.c"
╵
╷
│ Error: Field manager conflict
│ 
│   with kubernetes_config_map_v1_data.auth,
│ 
│ Another client is managing a field Terraform tried to update. Set "force"
│ to true to override: Apply failed with 1 conflict: conflict with
│ "vpcLambda" using v1: .data.mapRoles
╵
"#;
const SCALED: &str = r#"Apply failed with 1 conflict: conflict with "scaler" with subresource "scale" using apps/v1: .spec.replicas"#;
const STALE: &str = r#"Operation cannot be fulfilled on deployments.apps "web": the object has been modified; please apply your changes"#;

fn output(text: &str) -> Output {
    read(text.as_bytes()).unwrap()
}

fn summary(text: &str) -> Vec<String> {
    let found = output(text);
    assert_eq!(found.broken, 0, "{text}");
    let describe = |failure: super::Failure| {
        let rivals = failure.rivals.iter();
        let rivals =
            rivals.map(|it| format!(", {} {}", it.manager, fields::listed(it.paths().iter())));
        let manager = failure.manager.as_deref().unwrap_or("?");
        format!(
            "{} as {manager}{}",
            failure.object,
            String::from_iter(rivals)
        )
    };
    found.failures.into_iter().map(describe).collect()
}

#[test]
fn a_list_of_lines_reads_as_the_lines_do() {
    for text in [HELM, TOFU] {
        let lines = text.lines().map(|line| serde_json::json!(line).to_string());
        let list = format!("[{}]", Vec::from_iter(lines).join(", "));
        assert_eq!(summary(&list), summary(text));
    }
}

#[test]
fn each_tool_leads_to_its_objects_and_its_manager() {
    assert_eq!(
        summary(HELM),
        [
            "Secret shop/tls as helm, operator /data/tls.crt, /data/tls.key",
            "Deployment shop/web as helm, scaler /spec/replicas",
        ]
    );
    assert_eq!(
        summary(TOFU),
        [
            "object shop/settings as Terraform, my operator /data/a.b, /data/c",
            "ConfigMap as Terraform, vpcLambda /data/mapRoles",
        ]
    );
    let helm = "conflict occurred while applying object shop/web apps/v1, Kind=Deployment";
    let pulumi = "Server-Side Apply field conflict detected.\nThe resource managed by field manager \"pulumi-kubernetes-0a1b2c3d\" had an apply conflict";
    for (text, expected) in [
        (
            format!("error: {SCALED}\nPlease review the fields above"),
            "object as kubectl",
        ),
        (format!("ApiError: {SCALED}"), "object as ?"),
        (
            format!(
                "Helm upgrade failed for release shop/web with chart web@1.0.0: {helm}: {SCALED}"
            ),
            "Deployment shop/web as ?",
        ),
        (
            format!("helmrelease/other created\nError: UPGRADE FAILED: {helm}: {SCALED}"),
            "Deployment shop/web as ?",
        ),
        (format!("errors: [{SCALED}]"), "object as ?"),
        (format!("{SCALED}: giving up"), "object as ?"),
        (
            format!("Error: upgrade failed\n with helm_release.web,\n{helm}: {SCALED}"),
            "Deployment shop/web as ?",
        ),
        (
            format!("{}: {SCALED}", helm.replace("shop", "***")),
            "Deployment web as helm",
        ),
        (
            format!(
                "  kubernetes:apps/v1:Deployment (site):\n\t* the Kubernetes API server reported that \"shop/web\" failed to fully initialize or become live: {pulumi}: {SCALED}"
            ),
            "Deployment shop/web as pulumi-kubernetes-0a1b2c3d",
        ),
        (
            format!(
                "error: resource \"urn:pulumi:dev::shop::kubernetes:apps/v1:Deployment::site\" was not successfully created by the Kubernetes API server: {pulumi}: {SCALED}"
            ),
            "Deployment as pulumi-kubernetes-0a1b2c3d",
        ),
    ] {
        assert_eq!(
            summary(&text),
            [format!("{expected}, scaler /spec/replicas")]
        );
    }
}

#[test]
fn a_stale_write_has_no_rivals_and_shows_whether_a_deploy_tool_sent_it() {
    let argo = |verb| {
        format!(
            "one or more objects failed to apply, reason: error when {verb} \"/dev/shm/1\": {STALE}"
        )
    };
    let row = format!(
        "{}\napps  Deployment  shop  web  OutOfSync  Healthy  {STALE}",
        argo("patching")
    );
    for (text, object, tool) in [
        (
            format!("Deployment/shop/web dry-run failed (Conflict): {STALE}"),
            "shop/web",
            Tool::Flux,
        ),
        (argo("patching"), "web", Tool::ArgoCd),
        (argo("replacing"), "web", Tool::Unknown),
        (row, "shop/web", Tool::ArgoCd),
        (
            serde_json::json!({"namespace": "shop", "error": STALE}).to_string(),
            "shop/web",
            Tool::Unknown,
        ),
        (
            format!("E0101 sync.go:1] pod=\"shop/web\" err={STALE:?}"),
            "shop/web",
            Tool::Unknown,
        ),
        (STALE.to_owned(), "web", Tool::Unknown),
    ] {
        assert_eq!(
            summary(&text),
            [format!("deployments {object} as ?")],
            "{text}"
        );
        assert_eq!(output(&text).failures.first().unwrap().tool, tool, "{text}");
    }
}

#[test]
fn what_surrounds_the_lines_changes_nothing() {
    for text in [HELM, TOFU] {
        for (before, after) in [
            ("\u{1b}[31m", "\u{1b}[0m"),
            ("", "\r"),
            ("2026-01-02T03:04:05.678Z ", ""),
            ("deploy\tRun it\t2026-01-02T03:04:05.678Z ", ""),
            ("[2026-01-02 03:04:05] [pod/ci/job] ", ""),
            ("job-1  | ", ""),
            ("> ", "  "),
        ] {
            let lines = text.lines().map(|line| format!("{before}{line}{after}\n"));
            assert_eq!(output(&String::from_iter(lines)), output(text), "{before}");
        }
        let logged = serde_json::json!({"msg": serde_json::json!({"error": text}).to_string()});
        assert_eq!(
            output(&logged.to_string().replace('&', "\\u0026")),
            output(text)
        );
    }
}

#[test]
fn a_wrap_at_any_width_changes_nothing() {
    for width in 40..200 {
        let cut = |line: &str| {
            Vec::from_iter(
                Vec::from_iter(line.chars())
                    .chunks(width)
                    .map(String::from_iter),
            )
        };
        let by_terminal = Vec::from_iter(HELM.lines().flat_map(cut)).join("\n");
        assert_eq!(output(&by_terminal), output(HELM), "{by_terminal}");

        let mut by_words = vec![String::new()];
        for word in HELM.split_whitespace() {
            match by_words
                .last_mut()
                .filter(|line| line.len() + word.len() < width)
            {
                Some(line) => *line += &format!(" {word}"),
                None => by_words.push(word.to_owned()),
            }
        }
        assert_eq!(output(&by_words.join("\n")), output(HELM), "{by_words:#?}");
    }
}

#[test]
fn a_field_may_break_at_a_dot_or_a_bracket_beside_longer_lines() {
    let message = r#"Apply failed with 1 conflict: conflict with "a" using v1:"#;
    for field in [
        ".spec\n.containers[name=\"app\"].image",
        ".spec.containers\n[name=\"app\"]\n.image",
        ".spec.\ncontainers[name=\"app\"].\nimage",
        ".spec.containers[name=\"app\"].image.\nerror: exit status 1",
        ".spec.containers[name=\"app\"].image\nretrying",
    ] {
        for prefix in ["", "  ", "job-1  | "] {
            let text = format!("{}\n{message} {field}", "x".repeat(201));
            let lines = text.lines().map(|line| format!("{prefix}{line} \n"));
            assert_eq!(
                summary(&String::from_iter(lines)),
                ["object as ?, a /spec/containers/*/image"],
                "{field}"
            );
        }
    }
}

#[test]
fn the_search_for_the_end_of_a_label_stops() {
    let text = format!("{}{SCALED}{:300}]", "[ | ".repeat(100_000), "");
    assert_eq!(summary(&text), ["object as ?, scaler /spec/replicas"]);
}

#[test]
fn a_message_that_is_cut_is_not_taken_for_whole() {
    for text in [
        "Apply failed with 2 conflicts: conflicts with \"a\" using v1:\n- .data.a",
        "Apply failed with 1 conflict: conflict with \"a\" using v1: .spec.repl...",
        "Apply failed with 1 conflict: conflict with \"a\" using v1: .spec.env[name=\"a",
        "Apply failed with 1 conflict: conflict with \"a",
        "Apply failed with 1 conflict: conflict with \"a\" using v1: .data.***",
    ] {
        let found = output(text);
        assert_eq!((found.failures.len(), found.broken), (0, 1), "{text}");
    }
    for (end, _) in TOFU.char_indices() {
        assert!(output(&TOFU[..end]).failures.len() <= 2);
    }
}

#[test]
fn input_beyond_the_limits_is_refused() {
    let many = (0..501).map(|n| STALE.replace("web", &format!("web-{n}")));
    assert!(matches!(
        read(String::from_iter(many).as_bytes()),
        Err(ReadError::TooManyConflicts)
    ));
    assert!(matches!(
        read(std::io::repeat(b'a')),
        Err(ReadError::TooLarge)
    ));
    assert!(matches!(read(&b"A\0p\0"[..]), Err(ReadError::NotText)));
}
