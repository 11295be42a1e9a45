//! Known locks: places where a well-known controller relies on the 409.
//!
//! Each is a built-in `guard` that holds only for the writes which depend on it. So a label still
//! merges onto a claim that was bound meanwhile.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{StaleWrite, guard};
use crate::engine::{
    decision::{refusal::Findings, update::Update},
    object::Object as _,
    path::{Element, Location, Path, Segment},
    schema::ResourceType,
};

struct Lock {
    /// The API group and the plural name. `None` is every resource.
    resource: Option<(&'static str, &'static str)>,
    /// A write that changes one of these keeps its 409...
    writes: &'static [&'static str],
    /// ...if one of these changed since the client read the object.
    guards: &'static [&'static str],
    kind: Kind,
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "the manual's table is generated from it")
    )]
    protects: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Plain,
    /// Storing the value grants something, so writing the stored value again is not harmless.
    Claim,
    /// It holds only once the pod has ended.
    Ended,
}

const CREATE_PENDING: &str = "/metadata/annotations/crossplane.io~1external-create-pending";
/// What Crossplane reads before it decides to create a cloud resource.
const CREATION: &[&str] = &[
    CREATE_PENDING,
    "/metadata/annotations/crossplane.io~1external-create-succeeded",
    "/metadata/annotations/crossplane.io~1external-create-failed",
    "/metadata/annotations/crossplane.io~1external-name",
    "/metadata/annotations/crossplane.io~1paused",
];
/// The last segment is an item of the list.
const MANAGED_FINALIZER: &str = "/metadata/finalizers/finalizer.managedresource.crossplane.io";
/// Every write changes this.
const ANYTHING: &str = "/metadata/resourceVersion";
/// Only a reference with `controller: true` counts.
const CONTROLLER: &str = "/metadata/ownerReferences/*/controller";

