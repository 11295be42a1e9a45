//! The deploy tools, as far as their cures differ.

use super::names;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tool {
    /// Also a program that embeds Helm, and so applies under a name of its own.
    Helm,
    Kubectl,
    /// `kubernetes_manifest` of OpenTofu or Terraform.
    TofuManifest,
    /// Their resources for single fields, such as `kubernetes_config_map_v1_data`.
    TofuFields,
    Pulumi,
    /// This and the next always force, so their only 409 is for a version in a manifest.
    ArgoCd,
    Flux,
    #[default]
    Unknown,
}

impl Tool {
    /// For evidence that shows nothing but the field manager.
    pub(crate) fn of_manager(manager: &str) -> Self {
        match names::stem(manager) {
            names::HELM => Self::Helm,
            "kubectl" => Self::Kubectl,
            "Terraform" => Self::TofuManifest,
            "pulumi-kubernetes" => Self::Pulumi,
            _ => Self::Unknown,
        }
    }

    /// Completes "deploy once with".
    pub(super) fn force(self, manager: &str) -> &'static str {
        match self {
            Self::Helm if manager == names::HELM => "--server-side=true --force-conflicts",
            Self::Kubectl => "--force-conflicts",
            Self::TofuManifest => "`field_manager { force_conflicts = true }` in the resource",
            Self::TofuFields => "`force = true` in the resource",
            Self::Pulumi => r#"the annotation `pulumi.com/patchForce: "true"` on the resource"#,
            _ => "your tool's option to force conflicts",
        }
    }

    /// The user that it runs as, unless it was installed elsewhere or impersonates another.
    pub(crate) fn usual_user(self) -> Option<&'static str> {
        match self {
            Self::ArgoCd => Some("system:serviceaccount:argocd:argocd-application-controller"),
            Self::Flux => Some("system:serviceaccount:flux-system:kustomize-controller"),
            _ => None,
        }
    }
}
