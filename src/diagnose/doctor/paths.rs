//! Do the registered resources have the paths that a registration lists?

use std::collections::BTreeMap;

use kube::Client;

use super::{
    finding::{Check, Finding, Status},
    site::Site,
};
use crate::{
    cluster::{discovery::Discovered, load_types, transport::api},
    engine::{registration::RegisteredClient, schema::ResourceType},
};

const PATHS: Check = Check("paths");

pub(super) struct Schemas<'a> {
    client: &'a Client,
    served: &'a [Discovered],
    /// By the index in `served`.
    loaded: BTreeMap<usize, ResourceType>,
}

impl<'a> Schemas<'a> {
    pub(super) fn new(client: &'a Client, served: &'a [Discovered]) -> Self {
        Self {
            client,
            served,
            loaded: BTreeMap::new(),
        }
    }

    pub(super) async fn check(
        &mut self,
        site: &Site,
        registration: &RegisteredClient,
    ) -> Vec<Finding> {
        let name = registration.name();
        if let Err(error) = self.load_for(registration).await {
            return vec![PATHS.unread(&format!("the schemas for {name}"), &error)];
        }
        let unknown = registration.spec.unknown_paths(self.loaded.values());
        let warn = |path| {
            let finding = PATHS.found(Status::Warn, format!("{name} {path}."));
            finding.fixed_by(site.shell.edit_registration(name))
        };
        unknown.into_iter().map(warn).collect()
    }

    async fn load_for(&mut self, registration: &RegisteredClient) -> Result<(), api::Error> {
        let resources = self.served.iter().map(|found| &found.resource).enumerate();
        let (indexes, wanted): (Vec<_>, Vec<_>) = resources
            .filter(|(index, _)| !self.loaded.contains_key(index))
            .filter(|(_, resource)| registration.spec.has_paths_for(resource))
            .unzip();
        if !wanted.is_empty() {
            let types = load_types(self.client, &wanted).await?;
            self.loaded.extend(indexes.into_iter().zip(types));
        }
        Ok(())
    }
}
