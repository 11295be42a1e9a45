//! Follows a sample of stale writes, to see what would have helped and what the client does next.
//!
//! All of it happens after the review has been answered.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt as _;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    Account, refusal,
    seats::{Seat, Seats},
};
use crate::{
    cluster::{
        limits::budget::Share,
        snapshot::{ObjectRef, Versions},
    },
    engine::{
        decision::{Decision, Outcome, Reason, Write},
        evidence::{Intent, Retry, Sequel, Trial},
        object::Object as _,
        registration::{
            Mode, RefusalCount, RescueCount, ResourceCount, RetryCount, Sequels, WriteCounts,
        },
        schema::ResourceType,
    },
    server::{App, repeats::fingerprint, review::Case},
};

/// Some clients back off for seconds before they try again.
const WAIT_FOR_RETRY: Duration = Duration::from_secs(15);
/// A later write is more likely to be the client's next run than its retry.
const AT_ONCE: Duration = Duration::from_secs(5);
/// If the value that was sent is stored already, a gauge is not written again. The longer the wait, the
/// likelier its next step comes, and looks like an increment.
const WAIT_FOR_SILENCE: Duration = Duration::from_secs(2);

/// What the later versions of an object have shown.
#[derive(Default)]
struct Signs {
    retries: Option<Vec<RetryCount>>,
    /// With how long after the 409 it came.
    sequel: Option<(Sequel, Duration)>,
}

/// A stale write that was chosen to be followed.
struct Sample {
    account: Account,
    resource: String,
    started: Instant,
    /// The hash of its object, user and base.
    conflict: u64,
    /// Whether it counts towards a verdict: it is the first write of its conflict, in Audit mode.
    is_judged: bool,
    /// With its key in [`Seats::asked`].
    intent: Option<(Intent, u64)>,
    _seat: Seat,
}

impl App {
    pub(in crate::server) fn sample(
        self: &Arc<Self>,
        write: Write,
        case: Case,
        decision: Decision,
        share: Share,
    ) {
        // A sample is decided twice more, which for a large object costs too much.
        let chosen = (!share.is_large()).then(|| self.choose(&write, &case, &decision));
        let Some(sample) = chosen.flatten() else {
            return;
        };
        let app = self.clone();
        tokio::spawn(async move {
            let (mut counts, retry) = try_other_settings(&write, &case, &decision);
            let seats = &app.counts.seats;
            let retry = retry.filter(|retry| {
                let question = fingerprint::hash((sample.conflict, retry.question()));
                seats.followed.entry(question).or_default().is_fresh()
            });
            let object = (write.live.as_ref()).and_then(|live| ObjectRef::of(&case.resource, live));
            let later = object.map(|it| it.versions_after(it.live_version, app.client.clone()));
            let (of_type, is_rescue) = (
                case.resource.clone(),
                decision.outcome() == Outcome::Rebased,
            );
            drop((write, case, decision, share));
            let intent = sample.intent.as_ref().map(|(intent, _)| intent);
            // If the object cannot be watched, silence shows nothing.
            if let Some(later) = later.filter(|_| retry.is_some() || intent.is_some())
                && let Ok(Ok(later)) = timeout(WAIT_FOR_RETRY, later).await
            {
                let signs = follow(later, &of_type, retry.as_ref(), intent, sample.started).await;
                if let Some(sequels) = sample.sequels(&signs, seats) {
                    let rescue = intent.filter(|_| is_rescue);
                    add_sequels(&mut counts, sample.resource.clone(), rescue, sequels);
                }
                counts.retries = signs.retries.unwrap_or_default();
                for row in &mut counts.retries {
                    row.resource.clone_from(&sample.resource);
                }
            }
            app.counts.add(sample.account.clone(), counts);
            drop(sample);
        });
    }

    fn choose(&self, write: &Write, case: &Case, decision: &Decision) -> Option<Sample> {
        let is_refused = decision.outcome() == Outcome::Conflict;
        let is_audited = decision.mode == Mode::Audit;
        if !(is_audited || (is_refused && decision.mode == Mode::Enforce)) {
            return None;
        }
        let (started, seats) = (Instant::now(), &self.counts.seats);
        // If it was refused for lack of its base, what the client changed is not known.
        let base = case.facts.base.as_ref();
        let intent = (is_audited && (base.is_some() || !is_refused))
            .then(|| Intent::of(write, &case.resource, &case.registration.spec, base));
        let intent = intent.flatten().map(|intent| {
            let key = fingerprint::hash((write.subject().uid(), &write.user.name, intent.change()));
            seats.asked.insert(key, started);
            (intent, key)
        });
        // A client that backs off sends one conflict again and again. Each repeat that is refused shows
        // what a setting would rescue, but only the first counts towards a verdict.
        let account = Account::of(&case.registration);
        let conflict = fingerprint::hash((&account, fingerprint::of_origin(write)));
        let is_new = seats.followed.get(&conflict).is_none();
        let resource = case.resource.endpoint_name(&write.subresource);
        let seat =
            (is_new || is_refused).then(|| seats.take(&account, &write.user.name, &resource))??;
        seats.followed.insert(conflict, ());
        Some(Sample {
            account,
            resource,
            started,
            conflict,
            is_judged: is_new && is_audited,
            intent: intent.filter(|_| is_new),
            _seat: seat,
        })
    }
}

