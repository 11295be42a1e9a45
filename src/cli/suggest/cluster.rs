//! Reads `managedFields` from the cluster: to survey them, or to follow up on a log's refused applies.

use std::collections::BTreeSet;
use std::pin::pin;

use futures::TryStreamExt as _;
use kube::Client;
use serde_json::Value;

use super::{Args, inquiry::Inquiry, release::Id, sights::Sights};
use crate::{
    cli::{
        failure,
        output::{self, counted},
        resources::{Resources, Unread, require_namespace, scope},
    },
    cluster::transport::pages::Collection,
    diagnose::suggest::{Search, Survey, can_help},
    engine::schema::ResourceType,
};

const VERBS: [&str; 2] = ["list", "patch"];

fn is_wanted(resource: &ResourceType) -> bool {
    can_help(&resource.group, &resource.plural)
}

/// Also gives the Helm releases that the objects name.
pub(super) async fn survey(
    args: &Args,
    sights: &Sights,
    inquiry: &mut Inquiry,
) -> anyhow::Result<BTreeSet<Id>> {
    let (Sights { client, served, .. }, Inquiry { survey, gaps, .. }) = (sights, inquiry);
    let namespace = args.scope.namespace(client);
    let resources = served.select(&args.resources, &VERBS, namespace.is_none(), is_wanted)?;
    output::progress(format_args!(
        "Reading managedFields in {}.",
        scope(namespace)
    ));
    let (mut has_contents, mut releases) = (false, BTreeSet::new());
    let visit = |resource: &ResourceType, object: &Value| {
        has_contents |= resource.namespaced;
        releases.extend(Id::of(object));
        survey.add_object(&resource.group, &resource.plural, object);
    };
    read_all(client, &resources, namespace, gaps, visit).await?;
    add_unavailable(served, &args.resources, gaps);
    if let Some(name) = namespace.filter(|_| !has_contents)
        && !require_namespace(client, namespace).await?
    {
        gaps.push(format!(
            "nothing is in the namespace {name}, which may not exist"
        ));
    }
    Ok(releases)
}

fn add_unavailable(served: &Resources, names: &[String], gaps: &mut Vec<String>) {
    for api in served.unavailable(names) {
        gaps.push(format!("the API {api} is unavailable"));
    }
}

/// Adds the objects that the log's refused applies will be refused on next. Gives the cluster's client
/// if that has some of them.
pub(super) async fn find_related(args: &Args, inquiry: &mut Inquiry) -> Option<Client> {
    let (Inquiry { survey, gaps, .. }, mut reached) = (inquiry, None);
    let mut searches = survey.searches(args.scope.all_namespaces);
    if !searches.is_empty() && !args.offline {
        let names_cluster = args.names_cluster();
        let mut missed = Vec::new();
        let outcome = match args.connection.client().await {
            Ok(client) => {
                search(
                    args,
                    reached.insert(client),
                    survey,
                    &mut searches,
                    &mut missed,
                )
                .await
            }
            // A log is often read far from its cluster, and nobody asked for this one.
            Err(error) if !names_cluster => {
                let cause = failure::sentence(error.as_ref());
                output::warning(format_args!("did not look for related objects: {cause}"));
                Ok(())
            }
            Err(error) => Err(error),
        };
        if let Err(error) = outcome {
            missed.push(failure::sentence(error.as_ref()));
        }
        // The log was read in full, so the search fails the command only if a flag directed it.
        let is_directed =
            names_cluster || args.scope.all_namespaces || args.only_namespace().is_some();
        for cause in missed {
            let gap = format!("related objects may be missing: {cause}");
            if is_directed {
                gaps.push(gap);
            } else {
                output::warning(gap);
            }
        }
    }
    let is_its_cluster = searches.iter().any(Search::is_confirmed);
    for search in searches {
        survey.adopt(search);
    }
    reached.filter(|_| is_its_cluster)
}

async fn search(
    args: &Args,
    client: &Client,
    survey: &Survey,
    searches: &mut [Search],
    gaps: &mut Vec<String>,
) -> anyhow::Result<()> {
    let served = Resources::discover(client).await?;
    let resources = served.select(&[], &VERBS, args.only_namespace().is_none(), is_wanted)?;
    for search in searches.iter_mut() {
        for (group, plural, namespace, name) in search.samples() {
            let is_its = |found: &&&ResourceType| found.group == group && found.plural == plural;
            let Some(resource) = resources.iter().find(is_its) else {
                continue;
            };
            let named = Collection::metadata(resource, namespace.as_deref(), Some(&name));
            if let Some(sample) = pin!(named.list(client)).try_next().await? {
                search.confirm(&sample.parse(resource)?);
            }
        }
    }
    let mut confirmed = searches
        .iter()
        .filter(|search| search.is_confirmed())
        .peekable();
    if confirmed.peek().is_none() {
        output::warning(
            "this cluster has none of the refused objects; if the log is another's, give --context",
        );
        return Ok(());
    }
    add_unavailable(&served, &[], gaps);
    // One list across all namespaces is cheaper than several, but it takes more rights than one.
    let namespaces: BTreeSet<_> = confirmed
        .flat_map(Search::namespaces)
        .map(str::to_owned)
        .collect();
    let is_one = namespaces.len() == 1 && !args.scope.all_namespaces;
    let sole = namespaces.first().filter(|_| is_one).map(String::as_str);
    output::progress("Looking in the cluster for other objects of the same managers.");
    let visit = |resource: &ResourceType, object: &Value| {
        survey.offer(searches, &resource.group, &resource.plural, object);
    };
    read_all(
        client,
        &resources,
        args.only_namespace().or(sole),
        gaps,
        visit,
    )
    .await
}

async fn read_all(
    client: &Client,
    resources: &[&ResourceType],
    namespace: Option<&str>,
    gaps: &mut Vec<String>,
    mut visit: impl FnMut(&ResourceType, &Value),
) -> anyhow::Result<()> {
    let (mut objects, mut unread) = (0, Unread::default());
    for resource in resources {
        let mut list = pin!(Collection::metadata(resource, namespace, None).list(client));
        let outcome = loop {
            match list.try_next().await {
                Ok(Some(raw)) => match raw.parse(resource) {
                    Ok(object) => visit(resource, &object),
                    Err(error) => {
                        gaps.push(format!("cannot read {}: {error}", raw.label(resource)))
                    }
                },
                end => break end,
            }
            objects += 1;
        };
        if let Err(error) = outcome {
            unread.add(resource, error.code(), &error);
        }
    }
    let read = unread.finish(resources.len(), "list")?;
    output::progress(format_args!(
        "Read {} of {}.",
        counted(objects, "object"),
        counted(read as u64, "resource")
    ));
    if read < resources.len() {
        let missed = counted((resources.len() - read) as u64, "resource");
        gaps.push(format!("{missed} could not be read"));
    }
    Ok(())
}
