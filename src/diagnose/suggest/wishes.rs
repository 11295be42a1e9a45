//! From the settled evidence about one client to what it needs registered.
//!
//! A stale write in a log stands for all objects of its resource. But a rule cannot say "all but these",
//! so the rest are named if the client also needs ownership of some. No two wishes then cover one write.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    InvolvedObject, describe_owners, join,
    record::{Blocked, Client, ClientRecord, MAX_OBJECTS, Object, RefusedApplies, StaleWrites},
};
use crate::{
    diagnose::{
        advice::{self, fields},
        builder::{Endpoint, Scope, Target, Wish, auditing, enforcing, naming},
    },
    engine::registration::{KUBE_SYSTEM, RegisteredClientSpec, Strategy, VersionInApply},
};

/// What is wished for one target, and why.
pub(super) struct Need {
    pub target: Target,
    pub policy: RegisteredClientSpec,
    /// Zero for an object that is only related to a refused one.
    pub count: u64,
    /// What happened, and an example.
    pub what: String,
    pub example: String,
    pub is_stale_write: bool,
    /// Those that have to opt in.
    pub namespaces: BTreeSet<String>,
    pub remarks: Vec<String>,
}

struct Needs<'a> {
    client: &'a Client,
    all: Vec<Need>,
    /// The index of the need of each object that has a policy of its own.
    special: BTreeMap<&'a Object, usize>,
}

impl Client {
    pub(super) fn user(&self) -> &str {
        match self {
            Self::Deployer(user) | Self::User(user) => user,
            Self::Applier(_) => naming::PLACEHOLDER,
        }
    }

    pub(super) fn is_deployer(&self) -> bool {
        matches!(self, Self::Deployer(_))
    }
}

pub(super) fn needs(client: &Client, evidence: &ClientRecord) -> Vec<Need> {
    let mut needs = Needs {
        client,
        all: Vec::new(),
        special: BTreeMap::new(),
    };
    for (manager, applies) in &evidence.refused {
        for (object, blocked) in &applies.objects {
            needs.add_ownership(manager, applies, object, blocked);
        }
        // These have to be named, and a rule for all objects would hide the wish for stale writes.
        let can_be_open =
            |need: &Need| matches!(&need.target.scope, Scope::Namespace(it) if it != KUBE_SYSTEM);
        if applies.is_open && evidence.stale.is_empty() && needs.all.iter().all(can_be_open) {
            needs
                .all
                .iter_mut()
                .for_each(|need| need.target.name = None);
        }
    }
    evidence
        .versioned
        .iter()
        .for_each(|it| needs.add_version(it));
    for ((endpoint, in_kube_system), writes) in &evidence.stale {
        needs.add_stale_writes(endpoint, *in_kube_system, writes);
    }
    if evidence.unexplained > 0 {
        for need in needs.all.iter_mut().filter(|it| it.is_stale_write) {
            need.remarks.push(format!(
                "Patches whose 409 has no message, and may be a refused apply: {}. `deconflict suggest -A` looks for the owners.",
                evidence.unexplained
            ));
        }
    }
    needs.all
}

/// One for each policy.
pub(super) fn wishes(client: &Client, needs: &[Need]) -> Vec<Wish> {
    let mut alike = BTreeMap::new();
    for need in needs {
        // The wishes without ownership sort last.
        let key = serde_json::json!([need.policy.ownership, need.policy]).to_string();
        let wish = alike.entry(key).or_insert_with(|| Wish {
            user: client.user().to_owned(),
            policy: need.policy.clone(),
            label: "stale-writes",
            targets: BTreeSet::new(),
        });
        wish.targets.insert(need.target.clone());
    }
    alike.into_values().collect()
}

