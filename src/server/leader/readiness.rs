//! Whether a registration is `Ready`, and if not, the first cause.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::watch;

use super::status::Assessment;
use crate::{
    cluster::{
        cache::{catalog::Catalog, mirror::Mirror, mutators, readers},
        permissions::{Checker, Permission, required},
        transport::api,
    },
    engine::{
        object::Labels,
        registration::{
            KUBE_SYSTEM, ReadyReason, RegisteredClient, RegisteredClientSpec, ResourceRule,
            Strategy, passes_webhooks,
        },
        routing::{Excess, Routing},
    },
};

const NAMED_IN_MESSAGE: usize = 8;

pub(super) struct Readiness<'a> {
    pub catalog: &'a Catalog,
    pub namespaces: &'a watch::Receiver<Mirror<Arc<Labels>>>,
    pub permissions: &'a Checker,
    pub routing: &'a Routing,
    /// For each registration, one of its resources that the cluster refuses, and the answer.
    pub refused: Option<&'a BTreeMap<String, String>>,
    /// Whether the API server reaches the webhook. It decides for a registration with no fault.
    pub route: &'a Assessment,
    /// The same for the entry that fails closed.
    pub guard: &'a Assessment,
    /// Whether that is gone or going, which stops every takeover too.
    pub is_guard_gone: bool,
}

