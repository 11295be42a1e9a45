//! The checks of one client and one object.

use kube::Client;

use super::{
    accounts, blockers, case::Case, finding::Finding, mutators, offer, paths::Schemas, permissions,
    registration, route, survey::check_installation,
};
use crate::{
    cluster::{discovery::Discovered, transport::api},
    engine::{decision::Environment, object::Object as _},
};

/// Fails only if the object is missing, or cannot be read for another cause than permissions.
pub(crate) async fn examine(
    client: &Client,
    case: &Case<'_>,
    served: &[Discovered],
) -> Result<Vec<Finding>, api::Error> {
    let object = match api::read_metadata(client, case.resource, case.namespace, case.name).await {
        Err(error) if error.code() != Some(403) => return Err(error),
        read => read,
    };
    let (basics, mut findings) = check_installation(client, case.site).await;
    let (namespace, labels) = registration::namespace(client, case).await;
    let object_labels = object.as_ref().ok().map(|object| object.labels());
    let environment = Environment {
        resource: case.resource,
        namespace_labels: &labels.clone().unwrap_or_default(),
        own_namespace: &case.site.namespace,
    };
    let (mut registration, covering) =
        registration::check(case, &basics, object.as_ref().ok(), labels.clone());
    let readiness = covering.and_then(|covering| basics.readiness(covering));
    let owners = blockers::check(case, &basics, &object, covering, environment);
    // The registration that ends the conflict also covers the write, so one is enough.
    if let Some(fix) = owners
        .fix
        .as_ref()
        .filter(|fix| covering.is_none() && offer::creates(fix))
    {
        let offers = registration.iter_mut().filter_map(|it| it.fix.as_mut());
        offers
            .filter(|own| offer::creates(own))
            .for_each(|own| own.clone_from(fix));
    }

    findings.push(route::webhook(
        case,
        &basics.configuration,
        covering,
        readiness,
    ));
    findings.push(namespace);
    findings.extend(accounts::of_writer(client, case.site, &case.user.name).await);
    findings.extend(registration);
    if let Some(covering) = covering {
        findings.extend(
            Schemas::new(client, served)
                .check(case.site, covering)
                .await,
        );
    }
    findings.push(permissions::check(client, case, covering, readiness).await);
    findings.push(owners);
    findings.extend(mutators::check(client, case, labels.as_ref(), object_labels, covering).await);
    Ok(findings)
}
