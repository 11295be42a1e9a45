//! What `doctor` is asked about.

use serde_json::{Value, json};

use super::site::Site;
use crate::{
    diagnose::{advice::Sight, shell::quote},
    engine::{registration::User, schema::ResourceType},
};

/// A client, the object that it writes, and the installation that should help it.
pub(crate) struct Case<'a> {
    pub resource: &'a ResourceType,
    pub subresource: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub user: User,
    pub field_manager: Option<&'a str>,
    /// `None` if the object cannot be read.
    pub sight: Option<&'a Sight>,
    pub site: &'a Site,
}

impl Case<'_> {
    /// The resource as a registration lists it, as in `deployments/status`.
    pub(super) fn endpoint(&self) -> String {
        self.resource.listed_name(self.subresource)
    }

    /// A registration's rule for every object of this endpoint.
    pub(super) fn rule(&self) -> Value {
        json!({"apiGroups": [self.resource.group], "resources": [self.endpoint()]})
    }

    /// The arguments that choose the object's namespace.
    pub(super) fn namespace_flag(&self) -> String {
        self.namespace
            .map_or_else(String::new, |name| format!(" -n {}", quote(name)))
    }

    /// The arguments that name the object to kubectl.
    pub(super) fn object_arguments(&self) -> String {
        let object = format!("{}/{}", self.resource.qualified_name(), self.name);
        format!("{}{}", quote(&object), self.namespace_flag())
    }
}
