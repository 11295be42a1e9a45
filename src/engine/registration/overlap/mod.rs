//! Which registrations are hidden: the first by name that covers a write decides it alone.
//!
//! Two overlap if one write can meet both. Labels change at any time, so selectors overlap unless
//! they contradict each other. Only the API server knows who is in a group, so a user and a group
//! overlap only where Kubernetes itself puts a service account into the group.
//!
//! Observe mode is meant to give way to every other registration, so only one like it can hide it.

mod label_space;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use self::label_space::LabelSpace;
use super::{
    AUTHENTICATED, ENABLED_LABEL, KUBE_SYSTEM, RegisteredClient, RegisteredClientSpec,
    ResourceRule, SYSTEM_NAMESPACES, Subject, User, coverage::SERVICE_ACCOUNTS, passes_webhooks,
};
use crate::engine::schema::ResourceType;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The first registration that hides another, and one write where it does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Overlap {
    pub hidden_by: String,
    example: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Writer {
    User(String),
    Group(String),
}

struct Endpoint<'a> {
    resource: &'a ResourceType,
    subresource: &'a str,
}

/// What one registration covers, whoever writes, in a form that is quick to compare.
struct Reach<'a> {
    spec: &'a RegisteredClientSpec,
    namespaces: LabelSpace<'a>,
    objects: LabelSpace<'a>,
    rules: Vec<RuleReach<'a>>,
}

struct RuleReach<'a> {
    /// Indexes into the list of endpoints.
    namespaced: BTreeSet<usize>,
    cluster_scoped: BTreeSet<usize>,
    /// Empty for any name.
    names: BTreeSet<&'a str>,
}

/// The registrations seen so far, by their subjects and by the groups that those are in.
#[derive(Default)]
struct Writers {
    named: HashMap<Writer, Vec<usize>>,
    members: HashMap<Writer, Vec<(usize, Writer)>>,
}

/// The registrations that are hidden, wholly or in part, by their names. `registrations` are in
/// order of name.
pub(crate) fn hidden<'c>(
    registrations: &[&'c RegisteredClient],
    resources: &[&ResourceType],
    own_namespace: &str,
) -> BTreeMap<&'c str, Overlap> {
    // The sweep serves every registration in turn, so nothing is hidden where it acts alone.
    let routed = resources.iter().filter(|it| passes_webhooks(&it.group));
    let endpoints: Vec<_> = routed
        .flat_map(|resource| {
            resource.endpoints().map(|subresource| Endpoint {
                resource,
                subresource,
            })
        })
        .collect();
    let mut earlier = Vec::<(&str, Reach<'_>)>::new();
    let mut writers = Writers::default();
    let mut hidden = BTreeMap::new();
    for registration in registrations {
        let own: Vec<_> = registration.spec.subjects.iter().map(Writer::of).collect();
        let reach = Reach::of(&registration.spec, &endpoints, own_namespace);
        // `yield` goes by object and field manager, so it is at work whichever registration comes first.
        let rivals = if registration.spec.parks() {
            Vec::new()
        } else {
            writers.sharing(&own)
        };
        let overlap = rivals.iter().find_map(|(index, writer)| {
            let (name, first) = earlier.get(*index)?;
            let are_rivals = first.spec.only_observes() == reach.spec.only_observes();
            let place = are_rivals.then(|| first.shared_with(&reach, &endpoints))??;
            Some(Overlap {
                hidden_by: (*name).to_owned(),
                example: format!("{writer} writes {place}"),
            })
        });
        hidden.extend(overlap.map(|overlap| (registration.name(), overlap)));
        writers.add(earlier.len(), own);
        earlier.push((registration.name(), reach));
    }
    hidden
}

impl Writer {
    fn of(subject: &Subject) -> Self {
        match subject.user_name() {
            Some(name) => Self::User(name.into_owned()),
            None => Self::Group(subject.name.clone()),
        }
    }

    /// The groups that are sure to hold this writer.
    fn groups(&self) -> Vec<Self> {
        let mut groups = match self {
            Self::User(name) => User::with_sure_groups(name).groups,
            Self::Group(name) if name.starts_with("system:serviceaccounts:") => {
                vec![SERVICE_ACCOUNTS.to_owned()]
            }
            Self::Group(_) => Vec::new(),
        };
        groups.push(AUTHENTICATED.to_owned());
        groups.into_iter().map(Self::Group).collect()
    }
}

impl Writers {
    fn add(&mut self, index: usize, writers: Vec<Writer>) {
        for writer in writers {
            for group in writer.groups() {
                let members = self.members.entry(group).or_default();
                members.push((index, writer.clone()));
            }
            self.named.entry(writer).or_default().push(index);
        }
    }

