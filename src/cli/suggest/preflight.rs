//! Which Helm releases would fail their next server-side upgrade. It writes nothing.
//!
//! Each object of a release's last manifest is applied to its live copy in the model of the API server.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use futures::{StreamExt as _, stream};
use serde_json::Value;

use super::{
    Args,
    inquiry::{Checked, Inquiry, Verdict},
    release::{History, Id, Release, Store},
    sights::Sights,
};
use crate::{
    cli::{
        failure,
        output::{self, counted},
    },
    diagnose::{
        advice::{Rival, Sight, Tool, names},
        inspect::flaw,
        suggest::{Deploy, InvolvedObject},
    },
    engine::{
        object::Object as _,
        ownership::{entries, is_written_by_helm},
        parking::is_under_review,
    },
};

const AT_ONCE: usize = 8;
const RELEASES_A_PROGRESS_LINE: usize = 100;
const PENDING: &str =
    "an operation is pending; if no Helm is at work on it, roll it back or uninstall it";

/// An object whose apply will be refused.
struct Refusal {
    sight: Sight,
    manager: String,
    rivals: Vec<Rival>,
}

/// `noted` are the releases that the cluster's objects name.
pub(super) async fn run(args: &Args, sights: &Sights, noted: &BTreeSet<Id>, inquiry: &mut Inquiry) {
    let histories = list(args, sights, noted).await;
    let all = histories.len();
    let check = async |(id, history): (Id, Result<History, String>)| {
        let mut checked = Checked {
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            verdict: Verdict::Passes,
            cause: None,
            client_side: false,
            yields: false,
            resets_replicas: Vec::new(),
        };
        let outcome = match history {
            Ok(history) => check(args, sights, &id, &history, &mut checked).await,
            Err(cause) => Err(anyhow::anyhow!(cause)),
        };
        (id.to_string(), checked, outcome)
    };
    let mut outcomes = pin!(
        stream::iter(histories)
            .map(check)
            .buffered(AT_ONCE)
            .enumerate()
    );
    while let Some((done, (release, mut checked, outcome))) = outcomes.next().await {
        if done > 0 && done % RELEASES_A_PROGRESS_LINE == 0 {
            output::progress(format_args!("Checked {done} of {all} Helm releases."));
        }
        match outcome {
            Ok(None) if checked.cause.is_none() => continue,
            Ok(refusals) => {
                for refusal in refusals.iter().flatten() {
                    checked.verdict = Verdict::Fails;
                    refusal.record(&release, inquiry);
                }
                if let Some(cause) = &checked.cause {
                    checked.verdict = Verdict::Fails;
                    (inquiry.unhelped).push(format!("In the release {release}, {cause}."));
                }
            }
            Err(error) => {
                checked.verdict = Verdict::Unread;
                checked.cause = Some(failure::sentence(error.as_ref()));
            }
        }
        inquiry.releases.push(checked);
    }
    let unread = inquiry
        .releases
        .iter()
        .filter(|it| it.verdict == Verdict::Unread)
        .count();
    if unread > 0 {
        let releases = counted(unread as u64, "Helm release");
        inquiry.gaps.push(format!("{releases} could not be read"));
    }
}

/// A user who may not list the records of the whole cluster may still do so in some namespaces.
async fn list(
    args: &Args,
    sights: &Sights,
    noted: &BTreeSet<Id>,
) -> BTreeMap<Id, Result<History, String>> {
    let (client, mut found) = (&sights.client, BTreeMap::new());
    let scope = args.scope.namespace(client);
    let mut in_scope = noted.clone();
    in_scope.retain(|id| scope.is_none_or(|it| it == id.namespace));
    for store in Store::ALL {
        let mut lists = vec![(scope, store.list(client, scope, None).await)];
        if let [(None, Err(_))] = lists[..] {
            lists.clear();
            for namespace in BTreeSet::from_iter(in_scope.iter().map(|id| id.namespace.as_str())) {
                lists.push((
                    Some(namespace),
                    store.list(client, Some(namespace), None).await,
                ));
            }
        }
        for (namespace, list) in lists {
            match (list, store) {
                (Ok(list), _) => found.extend(list.into_iter().map(|(id, it)| (id, Ok(it)))),
                // Helm uses ConfigMaps only if it is told to.
                (Err(_), Store::ConfigMaps) => {}
                (Err(error), Store::Secrets) => {
                    let cause = format!("cannot list the Secrets that hold its records: {error}");
                    let there = in_scope
                        .iter()
                        .filter(|id| Some(id.namespace.as_str()) == namespace);
                    found.extend(there.map(|id| (id.clone(), Err(cause.clone()))));
                }
            }
        }
    }
    found.retain(|id, _| args.resources.is_empty() || noted.contains(id));
    found
}

