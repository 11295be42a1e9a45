//! The users that Observe mode has seen, and what to audit for each.

use std::{cmp::Reverse, collections::BTreeSet};

use serde::Serialize;

use crate::{
    diagnose::builder::{Endpoint, Scope, Target, Wish, auditing, naming},
    engine::{
        decision::Against,
        registration::{KUBE_SYSTEM, RegisteredClient, RegisteredClientSpec, User, UserCount},
        schema::ResourceType,
    },
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observed {
    #[serde(flatten)]
    pub counts: UserCount,
    /// Whose writes more than half of its stale ones came after.
    pub mostly_against: Against,
}

/// The busiest first.
pub(super) fn ranked(mut users: Vec<UserCount>) -> Vec<Observed> {
    users.sort_by_key(|user| Reverse(user.count));
    let judge = |mut counts: UserCount| {
        for names in [&mut counts.resources, &mut counts.namespaces] {
            names.sort_by_key(|row| Reverse(row.count));
        }
        let is_most = |part: i64| part.saturating_mul(2) > counts.count;
        Observed {
            mostly_against: match (is_most(counts.own), is_most(counts.other)) {
                (true, _) => Against::Itself,
                (_, true) => Against::Other,
                _ => Against::Unknown,
            },
            counts,
        }
    };
    users.into_iter().map(judge).collect()
}

impl Observed {
    /// An audit of the resources that none of the `existing` registrations names for this user.
    pub(crate) fn wish(
        &self,
        observer: &RegisteredClientSpec,
        existing: &[RegisteredClient],
    ) -> Option<Wish> {
        let UserCount {
            user,
            resources,
            namespaces,
            ..
        } = &self.counts;
        let client = User::with_sure_groups(user);
        let own = existing.iter().map(|found| &found.spec);
        let own = own.filter(|spec| !spec.only_observes() && spec.names_user(&client));
        // The counts do not say which resource was cluster-scoped.
        let has_cluster_scoped = namespaces.iter().any(|it| it.name.is_empty());
        let scopes = [
            Some(Scope::Anywhere),
            has_cluster_scoped.then_some(Scope::Cluster),
        ];
        let mut targets = BTreeSet::new();
        for endpoint in resources {
            let (resource, subresource) = ResourceType::of_endpoint_name(&endpoint.name);
            if !(own.clone()).any(|spec| spec.names(&resource.group, &resource.plural, subresource))
            {
                targets.extend(scopes.iter().flatten().map(|scope| Target {
                    endpoint: Endpoint::listed(&resource.group, &resource.listed_name(subresource)),
                    scope: scope.clone(),
                    name: None,
                }));
            }
        }
        // kube-system is open only to a registration that names its objects, which the counts do not.
        let is_elsewhere = namespaces.iter().any(|it| it.name != KUBE_SYSTEM);
        (is_elsewhere && naming::is_nameable_user(user)).then(|| Wish {
            user: user.clone(),
            policy: RegisteredClientSpec {
                namespace_selector: observer.namespace_selector.clone(),
                object_selector: observer.object_selector.clone(),
                ..auditing(None)
            },
            label: "",
            targets,
        })
    }
}
