//! Do the service accounts exist? Kubernetes accepts a subject that names none, so a slip in the
//! name shows nowhere else.

use std::collections::BTreeMap;

use futures::{StreamExt as _, stream};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};

use super::{
    finding::{Check, Finding, Status},
    pods::StoredDeployment,
    site::Site,
};
use crate::{
    cluster::transport::api, diagnose::builder::naming::service_account, diagnose::shell::quote,
    engine::registration::RegisteredClient,
};

const ACCOUNTS: Check = Check("accounts");
const AT_ONCE: usize = 16;

/// Nothing unless the account that the Deployment's pods need is missing, or cannot be read.
pub(super) async fn of_server(
    client: &Client,
    site: &Site,
    deployment: &StoredDeployment,
) -> Option<Finding> {
    let pod = deployment
        .as_ref()
        .ok()?
        .spec
        .as_ref()?
        .template
        .spec
        .as_ref()?;
    let (namespace, name) = (&site.namespace, pod.service_account_name.as_ref()?);
    match exists(client, namespace, name).await {
        Ok(true) => None,
        Ok(false) => Some(site.cured_by_install(ACCOUNTS.found(
            Status::Fail,
            format!("The server's service account {namespace}/{name} does not exist."),
        ))),
        Err(error) => Some(ACCOUNTS.unread("the server's service account", &error)),
    }
}

pub(super) async fn of_writer(client: &Client, site: &Site, user: &str) -> Vec<Finding> {
    check(client, site, [(user.to_owned(), "--as".to_owned())].into()).await
}

pub(super) async fn of_subjects(
    client: &Client,
    site: &Site,
    registrations: &[RegisteredClient],
) -> Vec<Finding> {
    let mut users = BTreeMap::new();
    for registration in registrations {
        let subjects = registration.spec.subjects.iter();
        for user in subjects.filter_map(|subject| subject.user_name()) {
            let named_by = format!("the registration {}", registration.name());
            users.entry(user.into_owned()).or_insert(named_by);
        }
    }
    check(client, site, users).await
}

/// `users` tells what names each. A client may be registered before it is deployed, and an
/// impersonated account need not exist, so a missing one is only a warning.
async fn check(client: &Client, site: &Site, users: BTreeMap<String, String>) -> Vec<Finding> {
    let accounts =
        (users.iter()).filter_map(|(user, named_by)| Some((service_account(user)?, named_by)));
    let answers: Vec<_> = stream::iter(accounts)
        .map(async |((namespace, name), named_by)| {
            let answer = exists(client, namespace, name).await;
            (namespace, name, named_by, answer)
        })
        .buffered(AT_ONCE)
        .collect()
        .await;
    let mut findings = Vec::new();
    for (namespace, name, named_by, answer) in &answers {
        let account = format!("the service account {namespace}/{name}");
        match answer {
            Ok(true) => {}
            Ok(false) => {
                let message = format!(
                    "There is no service account {namespace}/{name}, which {named_by} names."
                );
                let list = format_args!("get serviceaccounts --namespace={}", quote(namespace));
                let fix = site.shell.kubectl(list);
                findings.push(ACCOUNTS.found(Status::Warn, message).fixed_by(fix));
            }
            Err(error) => findings.push(ACCOUNTS.unread(&account, error)),
        }
    }
    if findings.is_empty() && !answers.is_empty() {
        findings.push(ACCOUNTS.pass("Each service account that is named exists."));
    }
    findings
}

async fn exists(client: &Client, namespace: &str, name: &str) -> Result<bool, api::Error> {
    // Both become segments of a URL, and no account has any other name.
    let is_name = |text: &str| {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        text.bytes().next().is_some_and(is_plain)
            && text
                .bytes()
                .all(|byte| is_plain(byte) || b"-.".contains(&byte))
    };
    if !is_name(namespace) || !is_name(name) {
        return Ok(false);
    }
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), namespace);
    Ok(accounts.get_metadata_opt(name).await?.is_some())
}
