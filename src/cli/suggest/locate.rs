//! Finds the objects that an error is about. Tools name them in part, or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use anyhow::{Context as _, ensure};
use futures::TryStreamExt as _;
use kube::Client;
use serde_json::Value;

use super::{Args, sights::Sights};
use crate::{
    cluster::transport::{api, pages::Collection},
    diagnose::{
        shell::quote,
        suggest::{
            can_help,
            pasted::{Failure, Mention},
        },
    },
    engine::{object::Object as _, schema::ResourceType},
};

/// How many candidates are kept, and how many of them a question names.
const MAX_CANDIDATES: usize = 500;
const MAX_NAMED: usize = 5;

/// The object of a failure, with its metadata if the cluster showed it.
pub(super) struct Located {
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: String,
    pub object: Option<Value>,
}

/// The objects of one failure, or what the user has to tell.
pub(super) type Found = Result<Vec<Located>, String>;

/// A resource by its index, a namespace and a name.
type Query<'a> = (usize, Option<&'a str>, Option<&'a str>);

/// From the error and the arguments alone.
pub(super) fn by_text(args: &Args, failure: &Failure) -> Found {
    let named = |argument: &String| {
        let (kind, name) = split(argument);
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        let mut object = failure.object.clone();
        object.kind.get_or_insert_with(|| kind.to_owned());
        object.name = name.map(str::to_owned);
        // One output may hold the conflicts of several kinds.
        (object.group.get_or_insert_with(|| group.to_owned()) == group).then_some(object)
    };
    let mut objects = Vec::from_iter(args.resources.iter().filter_map(named));
    if objects.is_empty() || (failure.object.name.is_some() && failure.object.kind.is_some()) {
        let mut object = failure.object.clone();
        object.group = object.group.or_else(|| given_group(args, &failure.object));
        objects = vec![object];
    }
    let place = |object| placed(args, failure, object);
    objects.into_iter().map(place).collect()
}

/// Flux names the kind but not the group. The arguments of that kind tell it, if they agree.
fn given_group(args: &Args, object: &Mention) -> Option<String> {
    let group_of = |argument: &String| {
        let (kind, _) = split(argument);
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        let given = Mention {
            kind: Some(kind.to_owned()),
            ..Mention::default()
        };
        (given.guessed_resource() == object.guessed_resource()).then(|| group.to_owned())
    };
    let mut groups = BTreeSet::from_iter(args.resources.iter().filter_map(group_of));
    groups.pop_first().filter(|_| groups.is_empty())
}

fn placed(args: &Args, failure: &Failure, mut object: Mention) -> Result<Located, String> {
    object.name = failure.object.name.clone().or(object.name);
    let namespace = object.namespace.clone();
    let namespace = namespace.or(args.only_namespace().map(str::to_owned));
    let (Some(group), Some(resource), Some(name)) =
        (&object.group, object.guessed_resource(), &object.name)
    else {
        return Err(format!(
            "which {object} it is: reach its cluster, or name it as in `deployments.apps/web -n shop`"
        ));
    };
    // A mask hides a namespace that the object does have, so -A cannot answer for it.
    let may_have_none =
        args.scope.all_namespaces && (failure.object.name.is_none() || failure.rivals.is_empty());
    if namespace.is_none() && !object.is_cluster_scoped && !may_have_none {
        return Err(format!(
            "the namespace of {object}: give -n, or -A if the object has none"
        ));
    }
    Ok(Located {
        group: group.clone(),
        resource,
        namespace: namespace.filter(|_| !object.is_cluster_scoped),
        name: name.clone(),
        object: None,
    })
}

