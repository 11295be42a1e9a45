//! The tool that keeps a registration, and its marks.
//!
//! A change made beside that tool is undone at its next sync, or makes its next apply fail.

use serde::Serialize;

use crate::engine::{
    helm::RELEASE_NAME,
    registration::{RegisteredClient, RegisteredClientSpec},
};

/// The starts of the labels and annotations by which tools know their own objects.
const MARKS: [&str; 17] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/version",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "config.k8s.io/",
    "configmanagement.gke.io/",
    "deconflict.dev/values",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/name",
    "kapp.k14s.io/",
    "kubectl.kubernetes.io/",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
    "objectset.rio.cattle.io/",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Keeper {
    ArgoCd,
    Flux,
    Helm,
}

impl Keeper {
    /// Argo CD and Flux also install charts, so Helm's marks count last.
    pub(crate) fn of(registration: &RegisteredClient) -> Option<Self> {
        let metadata = &registration.metadata;
        let marks = metadata
            .labels
            .iter()
            .chain(&metadata.annotations)
            .flatten();
        let has = |start: &str| marks.clone().any(|(key, _)| key.starts_with(start));
        let mut managers = metadata.managed_fields.iter().flatten();
        let is_applied_by_argo = managers.any(|it| {
            it.manager
                .as_ref()
                .is_some_and(|name| name.starts_with("argocd-"))
        });
        if is_applied_by_argo
            || has("argocd.argoproj.io/tracking-id")
            || has("argocd.argoproj.io/instance")
        {
            Some(Self::ArgoCd)
        } else if has("kustomize.toolkit.fluxcd.io/name") || has("helm.toolkit.fluxcd.io/name") {
            Some(Self::Flux)
        } else {
            has(RELEASE_NAME).then_some(Self::Helm)
        }
    }

    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::ArgoCd => {
                "Argo CD manages this registration, so change it in Git. A change with kubectl would be undone."
            }
            Self::Flux => {
                "Flux manages this registration, so change it in Git. A change with kubectl would be undone."
            }
            Self::Helm => {
                "Helm manages this registration, so change it in the chart or its values, which `--propose --values` prints. After a change with kubectl, the next `helm upgrade` would fail."
            }
        }
    }
}

/// `stored` with another spec. It keeps the user's own labels and annotations, since an apply removes
/// those that it no longer names.
pub(crate) fn revised(stored: &RegisteredClient, spec: RegisteredClientSpec) -> RegisteredClient {
    let mut registration = RegisteredClient::new(stored.name(), spec);
    let [labels, annotations] =
        [&stored.metadata.labels, &stored.metadata.annotations].map(|all| {
            let mut own = all.clone().unwrap_or_default();
            own.retain(|key, _| !MARKS.iter().any(|start| key.starts_with(start)));
            Some(own).filter(|own| !own.is_empty())
        });
    registration.metadata.labels = labels;
    registration.metadata.annotations = annotations;
    registration
}

#[test]
fn the_outermost_tool_is_the_keeper() {
    use serde_json::json;

    let helm = "meta.helm.sh/release-name";
    for (metadata, expected) in [
        (json!({"labels": {"app.kubernetes.io/instance": "a"}}), None),
        (json!({"annotations": {helm: "a"}}), Some(Keeper::Helm)),
        (
            json!({"annotations": {helm: "a"}, "labels": {"helm.toolkit.fluxcd.io/name": "a"}}),
            Some(Keeper::Flux),
        ),
        (
            json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "a"}}),
            Some(Keeper::Flux),
        ),
        (
            json!({"annotations": {"argocd.argoproj.io/tracking-id": "a"}}),
            Some(Keeper::ArgoCd),
        ),
        (
            json!({"managedFields": [{"manager": "argocd-controller"}]}),
            Some(Keeper::ArgoCd),
        ),
    ] {
        let mut registration = RegisteredClient::new("a", Default::default());
        registration.metadata = serde_json::from_value(metadata).unwrap();
        assert_eq!(Keeper::of(&registration), expected);
    }
}
