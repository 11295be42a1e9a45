//! What a leader keeps from one round to the next, and the round itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use kube::Client;
use prometheus_client::metrics::gauge::Gauge;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use super::{
    configuration::{self, Configuration, entries},
    fallback,
    guard::{Guard, Wish, scopes_of},
    plan::Plan,
    readiness::Readiness,
    status::{self, Assessment},
    sweep::{self, Brief, Phase, Progress, Supervisor},
};
use crate::{
    cluster::{
        StoredRegistration, View,
        cache::catalog::Catalog,
        guard::{Record, Scope},
        limits::turns::Turns,
        permissions::Checker,
        transport::api,
    },
    engine::{
        registration::{Mode, OWN_NAME, ReadyReason, RegisteredClient},
        routing::{Destination, RELEASED_PREFIX, Trust},
    },
    server::{counts::Counts, tls::Identity},
};

/// Of all the sweep's workers together.
const PATCHES_AT_ONCE: usize = 8;

type Registrations<'a> = [&'a Arc<RegisteredClient>];
type Established = Result<(), configuration::Error>;

/// What each term of a replica works with.
#[derive(Clone)]
pub(crate) struct Leader {
    pub client: Client,
    pub view: View,
    pub destination: Destination,
    pub trust: watch::Receiver<Trust>,
    pub identity: Identity,
    pub meters: Meters,
    pub counts: Arc<Counts>,
}

/// All are zero on a replica that does not lead.
#[derive(Clone, Default)]
pub(crate) struct Meters {
    pub leading: Gauge,
    pub ready: Gauge,
    pub not_ready: Gauge,
    pub sweep: sweep::Meters,
}

pub(super) struct Term {
    leader: Leader,
    plan: Option<Plan>,
    configuration: Configuration,
    guard: Guard,
    permissions: Checker,
    sweeps: Supervisor,
    /// An administrator deletes a configuration to switch deconflict off. The sweep does not pass through
    /// the webhook, so it has to be told. `None` until the configurations have been read.
    phase: Option<Phase>,
    /// The entries by which an earlier release protects values that it left with no owner.
    released_entries: Vec<MutatingWebhook>,
    /// Is told of each step forward.
    pulse: Arc<Notify>,
}

impl Term {
    pub(super) fn new(leader: Leader, pulse: Arc<Notify>) -> Self {
        let (client, may_create) = (&leader.client, leader.destination.url.is_some());
        Self {
            plan: None,
            configuration: Configuration::new(client.clone(), OWN_NAME, may_create),
            guard: Guard::new(client.clone(), may_create),
            permissions: Checker::new(client.clone(), pulse.clone()),
            sweeps: Supervisor::new(sweep::Context {
                client: client.clone(),
                view: leader.view.clone(),
                own_namespace: leader.destination.namespace.clone(),
                identity: leader.identity.clone(),
                meters: leader.meters.sweep.clone(),
                counts: leader.counts.clone(),
                turns: Turns::new(PATCHES_AT_ONCE),
            }),
            phase: None,
            released_entries: Vec::new(),
            pulse,
            leader,
        }
    }

    /// Resolves when the sweep has news.
    pub(super) async fn progressed(&self) {
        self.sweeps.progressed().await;
    }

