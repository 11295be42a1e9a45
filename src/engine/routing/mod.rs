//! The entries of the MutatingWebhookConfiguration, worked out from the registrations.
//!
//! Each entry whose rules match costs every writer a CEL evaluation, so registrations share as few
//! as possible. An entry may route a registered client more widely than it is covered; the server
//! decides exactly. None of them fails closed; [`parked`] has the one that does.

mod batch;
mod cel;
mod condition;
mod parked;
mod receipts;
mod targets;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash as _, Hasher as _},
    sync::Arc,
};

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MatchCondition, MutatingWebhook, RuleWithOperations, ServiceReference, WebhookClientConfig,
    },
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};

use self::batch::{Batch, Bundle};
pub(crate) use self::{
    parked::{
        GUARD_ENTRY, GUARD_FINALIZER, GUARD_NAME, GUARD_PATH, GUARD_PROBE_ANSWER, RELEASED_PREFIX,
        UNINSTALL_PATH, guard,
    },
    targets::{Target, targets},
};
use crate::engine::{
    registration::{ENABLED_LABEL, KUBE_SYSTEM, OWN_NAME, RegisteredClient, SYSTEM_NAMESPACES},
    schema::ResourceType,
};

/// The webhook's path is this, then the token.
pub(crate) const REVIEW_PATH: &str = "/mutate";
/// The names of the entries for probes start like this.
const PROBE_PREFIX: &str = "probe";
/// A dry run under a field manager that starts like this asks whether the route works.
pub(crate) const PROBE_MANAGER: &str = "deconflict-probe-";
/// The warning that answers a probe.
pub(crate) const PROBE_ANSWER: &str = "deconflict: reached";
pub(crate) const TIMEOUT_SECONDS: u8 = 2;
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// etcd refuses an object of 1.5 MiB.
const MAX_CONFIGURATION: usize = 1_300_000;

/// Where the API server finds the webhook.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    /// Without it, the Service in `namespace`.
    pub url: Option<String>,
    pub namespace: String,
}

/// What the webhook configuration must carry for the API server to reach this server.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Trust {
    /// PEM.
    pub(crate) ca_bundle: Vec<u8>,
    /// Lowercase hex, one DNS label.
    pub(crate) token: String,
}

impl std::fmt::Debug for Trust {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Trust").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Routing {
    pub webhooks: Vec<MutatingWebhook>,
    /// The field manager of a probe that only these very entries route. Empty if there are none.
    pub probe: String,
    /// The warning with which the probe has to be answered.
    pub probe_answer: &'static str,
    /// The registrations that do not fit, and so are not routed, or not everywhere.
    pub oversized: BTreeMap<String, Excess>,
}

/// What a registration does not fit into.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Excess {
    Expression,
    Configuration,
}

/// The objects that one entry is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Realm {
    Namespaces,
    Cluster,
    /// A selector cannot say "this namespace or those", and the entries for all others leave it out.
    KubeSystem,
}

pub(crate) fn plan(
    registrations: &[&Arc<RegisteredClient>],
    resources: &[&ResourceType],
    destination: &Destination,
    trust: &Trust,
) -> Routing {
    let template = destination.template(&format!("{REVIEW_PATH}/{}", trust.token), trust);
    let mut routing = Routing::default();
    let kube_system = Some(Realm::KubeSystem).filter(|_| destination.namespace != KUBE_SYSTEM);
    let realms = [Realm::Namespaces, Realm::Cluster]
        .into_iter()
        .chain(kube_system);
    let mut realms: Vec<(Realm, Vec<Batch>)> = realms.map(|realm| (realm, Vec::new())).collect();
    let mut room = MAX_CONFIGURATION;
    for registration in registrations {
        for (realm, batches) in &mut realms {
            let own = Batch::of(&registration.spec, resources, *realm);
            if let Err(excess) = own.join(batches, &mut room, trust.ca_bundle.len()) {
                routing
                    .oversized
                    .insert(registration.name().to_owned(), excess);
            }
        }
    }
    for (realm, batches) in realms {
        let entries = Bundle::pack(batches).into_iter().zip(1..);
        routing.webhooks.extend(
            entries.map(|(bundle, number)| entry(&bundle, number, realm, destination, &template)),
        );
    }
    routing.add_probe(template, PROBE_ANSWER);
    routing
}

