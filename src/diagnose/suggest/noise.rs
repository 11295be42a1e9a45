//! What is not worth a registration.
//!
//! | 409s | Why |
//! |---|---|
//! | From the control plane, a cloud's own controllers, kubelets and deconflict | They retry by themselves. An add-on that runs in `kube-system` is not left out. |
//! | On Leases, quota status, `kube-node-lease` and deconflict's own namespace | deconflict never touches them. |
//! | From a leader election, or on a ConfigMap or Endpoints in `kube-system` with the word `leader`, `election` or `lock` in its name | The 409 is the lock. |
//! | That a registration covers already | `deconflict report` says why they stayed. |
//! | From dry runs | They would have written nothing. |
//! | On a create, a delete, another `uid`, or an Event | No webhook can help, or none needs to. |
//! | From stale writes to `admissionregistration.k8s.io` | That group passes through no webhook. A refused apply there does get `ownership`, which works through the sweep. |
//! | From applies to a subresource, such as `deployments/scale` | A takeover would act on the whole object, whose owner should stay. |
//! | With a `*` in a manager's name | In `formerManagers` it would match other managers too. |

use super::InvolvedObject;
use crate::{
    diagnose::advice::names::CONTROL_PLANE_PROGRAMS,
    engine::registration::{Exemption, KUBE_SYSTEM},
};

/// Why a 409 leads to no suggestion. The messages complete "the 409s ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum LeftOut {
    #[error("from the control plane or from deconflict, which retry by themselves")]
    ControlPlane,
    #[error("on what deconflict never touches, such as Leases and other locks")]
    Exempt,
    #[error("that a registration covers already")]
    Registered,
    #[error("from dry runs")]
    DryRun,
    #[error("that no webhook can help, such as a create of a name that is taken")]
    OutOfReach,
    #[error("from applies to a subresource, whose object should keep its owner")]
    RealOwner,
    #[error("from a user or field manager whose name no registration can hold")]
    Unnameable,
}

const CONTROL_PLANE_USERS: [&str; 9] = [
    "aksService",
    "eks:",
    "system:addon-manager",
    "system:apiserver",
    "system:cloud-controller-manager",
    "system:gke-",
    "system:kube-",
    "system:node:",
    "system:k3s-",
];

/// A service account of kube-system is not enough: add-ons that deserve help run there too.
pub(super) fn is_control_plane_user(user: &str, user_agent: &str) -> bool {
    let program = user_agent.split('/').next().unwrap_or_default();
    CONTROL_PLANE_USERS.iter().any(|prefix| user.starts_with(prefix))
        || CONTROL_PLANE_PROGRAMS.contains(&program)
        // Each built-in controller appends its account, whatever a distribution calls the program.
        || user_agent.contains("/system:serviceaccount:kube-system:")
}

/// Older add-ons elect a leader on a ConfigMap or Endpoints. A log does not show the annotation
/// that marks those, so this goes by the name.
pub(super) fn looks_like_system_lock(place: InvolvedObject<'_>) -> bool {
    let is_telling = |word| matches!(word, "leader" | "election" | "lock");
    place.namespace == Some(KUBE_SYSTEM)
        && matches!(
            (place.group, place.resource),
            ("", "configmaps" | "endpoints")
        )
        && place.name.split(['-', '.']).any(is_telling)
}

/// Events are disposable, so their conflicts need no help.
pub(crate) fn can_help(group: &str, resource: &str) -> bool {
    let is_event = matches!((group, resource), ("" | "events.k8s.io", "events"));
    !is_event && Exemption::of_resource(group, resource, "").is_none()
}
