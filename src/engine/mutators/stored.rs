//! What matters of the objects that configure admission.
//!
//! The policy API has had three versions, and k8s-openapi has only those of one release. The fields
//! below are the same in all.

use serde::Deserialize;

use super::{Flaw, IF_NEEDED, Mutator, Name, scope::Scope};

/// A MutatingAdmissionPolicy.
#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Policy {
    metadata: Metadata,
    spec: PolicySpec,
}

/// A MutatingAdmissionPolicyBinding.
#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Binding {
    spec: BindingSpec,
}

/// A MutatingWebhookConfiguration.
#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Configuration {
    metadata: Metadata,
    #[serde(default)]
    webhooks: Vec<Webhook>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicySpec {
    #[serde(default)]
    match_constraints: Scope,
    #[serde(flatten)]
    calls: Calls,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BindingSpec {
    policy_name: String,
    #[serde(default)]
    match_resources: Scope,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Webhook {
    name: String,
    #[serde(flatten)]
    scope: Scope,
    #[serde(flatten)]
    calls: Calls,
}

/// Whether, and how often, a write within the scope calls the mutator.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Calls {
    match_conditions: Vec<Condition>,
    reinvocation_policy: String,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Condition {
    expression: String,
}

impl Policy {
    /// A policy acts only where one of its bindings applies.
    pub(super) fn bound_by(&self, binding: &Binding) -> Option<Mutator> {
        let (own, binding) = (&self.spec, &binding.spec);
        (binding.policy_name == self.metadata.name).then(|| Mutator {
            name: Name::Policy(self.metadata.name.clone()),
            scopes: vec![
                own.match_constraints.clone(),
                binding.match_resources.clone(),
            ],
            flaw: own.calls.flaw(),
        })
    }
}

impl Configuration {
    pub(super) fn name(&self) -> &str {
        &self.metadata.name
    }

    pub(super) fn webhooks(&self) -> impl Iterator<Item = Mutator> {
        self.webhooks.iter().map(|webhook| Mutator {
            name: Name::Webhook {
                name: webhook.name.clone(),
                configuration: self.name().to_owned(),
            },
            scopes: vec![webhook.scope.clone()],
            flaw: webhook.calls.flaw(),
        })
    }
}

impl Calls {
    /// A merge changes nothing that a condition can read but `object`, which a policy's variables
    /// may read in turn. `oldObject` and `namespaceObject` have a capital letter.
    fn flaw(&self) -> Option<Flaw> {
        let reads_object = |Condition { expression }: &Condition| {
            expression.contains("object") || expression.contains("variables")
        };
        if self.match_conditions.iter().any(reads_object) {
            Some(Flaw::ConditionsReadObject)
        } else {
            (self.reinvocation_policy != IF_NEEDED).then_some(Flaw::RunsOnce)
        }
    }
}
