//! Reads what a question leaves out, always with the asker's own client.

use std::sync::Arc;

use kube::{Client, api::GetParams};
use serde_json::Value;
use tokio::task::block_in_place;

use super::{Error, Inspection, Prediction, Question, Surroundings};
use crate::{
    cluster::{
        View,
        cache::mutators,
        discovery::{Discovered, discover_all},
        facts::{self, Asker},
        limits::budget::Share,
        load_type,
        transport::api,
    },
    engine::{
        decision::{Facts, Needs},
        object::{Labels, Object as _},
        schema::ResourceType,
    },
};

/// The stored one, the request and the result that are made from it, and two that are shown.
const COPIES_OF_LIVE: usize = 5;

/// The type of the stored object, from `view` if it is there, and the object if it exists.
pub(crate) async fn target(
    client: &Client,
    question: &Question,
    view: &View,
    share: &mut Share,
) -> Result<(Arc<ResourceType>, Option<Value>), Error> {
    let served = discover_all(client).await.map(|it| it.found);
    let served = served.map_err(reading("the cluster's resources"))?;
    let (resource, live) = locate(client, question, &served, share).await?;
    let complete = match view.resource_type([&resource.group, &resource.plural, &resource.version])
    {
        Some(known) => known,
        None => {
            let loaded = load_type(client, resource).await;
            Arc::new(loaded.map_err(reading("the resource's schema"))?)
        }
    };
    Ok((complete, live))
}

/// The resource of the stored object, without its schema, and the object if it exists.
pub(crate) async fn locate<'r>(
    client: &Client,
    question: &Question,
    served: &'r [Discovered],
    share: &mut Share,
) -> Result<(&'r ResourceType, Option<Value>), Error> {
    let mut updatable = served.iter().filter(|found| found.supports("update"));
    Ok(match question.stored_type() {
        Some((api_version, kind)) => {
            let resource = updatable
                .find(|found| {
                    found.resource.kind == kind && found.resource.api_version() == api_version
                })
                .map(|found| &found.resource)
                .ok_or_else(|| {
                    Error::InvalidQuestion(format!(
                        "the cluster has no updatable kind {kind:?} in {api_version:?}"
                    ))
                })?;
            (
                resource,
                read_live(client, question, resource, share).await?,
            )
        }
        None => {
            let candidates = updatable.filter(|found| found.preferred);
            let candidates = candidates.map(|found| &found.resource).collect();
            find_scaled(client, question, candidates, share).await?
        }
    })
}

/// The whole inspection, with the base from the API server's history unless the question has it. A server
/// passes its `view`, since few askers may list the mutators.
pub(crate) async fn predict(
    client: &Client,
    question: &Question,
    surroundings: &Surroundings,
    view: Option<&View>,
    share: &mut Share,
) -> Result<Prediction, Error> {
    let inspection = block_in_place(|| Inspection::begin(question, surroundings))?;
    let asker = Asker::Inspection {
        given_base: question.base.as_ref(),
        has_given_copies: question.base.is_some() || question.live.is_some(),
        knows_groups: !question.groups.is_empty(),
    };
    let mut facts = Facts::NONE;
    if let Some(needs) = inspection.needs() {
        facts = facts::fetch(client, asker, needs, share).await?;
        if facts.base.is_some() {
            let labels = &surroundings.namespace_labels;
            facts.earlier_mutator = match view {
                Some(view) => view.earlier_mutator(needs.write, needs.resource, labels),
                None => earlier_mutator(client, needs, labels).await?,
            };
        }
        let reason = block_in_place(|| inspection.decide(&facts).reason);
        facts::supply(client, asker, needs, reason, &mut facts, share).await?;
    }
    block_in_place(|| inspection.finish(&facts))
}

/// For an asker that may not list the mutators, the prediction is that there is none.
async fn earlier_mutator(
    client: &Client,
    needs: Needs<'_>,
    labels: &Labels,
) -> Result<Option<String>, Error> {
    let mutators = match mutators::read(client).await {
        Err(error) if error.code() == Some(403) => return Ok(None),
        read => read.map_err(reading("the mutating webhooks and policies"))?,
    };
    let bypassed = mutators.bypassed_by(needs.write, needs.resource, labels);
    Ok(bypassed.map(|it| it.to_string()))
}

async fn read_live(
    client: &Client,
    question: &Question,
    resource: &ResourceType,
    share: &mut Share,
) -> Result<Option<Value>, Error> {
    if question.live.is_some() {
        return Ok(question.live.clone());
    }
    let requests = resource.requests(question.namespace_in(resource)?);
    let read = async {
        let answer =
            api::open(client, requests.get(question.name(), &GetParams::default())).await?;
        let json = api::receive(answer, &mut share.split(0)).await?;
        api::parse_within(&json, share, COPIES_OF_LIVE).map(Some)
    };
    match read.await {
        Err(error) if error.code() == Some(404) => Ok(None),
        read => read.map_err(reading("the live object")),
    }
}

/// A Scale names no kind, so its parent is looked for under each resource that can be scaled.
async fn find_scaled<'r>(
    client: &Client,
    question: &Question,
    mut resources: Vec<&'r ResourceType>,
    share: &mut Share,
) -> Result<(&'r ResourceType, Option<Value>), Error> {
    resources.retain(|resource| {
        resource.endpoints().any(|endpoint| endpoint == "scale")
            && (!resource.namespaced || question.namespace().is_some())
    });
    let (mut found, mut failure) = (Vec::new(), None);
    for resource in resources {
        match read_live(client, question, resource, share).await {
            Ok(live) => found.extend(live.map(|live| (resource, live))),
            Err(error) => failure = Some(error),
        }
    }
    let uid = question.object.uid();
    let has_uid = |(_, live): &(_, Value)| live.uid() == uid;
    if found.iter().any(has_uid) {
        found.retain(has_uid);
    }
    let name = question.name();
    match (found.pop(), found.is_empty()) {
        (Some((resource, live)), true) => Ok((resource, Some(live))),
        (Some(_), false) => Err(Error::InvalidQuestion(format!(
            "several objects that can be scaled are named {name:?}; give the Scale its uid"
        ))),
        (None, _) => Err(failure.unwrap_or_else(|| {
            Error::NotFound(format!("no object that can be scaled is named {name:?}"))
        })),
    }
}

fn reading(what: &'static str) -> impl Fn(api::Error) -> Error {
    move |source| Error::ReadFailed {
        what,
        source: source.into(),
    }
}

impl From<facts::Error> for Error {
    fn from(error: facts::Error) -> Self {
        let (what, source) = match error {
            facts::Error::UnreadableBase(source) => ("the version that the client read", source),
            facts::Error::UnknownRight(source) => ("the writer's rights", source),
        };
        Self::ReadFailed { what, source }
    }
}
