//! The sweep's takeover of one object. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::engine::{
    ownership::{Entry, FieldsError, Spared, entries, move_anchor, take_over},
    path::Path,
    registration::{Mode, RegisteredClient},
};

/// The sweep's patch makes a new version, so a former manager between a read and a write would get a
/// 409. The sweep therefore waits until that manager has been quiet for five seconds. Entries
/// record whole seconds, which adds up to one more.
const QUIET_PERIOD: Duration = Duration::from_secs(6);

#[derive(Debug)]
pub(crate) struct Plan {
    /// The new `managedFields`. `None` if only registrations in Audit mode have work here.
    pub entries: Option<Vec<Value>>,
    pub steps: Vec<Step>,
}

/// The part of one registration.
#[derive(Debug)]
pub(crate) struct Step {
    pub registration: String,
    pub mode: Mode,
    /// The entries that give up fields, as they are now. Empty if only the anchor is added or moved.
    pub replaced: Vec<Value>,
}

pub(super) fn plan(
    object: &Value,
    registrations: &[&RegisteredClient],
    reserved: &[Path],
) -> Result<Option<Plan>, FieldsError> {
    let mut result = None;
    let mut steps = Vec::new();
    // Two registrations may each list the other's manager as a former one, and would take the fields
    // from each other for ever. So the manager of an earlier one is safe from later ones.
    let mut spared = Vec::new();
    for registration in registrations {
        let Some(ownership) = registration.spec.takeover() else {
            continue;
        };
        let mode = registration.spec.mode;
        let mut next = result.as_ref().unwrap_or(object).clone();
        let others = Spared {
            managers: &spared,
            paths: reserved,
        };
        let replaced = take_over(&mut next, &registration.spec, others)?;
        // The sweep reads objects in the cluster's preferred version, which is the likeliest to stay.
        let has_moved = move_anchor(&mut next, object["apiVersion"].as_str());
        if let Some(replaced) = replaced.or(has_moved.then(Default::default)) {
            steps.push(Step {
                registration: registration.name().to_owned(),
                mode,
                replaced,
            });
            result = if mode == Mode::Enforce {
                Some(next)
            } else {
                result
            };
        }
        if mode == Mode::Enforce {
            spared.push(ownership.manager.as_str());
        }
    }
    let entries = result.map(|result| entries(&result).map(|entry| entry.0.clone()).collect());
    Ok((!steps.is_empty()).then_some(Plan { entries, steps }))
}

impl Plan {
    /// When a former manager last wrote.
    pub(crate) fn last_written(&self) -> Option<Timestamp> {
        let replaced = self.steps.iter().flat_map(|step| &step.replaced);
        replaced
            .filter_map(|entry| Entry(entry).time().parse().ok())
            .max()
    }

    /// How long until the replaced entries have been quiet, whatever the API server's clock says.
    pub(crate) fn time_to_quiet(&self, now: Timestamp) -> Duration {
        self.last_written().map_or(Duration::ZERO, |written| {
            QUIET_PERIOD.saturating_sub(now.duration_since(written).try_into().unwrap_or_default())
        })
    }
}

impl Step {
    /// As in `python-httpx (Update)`.
    pub(crate) fn managers(&self) -> Vec<String> {
        let entries = self.replaced.iter().map(Entry);
        entries
            .map(|entry| format!("{} ({})", entry.manager(), entry.operation()))
            .collect()
    }
}
