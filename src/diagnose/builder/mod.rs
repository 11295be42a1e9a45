//! The one builder of registrations, for `suggest`, `doctor` and `report`.
//!
//! Where two registrations cover a write, the first by name decides and hides the other. So the builder
//! extends one that exists where it can, and names a new one so that it comes after all its rivals.
//!
//! A registration covers each of its names in each of its namespaces. So objects with the same policy
//! share one only if that covers no other object.

mod keeper;
pub(crate) mod naming;
mod part;
mod target;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::part::Part;
pub(crate) use self::{
    keeper::{Keeper, revised},
    target::{Endpoint, Neighbours, Scope, Target},
};
use crate::{
    cluster::lookup::Stored,
    engine::registration::{
        Mode, Ownership, RegisteredClient, RegisteredClientSpec, Strategy, User,
    },
};

/// The CustomResourceDefinition allows 256 rules, and each name may need its own.
const MAX_NAMES: usize = 250;

/// One policy for some of a user's writes.
pub(crate) struct Wish {
    pub user: String,
    /// A spec with no subjects and no resources.
    pub policy: RegisteredClientSpec,
    /// Ends the name of a registration that has no ownership.
    pub label: &'static str,
    pub targets: BTreeSet<Target>,
}

/// A registration that is new, or extends the stored one of its name.
pub(crate) struct Draft {
    pub registration: RegisteredClient,
    pub is_new: bool,
    pub user: String,
    /// What it was wished to cover.
    pub targets: BTreeSet<Target>,
    /// A registration that comes first, and so decides some of these writes. Ownership works all the same.
    pub hidden_by: Option<String>,
    /// The first that may do so, through a group.
    pub comes_after: Option<String>,
}

/// For a registration that ends a failed deploy. Nothing is known of its client's stale writes, so
/// they keep their 409.
pub(crate) fn enforcing(ownership: Option<Ownership>) -> RegisteredClientSpec {
    let mut policy = RegisteredClientSpec {
        ownership,
        ..RegisteredClientSpec::default()
    };
    policy.stale_writes.strategy = Strategy::Reject;
    policy
}

/// For a registration whose effect should be seen first.
pub(crate) fn auditing(ownership: Option<Ownership>) -> RegisteredClientSpec {
    RegisteredClientSpec {
        mode: Mode::Audit,
        ownership,
        ..RegisteredClientSpec::default()
    }
}

/// As few registrations as can hold `wishes`. `stored` are those of the cluster.
pub(crate) fn build(wishes: Vec<Wish>, stored: &Stored, neighbours: &Neighbours) -> Vec<Draft> {
    let mut parts = Vec::from_iter(stored.usable.iter().filter_map(Part::of));
    let mut wishes = Vec::from_iter(wishes.into_iter().map(Wish::normalized));
    // A part's policy has to be final before other objects join it for that policy.
    for wish in &mut wishes {
        parts.iter_mut().for_each(|part| part.strengthen(wish));
    }
    for wish in &wishes {
        for cell in wish.cells() {
            let rivals = rivals(stored, &wish.user, &cell.served);
            let last = rivals.map(RegisteredClient::name).max();
            let host = parts.iter_mut().find(|part| {
                part.stored.is_none_or(|own| Some(own.name()) >= last)
                    && part.can_absorb(&cell, neighbours)
            });
            match host {
                Some(host) => host.absorb(cell),
                None => parts.push(cell),
            }
        }
    }
    let mut taken = BTreeSet::from_iter(stored.names().map(str::to_owned));
    let wished = parts.into_iter().filter(|part| !part.served.is_empty());
    wished.map(|part| draft(part, stored, &mut taken)).collect()
}

/// The resources whose [`Neighbours`] could let [`build`] join more.
pub(crate) fn worth_listing(wishes: &[Wish], stored: &Stored) -> BTreeSet<Endpoint> {
    let existing = Vec::from_iter(stored.usable.iter().filter_map(Part::of));
    let mut endpoints = BTreeSet::new();
    for wish in wishes {
        let cells = wish.cells();
        let alike = existing
            .iter()
            .filter(|it| it.policy.ownership == wish.policy.ownership);
        let parts = cells.iter().chain(alike);
        if BTreeSet::from_iter(parts.clone().flat_map(Part::namespaces)).len() > 1 {
            let names = parts
                .flat_map(|part| &part.names)
                .filter(|it| it.1.is_some());
            endpoints.extend(names.map(|(endpoint, _)| endpoint.main()));
        }
    }
    endpoints
}

