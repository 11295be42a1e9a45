//! A write to an object with parked fields, whoever sends it.
//!
//! An apply under a yielding manager keeps each live value for which it declares what it did last time.
//! Any write then has its own claims parked, so that the sweep need not make its writer's copy stale.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Claim, DigestKey, Knowledge, Place, Yielder,
    arrange::park_more,
    contested,
    digest::ANY,
    ledger::{Account, Ledger},
    looks_applied,
    recall::Version,
    values::{self, Values},
};
use crate::engine::{decision::Write, ownership::FieldsError, registration::RegisteredClient};

pub(crate) struct Reviewed<'a> {
    pub result: Value,
    /// The fields that keep their live value, though the apply declares another.
    pub yielded: Vec<Claim>,
    /// The registration that wants the first of them kept.
    pub registration: Option<&'a RegisteredClient>,
    /// If there are any, they are handed back and the API server starts over, so `result` is never stored.
    pub contested: Vec<Claim>,
    /// Whether a Secret's manifest was taken to be unchanged, for want of the key.
    pub is_assumed: bool,
}

/// `object` is the request, or what a merge has made of it. `yielders` are in Enforce mode.
pub(crate) fn review<'a>(
    write: &Write,
    object: Value,
    live: &Value,
    yielders: &[Yielder<'a>],
    key: &DigestKey,
) -> Result<Reviewed<'a>, FieldsError> {
    let mut reviewed = Reviewed {
        result: object,
        yielded: Vec::new(),
        registration: None,
        contested: Vec::new(),
        is_assumed: false,
    };
    if let Some(manager) = write
        .field_manager
        .as_deref()
        .filter(|_| looks_applied(write))
    {
        let (sent, mut stored) = (Version::of(&write.object)?, Version::of(live)?);
        stored.ledger.lapse(live, true);
        // An apply erases the digests in its entry. An update that looks like one does not.
        let applier = sent.ledger.applier(manager);
        if let Some(applier) = applier.filter(|it| it.declared.is_empty()) {
            let apply = Apply {
                manager,
                applier,
                sent: &sent,
                stored: &stored,
                key,
            };
            apply.merge(yielders, &mut reviewed)?;
        }
    }
    reviewed.contested = contested(write, &reviewed.result)?;
    if reviewed.contested.is_empty() {
        // A claim on a field that was removed in an outage must not come back with the field.
        let mut ledger = Ledger::of(&reviewed.result)?;
        ledger.lapse(live, true);
        ledger.store(&mut reviewed.result);
        let knowledge = Knowledge {
            has_values: true,
            earlier: std::slice::from_ref(live),
            key,
            is_older: &|_| false,
            // The entry that fails closed stays for as long as the object has any parked field.
            is_guarded: &|_| true,
            finds_released: false,
        };
        park_more(&mut reviewed.result, yielders, knowledge)?;
    }
    Ok(reviewed)
}

struct Apply<'a> {
    manager: &'a str,
    /// What it declares.
    applier: &'a Account,
    sent: &'a Version<'a>,
    stored: &'a Version<'a>,
    key: &'a DigestKey,
}

/// A claim that a registration wants the manager to give way to.
struct Rival<'a, 'r> {
    account: &'a Account,
    is_preserved: bool,
    registration: &'r RegisteredClient,
}

impl<'a> Apply<'a> {
    fn merge<'r>(
        &self,
        yielders: &[Yielder<'r>],
        reviewed: &mut Reviewed<'r>,
    ) -> Result<(), FieldsError> {
        let own = self.stored.ledger.accounts_of(self.manager);
        let own = own.filter(|it| it.is_spelt_as(self.sent.object));
        let (rivals, mut ledger) = (self.rivals(yielders)?, Ledger::of(&reviewed.result)?);
        let (mut declared, mut kept, mut dropped) =
            (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        let (mut restored, result) = (Vec::new(), Values::of(&reviewed.result));
        for (place, last) in own.flat_map(|account| &account.declared) {
            let rival = rivals.get(place);
            let is_preserved = rival.is_some_and(|rival| rival.is_preserved);
            let digest = self
                .key
                .digest(self.sent.object, place, &self.sent.values.at(place));
            let is_assumed = digest.is_none() && matches!(self.key, DigestKey::Assumed);
            let digest = digest.or_else(|| is_assumed.then(|| last.clone()));
            let Some(digest) = digest.filter(|_| self.declares(place)) else {
                dropped.insert(place);
                continue;
            };
            let is_unchanged = is_preserved || last == ANY || *last == digest;
            declared.insert(place.clone(), digest);
            let differs = !self.sent.values.agree_with(&self.stored.values, place);
            if let Some(rival) = rival.filter(|_| is_unchanged && differs)
                && let [live] = self.stored.values.at(place)[..]
                && let Some(pointer) = result.pointer(place)
            {
                // A forced apply has taken the field from those who own it in the open.
                for owner in self
                    .stored
                    .ledger
                    .accounts
                    .iter()
                    .filter(|it| it.owns(place))
                {
                    ledger.account_for(owner.entry()).claim(place);
                }
                ledger
                    .account_for(rival.account.entry())
                    .park(place.clone());
                restored.push((pointer, live.clone()));
                kept.insert(place.clone());
                reviewed
                    .yielded
                    .push(Claim::of(rival.account, place, &self.stored.values));
                reviewed.registration.get_or_insert(rival.registration);
                reviewed.is_assumed |= is_assumed && !is_preserved && last != ANY;
            }
        }
        for (pointer, live) in restored {
            values::set(&mut reviewed.result, &pointer, live);
        }
        for account in ledger.accounts_of_mut(self.manager) {
            account.declared.clear();
        }
        let applier = ledger.account_for(self.applier.entry());
        applier.give_up(&kept);
        applier.declared = declared;
        for account in &mut ledger.accounts {
            account.parked.retain(|place| !dropped.contains(place));
        }
        ledger.store(&mut reviewed.result);
        Ok(())
    }

    /// A manifest can also declare a map as empty, which says nothing of the members that it has.
    fn declares(&self, place: &Place) -> bool {
        let is_divided =
            |account: &Account| account.claims.at(place).is_some_and(|it| !it.is_leaf());
        (self.applier.claims(place) || self.applier.declares_as_text(place, self.sent.object))
            && !self.stored.ledger.accounts.iter().any(is_divided)
    }

    fn rivals<'r>(
        &self,
        yielders: &[Yielder<'r>],
    ) -> Result<BTreeMap<Place, Rival<'a, 'r>>, FieldsError> {
        let (ledger, mut rivals) = (&self.stored.ledger, BTreeMap::<_, Rival<'_, '_>>::new());
        for yielder in yielders.iter().filter(|it| it.manager() == self.manager) {
            for dispute in yielder.disputes(ledger, self.stored.object)? {
                let account = match dispute.owner {
                    Some(index) => ledger.accounts.get(index),
                    None => ledger.accounts.iter().find(|it| it.is_nobody_s()),
                };
                if let Some(account) = account {
                    let rival = Rival {
                        account,
                        is_preserved: false,
                        registration: yielder.registration,
                    };
                    rivals.entry(dispute.place).or_insert(rival).is_preserved |=
                        dispute.is_preserved;
                }
            }
        }
        Ok(rivals)
    }
}
