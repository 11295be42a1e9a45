//! Programs that only the `#[ignore]` tests need. `.ci/extended install` provides them.

use std::path::PathBuf;

use super::binaries::{self, cache_directory};

/// Helm 4.
pub fn helm() -> PathBuf {
    installed("bin/helm")
}

pub fn helm_3() -> PathBuf {
    installed_in("helm3", "bin/helm")
}

pub fn kustomize() -> PathBuf {
    installed("bin/kustomize")
}

/// A Python that can import `kopf`, `kubernetes` and `lightkube`.
pub fn python() -> PathBuf {
    installed("python/bin/python")
}

pub fn tofu() -> PathBuf {
    installed_in("opentofu", "bin/tofu")
}

/// A provider mirror for OpenTofu that holds only the Kubernetes provider.
pub fn tofu_providers() -> PathBuf {
    installed_in("opentofu", "plugins")
}

pub fn crane() -> PathBuf {
    installed_in("release", "bin/crane")
}

pub fn bubblewrap() -> PathBuf {
    installed_in("release", "bin/bwrap")
}

pub fn prometheus() -> PathBuf {
    installed_in("release", "bin/prometheus")
}

/// A file of the guest that `.ci/node-check` builds.
pub fn guest(file: &str) -> PathBuf {
    cache_directory().join("guest").join(file)
}

pub fn kube_controller_manager() -> PathBuf {
    control_plane_program("kube-controller-manager")
}

pub fn kube_scheduler() -> PathBuf {
    control_plane_program("kube-scheduler")
}

/// The one that came with the API server if there is one, for their versions match.
fn control_plane_program(name: &str) -> PathBuf {
    let sibling = binaries::get().path(name);
    if sibling.is_file() {
        sibling
    } else {
        installed(&format!("bin/{name}"))
    }
}

fn installed(program: &str) -> PathBuf {
    installed_in("extras", program)
}

fn installed_in(environment: &str, path: &str) -> PathBuf {
    let path = cache_directory().join(environment).join(path);
    assert!(
        path.exists(),
        "{} is missing: run `.ci/extended install`",
        path.display()
    );
    path
}
