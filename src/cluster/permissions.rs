//! What the server must be allowed to do for a registration, and whether it is.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
    SelfSubjectRulesReview, SelfSubjectRulesReviewSpec,
};
use kube::{Api, Client, api::PostParams};
use moka::sync::Cache;
use tokio::sync::Notify;

use super::{limits::timers::Timer, transport::api};
use crate::engine::{
    registration::{Mode, RegisteredClientSpec, ResourceRule},
    schema::ResourceType,
};

pub(crate) const SWEEP_VERBS: &[&str] = &["get", "list", "watch", "patch"];

const TRUST_ALLOWED: Duration = Duration::from_secs(15);
const TRUST_DENIED: Duration = Duration::from_secs(2);

/// One verb on a main resource; subresources are read through theirs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Permission {
    pub group: String,
    pub resource: String,
    pub verb: &'static str,
    pub name: Option<String>,
    /// `None` is the whole cluster.
    pub namespace: Option<String>,
}

/// The verbs to grant on a resource when `rule` covers the given endpoint of it.
pub(crate) fn verbs(
    spec: &RegisteredClientSpec,
    rule: &ResourceRule,
    subresource: &str,
) -> &'static [&'static str] {
    if spec.only_observes() {
        &[]
    } else if spec.ownership.is_some() && subresource.is_empty() {
        SWEEP_VERBS
    } else if spec.stale_writes_of(rule).needs_base() || subresource == "scale" {
        &["list", "watch"]
    } else {
        &[]
    }
}

/// The permissions on `resource` that `spec` cannot do without. That is less than [`verbs`]: for
/// merges a watch only saves time, and an audit patches nothing.
pub(crate) fn required(
    spec: &RegisteredClientSpec,
    resource: &ResourceType,
) -> BTreeSet<Permission> {
    let (group, plural) = (&resource.group, &resource.plural);
    let mut permissions = BTreeSet::new();
    for subresource in spec.endpoints(resource) {
        let sweeps = spec.ownership.is_some() && subresource.is_empty();
        let is_needed = |verb: &&&str| match **verb {
            "watch" => sweeps,
            "patch" => spec.mode == Mode::Enforce,
            _ => true,
        };
        for rule in spec.rules_at(resource, subresource) {
            let names = rule.resource_names.iter().cloned().map(Some);
            let names = names.chain(rule.resource_names.is_empty().then_some(None));
            for name in names {
                let needed = verbs(spec, rule, subresource).iter().filter(is_needed);
                permissions.extend(needed.map(|verb| Permission {
                    group: group.clone(),
                    resource: plural.clone(),
                    verb,
                    name: name.clone(),
                    namespace: None,
                }));
            }
        }
    }
    // A right to every object holds for each named one.
    let general: BTreeSet<_> = permissions
        .iter()
        .filter(|right| right.name.is_none())
        .map(|right| right.verb)
        .collect();
    permissions.retain(|right| right.name.is_none() || !general.contains(right.verb));
    permissions
}

/// Asks the API server what this client may do, and remembers its answers briefly.
pub(crate) struct Checker {
    reviews: Api<SelfSubjectAccessReview>,
    allowed: Cache<Permission, ()>,
    denied: Cache<Permission, ()>,
    rule_reviews: Api<SelfSubjectRulesReview>,
    /// The rights on single objects. Asking for each of thousands would keep the leader busy.
    named: Cache<(), Arc<HashSet<Permission>>>,
    /// Told of each answer, since asking in thousands of namespaces is long work but no stall.
    pulse: Arc<Notify>,
}

impl Checker {
    pub(crate) fn new(client: Client, pulse: Arc<Notify>) -> Self {
        let lasting = |duration| Cache::builder().time_to_live(duration).build();
        Self {
            reviews: Api::all(client.clone()),
            rule_reviews: Api::all(client),
            named: Cache::builder()
                .time_to_live(Timer::Permissions.scale(TRUST_ALLOWED))
                .build(),
            allowed: lasting(Timer::Permissions.scale(TRUST_ALLOWED)),
            denied: lasting(TRUST_DENIED),
            pulse,
        }
    }

    /// A registration for every resource would otherwise take thousands of questions.
    pub(crate) async fn allows(&self, permission: &Permission) -> Result<bool, api::Error> {
        let on_everything = Permission {
            group: "*".into(),
            resource: "*".into(),
            verb: permission.verb,
            name: None,
            namespace: None,
        };
        Ok(self.ask(&on_everything).await?
            || (permission.name.is_some() && self.named_rights().await.contains(permission))
            || self.ask(permission).await?)
    }

    /// Not every authorizer can list its rules, so a right that is missing here may still be granted.
    async fn named_rights(&self) -> Arc<HashSet<Permission>> {
        if let Some(known) = self.named.get(&()) {
            return known;
        }
        // A review needs a namespace. One that cannot exist has only the rules for the whole cluster.
        let spec = SelfSubjectRulesReviewSpec {
            namespace: Some(".none".to_owned()),
        };
        let review = SelfSubjectRulesReview {
            spec,
            ..Default::default()
        };
        let answer = self
            .rule_reviews
            .create(&PostParams::default(), &review)
            .await;
        let rules = answer
            .ok()
            .and_then(|it| it.status)
            .map(|it| it.resource_rules);
        let mut rights = HashSet::new();
        for rule in rules.iter().flatten() {
            let verbs = SWEEP_VERBS
                .iter()
                .filter(|verb| rule.verbs.iter().any(|it| it == *verb));
            let groups = rule.api_groups.iter().flatten();
            let resources =
                groups.flat_map(|group| rule.resources.iter().flatten().map(move |it| (group, it)));
            for (verb, (group, resource)) in
                verbs.flat_map(|verb| resources.clone().map(move |it| (verb, it)))
            {
                rights.extend(rule.resource_names.iter().flatten().map(|name| Permission {
                    group: group.clone(),
                    resource: resource.clone(),
                    verb,
                    name: Some(name.clone()),
                    namespace: None,
                }));
            }
        }
        let rights = Arc::new(rights);
        self.named.insert((), rights.clone());
        rights
    }

    async fn ask(&self, permission: &Permission) -> Result<bool, api::Error> {
        if self.allowed.contains_key(permission) {
            return Ok(true);
        }
        if self.denied.contains_key(permission) {
            return Ok(false);
        }
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(permission.attributes()),
            ..Default::default()
        };
        let review = SelfSubjectAccessReview {
            spec,
            ..Default::default()
        };
        let answer = self.reviews.create(&PostParams::default(), &review).await?;
        self.pulse.notify_one();
        let allowed = answer.status.is_some_and(|status| status.allowed);
        if allowed { &self.allowed } else { &self.denied }.insert(permission.clone(), ());
        Ok(allowed)
    }
}

impl Permission {
    pub(crate) fn attributes(&self) -> ResourceAttributes {
        ResourceAttributes {
            group: Some(self.group.clone()),
            resource: Some(self.resource.clone()),
            verb: Some(self.verb.to_owned()),
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            ..Default::default()
        }
    }
}

/// As in `list deployments.apps "web" in prod`.
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.verb, self.resource)?;
        if !self.group.is_empty() {
            write!(formatter, ".{}", self.group)?;
        }
        if let Some(name) = &self.name {
            write!(formatter, " {name:?}")?;
        }
        self.namespace
            .iter()
            .try_for_each(|namespace| write!(formatter, " in {namespace}"))
    }
}
