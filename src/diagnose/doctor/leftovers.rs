//! What is left of deconflict once no server runs.

use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use kube::{Api, Client, Resource, ResourceExt as _, api::ListParams};
use serde::de::DeserializeOwned;

use super::{
    finding::{Check, Finding, Status},
    site::Site,
};
use crate::{
    cluster::{discovery::Discovered, guard::Presence, sweep::hand_back},
    diagnose::shell::Shell,
    engine::parking::Extent,
};

const LEFTOVERS: Check = Check("leftovers");
/// On every cluster-scoped object of the chart but the definition, and on what `deconflict rbac` prints.
const PART_OF: &str = "app.kubernetes.io/part-of=deconflict";
const MOST_NAMED: usize = 5;

/// `None` if nothing is left that the user may see.
pub(super) async fn check(client: &Client, site: &Site, served: &[Discovered]) -> Option<Finding> {
    let is_installed = !matches!(Presence::read(client).await, Ok(Presence::Removed));
    let parked = objects(client, served, Extent::EveryClaim).await;
    let mut sentences = Vec::from_iter(sentence(
        "Every apply fails on the parked fields of",
        &parked,
    ));
    if is_installed {
        let fix = site.shell.deconflict("sweep --hand-back");
        return sentences.pop().map(|message| LEFTOVERS.fail(message, fix));
    }
    let mut marked = objects(client, served, Extent::EveryTrace).await;
    marked.retain(|object| !parked.contains(object));
    sentences.extend(sentence("An anchor or a mark is left on", &marked));
    let mut own = labelled::<MutatingWebhookConfiguration>(client).await;
    own.extend(labelled::<ClusterRoleBinding>(client).await);
    own.extend(labelled::<ClusterRole>(client).await);
    sentences.extend(sentence("The cluster still has", &own));
    let status = if parked.is_empty() {
        Status::Warn
    } else {
        Status::Fail
    };
    let fix = way_out(&site.shell);
    (!sentences.is_empty()).then(|| {
        let message = format!(
            "{} To remove all this for good, run: {fix}",
            sentences.join(" ")
        );
        let finding = LEFTOVERS.found(status, message);
        // The other fixes install deconflict again, so this one must not undo them.
        match parked.is_empty() {
            true => finding,
            false => finding.fixed_by(site.shell.deconflict("sweep --hand-back")),
        }
    })
}

/// The command that removes all of deconflict's from a cluster, after any kind of removal.
fn way_out(shell: &Shell) -> String {
    let kinds = "mutatingwebhookconfiguration,clusterrolebinding,clusterrole,flowschema,prioritylevelconfiguration";
    let delete = shell.kubectl(format_args!("delete {kinds} -l {PART_OF} --wait=false"));
    format!("{delete} && {}", shell.deconflict("sweep --hand-back"))
}

async fn objects(client: &Client, served: &[Discovered], extent: Extent<'_>) -> Vec<String> {
    let mut objects = Vec::new();
    let is_swept =
        |it: &&Discovered| it.preferred && it.supports("list") && it.resource.can_have_marks();
    for Discovered { resource, .. } in served.iter().filter(is_swept) {
        let found = hand_back::find(client, resource, None, extent).await;
        objects.extend(found.into_iter().flatten().map(|(namespace, name)| {
            let place = namespace.map_or_else(String::new, |namespace| format!(" in {namespace}"));
            format!("{}/{name}{place}", resource.qualified_name())
        }));
    }
    objects
}

async fn labelled<K>(client: &Client) -> Vec<String>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug,
{
    let own = ListParams::default().labels(PART_OF);
    let listed = Api::<K>::all(client.clone()).list_metadata(&own).await;
    let name = |object: kube::core::PartialObjectMeta<K>| {
        format!("{}/{}", K::kind(&()).to_lowercase(), object.name_any())
    };
    listed.into_iter().flatten().map(name).collect()
}

fn sentence(opening: &str, names: &[String]) -> Option<String> {
    let (named, rest) = names.split_at(names.len().min(MOST_NAMED));
    let more = (!rest.is_empty()).then(|| format!(" and {} more", rest.len()));
    (!named.is_empty()).then(|| {
        format!(
            "{opening} {}{}.",
            named.join(", "),
            more.unwrap_or_default()
        )
    })
}
