//! What a registration's status says: who has 409s, whether removing them is safe and worth it, and
//! which setting would rescue more. Nothing but the registration is read.

mod behaviour;
mod observed;
mod proposal;
#[cfg(test)]
mod tests;
mod verdict;

use serde::Serialize;

use self::proposal::Proposal;
pub(crate) use self::{
    behaviour::{Behaviour, ENOUGH},
    observed::Observed,
    verdict::Verdict,
};
use super::builder::Keeper;
use crate::engine::{
    decision::{Against, Reason},
    path::Path,
    registration::{
        Mode, RefusalCount, RegisteredClient, RegisteredClientSpec, ResourceCount, RetryCount,
        UNKNOWN_PATH, WriteCounts,
    },
    schema::ResourceType,
};

const IGNORE_VERSION: &str = "versionInApply: Ignore";
const LIST_KEYS: &str = "listKeys";

/// Its texts hold users' keys: escape them before display.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    pub name: String,
    /// In Audit, the counts say what Enforce would have done.
    pub mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed_by: Option<Keeper>,
    #[serde(flatten)]
    pub period: Period,
    /// The counts from before the last change of the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Period>,
    /// In Observe mode, the busiest first.
    pub users: Vec<Observed>,
    pub refusals: Vec<Refusal>,
    pub retries: Vec<Retries>,
    /// Whether some paths that clashed are missing from `retries`.
    pub paths_omitted: bool,
    /// The paths to add to `recomputed`, by resource.
    pub proposed: Proposal,
    /// The paths to add to `guard`, by resource. None stands for `Reject`.
    pub locks: Proposal,
    /// What makes the counts incomplete, or the current settings unsafe.
    pub warnings: Vec<String>,
}

/// The totals under one spec.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Period {
    /// Absent if nothing was counted, or if an earlier release counted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_in: Option<Mode>,
    /// Absent if nothing was counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    pub rescued: i64,
    pub refused: i64,
    pub takeovers: i64,
    pub yields: i64,
    pub resources: Vec<Judged>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Judged {
    #[serde(flatten)]
    pub counts: ResourceCount,
    /// Only in Audit mode, since a write that succeeds has no retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Refusal {
    pub resource: String,
    pub reason: String,
    pub path: String,
    /// Whether the other writer was the client itself.
    pub own: bool,
    pub against: Against,
    pub count: i64,
    /// Of all refused writes, from 0 to 1.
    pub share: f64,
    pub cause: String,
    pub advice: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<Retries>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Retries {
    #[serde(flatten)]
    pub counts: RetryCount,
    pub behaviour: Behaviour,
}

/// A setting under which some of one kind of refusal would pass.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remedy {
    pub setting: String,
    /// Estimated from the sample. It is less if the writes also clash on paths that are not proposed.
    pub would_rescue: i64,
    /// Whether the evidence shows it to be safe.
    pub proposed: bool,
}

impl Report {
    pub(crate) fn of(registration: &RegisteredClient) -> Self {
        let mut counts = registration.counts().cloned().unwrap_or_default();
        behaviour::settle_carried(&mut counts.retries);
        counts.mode = counts.since.as_ref().map(|_| registration.spec.mode);
        let period = Period::of(&counts);
        let previous = registration.previous_counts().map(Period::of);
        let locks = open_locks(&registration.spec, &period, previous.as_ref());
        let mut proposed = proposal::of(&counts);
        proposed.retain(|endpoint, _| !locks.contains_key(endpoint));
        // What the registration already says, or cannot say, is no proposal.
        proposed.retain(|endpoint, paths| {
            let alone = [(endpoint.clone(), paths.clone())].into();
            proposal::applied(&registration.spec, &alone) != registration.spec
        });
        let is_shared_list = |row: &RetryCount| {
            let mut kinds = counts.refusals.iter();
            kinds.any(|kind| {
                (&kind.resource, &kind.path) == (&row.resource, &row.path) && kind.both_added > 0
            })
        };
        let judged = |row: &RetryCount| Retries {
            behaviour: if is_shared_list(row) {
                Behaviour::SharedList
            } else {
                Behaviour::reported(row)
            },
            counts: row.clone(),
        };
        let mut retries: Vec<_> = counts.retries.iter().map(judged).collect();
        retries.sort_by(|a, b| {
            (&a.counts.resource, &a.counts.path).cmp(&(&b.counts.resource, &b.counts.path))
        });
        let kinds = counts.refusals.iter().filter(|kind| kind.count > 0);
        Self {
            name: registration.name().to_owned(),
            mode: registration.spec.mode,
            managed_by: Keeper::of(registration),
            previous,
            refusals: kinds
                .map(|kind| Refusal::of(kind, counts.refused, &retries, &proposed))
                .collect(),
            warnings: warnings(registration, &locks, &retries),
            paths_omitted: counts.paths_omitted,
            users: observed::ranked(counts.users),
            period,
            locks,
            retries,
            proposed,
        }
    }

