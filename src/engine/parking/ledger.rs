//! An object's entries as they would be without deconflict, with its marks set apart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Place, values::Values};
use crate::engine::{
    object::Object as _,
    ownership::{
        Entry, FieldSet, FieldsError, Mark, empty_entry, entries, set_entries, sort_entries,
        stored_entries,
    },
    path::Element,
    registration::OWN_NAME,
};

#[derive(Clone)]
pub(super) struct Ledger {
    pub accounts: Vec<Account>,
}

/// One entry.
#[derive(Clone)]
pub(super) struct Account {
    stored: Value,
    /// All its fields, parked or not.
    pub claims: FieldSet,
    /// Leaves of `claims`.
    pub parked: BTreeSet<Place>,
    /// A digest of what this manager last declared, for places that others may claim.
    pub declared: BTreeMap<Place, String>,
    pub is_handed_back: bool,
    pub lent: FieldSet,
    pub receipts: FieldSet,
}

impl Ledger {
    pub(super) fn of(object: &Value) -> Result<Self, FieldsError> {
        let accounts = entries(object).map(Account::of);
        Ok(Self {
            accounts: accounts.collect::<Result<_, _>>()?,
        })
    }

    /// The API server does not keep a parked claim up to date. So this ends those that it would have ended:
    /// the field is gone, or an update has taken it. Without its values, `object` shows only the latter.
    pub(super) fn lapse(&mut self, object: &Value, has_values: bool) {
        let values = Values::of(object);
        let lapsed = |account: &Account| {
            let is_readable = has_values && account.is_spelt_as(object);
            let is_taken_by = |other: &Account, place: &Place| {
                other.owns(place) && (!other.entry().is_apply() || account.is_nobody_s())
            };
            let has_lapsed = |place: &&Place| {
                (is_readable && values.at(place).is_empty())
                    || self.accounts.iter().any(|other| is_taken_by(other, place))
            };
            BTreeSet::from_iter(account.parked.iter().filter(has_lapsed).cloned())
        };
        let lapsed = Vec::from_iter(self.accounts.iter().map(lapsed));
        for (account, places) in self.accounts.iter_mut().zip(lapsed) {
            account.give_up(&places);
        }
    }

    /// The account that holds what `manager` last declared. Helm 3 has only an Update entry.
    pub(super) fn home_of(&self, manager: &str) -> Option<usize> {
        let own = self.accounts.iter().enumerate();
        let own = own.filter(|(_, account)| account.is_main_of(manager));
        let rank = |account: &Account| (account.entry().is_apply(), !account.declared.is_empty());
        own.max_by_key(|(_, account)| rank(account))
            .map(|(index, _)| index)
    }

    /// Those of `manager`, apart from its subresources'.
    pub(super) fn accounts_of(&self, manager: &str) -> impl Iterator<Item = &Account> {
        self.accounts.iter().filter(|it| it.is_main_of(manager))
    }

    pub(super) fn accounts_of_mut(&mut self, manager: &str) -> impl Iterator<Item = &mut Account> {
        self.accounts.iter_mut().filter(|it| it.is_main_of(manager))
    }

    pub(super) fn is_parked(&self, place: &Place) -> bool {
        self.accounts.iter().any(|it| it.parked.contains(place))
    }

    pub(super) fn last_declared(&self, manager: &str, place: &Place) -> Option<&String> {
        let mut own = self.accounts_of(manager);
        own.find_map(|account| account.declared.get(place))
    }

    pub(super) fn applier(&self, manager: &str) -> Option<&Account> {
        let mut accounts = self.accounts.iter();
        accounts.find(|account| account.entry().is_apply_of(manager, ""))
    }

    /// The account of the same owner as `entry`, which is opened if there is none.
    pub(super) fn account_for(&mut self, entry: Entry<'_>) -> &mut Account {
        let mut accounts = self.accounts.iter();
        let found = accounts.position(|account| account.entry().owner() == entry.owner());
        let index = found.unwrap_or_else(|| {
            self.accounts.push(Account::empty(entry.0.clone()));
            self.accounts.len() - 1
        });
        &mut self.accounts[index]
    }

    /// The `managedFields` that say all this. `None` if `object` has just those.
    pub(super) fn changed_entries(&self, object: &Value) -> Option<Vec<Value>> {
        let mut new = Vec::from_iter(self.accounts.iter().filter_map(Account::to_entry));
        if stored_entries(object).map(|entry| entry.0).eq(&new) {
            return None;
        }
        sort_entries(&mut new);
        Some(new)
    }

