//! The work of the elected replica: the webhook configurations, the sweep and the statuses.
//!
//! Each round works out all three afresh from the current view, and not from the event that woke
//! it. So a missed event, or a change by hand, heals at the next round. Two replicas with the same
//! view write the same things, so it does no harm if both lead for a moment.

mod configuration;
pub(super) mod election;
mod fallback;
mod guard;
mod plan;
mod readiness;
mod rivals;
mod status;
pub(super) mod sweep;
mod term;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::api::ListParams;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

pub(crate) use self::term::{Leader, Meters};
use self::{election::Leadership, term::Term};
use crate::{
    cluster::{
        cache::mirror::mirror,
        limits::timers::Timer,
        transport::{api::name_selector, pages::Collection},
    },
    engine::{registration::OWN_NAME, routing::GUARD_NAME},
};

/// `Ready` depends on the server's permissions, and no watch tells when those change. So a round
/// also runs after this long without an event. That is soon enough for changes of namespaces too.
const ROUND_EVERY: Duration = Duration::from_secs(3);
/// Changes come in bursts, as when a chart is installed. After this pause they share one round.
const SETTLE: Duration = Duration::from_millis(50);
/// Renewing the Lease proves little. A leader that cannot do its work for this long leaves it to another.
const STALLED_AFTER: Duration = Duration::from_secs(90);

impl Leader {
    /// Does the leader's work whenever this replica leads.
    pub(crate) async fn run(mut self, mut leadership: Leadership) {
        while leadership
            .is_held
            .wait_for(|is_held| *is_held)
            .await
            .is_ok()
        {
            self.meters.leading.set(1);
            let pulse = Arc::<Notify>::default();
            let stall = async {
                let patience = Timer::Stall.scale(STALLED_AFTER);
                while timeout(patience, pulse.notified()).await.is_ok() {}
            };
            let has_stalled = tokio::select! {
                () = self.lead(pulse.clone()) => false,
                _ = leadership.is_held.wait_for(|is_held| !is_held) => false,
                () = stall => true,
            };
            if has_stalled {
                tracing::warn!("the leader's work makes no progress; giving up the Lease");
                leadership.resign().await;
            }
            for gauge in [
                &self.meters.leading,
                &self.meters.ready,
                &self.meters.not_ready,
            ] {
                gauge.set(0);
            }
        }
    }

    async fn lead(&mut self, pulse: Arc<Notify>) {
        let watch = |name| {
            let own = ListParams::default().fields(&name_selector(name));
            mirror(
                "the webhook configuration",
                &self.client,
                Collection::of_kind::<MutatingWebhookConfiguration>(own),
                |configuration| configuration.metadata.resource_version.clone(),
            )
        };
        let (mut edits, follow_edits) = watch(OWN_NAME);
        let (mut guard_edits, follow_guard_edits) = watch(GUARD_NAME);
        let mut term = Term::new(self.clone(), pulse);
        let rounds = async {
            loop {
                if self.view.is_synced() {
                    term.round().await;
                }
                tokio::select! {
                    Ok(()) = self.view.registrations.changed() => {}
                    Ok(()) = self.view.catalog.changed() => {}
                    Ok(()) = self.trust.changed() => {}
                    Ok(()) = edits.changed() => {}
                    Ok(()) = guard_edits.changed() => {}
                    () = term.progressed() => {}
                    () = sleep(ROUND_EVERY) => {}
                }
                sleep(SETTLE).await;
            }
        };
        tokio::join!(follow_edits, follow_guard_edits, rounds);
    }
}