impl<'a> Needs<'a> {
    fn add_ownership(
        &mut self,
        manager: &str,
        applies: &RefusedApplies,
        object: &'a Object,
        blocked: &Blocked,
    ) {
        let Some(ownership) = advice::ownership(manager, &blocked.disputes) else {
            return;
        };
        let rivals = || blocked.disputes.iter().map(|it| &it.rival);
        let owners = describe_owners(manager, rivals());
        let what = match self.client {
            Client::Applier(_) => format!("{manager} would conflict with {owners}"),
            _ => format!("apply as {manager} conflicts with {owners}"),
        };
        let policy = if self.client.is_deployer() {
            enforcing
        } else {
            auditing
        };
        let field = rivals().flat_map(|it| &it.fields).next();
        let mut need = Need::of(
            object.place(""),
            object.target(""),
            policy(Some(ownership)),
            &what,
        );
        need.count = blocked.count;
        need.example = match field {
            Some(field) if blocked.count > 0 => join(&need.example, ' ', &fields::dotted(field)),
            _ => object.place("").describe(),
        };
        need.remarks.clone_from(&applies.remarks);
        need.remarks
            .extend(applies.is_cut.then(|| too_many("objects")));
        self.special.entry(object).or_insert(self.all.len());
        self.all.push(need);
    }

    fn add_version(&mut self, object: &'a Object) {
        let index = *self.special.entry(object).or_insert(self.all.len());
        if index == self.all.len() {
            let what = "a resourceVersion in the manifest";
            self.all.push(Need::of(
                object.place(""),
                object.target(""),
                enforcing(None),
                what,
            ));
        }
        self.all[index].policy.stale_writes.version_in_apply = VersionInApply::Ignore;
    }

    fn add_stale_writes(
        &mut self,
        endpoint: &Endpoint,
        in_kube_system: bool,
        writes: &StaleWrites,
    ) {
        let is_rival = |object: &&&Object| {
            object.place("").endpoint() == *endpoint
                && object.namespace.as_deref() != Some(KUBE_SYSTEM)
        };
        let rivals = self.special.keys().filter(is_rival);
        let taken_names = BTreeSet::from_iter(rivals.map(|&object| object.name.as_str()));
        let is_special = |object| self.special.contains_key(object);
        let are_all_special = !writes.is_cut && writes.objects.keys().all(is_special);
        // An error stands only for its own object.
        let needs_names = in_kube_system || self.client.is_deployer();
        let covers_all = !needs_names && !are_all_special && taken_names.is_empty();
        for (object, &count) in &writes.objects {
            let place = object.place(&endpoint.subresource);
            let target = object.target(&endpoint.subresource);
            let mut need = Need::of(place, target, auditing(None), "stale resourceVersion");
            (need.count, need.is_stale_write) = (count, true);
            match self.special.get(object).filter(|_| !covers_all) {
                Some(&index) => {
                    self.all[index].policy.stale_writes.strategy = Strategy::Merge;
                    need.policy = self.all[index].policy.clone();
                }
                None if needs_names || taken_names.contains(place.name) => {}
                None if place.namespace.is_some() => need.target.scope = Scope::Anywhere,
                None => {}
            }
            if covers_all {
                need.target.name = None;
                (need.count, need.namespaces) = (writes.count, writes.namespaces.clone());
                return self.all.push(need);
            }
            need.remarks
                .extend(writes.is_cut.then(|| too_many(&place.qualified_resource())));
            self.all.push(need);
        }
    }
}

impl Need {
    fn of(
        place: InvolvedObject<'_>,
        target: Target,
        policy: RegisteredClientSpec,
        what: &str,
    ) -> Self {
        Self {
            target,
            policy,
            count: 1,
            what: format!("{}: {what}", place.qualified_resource()),
            example: place.object(),
            is_stale_write: false,
            namespaces: place.namespace.map(str::to_owned).into_iter().collect(),
            remarks: Vec::new(),
        }
    }
}

fn too_many(objects: &str) -> String {
    format!("Only the first {MAX_OBJECTS} {objects} are named. For more, use an objectSelector.")
}
