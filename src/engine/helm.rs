//! What Helm adds to each object of a release, whatever the chart says.

use serde_json::{Value, json};

pub(crate) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub(crate) const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// Turns a rendered manifest into what Helm sends for the release `name`.
pub(crate) fn stamp(manifest: &mut Value, namespace: &str, name: &str) {
    let stamp = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {RELEASE_NAME: name, RELEASE_NAMESPACE: namespace},
    }});
    json_patch::merge(manifest, &stamp);
}
