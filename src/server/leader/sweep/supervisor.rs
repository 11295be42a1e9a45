//! Runs one worker for each scope under ownership, however many registrations name it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    orders::{Context, Orders, Phase, Post, Standing, scopes},
    worker::{self, WorkerStatus},
};
use crate::{
    cluster::guard::Scope,
    engine::{
        registration::{RegisteredClient, Selector, passes_webhooks},
        schema::ResourceType,
    },
};

/// Dropping it stops the sweep.
pub(in crate::server) struct Supervisor {
    context: Context,
    workers: BTreeMap<Scope, Running>,
    standing: watch::Sender<Arc<Standing>>,
    progressed: Arc<Notify>,
}

struct Running {
    orders: watch::Sender<Arc<Orders>>,
    report: watch::Receiver<WorkerStatus>,
    _task: AbortOnDropHandle<()>,
}

/// All that the workers' orders are made from.
pub(in crate::server) struct Brief<'a> {
    /// In order of name.
    pub registrations: &'a [&'a Arc<RegisteredClient>],
    pub resources: Vec<&'a Arc<ResourceType>>,
    /// Where fields may be parked, whether or not a registration still says so.
    pub held: &'a BTreeSet<Scope>,
    pub phase: Phase,
    pub guarded_namespaces: Selector,
    pub finds_released: bool,
}

/// How far the sweep is for one registration. Several workers may serve it and the worst of them
/// counts, so the variants go from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::server) enum Progress {
    Done,
    Unfinished,
    Unguarded,
    Listing,
    Failing(String),
}

impl Supervisor {
    pub(in crate::server) fn new(context: Context) -> Self {
        Self {
            context,
            workers: BTreeMap::new(),
            standing: watch::Sender::default(),
            progressed: Arc::default(),
        }
    }

    pub(in crate::server) fn change_standing(&self, change: impl FnOnce(&mut Standing)) {
        self.standing.send_if_modified(|standing| {
            let before = standing.clone();
            change(Arc::make_mut(standing));
            *standing != before
        });
    }

    /// Starts and stops workers, and gives new orders to those that a change concerns.
    pub(in crate::server) fn assign(&mut self, brief: &Brief<'_>) {
        let each = brief
            .resources
            .iter()
            .flat_map(|resource| brief.orders_for(resource));
        let wanted = BTreeMap::from_iter(each);
        self.workers.retain(|scope, _| wanted.contains_key(scope));
        for (scope, orders) in wanted {
            match self.workers.get(&scope) {
                Some(running) if **running.orders.borrow() == orders => {}
                Some(running) => drop(running.orders.send_replace(Arc::new(orders))),
                None => drop(self.workers.insert(scope, self.spawn(Arc::new(orders)))),
            }
        }
    }

    fn spawn(&self, first: Arc<Orders>) -> Running {
        let (sender, report) = watch::channel(WorkerStatus::default());
        let progressed = self.progressed.clone();
        let publish = move |report: WorkerStatus| {
            if *sender.borrow() != report {
                sender.send_replace(report);
                progressed.notify_one();
            }
        };
        let (orders, later) = watch::channel(first.clone());
        let post = Post {
            context: self.context.clone(),
            orders: first,
            standing: self.standing.borrow().clone(),
        };
        Running {
            orders,
            report,
            _task: AbortOnDropHandle::new(tokio::spawn(worker::run(
                post,
                later,
                self.standing.subscribe(),
                publish,
            ))),
        }
    }

    /// By the registrations' names. One that no worker serves has nothing to do.
    pub(in crate::server) fn progress(&self) -> HashMap<String, Progress> {
        let (mut all, standing) = (HashMap::<_, Progress>::new(), self.standing.borrow());
        for running in self.workers.values() {
            let (orders, is_listed) = (running.orders.borrow().clone(), running.is_listed());
            let report = running.report.borrow();
            for registration in &orders.registrations {
                let awaits_guard = registration.spec.parks()
                    && passes_webhooks(&orders.resource.group)
                    && !standing.is_guarded(registration, &orders.resource);
                let own = match &report.failure {
                    None if awaits_guard => Progress::Unguarded,
                    _ if is_listed && !report.unfinished.contains(registration.name()) => {
                        Progress::Done
                    }
                    Some(failure) => Progress::Failing(format!(
                        "{}: {failure}",
                        orders.resource.qualified_name()
                    )),
                    None if is_listed => Progress::Unfinished,
                    None => Progress::Listing,
                };
                let worst = all
                    .entry(registration.name().to_owned())
                    .or_insert(Progress::Done);
                *worst = own.max(worst.clone());
            }
        }
        all
    }