impl Wish {
    fn normalized(mut self) -> Self {
        self.policy.ownership.iter_mut().for_each(part::normalize);
        self
    }

    /// The groups of objects that one registration can always name together, with no other slipping in.
    fn cells(&self) -> Vec<Part<'static>> {
        let mut by_scope = BTreeMap::<_, Vec<_>>::new();
        for target in &self.targets {
            by_scope.entry(&target.scope).or_default().push(target);
        }
        let chunks = by_scope.values().flat_map(|it| it.chunks(MAX_NAMES));
        chunks.map(|targets| Part::new(self, targets)).collect()
    }
}

/// Those that may decide one of these writes. Only the API server knows who is in a group.
fn rivals<'a>(
    stored: &'a Stored,
    user: &str,
    targets: &BTreeSet<Target>,
) -> impl Iterator<Item = &'a RegisteredClient> {
    let user = User::with_sure_groups(user);
    stored.usable.iter().filter(move |found| {
        let spec = &found.spec;
        let has_group = spec.subjects.iter().any(|it| it.user_name().is_none());
        !spec.only_observes()
            && (has_group || spec.names_user(&user))
            && targets.iter().any(|it| it.may_be_covered_by(spec))
    })
}

fn draft(part: Part<'_>, stored: &Stored, taken: &mut BTreeSet<String>) -> Draft {
    let rivals = Vec::from_iter(rivals(stored, &part.user, &part.served));
    let registration = match part.stored {
        Some(own) => revised(own, part.spec()),
        None => {
            let last = rivals.iter().map(|it| it.name()).max().unwrap_or_default();
            RegisteredClient::new(&name(&part, last, taken), part.spec())
        }
    };
    taken.insert(registration.name().to_owned());
    let user = User::with_sure_groups(&part.user);
    let mut earlier = rivals
        .into_iter()
        .filter(|it| it.name() < registration.name());
    Draft {
        comes_after: earlier.clone().next().map(|it| it.name().to_owned()),
        hidden_by: earlier
            .find(|it| it.spec.names_user(&user))
            .map(|it| it.name().to_owned()),
        is_new: part.stored.is_none(),
        registration,
        user: part.user,
        targets: part.served,
    }
}

/// The user, the need, the field manager and the first namespace, as in `ml.operator.ownership.helm.shop`.
fn name(part: &Part<'_>, last_rival: &str, taken: &BTreeSet<String>) -> String {
    let ownership = part.policy.ownership.as_ref();
    let yields = ownership.is_some_and(|it| !it.r#yield.is_empty());
    let need = match ownership {
        None => part.label,
        Some(_) if yields => "yield",
        Some(_) if part.namespaces().next().is_none() => "cluster-ownership",
        Some(_) => "ownership",
    };
    let user = (part.user != naming::PLACEHOLDER).then(|| naming::user_labels(&part.user));
    let words = [
        user.clone(),
        (!need.is_empty()).then(|| need.to_owned()),
        ownership.map(|it| naming::label(&it.manager)),
        part.namespaces().next().map(|it| naming::label(it)),
    ];
    let mut name = Vec::from_iter(words.into_iter().flatten()).join(".");
    let checksum = naming::checksum(&serde_json::json!(part.spec()).to_string());
    if *name < *last_rival && !user.is_some_and(|user| last_rival.starts_with(&user)) {
        name = format!("{last_rival}.{name}");
    }
    // With no cluster, nothing shows which names are taken. To replace a registration would hand back
    // what it has parked, or end a fix, so these get a name that only an equal one has.
    if yields || part.policy.mode == Mode::Enforce || taken.contains(&name) {
        name = format!("{name}.{checksum}");
    }
    let name = naming::within_limit(name);
    if *name > *last_rival {
        name
    } else {
        naming::within_limit(format!("{last_rival}.{checksum}"))
    }
}
