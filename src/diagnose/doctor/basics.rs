//! What the checks of the installation learn, for those that follow.

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use kube::{Api, Client};

use crate::{
    cluster::{lookup::Stored, transport::api},
    engine::registration::{OWN_NAME, Ready, RegisteredClient},
};

pub(super) struct Basics {
    pub stored: Result<Stored, api::Error>,
    pub configuration: StoredEntries,
    /// False only if it is certain that none runs.
    pub has_server: bool,
}

pub(super) type StoredEntries = Result<Vec<MutatingWebhook>, api::Error>;

pub(super) async fn read_entries(client: &Client) -> StoredEntries {
    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let stored = configurations.get(OWN_NAME).await?;
    Ok(stored.webhooks.unwrap_or_default())
}

impl Basics {
    pub(super) fn registrations(&self) -> &[RegisteredClient] {
        self.stored.as_ref().map_or(&[], |stored| &stored.usable)
    }

    /// The statuses of a server that is gone speak of the past.
    pub(super) fn readiness<'c>(&self, registration: &'c RegisteredClient) -> Option<Ready<'c>> {
        registration.readiness().filter(|_| self.has_server)
    }
}
