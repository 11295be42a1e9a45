//! The resources that a cluster serves, from its aggregated discovery.
//!
//! The wire types are kube's, but not its `Discovery`, which drops the short names and categories
//! that the commands accept.

use std::collections::HashSet;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    client::{APIGroupDiscovery, APIResourceDiscovery, DiscoveryGroupVersionKind},
    core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2,
};
use serde::Deserialize;
use serde_json::Value;

use super::transport::api::{Error, fetch, get_path};
use crate::engine::schema::ResourceType;

/// All that discovery lists for a custom resource whose definition is being deleted.
const TERMINATING_VERBS: [&str; 5] = ["delete", "deletecollection", "get", "list", "watch"];

/// One resource in one version.
#[derive(Clone, Debug)]
pub(crate) struct Discovered {
    /// Without its schema, which [`load_type`](super::load_type) adds.
    pub resource: ResourceType,
    pub singular: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub verbs: Vec<String>,
    /// Whether no version that the group prefers serves this resource too.
    pub preferred: bool,
}

#[derive(Default)]
pub(crate) struct Discovery {
    pub found: Vec<Discovered>,
    /// Each `GROUP/VERSION` whose aggregated API is down. Its resources may be missing from `found`.
    pub stale: Vec<String>,
}

/// kube's own list takes an answer without `items` for a cluster that serves nothing.
#[derive(Deserialize)]
struct Groups {
    items: Vec<Value>,
}

/// Every resource in every version, in the order of kubectl's preference.
pub(crate) async fn discover_all(client: &Client) -> Result<Discovery, Error> {
    let mut discovery = Discovery::default();
    for root in ["/api", "/apis"] {
        // The header also asks for v2beta1, which is all that Kubernetes 1.29 has.
        let groups: Groups = fetch(client, get_path(root, ACCEPT_AGGREGATED_DISCOVERY_V2)).await?;
        for group in groups.items {
            add_group(&mut discovery, group)?;
        }
    }
    for resource in &mut discovery.found {
        if is_terminating(client, resource).await {
            resource.verbs.extend(["patch", "update"].map(String::from));
        }
    }
    Ok(discovery)
}

/// Discovery hides `update` and `patch` while a definition is being deleted. Both still work, and
/// the deletion waits for controllers to remove their finalizers with them.
async fn is_terminating(client: &Client, found: &Discovered) -> bool {
    if found.verbs.len() != TERMINATING_VERBS.len()
        || !TERMINATING_VERBS.iter().all(|verb| found.supports(verb))
    {
        return false;
    }
    // An aggregated API may really have only these verbs, but it has no definition. A user who may
    // not read definitions gets the likelier answer.
    let definitions = Api::<CustomResourceDefinition>::all(client.clone());
    let name = found.resource.qualified_name();
    !matches!(definitions.get_metadata_opt(&name).await, Ok(None))
}

fn add_group(discovery: &mut Discovery, mut group: Value) -> Result<(), Error> {
    // An aggregated API may serve a subresource without its parent. The parent is then listed with
    // `verbs: null`, which kube's types refuse.
    drop_nulls(&mut group);
    let group = APIGroupDiscovery::deserialize(group).map_err(|_| Error::Malformed(0))?;
    let name = group.metadata.unwrap_or_default().name.unwrap_or_default();
    let mut seen = HashSet::new();
    // The preferred version comes first.
    for served in group.versions {
        let version = served.version.unwrap_or_default();
        if served.freshness.as_deref() == Some("Stale") {
            discovery.stale.push(format!("{name}/{version}"));
        }
        discovery
            .found
            .extend(served.resources.into_iter().map(|resource| {
                let preferred = seen.insert(resource.resource.clone());
                Discovered::new(resource, &name, &version, preferred)
            }));
    }
    Ok(())
}

/// Removes each member that is `null`, at any depth.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Discovered {
    fn new(listed: APIResourceDiscovery, group: &str, version: &str, preferred: bool) -> Self {
        let kind_of = |kind: Option<DiscoveryGroupVersionKind>| kind?.kind;
        let kind = kind_of(listed.response_kind);
        // `exec` and `proxy` list `update` too, but carry no object.
        let subresources = listed.subresources.into_iter().filter_map(|sub| {
            let name = sub.subresource?;
            let has_object = name == "scale" || kind_of(sub.response_kind) == kind;
            (has_object && sub.verbs.iter().any(|verb| verb == "update")).then_some(name)
        });
        let resource = ResourceType {
            group: group.to_owned(),
            version: version.to_owned(),
            plural: listed.resource.unwrap_or_default(),
            namespaced: listed.scope.as_deref() == Some("Namespaced"),
            subresources: subresources.collect(),
            kind: kind.unwrap_or_default(),
            ..ResourceType::default()
        };
        Self {
            resource,
            singular: listed.singular_resource.unwrap_or_default(),
            short_names: listed.short_names,
            categories: listed.categories,
            verbs: listed.verbs,
            preferred,
        }
    }

    pub(crate) fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|supported| supported == verb)
    }
}

#[test]
fn a_resource_without_verbs_does_not_break_discovery() {
    let resources = serde_json::json!([{"resource": "pods", "verbs": null}]);
    let mut discovery = Discovery::default();
    let group = serde_json::json!({"versions": [{"resources": resources}]});
    add_group(&mut discovery, group).unwrap();
    assert_eq!(discovery.found[0].resource.plural, "pods");
}

#[test]
fn an_api_that_is_down_is_noted() {
    let group = serde_json::json!({"metadata": {"name": "example.com"}, "versions": [
        {"version": "v2", "freshness": "Current"},
        {"version": "v1", "freshness": "Stale"},
    ]});
    let mut discovery = Discovery::default();
    add_group(&mut discovery, group).unwrap();
    assert_eq!(discovery.stale, ["example.com/v1"]);
}