    pub(super) async fn round(&mut self) {
        let stored = self.leader.view.registrations.borrow().items.clone();
        let catalog = self.leader.view.catalog.borrow().clone();
        let registrations =
            Vec::from_iter(stored.values().filter_map(|it| it.parsed.as_ref().ok()));
        // A deleted registration must stop sweeping, whatever else holds this round up.
        self.assign(&registrations, &catalog);
        // The catalog lags behind a new registration, whose resources would be reported as unknown.
        // It wakes another round once it has caught up.
        if !registrations
            .iter()
            .all(|it| catalog.has_looked_for(&it.spec))
        {
            return;
        }
        let (main, guard) = tokio::join!(self.configuration.read(), self.guard.read());
        if let Ok(main) = &main {
            self.take_stock(main.as_ref(), &guard);
            self.guard.find_orphans(&catalog, &self.leader.view).await;
            self.assign(&registrations, &catalog);
        }

        let trust = self.leader.trust.borrow().clone();
        let destination = &self.leader.destination;
        let mut plan = Plan::update(
            self.plan.take(),
            &registrations,
            &catalog,
            destination,
            trust,
        );
        plan.heed_mutators(&self.leader.view);
        let probed = stored.keys().next();
        let (routed, guarded) = match main {
            Ok(main) => {
                self.establish(&mut plan, &catalog, main, guard, probed)
                    .await
            }
            Err(error) => (Err(error), guard),
        };
        if !routed
            .as_ref()
            .is_err_and(configuration::Error::is_unanswered)
        {
            self.pulse.notify_one();
        }
        if let Some((route, guard)) = assess_route(routed).zip(assess_route(guarded)) {
            let readiness = Readiness {
                catalog: &catalog,
                namespaces: &self.leader.view.namespaces,
                permissions: &self.permissions,
                routing: plan.routing(),
                refused: plan.fallback.as_ref().map(|fallback| &fallback.refused),
                route: &route,
                guard: &guard,
                is_guard_gone: self.phase != Some(Phase::On),
            };
            if let Err(error) = self.report(&stored, &readiness, &plan).await {
                tracing::warn!(%error, "cannot check the server's permissions");
            }
        }
        self.plan = Some(plan);
    }

    fn take_stock(&mut self, main: Option<&MutatingWebhookConfiguration>, guard: &Established) {
        let is_off = main.is_none() && self.leader.destination.url.is_none();
        let switch = if is_off { Phase::Off } else { Phase::On };
        self.phase = match guard {
            Ok(()) => Some(switch.max(self.guard.phase())),
            // A server that was upgraded without its chart may not read the guard, and parks nothing.
            Err(error) if error.is_refusal() => Some(switch),
            Err(_) => self.phase.map(|phase| phase.max(switch)),
        };
        let is_released = |entry: &&MutatingWebhook| entry.name.starts_with(RELEASED_PREFIX);
        self.released_entries = main
            .into_iter()
            .flat_map(entries)
            .filter(is_released)
            .cloned()
            .collect();
    }

    fn assign(&mut self, registrations: &Registrations<'_>, catalog: &Catalog) {
        let Some(phase) = self.phase else {
            return;
        };
        let is_settled =
            |found: &&&Arc<RegisteredClient>| self.guard.record.settled.contains(&stamp(found));
        let settled = registrations.iter().filter(is_settled);
        let settled = settled.map(|found| found.name().to_owned()).collect();
        self.sweeps
            .change_standing(|standing| standing.settled = settled);
        let orphans = self.guard.orphans.values().flatten();
        self.sweeps.assign(&Brief {
            registrations,
            resources: orphans
                .chain(catalog.preferred().map(|entry| &entry.resource))
                .collect(),
            held: &self.guard.record.held,
            phase,
            guarded_namespaces: self.guard.namespaces(),
            finds_released: !self.released_entries.is_empty(),
        });
    }

