//! The mark that a merge leaves in its client's entry. Users' objects store this form: never change it.
//!
//! ```text
//! "f:deconflict.dev/receipt": {"f:USER.VERSION.SECOND.HABIT": {
//!     "f:data": {"f:size": {}},
//!     "f:deconflict.dev/old": {"f:DIGEST": {}}
//! }}
//! ```

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use indexmap::IndexMap;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::{Entry, FieldSet, FieldsError, Mark, entries, fold_oldest_updates, set_entries};
use crate::engine::path::Element;

const USER_BYTES: usize = 9;
const OLD_VALUES: &str = "deconflict.dev/old";

#[derive(Clone)]
pub(crate) struct Receipt {
    /// From [`Self::name_of`], since a user's name is not for every reader of the object.
    pub user: String,
    /// The live version that the write was merged onto. No two stored merges have the same.
    pub version: u64,
    /// When, in Unix time.
    pub second: i64,
    pub habit: Habit,
    /// Where the stored object differs from the client's old copy.
    pub paths: FieldSet,
    /// A digest of each value that the old copy has there.
    pub old_values: FieldSet,
    /// The entry that it lies in, without its fields.
    pub holder: Value,
}

/// What the merged request showed of how its client writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Habit {
    /// It may have been a patch.
    Unknown,
    /// It sent the whole object.
    Puts,
    /// It sent the whole object with its `managedFields`.
    PutsEntries,
}

impl Habit {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Unknown => "any",
            Self::Puts => "put",
            Self::PutsEntries => "entries",
        }
    }
}

impl Receipt {
    pub(crate) fn name_of(user: &str) -> String {
        let digest = Sha256::digest(user);
        URL_SAFE_NO_PAD.encode(digest.get(..USER_BYTES).unwrap_or_default())
    }

    /// Those of every user, the oldest first. Anyone who may write the object can edit them, so one that
    /// cannot be read counts as none.
    pub(crate) fn all_in(object: &Value) -> Vec<Self> {
        let mut receipts = Vec::new();
        for entry in entries(object) {
            let marked = entry.0["fieldsV1"][Mark::Receipt.key()].as_object();
            let each = marked.into_iter().flatten();
            receipts.extend(each.filter_map(|(key, paths)| Self::parse(key, paths, entry)));
        }
        receipts.sort_by_key(|receipt| receipt.version);
        receipts
    }

    /// Makes these the only receipts in `object`.
    pub(crate) fn store(receipts: &[Self], object: &mut Value) -> Result<(), FieldsError> {
        let mut list: IndexMap<_, _> = entries(object)
            .map(|entry| (entry.owner(), (entry, FieldSet::default())))
            .collect();
        for receipt in receipts {
            let holder = Entry(&receipt.holder);
            let (_, mark) = list
                .entry(holder.owner())
                .or_insert((holder, FieldSet::default()));
            let mut content = receipt.paths.clone();
            content.add(Element::field(OLD_VALUES), receipt.old_values.clone());
            mark.add(receipt.element(), content);
        }
        let mut marked = Vec::new();
        for (entry, mark) in list.into_values() {
            if mark.is_empty() && !entry.has(Mark::Receipt) {
                marked.push(entry.0.clone());
                continue;
            }
            let mut fields = entry.fields()?;
            fields.remove(&Mark::Receipt.element());
            fields.add(Mark::Receipt.element(), mark);
            marked.extend((!fields.is_empty()).then(|| entry.with_fields(&fields)));
        }
        set_entries(object, fold_oldest_updates(marked)?);
        Ok(())
    }

    fn parse(key: &str, paths: &Value, holder: Entry<'_>) -> Option<Self> {
        let mut parts = key.strip_prefix("f:")?.split('.');
        let (user, version, second) = (parts.next()?, parts.next()?, parts.next()?);
        let habit = parts.next()?;
        let mut habits = [Habit::Unknown, Habit::Puts, Habit::PutsEntries].into_iter();
        let mut paths = FieldSet::parse(paths).ok()?;
        Some(Self {
            user: user.to_owned(),
            version: version.parse().ok()?,
            second: second.parse().ok()?,
            habit: habits.find(|known| known.name() == habit)?,
            old_values: paths.remove(&Element::field(OLD_VALUES)),
            paths,
            holder: holder.with_fields(&FieldSet::default()),
        })
    }

    fn element(&self) -> Element {
        let (user, habit) = (&self.user, self.habit.name());
        Element::Field(format!("{user}.{}.{}.{habit}", self.version, self.second))
    }
}

/// The API server can move a receipt to another entry, which leaves it the same.
impl PartialEq for Receipt {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version && self.paths == other.paths
    }
}