    /// The registrations that may have a conflict which is yet to be parked.
    pub(in crate::server) fn unparked(&self) -> BTreeSet<String> {
        self.behind(|report| &report.parking)
    }

    /// The same, apart from objects that refuse a patch. Those must not hold up all the others for ever.
    pub(in crate::server) fn untried(&self) -> BTreeSet<String> {
        self.behind(|report| &report.untried)
    }

    fn behind(&self, reported: fn(&WorkerStatus) -> &BTreeSet<String>) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for running in self.workers.values() {
            if running.is_listed() {
                names.extend(reported(&running.report.borrow()).iter().cloned());
            } else {
                let orders = running.orders.borrow();
                names.extend(orders.registrations.iter().map(|it| it.name().to_owned()));
            }
        }
        names
    }

    /// Whether nothing is parked in `scope` that the present registrations do not want there.
    pub(in crate::server) fn is_clean(&self, scope: &Scope) -> bool {
        let whole = || Scope {
            name: None,
            ..scope.clone()
        };
        let worker = self
            .workers
            .get(scope)
            .or_else(|| self.workers.get(&whole()));
        worker.is_some_and(Running::is_clean)
    }

    /// Whether every worker is through, or cannot get on.
    pub(in crate::server) fn is_idle(&self) -> bool {
        let mut workers = self.workers.values();
        workers.all(|running| running.is_clean() || running.report.borrow().failure.is_some())
    }

    /// Resolves when some worker's progress has changed.
    pub(in crate::server) async fn progressed(&self) {
        self.progressed.notified().await;
    }
}

impl Running {
    fn is_listed(&self) -> bool {
        self.follows_orders(&self.report.borrow())
    }

    fn is_clean(&self) -> bool {
        let report = self.report.borrow();
        self.follows_orders(&report) && !report.is_parking
    }

    /// Whether `report` is of a complete list under the present orders.
    fn follows_orders(&self, report: &WorkerStatus) -> bool {
        report.listed.as_ref() == Some(&*self.orders.borrow())
    }
}

impl Brief<'_> {
    fn orders_for(&self, resource: &Arc<ResourceType>) -> Vec<(Scope, Orders)> {
        let qualified = resource.qualified_name();
        let held = self.held.iter().filter(|scope| scope.resource == qualified);
        let mut watched = BTreeSet::from_iter(held.map(|scope| scope.name.clone()));
        // Registrations by the names that they cover, each with its place in the order.
        let mut covering = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (place, registration) in self.registrations.iter().enumerate() {
            let spec = &registration.spec;
            let needs_worker =
                spec.ownership.is_some() && (self.phase != Phase::Off || spec.parks());
            for Scope { name, .. } in spec
                .matters_to_sweep()
                .then(|| scopes(spec, resource))
                .into_iter()
                .flatten()
            {
                watched.extend(needs_worker.then(|| name.clone()));
                covering
                    .entry(name)
                    .or_default()
                    .insert(place, *registration);
            }
        }
        if watched.contains(&None) {
            watched = [None].into();
            covering = [(None, covering.into_values().flatten().collect())].into();
        }
        let orders = |name: Option<String>| {
            let own = [&name, &None]
                .into_iter()
                .filter_map(|name| covering.get(name))
                .flatten();
            let own = BTreeMap::from_iter(own.filter(|_| self.phase == Phase::On));
            let orders = Orders {
                resource: resource.clone(),
                name: name.clone(),
                registrations: own.into_values().map(|found| Arc::clone(found)).collect(),
                phase: self.phase,
                guarded_namespaces: self.guarded_namespaces.clone(),
                finds_released: self.finds_released,
            };
            (
                Scope {
                    resource: qualified.clone(),
                    name,
                },
                orders,
            )
        };
        watched.into_iter().map(orders).collect()
    }
}
