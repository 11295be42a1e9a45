//! Gives parked fields back to their owners, with no help from a registration.

use futures::TryStreamExt as _;
use kube::Client;
use serde_json::Value;

use super::{read_spelt, store_entries};
use crate::{
    cluster::transport::{api, pages::Collection},
    engine::{
        object::Object as _,
        ownership::{FieldsError, entries},
        parking::{self, Claim, Extent},
        schema::ResourceType,
    },
};

/// How often an object is read again after a 409.
const MAX_REREADS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Request(#[from] api::Error),
    #[error("cannot read its managedFields: {0}")]
    UnreadableOwners(#[from] FieldsError),
}

/// One object, by its namespace and name.
pub(crate) type Address = (Option<String>, String);

impl Error {
    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Request(error) => error.code(),
            Self::UnreadableOwners(_) => None,
        }
    }
}

/// The objects of `resource` on which a hand-back of this extent has work.
pub(crate) async fn find(
    client: &Client,
    resource: &ResourceType,
    namespace: Option<&str>,
    extent: Extent<'_>,
) -> Result<Vec<Address>, api::Error> {
    let objects = Collection::metadata(resource, namespace, None).list(client);
    let marked = objects.try_filter_map(async |raw| {
        // An object that cannot be read was never swept either.
        let object = raw.parse(resource).unwrap_or_default();
        let has_work = parking::has_leftovers(&object, extent);
        Ok(has_work.then_some((raw.metadata.namespace, raw.metadata.name)))
    });
    marked.try_collect().await
}

/// The claims that are parked on one object.
pub(crate) async fn claims(
    client: &Client,
    resource: &ResourceType,
    address: (Option<&str>, &str),
) -> Result<Vec<Claim>, Error> {
    let (_, object) = read_spelt(client, resource, address, parking::spelling).await?;
    Ok(parking::parked_claims(&object)?)
}

/// Returns the claims that were parked on it.
pub(crate) async fn hand_back(
    client: &Client,
    resource: &ResourceType,
    address: (Option<&str>, &str),
    extent: Extent<'_>,
) -> Result<Vec<Claim>, Error> {
    let mut rereads = 0..MAX_REREADS;
    loop {
        let (resource, object) = read_spelt(client, resource, address, parking::spelling).await?;
        let claims = parking::parked_claims(&object)?;
        match store(client, &resource, object, extent).await {
            Err(error) if error.code() == Some(409) && rereads.next().is_some() => {}
            stored => return stored.map(|()| claims),
        }
    }
}

/// Makes sure that `reviewed` is no longer the stored version, so that the API server starts its apply
/// over, and hands the `contested` claims back for that.
///
/// The entries are read afresh, since anyone can make up a review. For the same reason the result does not
/// show whether the object exists, or what it holds.
pub(crate) async fn supersede(
    client: &Client,
    resource: &ResourceType,
    reviewed: &Value,
    contested: &[Claim],
) -> Result<(), Error> {
    let superseded = async {
        let address = (reviewed.namespace(), reviewed.name());
        let (resource, object) = read_spelt(client, resource, address, parking::spelling).await?;
        if object.resource_version() != reviewed.resource_version() {
            return Ok(());
        }
        store(client, &resource, object, Extent::Contested(contested)).await
    };
    match superseded.await {
        Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
        outcome => outcome,
    }
}

async fn store(
    client: &Client,
    resource: &ResourceType,
    mut object: Value,
    extent: Extent<'_>,
) -> Result<(), Error> {
    if parking::hand_back(&mut object, extent)? {
        let entries = Vec::from_iter(entries(&object).map(|entry| entry.0.clone()));
        store_entries(client, resource, &object, &entries).await?;
    }
    Ok(())
}
