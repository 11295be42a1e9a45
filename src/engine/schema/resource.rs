//! One resource in one version.

use serde_json::Value;

use super::{
    Schema, Shape,
    shape::{Endpoint, Writable},
};

/// One resource in one version, with the facts about it that a decision depends on.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResourceType {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub kind: String,
    pub namespaced: bool,
    /// The subresources that take updates.
    pub subresources: Vec<String>,
    /// Whether a CustomResourceDefinition defines it.
    pub custom: bool,
    /// Where a custom resource keeps the replicas that `/scale` sets, as in `.spec.size`.
    pub spec_replicas_path: Option<String>,
    pub schema: Schema,
}

impl ResourceType {
    /// One version of a CustomResourceDefinition. `None` if it has no such version.
    pub(crate) fn defined_by(definition: &Value, version: &str) -> Option<Self> {
        let spec = &definition["spec"];
        let found = spec["versions"]
            .as_array()?
            .iter()
            .find(|found| found["name"] == version)?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let subresources = ["status", "scale"]
            .into_iter()
            .filter(|name| found["subresources"][name].is_object());
        Some(Self {
            group: text(&spec["group"])?,
            version: version.to_owned(),
            plural: text(&spec["names"]["plural"])?,
            kind: text(&spec["names"]["kind"])?,
            namespaced: spec["scope"] == "Namespaced",
            subresources: subresources.map(str::to_owned).collect(),
            custom: true,
            spec_replicas_path: text(&found["subresources"]["scale"]["specReplicasPath"]),
            schema: Schema::from_definition(&found["schema"]["openAPIV3Schema"])
                .unwrap_or_default(),
        })
    }

    /// A guess for when the definitions cannot be read.
    pub(crate) fn looks_custom(group: &str) -> bool {
        group.contains('.') && !group.ends_with(".k8s.io")
    }

    pub(crate) fn api_version(&self) -> String {
        api_version(&self.group, &self.version)
    }

    /// Gives an item of a list, or an object's bare metadata, the type that it lacks.
    pub(crate) fn stamp(&self, object: &mut Value) {
        if let Some(fields) = object.as_object_mut() {
            fields.shift_insert(0, "kind".to_owned(), self.kind.as_str().into());
            fields.shift_insert(0, "apiVersion".to_owned(), self.api_version().into());
        }
    }

    /// The name that kubectl uses, as in `deployments.apps`.
    pub(crate) fn qualified_name(&self) -> String {
        match self.group.as_str() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    /// As in `deployments.apps/status`.
    pub(crate) fn endpoint_name(&self, subresource: &str) -> String {
        match subresource {
            "" => self.qualified_name(),
            _ => format!("{}/{subresource}", self.qualified_name()),
        }
    }

    /// As a rule lists it, as in `deployments/status`.
    pub(crate) fn listed_name(&self, subresource: &str) -> String {
        match subresource {
            "" => self.plural.clone(),
            _ => format!("{}/{subresource}", self.plural),
        }
    }

    /// The resource and subresource that an [endpoint's name](Self::endpoint_name) stands for.
    pub(crate) fn of_endpoint_name(name: &str) -> (Self, &str) {
        let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        let resource = Self {
            group: group.to_owned(),
            plural: plural.to_owned(),
            ..Self::default()
        };
        (resource, subresource)
    }

    /// The main resource, as the empty string, and then each subresource.
    pub(crate) fn endpoints(&self) -> impl Iterator<Item = &str> {
        std::iter::once("").chain(self.subresources.iter().map(String::as_str))
    }

    /// The shape of what clients send to the main resource (`""`) or to a subresource.
    pub(crate) fn shape(&self, subresource: &str) -> Shape<'_> {
        let has_status = self.subresources.iter().any(|name| name == "status");
        let writable = match subresource {
            "" if has_status => Writable::AllButStatus,
            "scale" => Writable::AllButStatus,
            "status" if self.custom => Writable::Status,
            "status" => Writable::AllButSpec,
            _ => Writable::All,
        };
        self.shape_with(writable, subresource != "scale")
    }

    /// The shape of the stored object, whichever endpoint writes each part.
    pub(crate) fn whole_shape(&self) -> Shape<'_> {
        self.shape_with(Writable::All, true)
    }

    fn shape_with(&self, writable: Writable, has_schema: bool) -> Shape<'_> {
        let endpoint = Endpoint {
            writable,
            omits_empty: !self.custom,
        };
        let root = self.schema.root.filter(|_| has_schema);
        Shape::root(&self.schema.nodes, root, endpoint)
    }

    /// The annotations in which the API server shows fields that this version lacks, and that the
    /// endpoint does not take from its clients.
    pub(crate) fn derived_annotations(&self, subresource: &str) -> &'static [&'static str] {
        match (&*self.group, &*self.version, &*self.plural, subresource) {
            ("autoscaling", "v1", "horizontalpodautoscalers", "") => &[
                "autoscaling.alpha.kubernetes.io/conditions",
                "autoscaling.alpha.kubernetes.io/current-metrics",
            ],
            ("apps", _, "daemonsets", _) => &["deprecated.daemonset.template.generation"],
            _ => &[],
        }
    }

    /// The fields that lead to the replicas which `/scale` sets.
    pub(crate) fn replicas_fields(&self) -> Vec<String> {
        let path = self
            .spec_replicas_path
            .as_deref()
            .unwrap_or(".spec.replicas");
        path.split('.')
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect()
    }
}

pub(super) fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() {
        version.to_owned()
    } else {
        format!("{group}/{version}")
    }
}
