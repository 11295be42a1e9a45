//! Routes the other resources when the cluster refuses the rule for one.
//!
//! GKE Autopilot can refuse a whole webhook configuration over one rule. The answer has no fixed form,
//! so dry runs of ever smaller halves find the resources at fault.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::{sync::Notify, time::Instant};

use super::{
    configuration::{Configuration, entries},
    plan::{Fallback, Plan},
};
use crate::engine::{
    registration::Mode,
    routing::{Destination, Routing, Target, targets},
};

/// No watch tells when a policy changes, so the whole routing is tried again after this long.
const LASTS: Duration = Duration::from_secs(5 * 60);

/// `None` if the cluster refuses even the probes alone, or gives no answer.
pub(super) async fn find(
    plan: &Plan,
    destination: &Destination,
    configuration: &Configuration,
    pulse: &Notify,
) -> Option<Fallback> {
    let whole = plan.routing();
    let answers = refused_targets(whole, configuration, pulse).await?;
    let stored = targets(entries(
        &configuration.read().await.ok()?.unwrap_or_default(),
    ));
    let mut kept = targets(&whole.webhooks);
    kept.retain(|target| !answers.contains_key(target));
    let (mut routing, mut refused) = (whole.narrowed_to(&kept), BTreeMap::new());
    for registration in &plan.registrations {
        let (name, spec) = (registration.name(), &registration.spec);
        let own = targets(&plan.routing_of(registration, destination).webhooks);
        let keeps_values = spec.mode == Mode::Enforce && !spec.preserve.is_empty();
        for (target, answer) in answers.iter().filter(|(it, _)| own.contains(*it)) {
            refused.insert(name.to_owned(), format!("{:?}: {answer}", target.1));
            // The stored rule may be all that keeps a value from being overwritten. The whole
            // routing stays refused, and so leaves that rule in place.
            if keeps_values && stored.contains(target) {
                routing.clone_from(whole);
            }
        }
    }
    Some(Fallback {
        routing,
        refused,
        due: Instant::now() + LASTS,
    })
}

/// The cluster's answer, for each target that it refuses.
async fn refused_targets(
    whole: &Routing,
    configuration: &Configuration,
    pulse: &Notify,
) -> Option<BTreeMap<Target, String>> {
    let probes = whole.narrowed_to(&BTreeSet::new());
    configuration.try_out(&probes).await.ok()?;
    let all = Vec::from_iter(targets(&whole.webhooks));
    let (mut untried, mut answers) = (vec![&all[..]], BTreeMap::new());
    while let Some(some) = untried.pop() {
        let narrowed = whole.narrowed_to(&some.iter().cloned().collect());
        match (configuration.try_out(&narrowed).await, some) {
            (Ok(()), _) => {}
            (Err(error), _) if !error.is_refusal() => return None,
            (Err(error), [only]) => drop(answers.insert(only.clone(), error.to_string())),
            (Err(_), _) => untried.extend(some.chunks(some.len().div_ceil(2).max(1))),
        }
        pulse.notify_one();
    }
    Some(answers)
}