fn entry(
    bundle: &Bundle,
    number: usize,
    realm: Realm,
    destination: &Destination,
    template: &MutatingWebhook,
) -> MutatingWebhook {
    let rules = bundle
        .rules()
        .into_iter()
        .map(|((group, creates), endpoints)| {
            let operations: &[&str] = if creates {
                &["CREATE", "UPDATE"]
            } else {
                &["UPDATE"]
            };
            rule(
                &group,
                endpoints.into_iter().collect(),
                operations,
                realm.scope(),
            )
        });
    MutatingWebhook {
        name: format!("{}-{number}.deconflict.dev", realm.name()),
        rules: Some(rules.collect()),
        match_conditions: Some(bundle.conditions()),
        ..realm.narrow(template, destination)
    }
}

impl Realm {
    fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaced",
            Self::Cluster => "cluster",
            Self::KubeSystem => KUBE_SYSTEM,
        }
    }

    fn scope(self) -> &'static str {
        if self == Self::Cluster {
            "Cluster"
        } else {
            "Namespaced"
        }
    }

    /// `template` with the selectors of this realm.
    fn narrow(self, template: &MutatingWebhook, destination: &Destination) -> MutatingWebhook {
        let never_touched = SYSTEM_NAMESPACES
            .into_iter()
            .chain([destination.namespace.as_str()]);
        let mut namespaces = if self == Self::KubeSystem {
            vec![requirement(NAME_LABEL, "In", [KUBE_SYSTEM])]
        } else {
            vec![requirement(NAME_LABEL, "NotIn", never_touched)]
        };
        if self != Self::Cluster {
            namespaces.push(requirement(ENABLED_LABEL, "In", ["true"]));
        }
        MutatingWebhook {
            namespace_selector: Some(selector(namespaces)),
            object_selector: Some(selector(vec![requirement(
                ENABLED_LABEL,
                "NotIn",
                ["false"],
            )])),
            ..template.clone()
        }
    }
}

impl Routing {
    /// Adds an entry that sends the probe where `template` leads, unless there is nothing to prove.
    fn add_probe(&mut self, template: MutatingWebhook, answer: &'static str) {
        if self.webhooks.is_empty() {
            return;
        }
        let mut hasher = DefaultHasher::new();
        format!("{:?}", self.webhooks).hash(&mut hasher);
        self.probe = format!("{PROBE_MANAGER}{:016x}", hasher.finish());
        let expression = format!("{} == {}", cel::FIELD_MANAGER, cel::string(&self.probe));
        self.probe_answer = answer;
        self.webhooks.push(MutatingWebhook {
            name: format!("{PROBE_PREFIX}.deconflict.dev"),
            rules: Some(vec![rule(
                "deconflict.dev",
                vec!["registeredclients/status".into()],
                &["UPDATE"],
                "Cluster",
            )]),
            match_conditions: Some(vec![MatchCondition {
                name: "is-probe".into(),
                expression,
            }]),
            ..template
        });
    }
}

impl Destination {
    /// The leader rewrites the configuration whenever it differs from the plan, and the API server
    /// fills in defaults. So the plan spells them all out, or it would never compare equal.
    fn template(&self, path: &str, trust: &Trust) -> MutatingWebhook {
        let service = ServiceReference {
            name: OWN_NAME.into(),
            namespace: self.namespace.clone(),
            path: Some(path.to_owned()),
            port: Some(443),
        };
        MutatingWebhook {
            admission_review_versions: vec!["v1".into()],
            client_config: WebhookClientConfig {
                ca_bundle: Some(ByteString(trust.ca_bundle.clone())),
                service: self.url.is_none().then_some(service),
                url: self.url.as_ref().map(|url| format!("{url}{path}")),
            },
            failure_policy: Some("Ignore".into()),
            match_policy: Some("Exact".into()),
            namespace_selector: Some(LabelSelector::default()),
            object_selector: Some(LabelSelector::default()),
            reinvocation_policy: Some("Never".into()),
            side_effects: "NoneOnDryRun".into(),
            timeout_seconds: Some(TIMEOUT_SECONDS.into()),
            ..MutatingWebhook::default()
        }
    }
}

fn rule(
    group: &str,
    resources: Vec<String>,
    operations: &[&str],
    scope: &str,
) -> RuleWithOperations {
    RuleWithOperations {
        api_groups: Some(vec![group.to_owned()]),
        api_versions: Some(vec!["*".into()]),
        operations: Some(
            operations
                .iter()
                .map(|&operation| operation.to_owned())
                .collect(),
        ),
        resources: Some(resources),
        scope: Some(scope.to_owned()),
    }
}

fn requirement<'a>(
    key: &str,
    operator: &str,
    values: impl IntoIterator<Item = &'a str>,
) -> LabelSelectorRequirement {
    LabelSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values: Some(values.into_iter().map(str::to_owned).collect()),
    }
}

fn selector(requirements: Vec<LabelSelectorRequirement>) -> LabelSelector {
    LabelSelector {
        match_expressions: Some(requirements),
        match_labels: None,
    }
}
