//! One line for each decision. It names paths, never values.

use super::Case;
use crate::engine::{
    admission::Resource,
    decision::{Decision, Outcome, Reason, Write},
    evidence::{merged_over, own_paths},
    object::Object as _,
    registration::Mode,
};

pub(super) fn log(
    resource: &Resource,
    write: &Write,
    case: Option<&Case>,
    decision: &Decision,
    dry_run: bool,
) {
    let read = case.and_then(|case| Some((&*case.resource, case.facts.base.as_ref()?)));
    let changed = || read.and_then(|(resource, base)| own_paths(write, resource, base));
    let merged_over = || {
        let (resource, base) = read.filter(|_| decision.reason == Reason::Merged)?;
        Some(merged_over(write, resource, base))
    };
    macro_rules! at {
        ($level:ident) => {
            tracing::$level!(
                outcome = %decision.outcome(),
                reason = %decision.reason,
                mode = ?decision.mode,
                client = decision.registration,
                user = write.user.name,
                group = resource.group,
                resource = resource.plural,
                subresource = write.subresource,
                namespace = write.namespace,
                name = write.name,
                dry_run,
                base_version = write.object.version(),
                live_version = write.live.as_ref().and_then(|live| live.version()),
                changed = changed(),
                merged_over = merged_over(),
                detail = decision.message(),
                "reviewed"
            )
        };
    }
    match decision.outcome() {
        Outcome::Skipped | Outcome::Unchanged => at!(debug),
        _ if decision.reason == Reason::ReceiptUpdated => at!(debug),
        // It may cover every user of the cluster, and `deconflict report` has its sum.
        _ if decision.mode == Mode::Observe => at!(debug),
        _ => at!(info),
    }
}