    /// The registrations that share a writer with `own`, in order, each with one such writer.
    fn sharing<'w>(&'w self, own: &'w [Writer]) -> Vec<(usize, &'w Writer)> {
        let mut found = Vec::new();
        for writer in own {
            for name in writer.groups().iter().chain([writer]) {
                let indexes = self.named.get(name).into_iter().flatten();
                found.extend(indexes.map(|index| (*index, writer)));
            }
            let members = self.members.get(writer).into_iter().flatten();
            found.extend(members.map(|(index, member)| (*index, member)));
        }
        found.sort_by_key(|(index, _)| *index);
        found.dedup_by_key(|(index, _)| *index);
        found
    }
}

impl<'a> Reach<'a> {
    fn of(
        spec: &'a RegisteredClientSpec,
        endpoints: &[Endpoint<'_>],
        own_namespace: &'a str,
    ) -> Self {
        let closed = (SYSTEM_NAMESPACES.into_iter())
            .filter(|name| *name != KUBE_SYSTEM || !spec.covers_kube_system())
            .chain([own_namespace]);
        let rule_reach = |rule: &'a ResourceRule| {
            let covered = |namespaced: bool| {
                let indexed = endpoints.iter().enumerate();
                indexed
                    .filter(|(_, it)| it.resource.namespaced == namespaced)
                    .filter(|(_, it)| it.is_covered_by(spec, rule))
                    .map(|(index, _)| index)
                    .collect()
            };
            RuleReach {
                namespaced: covered(true),
                cluster_scoped: covered(false),
                names: rule.resource_names.iter().map(String::as_str).collect(),
            }
        };
        Self {
            spec,
            namespaces: LabelSpace::of(&spec.namespace_selector)
                .with(ENABLED_LABEL, "true")
                .with_any(NAME_LABEL)
                .without(NAME_LABEL, closed),
            objects: LabelSpace::of(&spec.object_selector).without(ENABLED_LABEL, ["false"]),
            rules: spec.resources.iter().map(rule_reach).collect(),
        }
    }

    /// Describes an object that both cover.
    fn shared_with(&self, other: &Self, endpoints: &[Endpoint<'_>]) -> Option<String> {
        let share_namespace = self.namespaces.meets(&other.namespaces);
        let share_cluster = self.spec.cluster_scoped && other.spec.cluster_scoped;
        if !(share_namespace || share_cluster) || !self.objects.meets(&other.objects) {
            return None;
        }
        let mut pairs =
            (self.rules.iter()).flat_map(|own| other.rules.iter().map(move |theirs| (own, theirs)));
        let (index, name) =
            pairs.find_map(|(own, theirs)| own.shared_with(theirs, share_namespace))?;
        let endpoint = endpoints.get(index)?;

        let mut place = endpoint.to_string();
        place.extend(name.map(|name| format!(" {name:?}")));
        place += &labelled(self.objects.example(&other.objects));
        if endpoint.resource.namespaced {
            let mut labels = self.namespaces.example(&other.namespaces);
            labels.remove(ENABLED_LABEL);
            match labels.remove(NAME_LABEL).flatten() {
                Some(name) => place += &format!(" in the namespace {name}"),
                None if labels.is_empty() => {}
                None => place += &format!(" in a namespace{}", labelled(labels)),
            }
        }
        Some(place)
    }
}

impl<'a> RuleReach<'a> {
    /// An endpoint of both rules, and a name of both unless any will do.
    fn shared_with(&self, other: &Self, in_namespace: bool) -> Option<(usize, Option<&'a str>)> {
        let name = if self.names.is_empty() || other.names.is_empty() {
            self.names.first().or(other.names.first())
        } else {
            Some(self.names.intersection(&other.names).next()?)
        };
        let namespaced = in_namespace.then(|| self.namespaced.intersection(&other.namespaced));
        let cluster_scoped = self.cluster_scoped.intersection(&other.cluster_scoped);
        let mut shared = namespaced.into_iter().flatten().chain(cluster_scoped);
        Some((*shared.next()?, name.copied()))
    }
}

impl Endpoint<'_> {
    fn is_covered_by(&self, spec: &RegisteredClientSpec, rule: &ResourceRule) -> bool {
        let (group, plural) = (&self.resource.group, &self.resource.plural);
        (self.resource.namespaced || spec.cluster_scoped)
            && rule.names(group, plural, self.subresource)
            && spec.can_act_on(group, plural, self.subresource)
    }
}

fn labelled(labels: BTreeMap<&str, Option<&str>>) -> String {
    let each = labels.into_iter().map(|(key, value)| match value {
        Some(value) => format!("{key}={value}"),
        None => key.to_owned(),
    });
    each.reduce(|listed, next| format!("{listed},{next}"))
        .map_or_else(String::new, |listed| format!(" labelled {listed}"))
}

impl fmt::Display for Overlap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} comes first by name and decides wherever both apply, as when {}",
            self.hidden_by, self.example
        )
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(formatter, "{name:?}"),
            Self::Group(name) => write!(formatter, "a member of {name:?}"),
        }
    }
}

impl fmt::Display for Endpoint<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.resource.qualified_name())?;
        match self.subresource {
            "" => Ok(()),
            subresource => write!(formatter, "/{subresource}"),
        }
    }
}

#[cfg(test)]
mod tests;