const LOCKS: &[Lock] = &[
    Lock {
        resource: Some(("policy", "poddisruptionbudgets")),
        writes: &["/status"],
        guards: &["/status", "/spec"],
        kind: Kind::Plain,
        protects: "The count that evictions spend. A stale status would hand a spent disruption back, or spend one that a new spec took away.",
    },
    Lock {
        resource: Some(("batch", "jobs")),
        writes: &["/status"],
        guards: &["/status"],
        kind: Kind::Plain,
        protects: "Counting each pod exactly once.",
    },
    Lock {
        resource: Some(("batch", "jobs")),
        writes: &["/spec/suspend"],
        guards: &["/status/conditions", "/status/completionTime"],
        kind: Kind::Plain,
        protects: "Suspending or resuming only a Job that has not finished.",
    },
    Lock {
        resource: Some(("", "pods")),
        writes: &["/status/conditions"],
        guards: &["/status/phase"],
        kind: Kind::Ended,
        protects: "The conditions that a pod ends with, so it holds only for the phases Failed and Succeeded. A Job reads `DisruptionTarget` to tell whether a failure counts.",
    },
    Lock {
        resource: Some(("", "persistentvolumes")),
        writes: &[
            "/spec/claimRef",
            "/spec/persistentVolumeReclaimPolicy",
            "/status",
            "/metadata/finalizers",
        ],
        guards: &[
            "/spec/claimRef/namespace",
            "/spec/claimRef/name",
            "/spec/claimRef/uid",
            "/status/phase",
        ],
        kind: Kind::Plain,
        protects: "Binding to one claim, and the protection finalizer, which may go only while the volume is not bound.",
    },
    Lock {
        resource: Some(("", "persistentvolumeclaims")),
        writes: &[
            "/spec/volumeName",
            "/spec/storageClassName",
            "/status",
            "/metadata/finalizers",
            "/metadata/annotations/pv.kubernetes.io~1bind-completed",
            "/metadata/annotations/volume.kubernetes.io~1selected-node",
            "/metadata/annotations/volume.kubernetes.io~1storage-provisioner",
        ],
        guards: &[
            "/spec/volumeName",
            "/spec/storageClassName",
            "/status/phase",
        ],
        kind: Kind::Plain,
        protects: "Binding to one volume of the claim's class, provisioning and a default class only for an unbound claim, and the protection finalizer.",
    },
    Lock {
        resource: Some(("", "persistentvolumeclaims")),
        writes: &["/status"],
        guards: &[
            "/spec/resources",
            "/status/capacity",
            "/status/allocatedResources",
            "/status/allocatedResourceStatuses",
        ],
        kind: Kind::Plain,
        protects: "The order of a resize's steps, which the resizer and the kubelet take in turn.",
    },
    Lock {
        resource: Some(("resource.k8s.io", "resourceclaims")),
        writes: &[
            "/status/allocation",
            "/status/reservedFor",
            "/metadata/finalizers",
        ],
        guards: &["/status/allocation", "/status/reservedFor"],
        kind: Kind::Plain,
        protects: "Freeing a device only while no pod has reserved it.",
    },
    Lock {
        resource: Some(("resource.k8s.io", "resourceclaims")),
        writes: &["/status/allocation"],
        guards: &["/metadata/finalizers"],
        kind: Kind::Plain,
        protects: "Allocating a device only under the finalizer, without which it is never freed.",
    },
    Lock {
        resource: Some(("certificates.k8s.io", "certificatesigningrequests")),
        writes: &["/status"],
        guards: &["/status"],
        kind: Kind::Plain,
        protects: "One verdict on a request: approved or denied, issued or failed.",
    },
    Lock {
        resource: Some(("snapshot.storage.k8s.io", "volumesnapshots")),
        writes: &[
            "/metadata/finalizers/snapshot.storage.kubernetes.io~1volumesnapshot-as-source-protection",
            "/metadata/finalizers/snapshot.storage.kubernetes.io~1volumesnapshot-bound-protection",
            "/metadata/finalizers/snapshot.storage.kubernetes.io~1volumesnapshot-in-group-protection",
        ],
        guards: &[ANYTHING],
        kind: Kind::Plain,
        protects: "Releasing the source claim, which the snapshot controller may do only in its retry.",
    },
    Lock {
        resource: Some(("groupsnapshot.storage.k8s.io", "volumegroupsnapshots")),
        writes: &[
            "/metadata/finalizers/groupsnapshot.storage.kubernetes.io~1volumegroupsnapshot-bound-protection",
        ],
        guards: &[ANYTHING],
        kind: Kind::Plain,
        protects: "Deleting the group's members, which that controller finds in a cache that may lag.",
    },
    Lock {
        resource: None,
        writes: &[CREATE_PENDING],
        guards: CREATION,
        kind: Kind::Claim,
        protects: "Crossplane creating a cloud resource only once.",
    },
    Lock {
        resource: None,
        writes: &[MANAGED_FINALIZER],
        guards: CREATION,
        kind: Kind::Plain,
        protects: "The same. Crossplane adds this finalizer after it has decided to create, and \
                   the answer would give it a fresh version for its claim.",
    },
    Lock {
        resource: None,
        writes: &[CONTROLLER],
        guards: &[CONTROLLER],
        kind: Kind::Plain,
        protects: "Adoption by one controller only.",
    },
];

pub(super) fn passes_a_lock(stale: &StaleWrite<'_>) -> Option<Findings> {
    let (resource, live) = (stale.update.resource, stale.update.live);
    locks_on(stale.update).find_map(|lock| {
        let mut paths = lock.writes.iter();
        let written = paths.find_map(|path| writes(stale, path, lock.kind))?;
        let Some(base) = stale.base() else {
            return Some(Findings::at(written));
        };
        let change_in = |version: &Value| {
            let mut guards = lock.guards.iter();
            guards.find_map(|path| change(resource, path, base, version))
        };
        let earlier = || stale.authors.history.stored().find_map(|it| change_in(&it));
        let changed = change_in(live).or_else(earlier)?;
        Some(stale.blame_stored(vec![changed]))
    })
}

/// What is guarded by the locks that storing `result` takes. A path ends before its first `*`.
pub(crate) fn guards_of_locks_taken(update: &Update<'_>, result: &Value) -> Vec<Vec<Element>> {
    let is_written = |path: &&str| {
        is_writable(update, path) && change(update.resource, path, update.live, result).is_some()
    };
    let fields = |path: Path| {
        let names = path.segments().iter().map_while(|segment| match segment {
            Segment::Name(name) => Some(Element::field(name)),
            Segment::Any => None,
        });
        names.collect()
    };
    let taken = locks_on(update).filter(|lock| lock.writes.iter().any(is_written));
    let guards = taken.flat_map(|lock| lock.guards);
    guards
        .filter_map(|path| path.parse().ok().map(fields))
        .collect()
}

