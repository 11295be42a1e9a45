//! Does the API server send these writes to the webhook, and trust its certificate?

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use x509_parser::pem::Pem;

use super::{
    basics::{Basics, StoredEntries},
    case::Case,
    finding::{Check, Finding, Status},
    site::Site,
};
use crate::engine::{
    registration::{OWN_NAME, Ready, ReadyReason, RegisteredClient, passes_webhooks},
    routing::RELEASED_PREFIX,
};

const CERTIFICATE: Check = Check("certificate");
const WEBHOOK: Check = Check("webhook");

/// The serving certificate itself is proven by the leader's probe, which [`webhook`] reports.
pub(super) fn certificate(site: &Site, configuration: &StoredEntries) -> Finding {
    let webhooks = match configuration {
        Ok(webhooks) if !webhooks.is_empty() => webhooks,
        Err(error) if error.code() != Some(404) => {
            return CERTIFICATE.unread("the webhook configuration", error);
        }
        _ => return CERTIFICATE.skip("No webhook is configured yet."),
    };
    match webhooks.iter().map(trusted_until).min().flatten() {
        Some(end) => CERTIFICATE.pass(format!(
            "The API server trusts an authority that is valid until {}.",
            end.strftime("%F")
        )),
        None => CERTIFICATE.fail(
            "The caBundle holds no certificate that is valid now. The server renews its own when it starts; renew one that you brought first.",
            site.restart_server(),
        ),
    }
}

/// When the last of the currently valid authorities expires.
fn trusted_until(webhook: &MutatingWebhook) -> Option<jiff::Timestamp> {
    let bundle = webhook.client_config.ca_bundle.as_ref()?;
    let ends = Pem::iter_from_buffer(&bundle.0)
        .map_while(Result::ok)
        .filter_map(|pem| {
            let validity = pem.parse_x509().ok()?.validity().clone();
            validity.is_valid().then(|| validity.not_after.timestamp())
        });
    let end = jiff::Timestamp::from_second(ends.max()?);
    Some(end.unwrap_or(jiff::Timestamp::MAX))
}

pub(super) fn webhook(
    case: &Case<'_>,
    configuration: &StoredEntries,
    covering: Option<&RegisteredClient>,
    readiness: Option<Ready<'_>>,
) -> Finding {
    let endpoint = case.endpoint();
    let refusal = readiness.filter(Ready::blames_route);
    match (configuration, refusal) {
        (Err(error), _) if error.code() == Some(404) => unconfigured(case.site),
        _ if !passes_webhooks(&case.resource.group) => out_of_reach(&endpoint, covering),
        (_, Some(ready)) => unreachable(case.site, ready),
        (Err(error), _) => WEBHOOK.unread("the webhook configuration", error),
        _ if covering.is_none() => WEBHOOK.skip("Only a registered client's writes are routed."),
        (Ok(webhooks), _) if webhooks.iter().any(|entry| routes(entry, case)) => {
            WEBHOOK.pass(format!("Updates of {endpoint} are routed to the server."))
        }
        (Ok(_), _) => WEBHOOK.fail(
            format!("No entry routes {endpoint}. The leading replica writes them."),
            case.site.restart_server(),
        ),
    }
}

/// Whether the route works for the registrations that there are.
pub(super) fn any_webhook(site: &Site, basics: &Basics) -> Finding {
    let registrations = basics.registrations().iter();
    let mut reports = registrations.filter_map(|registration| basics.readiness(registration));
    match (
        &basics.configuration,
        reports.clone().find(Ready::blames_route),
    ) {
        (Err(error), _) if error.code() == Some(404) => unconfigured(site),
        (_, Some(ready)) => unreachable(site, ready),
        (Err(error), _) => WEBHOOK.unread("the webhook configuration", error),
        _ if reports.any(|ready| ready.holds) => WEBHOOK.pass("The API server reaches the server."),
        _ => WEBHOOK.skip("A running server tests the route once a registration is sound."),
    }
}

fn unconfigured(site: &Site) -> Finding {
    let message = format!("The MutatingWebhookConfiguration {OWN_NAME} does not exist.");
    site.cured_by_install(WEBHOOK.found(Status::Fail, message))
}

fn unreachable(site: &Site, ready: Ready<'_>) -> Finding {
    let look = if ready.reason == Some(ReadyReason::Contested) {
        format!("get mutatingwebhookconfiguration {OWN_NAME} --show-managed-fields -o yaml")
    } else {
        "describe service,endpointslice,networkpolicy".to_owned()
    };
    WEBHOOK.fail(
        format!("The server reports: {}", ready.message),
        site.kubectl(&look),
    )
}

/// No command helps. A client that only needs the takeover is served all the same.
fn out_of_reach(endpoint: &str, covering: Option<&RegisteredClient>) -> Finding {
    let fact =
        format!("The API server calls no webhook for {endpoint}, so a stale write keeps its 409.");
    if covering.is_some_and(|registration| registration.spec.ownership.is_some()) {
        WEBHOOK.found(Status::Warn, format!("{fact} Only the sweep acts on them."))
    } else {
        WEBHOOK.found(
            Status::Fail,
            format!("{fact} Only `ownership` works on them, through the sweep."),
        )
    }
}

/// The server spells out each group and resource, with no wildcards. An entry of an earlier release may
/// still protect released paths, and gets no stale write.
fn routes(webhook: &MutatingWebhook, case: &Case<'_>) -> bool {
    let lists = |list: &Option<Vec<String>>, wanted: &str| {
        list.iter().flatten().any(|listed| listed == wanted)
    };
    !webhook.name.starts_with(RELEASED_PREFIX)
        && webhook.rules.iter().flatten().any(|rule| {
            lists(&rule.api_groups, &case.resource.group)
                && lists(&rule.resources, &case.endpoint())
        })
}