/// One answer for each failure.
pub(super) async fn in_cluster(
    args: &Args,
    sights: &Sights,
    failures: &[Failure],
) -> anyhow::Result<Vec<Found>> {
    let Sights { client, served, .. } = sights;
    let resources = served.select(&[], &["list", "patch"], true, |_| true)?;
    let mut chosen = Vec::new();
    for (kind, name) in args.resources.iter().map(|argument| split(argument)) {
        ensure!(name != Some(""), "name the object as in deployment/web");
        chosen.push((&served.resolve(kind)?.resource, name));
    }
    // An argument speaks only of the conflicts that an object of its kind can have had.
    let chosen_for =
        |object: &Mention| Vec::from_iter(chosen.iter().filter(|(it, _)| may_be(object, it)));
    let mut queries = BTreeMap::<Query<'_>, Vec<usize>>::new();
    for (number, Failure { object, .. }) in failures.iter().enumerate() {
        let namespace = object.namespace.as_deref().or(args.only_namespace());
        let chosen = chosen_for(object);
        let of_its_type = resources
            .iter()
            .enumerate()
            .filter(|(_, it)| may_be(object, it));
        for (index, resource) in of_its_type {
            let given = chosen
                .iter()
                .filter(|(it, _)| it.qualified_name() == resource.qualified_name());
            let mut names = Vec::from_iter(given.map(|(_, name)| object.name.as_deref().or(*name)));
            if chosen.is_empty() || (object.name.is_some() && object.kind.is_some()) {
                names = vec![object.name.as_deref()];
            }
            names.dedup();
            for name in names {
                let query = (index, namespace.filter(|_| resource.namespaced), name);
                queries.entry(query).or_default().push(number);
            }
        }
    }

    let mut candidates = Vec::from_iter(failures.iter().map(|_| Vec::new()));
    let mut are_hidden = vec![false; failures.len()];
    for ((index, namespace, name), numbers) in queries {
        let resource = resources[index];
        let mut visit = |object: Value| {
            for &number in &numbers {
                let failure = &failures[number];
                // An owner may have lost its field for a moment, and the error still names the object.
                let is_named = failure.object.name.is_some() && failure.object.kind.is_some();
                if (is_named || failure.rivals_in(&object).is_some())
                    && candidates[number].len() < MAX_CANDIDATES
                {
                    candidates[number].push(located(resource, &object));
                }
            }
        };
        let mut outcome = list(client, resource, namespace, name, &mut visit).await;
        let is_forbidden = |outcome: &Result<(), api::Error>| {
            outcome
                .as_ref()
                .is_err_and(|error| error.code() == Some(403))
        };
        if is_forbidden(&outcome) && namespace.is_none() && resource.namespaced {
            let own = Some(client.default_namespace());
            outcome = list(client, resource, own, name, &mut visit).await;
        }
        if is_forbidden(&outcome) {
            numbers.iter().for_each(|&number| are_hidden[number] = true);
        } else {
            outcome.with_context(|| format!("cannot list {}", resource.qualified_name()))?;
        }
    }
    let are_chosen = |object: &Mention| {
        let chosen = chosen_for(object);
        object.name.is_none() && !chosen.is_empty() && chosen.iter().all(|(_, name)| name.is_some())
    };
    let answers = failures.iter().zip(candidates).zip(are_hidden);
    let answer = |((failure, found), is_hidden): ((&Failure, Vec<Located>), bool)| match found.len()
    {
        0 if is_hidden => by_text(args, failure)
            .map_err(|question| format!("{question}; you may not list all that it could be")),
        0 => Err(format!(
            "where the {} is: this cluster has none with that conflict; give --context, or --offline",
            failure.object
        )),
        _ if are_chosen(&failure.object) => Ok(found),
        _ => the_one(args, failure, found),
    };
    Ok(answers.map(answer).collect())
}

/// One autoscaler owns the replicas of many objects, but the client has applied to few of them.
fn the_one(args: &Args, failure: &Failure, mut found: Vec<Located>) -> Found {
    let manager = args.field_manager.as_deref().or(failure.manager.as_deref());
    let was_applied = |it: &Located| {
        let mut appliers = it.object.iter().flat_map(|object| failure.appliers(object));
        appliers.any(|applier| Some(applier) == manager)
    };
    if !failure.is_repeated && found.iter().any(was_applied) {
        found.retain(was_applied);
    }
    if found.len() == 1 {
        return Ok(found);
    }
    let arguments = found.iter().take(MAX_NAMED).map(|it| match &it.namespace {
        Some(namespace) => format!("{}/{} -n {namespace}", it.resource, quote(&it.name)),
        None => format!("{}/{}", it.resource, quote(&it.name)),
    });
    Err(format!(
        "which of {} objects it is; name those that failed, as in: {}",
        found.len(),
        Vec::from_iter(arguments).join(", ")
    ))
}

fn split(argument: &str) -> (&str, Option<&str>) {
    let halves = argument.split_once('/');
    halves.map_or((argument, None), |(kind, name)| (kind, Some(name)))
}

fn may_be(object: &Mention, resource: &ResourceType) -> bool {
    let is_called = |kind: &String| [&resource.kind, &resource.plural].contains(&kind);
    // No webhook helps a Lease, but its conflict is still owed an answer.
    let helps = || resource.plural == "leases" || can_help(&resource.group, &resource.plural);
    object.group.as_ref().is_none_or(|it| *it == resource.group)
        && object.kind.as_ref().map_or_else(helps, is_called)
}

fn located(resource: &ResourceType, object: &Value) -> Located {
    Located {
        group: resource.group.clone(),
        resource: resource.plural.clone(),
        namespace: object.namespace().map(str::to_owned),
        name: object.name().to_owned(),
        object: Some(object.clone()),
    }
}

async fn list(
    client: &Client,
    resource: &ResourceType,
    namespace: Option<&str>,
    name: Option<&str>,
    visit: &mut impl FnMut(Value),
) -> Result<(), api::Error> {
    let mut objects = pin!(Collection::metadata(resource, namespace, name).list(client));
    while let Some(raw) = objects.try_next().await? {
        visit(raw.parse(resource)?);
    }
    Ok(())
}
