//! When an apply must yield a field, and when it may. It goes by the requests and the twin alone.

use serde_json::Value;

use super::entries;
use super::kinds::Field;
use super::request::{Apply, MANAGER, Request};

#[derive(Clone, Copy, PartialEq)]
pub enum Yield {
    Must,
    /// The rules allow it, but deconflict cannot always park this claim.
    May,
    Never,
}

/// The history of one yielded field.
pub struct Oracle {
    pub field: Field,
    /// The value and the apiVersion in the manager's last successful apply.
    declared: Option<u64>,
    version: &'static str,
    /// Any value counts as the last one, as when the conflict is older than the coverage.
    takes_any: bool,
    /// Since that apply, the field has only passed to claims that deconflict parks.
    is_traceable: bool,
}

impl Oracle {
    pub fn new(field: Field) -> Self {
        Self {
            field,
            declared: None,
            version: "",
            takes_any: false,
            is_traceable: false,
        }
    }

    pub fn verdict(&self, apply: &Apply, twin: &Value) -> Yield {
        let (Some(&value), Some(live)) = (apply.values.get(&self.field), self.field.read(twin))
        else {
            return Yield::Never;
        };
        let is_unchanged = self.takes_any || self.declared == Some(value);
        if value == live || !is_unchanged || self.is_own(twin) || apply.version != self.version {
            Yield::Never
        } else if self.must_be_parked(twin) {
            Yield::Must
        } else {
            Yield::May
        }
    }

    pub fn must_be_parked(&self, twin: &Value) -> bool {
        let is_changed = self.field.read(twin) != self.declared;
        self.is_traceable && is_changed && self.has_only_claims_to_park(twin)
    }

    pub fn note_coverage_began(&mut self, twin: &Value) {
        let has_owner = self.owners(twin).next().is_some();
        self.takes_any = if has_owner {
            !self.is_own(twin)
        } else {
            // Replicas after a scale to 0, unless the manager had dropped them.
            self.declared.is_some() && !self.field.is_string_data()
        };
        self.takes_any &= self.field.read(twin).is_some();
        self.is_traceable &= has_owner || self.field.is_string_data();
    }

    /// Takes a request that succeeded, with the twin before and after it.
    pub fn note(&mut self, request: &Request, before: &Value, after: &Value) {
        if let Some(apply) = request.as_deploy() {
            self.declared = apply.values.get(&self.field).copied();
            self.version = apply.version;
            self.takes_any = false;
            self.is_traceable = self.declared.is_some();
        } else if self.field.read(before) != self.field.read(after) {
            // A key of `stringData` shows as the manager's only while no applier has it in `data`.
            let was_hidden =
                self.field.is_string_data() && self.owners(before).any(entries::is_apply);
            self.is_traceable &= !matches!(request, Request::Apply(_))
                && !was_hidden
                && self.field.read(after).is_some()
                && self.has_only_claims_to_park(after);
        }
    }

    /// Until the manager's next apply, any value may count as its last one, and none has to.
    pub fn lose_track(&mut self) {
        (self.takes_any, self.is_traceable) = (true, false);
    }

    /// Its Update entry counts too, since a tool moves that into its Apply entry by itself.
    fn is_own(&self, twin: &Value) -> bool {
        self.owners(twin).any(|entry| entry["manager"] == MANAGER)
    }

    fn has_only_claims_to_park(&self, twin: &Value) -> bool {
        self.owners(twin).all(|entry| {
            !entries::is_apply(entry)
                && entry["manager"] != MANAGER
                && entry["apiVersion"] == self.version
        })
    }

    fn owners<'a>(&self, twin: &'a Value) -> impl Iterator<Item = &'a Value> {
        entries::owners(twin, self.field).into_iter()
    }
}
