//! One registration in the making: a policy, and the names and namespaces that it covers.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Endpoint, Keeper, MAX_NAMES, Neighbours, Scope, Target, Wish, naming, target::NAME_LABEL,
};
use crate::engine::{
    path::MAX_PATHS,
    registration::{
        KUBE_SYSTEM, Operator, Ownership, RegisteredClient, RegisteredClientSpec, Requirement,
        ResourceRule, Selector, Takeover,
    },
};

/// An endpoint, with the name of one object or `None` for all.
type Name = (Endpoint, Option<String>);

pub(super) struct Part<'a> {
    pub user: String,
    pub policy: RegisteredClientSpec,
    pub label: &'static str,
    /// Those that it covers in each of its namespaces. A stored part cannot tell these from the next.
    pub names: BTreeSet<Name>,
    cluster_names: BTreeSet<Name>,
    is_cluster_scoped: bool,
    /// `None` for all that the policy's selector allows.
    namespaces: Option<BTreeSet<String>>,
    /// The wishes that it fulfils.
    pub served: BTreeSet<Target>,
    pub stored: Option<&'a RegisteredClient>,
}

impl<'a> Part<'a> {
    /// `targets` have one scope.
    pub(super) fn new(wish: &Wish, targets: &[&Target]) -> Self {
        let names = targets
            .iter()
            .map(|it| (it.endpoint.clone(), it.name.clone()));
        let mut part = Self {
            user: wish.user.clone(),
            policy: wish.policy.clone(),
            label: wish.label,
            names: names.collect(),
            cluster_names: BTreeSet::new(),
            is_cluster_scoped: false,
            namespaces: None,
            served: targets.iter().copied().cloned().collect(),
            stored: None,
        };
        match targets.first().map(|it| &it.scope) {
            Some(Scope::Namespace(name)) => part.namespaces = Some([name.clone()].into()),
            Some(Scope::Cluster) => {
                part.cluster_names = std::mem::take(&mut part.names);
                part.is_cluster_scoped = true;
            }
            _ => {}
        }
        part
    }