/// `None` if the release is not installed. What is no conflict goes into `checked`.
async fn check(
    args: &Args,
    sights: &Sights,
    id: &Id,
    history: &History,
    checked: &mut Checked,
) -> anyhow::Result<Option<Vec<Refusal>>> {
    checked.cause = history.is_pending().then(|| PENDING.to_owned());
    let Some(release) = history.read(&sights.client, id, false).await? else {
        return Ok(None);
    };
    checked.client_side = release.is_client_side;
    let mut refusals = Vec::new();
    for manifest in &release.next {
        refusals.extend(refusal(args, sights, &release, manifest, checked).await?);
    }
    Ok(Some(refusals))
}

async fn refusal(
    args: &Args,
    sights: &Sights,
    release: &Release,
    manifest: &Value,
    checked: &mut Checked,
) -> anyhow::Result<Option<Refusal>> {
    let is_away = |api: &String| manifest["apiVersion"] == *api;
    let is_retired = || {
        sights.served_as(manifest).is_none() && !sights.served.unavailable(&[]).iter().any(is_away)
    };
    let resource = match sights.type_of(manifest).await {
        Err(error) if is_retired() => {
            checked.cause.get_or_insert(error.to_string());
            return Ok(None);
        }
        loaded => loaded?,
    };
    if let Some(flaw) = flaw(manifest, &resource) {
        let (kind, name) = (&resource.kind, manifest.name());
        let cause =
            format!("the chart has to change, since no apply of {kind} {name} passes while {flaw}");
        checked.cause.get_or_insert(cause);
    }
    // Helm creates what is missing.
    let Some(live) = sights
        .read(&resource, manifest.namespace(), manifest.name())
        .await?
    else {
        return Ok(None);
    };
    let manager = args.field_manager.as_deref();
    let manager = manager.unwrap_or_else(|| last_helm(&live)).to_owned();
    if names::is_flux(&manager) {
        return Ok(None);
    }
    checked.yields |= is_under_review(&live);
    // Helm patches a custom resource only where its manifest has changed.
    let declared = &manifest["spec"]["replicas"];
    let resets = release.is_client_side
        && !resource.custom
        && declared.is_number()
        && *declared != live["spec"]["replicas"];
    let mut sight = sights.of(resource, live).await;
    sight.manifests = release.manifests_of(&sight.object);
    let rivals = sight.predict(&manager)?;
    if resets || !rivals.is_empty() {
        sights.find_autoscaler(&mut sight).await;
    }
    // After a scale to 0 the replicas have no owner.
    let is_scaler = |rival| sight.apply(&manager, Tool::Helm).is_scaled_by(rival);
    if resets && (sight.has_autoscaler == Some(true) || rivals.iter().any(is_scaler)) {
        checked.resets_replicas.push(place_of(&sight).describe());
    }
    Ok((!rivals.is_empty()).then_some(Refusal {
        sight,
        manager,
        rivals,
    }))
}

/// The name under which Helm, or a program that embeds it, last wrote the object.
fn last_helm(object: &Value) -> &str {
    let writers = entries(object).filter(|it| is_written_by_helm(object, it.manager()));
    writers
        .max_by_key(|it| it.time())
        .map_or(names::HELM, |it| it.manager())
}

fn place_of(sight: &Sight) -> InvolvedObject<'_> {
    InvolvedObject {
        group: &sight.surroundings.resource.group,
        resource: &sight.surroundings.resource.plural,
        subresource: "",
        namespace: sight.object.namespace(),
        name: sight.object.name(),
    }
}

impl Refusal {
    fn record(&self, release: &str, inquiry: &mut Inquiry) {
        let place = place_of(&self.sight);
        let deploy = Deploy {
            user: inquiry.user.as_deref(),
            manager: &self.manager,
            tool: Tool::Helm,
            release: Some(release),
        };
        (inquiry.survey).add_refusal(deploy, place, Some(&self.sight), &self.rivals);
    }
}
