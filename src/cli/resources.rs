//! Resources by the names that kubectl takes, and those of them that could not be read.

use anyhow::{Context as _, anyhow, bail, ensure};
use kube::Client;

use super::output;
use crate::{
    cluster::{
        discovery::{Discovered, Discovery, discover_all},
        lookup,
    },
    engine::schema::ResourceType,
};

/// How many forbidden resources a warning names.
const MAX_NAMED: usize = 8;

/// What a cluster serves, in the order of kubectl's preference.
pub(super) struct Resources(Discovery);

/// Resources that could not be read. Each is a warning, unless that leaves nothing.
#[derive(Default)]
pub(super) struct Unread {
    forbidden: Vec<String>,
    failed: Vec<String>,
}

impl Resources {
    pub(super) async fn discover(client: &Client) -> anyhow::Result<Self> {
        discover_all(client)
            .await
            .map(Self)
            .context("cannot discover the cluster's resources")
    }

    pub(super) fn all(&self) -> &[Discovered] {
        &self.0.found
    }

    pub(super) fn preferred(&self, group: &str, plural: &str) -> Option<&ResourceType> {
        let preferred = self.0.found.iter().filter(|found| found.preferred);
        (preferred.map(|found| &found.resource)).find(|it| it.group == group && it.plural == plural)
    }

    /// The APIs that are down and may serve more of what [`Self::select`] gives for `names`. They
    /// cannot add to a resource that was named, but they can to a category or to everything.
    pub(super) fn unavailable(&self, names: &[String]) -> &[String] {
        let is_open = names.is_empty() || names.iter().any(|name| self.resolve(name).is_err());
        if is_open { &self.0.stale } else { &[] }
    }

    /// Takes a plural, singular, kind or short name, then optionally `.GROUP` or `.VERSION.GROUP`.
    pub(super) fn resolve(&self, name: &str) -> anyhow::Result<&Discovered> {
        let lowered = name.to_lowercase();
        let (bare, qualifier) = lowered
            .split_once('.')
            .map_or((lowered.as_str(), None), |(bare, rest)| (bare, Some(rest)));
        let candidates = || self.0.found.iter().filter(|found| is_in(found, qualifier));
        let is_called = |found: &&Discovered| {
            [
                &found.resource.plural,
                &found.singular,
                &found.resource.kind,
            ]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(bare))
        };
        candidates()
            .find(is_called)
            .or_else(|| {
                candidates().find(|found| found.short_names.iter().any(|short| short == bare))
            })
            .ok_or_else(|| anyhow!("the cluster has no resource {name:?}; {}", self.hint(bare)))
    }

    /// The resources or categories in `names`, each once. With no names, every resource that is
    /// `wanted`, and of the cluster-scoped ones only with `all_namespaces`. All support `verbs`.
    pub(super) fn select(
        &self,
        names: &[String],
        verbs: &[&str],
        all_namespaces: bool,
        wanted: impl Fn(&ResourceType) -> bool,
    ) -> anyhow::Result<Vec<&ResourceType>> {
        let lacking = |found: &Discovered| verbs.iter().find(|verb| !found.supports(verb));
        let usable = || {
            self.0
                .found
                .iter()
                .filter(|found| found.preferred && lacking(found).is_none())
        };
        if names.is_empty() {
            let in_scope = usable()
                .map(|found| &found.resource)
                .filter(|resource| resource.namespaced || all_namespaces);
            return Ok(in_scope.filter(|resource| wanted(resource)).collect());
        }
        let mut chosen = Vec::new();
        for name in names {
            let mut category = usable()
                .filter(|found| found.categories.contains(name))
                .peekable();
            match self.resolve(name) {
                Ok(found) => match lacking(found) {
                    Some(verb) => bail!("{} have no verb {verb}", found.resource.qualified_name()),
                    None => chosen.push(&found.resource),
                },
                Err(_) if category.peek().is_some() => {
                    chosen.extend(category.map(|found| &found.resource))
                }
                Err(error) => return Err(error),
            }
        }
        chosen.sort_by_key(|resource| resource.qualified_name());
        chosen.dedup_by_key(|resource| resource.qualified_name());
        Ok(chosen)
    }

    fn hint(&self, bare: &str) -> String {
        let plurals: Vec<&str> = self
            .0
            .found
            .iter()
            .map(|found| found.resource.plural.as_str())
            .collect();
        let nearest = similar::get_close_matches(bare, &plurals, 1, 0.75);
        match self
            .0
            .found
            .iter()
            .find(|found| nearest.contains(&found.resource.plural.as_str()))
        {
            Some(found) => format!("did you mean {}?", found.resource.qualified_name()),
            None => "`kubectl api-resources` lists them".to_owned(),
        }
    }
}

/// As in kubectl, the first labels of a group stand for it: `roles.rbac`.
fn is_in(found: &Discovered, qualifier: Option<&str>) -> bool {
    let Some(qualifier) = qualifier else {
        return found.preferred;
    };
    let ResourceType { group, version, .. } = &found.resource;
    let is_group = group
        .strip_prefix(qualifier)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    (found.preferred && is_group) || qualifier.split_once('.') == Some((version, group))
}

/// Where a command looks, for its progress line.
pub(super) fn scope(namespace: Option<&str>) -> String {
    namespace.map_or_else(
        || "all namespaces".to_owned(),
        |name| format!("namespace {name}"),
    )
}

/// The API server lists a namespace that does not exist as an empty one, which would look fine.
/// Gives `false` if the user may not find out.
pub(super) async fn require_namespace(client: &Client, name: Option<&str>) -> anyhow::Result<bool> {
    let Some(name) = name else {
        return Ok(true);
    };
    match lookup::namespace_labels(client, name).await {
        Ok(_) => Ok(true),
        Err(error) if error.code() == Some(404) => bail!("the cluster has no namespace {name}"),
        Err(error) if error.code() == Some(403) => {
            output::warning(format_args!(
                "you may not read the namespace {name}; assuming that it exists"
            ));
            Ok(false)
        }
        Err(error) => Err(error).with_context(|| format!("cannot read the namespace {name}")),
    }
}

impl Unread {
    /// `code` is the HTTP status, if there was one.
    pub(super) fn add(
        &mut self,
        resource: &ResourceType,
        code: Option<u16>,
        error: &(dyn std::error::Error + 'static),
    ) {
        let name = resource.qualified_name();
        if code == Some(403) {
            self.forbidden.push(name);
        } else {
            output::warning(format_args!(
                "cannot read {name}: {}",
                super::failure::sentence(error)
            ));
            self.failed.push(name);
        }
    }

    pub(super) fn names(&self) -> Vec<String> {
        [self.forbidden.as_slice(), &self.failed].concat()
    }

    /// Names the forbidden resources in one warning, and returns how many of the `tried` were read.
    pub(super) fn finish(mut self, tried: usize, verb: &str) -> anyhow::Result<usize> {
        let read = tried.saturating_sub(self.forbidden.len() + self.failed.len());
        if !self.forbidden.is_empty() {
            let more = self
                .forbidden
                .split_off(MAX_NAMED.min(self.forbidden.len()))
                .len();
            let rest = if more == 0 {
                String::new()
            } else {
                format!(" and {more} more")
            };
            output::warning(format_args!(
                "you may not {verb} {}{rest}",
                self.forbidden.join(", ")
            ));
        }
        ensure!(read > 0, "none of the resources could be read");
        Ok(read)
    }
}
