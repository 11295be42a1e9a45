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
        suggest::{Deploy, InvolvedObject},
    },
    engine::{
        object::Object as _,
        ownership::{entries, is_written_by_helm},
    },
};

const AT_ONCE: usize = 8;
const RELEASES_A_PROGRESS_LINE: usize = 100;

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
        let outcome = match history {
            Ok(history) => check(args, sights, &id, &history).await,
            Err(cause) => Err(anyhow::anyhow!(cause)),
        };
        (id, outcome)
    };
    let mut outcomes = pin!(
        stream::iter(histories)
            .map(check)
            .buffered(AT_ONCE)
            .enumerate()
    );
    while let Some((done, (id, outcome))) = outcomes.next().await {
        if done > 0 && done % RELEASES_A_PROGRESS_LINE == 0 {
            output::progress(format_args!("Checked {done} of {all} Helm releases."));
        }
        let release = id.to_string();
        let mut checked = Checked {
            namespace: id.namespace,
            name: id.name,
            verdict: Verdict::Passes,
            cause: None,
            client_side: false,
            resets_replicas: Vec::new(),
        };
        match outcome {
            Ok(None) => continue,
            Ok(Some((is_client_side, refusals))) => {
                checked.client_side = is_client_side;
                for refusal in &refusals {
                    refusal.record(&release, &mut checked, inquiry);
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

/// Whether the release is on client-side patches, and its refusals. `None` if it is not installed.
async fn check(
    args: &Args,
    sights: &Sights,
    id: &Id,
    history: &History,
) -> anyhow::Result<Option<(bool, Vec<Refusal>)>> {
    let Some(release) = history.read(&sights.client, id, false).await? else {
        return Ok(None);
    };
    let mut refusals = Vec::new();
    for manifest in &release.next {
        refusals.extend(refusal(args, sights, &release, manifest).await?);
    }
    Ok(Some((release.is_client_side, refusals)))
}

async fn refusal(
    args: &Args,
    sights: &Sights,
    release: &Release,
    manifest: &Value,
) -> anyhow::Result<Option<Refusal>> {
    let resource = sights.type_of(manifest).await?;
    // Helm creates what is missing.
    let Some(live) = sights
        .read(&resource, manifest.namespace(), manifest.name())
        .await?
    else {
        return Ok(None);
    };
    let mut sight = sights.of(resource, live).await;
    sight.manifests = release.manifests_of(&sight.object);
    let manager = args.field_manager.as_deref();
    let manager = manager
        .unwrap_or_else(|| last_helm(&sight.object))
        .to_owned();
    let rivals = sight.predict(&manager)?;
    if rivals.is_empty() || names::is_flux(&manager) {
        return Ok(None);
    }
    sights.find_autoscaler(&mut sight).await;
    Ok(Some(Refusal {
        sight,
        manager,
        rivals,
    }))
}

/// The name under which Helm, or a program that embeds it, last wrote the object.
fn last_helm(object: &Value) -> &str {
    let is_helm = |name| names::may_be_helm(name) && is_written_by_helm(object, name);
    let writers = entries(object).filter(|it| is_helm(it.manager()));
    writers
        .max_by_key(|it| it.time())
        .map_or(names::HELM, |it| it.manager())
}

impl Refusal {
    fn record(&self, release: &str, checked: &mut Checked, inquiry: &mut Inquiry) {
        let (resource, object) = (&self.sight.surroundings.resource, &self.sight.object);
        let place = InvolvedObject {
            group: &resource.group,
            resource: &resource.plural,
            subresource: "",
            namespace: object.namespace(),
            name: object.name(),
        };
        checked.verdict = Verdict::Fails;
        // Helm patches a custom resource only where its manifest has changed.
        let apply = self.sight.apply(&self.manager, Tool::Helm);
        if checked.client_side
            && !resource.custom
            && self.rivals.iter().any(|it| apply.is_scaled_by(it))
        {
            checked.resets_replicas.push(place.describe());
        }
        let deploy = Deploy {
            user: inquiry.user.as_deref(),
            manager: &self.manager,
            tool: Tool::Helm,
            release: Some(release),
        };
        (inquiry.survey).add_refusal(deploy, place, Some(&self.sight), &self.rivals);
    }
}
