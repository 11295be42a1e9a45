//! Writes a webhook configuration, and proves that the API server follows it.
//!
//! The API server skips a webhook that it cannot reach, and tells no client. So a stored
//! configuration proves nothing, and the leader sends a probe: a dry run that only this
//! configuration routes to the webhook, which answers it with a warning.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use kube::{
    Api, Client,
    api::{PatchParams, PostParams},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    rivals::{TugOfWar, last_editor, with_exclusions},
    status,
};
use crate::{
    cluster::{guard::own_write, transport::api},
    engine::{registration::ReadyReason, routing::Routing},
};

/// The API server takes about a second to follow a new configuration, so the first probes may fail.
const PROBE_FOR: Duration = Duration::from_secs(5);
const PROBE_EVERY: Duration = Duration::from_millis(100);

/// A route can break while the configuration stays the same, as by a new NetworkPolicy. So the
/// probe is repeated after this long.
const PROOF_LASTS: Duration = Duration::from_secs(5 * 60);

/// Keeps AKS from adding terms to the namespace selectors.
const SPARE_ON_AKS: &str = "admissions.enforcer/disabled";

pub(super) struct Configuration {
    client: Client,
    name: &'static str,
    /// Only outside a cluster. Inside, the chart creates the configuration and an administrator
    /// deletes it to switch deconflict off, so it must not come back.
    may_create: bool,
    /// The probe that was last answered, and when.
    proven: Option<(String, Instant)>,
    /// The probe of the routing that was last known to be stored. It names that routing.
    stored: Option<String>,
    tug_of_war: TugOfWar,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(
        "the MutatingWebhookConfiguration {0} does not exist; installing or upgrading the chart creates it"
    )]
    Missing(&'static str),
    #[error(
        "the MutatingWebhookConfiguration {0} is being deleted, so every parked field is handed back"
    )]
    BeingDeleted(&'static str),
    #[error("cannot write the MutatingWebhookConfiguration {0}: {1}")]
    WriteFailed(&'static str, api::Error),
    #[error("cannot send the dry run that tests the route: {0}")]
    ProbeFailed(#[from] api::Error),
    #[error(
        "the API server does not reach the webhook, and its log says why; check the Service or \
         --webhook-url, the certificate, --client-ca and any NetworkPolicy"
    )]
    Unreachable,
    #[error(
        "{editor} keeps changing the MutatingWebhookConfiguration {0}, so its edits are undone only \
         now and then; tell it to leave `webhooks` alone",
        editor = .1.as_ref().map_or("something that managedFields does not name".into(), |name| format!("the field manager {name:?}"))
    )]
    Contested(&'static str, Option<String>),
}

impl Error {
    /// Whether the configuration was edited, or the probed registration deleted, just after it was
    /// read. That says nothing about the route, and the next round sees the change.
    pub(super) fn is_passing(&self) -> bool {
        match self {
            Self::WriteFailed(_, error) => error.code() == Some(409),
            Self::ProbeFailed(error) => error.code() == Some(404),
            Self::Missing(_) | Self::BeingDeleted(_) | Self::Unreachable | Self::Contested(..) => {
                false
            }
        }
    }

    /// Whether admission, or else authorization, has turned the configuration down.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::WriteFailed(_, error) if matches!(error.code(), Some(400 | 403 | 422)))
    }

    /// Whether the API server gave no answer at all.
    pub(super) fn is_unanswered(&self) -> bool {
        matches!(self, Self::WriteFailed(_, error) | Self::ProbeFailed(error) if error.code().is_none())
    }

    pub(super) fn reason(&self) -> ReadyReason {
        match self {
            Self::Unreachable => ReadyReason::Unreachable,
            Self::Contested(..) => ReadyReason::Contested,
            Self::Missing(_)
            | Self::BeingDeleted(_)
            | Self::WriteFailed(..)
            | Self::ProbeFailed(_) => ReadyReason::NotRouted,
        }
    }
}

impl Configuration {
    pub(super) fn new(client: Client, name: &'static str, may_create: bool) -> Self {
        Self {
            client,
            name,
            may_create,
            proven: None,
            stored: None,
            tug_of_war: TugOfWar::new(),
        }
    }

    pub(super) async fn read(&self) -> Result<Option<MutatingWebhookConfiguration>, Error> {
        self.api()
            .get_opt(self.name)
            .await
            .map_err(|error| self.failure(error))
    }

