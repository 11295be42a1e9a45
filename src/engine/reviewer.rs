//! The webhook's decision as a plain function, for tests and tools that have no cluster.

use std::collections::HashMap;

use crate::engine::{
    admission::{self, Resource, Review},
    decision::{self, Decision, Environment, Facts, Reason, Write},
    object::Labels,
    policy::Policy,
    registration::{ENABLED_LABEL, OWN_NAME, RegisteredClient},
    schema::{OpenApiDocument, ResourceType, Schema},
};

/// Answers an `AdmissionReview` as the webhook would, without any I/O.
///
/// It takes every namespace to carry the opt-in label and no other, and knows no Scale's parent.
/// It sees no version between the base and the live one. So it puts each change in a list that is owned
/// whole down to that list's last writer, where the webhook would check who else had written it.
///
/// ```
/// use deconflict::{Reason, RegisteredClient, Reviewer};
/// use serde_json::json;
///
/// let client: RegisteredClient = serde_json::from_value(json!({
///     "metadata": {"name": "operator"},
///     "spec": {
///         "subjects": [{"kind": "User", "name": "operator"}],
///         "resources": [{"apiGroups": [""], "resources": ["configmaps"]}],
///     },
/// }))?;
/// let config_map = |version, data| json!({
///     "apiVersion": "v1", "kind": "ConfigMap", "data": data,
///     "metadata": {"namespace": "shop", "name": "settings", "uid": "u", "resourceVersion": version},
/// });
/// let base = config_map("1", json!({"a": "0", "b": "0"}));
/// let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
///     "uid": "r", "operation": "UPDATE", "namespace": "shop", "name": "settings",
///     "resource": {"version": "v1", "resource": "configmaps"},
///     "userInfo": {"username": "operator"},
///     "object": config_map("1", json!({"a": "1", "b": "0"})),
///     "oldObject": config_map("2", json!({"a": "0", "b": "1"})),
/// }});
///
/// let reviewer = Reviewer::new(vec![client]);
/// let answer = reviewer.review(review.to_string().as_bytes(), Some(base.to_string().as_bytes()))?;
/// assert_eq!(answer.reason, Reason::Merged);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Reviewer {
    registrations: Vec<RegisteredClient>,
    namespace_labels: Labels,
    /// By apiVersion and kind.
    schemas: HashMap<(String, String), Schema>,
    /// The API's URL templates that end in `/status`.
    status_paths: Vec<String>,
}

/// What the webhook would send back.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer {
    /// Why; it also gives the [`Outcome`](crate::Outcome).
    pub reason: Reason,
    /// The `AdmissionReview` with the response, as JSON.
    pub body: Vec<u8>,
}

/// An input that is not what it should be.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InputError(String);

impl Reviewer {
    /// A reviewer that merges lists by convention until it is given schemas.
    pub fn new(mut registrations: Vec<RegisteredClient>) -> Self {
        registrations.sort_by(|a, b| a.name().cmp(b.name()));
        let namespace_labels = [(ENABLED_LABEL.to_owned(), "true".to_owned())].into();
        Self {
            registrations,
            namespace_labels,
            schemas: HashMap::new(),
            status_paths: Vec::new(),
        }
    }

    /// Adds the kinds in a document such as `kubectl get --raw /openapi/v3/apis/apps/v1` prints.
    pub fn with_openapi(mut self, document: &[u8]) -> Result<Self, InputError> {
        let document: OpenApiDocument = serde_json::from_slice(document)
            .map_err(|error| InputError(format!("the document is not OpenAPI v3: {error}")))?;
        self.schemas.extend(document.schemas());
        self.status_paths.extend(
            document
                .paths()
                .filter(|path| path.ends_with("/status"))
                .map(str::to_owned),
        );
        Ok(self)
    }

    /// Decides on one review. `base` is the object at the client's resourceVersion, as JSON.
    pub fn review(&self, review: &[u8], base: Option<&[u8]>) -> Result<Answer, InputError> {
        let review = Review::parse(review).map_err(|error| InputError(error.to_string()))?;
        let base = base.map(serde_json::from_slice).transpose();
        let base = base.map_err(|error| InputError(format!("the base is not JSON: {error}")))?;
        let decision = review
            .write
            .map_or(Decision::new(Reason::NothingToDo), |write| {
                let resource = self.resource_type(review.resource, &write);
                let environment = Environment {
                    resource: &resource,
                    namespace_labels: &self.namespace_labels,
                    own_namespace: OWN_NAME,
                };
                let decider = decision::cover(&write, environment, &self.registrations);
                let policy = Policy::of(write.subject(), environment, &self.registrations);
                policy.decide(&write, decider, &Facts::assumed(base))
            });
        Ok(Answer {
            reason: decision.reason,
            body: admission::answer(&review.uid, &decision),
        })
    }

    fn resource_type(
        &self,
        Resource {
            group,
            version,
            plural,
        }: Resource,
        write: &Write,
    ) -> ResourceType {
        let mut resource = ResourceType {
            custom: ResourceType::looks_custom(&group),
            kind: write.object["kind"].as_str().unwrap_or_default().to_owned(),
            namespaced: write.namespace.is_some() && plural != "namespaces",
            group,
            version,
            plural,
            ..ResourceType::default()
        };
        let api_version = resource.api_version();
        let (start, end) = (
            format!("/{api_version}/"),
            format!("/{}/{{name}}/status", resource.plural),
        );
        if self
            .status_paths
            .iter()
            .any(|path| path.ends_with(&end) && path.contains(&start))
        {
            resource.subresources.push("status".to_owned());
        }
        resource.schema = self
            .schemas
            .get(&(api_version, resource.kind.clone()))
            .cloned()
            .unwrap_or_default();
        resource
    }
}