    /// `None` unless it can be extended: it is for one user, has plain rules, and no tool keeps it.
    pub(super) fn of(stored: &'a RegisteredClient) -> Option<Self> {
        let mut policy = stored.spec.clone();
        let [subject] = <[_; 1]>::try_from(std::mem::take(&mut policy.subjects)).ok()?;
        let mut names = BTreeSet::new();
        for rule in std::mem::take(&mut policy.resources) {
            let mut words = rule.api_groups.iter().chain(&rule.resources);
            if rule.stale_writes.is_some() || words.any(|it| it.contains('*')) {
                return None;
            }
            let objects = rule.resource_names.iter().cloned().map(Some);
            let objects = objects.chain(rule.resource_names.is_empty().then_some(None));
            for group in &rule.api_groups {
                for listed in &rule.resources {
                    let endpoint = Endpoint::listed(group, listed);
                    names.extend(objects.clone().map(|name| (endpoint.clone(), name)));
                }
            }
        }
        let namespaces = match &Vec::from_iter(policy.namespace_selector.requirements())[..] {
            [only] if only.key == NAME_LABEL && only.operator == Operator::In => {
                policy.namespace_selector = Selector::default();
                Some(BTreeSet::from_iter(only.values.iter().cloned()))
            }
            _ => None,
        };
        // The namespaces decide this setting from here on, so it has to agree with them.
        let is_in_kube_system = namespaces.iter().any(|it| it.contains(KUBE_SYSTEM));
        let is_plain = std::mem::take(&mut policy.kube_system) == is_in_kube_system;
        policy.ownership.iter_mut().for_each(normalize);
        (is_plain && Keeper::of(stored).is_none()).then_some(Self {
            user: subject.user_name()?.into_owned(),
            is_cluster_scoped: std::mem::take(&mut policy.cluster_scoped),
            policy,
            label: "",
            names,
            cluster_names: BTreeSet::new(),
            namespaces,
            served: BTreeSet::new(),
            stored: Some(stored),
        })
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &String> {
        self.namespaces.iter().flatten()
    }

    /// Adds the wish's policy to its own if all that it covers is wished for, and takes those targets.
    pub(super) fn strengthen(&mut self, wish: &mut Wish) {
        let is_alike = self.user == wish.user && self.policy.mode == wish.policy.mode;
        let Some(own) = is_alike
            .then(|| self.targets_among(&wish.targets))
            .flatten()
        else {
            return;
        };
        let ownership = match (&self.policy.ownership, &wish.policy.ownership) {
            (Some(known), Some(wished)) => match united(known, wished) {
                None => return,
                both => both,
            },
            (known, wished) => known.clone().or(wished.clone()),
        };
        self.policy.ownership = ownership;
        if wish.policy.stale_writes.ignores_version() {
            self.policy.stale_writes.version_in_apply = wish.policy.stale_writes.version_in_apply;
        }
        wish.targets.retain(|it| !own.contains(it));
        self.served.extend(own);
    }

    /// All that it covers, if that is among `wished`.
    fn targets_among(&self, wished: &BTreeSet<Target>) -> Option<BTreeSet<Target>> {
        let mut own = BTreeSet::new();
        for (endpoint, name) in &self.names {
            let target = |scope| Target {
                endpoint: endpoint.clone(),
                scope,
                name: name.clone(),
            };
            let scopes = match &self.namespaces {
                _ if self.is_cluster_scoped && wished.contains(&target(Scope::Cluster)) => {
                    vec![Scope::Cluster]
                }
                Some(all) => all.iter().cloned().map(Scope::Namespace).collect(),
                None => vec![Scope::Anywhere],
            };
            for scope in scopes {
                own.insert(wished.get(&target(scope))?.clone());
            }
        }
        // With a selector of its own, it may not cover them at all.
        (self.policy.namespace_selector.is_empty() && self.policy.object_selector.is_empty())
            .then_some(own)
    }

    pub(super) fn can_absorb(&self, cell: &Self, neighbours: &Neighbours) -> bool {
        if self.user != cell.user || self.policy != cell.policy {
            return false;
        }
        let all_names = || {
            [self, cell]
                .into_iter()
                .flat_map(|it| it.names.iter().chain(&it.cluster_names))
        };
        let needs_names = [self, cell].iter().any(|it| {
            it.is_in_kube_system() || (it.is_cluster_scoped && it.policy.ownership.is_some())
        });
        let covers_no_other = match (&self.namespaces, &cell.namespaces) {
            _ if cell.names.is_empty() => true,
            (None, None) => true,
            (Some(own), Some(new)) => {
                (cell.names.difference(&self.names))
                    .all(|it| neighbours.rule_out(it, own.difference(new)))
                    && (self.names.difference(&cell.names))
                        .all(|it| neighbours.rule_out(it, new.difference(own)))
            }
            _ => false,
        };
        covers_no_other
            && (!needs_names || all_names().all(|(_, name)| name.is_some()))
            && BTreeSet::from_iter(all_names()).len() <= MAX_NAMES
    }

    pub(super) fn absorb(&mut self, cell: Self) {
        self.names.extend(cell.names);
        self.cluster_names.extend(cell.cluster_names);
        self.is_cluster_scoped |= cell.is_cluster_scoped;
        if let Some(own) = &mut self.namespaces {
            own.extend(cell.namespaces.into_iter().flatten());
        }
        self.served.extend(cell.served);
    }

    fn is_in_kube_system(&self) -> bool {
        self.namespaces.iter().any(|it| it.contains(KUBE_SYSTEM))
    }

    pub(super) fn spec(&self) -> RegisteredClientSpec {
        let mut spec = RegisteredClientSpec {
            subjects: vec![naming::subject(&self.user)],
            resources: self.rules(),
            cluster_scoped: self.is_cluster_scoped,
            kube_system: self.is_in_kube_system(),
            ..self.policy.clone()
        };
        if let Some(namespaces) = &self.namespaces {
            spec.namespace_selector.match_expressions.push(Requirement {
                key: NAME_LABEL.to_owned(),
                operator: Operator::In,
                values: namespaces.iter().cloned().collect(),
            });
        }
        spec
    }

    fn rules(&self) -> Vec<ResourceRule> {
        let mut by_endpoint = BTreeMap::<_, Vec<_>>::new();
        for (endpoint, name) in self.names.union(&self.cluster_names) {
            by_endpoint.entry(endpoint).or_default().push(name.clone());
        }
        let mut alike = BTreeMap::<_, Vec<String>>::new();
        for (endpoint, names) in by_endpoint {
            // A rule with no names covers every object.
            let names: Option<Vec<String>> = names.into_iter().collect();
            let resources = alike
                .entry((&endpoint.group, names.unwrap_or_default()))
                .or_default();
            resources.push(endpoint.listed_name());
        }
        let rule = |((group, resource_names), resources): ((&String, _), _)| ResourceRule {
            api_groups: vec![group.clone()],
            resources,
            resource_names,
            stale_writes: None,
        };
        alike.into_iter().map(rule).collect()
    }
}

/// One spelling for each meaning. A manager's own updates are released unasked, but not by a
/// registration that only yields.
pub(super) fn normalize(ownership: &mut Ownership) {
    ownership.former_managers.sort();
    ownership.r#yield.sort();
    let others = ownership
        .former_managers
        .iter()
        .filter(|it| **it != ownership.manager);
    if ownership.takeover == Takeover::Release
        && (ownership.r#yield.is_empty() || others.count() > 0)
    {
        ownership
            .former_managers
            .retain(|it| *it != ownership.manager);
    }
}

/// `None` if no ownership does just what both do.
fn united(known: &Ownership, wished: &Ownership) -> Option<Ownership> {
    let mut takeovers = [known, wished]
        .into_iter()
        .filter(|it| !it.former_managers.is_empty());
    let takeover = takeovers
        .clone()
        .next()
        .map_or(Takeover::Release, |it| it.takeover);
    let former = [known, wished]
        .into_iter()
        .flat_map(|it| match &it.former_managers[..] {
            [] if it.r#yield.is_empty() && takeover == Takeover::Release => {
                std::slice::from_ref(&it.manager)
            }
            listed => listed,
        });
    let former = BTreeSet::from_iter(former.cloned());
    let paths = BTreeSet::from_iter(known.r#yield.iter().chain(&wished.r#yield).cloned());
    let fits = known.manager == wished.manager
        && takeovers.all(|it| it.takeover == takeover)
        && former.len().max(paths.len()) <= MAX_PATHS;
    let mut both = Ownership {
        manager: known.manager.clone(),
        former_managers: Vec::from_iter(former),
        takeover,
        r#yield: Vec::from_iter(paths),
    };
    normalize(&mut both);
    fits.then_some(both)
}
