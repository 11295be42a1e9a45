//! Why do the Deployment's pods not run?

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ContainerStatus, Pod},
};
use kube::{Api, Client, ResourceExt as _, api::ListParams};

use super::{
    finding::{Check, Finding, Status},
    site::Site,
};
use crate::{cluster::transport::api, diagnose::shell::quote, engine::registration::OWN_NAME};

const PODS: Check = Check("pods");
const PULL_FAILURES: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "RegistryUnavailable",
];

pub(super) type StoredDeployment = Result<Deployment, api::Error>;

/// Why a pod is not ready, in words that follow its name.
struct Trouble {
    cause: String,
    fix: String,
}

pub(super) async fn deployment(client: &Client, site: &Site) -> StoredDeployment {
    let deployments = Api::<Deployment>::namespaced(client.clone(), &site.namespace);
    Ok(deployments.get(OWN_NAME).await?)
}

/// One finding for each different trouble. They are warnings while some replica serves.
pub(super) async fn check(
    client: &Client,
    site: &Site,
    deployment: &StoredDeployment,
    has_leader: bool,
) -> Vec<Finding> {
    let deployment = match deployment {
        Ok(deployment) => deployment,
        Err(error) if error.code() == Some(404) => {
            let message = format!("There is no Deployment {}/{OWN_NAME}.", site.namespace);
            return vec![PODS.skip(message)];
        }
        Err(error) => return vec![PODS.unread("the Deployment", error)],
    };
    let pods = match living_pods(client, site, deployment).await {
        Ok(pods) => pods,
        Err(error) => return vec![PODS.unread("the pods", &error)],
    };
    let (ready, unready): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| is_ready(pod));
    let is_served = !ready.is_empty() || (pods.is_empty() && has_leader);
    let status = if is_served {
        Status::Warn
    } else {
        Status::Fail
    };
    let mut findings = Vec::from_iter(
        lack_of_pods(site, deployment, pods.is_empty())
            .map(|Trouble { cause, fix }| (format!("The Deployment {cause}"), fix)),
    );
    let mut said = Vec::new();
    for pod in unready {
        let Trouble { cause, fix } = trouble(site, pod);
        if !said.contains(&cause) {
            findings.push((format!("{} {cause}", pod.name_any()), fix));
            said.push(cause);
        }
    }
    if findings.is_empty() {
        return vec![PODS.pass(format!("{0} of {0} are ready.", ready.len()))];
    }
    let found = |(message, fix)| PODS.found(status, message).fixed_by(fix);
    findings.into_iter().map(found).collect()
}

/// An evicted pod stays listed long after another has replaced it.
async fn living_pods(
    client: &Client,
    site: &Site,
    deployment: &Deployment,
) -> Result<Vec<Pod>, api::Error> {
    let selector = deployment.spec.as_ref().map(|spec| &spec.selector);
    let labels = selector
        .into_iter()
        .flat_map(|it| &it.match_labels)
        .flatten();
    let labels: Vec<_> = labels
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let living = ListParams::default()
        .labels(&labels.join(","))
        .fields("status.phase!=Failed,status.phase!=Succeeded");
    let pods = Api::<Pod>::namespaced(client.clone(), &site.namespace);
    let mut pods = pods.list(&living).await?.items;
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    Ok(pods)
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|it| &it.conditions).flatten();
    conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

fn lack_of_pods(site: &Site, deployment: &Deployment, has_none: bool) -> Option<Trouble> {
    if deployment.spec.as_ref().and_then(|spec| spec.replicas) == Some(0) {
        return Some(Trouble {
            cause: "is scaled to 0.".to_owned(),
            fix: site.on_deployment_with("scale", " --replicas=2"),
        });
    }
    let status = deployment.status.iter();
    let mut conditions = status.flat_map(|it| &it.conditions).flatten();
    let refusal = conditions.find(|it| it.type_ == "ReplicaFailure" && it.status == "True");
    let cause = match refusal {
        Some(refusal) => format!("cannot create a pod{}", because(refusal.message.as_deref())),
        None if has_none => "has no pods.".to_owned(),
        None => return None,
    };
    let fix = site.kubectl("describe deployment,replicaset");
    Some(Trouble { cause, fix })
}

fn trouble(site: &Site, pod: &Pod) -> Trouble {
    let status = pod.status.clone().unwrap_or_default();
    let name = quote(&format!("pod/{}", pod.name_any())).into_owned();
    let mut conditions = status.conditions.iter().flatten();
    let unscheduled = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False");
    let containers = [&status.init_container_statuses, &status.container_statuses];
    let mut unready = containers.into_iter().flatten().flatten();
    let cause = match unscheduled {
        Some(condition) => format!("fits on no node{}", because(condition.message.as_deref())),
        None => match unready.find_map(|it| container_trouble(site, &name, it)) {
            Some(trouble) => return trouble,
            None => "has not started. If that lasts, its events say why, such as a Secret that it cannot mount.".to_owned(),
        },
    };
    let fix = site.kubectl(format_args!("describe {name}"));
    Trouble { cause, fix }
}

/// `None` for a container that is fine, or only waits for its turn.
fn container_trouble(site: &Site, pod: &str, container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref().filter(|_| !container.ready)?;
    let logs = |flags| {
        site.kubectl(format_args!(
            "logs {pod} -c {}{flags}",
            quote(&container.name)
        ))
    };
    let waiting = state.waiting.clone().unwrap_or_default();
    let reason = waiting.reason.as_deref().unwrap_or_default();
    let previous = container
        .last_state
        .as_ref()
        .filter(|_| reason == "CrashLoopBackOff");
    let end = (state.terminated.as_ref().filter(|end| end.exit_code != 0))
        .or(previous.and_then(|state| state.terminated.as_ref()));
    let (cause, fix) = if PULL_FAILURES.contains(&reason) {
        let cause = format!(
            "cannot pull {}{} No image of deconflict is published: build and push one, and give a private registry its imagePullSecrets.",
            container.image,
            because(waiting.message.as_deref())
        );
        (cause, site.change_image())
    } else if let Some(end) = end {
        // The chart makes the end of the log the termination message, and the error is its last line.
        let last_line = (end.message.as_deref()).and_then(|log| log.trim_end().lines().next_back());
        let cause = match end.reason.as_deref() {
            Some("OOMKilled") => "ran out of memory. Raise resources.limits.memory.".to_owned(),
            _ => format!("exits with code {}{}", end.exit_code, because(last_line)),
        };
        (
            cause,
            logs(if previous.is_some() {
                " --previous"
            } else {
                ""
            }),
        )
    } else if state.running.is_some() {
        ("runs, but is not ready.".to_owned(), logs(""))
    } else if matches!(reason, "" | "ContainerCreating" | "PodInitializing") {
        return None;
    } else {
        let cause = format!(
            "cannot start ({reason}){}",
            because(waiting.message.as_deref())
        );
        (cause, site.kubectl(format_args!("describe {pod}")))
    };
    Some(Trouble { cause, fix })
}

/// Ends a sentence, with Kubernetes' own words if it has any.
fn because(message: Option<&str>) -> String {
    match message.unwrap_or_default().trim().trim_end_matches('.') {
        "" => ".".to_owned(),
        message => format!(": {message}."),
    }
}
