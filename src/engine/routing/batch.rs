//! Packs registrations into expressions, and expressions into entries.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::admissionregistration::v1::MatchCondition;

use super::{
    Excess, Realm, cel,
    condition::{Clauses, leaves_receipts},
    parked,
};
use crate::engine::{registration::RegisteredClientSpec, schema::ResourceType};

/// The API server refuses an expression of 100,000 characters.
const MAX_EXPRESSION: usize = 90_000;
/// It allows an entry 64 conditions, and one is for the list of users.
const MAX_BATCHES: usize = 63;
/// What an entry takes beside its expression, rules and authority, and a rule beside its names.
const ENTRY_BYTES: usize = 500;
const RULE_BYTES: usize = 50;

/// Endpoints by API group and by whether creates are routed too.
type Rules = BTreeMap<(String, bool), BTreeSet<String>>;

/// The registrations that share one expression.
#[derive(Default)]
pub(super) struct Batch {
    clauses: Clauses,
    /// An upper bound on the length of the expression.
    length: usize,
    rules: Rules,
    /// In kube-system, the names of the objects.
    names: BTreeSet<String>,
    has_groups: bool,
    parks: bool,
}

/// The batches that share one entry.
///
/// A write must meet all the conditions of an entry. So where there are several batches, each one's
/// condition holds for every user but its own, and no user may be in two of them.
pub(super) struct Bundle {
    batches: Vec<Batch>,
    /// `None` if its batch cannot be told from others by user name.
    users: Option<BTreeSet<String>>,
}

impl Batch {
    pub(super) fn of(
        spec: &RegisteredClientSpec,
        resources: &[&ResourceType],
        realm: Realm,
    ) -> Self {
        let mut batch = Self::default();
        if realm == Realm::KubeSystem {
            if !spec.covers_kube_system() {
                return batch;
            }
            let names = spec.resources.iter().flat_map(|rule| &rule.resource_names);
            batch.names = names.cloned().collect();
        }
        let mut endpoints = Vec::new();
        for resource in resources
            .iter()
            .filter(|resource| resource.namespaced == (realm != Realm::Cluster))
        {
            let covered = Vec::from_iter(spec.endpoints(resource));
            // A client can undo its merge through either half, whichever it is registered for.
            let merges = covered.iter().any(|it| leaves_receipts(spec, resource, it));
            let halves = resource.endpoints().filter(|it| {
                let is_half = ["", "status"].contains(it);
                merges && is_half && spec.can_act_on(&resource.group, &resource.plural, it)
            });
            for subresource in covered.iter().copied().chain(halves) {
                let creates =
                    spec.takeover().is_some() && subresource.is_empty() && covered.contains(&"");
                batch
                    .rules
                    .entry((resource.group.clone(), creates))
                    .or_default()
                    .insert(resource.listed_name(subresource));
            }
            endpoints.extend(covered.into_iter().map(|it| (*resource, it)));
        }
        batch.clauses = Clauses::of(spec, &endpoints);
        batch.length = batch.clauses.length() + cel::list(&batch.names).len();
        batch.parks = spec.parks();
        batch.has_groups = batch.clauses.users().is_none();
        batch
    }

    /// Adds one registration's batch to `batches`. `room` is the bytes left in the configuration.
    pub(super) fn join(
        self,
        batches: &mut Vec<Self>,
        room: &mut usize,
        authority_bytes: usize,
    ) -> Result<(), Excess> {
        if self.rules.is_empty() {
            return Ok(());
        }
        if self.length > MAX_EXPRESSION {
            return Err(Excess::Expression);
        }
        // A group keeps its batch from sharing an entry, so it joins others that have one if it can.
        let fits = |batch: &Self| batch.length + self.length_beside(batch) <= MAX_EXPRESSION;
        let alike = batches
            .iter()
            .rposition(|batch| batch.has_groups == self.has_groups);
        let host = alike.or(batches.len().checked_sub(1));
        let host = host
            .and_then(|index| batches.get_mut(index))
            .filter(|batch| fits(batch));
        let bytes = match &host {
            Some(host) => self.bytes_beside(host),
            None => self.bytes_beside(&Self::default()) + ENTRY_BYTES + authority_bytes,
        };
        *room = room.checked_sub(bytes).ok_or(Excess::Configuration)?;
        match host {
            Some(host) => host.absorb(self),
            None => batches.push(self),
        }
        Ok(())
    }

