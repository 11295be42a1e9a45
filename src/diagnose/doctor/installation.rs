//! Is deconflict installed, and does a server run?

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::{Api, Client, CustomResourceExt as _};

use super::{
    finding::{Check, Finding, Status},
    pods::StoredDeployment,
    site::Site,
};
use crate::{
    cluster::{lookup::Stored, transport::api},
    engine::registration::{OWN_NAME, RegisteredClient},
};

const DEFINITION: Check = Check("definition");
const SERVER: Check = Check("server");

/// Longer than the leader takes to renew its Lease, and than another replica takes to claim one
/// that was released.
const RENEWAL: Duration = Duration::from_secs(5);

pub(super) fn definition(site: &Site, stored: &Result<Stored, api::Error>) -> Finding {
    match stored {
        Ok(_) => DEFINITION.pass("The cluster serves RegisteredClients."),
        Err(error) if error.code() == Some(404) => {
            let message = "The CustomResourceDefinition is not installed.";
            let mut finding = site.cured_by_install(DEFINITION.found(Status::Fail, message));
            // A later fix may create a registration, which fails until the definition is served.
            let name = RegisteredClient::crd_name();
            let wait =
                (site.shell).kubectl(format_args!("wait --for=condition=Established crd/{name}"));
            finding.fix = finding.fix.map(|install| format!("{install} && {wait}"));
            finding
        }
        Err(error) => DEFINITION.unread("the registrations", error),
    }
}

pub(super) fn server(
    site: &Site,
    leader: &Result<Option<String>, api::Error>,
    deployment: &StoredDeployment,
    pods: &[Finding],
) -> Finding {
    let namespace = &site.namespace;
    let message = match leader {
        Ok(Some(name)) => {
            return SERVER.pass(format!(
                "The replica {name} leads, in the namespace {namespace}."
            ));
        }
        Ok(None) => {
            format!("No replica renews the Lease {namespace}/{OWN_NAME}, so none is running.")
        }
        Err(error) if error.code() == Some(404) && deployment.is_ok() => {
            format!("No server has run in the namespace {namespace}.")
        }
        Err(error) if error.code() == Some(404) => format!(
            "No server has run in the namespace {namespace}. If it runs in another, give --deconflict-namespace."
        ),
        Err(error) => return SERVER.unread("the server's Lease", error),
    };
    let finding = SERVER.found(Status::Fail, message);
    match deployment {
        Err(error) if error.code() == Some(404) => site.cured_by_install(finding),
        // A restart would only make more pods with the same trouble.
        _ if pods.iter().any(|found| found.status == Status::Fail) => finding,
        _ => finding.fixed_by(site.restart_server()),
    }
}

pub(super) async fn leader(client: &Client, namespace: &str) -> Result<Option<String>, api::Error> {
    let leases = Api::<Lease>::namespaced(client.clone(), namespace);
    let read = async || Ok::<_, api::Error>(leases.get(OWN_NAME).await?.spec.unwrap_or_default());
    let holder = |lease: &LeaseSpec| {
        lease
            .holder_identity
            .clone()
            .filter(|name| !name.is_empty())
    };
    let first = read().await?;
    let age = (first.renew_time.as_ref()).map(|time| Timestamp::now().duration_since(time.0));
    if holder(&first).is_some()
        && age
            .map(SignedDuration::unsigned_abs)
            .is_some_and(|age| age < RENEWAL)
    {
        return Ok(holder(&first));
    }
    // This machine's clock may be wrong, so a renewal is waited for.
    tokio::time::sleep(RENEWAL).await;
    let second = read().await?;
    Ok(holder(&second).filter(|_| second.renew_time != first.renew_time))
}