    /// Writes and proves both configurations, and then lets the sweep park under them.
    async fn establish(
        &mut self,
        plan: &mut Plan,
        catalog: &Catalog,
        main: Option<MutatingWebhookConfiguration>,
        guard: Established,
        probed: Option<&String>,
    ) -> (Established, Established) {
        plan.fallback
            .take_if(|fallback| fallback.due < Instant::now());
        let is_on = self.phase == Some(Phase::On);
        let parking = plan
            .registrations
            .iter()
            .filter(|it| is_on && it.spec.parks());
        let parking = Vec::from_iter(parking.map(|it| (it.clone(), scopes_of(it, catalog))));
        let record = self.next_record(plan, &parking).await;
        // They go once every value that they protect has been parked.
        let unparked = self.sweeps.unparked();
        let is_adopted = is_on && parking.iter().all(|(it, _)| !unparked.contains(it.name()));
        let kept = if is_adopted {
            &[][..]
        } else {
            &self.released_entries
        };
        let keep = |wanted: &mut MutatingWebhookConfiguration| {
            wanted
                .webhooks
                .get_or_insert_default()
                .extend_from_slice(kept);
        };

        let has_ownership = |it: &Arc<RegisteredClient>| {
            it.spec.mode == Mode::Enforce && it.spec.ownership.is_some()
        };
        let wish = Wish {
            is_needed: !record.held.is_empty()
                || match self.phase {
                    Some(Phase::On) => plan.registrations.iter().any(has_ownership),
                    Some(Phase::Uninstalling) => !self.sweeps.is_idle(),
                    Some(Phase::Off) | None => false,
                },
            record: record.clone(),
            destination: &self.leader.destination,
            trust: &plan.trust.clone(),
            probed,
        };
        let routing = async {
            let configuration = &mut self.configuration;
            let routed = configuration
                .establish(main.as_ref(), plan.routing(), keep, probed)
                .await;
            if plan.fallback.is_some()
                || !routed.as_ref().is_err_and(configuration::Error::is_refusal)
            {
                return routed;
            }
            plan.fallback =
                fallback::find(plan, &self.leader.destination, configuration, &self.pulse).await;
            match plan.fallback {
                Some(_) => {
                    configuration
                        .establish(main.as_ref(), plan.routing(), keep, probed)
                        .await
                }
                None => routed,
            }
        };
        let guarding = async {
            guard?;
            self.guard.establish(wish).await
        };
        let (routed, guarded) = tokio::join!(routing, guarding);

        let is_proven = routed.is_ok() && guarded.is_ok();
        let has_failed = |it: &Established| it.as_ref().is_err_and(|error| !error.is_passing());
        if is_proven || has_failed(&routed) || has_failed(&guarded) {
            let has_key = |scope: &Scope| {
                scope.resource != "secrets" || self.leader.identity.require_digest_key()
            };
            let is_guarded = |scope: &Scope| record.held.contains(scope) && has_key(scope);
            let guarded = parking.into_iter().filter(|(found, scopes)| {
                is_proven && plan.routes(found) && scopes.iter().all(is_guarded)
            });
            let guarded = guarded
                .map(|(found, _)| (found.name().to_owned(), found))
                .collect();
            self.sweeps.change_standing(|standing| {
                standing.guarded = guarded;
                standing.guarded_resources =
                    record.held.iter().map(|it| it.resource.clone()).collect();
            });
        }
        (routed, guarded)
    }

    /// `parking` has the registrations that may park now, each with its scopes.
    async fn next_record(
        &self,
        plan: &Plan,
        parking: &[(Arc<RegisteredClient>, BTreeSet<Scope>)],
    ) -> Record {
        let routed = parking.iter().filter(|(found, _)| plan.routes(found));
        let wanted = routed.flat_map(|(_, scopes)| scopes).cloned().collect();
        let mut held = self.guard.holdable(wanted, &self.permissions).await;
        let named = BTreeSet::from_iter(parking.iter().flat_map(|(_, scopes)| scopes));
        // The worker for a whole resource also parks for the registrations that name single objects.
        let is_relied_on = |scope: &Scope| {
            let mut narrower = named.iter().filter(|it| it.resource == scope.resource);
            named.contains(scope) || (scope.name.is_none() && narrower.any(|it| !held.contains(it)))
        };
        let is_drained = |scope: &&Scope| match self.guard.orphans.get(&scope.resource) {
            Some(None) => true,
            // A registration may name a resource that the catalog misses for a moment.
            Some(Some(orphan))
                if parking
                    .iter()
                    .any(|(it, _)| !sweep::scopes(&it.spec, orphan).is_empty()) =>
            {
                false
            }
            _ => !is_relied_on(scope) && self.sweeps.is_clean(scope),
        };
        let draining = Vec::from_iter(
            self.guard
                .record
                .held
                .iter()
                .filter(|it| !is_drained(it))
                .cloned(),
        );
        held.extend(draining);

        let untried = self.sweeps.untried();
        let is_settled = |found: &&Arc<RegisteredClient>| {
            !untried.contains(found.name()) || self.guard.record.settled.contains(&stamp(found))
        };
        let settled = parking.iter().map(|(found, _)| found).filter(is_settled);
        Record {
            held,
            settled: settled.map(|found| stamp(found)).collect(),
        }
    }

