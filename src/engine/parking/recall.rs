//! Finds out what a manager last declared for a field that someone else has set.
//!
//! That is the value which the field had while the manager last owned it, unless it has applied since.
//! An apply that deconflict reviews leaves a digest, and any other erases it. So a digest is never
//! older than the manager's last apply.

use serde_json::Value;

use super::{
    DigestKey, Place,
    ledger::{Account, Ledger},
    values::Values,
    yielder::Yielder,
};
use crate::engine::ownership::FieldsError;

/// One version of an object.
pub(super) struct Version<'a> {
    pub object: &'a Value,
    pub values: Values<'a>,
    pub ledger: Ledger,
}

pub(super) enum Recall {
    Digest(String),
    /// The manager did not declare the field, or nobody can tell any more.
    Nothing,
    /// The versions at hand do not reach back far enough.
    Open,
}

impl<'a> Version<'a> {
    pub(super) fn of(object: &'a Value) -> Result<Self, FieldsError> {
        Ok(Self {
            object,
            values: Values::of(object),
            ledger: Ledger::of(object)?,
        })
    }

    /// Whether the value is the one that `manager` declared.
    pub(super) fn is_declared_by(&self, manager: &str, place: &Place) -> bool {
        let mut own = self.ledger.accounts_of(manager);
        match self
            .ledger
            .applier(manager)
            .filter(|it| !it.claims.is_empty())
        {
            Some(applier) if applier.declares_as_text(place, self.object) => {
                !self.is_claimed_by_another(manager, place)
            }
            Some(applier) => applier.claims(place),
            // A tool that has never applied, such as Helm 3, declares by its updates.
            None => own.any(|account| account.claims(place)),
        }
    }

    /// The stored digest, unless it may be outdated. An update erases none, so if the manager sends
    /// updates too, it may have set the field and lost it again since the field was last parked.
    pub(super) fn recorded(&self, manager: &str, place: &Place) -> Option<&String> {
        let mut own = self.ledger.accounts_of(manager);
        let holds = self.ledger.is_parked(place) || own.all(|it| it.entry().is_apply());
        self.ledger.last_declared(manager, place).filter(|_| holds)
    }

    pub(super) fn digest(&self, place: &Place, key: &DigestKey) -> Recall {
        let digest = key.digest(self.object, place, &self.values.at(place));
        digest.map_or(Recall::Nothing, Recall::Digest)
    }

    fn is_claimed_by_another(&self, manager: &str, place: &Place) -> bool {
        let mut accounts = self.ledger.accounts.iter();
        accounts.any(|account| !account.is_main_of(manager) && account.claims(place))
    }

    fn has_applied_since(&self, earlier: &Self, manager: &str, place: &Place) -> bool {
        let appliers = earlier
            .ledger
            .applier(manager)
            .zip(self.ledger.applier(manager));
        // Whoever else changed the value would have a new time.
        let is_latest = |applier: &Account| {
            let mut owners = self.ledger.accounts.iter().filter(|it| it.claims(place));
            owners.clone().next().is_some()
                && owners.all(|it| it.entry().time() < applier.entry().time())
        };
        appliers.is_some_and(|(before, after)| {
            let [had_text, has_text] =
                [before, after].map(|it| it.declares_as_text(place, self.object));
            before.entry().time() != after.entry().time()
                || had_text != has_text
                || (has_text && !self.values.agree_with(&earlier.values, place) && is_latest(after))
                || (before.declared.contains_key(place) && !after.declared.contains_key(place))
        })
    }
}

/// `versions` are consecutive, the newest first, and the newest does not have the answer.
pub(super) fn recall(
    yielder: Yielder<'_>,
    place: &Place,
    versions: &[Version<'_>],
    key: &DigestKey,
) -> Recall {
    let manager = yielder.manager();
    for [later, earlier] in versions.array_windows() {
        if later.has_applied_since(earlier, manager, place) {
            // An apply of `stringData` overwrites a key, and leaves it to its owner.
            let applier = later.ledger.applier(manager);
            return match applier.filter(|it| it.declares_as_text(place, later.object)) {
                Some(_) => later.digest(place, key),
                None => Recall::Nothing,
            };
        }
        if earlier.is_declared_by(manager, place) {
            // Times are in whole seconds, so the manager may also have dropped the field by itself.
            let is_scaled_to_zero = yielder.replicas().as_ref() == Some(place)
                && later.values.at(place) == [&Value::from(0)];
            let was_taken = !later.values.agree_with(&earlier.values, place)
                && (is_scaled_to_zero || later.is_claimed_by_another(manager, place));
            return if was_taken {
                earlier.digest(place, key)
            } else {
                Recall::Nothing
            };
        }
        if let Some(digest) = earlier.recorded(manager, place) {
            return Recall::Digest(digest.clone());
        }
    }
    Recall::Open
}
