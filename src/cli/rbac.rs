//! `deconflict rbac`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use super::{
    connection::InstallationArgs,
    output::{self, Format},
};
use crate::{
    cli::manifest::read_registrations,
    cluster::permissions::verbs,
    engine::registration::{OWN_NAME, RegisteredClient, RegisteredClientSpec},
};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// Print the least RBAC that a registration needs
///
/// Each registration gets a ClusterRole and a ClusterRoleBinding, both named deconflict:NAME. They
/// let the server read earlier versions of the registered resources and, with ownership, patch
/// their managedFields. It needs no cluster.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  deconflict rbac -f registration.yaml | kubectl apply -f -")]
pub(super) struct Args {
    /// The registrations: a file, a directory or `-`; may be repeated
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,

    /// The service account that the server runs as
    #[arg(long, value_name = "NAME", default_value = OWN_NAME, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    service_account: String,

    /// YAML documents, or a JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,

    #[command(flatten)]
    installation: InstallationArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut objects = Vec::new();
    for registration in read_registrations(&args.filename)? {
        let namespace = &args.installation.deconflict_namespace;
        objects.extend(grants(&registration, namespace, &args.service_account));
    }
    args.output.print_objects(&objects)?;
    Ok(ExitCode::SUCCESS)
}

/// The role, and its binding to the server's account. Warns of what they grant beyond the need.
pub(super) fn grants(
    registration: &RegisteredClient,
    namespace: &str,
    account: &str,
) -> [Value; 2] {
    let rules = rules(&registration.spec);
    for caution in cautions(&rules) {
        output::warning(format_args!("{}: {caution}", registration.name()));
    }
    let name = format!("{OWN_NAME}:{}", registration.name());
    let mut role = object("ClusterRole", &name);
    role["rules"] = json!(rules);
    let mut binding = object("ClusterRoleBinding", &name);
    binding["roleRef"] = json!({"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": name});
    binding["subjects"] =
        json!([{"kind": "ServiceAccount", "namespace": namespace, "name": account}]);
    [role, binding]
}

fn object(kind: &str, name: &str) -> Value {
    json!({
        "apiVersion": format!("{RBAC_GROUP}/v1"),
        "kind": kind,
        "metadata": {"name": name, "labels": {"app.kubernetes.io/part-of": OWN_NAME}},
    })
}

fn rules(spec: &RegisteredClientSpec) -> Vec<PolicyRule> {
    let mut needed = BTreeMap::<_, BTreeSet<&str>>::new();
    for rule in &spec.resources {
        let names = BTreeSet::from_iter(&rule.resource_names);
        for (resource, subresource) in rule.resources.iter().flat_map(|listed| endpoints(listed)) {
            for group in &rule.api_groups {
                if spec.can_act_on(group, resource, subresource) {
                    let granted = needed.entry((group, names.clone(), resource)).or_default();
                    granted.extend(verbs(spec, rule, subresource));
                }
            }
        }
    }
    let mut alike = BTreeMap::<_, Vec<String>>::new();
    for ((group, names, resource), verbs) in needed {
        if !verbs.is_empty() {
            let resources = alike.entry((group, names, verbs)).or_default();
            resources.push(resource.to_owned());
        }
    }
    alike
        .into_iter()
        .map(|((group, names, verbs), resources)| PolicyRule {
            api_groups: Some(vec![group.clone()]),
            resources: Some(resources),
            resource_names: (!names.is_empty()).then(|| names.into_iter().cloned().collect()),
            verbs: verbs.into_iter().map(str::to_owned).collect(),
            ..PolicyRule::default()
        })
        .collect()
}

/// The resources and subresources that one entry of `resources` stands for, as far as their verbs
/// can differ.
fn endpoints(listed: &str) -> Vec<(&str, &str)> {
    match listed.split_once('/') {
        Some(endpoint) => vec![endpoint],
        None if listed == "*" => vec![(listed, ""), (listed, "scale")],
        None => vec![(listed, "")],
    }
}

fn cautions(rules: &[PolicyRule]) -> impl Iterator<Item = &'static str> {
    let lists = |list: &Option<Vec<String>>, wanted: &[&str]| {
        let mut entries = list.iter().flatten();
        entries.any(|entry| wanted.contains(&entry.as_str()))
    };
    let grants_secrets = rules.iter().any(|rule| {
        lists(&rule.api_groups, &["", "*"]) && lists(&rule.resources, &["secrets", "*"])
    });
    let has_wildcard = rules
        .iter()
        .any(|rule| lists(&rule.api_groups, &["*"]) || lists(&rule.resources, &["*"]));
    let secrets = "this lets the server read Secrets, as far as the registration names them, in every namespace, whether or not it opted in";
    let wildcard = "the wildcard also grants resources that are installed later";
    [(grants_secrets, secrets), (has_wildcard, wildcard)]
        .into_iter()
        .filter_map(|(applies, caution)| applies.then_some(caution))
}
