//! `deconflict fights`.

mod report;

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::{StreamExt as _, future, stream};
use jiff::SignedDuration;
use serde_json::Value;

use self::report::{Fight, FightSummary};
use super::{
    connection::{ConnectionArgs, InstallationArgs, ScopeArgs},
    output::{self, OutputArgs, counted},
    resources::{Resources, Unread, require_namespace, scope},
};
use crate::{
    cluster::transport::{api, raw},
    diagnose::fights::{
        Tracker,
        watch::{Seen, Watch},
    },
    engine::{object::Object as _, registration::Exemption, schema::ResourceType},
};

/// How many watches are being opened at a time.
const OPENING: usize = 16;

/// Watch for a while and name the objects being fought over
///
/// A fight is a path that returns to an earlier value at least three times, and that two field
/// managers keep changing. Ctrl-C ends the watch early and still reports. No value is printed. The
/// exit code is 1 for a fight, and else 2 if a resource could not be watched.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deconflict fights -A
  deconflict fights -n shop deploy,cm --duration 10m")]
pub(super) struct Args {
    /// The resources to watch [default: all but Events and Leases]
    #[arg(value_name = "RESOURCE", value_delimiter = ',')]
    resources: Vec<String>,

    /// How long to watch, such as 45s, 10m or 1h30m
    #[arg(long, default_value = "30s", value_parser = duration)]
    duration: Duration,

    #[command(flatten)]
    scope: ScopeArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    installation: InstallationArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

/// An object that has changed. Memory grows with these, not with the cluster.
struct Followed<'a> {
    resource: &'a ResourceType,
    tracker: Tracker,
    is_fought_over: bool,
}

/// Resource, namespace and name.
type ObjectKey = (String, Option<String>, String);

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.connection.client().await?;
    let namespace = args.scope.namespace(&client);
    let served = Resources::discover(&client).await?;
    let resources = served.select(
        &args.resources,
        &["list", "watch", "update"],
        namespace.is_none(),
        is_worth_watching,
    )?;

    let is_namespaced = resources.iter().any(|resource| resource.namespaced);
    require_namespace(&client, namespace.filter(|_| is_namespaced)).await?;

    let (mut watches, mut unread) = (Vec::new(), Unread::default());
    let mut opening = stream::iter(&resources)
        .map(|resource| async {
            (
                *resource,
                Watch::open(&client, resource, namespace, warn_of_refusal).await,
            )
        })
        .buffer_unordered(OPENING);
    while let Some((resource, opened)) = opening.next().await {
        match opened {
            Ok(watch) => watches.push(watch),
            Err(error) => unread.add(resource, error.code(), &error),
        }
    }
    let mut unwatched = unread.names();
    for api in served.unavailable(&args.resources) {
        output::warning(format_args!("the API {api} is unavailable"));
        unwatched.push(api.clone());
    }
    let watched = counted(unread.finish(resources.len(), "watch")? as u64, "resource");

    // Spawned, so that it listens for the signal however busy the watches are.
    let interrupt = tokio::spawn(tokio::signal::ctrl_c());
    let end = future::select(interrupt, Box::pin(tokio::time::sleep(args.duration)));
    let length = SignedDuration::try_from(args.duration)?;
    output::progress(format_args!(
        "Watching {watched} in {} for {length:#}.",
        scope(namespace)
    ));

    let started = Instant::now();
    let mut sightings =
        stream::select_all(watches.iter_mut().map(|watch| Box::pin(watch.sightings())))
            .take_until(end);
    let (mut followed, mut unreadable) = (BTreeMap::new(), BTreeSet::new());
    while let Some((resource, seen)) = sightings.next().await {
        if let Seen::Unreadable(object, cause) = &seen
            && unreadable.insert(object.clone())
        {
            output::warning(format_args!("cannot read {object}: {cause}"));
            unwatched.push(resource.qualified_name());
        }
        follow(&mut followed, resource, seen);
    }
    drop(sightings);

    let own_namespace = &args.installation.deconflict_namespace;
    let fights = followed
        .into_iter()
        .filter_map(|(key, object)| Fight::over(key, &object, own_namespace));
    let lost: Vec<_> = watches.iter().filter_map(Watch::lost_resource).collect();
    unwatched.extend(lost.iter().map(|resource| resource.qualified_name()));
    unwatched.sort();
    unwatched.dedup();
    let (lost, missed) = (lost.len(), unwatched.len());
    let report = FightSummary::new(started.elapsed(), fights.collect(), unwatched);
    if lost > 0 {
        output::warning(format_args!(
            "the watch on {} was down at the end",
            counted(lost as u64, "resource")
        ));
    }
    ensure!(
        report.has_fights() || lost < watches.len(),
        "the cluster stopped answering, so fights may have been missed"
    );
    match args.output.format {
        Some(format) => format.print(&report)?,
        None => output::print(&report)?,
    }
    ensure!(
        report.has_fights() || missed == 0,
        "{} could not be watched, so fights may have been missed; name the resources to watch only those",
        counted(missed as u64, "resource")
    );
    Ok(super::exit_code(report.has_fights()))
}

fn warn_of_refusal(resource: &ResourceType, error: &api::Error) {
    let (name, cause) = (resource.qualified_name(), super::failure::sentence(error));
    output::warning(format_args!("cannot watch {name}: {cause}"));
}

/// Events count up, and a Lease is made to be contended for.
fn is_worth_watching(resource: &ResourceType) -> bool {
    let is_event = matches!(
        resource.qualified_name().as_str(),
        "events" | "events.events.k8s.io"
    );
    !is_event && Exemption::of_resource(&resource.group, &resource.plural, "").is_none()
}

fn follow<'a>(
    followed: &mut BTreeMap<ObjectKey, Followed<'a>>,
    resource: &'a ResourceType,
    seen: Seen,
) {
    let qualified = resource.qualified_name();
    let identify = |object: &Value| {
        (
            qualified.clone(),
            object.namespace().map(str::to_owned),
            object.name().to_owned(),
        )
    };
    match seen {
        Seen::Version(object) => {
            let key = identify(&object);
            let label = raw::label(&qualified, object.namespace(), object.name());
            let new = || Followed {
                resource,
                tracker: Tracker::default(),
                is_fought_over: false,
            };
            let followed = followed.entry(key).or_insert_with(new);
            followed.tracker.observe(object);
            if !followed.is_fought_over && followed.tracker.contests().next().is_some() {
                followed.is_fought_over = true;
                output::progress(format_args!("{label} is being fought over."));
            }
        }
        Seen::Deletion(object) => {
            if let Entry::Occupied(mut entry) = followed.entry(identify(&object)) {
                entry.get_mut().tracker.interrupt();
                if !entry.get().is_fought_over {
                    entry.remove();
                }
            }
        }
        Seen::Unreadable(..) => {}
        Seen::Gap => {
            let affected = followed
                .iter_mut()
                .filter(|((name, ..), _)| *name == qualified);
            affected.for_each(|(_, object)| object.tracker.interrupt());
        }
    }
}

/// A bare number counts seconds.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse::<u32>()
        .map(|seconds| SignedDuration::from_secs(seconds.into()));
    let parsed = seconds
        .ok()
        .or_else(|| text.parse().ok())
        .filter(SignedDuration::is_positive);
    parsed
        .map(|length| length.unsigned_abs())
        .ok_or("expected a length of time such as 45s, 10m or 1h30m")
}
