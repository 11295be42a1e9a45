//! The write that is asked about. The doc comments here become the OpenAPI description.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Error;
use crate::engine::{object::Object as _, registration::User, schema::ResourceType};

/// A write that a client might send.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Question {
    pub verb: Verb,
    /// Who writes, as in system:serviceaccount:NAMESPACE:NAME. It need not be the caller.
    pub user: String,
    /// The writer's groups. Those of every user and of a service account are implied. If none are
    /// given, the writer's right to read the object is not checked.
    #[serde(default)]
    pub groups: Vec<String>,
    /// The field manager. An apply needs one.
    #[serde(default)]
    pub field_manager: String,
    /// Whether an apply takes the fields that others own.
    #[serde(default)]
    pub force: bool,
    /// Empty for the main resource, else status, scale or another that takes updates.
    #[serde(default)]
    pub subresource: String,
    /// What the client sends. For scale, a Scale or the scaled object with its new replicas.
    #[schemars(with = "Map<String, Value>")]
    pub object: Value,
    /// The stored object, with its managedFields; for scale, the scaled object. By default it is
    /// read with the caller's token.
    #[serde(default)]
    #[schemars(with = "Option<Map<String, Value>>")]
    pub live: Option<Value>,
    /// The stored object as the client read it. By default it is read with the caller's token.
    #[serde(default)]
    #[schemars(with = "Option<Map<String, Value>>")]
    pub base: Option<Value>,
}

/// How the object is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verb {
    /// A PUT or a create. A patch is given as an update with the patched object
    Update,
    /// A server-side apply
    Apply,
}

impl Question {
    /// The checks that need no cluster. The other methods rely on them.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let is_apply = self.verb == Verb::Apply;
        require(!self.user.is_empty(), "user is empty")?;
        require(
            !is_apply || !self.field_manager.is_empty(),
            "an apply needs a fieldManager",
        )?;
        require(is_apply || !self.force, "only an apply can be forced")?;
        require(
            !is_apply || self.object.metadata("managedFields").is_null(),
            "the API server refuses an apply that has metadata.managedFields",
        )?;
        identifies_itself("object", &self.object)?;
        for (role, copy) in [("live", &self.live), ("base", &self.base)] {
            let Some(copy) = copy else { continue };
            identifies_itself(role, copy)?;
            require(
                !is_scale(copy),
                format!("{role} has to be the scaled object, not its Scale"),
            )?;
            require(
                copy.metadata("resourceVersion").is_string(),
                format!("{role} has no metadata.resourceVersion"),
            )?;
        }
        require(
            !is_scale(&self.object) || self.subresource == "scale",
            "a Scale needs the subresource scale",
        )
    }

    /// Whether the copies are all of one object, which this write can reach.
    pub(super) fn check_against(
        &self,
        resource: &ResourceType,
        live: Option<&Value>,
    ) -> Result<(), Error> {
        let (kind, subresource) = (&resource.kind, &self.subresource);
        require(
            resource.endpoints().any(|known| known == subresource),
            format!("a {kind} has no subresource {subresource:?} that takes updates"),
        )?;
        let namespace = self.namespace_in(resource)?;
        let object = Some(&self.object).filter(|object| !is_scale(object));
        for (role, copy) in [
            ("object", object),
            ("live", live),
            ("base", self.base.as_ref()),
        ] {
            let Some(copy) = copy else { continue };
            let is_same = copy["apiVersion"] == resource.api_version()
                && copy["kind"] == **kind
                && copy.name() == self.name()
                && (namespace.is_none()
                    || copy.namespace().is_none_or(|own| Some(own) == namespace));
            require(
                is_same,
                format!(
                    "{role} differs from the other copies in apiVersion, kind, namespace or name"
                ),
            )?;
        }
        let replaces = self.verb == Verb::Update && self.object.resource_version().is_some();
        if live.is_none() && (replaces || !subresource.is_empty()) {
            return Err(Error::NotFound(format!(
                "there is no {kind} {:?}",
                self.name()
            )));
        }
        Ok(())
    }

    pub(crate) fn name(&self) -> &str {
        self.object.name()
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.object
            .namespace()
            .or(self.live.as_ref().and_then(Value::namespace))
    }

    /// `None` for a cluster-scoped resource, whose namespace the API server ignores.
    pub(crate) fn namespace_in(&self, resource: &ResourceType) -> Result<Option<&str>, Error> {
        let namespace = self.namespace().filter(|_| resource.namespaced);
        require(
            namespace.is_some() == resource.namespaced,
            format!("a {} needs a metadata.namespace", resource.kind),
        )?;
        Ok(namespace)
    }

    /// The apiVersion and kind of the stored object. A Scale alone does not tell them.
    pub(crate) fn stored_type(&self) -> Option<(&str, &str)> {
        let mut copies = [&self.object]
            .into_iter()
            .chain(&self.live)
            .chain(&self.base);
        let copy = copies.find(|copy| !is_scale(copy))?;
        copy["apiVersion"].as_str().zip(copy["kind"].as_str())
    }
}

/// The user as the API server would present it to a webhook.
pub(crate) fn user_with_implied_groups(name: &str, groups: &[String]) -> User {
    let mut groups = groups.to_vec();
    let account = name.strip_prefix("system:serviceaccount:");
    if let Some((namespace, _)) = account.and_then(|rest| rest.split_once(':')) {
        groups.push("system:serviceaccounts".to_owned());
        groups.push(format!("system:serviceaccounts:{namespace}"));
    }
    groups.push(match name {
        "system:anonymous" => "system:unauthenticated".to_owned(),
        _ => "system:authenticated".to_owned(),
    });
    User {
        name: name.to_owned(),
        groups,
        ..User::default()
    }
}

pub(super) fn is_scale(object: &Value) -> bool {
    object.is_kind("autoscaling/v1", "Scale")
}

fn identifies_itself(role: &str, object: &Value) -> Result<(), Error> {
    for (field, value) in [
        ("apiVersion", &object["apiVersion"]),
        ("kind", &object["kind"]),
        ("metadata.name", object.metadata("name")),
    ] {
        let is_given = value.as_str().is_some_and(|text| !text.is_empty());
        require(is_given, format!("{role} has no {field}"))?;
    }
    for field in ["namespace", "resourceVersion", "uid"] {
        require(
            object.metadata(field).is_string() || object.metadata(field).is_null(),
            format!("the metadata.{field} of {role} is not a string"),
        )?;
    }
    // These become segments of a URL.
    for field in ["name", "namespace"] {
        let text = object.metadata(field).as_str().unwrap_or_default();
        require(
            !matches!(text, "." | "..") && !text.contains(['/', '%']),
            format!("the metadata.{field} of {role} may not be . or .., nor contain / or %"),
        )?;
    }
    Ok(())
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), Error> {
    if holds {
        Ok(())
    } else {
        Err(Error::InvalidQuestion(otherwise.into()))
    }
}