    /// Returns whether that changed any entry.
    pub(super) fn store(&self, object: &mut Value) -> bool {
        let changed = self.changed_entries(object);
        changed
            .map(|entries| set_entries(object, entries))
            .is_some()
    }
}

impl Account {
    fn empty(stored: Value) -> Self {
        Self {
            stored,
            claims: FieldSet::default(),
            parked: BTreeSet::new(),
            declared: BTreeMap::new(),
            is_handed_back: false,
            lent: FieldSet::default(),
            receipts: FieldSet::default(),
        }
    }

    fn of(entry: Entry<'_>) -> Result<Self, FieldsError> {
        let mut claims = entry.fields()?;
        let [parked, declared, handed_back, lent, receipts] =
            Mark::ALL.map(|mark| claims.remove(&mark.element()));
        let with_digest = |mut place: Place| match place.pop()? {
            Element::Field(digest) => Some((place, digest)),
            _ => None,
        };
        // The owner may have written a parked field again, and then owns it in the open.
        let hidden = parked.leaves()?.into_iter();
        let hidden = hidden.filter(|place| !claims.reaches(place)).collect();
        if !parked.is_leaf() {
            claims.union_with(parked);
        }
        Ok(Self {
            stored: entry.0.clone(),
            claims,
            parked: hidden,
            declared: declared
                .leaves()?
                .into_iter()
                .filter_map(with_digest)
                .collect(),
            is_handed_back: !handed_back.is_empty(),
            lent,
            receipts,
        })
    }

    /// `None` if nothing is left of it.
    fn to_entry(&self) -> Option<Value> {
        let (mut fields, parked) = (self.claims.clone(), FieldSet::from_iter(&self.parked));
        fields.subtract(&parked);
        if self.is_nobody_s() {
            fields = FieldSet::default();
        }
        let with_digest =
            |(place, digest): (&Place, &String)| [&place[..], &[Element::field(digest)]].concat();
        fields.add(Mark::Parked.element(), parked);
        fields.add(
            Mark::Declared.element(),
            self.declared.iter().map(with_digest).collect(),
        );
        fields.add(Mark::Lent.element(), self.lent.clone());
        fields.add(Mark::Receipt.element(), self.receipts.clone());
        if self.is_handed_back {
            fields.add(Mark::HandedBack.element(), FieldSet::leaf());
        }
        match self.entry().fields() {
            _ if fields.is_empty() => None,
            Ok(stored) if stored == fields => Some(self.stored.clone()),
            _ => Some(self.entry().with_fields(&fields)),
        }
    }

    /// As it was stored.
    pub(super) fn entry(&self) -> Entry<'_> {
        Entry(&self.stored)
    }

    /// A scale to 0 drops the owner of the replicas, and later scales record none. They are parked in this
    /// entry, and have no owner again once they are handed back.
    pub(super) fn nobody_s_entry(api_version: &str) -> Value {
        empty_entry(OWN_NAME, "Update", api_version)
    }

    pub(super) fn is_nobody_s(&self) -> bool {
        self.entry().manager() == OWN_NAME && !self.entry().is_apply()
    }

    pub(super) fn is_main_of(&self, manager: &str) -> bool {
        self.entry().manager() == manager && self.entry().subresource().is_empty()
    }

    /// Only the API server can convert a path, so an entry says nothing of a copy in another apiVersion.
    pub(super) fn is_spelt_as(&self, object: &Value) -> bool {
        object["apiVersion"] == self.entry().api_version()
    }

    pub(super) fn claims(&self, place: &Place) -> bool {
        self.claims.at(place).is_some_and(FieldSet::is_leaf)
    }

    /// Whether the API server sees the claim.
    pub(super) fn owns(&self, place: &Place) -> bool {
        self.claims(place) && !self.parked.contains(place)
    }

    /// The API server stores a Secret's `stringData` under `data`, but gives the applier no key there.
    pub(super) fn declares_as_text(&self, place: &Place, object: &Value) -> bool {
        let [map, key] = place.as_slice() else {
            return false;
        };
        object.is_kind("v1", "Secret")
            && *map == Element::field("data")
            && self.claims(&vec![Element::field("stringData"), key.clone()])
    }

    pub(super) fn claim(&mut self, place: &Place) {
        self.claims
            .union_with(FieldSet::of_path(place.iter().cloned()));
    }

    pub(super) fn park(&mut self, place: Place) {
        self.claim(&place);
        self.parked.insert(place);
    }

    pub(super) fn give_up(&mut self, places: &BTreeSet<Place>) {
        self.claims.subtract(&FieldSet::from_iter(places));
        self.parked.retain(|place| !places.contains(place));
    }
}
