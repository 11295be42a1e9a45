//! What a worker remembers of its objects. No I/O.
//!
//! A conflict is older than a registration if it is there when that begins to cover the object. Nothing
//! on the object shows that, so it is noted at that moment, and kept until the claim is parked.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::{hand_backs::HandBacks, orders::Post};
use crate::{
    engine::{
        object::Object as _,
        parking::{self, Place, Yielder},
        registration::RegisteredClient,
    },
    server::repeats::fingerprint::hash,
};

#[derive(Default)]
pub(super) struct Acquaintances {
    /// By a hash of the uid.
    known: HashMap<u64, Acquaintance>,
    /// Counts the lists of all objects.
    listing: u32,
    /// The registrations that parked when the last of those was completed.
    listed_under: Vec<Arc<RegisteredClient>>,
}

#[derive(Default)]
pub(super) struct Acquaintance {
    /// The registrations that parked on it when it was last seen.
    pub covering: Vec<Arc<RegisteredClient>>,
    /// The conflicts that are older than those, and yet to be parked.
    pub older: BTreeSet<Place>,
    /// Whether an earlier release may have left it values with no owner, which are yet to be looked for.
    pub may_be_released: bool,
    /// A hash of the conflicts for which no last declared value was found.
    pub fruitless: Option<u64>,
    pub hand_backs: HandBacks,
    listing: u32,
}

impl Acquaintances {
    pub(super) fn begin_listing(&mut self) {
        self.listing = self.listing.wrapping_add(1);
    }

    pub(super) fn end_listing(&mut self, post: &Post) {
        self.listed_under = post.orders.parking().cloned().collect();
        self.known.retain(|_, known| known.listing == self.listing);
    }

    pub(super) fn forget(&mut self, uid: &str) {
        self.known.remove(&hash(uid));
    }

    pub(super) fn of(&self, object: &Value) -> Option<&Acquaintance> {
        self.known.get(&hash(object.uid()?))
    }

    pub(super) fn of_mut(&mut self, object: &Value) -> Option<&mut Acquaintance> {
        self.known.get_mut(&hash(object.uid()?))
    }

    /// Takes note of one version of an object. Only its metadata is needed.
    pub(super) fn meet(&mut self, post: &Post, object: &Value) {
        let Some(uid) = object
            .uid()
            .filter(|_| post.orders.parking().next().is_some())
        else {
            return self.known.clear();
        };
        let names = post.with_policy(object, |policy| policy.names());
        let covering = post
            .orders
            .parking()
            .filter(|it| names.iter().any(|name| name == it.name()));
        let covering = Vec::from_iter(covering.cloned());
        let known = self.known.entry(hash(uid)).or_insert_with(|| {
            // A registration that has seen all objects before has covered this one since its creation.
            let has_seen_all = |found: &&Arc<RegisteredClient>| {
                let mut listed = self.listed_under.iter();
                post.standing.settled.contains(found.name())
                    || listed.any(|it| it.metadata.uid == found.metadata.uid)
            };
            Acquaintance {
                covering: covering.iter().filter(has_seen_all).cloned().collect(),
                may_be_released: post.orders.finds_released
                    && self.listed_under.is_empty()
                    && !covering.is_empty(),
                ..Acquaintance::default()
            }
        });
        known.listing = self.listing;
        if known.covering == covering && known.older.is_empty() {
            return;
        }
        let conflicts = |registrations: &[Arc<RegisteredClient>]| {
            let yielders = registrations
                .iter()
                .filter_map(|it| Yielder::of(it, &post.orders.resource));
            parking::conflicts(object, &Vec::from_iter(yielders)).unwrap_or_default()
        };
        let (before, mut now) = (conflicts(&known.covering), conflicts(&covering));
        now.retain(|place| known.older.contains(place) || !before.contains(place));
        (known.covering, known.older) = (covering, now);
    }
}