impl Readiness<'_> {
    pub(super) async fn of(
        &self,
        registration: &RegisteredClient,
        is_managed_by_helm: bool,
    ) -> Result<Assessment, api::Error> {
        let unknown = self.unknown_resources(&registration.spec, |_| true);
        // Helm's `--wait` fails a whole release over one object that is not Ready. A definition often
        // comes with a later release, and its group always has a dot.
        let is_built_in = |rule: &ResourceRule| {
            rule.api_groups
                .iter()
                .all(|group| !group.contains(['.', '*']))
        };
        let may_await = || {
            is_managed_by_helm
                && (self.unknown_resources(&registration.spec, is_built_in)).is_none()
        };
        let fault = match &unknown {
            Some(cause) if !may_await() => Some(Assessment::not_ready(
                ReadyReason::UnknownResource,
                cause.clone(),
            )),
            Some(_) => self.missing_schema(&registration.spec),
            None => (self.nothing_covered(&registration.spec))
                .or_else(|| self.missing_schema(&registration.spec)),
        };
        if let Some(fault) = fault {
            return Ok(fault);
        }
        if let Some(answer) = self.refused.and_then(|all| all.get(registration.name())) {
            let cause = format!("the cluster refuses a webhook for its resource {answer}");
            return Ok(Assessment::not_ready(ReadyReason::Refused, cause));
        }
        if let Some(cause) = registration.spec.unprotectable() {
            return Ok(Assessment::not_ready(
                ReadyReason::Unprotectable,
                cause.to_string(),
            ));
        }
        if let Some(excess) = self.routing.oversized.get(registration.name()) {
            let cause = match excess {
                Excess::Expression => {
                    "its subjects and paths do not fit into one CEL expression; split it"
                }
                Excess::Configuration => {
                    "the registrations before it by name fill the webhook configuration; join some of them"
                }
            };
            return Ok(Assessment::not_ready(
                ReadyReason::TooLarge,
                cause.to_owned(),
            ));
        }
        let missing = self.missing_permissions(&registration.spec).await?;
        if !missing.is_empty() {
            let cause = format!(
                "the server may not {}; `deconflict rbac` prints what it needs",
                some_of(&missing)
            );
            return Ok(Assessment::not_ready(ReadyReason::MissingPermission, cause));
        }
        let spec = &registration.spec;
        let mut rules = spec.resources.iter();
        let lets_stale_writes_pass = rules.any(|rule| spec.stale_writes_of(rule).lets_some_pass());
        let mut rules = spec.resources.iter();
        let merges = rules.any(|rule| spec.stale_writes_of(rule).strategy == Strategy::Merge);
        let needed = lets_stale_writes_pass.then(readers::permission).into_iter();
        for permission in needed.chain(mutators::permissions().filter(|_| merges)) {
            if !self.permissions.allows(&permission).await? {
                let Permission { verb, resource, .. } = permission;
                let cause = format!(
                    "the server may not {verb} {resource}, so every stale write keeps its 409; upgrading the chart grants that"
                );
                return Ok(Assessment::not_ready(ReadyReason::RoleOutdated, cause));
            }
        }
        let needs_guard = spec.parks() || (spec.ownership.is_some() && self.is_guard_gone);
        if self.route.holds && needs_guard && !self.guard.holds {
            return Ok(self.guard.clone());
        }
        if let Some(cause) = unknown.filter(|_| self.route.holds) {
            return Ok(Assessment::awaiting(&cause));
        }
        if self.route.holds && !self.is_routed(&registration.spec) {
            return Ok(Assessment::ready_to_sweep());
        }
        Ok(self.route.clone())
    }

    fn is_routed(&self, spec: &RegisteredClientSpec) -> bool {
        let mut resources = self.catalog.preferred().map(|entry| &entry.resource);
        resources.any(|resource| {
            passes_webhooks(&resource.group) && spec.endpoints(resource).next().is_some()
        })
    }

    fn unknown_resources(
        &self,
        spec: &RegisteredClientSpec,
        counts: impl Fn(&ResourceRule) -> bool,
    ) -> Option<String> {
        let rules = spec.resources.iter().filter(|rule| counts(rule));
        let unknown = Vec::from_iter(rules.flat_map(|rule| self.unknown_in(rule)));
        (!unknown.is_empty()).then(|| {
            format!(
                "the cluster has no updatable resource {}",
                some_of(&unknown)
            )
        })
    }

    fn nothing_covered(&self, spec: &RegisteredClientSpec) -> Option<Assessment> {
        let mut entries = self.catalog.preferred();
        let cause = "each of its resources is never touched, passes through no webhook, or is cluster-scoped and needs clusterScoped: true";
        (!entries.any(|entry| spec.endpoints(&entry.resource).next().is_some()))
            .then(|| Assessment::not_ready(ReadyReason::NothingCovered, cause.to_owned()))
    }

    fn missing_schema(&self, spec: &RegisteredClientSpec) -> Option<Assessment> {
        let entries = self.catalog.preferred();
        let mut covered = entries.filter(|entry| spec.endpoints(&entry.resource).next().is_some());
        covered.find_map(|entry| {
            let cause = format!(
                "cannot load the schema of {}: {}",
                entry.resource.qualified_name(),
                entry.failure()?
            );
            Some(Assessment::not_ready(ReadyReason::SchemaUnavailable, cause))
        })
    }

    /// The resources of `rule` that none of its groups has. A rule may list `""` and `apps` for
    /// `configmaps` and `deployments`, so a resource that only some of the groups lack is no fault.
    fn unknown_in(&self, rule: &ResourceRule) -> Vec<String> {
        let exists = |listed: &&String| {
            let single = ResourceRule {
                resources: vec![(*listed).clone()],
                ..rule.clone()
            };
            self.catalog
                .preferred()
                .map(|entry| &entry.resource)
                .any(|resource| {
                    resource
                        .endpoints()
                        .any(|sub| single.names(&resource.group, &resource.plural, sub))
                })
        };
        let unknown = rule.resources.iter().filter(|listed| !exists(listed));
        unknown
            .map(|listed| format!("{listed:?} in the API groups {:?}", rule.api_groups))
            .collect()
    }

    async fn missing_permissions(
        &self,
        spec: &RegisteredClientSpec,
    ) -> Result<Vec<String>, api::Error> {
        let mut missing = Vec::new();
        for entry in self.catalog.preferred() {
            if missing.len() > NAMED_IN_MESSAGE {
                break;
            }
            // A merge reads history in the object's namespace, so a Role in each will do. The
            // sweep has one watch for all namespaces, which takes a ClusterRole.
            let may_be_local = entry.resource.namespaced && spec.ownership.is_none();
            for permission in required(spec, &entry.resource) {
                let allowed = self.permissions.allows(&permission).await?
                    || (may_be_local && self.allows_in_each_namespace(spec, &permission).await?);
                if !allowed {
                    missing.push(permission.to_string());
                }
            }
        }
        Ok(missing)
    }

    async fn allows_in_each_namespace(
        &self,
        spec: &RegisteredClientSpec,
        permission: &Permission,
    ) -> Result<bool, api::Error> {
        let is_covered = |(name, labels): &(&String, &Arc<Labels>)| {
            let is_closed = *name == KUBE_SYSTEM && !spec.covers_kube_system();
            spec.namespace_selector.matches(labels) && !is_closed
        };
        let covered: Vec<_> = {
            let namespaces = self.namespaces.borrow();
            let covered = namespaces.items.iter().filter(is_covered);
            covered.map(|(name, _)| name.clone()).collect()
        };
        for name in &covered {
            let local = Permission {
                namespace: Some(name.clone()),
                ..permission.clone()
            };
            if !self.permissions.allows(&local).await? {
                return Ok(false);
            }
        }
        Ok(!covered.is_empty())
    }
}

fn some_of(names: &[String]) -> String {
    let named: Vec<_> = names
        .iter()
        .take(NAMED_IN_MESSAGE)
        .map(String::as_str)
        .collect();
    let rest = if names.len() > NAMED_IN_MESSAGE {
        " and more"
    } else {
        ""
    };
    format!("{}{rest}", named.join(", "))
}