    pub(crate) fn proposed_spec(&self, spec: &RegisteredClientSpec) -> RegisteredClientSpec {
        let applied = proposal::applied(spec, &self.proposed);
        (self.locks.iter()).fold(applied, |spec, (endpoint, paths)| {
            proposal::guarded(spec, endpoint, paths)
        })
    }

    pub(crate) fn has_proposal(&self) -> bool {
        !self.proposed.is_empty() || !self.locks.is_empty()
    }

    /// How many of the refused writes the proposal would rescue, on one resource or on all.
    pub(crate) fn gain(&self, resource: Option<&str>) -> i64 {
        let kinds = self
            .refusals
            .iter()
            .filter(|kind| resource.is_none_or(|name| name == kind.resource));
        let remedies = kinds
            .filter_map(|kind| kind.remedy.as_ref())
            .filter(|remedy| remedy.proposed);
        remedies.fold(0, |sum, remedy| sum.saturating_add(remedy.would_rescue))
    }
}

impl Period {
    fn of(counts: &WriteCounts) -> Self {
        let judge = |row: &ResourceCount| Judged {
            counts: row.clone(),
            verdict: (counts.mode == Some(Mode::Audit)).then(|| Verdict::of(row, &counts.rescues)),
        };
        Self {
            counted_in: counts.mode,
            since: counts.since.as_ref().map(|since| since.0.to_string()),
            rescued: counts.rescued,
            refused: counts.refused,
            takeovers: counts.takeovers,
            yields: counts.yields,
            resources: counts.resources.iter().map(judge).collect(),
        }
    }
}

/// The locks that `spec` does not keep. A verdict stands until a later period has another, so a change of
/// mode does not make one go away.
fn open_locks(
    spec: &RegisteredClientSpec,
    current: &Period,
    previous: Option<&Period>,
) -> Proposal {
    let mut locks = Proposal::new();
    for row in previous
        .into_iter()
        .chain([current])
        .flat_map(|period| &period.resources)
    {
        let endpoint = &row.counts.resource;
        match &row.verdict {
            Some(Verdict::Unsafe { guard })
                if proposal::guarded(spec.clone(), endpoint, guard) != *spec =>
            {
                locks.insert(endpoint.clone(), guard.clone());
            }
            None | Some(Verdict::TooLittleEvidence { .. }) => {}
            Some(_) => drop(locks.remove(endpoint)),
        }
    }
    locks
}

impl Refusal {
    fn of(kind: &RefusalCount, refused: i64, retries: &[Retries], proposal: &Proposal) -> Self {
        // A newer server may give a reason that this release lacks.
        let reason: Option<Reason> = serde_json::from_value(kind.reason.as_str().into()).ok();
        let against = match (kind.own, kind.other) {
            (true, _) => Against::Itself,
            (_, true) => Against::Other,
            _ => Against::Unknown,
        };
        let retries = retries
            .iter()
            .find(|row| (&row.counts.resource, &row.counts.path) == (&kind.resource, &kind.path));
        Self {
            resource: kind.resource.clone(),
            reason: kind.reason.clone(),
            path: kind.path.clone(),
            own: kind.own,
            against,
            count: kind.count,
            share: kind.count as f64 / refused.max(kind.count) as f64,
            cause: reason.map_or_else(String::new, |it| it.summary_against(against).into()),
            advice: reason.map(Reason::advice).unwrap_or_default(),
            remedy: Remedy::of(kind, retries, proposal),
            retries: retries.cloned(),
        }
    }
}

