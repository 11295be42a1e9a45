//! Who owns which field: `managedFields` as sets, the takeover from former managers, and the
//! owners after a merge.

mod anchor;
mod changes;
mod entry;
mod field_set;
mod fold;
mod foreign;
mod marks;
mod migration;
mod owners;
mod protected;
mod rebase;
mod receipt;
mod takeover;

pub(crate) use anchor::{has_anchor, move_anchor, remove_anchor};
pub(crate) use changes::{Changes, same_content};
pub(crate) use entry::{
    ANCIENT_CHANGES, BEFORE_FIRST_APPLY, Entry, UNNAMED_MANAGER, empty_entry, entries, set_entries,
    sort_entries, stored_entries,
};
pub(crate) use field_set::{FieldSet, FieldsError};
pub(crate) use fold::fold_oldest_updates;
pub(crate) use foreign::may_change_foreign_paths;
pub(crate) use marks::Mark;
pub(crate) use migration::{Migration, is_by_hand, is_written_by_helm, was_released_from_helm};
pub(crate) use owners::Owners;
pub(crate) use protected::ProtectedFields;
pub(crate) use rebase::{carry_owners, descends_from, follow_from, same_owners};
pub(crate) use receipt::{Habit, Receipt};
pub(crate) use takeover::{Spared, take_over};

#[cfg(test)]
mod tests;
