//! Where deconflict is installed, and by what. A fix has to use the same tool, since Helm refuses
//! objects that it did not create.

use k8s_openapi::{
    api::{coordination::v1::Lease, rbac::v1::ClusterRoleBinding},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, CustomResourceExt as _, ResourceExt as _,
    api::{ListParams, ObjectMeta},
};

use super::{basics::read_entries, finding::Finding};
use crate::{
    cluster::transport::api::name_selector,
    diagnose::shell::{Shell, quote},
    engine::{
        helm::{RELEASE_NAME, RELEASE_NAMESPACE},
        registration::{KUBE_SYSTEM, OWN_NAME, RegisteredClient, SYSTEM_NAMESPACES},
    },
};

const VERSION_LABEL: &str = "app.kubernetes.io/version";
/// The chart sets this when it is part of another.
const SUBCHART_LABEL: &str = "deconflict.dev/subchart";

/// `release/build` says where a release's own chart and manifests are. Those in a checkout name no
/// published image, so they would break an installation that came from a release.
const CHART: Option<&str> = option_env!("DECONFLICT_RELEASE_CHART");
const MANIFESTS: Option<&str> = option_env!("DECONFLICT_RELEASE_MANIFESTS");

pub(crate) struct Site {
    pub(super) namespace: String,
    pub(super) service_account: String,
    pub(super) shell: Shell,
    installer: Installer,
    /// Of the installation, if there is one. A repair must not change it.
    version: Option<String>,
}

enum Installer {
    /// Also stands for a cluster that has no installation yet.
    Helm {
        release: String,
        /// The definition is there already, and belongs to no release.
        adopts_definition: bool,
    },
    /// `deploy/manifests`, or a release's `install.yaml`.
    Manifests,
    /// Something that rendered the chart with values of its own, such as a parent chart.
    Other,
}

impl Site {
    /// Looks up what the flags leave open. What cannot be read falls back on the chart's defaults,
    /// and the checks then say what they miss there.
    pub(crate) async fn find(
        client: &Client,
        namespace: Option<String>,
        service_account: Option<String>,
        shell: Shell,
    ) -> Self {
        // Switching deconflict off deletes its Deployment and its webhooks, but leaves this.
        let bindings = Api::<ClusterRoleBinding>::all(client.clone());
        let binding = bindings.get(OWN_NAME).await.ok();
        let mut subjects = binding.iter().flat_map(|it| it.subjects.iter().flatten());
        let account = subjects.find(|subject| subject.kind == "ServiceAccount");
        let namespace = match namespace.or_else(|| account?.namespace.clone()) {
            Some(name) => Some(name),
            None => namespace_of_server(client).await,
        };
        // Uninstalling leaves the definition, which only its former release may take up again.
        let definitions = Api::<CustomResourceDefinition>::all(client.clone());
        let definition = definitions.get_metadata(RegisteredClient::crd_name()).await;
        let definition = definition.ok().map(|found| found.metadata);
        let of_chart = (binding.as_ref().map(|binding| &binding.metadata))
            .or(definition.as_ref().filter(|it| is_of_chart(it)));
        let annotation = |key| of_chart?.annotations.as_ref()?.get(key).cloned();
        let namespace = (namespace.or_else(|| annotation(RELEASE_NAMESPACE)))
            .unwrap_or_else(|| OWN_NAME.to_owned());
        let label = |key| of_chart?.labels.as_ref()?.get(key).cloned();
        let installer = match (annotation(RELEASE_NAME), of_chart) {
            // To upgrade the parent's release with this chart alone would delete all else in it.
            _ if label(SUBCHART_LABEL).is_some() => Installer::Other,
            (None, Some(_)) if namespace == OWN_NAME => Installer::Manifests,
            (None, Some(_)) => Installer::Other,
            (release, _) => Installer::Helm {
                release: release.unwrap_or_else(|| OWN_NAME.to_owned()),
                adopts_definition: of_chart.is_none() && definition.is_some(),
            },
        };
        Self {
            namespace,
            service_account: (service_account.or_else(|| Some(account?.name.clone())))
                .unwrap_or_else(|| OWN_NAME.to_owned()),
            shell,
            installer,
            version: label(VERSION_LABEL),
        }
    }