    fn length_beside(&self, host: &Self) -> usize {
        // A fleet's registrations often differ only in what the expression does not test.
        if self.clauses.is_within(&host.clauses) && self.names.is_subset(&host.names) {
            return 0;
        }
        self.length - self.clauses.length_shared_with(&host.clauses)
    }

    /// What joining `host` adds to the configuration. Its users may be listed once more for a bundle.
    fn bytes_beside(&self, host: &Self) -> usize {
        let mut bytes =
            self.length_beside(host) + cel::list(self.clauses.users().unwrap_or_default()).len();
        for (key, endpoints) in &self.rules {
            let known = host.rules.get(key);
            let new = endpoints
                .iter()
                .filter(|name| !known.is_some_and(|it| it.contains(*name)));
            bytes += new.map(|name| name.len() + 2).sum::<usize>();
            bytes += known.map_or(key.0.len() + RULE_BYTES, |_| 0);
        }
        bytes
    }

    fn absorb(&mut self, other: Self) {
        self.length += other.length_beside(self);
        self.clauses.extend(other.clauses);
        self.names.extend(other.names);
        self.has_groups |= other.has_groups;
        self.parks |= other.parks;
        add_rules(&mut self.rules, other.rules);
    }
}

impl Bundle {
    pub(super) fn pack(batches: Vec<Batch>) -> Vec<Self> {
        let mut bundles: Vec<Self> = Vec::new();
        for batch in batches {
            let users = batch.clauses.users().filter(|_| batch.names.is_empty());
            let has_room =
                |bundle: &&mut Self| users.as_ref().is_some_and(|it| bundle.has_room_for(it));
            match bundles.iter_mut().find(has_room) {
                Some(bundle) => {
                    bundle.batches.push(batch);
                    bundle
                        .users
                        .get_or_insert_default()
                        .extend(users.into_iter().flatten());
                }
                None => bundles.push(Self {
                    batches: vec![batch],
                    users,
                }),
            }
        }
        bundles
    }

    fn has_room_for(&self, users: &BTreeSet<String>) -> bool {
        self.users.as_ref().is_some_and(|own| {
            self.batches.len() < MAX_BATCHES
                && own.is_disjoint(users)
                && cel::list(own.union(users)).len() <= MAX_EXPRESSION
        })
    }

    pub(super) fn rules(&self) -> Rules {
        let mut rules = Rules::new();
        for batch in &self.batches {
            add_rules(&mut rules, batch.rules.clone());
        }
        rules
    }

    pub(super) fn conditions(&self) -> Vec<MatchCondition> {
        // Each entry costs every writer a conversion of both objects, so parked fields get none of their own.
        let parks = self.batches.iter().any(|batch| batch.parks);
        let condition = |name: &str, expression: String| MatchCondition {
            name: name.to_owned(),
            expression: match parks {
                true => cel::any([expression, parked::is_under_review()]),
                false => expression,
            },
        };
        if let [only] = self.batches.as_slice() {
            let mut expression = only.clauses.expression();
            if !only.names.is_empty() {
                let names = cel::list(&only.names);
                expression = format!("request.?name.orValue('') in {names} && {expression}");
            }
            return vec![condition("needs-help", expression)];
        }
        let users = cel::list(self.users.iter().flatten());
        let registered = condition(
            "is-registered",
            format!("request.userInfo.username in {users}"),
        );
        let each = self.batches.iter().zip(1..).map(|(batch, number)| {
            condition(
                &format!("needs-help-{number}"),
                batch.clauses.expression_for_subjects(),
            )
        });
        [registered].into_iter().chain(each).collect()
    }
}

fn add_rules(rules: &mut Rules, more: Rules) {
    for (key, endpoints) in more {
        rules.entry(key).or_default().extend(endpoints);
    }
}
