//! May the server do what the registration needs?

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::{Api, Client};

use super::{
    case::Case,
    finding::{Check, Finding, Status},
    site::Site,
};
use crate::{
    cluster::{
        cache::readers::is_allowed,
        permissions::{Permission, required},
        transport::api,
    },
    diagnose::inspect::user_with_implied_groups,
    diagnose::shell::registration,
    engine::registration::{Ready, ReadyReason, RegisteredClient},
};

const PERMISSIONS: Check = Check("permissions");

/// A running server knows best, whatever user it runs as. Otherwise its service account is tested.
pub(super) async fn check(
    client: &Client,
    case: &Case<'_>,
    covering: Option<&RegisteredClient>,
    readiness: Option<Ready<'_>>,
) -> Finding {
    let Some(covering) = covering else {
        return PERMISSIONS.skip("They depend on the registration.");
    };
    let granted = PERMISSIONS.pass("The server may do what the registration needs.");
    // The leader tests the permissions before it reports on the route.
    if readiness.is_some_and(|ready| ready.holds || ready.blames_route()) {
        return granted;
    }
    if let Some(finding) = reported(case.site, covering, readiness) {
        return finding;
    }
    match missing(client, case, covering).await {
        Ok(missing) if missing.is_empty() => granted,
        Ok(missing) => PERMISSIONS.fail(
            format!("The server may not {}.", missing.join(", ")),
            grant(case.site, covering.name()),
        ),
        Err(error) => PERMISSIONS
            .found(Status::Warn, format!("Cannot test them: {error}"))
            .incomplete(),
    }
}

/// Nothing unless the server says that it lacks a right.
pub(super) fn reported(
    site: &Site,
    registration: &RegisteredClient,
    readiness: Option<Ready<'_>>,
) -> Option<Finding> {
    let ready = readiness?;
    let message = format!(
        "The server reports for {}: {}",
        registration.name(),
        ready.message
    );
    let finding = PERMISSIONS.found(Status::Fail, message);
    match ready.reason? {
        ReadyReason::MissingPermission => Some(finding.fixed_by(grant(site, registration.name()))),
        ReadyReason::RoleOutdated => Some(site.cured_by_install(finding)),
        _ => None,
    }
}

async fn missing(
    client: &Client,
    case: &Case<'_>,
    covering: &RegisteredClient,
) -> Result<Vec<String>, api::Error> {
    let account = format!(
        "system:serviceaccount:{}:{}",
        case.site.namespace, case.site.service_account
    );
    let server = user_with_implied_groups(&account, &[]);
    let reviews = Api::<SubjectAccessReview>::all(client.clone());
    // The sweep watches across namespaces; history is read in one.
    let namespace = case.namespace.filter(|_| covering.spec.ownership.is_none());
    let mut missing = Vec::new();
    for permission in required(&covering.spec, case.resource) {
        let permission = Permission {
            namespace: namespace.map(str::to_owned),
            ..permission
        };
        if !is_allowed(&reviews, &server, permission.attributes()).await? {
            missing.push(permission.to_string());
        }
    }
    Ok(missing)
}

pub(super) fn grant(site: &Site, name: &str) -> String {
    let stored = registration(name);
    format!(
        "{} | deconflict rbac -f -{}{} | {}",
        site.shell.kubectl(format_args!("get {stored} -o yaml")),
        site.namespace_flag(),
        site.service_account_flag(),
        site.shell.kubectl("apply -f -")
    )
}
