//! The checks of every registration, when no object is named.

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt as _, api::ListParams};

use super::{
    accounts,
    basics::{Basics, read_entries},
    finding::{Finding, Status},
    installation, leftovers, mutators,
    paths::Schemas,
    permissions, pods,
    registration::{self, NAMESPACE, REGISTRATION},
    route,
    site::Site,
};
use crate::{
    cluster::{discovery::Discovered, lookup, transport::api},
    engine::{
        object::Labels,
        registration::{ENABLED_LABEL, KUBE_SYSTEM, Mode, RegisteredClient, hidden},
    },
};

/// The namespaces that opted in and can be touched, with their labels.
type OptedIn = Vec<(String, Labels)>;

/// Checks the installation and every registration.
pub(crate) async fn survey(client: &Client, site: &Site, served: &[Discovered]) -> Vec<Finding> {
    let (basics, mut findings) = check_installation(client, site).await;
    let registrations = basics.registrations();
    findings.push(route::any_webhook(site, &basics));
    let opted_in = opted_in(client, site).await;
    findings.push(match opted_in.as_deref() {
        Ok([]) => NAMESPACE.found(
            Status::Warn,
            format!("None has opted in with the label {ENABLED_LABEL}=true."),
        ),
        Ok([(name, _)]) => NAMESPACE.pass(format!("{name} has opted in.")),
        Ok(several) => NAMESPACE.pass(format!("{} have opted in.", several.len())),
        Err(error) => NAMESPACE.unread("the namespaces", error),
    });

    match &basics.stored {
        Err(error) if error.code() != Some(404) => {
            findings.push(REGISTRATION.unread("the registrations", error));
        }
        Ok(stored) if !stored.usable.is_empty() || !stored.unusable.is_empty() => {}
        _ => findings
            .push(REGISTRATION.skip("There is none. `deconflict suggest` finds who needs one.")),
    }
    findings.extend(registration::unusable(site, &basics));
    let updatable = served
        .iter()
        .filter(|it| it.preferred && it.supports("update"));
    let resources: Vec<_> = updatable.map(|found| &found.resource).collect();
    let hidden = hidden(&Vec::from_iter(registrations), &resources, &site.namespace);
    let mut schemas = Schemas::new(client, served);
    for registration in registrations {
        let (name, spec) = (registration.name(), &registration.spec);
        let mut own = Vec::from_iter(registration::unready(site, registration, &basics));
        own.extend(hidden.get(name).map(|overlap| {
            REGISTRATION.found(Status::Warn, format!("{name} is hidden: {overlap}."))
        }));
        let is_namespaced = (resources.iter())
            .any(|resource| resource.namespaced && spec.endpoints(resource).next().is_some());
        if let Some(opted_in) = opted_in.as_ref().ok().filter(|_| is_namespaced) {
            own.extend(out_of_reach(site, registration, opted_in));
        }
        own.extend(schemas.check(site, registration).await);
        own.extend(permissions::reported(
            site,
            registration,
            basics.readiness(registration),
        ));
        own.extend(mutators::reported(registration));
        if own.is_empty() {
            own.push(summary(registration, &basics));
        }
        findings.append(&mut own);
    }
    findings.extend(accounts::of_subjects(client, site, registrations).await);
    if !basics.has_server {
        findings.extend(leftovers::check(client, site, served).await);
    }
    findings
}

pub(super) async fn check_installation(client: &Client, site: &Site) -> (Basics, Vec<Finding>) {
    let leader = installation::leader(client, &site.namespace).await;
    let stored = lookup::stored(client).await;
    let configuration = read_entries(client).await;
    let deployment = pods::deployment(client, site).await;
    let pods = pods::check(client, site, &deployment, matches!(leader, Ok(Some(_)))).await;
    let server = installation::server(site, &leader, &deployment, &pods);
    let has_server = server.status != Status::Fail;

    let mut findings = vec![installation::definition(site, &stored), server];
    findings.extend(accounts::of_server(client, site, &deployment).await);
    findings.extend(pods);
    findings.push(route::certificate(site, &configuration));
    let basics = Basics {
        stored,
        configuration,
        has_server,
    };
    (basics, findings)
}

/// Why no write can reach a server, if that is sure. A status cannot say so, since a server writes it.
pub(crate) async fn outage(
    client: &Client,
    site: &Site,
    needs_route: bool,
) -> Option<&'static str> {
    let is_missing = |error: &api::Error| error.code() == Some(404);
    let (leader, entries) = tokio::join!(
        installation::leader(client, &site.namespace),
        read_entries(client)
    );
    if leader.as_ref().map_or_else(is_missing, Option::is_none) {
        Some("no server is running")
    } else if entries
        .as_ref()
        .map_or_else(is_missing, |all| all.is_empty() && needs_route)
    {
        Some("no write is routed to the server")
    } else {
        None
    }
}

fn summary(registration: &RegisteredClient, basics: &Basics) -> Finding {
    let name = registration.name();
    match (basics.readiness(registration), registration.spec.mode) {
        (Some(ready), Mode::Enforce) if ready.holds => {
            REGISTRATION.pass(format!("{name} is Ready."))
        }
        (Some(ready), mode) if ready.holds => REGISTRATION.pass(format!(
            "{name} is Ready, in {mode:?} mode, which changes nothing."
        )),
        (Some(_), _) => REGISTRATION.skip(format!("{name} waits for the webhook.")),
        (None, _) if basics.has_server => REGISTRATION
            .found(
                Status::Warn,
                format!("The server has not reported on {name} since it last changed."),
            )
            .incomplete(),
        (None, _) => REGISTRATION.skip(format!("{name} waits for a server.")),
    }
}

fn out_of_reach(
    site: &Site,
    registration: &RegisteredClient,
    opted_in: &OptedIn,
) -> Option<Finding> {
    let (name, spec) = (registration.name(), &registration.spec);
    if spec.covers_kube_system() && opted_in.iter().all(|(name, _)| name != KUBE_SYSTEM) {
        let message = format!("{name} has kubeSystem, but {KUBE_SYSTEM} has not opted in.");
        let fix = registration::opt_in(site, KUBE_SYSTEM);
        return Some(REGISTRATION.found(Status::Warn, message).fixed_by(fix));
    }
    let is_selected = |(name, labels): &(String, Labels)| {
        (name != KUBE_SYSTEM || spec.covers_kube_system())
            && spec.namespace_selector.matches(labels)
    };
    (!opted_in.is_empty() && !opted_in.iter().any(is_selected)).then(|| {
        let message = format!("{name} selects none of the namespaces that opted in.");
        REGISTRATION.found(Status::Warn, message)
    })
}

async fn opted_in(client: &Client, site: &Site) -> Result<OptedIn, api::Error> {
    let labelled = ListParams::default().labels(&format!("{ENABLED_LABEL}=true"));
    let namespaces = Api::<Namespace>::all(client.clone());
    let listed = namespaces.list_metadata(&labelled).await?.into_iter();
    Ok(listed
        .map(|namespace| (namespace.name_any(), namespace.labels().clone()))
        .filter(|(name, _)| !site.never_touches(name))
        .collect())
}