    /// The namespace and the name of the server's service account.
    pub(crate) fn account(&self) -> (&str, &str) {
        (&self.namespace, &self.service_account)
    }

    pub(super) fn never_touches(&self, namespace: &str) -> bool {
        namespace == self.namespace
            || (SYSTEM_NAMESPACES.contains(&namespace) && namespace != KUBE_SYSTEM)
    }

    /// Gives `finding` the command that installs whatever is missing.
    pub(super) fn cured_by_install(&self, mut finding: Finding) -> Finding {
        finding.fix = self.install();
        if finding.fix.is_none() {
            finding.message += " Apply the chart again, in the way that you installed it.";
        }
        finding
    }

    /// Only the user knows where the image is, so the shell refuses this until they have said so.
    pub(super) fn change_image(&self) -> String {
        match (&self.installer, self.install()) {
            (Installer::Helm { .. }, Some(install)) => format!(
                r#"{install} --set image.repository="${{REPOSITORY:?set it to the image without its tag}}""#
            ),
            _ => self.on_deployment_with(
                "set image",
                r#" deconflict="${IMAGE:?set it to the image with its tag}""#,
            ),
        }
    }

    pub(super) fn restart_server(&self) -> String {
        self.on_deployment_with("rollout restart", "")
    }

    pub(super) fn on_deployment_with(&self, verb: &str, arguments: &str) -> String {
        self.kubectl(format_args!("{verb} deployment/{OWN_NAME}{arguments}"))
    }

    /// In deconflict's own namespace.
    pub(super) fn kubectl(&self, arguments: impl std::fmt::Display) -> String {
        let namespace = quote(&self.namespace);
        (self.shell).kubectl(format_args!("{arguments} -n {namespace}"))
    }

    /// What tells another `deconflict` command where the installation is.
    pub(super) fn namespace_flag(&self) -> String {
        flag_unless_default("--deconflict-namespace", &self.namespace)
    }

    pub(super) fn service_account_flag(&self) -> String {
        flag_unless_default("--service-account", &self.service_account)
    }

    /// `address` names this program's version. A label's value needs no quoting.
    fn at_its_version(&self, address: &str) -> String {
        match address
            .rsplit_once(crate::VERSION)
            .zip(self.version.as_ref())
        {
            Some(((before, after), version)) => format!("{before}{version}{after}"),
            None => address.to_owned(),
        }
    }

    fn install(&self) -> Option<String> {
        match &self.installer {
            Installer::Helm {
                release,
                adopts_definition,
            } => Some(self.shell.helm(format_args!(
                "upgrade --install {} {} -n {} --create-namespace --reset-then-reuse-values{}",
                quote(release),
                CHART.map_or("deploy/chart".to_owned(), |chart| {
                    self.at_its_version(chart)
                }),
                quote(&self.namespace),
                if *adopts_definition {
                    " --take-ownership --force-conflicts"
                } else {
                    ""
                },
            ))),
            Installer::Manifests => Some(match MANIFESTS {
                Some(address) => self.shell.kubectl(format_args!(
                    "apply -f {}",
                    quote(&self.at_its_version(address))
                )),
                None => self.shell.kubectl("apply -k deploy/manifests"),
            }),
            Installer::Other => None,
        }
    }
}

fn flag_unless_default(flag: &str, value: &str) -> String {
    match value {
        OWN_NAME => String::new(),
        value => format!(" {flag}={}", quote(value)),
    }
}

/// A server that runs outside the cluster has no Service, but it still holds a Lease.
async fn namespace_of_server(client: &Client) -> Option<String> {
    let mut webhooks = read_entries(client).await.into_iter().flatten();
    if let Some(service) = webhooks.find_map(|webhook| webhook.client_config.service) {
        return Some(service.namespace);
    }
    let named = ListParams::default().fields(&name_selector(OWN_NAME));
    let leases = Api::<Lease>::all(client.clone()).list(&named).await.ok()?;
    let renewal = |lease: &Lease| Some(lease.spec.as_ref()?.renew_time.as_ref()?.0);
    leases.into_iter().max_by_key(renewal)?.namespace()
}

/// `deconflict crd` prints no labels.
fn is_of_chart(definition: &ObjectMeta) -> bool {
    let mut labels = definition.labels.iter();
    labels.any(|labels| labels.contains_key("app.kubernetes.io/instance"))
}