    /// `Ok` once the API server reaches the webhook by `routing`. `amend` has the last word on what is
    /// stored. A dry run needs an object that exists, so `registration` names one; any will do.
    pub(super) async fn establish(
        &mut self,
        stored: Option<&MutatingWebhookConfiguration>,
        routing: &Routing,
        amend: impl FnOnce(&mut MutatingWebhookConfiguration),
        registration: Option<&String>,
    ) -> Result<(), Error> {
        let mut wanted = self.with_routing(stored, routing);
        amend(&mut wanted);
        self.write(stored, &wanted, routing).await?;
        let is_current =
            |(probe, at): &(String, Instant)| *probe == routing.probe && at.elapsed() < PROOF_LASTS;
        let is_proven = routing.webhooks.is_empty() || self.proven.as_ref().is_some_and(is_current);
        let Some(registration) = registration.filter(|_| !is_proven) else {
            return Ok(());
        };
        self.probe(routing, registration).await?;
        self.proven = Some((routing.probe.clone(), Instant::now()));
        Ok(())
    }

    /// Writes `routing` in a dry run.
    pub(super) async fn try_out(&self, routing: &Routing) -> Result<(), Error> {
        let stored = self.read().await?;
        let wanted = self.with_routing(stored.as_ref(), routing);
        self.send(&wanted, stored.is_some(), true).await
    }

    fn with_routing(
        &self,
        stored: Option<&MutatingWebhookConfiguration>,
        routing: &Routing,
    ) -> MutatingWebhookConfiguration {
        let mut wanted = stored.cloned().unwrap_or_else(|| {
            // As in the chart. The API server also records no managers for an object that was
            // created empty, and could then name no rival.
            let mut new = MutatingWebhookConfiguration::default();
            new.metadata.name = Some(self.name.to_owned());
            new.metadata.annotations = Some([(SPARE_ON_AKS.into(), "true".into())].into());
            new
        });
        wanted.webhooks = Some(with_exclusions(&routing.webhooks, entries(&wanted)));
        wanted
    }

    async fn write(
        &mut self,
        stored: Option<&MutatingWebhookConfiguration>,
        wanted: &MutatingWebhookConfiguration,
        routing: &Routing,
    ) -> Result<(), Error> {
        let changes_entries = stored.is_none_or(|stored| entries(stored) != entries(wanted));
        let undoes =
            changes_entries && stored.is_some() && self.stored.as_ref() == Some(&routing.probe);
        if undoes && !self.tug_of_war.may_undo() {
            return Err(Error::Contested(self.name, last_editor(wanted)));
        }
        if stored.is_none() && !self.may_create {
            return Err(Error::Missing(self.name));
        }
        if changes_entries || stored.is_some_and(|stored| stored.metadata != wanted.metadata) {
            self.send(wanted, stored.is_some(), false).await?;
        }
        self.stored = Some(routing.probe.clone());
        if undoes {
            self.tug_of_war.note_undone();
        }
        if changes_entries {
            let entries = entries(wanted).len();
            tracing::info!(name = self.name, entries, "wrote the webhook configuration");
            self.proven = None;
        }
        Ok(())
    }

    async fn send(
        &self,
        wanted: &MutatingWebhookConfiguration,
        exists: bool,
        dry_run: bool,
    ) -> Result<(), Error> {
        let (api, params) = (
            self.api(),
            PostParams {
                dry_run,
                ..own_write()
            },
        );
        let sent = match exists {
            true => api.replace(self.name, &params, wanted).await,
            false => api.create(&params, wanted).await,
        };
        sent.map(drop).map_err(|error| self.failure(error))
    }

    fn api(&self) -> Api<MutatingWebhookConfiguration> {
        Api::all(self.client.clone())
    }

    fn failure(&self, error: kube::Error) -> Error {
        Error::WriteFailed(self.name, error.into())
    }

    async fn probe(&self, routing: &Routing, registration: &str) -> Result<(), Error> {
        let params = PatchParams {
            field_manager: Some(routing.probe.clone()),
            ..PatchParams::default().dry_run()
        };
        let deadline = Instant::now() + PROBE_FOR;
        while Instant::now() < deadline {
            let headers = status::patch(&self.client, registration, &params, json!({})).await?;
            let mut warnings = headers.get_all(http::header::WARNING).iter();
            if warnings.any(|it| {
                it.to_str()
                    .is_ok_and(|text| text.contains(routing.probe_answer))
            }) {
                return Ok(());
            }
            sleep(PROBE_EVERY).await;
        }
        Err(Error::Unreachable)
    }
}

pub(super) fn entries(configuration: &MutatingWebhookConfiguration) -> &[MutatingWebhook] {
    configuration.webhooks.as_deref().unwrap_or_default()
}