    /// Writes each registration's conditions, and counts those that are ready.
    async fn report(
        &self,
        registrations: &BTreeMap<String, StoredRegistration>,
        readiness: &Readiness<'_>,
        plan: &Plan,
    ) -> Result<(), api::Error> {
        let (client, mut ready_count) = (&self.leader.client, 0);
        let progress = (self.phase == Some(Phase::On)).then(|| self.sweeps.progress());
        for (name, stored) in registrations {
            let (ready, swept) = match &stored.parsed {
                Ok(registration) => (
                    readiness
                        .of(registration, stored.is_managed_by_helm)
                        .await?,
                    progress.as_ref().and_then(|all| {
                        Assessment::swept(registration, all.get(name).unwrap_or(&Progress::Done))
                    }),
                ),
                Err(cause) => (
                    Assessment::not_ready(ReadyReason::Invalid, cause.clone()),
                    None,
                ),
            };
            ready_count += i64::from(ready.holds);
            let own = progress.as_ref().and_then(|all| all.get(name));
            if ready.holds && self.is_about_to_settle(stored, own) {
                continue;
            }
            let hidden = plan.hidden.get(name).map(Assessment::hidden);
            let unknown = (plan.unknown_paths.get(name)).map(|it| Assessment::unknown_path(it));
            let mutator = (plan.mutators.get(name)).map(|it| Assessment::earlier_mutator(it));
            let assessments = [Some(ready), swept, hidden, unknown, mutator];
            let assessments = assessments.into_iter().flatten();
            status::set_old_counts_aside(client, name, stored).await;
            // Writing thousands of statuses can take longer than a leader may stall.
            if status::update(client, name, stored, assessments).await {
                self.pulse.notify_one();
            }
        }
        let all = i64::try_from(registrations.len()).unwrap_or(i64::MAX);
        self.leader.meters.ready.set(ready_count);
        self.leader.meters.not_ready.set(all - ready_count);
        Ok(())
    }

    /// Users take `Ready` to mean that the registration is in force. So it waits until the sweep has told
    /// the older conflicts from those to come, and the next leader can tell them too.
    fn is_about_to_settle(&self, stored: &StoredRegistration, progress: Option<&Progress>) -> bool {
        let is_unsettled = |found: &Arc<RegisteredClient>| {
            !self.guard.record.settled.contains(&stamp(found))
                && !scopes_of(found, &self.leader.view.catalog.borrow()).is_empty()
        };
        matches!(
            progress,
            Some(Progress::Listing | Progress::Unguarded | Progress::Done)
        ) && stored.parsed.as_ref().is_ok_and(is_unsettled)
    }
}

/// Names one generation of one registration.
fn stamp(registration: &RegisteredClient) -> String {
    let metadata = &registration.metadata;
    let uid = metadata
        .uid
        .as_deref()
        .and_then(|uid| uid.rsplit('-').next());
    format!(
        "{}.{}",
        uid.unwrap_or_default(),
        metadata.generation.unwrap_or_default()
    )
}

/// `None` if the attempt says nothing about the route, so that the statuses should stay as they are.
fn assess_route(established: Established) -> Option<Assessment> {
    match established {
        Ok(()) => Some(Assessment::ready()),
        Err(error) if error.is_passing() => None,
        Err(error) => {
            tracing::warn!(%error, "the route is not established");
            Some(Assessment::not_ready(error.reason(), error.to_string()))
        }
    }
}
