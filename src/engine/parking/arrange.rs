//! Gives an object the marks that its registrations want: a claim is parked once it is known what the
//! manager last declared there.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Claim, DigestKey, Place,
    digest::{ANY, UNKNOWN},
    hand_back::is_marked_for_yield,
    ledger::{Account, Ledger},
    recall::{Recall, Version, recall},
    yielder::{Dispute, Yielder},
};
use crate::engine::{
    ownership::{BEFORE_FIRST_APPLY, Entry, FieldSet, FieldsError, empty_entry, has_anchor},
    registration::{Mode, RegisteredClient},
};

/// What is known beside the object itself.
#[derive(Clone, Copy)]
pub(crate) struct Knowledge<'a> {
    /// False if the object is only its metadata. That shows whether there may be work.
    pub has_values: bool,
    /// The versions before it, the newest first.
    pub earlier: &'a [Value],
    pub key: &'a DigestKey,
    /// Whether the conflict at a place was there before any registration covered it.
    pub is_older: &'a dyn Fn(&Place) -> bool,
    /// Whether the webhook entry that fails closed is known to work for a registration.
    pub is_guarded: &'a dyn Fn(&RegisteredClient) -> bool,
    /// Whether an earlier release, which parked nothing, may have left protected values with no owner.
    pub finds_released: bool,
}

#[derive(Default)]
pub(crate) struct Arrangement {
    /// The new `managedFields`, if they differ.
    pub entries: Option<Vec<Value>>,
    /// The claims that they park anew, by registration.
    pub parked: BTreeMap<String, Vec<Claim>>,
    /// The registrations that have a claim to park, and are in Audit mode or not yet guarded.
    pub waiting: BTreeSet<String>,
    /// Those that may have one, which only the values or more versions can show.
    pub undecided: BTreeSet<String>,
    /// The places that this is about.
    pub open: BTreeSet<Place>,
}

impl Knowledge<'_> {
    /// For a prediction of what the sweep would do if every conflict were older than its registration.
    pub(crate) const HOPEFUL: Self = Self {
        has_values: false,
        earlier: &[],
        key: &DigestKey::Missing,
        is_older: &|_| true,
        is_guarded: &|_| true,
        finds_released: false,
    };
}

/// What the sweep does. `yielders` are all that cover the object, so every other mark is handed back.
pub(crate) fn arrange(
    object: &Value,
    yielders: &[Yielder<'_>],
    knowledge: Knowledge<'_>,
) -> Result<Arrangement, FieldsError> {
    if yielders.is_empty() && !is_marked_for_yield(object) {
        return Ok(Arrangement::default());
    }
    let Arranger {
        mut ledger,
        wanted,
        mut arrangement,
        ..
    } = Arranger::run(object, yielders, knowledge)?;
    for (index, account) in ledger.accounts.iter_mut().enumerate() {
        let is_wanted = |place: &Place| wanted.contains(&(index, place.clone()));
        account.parked.retain(is_wanted);
        account.is_handed_back = false;
        let recorded = FieldSet::from_iter(account.declared.keys());
        let is_own = |yielder: &&Yielder<'_>| {
            yielder.registration.spec.mode == Mode::Enforce && account.is_main_of(yielder.manager())
        };
        let own = yielders.iter().filter(is_own);
        let protected = Vec::from_iter(own.map(|yielder| yielder.protected_in(&recorded)));
        account
            .declared
            .retain(|place, _| protected.iter().any(|it| it.reaches(place)));
    }
    arrangement.entries = ledger.changed_entries(object);
    Ok(arrangement)
}