fn locks_on(update: &Update<'_>) -> impl Iterator<Item = &'static Lock> {
    let phase = update.live["status"]["phase"].as_str();
    let has_ended = matches!(phase, Some("Failed" | "Succeeded"));
    locks_of(update.resource).filter(move |lock| lock.kind != Kind::Ended || has_ended)
}

fn is_writable(update: &Update<'_>, path: &str) -> bool {
    let half = path.split('/').nth(1);
    half.is_some_and(|half| !update.shape.is_fixed(half))
}

fn locks_of(resource: &ResourceType) -> impl Iterator<Item = &'static Lock> {
    let resource = (&*resource.group, &*resource.plural);
    let locks = LOCKS.iter();
    locks.filter(move |lock| lock.resource.is_none_or(|own| own == resource))
}

/// The resources that have locks of their own, and the fields of the metadata in which all other locks lie.
pub(crate) fn places_of_locks() -> (BTreeSet<&'static str>, BTreeSet<&'static str>) {
    let resources = LOCKS.iter().filter_map(|lock| Some(lock.resource?.1));
    let general = LOCKS.iter().filter(|lock| lock.resource.is_none());
    let field = |path: &&'static str| path.strip_prefix("/metadata/")?.split('/').next();
    let metadata = general.flat_map(|lock| lock.writes).filter_map(field);
    (resources.collect(), metadata.collect())
}

/// Whether `path` lies in, or holds, a place that a lock writes or guards.
pub(crate) fn is_known_lock(resource: &ResourceType, path: &Path) -> bool {
    locks_of(resource)
        .flat_map(|lock| lock.writes.iter().chain(lock.guards))
        .any(|locked| {
            locked
                .parse::<Path>()
                .is_ok_and(|locked| locked.overlaps(path))
        })
}

fn writes(stale: &StaleWrite<'_>, path: &str, kind: Kind) -> Option<Location> {
    let update = stale.update;
    if !is_writable(update, path) {
        return None;
    }
    let from = |origin| change(update.resource, path, origin, stale.sent.request);
    let from_base = match stale.base() {
        Some(base) => from(base),
        None if kind == Kind::Claim => from(&Value::Null),
        None => None,
    };
    match from(update.live) {
        Some(location) if stale.overwrites => Some(location),
        // An apply is the live object with a manifest on top, so the live values in it are not its own.
        None if stale.verb.declared.is_some() => None,
        _ => from_base,
    }
}

fn change(resource: &ResourceType, path: &str, before: &Value, after: &Value) -> Option<Location> {
    if path == CONTROLLER {
        return controllers(before)
            .ne(controllers(after))
            .then(|| Location::of_fields(&["metadata", "ownerReferences"]));
    }
    if let Some(name) = path.strip_prefix("/metadata/finalizers/") {
        let name = name.replace("~1", "/");
        let [had, has] = [before, after].map(|copy| {
            let finalizers = copy.metadata("finalizers").as_array();
            finalizers.is_some_and(|items| items.iter().any(|item| *item == *name))
        });
        return (had != has).then(|| Location::of_fields(&["metadata", "finalizers"]));
    }
    guard::changed(
        &[path.parse::<Path>().ok()?],
        before,
        after,
        resource.shape(""),
    )
    .pop()
}

fn controllers(object: &Value) -> impl Iterator<Item = &Value> {
    let owners = object
        .metadata("ownerReferences")
        .as_array()
        .into_iter()
        .flatten();
    owners
        .filter(|owner| owner["controller"] == true)
        .map(|owner| &owner["uid"])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::generated::assert_table;

    #[test]
    fn a_lock_of_every_resource_lies_where_the_match_condition_looks() {
        let general = LOCKS.iter().filter(|lock| lock.resource.is_none());
        assert!(
            general
                .flat_map(|lock| lock.writes)
                .all(|path| path.starts_with("/metadata/"))
        );
    }

    #[test]
    fn the_manual_lists_every_lock() {
        let listed = |paths: &[&str]| {
            let quoted = paths
                .iter()
                .map(|path| format!("`{}`", path.parse::<Path>().unwrap()));
            quoted.collect::<Vec<_>>().join("<br>")
        };
        let rows = LOCKS.iter().map(|lock| {
            let resource = lock.resource.map_or("any", |(_, plural)| plural);
            format!(
                "| {resource} | {} | {} | {} |",
                listed(lock.writes),
                listed(lock.guards),
                lock.protects
            )
        });
        assert_table(
            "safety.md",
            "| Resource | A write to | keeps its 409 after a change of | This protects |",
            rows,
        );
    }
}