impl Remedy {
    pub(crate) fn ignores_version(&self) -> bool {
        self.setting == IGNORE_VERSION
    }

    pub(crate) fn divides_a_list(&self) -> bool {
        self.setting == LIST_KEYS
    }

    fn of(kind: &RefusalCount, retries: Option<&Retries>, proposal: &Proposal) -> Option<Self> {
        if kind.both_added > 0 {
            return Some(Self {
                setting: LIST_KEYS.to_owned(),
                would_rescue: kind.both_added,
                proposed: false,
            });
        }
        let clashed = kind.path.parse::<Path>().ok();
        // A refusal with no path is of a request with no change, which any recomputed path lets pass.
        let mut paths = proposal.get(&kind.resource).into_iter().flatten();
        let proposed =
            paths.find(|path| clashed.as_ref().is_none_or(|clashed| path.holds(clashed)));
        let is_suspect = retries.is_some_and(|row| {
            row.behaviour.is_suspect() || Behaviour::of(&row.counts).is_suspect()
        });
        // A controller sends its version on purpose, and so does a client that counts.
        let (_, subresource) = ResourceType::of_endpoint_name(&kind.resource);
        let relies_on_version = subresource == "status"
            || clashed
                .as_ref()
                .is_some_and(|path| Path::of_fields(&["status"]).holds(path))
            || retries.is_some_and(|row| row.counts.counted > 0);
        let (setting, passing, proposed) = match (proposed, clashed) {
            (Some(path), _) if kind.pass_if_recomputed > 0 => (
                format!("recomputed: [{path}]"),
                kind.pass_if_recomputed,
                true,
            ),
            _ if kind.pass_if_version_ignored > 0 && !relies_on_version => (
                IGNORE_VERSION.to_owned(),
                kind.pass_if_version_ignored,
                false,
            ),
            _ if kind.pass_if_recomputed <= 0 || is_suspect => return None,
            (_, Some(path)) => (
                format!("recomputed: [{path}]"),
                kind.pass_if_recomputed,
                false,
            ),
            (_, None) => (
                "any recomputed path".to_owned(),
                kind.pass_if_recomputed,
                false,
            ),
        };
        let rate = passing as f64 / kind.sampled.max(passing) as f64;
        Some(Self {
            setting,
            would_rescue: (kind.count as f64 * rate).round() as i64,
            proposed,
        })
    }
}

fn warnings(registration: &RegisteredClient, locks: &Proposal, retries: &[Retries]) -> Vec<String> {
    let spec = &registration.spec;
    let mut warnings = match registration.readiness() {
        Some(ready) if ready.holds => Vec::new(),
        Some(ready) => vec![format!(
            "it is not Ready, so writes may go uncounted: {}",
            ready.message
        )],
        None => vec![
            "no server has reported on this spec yet; `deconflict doctor` checks the installation"
                .to_owned(),
        ],
    };
    let stored = registration
        .status
        .as_ref()
        .and_then(|it| it.condition(UNKNOWN_PATH));
    let unknown = stored.filter(|it| it.observed_generation == registration.metadata.generation);
    warnings.extend(unknown.map(|condition| condition.message.clone()));
    warnings.extend(locks.keys().map(|endpoint| {
        format!("enforcing it on {endpoint} is unsafe, since the client uses the 409 as a lock")
    }));
    for RetryCount {
        resource: endpoint,
        path,
        ..
    } in retries
        .iter()
        .filter(|row| row.behaviour == Behaviour::Counter)
        .map(|row| &row.counts)
    {
        let (resource, subresource) = ResourceType::of_endpoint_name(endpoint);
        let mut recomputed = spec
            .rules_at(&resource, subresource)
            .flat_map(|rule| &spec.stale_writes_of(rule).recomputed);
        if path
            .parse()
            .is_ok_and(|path| recomputed.any(|listed| listed.holds(&path)))
        {
            warnings.push(format!("{path} of {endpoint} behaves like a counter, and `recomputed` covers it; that loses increments"));
        }
    }
    warnings
}
