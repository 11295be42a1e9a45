//! `deconflict sweep --hand-back`. The objects themselves say what is parked, so it needs no server, no
//! registration and no file.

use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use futures::{StreamExt as _, stream};
use kube::Client;
use serde::Serialize;

use super::{
    output::{self, Format, Table, counted},
    resources::{Resources, Unread, require_namespace},
};
use crate::{
    cluster::{
        guard::{self, Presence},
        sweep::hand_back::{self, Address},
    },
    engine::{
        parking::{Claim, Extent},
        schema::ResourceType,
    },
};

const REQUESTS_AT_ONCE: usize = 8;

/// What became of one object.
#[derive(Serialize)]
struct Record {
    resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    /// Empty if it only had an anchor or another mark.
    parked: Vec<Claim>,
    result: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum State {
    HandedBack,
    DryRun,
    Failed,
}

pub(super) async fn run(
    client: &Client,
    namespace: Option<&str>,
    dry_run: bool,
    format: Option<Format>,
) -> anyhow::Result<ExitCode> {
    require_namespace(client, namespace).await?;
    let presence = Presence::read(client).await;
    let presence = presence.context("cannot tell whether deconflict is installed")?;
    let extent = match presence {
        Presence::Installed | Presence::SwitchedOff => Extent::EveryClaim,
        Presence::Removed => Extent::EveryTrace,
    };

    let served = Resources::discover(client).await?;
    let resources = served.select(
        &[],
        &["get", "list", "patch"],
        namespace.is_none(),
        ResourceType::can_have_marks,
    )?;
    let finding = stream::iter(&resources).map(async |resource| {
        (
            *resource,
            hand_back::find(client, resource, namespace, extent).await,
        )
    });
    let (mut unread, mut objects) = (Unread::default(), Vec::new());
    for (resource, found) in finding.buffered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await {
        match found {
            Ok(found) => objects.extend(found.into_iter().map(|address| (resource, address))),
            Err(error) => unread.add(resource, error.code(), &error),
        }
    }
    let mut is_whole = unread.finish(resources.len(), "list")? == resources.len();
    for api in served.unavailable(&[]) {
        output::warning(format_args!(
            "the API {api} is down, so its objects were not looked at"
        ));
        let group = api.split('/').next().unwrap_or_default();
        is_whole &= guard::held_groups(client)
            .await
            .is_ok_and(|held| !held.contains(group));
    }
    output::progress(format_args!(
        "{} to hand back.",
        counted(objects.len() as u64, "object")
    ));

    let extent = Some(extent).filter(|_| !dry_run);
    let handing =
        stream::iter(objects).map(|(resource, address)| settle(client, resource, address, extent));
    let records: Vec<_> = handing
        .buffered(REQUESTS_AT_ONCE)
        .filter_map(std::future::ready)
        .collect()
        .await;
    match format {
        Some(format) => format.print(&records)?,
        None if records.is_empty() => {}
        None => output::print(table(&records))?,
    }
    let has_failed = records.iter().any(|record| record.result == State::Failed);
    ensure!(
        has_failed || is_whole,
        "not everything could be read, so objects may have been missed"
    );
    let is_installed = presence == Presence::Installed;
    if is_installed && !dry_run && !records.is_empty() {
        output::progress(
            "deconflict is still installed, so a server parks these fields again when it runs.",
        );
    }
    if !(is_installed || dry_run || has_failed) && namespace.is_none() {
        let released = guard::release(client).await;
        released.context("cannot empty the configuration and the role deconflict-parked")?;
    }
    Ok(super::exit_code(has_failed))
}

/// `extent` is `None` for a dry run. Gives `None` if the object is gone.
async fn settle(
    client: &Client,
    resource: &ResourceType,
    (namespace, name): Address,
    extent: Option<Extent<'_>>,
) -> Option<Record> {
    let address = (namespace.as_deref(), name.as_str());
    let (outcome, state) = match extent {
        Some(extent) => (
            hand_back::hand_back(client, resource, address, extent).await,
            State::HandedBack,
        ),
        None => (
            hand_back::claims(client, resource, address).await,
            State::DryRun,
        ),
    };
    let (parked, result) = match outcome {
        Ok(parked) => (parked, state),
        Err(error) if error.code() == Some(404) => return None,
        Err(error) => {
            let resource = resource.qualified_name();
            output::warning(format_args!("cannot hand back {resource}/{name}: {error}"));
            (Vec::new(), State::Failed)
        }
    };
    Some(Record {
        resource: resource.qualified_name(),
        namespace,
        name,
        parked,
        result,
    })
}

fn table(records: &[Record]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "OBJECT", "PATH", "OWNER", "RESULT"]);
    for record in records {
        let claims = record
            .parked
            .iter()
            .map(|it| (&*it.path, it.owner.as_deref().unwrap_or("<none>")));
        for (path, owner) in claims.chain(record.parked.is_empty().then_some(("-", "-"))) {
            table.row(&[
                record.namespace.as_deref().unwrap_or("-"),
                &format!("{}/{}", record.resource, record.name),
                path,
                owner,
                &format!("{:?}", record.result),
            ]);
        }
    }
    table
}