/// The places at which an apply under these registrations' managers would conflict. `object` needs only
/// its metadata.
pub(crate) fn conflicts(
    object: &Value,
    yielders: &[Yielder<'_>],
) -> Result<BTreeSet<Place>, FieldsError> {
    let (now, mut places) = (Version::of(object)?, BTreeSet::new());
    for yielder in yielders {
        let is_conflict = |dispute: &Dispute| {
            let owner = dispute
                .owner
                .and_then(|index| now.ledger.accounts.get(index));
            owner.is_some_and(|it| it.owns(&dispute.place))
                && !now.is_declared_by(yielder.manager(), &dispute.place)
        };
        let disputes = yielder.disputes(&now.ledger, object)?.into_iter();
        places.extend(disputes.filter(is_conflict).map(|dispute| dispute.place));
    }
    Ok(places)
}

/// What a review does. A replica may not yet know every registration, so it hands nothing back.
pub(super) fn park_more(
    object: &mut Value,
    yielders: &[Yielder<'_>],
    knowledge: Knowledge<'_>,
) -> Result<(), FieldsError> {
    let mut ledger = Arranger::run(object, yielders, knowledge)?.ledger;
    for account in ledger
        .accounts
        .iter_mut()
        .filter(|it| it.is_spelt_as(object))
    {
        account.is_handed_back = false;
    }
    ledger.store(object);
    Ok(())
}

struct Arranger<'a> {
    knowledge: Knowledge<'a>,
    object: &'a Value,
    /// The object as it is, and then the earlier versions.
    versions: Vec<Version<'a>>,
    ledger: Ledger,
    /// The claims that some registration wants parked, each with the index of its account.
    wanted: BTreeSet<(usize, Place)>,
    arrangement: Arrangement,
}

impl<'a> Arranger<'a> {
    fn run(
        object: &'a Value,
        yielders: &[Yielder<'_>],
        knowledge: Knowledge<'a>,
    ) -> Result<Self, FieldsError> {
        let mut now = Version::of(object)?;
        now.ledger.lapse(object, knowledge.has_values);
        let ledger = now.ledger.clone();
        let earlier = knowledge.earlier.iter().map(Version::of);
        let mut arranger = Self {
            knowledge,
            object,
            versions: std::iter::once(Ok(now))
                .chain(earlier)
                .collect::<Result<_, _>>()?,
            ledger,
            wanted: BTreeSet::new(),
            arrangement: Arrangement::default(),
        };
        for yielder in yielders {
            arranger.park_for(*yielder)?;
        }
        Ok(arranger)
    }

    fn park_for(&mut self, yielder: Yielder<'_>) -> Result<(), FieldsError> {
        let (object, registration) = (self.object, yielder.registration);
        // An earlier release may have taken the manager's last entry too. Its values then only get an owner.
        let own_version = object["apiVersion"]
            .as_str()
            .filter(|_| self.knowledge.finds_released && has_anchor(object));
        let Some(version) = yielder.api_version(object).or(own_version) else {
            return Ok(());
        };
        let name = || registration.name().to_owned();
        if registration.spec.mode != Mode::Enforce {
            let disputes = yielder.disputes(&self.ledger, object)?;
            let has_work = disputes.iter().any(|dispute| dispute.owner.is_some());
            self.arrangement.waiting.extend(has_work.then(name));
            return Ok(());
        }
        let is_guarded = (self.knowledge.is_guarded)(registration);
        let has_values = self.knowledge.has_values && object["apiVersion"] == version;
        let mut released = BTreeSet::new();
        match (self.knowledge.finds_released, has_values && is_guarded) {
            (false, _) => {}
            (true, true) => released = self.adopt_released(yielder, version)?,
            (true, false) if is_guarded => self.arrangement.undecided.extend([name()]),
            (true, false) => self.arrangement.waiting.extend([name()]),
        }

        let disputes = yielder.disputes(&self.ledger, object)?;
        self.forget_settled(yielder, &disputes);
        for dispute in disputes {
            if has_values && self.versions[0].values.at(&dispute.place).is_empty() {
                continue;
            }
            let account = dispute
                .owner
                .and_then(|index| self.ledger.accounts.get(index));
            // A replica of an earlier release may yield an apply, and leave what was adopted from it no digest.
            // Any other apply that drops the field also ends its parking.
            let is_adopted = |it: &Account| {
                it.entry().manager() == BEFORE_FIRST_APPLY && it.parked.contains(&dispute.place)
            };
            let is_older = released.contains(&dispute.place)
                || account
                    .is_some_and(|it| is_adopted(it) || (self.knowledge.is_older)(&dispute.place));
            let owner = match account {
                Some(account) => account.entry().with_fields(&FieldSet::default()),
                None => Account::nobody_s_entry(version),
            };
            let is_parked = self.ledger.is_parked(&dispute.place);
            match self.last_declared(yielder, &dispute, is_older, has_values) {
                Recall::Nothing => {}
                _ if !is_guarded && !is_parked => self.arrangement.waiting.extend([name()]),
                Recall::Open => {
                    self.arrangement.undecided.insert(name());
                    self.arrangement.open.insert(dispute.place);
                }
                Recall::Digest(digest) => {
                    self.record(yielder.manager(), version, &dispute.place, digest);
                    self.park(registration, Entry(&owner), dispute.place);
                }
            }
        }
        Ok(())
    }

    fn last_declared(
        &self,
        yielder: Yielder<'_>,
        Dispute {
            place,
            is_preserved,
            owner,
        }: &Dispute,
        is_older: bool,
        has_values: bool,
    ) -> Recall {
        let (now, manager, key) = (&self.versions[0], yielder.manager(), self.knowledge.key);
        let recorded = now.recorded(manager, place);
        match recorded {
            Some(digest) => Recall::Digest(digest.clone()),
            None if now.is_declared_by(manager, place) && has_values => now.digest(place, key),
            None if is_older => {
                let outdated = now.ledger.last_declared(manager, place);
                Recall::Digest(outdated.map_or(ANY, String::as_str).to_owned())
            }
            None if *is_preserved && owner.is_some() => Recall::Digest(UNKNOWN.to_owned()),
            None if has_values => recall(yielder, place, &self.versions, key),
            None => Recall::Open,
        }
    }

    /// Where the manager alone has the field again, the next dispute starts from that value.
    fn forget_settled(&mut self, yielder: Yielder<'_>, disputes: &[Dispute]) {
        let disputed = BTreeSet::from_iter(disputes.iter().map(|dispute| &dispute.place));
        let (now, manager) = (&self.versions[0], yielder.manager());
        let is_settled = |place: &Place| {
            let mut own = now.ledger.accounts_of(manager);
            (now.is_declared_by(manager, place) || own.any(|account| account.claims(place)))
                && !disputed.contains(place)
                && !now.ledger.is_parked(place)
        };
        for account in self.ledger.accounts_of_mut(manager) {
            account.declared.retain(|place, _| !is_settled(place));
        }
    }

    /// Their owner's name is lost, so they get the one that the API server gives to unknown writers.
    fn adopt_released(
        &mut self,
        yielder: Yielder<'_>,
        version: &str,
    ) -> Result<BTreeSet<Place>, FieldsError> {
        let places = BTreeSet::from_iter(yielder.released(&self.ledger, self.object)?);
        let owner = empty_entry(BEFORE_FIRST_APPLY, "Update", version);
        let account = self.ledger.account_for(Entry(&owner));
        account.claims.union_with(FieldSet::from_iter(&places));
        Ok(places)
    }

    fn record(&mut self, manager: &str, version: &str, place: &Place, digest: String) {
        let home = match self.ledger.home_of(manager) {
            Some(index) => &mut self.ledger.accounts[index],
            None => self
                .ledger
                .account_for(Entry(&empty_entry(manager, "Apply", version))),
        };
        home.declared.insert(place.clone(), digest);
    }

    fn park(&mut self, registration: &RegisteredClient, owner: Entry<'_>, place: Place) {
        let account = self.ledger.account_for(owner);
        if !account.parked.contains(&place) {
            let claim = Claim::of(account, &place, &self.versions[0].values);
            let parked = self
                .arrangement
                .parked
                .entry(registration.name().to_owned());
            parked.or_default().push(claim);
            account.park(place.clone());
        }
        let mut accounts = self.ledger.accounts.iter();
        let index = accounts.position(|account| account.entry().owner() == owner.owner());
        self.wanted.extend(index.map(|index| (index, place)));
    }
}
