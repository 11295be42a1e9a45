//! What is known about one client. From a log, its size has a limit for each resource and field manager.

use std::collections::{BTreeMap, BTreeSet};

use super::InvolvedObject;
use crate::{
    diagnose::{
        advice::{Dispute, Tool},
        builder::{Endpoint, Scope, Target},
    },
    engine::registration::KUBE_SYSTEM,
};

/// How many objects are remembered by name, for one endpoint or one field manager.
pub(super) const MAX_OBJECTS: usize = 500;
/// How many disputes later 409s add to one object, and how many fields to one dispute.
const MAX_DISPUTES: usize = 128;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Client {
    /// A user whose deploy fails or will, and who wants that ended rather than audited.
    Deployer(String),
    /// A user in a log.
    User(String),
    /// `managedFields` name no users, so there a field manager stands for the client.
    Applier(String),
}

#[derive(Clone, Default)]
pub(super) struct ClientRecord {
    /// The flag marks kube-system, whose objects a registration can cover only by name.
    pub(super) stale: BTreeMap<(Endpoint, bool), StaleWrites>,
    /// The objects whose manifest holds a resourceVersion.
    pub(super) versioned: BTreeSet<Object>,
    /// By the field manager that applies.
    pub(super) refused: BTreeMap<String, RefusedApplies>,
    /// How many of the stale writes are patches that may have been refused applies.
    pub(super) unexplained: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Object {
    pub(super) group: String,
    pub(super) resource: String,
    pub(super) name: String,
    pub(super) namespace: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct StaleWrites {
    pub(super) count: u64,
    pub(super) namespaces: BTreeSet<String>,
    pub(super) objects: BTreeMap<Object, u64>,
    /// Whether there were more objects than fit.
    pub(super) is_cut: bool,
}

#[derive(Clone, Default)]
pub(super) struct RefusedApplies {
    pub(super) count: u64,
    pub(super) objects: BTreeMap<Object, Blocked>,
    /// Whether there were more objects than fit.
    pub(super) is_cut: bool,
    /// Whether the client has a manager for each object, so that the next one is not known yet.
    pub(super) is_open: bool,
    /// How the search for related objects went.
    pub(super) remarks: Vec<String>,
}

/// One object on which an apply fails, or will.
#[derive(Clone, Default)]
pub(super) struct Blocked {
    /// Zero for an object that is only related to a refused one.
    pub(super) count: u64,
    pub(super) disputes: Vec<Dispute>,
    pub(super) tool: Tool,
    /// The Helm release that the pre-flight found it in. Other evidence is of one deploy for each manager.
    pub(super) release: Option<String>,
}

impl ClientRecord {
    pub(super) fn add_stale_write(&mut self, place: InvolvedObject<'_>) {
        let key = (place.endpoint(), place.namespace == Some(KUBE_SYSTEM));
        let writes = self.stale.entry(key).or_default();
        writes.count += 1;
        writes.namespaces.extend(place.namespace.map(str::to_owned));
        match entry_within_limit(&mut writes.objects, place.to_object()) {
            Some(count) => *count += 1,
            None => writes.is_cut = true,
        }
    }

    /// Forgets each need that was seen fewer than `threshold` times.
    pub(super) fn keep_frequent(&mut self, threshold: u64) {
        if self.stale_count() < threshold {
            self.stale.clear();
            self.versioned.clear();
        }
        self.refused.retain(|_, applies| applies.count >= threshold);
    }

    pub(super) fn count(&self) -> u64 {
        let refused: u64 = self.refused.values().map(|applies| applies.count).sum();
        self.stale_count() + refused
    }

    fn stale_count(&self) -> u64 {
        let counted: u64 = self.stale.values().map(|writes| writes.count).sum();
        counted + self.versioned.len() as u64
    }
}

impl RefusedApplies {
    pub(super) fn add(&mut self, object: Object, blocked: Blocked) {
        self.count += blocked.count;
        // The pre-flight has to name every release, and visits each object once.
        let known = match blocked.release {
            Some(_) => Some(self.objects.entry(object).or_default()),
            None => entry_within_limit(&mut self.objects, object),
        };
        match known {
            Some(known) if known.disputes.is_empty() => *known = blocked,
            Some(known) => {
                known.count += blocked.count;
                blocked.disputes.into_iter().for_each(|it| known.add(it));
            }
            None => self.is_cut = true,
        }
    }
}

impl Blocked {
    fn add(&mut self, mut dispute: Dispute) {
        let is_alike = |known: &&mut Dispute| {
            (known.rival.owner(), known.standing, known.to_keep_live)
                == (
                    dispute.rival.owner(),
                    dispute.standing,
                    dispute.to_keep_live,
                )
        };
        if let Some(known) = self.disputes.iter_mut().find(is_alike) {
            if known.rival.fields.len() < MAX_DISPUTES {
                known.rival.fields.append(&mut dispute.rival.fields);
                known.values.append(&mut dispute.values);
                known.can_be_left_out &= dispute.can_be_left_out;
            }
        } else if self.disputes.len() < MAX_DISPUTES {
            self.disputes.push(dispute);
        }
    }
}

impl Object {
    pub(super) fn place<'a>(&'a self, subresource: &'a str) -> InvolvedObject<'a> {
        InvolvedObject {
            group: &self.group,
            resource: &self.resource,
            subresource,
            namespace: self.namespace.as_deref(),
            name: &self.name,
        }
    }

    pub(super) fn target(&self, subresource: &str) -> Target {
        Target {
            endpoint: self.place(subresource).endpoint(),
            scope: Scope::of(self.namespace.as_deref()),
            name: Some(self.name.clone()),
        }
    }
}

fn entry_within_limit<T: Default>(
    objects: &mut BTreeMap<Object, T>,
    object: Object,
) -> Option<&mut T> {
    let fits = objects.len() < MAX_OBJECTS || objects.contains_key(&object);
    fits.then(|| objects.entry(object).or_default())
}
