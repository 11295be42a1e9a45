//! Is the installation sound, and why does this client still get a 409 here? Two checklists that
//! change nothing.
//!
//! No check stops the ones after it, so that one run shows every step that fails. The commands
//! that fix them work in the order of the list.

mod accounts;
mod blockers;
mod dispute;
mod installation;
mod leftovers;
mod mutators;
mod offer;
mod paths;
mod permissions;
mod pods;
mod registration;
mod route;
mod shell;
mod site;
mod survey;

use kube::Client;
use serde::Serialize;
use serde_json::{Value, json};

use self::paths::Schemas;
pub(crate) use self::{
    shell::{Shell, quote},
    site::Site,
    survey::{outage, survey},
};
use crate::{
    cluster::{
        discovery::Discovered,
        lookup::{self, Stored},
        transport::api,
    },
    engine::{
        decision::Environment,
        object::Object as _,
        registration::{Ready, RegisteredClient, User},
        schema::ResourceType,
    },
};

/// A client, the object that it writes, and the installation that should help it.
pub(crate) struct Case<'a> {
    pub resource: &'a ResourceType,
    pub subresource: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub user: User,
    pub field_manager: Option<&'a str>,
    /// What Helm last tried to apply, if the object is part of a release.
    pub manifest: Option<&'a Value>,
    pub site: &'a Site,
}

#[derive(Debug, Serialize)]
pub(crate) struct Finding {
    pub check: &'static str,
    pub status: Status,
    /// Holds users' text: escape it before display.
    pub message: String,
    /// A command for a POSIX shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The check could not be made, so the run is no all clear.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Status {
    Pass,
    /// It does not apply, or needs an earlier check to pass.
    Skip,
    /// It could not be checked, or may be a cause.
    Warn,
    Fail,
}

/// One step of the list, by its name.
#[derive(Clone, Copy)]
struct Check(&'static str);

/// What the checks of the installation learnt, for those that follow.
struct Basics {
    stored: Result<Stored, api::Error>,
    configuration: route::StoredEntries,
    /// False only if it is certain that none runs.
    has_server: bool,
}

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
    let (basics, mut findings) = Basics::check(client, case.site).await;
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

impl Basics {
    async fn check(client: &Client, site: &Site) -> (Self, Vec<Finding>) {
        let leader = installation::leader(client, &site.namespace).await;
        let stored = lookup::stored(client).await;
        let configuration = route::read(client).await;
        let deployment = pods::deployment(client, site).await;
        let pods = pods::check(client, site, &deployment, matches!(leader, Ok(Some(_)))).await;
        let server = installation::server(site, &leader, &deployment, &pods);
        let has_server = server.status != Status::Fail;

        let mut findings = vec![installation::definition(site, &stored), server];
        findings.extend(accounts::of_server(client, site, &deployment).await);
        findings.extend(pods);
        findings.push(route::certificate(site, &configuration));
        let basics = Self {
            stored,
            configuration,
            has_server,
        };
        (basics, findings)
    }

    fn registrations(&self) -> &[RegisteredClient] {
        self.stored.as_ref().map_or(&[], |stored| &stored.usable)
    }

    /// The statuses of a server that is gone speak of the past.
    fn readiness<'c>(&self, registration: &'c RegisteredClient) -> Option<Ready<'c>> {
        registration.readiness().filter(|_| self.has_server)
    }
}

impl Case<'_> {
    /// The resource as a registration lists it, as in `deployments/status`.
    fn endpoint(&self) -> String {
        match self.subresource {
            "" => self.resource.plural.clone(),
            subresource => format!("{}/{subresource}", self.resource.plural),
        }
    }

    /// A registration's rule for every object of this endpoint.
    fn rule(&self) -> Value {
        json!({"apiGroups": [self.resource.group], "resources": [self.endpoint()]})
    }

    /// The arguments that choose the object's namespace.
    fn namespace_flag(&self) -> String {
        self.namespace
            .map_or_else(String::new, |name| format!(" -n {}", quote(name)))
    }

    /// The arguments that name the object to kubectl.
    fn object_arguments(&self) -> String {
        let object = format!("{}/{}", self.resource.qualified_name(), self.name);
        format!("{}{}", quote(&object), self.namespace_flag())
    }
}

impl Check {
    fn found(self, status: Status, message: impl Into<String>) -> Finding {
        Finding {
            check: self.0,
            status,
            message: message.into(),
            fix: None,
            incomplete: false,
        }
    }

    fn pass(self, message: impl Into<String>) -> Finding {
        self.found(Status::Pass, message)
    }

    fn skip(self, message: impl Into<String>) -> Finding {
        self.found(Status::Skip, message)
    }

    fn fail(self, message: impl Into<String>, fix: String) -> Finding {
        self.found(Status::Fail, message).fixed_by(fix)
    }

    fn unread(self, what: &str, error: &dyn std::error::Error) -> Finding {
        self.found(Status::Warn, format!("Cannot read {what}: {error}"))
            .incomplete()
    }
}

impl Finding {
    pub(crate) fn leaves_apply_in_doubt(&self) -> bool {
        self.check == blockers::OWNERS.0 && self.status == Status::Warn
    }

    fn incomplete(self) -> Self {
        Self {
            incomplete: true,
            ..self
        }
    }

    fn fixed_by(self, command: String) -> Self {
        Self {
            fix: Some(command),
            ..self
        }
    }
}