impl Sample {
    /// `None` if the conflict shows nothing about the client.
    fn sequels(&self, signs: &Signs, seats: &Seats) -> Option<Sequels> {
        if let Some((_, key)) = &self.intent {
            let asked = seats.asked.get(key);
            return tally(
                signs.sequel,
                asked.is_some_and(|at| at > self.started + AT_ONCE),
            );
        }
        // The values that were sent are stored already, so only a new write shows anything.
        let mut rows = signs.retries.iter().flatten();
        (self.is_judged && rows.any(|row| row.resent + row.counted > 0)).then(|| Sequels {
            repeated: 1,
            ..Sequels::default()
        })
    }
}

/// Also gives what to look for at the paths that clashed.
fn try_other_settings(
    write: &Write,
    case: &Case,
    decision: &Decision,
) -> (WriteCounts, Option<Retry>) {
    let mut counts = WriteCounts::default();
    let is_refused = decision.outcome() == Outcome::Conflict;
    // An audit of `recomputed` should show a counter before any increment is lost.
    if !is_refused && (decision.reason != Reason::Merged || decision.recomputed.is_empty()) {
        return (counts, None);
    }
    let trial = Trial::of(
        write,
        &case.resource,
        &case.registration,
        &case.facts,
        decision,
    );
    counts.refusals.extend(is_refused.then(|| RefusalCount {
        sampled: 1,
        pass_if_recomputed: trial.passes_if_recomputed.into(),
        pass_if_version_ignored: trial.passes_if_version_ignored.into(),
        ..refusal(write, case, decision)
    }));
    counts.paths_omitted = trial.retry.as_ref().is_some_and(|retry| retry.is_partial);
    (counts, trial.retry)
}

/// Reads versions until both questions have their answer, or their time is up.
async fn follow(
    mut later: Versions,
    resource: &ResourceType,
    mut retry: Option<&Retry>,
    mut intent: Option<&Intent>,
    started: Instant,
) -> Signs {
    let (mut signs, watched) = (Signs::default(), Instant::now());
    while retry.is_some() || intent.is_some() {
        let may_stay_silent = retry.is_some_and(|retry| !retry.is_due());
        let patience = if may_stay_silent {
            WAIT_FOR_SILENCE
        } else {
            WAIT_FOR_RETRY
        };
        let Ok(next) = timeout_at(watched + patience, later.try_next()).await else {
            signs.retries = signs.retries.or(retry.take().map(Retry::after_silence));
            intent = intent.filter(|_| may_stay_silent);
            continue;
        };
        let is_deleted = matches!(next, Ok(None));
        let Some(version) = next.ok().flatten().and_then(|raw| raw.parse(resource).ok()) else {
            let sequel = |intent: &Intent| match is_deleted && intent.ends_object {
                true => (Sequel::Repeated, started.elapsed()),
                false => (Sequel::Overtaken, started.elapsed()),
            };
            signs.sequel = signs.sequel.or(intent.map(sequel));
            break;
        };
        if let Some(rows) = retry.and_then(|retry| retry.after(&version, resource)) {
            (signs.retries, retry) = (Some(rows), None);
        }
        if let Some(sequel) = intent.and_then(|intent| intent.after(&version, resource)) {
            (signs.sequel, intent) = (Some((sequel, started.elapsed())), None);
        }
    }
    signs
}

/// `None` if another writer came first.
fn tally(sequel: Option<(Sequel, Duration)>, is_still_trying: bool) -> Option<Sequels> {
    let mut sequels = Sequels::default();
    *match sequel {
        Some((Sequel::Overtaken, _)) => return None,
        Some((Sequel::Repeated, after)) if after <= AT_ONCE => &mut sequels.repeated,
        Some((Sequel::Altered, after)) if after <= AT_ONCE => &mut sequels.altered,
        Some((Sequel::Repeated, _)) => &mut sequels.late,
        _ if is_still_trying => &mut sequels.late,
        // Another change that comes late is the client's next one, so this one was given up.
        Some((Sequel::Altered, _)) | None => &mut sequels.dropped,
    } = 1;
    Some(sequels)
}

/// `rescue` is the write's change if Enforce would store it.
fn add_sequels(
    counts: &mut WriteCounts,
    resource: String,
    rescue: Option<&Intent>,
    sequels: Sequels,
) {
    let mut row = ResourceCount {
        resource: resource.clone(),
        ..ResourceCount::default()
    };
    if let Some(intent) = rescue {
        row.after_rescue = sequels;
        counts.rescues.push(RescueCount {
            resource,
            changed: intent.changed.iter().map(ToString::to_string).collect(),
            followed: 1,
            departed: sequels.departed(),
        });
    } else {
        row.after_refusal = sequels;
    }
    counts.resources.push(row);
}

#[test]
fn a_change_counts_as_dropped_unless_the_client_comes_back_to_it() {
    let late = AT_ONCE * 2;
    let dropped = |sequel, is_still_trying| tally(sequel, is_still_trying).map(|it| it.dropped);

    assert_eq!(dropped(Some((Sequel::Altered, late)), false), Some(1));
    assert_eq!(dropped(Some((Sequel::Repeated, late)), false), Some(0));
    assert_eq!(
        (dropped(None, false), dropped(None, true)),
        (Some(1), Some(0))
    );
    assert_eq!(dropped(Some((Sequel::Overtaken, late)), false), None);
}
