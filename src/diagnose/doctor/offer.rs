//! The command that registers a write.

use serde_json::json;

use super::{basics::Basics, case::Case};
use crate::{
    cluster::lookup::Stored,
    diagnose::{
        builder::{self, Endpoint, Neighbours, Scope, Target, Wish},
        shell::quote,
    },
    engine::registration::{KUBE_SYSTEM, RegisteredClientSpec},
};

/// Nothing is known yet about the client's writes, so it only audits. With `is_named` it covers only
/// this object, as it has to in kube-system and outside namespaces.
pub(super) fn audit(case: &Case<'_>, basics: &Basics, is_named: bool) -> Option<String> {
    let is_open = !is_named && case.namespace.is_some_and(|it| it != KUBE_SYSTEM);
    Some(register(case, basics, builder::auditing(None), is_open)?.1)
}

/// The registration's name, and the command that creates or extends it.
pub(super) fn register(
    case: &Case<'_>,
    basics: &Basics,
    policy: RegisteredClientSpec,
    is_open: bool,
) -> Option<(String, String)> {
    let target = Target {
        endpoint: Endpoint::listed(&case.resource.group, &case.endpoint()),
        scope: if is_open {
            Scope::Anywhere
        } else {
            Scope::of(case.namespace)
        },
        name: (!is_open).then(|| case.name.to_owned()),
    };
    let wish = Wish {
        user: case.user.name.clone(),
        policy,
        label: "",
        targets: [target].into(),
    };
    let none = Stored::default();
    // Unless the others are known, a new one could hide one of them.
    let stored = match &basics.stored {
        Ok(stored) => stored,
        Err(error) => (error.code() == Some(404)).then_some(&none)?,
    };
    let draft = builder::build(vec![wish], stored, &Neighbours::default()).pop()?;
    let (shell, name) = (&case.site.shell, draft.registration.name());
    let command = if draft.is_new {
        let manifest = json!(draft.registration).to_string();
        format!(
            "printf %s {} | {}",
            quote(&manifest),
            shell.kubectl("create -f -")
        )
    } else {
        let patch = json!([{"op": "replace", "path": "/spec", "value": draft.registration.spec}]);
        shell.patch_registration(name, &patch)
    };
    Some((name.to_owned(), command))
}

/// Whether `fix` creates a registration.
pub(super) fn creates(fix: &str) -> bool {
    fix.starts_with("printf ")
}
