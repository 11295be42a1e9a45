//! Reads the mutating policies, their bindings and the webhook configurations, once or for good.

use std::{sync::Arc, time::Duration};

use futures::{TryStreamExt as _, future::try_join_all};
use kube::{Client, api::ListParams};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{sync::watch, time::sleep};

use super::mirror::{Mirror, mirror};
use crate::{
    cluster::{
        permissions::Permission,
        transport::{api, pages::Collection, raw::RawObject},
    },
    engine::{
        mutators::{Binding, Configuration, Mutators, Policy},
        registration::{ADMISSION_GROUP, OWN_NAME},
        schema::ResourceType,
    },
};

const CONFIGURATIONS: &str = "mutatingwebhookconfigurations";
const POLICIES: &str = "mutatingadmissionpolicies";
const BINDINGS: &str = "mutatingadmissionpolicybindings";
/// Each shows the same policies, so the first that is served will do.
const POLICY_VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];

/// An API server has to restart to serve policies, which breaks a watch. But the next watch may
/// reach another server with no sign of that.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A replica that cannot read the mutators still has fresh writes and applies to review.
const WAIT_AT_START: Duration = Duration::from_secs(5);

/// What a replica knows of the mutators.
#[derive(Clone, Default)]
pub(crate) struct Known {
    /// As they were last seen.
    pub mutators: Arc<Mutators>,
    /// False while one may be missing.
    pub is_current: bool,
    /// False until they have been read, or that has taken too long.
    pub is_settled: bool,
}

/// `None` stands for an object that this release cannot read.
type Mirrored<T> = watch::Receiver<Mirror<Option<T>>>;

/// What [`follow`] needs.
pub(crate) fn permissions() -> impl Iterator<Item = Permission> {
    let resources = [CONFIGURATIONS, POLICIES, BINDINGS].into_iter();
    resources.flat_map(|resource| {
        ["list", "watch"].map(|verb| Permission {
            group: ADMISSION_GROUP.into(),
            resource: resource.into(),
            verb,
            name: None,
            namespace: None,
        })
    })
}

/// For a command, which keeps no view.
pub(crate) async fn read(client: &Client) -> Result<Mutators, api::Error> {
    let (version, configurations) =
        tokio::try_join!(policy_version(client), list(client, "v1", CONFIGURATIONS))?;
    let (policies, bindings) = match version {
        Some(version) => tokio::try_join!(
            list(client, version, POLICIES),
            list(client, version, BINDINGS)
        )?,
        None => Default::default(),
    };
    Ok(Mutators::new(&policies, &bindings, &configurations))
}

/// The future never ends.
pub(super) fn follow(
    client: &Client,
) -> (watch::Receiver<Known>, impl Future<Output = ()> + use<>) {
    let (sender, receiver) = watch::channel(Known::default());
    let (mut configurations, follow_configurations) = mirrored(client, "v1", CONFIGURATIONS);
    let client = client.clone();
    let run = async move {
        let keep = async {
            while configurations.wait_for(|it| it.is_current).await.is_ok() {
                let mut watched = configurations.clone();
                let outcome = tokio::select! {
                    outcome = follow_version(&client, configurations.clone(), &sender) => outcome,
                    _ = watched.wait_for(|it| !it.is_current) => Ok(()),
                };
                sender.send_modify(|known| known.is_current = false);
                if let Err(error) = outcome {
                    tracing::warn!(%error, "cannot tell whether the cluster has mutating policies");
                    sleep(PAUSE_AFTER_FAILURE.max(error.retry_after())).await;
                }
            }
        };
        let settle = async {
            sleep(WAIT_AT_START).await;
            sender.send_modify(|known| known.is_settled = true);
        };
        tokio::join!(follow_configurations, keep, settle);
    };
    (receiver, run)
}

/// Publishes the mutators for as long as the cluster serves policies in the same version, or in none.
async fn follow_version(
    client: &Client,
    mut configurations: Mirrored<Configuration>,
    sender: &watch::Sender<Known>,
) -> Result<(), api::Error> {
    let version = policy_version(client).await?;
    let outlast = async {
        loop {
            sleep(ASK_AGAIN_AFTER).await;
            if policy_version(client).await? != version {
                return Ok(());
            }
        }
    };
    let publish = |mutators: Option<Mutators>| {
        sender.send_modify(|known| {
            known.is_current = mutators.is_some();
            known.is_settled |= known.is_current;
            if let Some(changed) = mutators.filter(|new| *new != *known.mutators) {
                known.mutators = changed.into();
            }
        });
    };
    let keep = async {
        let Some(version) = version else {
            loop {
                publish(items(&configurations.borrow()).map(|all| Mutators::new([], [], all)));
                let _ = configurations.changed().await;
            }
        };
        let (mut policies, follow_policies) = mirrored::<Policy>(client, version, POLICIES);
        let (mut bindings, follow_bindings) = mirrored::<Binding>(client, version, BINDINGS);
        let combine = async {
            loop {
                publish(combined(&policies, &bindings, &configurations));
                tokio::select! {
                    _ = policies.changed() => {}
                    _ = bindings.changed() => {}
                    _ = configurations.changed() => {}
                }
            }
        };
        tokio::join!(follow_policies, follow_bindings, combine);
    };
    tokio::select! {
        outcome = outlast => outcome,
        () = keep => Ok(()),
    }
}

fn combined(
    policies: &Mirrored<Policy>,
    bindings: &Mirrored<Binding>,
    configurations: &Mirrored<Configuration>,
) -> Option<Mutators> {
    Some(Mutators::new(
        items(&policies.borrow())?,
        items(&bindings.borrow())?,
        items(&configurations.borrow())?,
    ))
}

/// `None` unless they are all known.
fn items<T>(mirror: &Mirror<Option<T>>) -> Option<Vec<&T>> {
    let items = mirror.is_current.then_some(&mirror.items)?;
    items.values().map(Option::as_ref).collect()
}

/// A list could not tell, since a user without the right gets a 403 either way. The list of a
/// group's versions could not either: just after a start, it may still be the old one.
async fn policy_version(client: &Client) -> Result<Option<&'static str>, api::Error> {
    #[derive(Deserialize)]
    struct Served {
        resources: Vec<Resource>,
    }
    #[derive(Deserialize)]
    struct Resource {
        name: String,
    }
    let answers = POLICY_VERSIONS.map(async |version| {
        let request = api::get_path(&format!("/apis/{ADMISSION_GROUP}/{version}"), api::JSON);
        match api::fetch::<Served>(client, request).await {
            Ok(served) => Ok((served.resources.iter())
                .any(|resource| resource.name == POLICIES)
                .then_some(version)),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    });
    Ok(try_join_all(answers).await?.into_iter().flatten().next())
}

fn mirrored<T: DeserializeOwned + PartialEq>(
    client: &Client,
    version: &str,
    plural: &'static str,
) -> (Mirrored<T>, impl Future<Output = ()> + use<T>) {
    let read = move |object: &RawObject| {
        let name = &object.metadata.name;
        let warn = |error: &_| tracing::warn!(what = plural, name, %error, "cannot read");
        api::parse(&object.json).inspect_err(warn).ok()
    };
    mirror(plural, client, collection(version, plural), read)
}

async fn list<T: DeserializeOwned>(
    client: &Client,
    version: &str,
    plural: &str,
) -> Result<Vec<T>, api::Error> {
    let objects = collection(version, plural).list(client);
    let parsed = objects.and_then(|object| std::future::ready(api::parse(&object.json)));
    parsed.try_collect().await
}

fn collection(version: &str, plural: &str) -> Collection {
    let resource = ResourceType {
        group: ADMISSION_GROUP.into(),
        version: version.into(),
        plural: plural.into(),
        ..ResourceType::default()
    };
    // Our own configuration can have a megabyte, and changes with every registration.
    let field_selector = (plural == CONFIGURATIONS).then(|| format!("metadata.name!={OWN_NAME}"));
    Collection {
        requests: resource.requests(None),
        selectors: ListParams {
            field_selector,
            ..ListParams::default()
        },
        is_metadata_only: false,
    }
}

/// A real API server cannot be made to serve another API without breaking its watches.
#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use serde_json::json;

    use super::*;

    /// How the API server answers about a version of the policy API. It has one bound policy.
    fn answer(uri: &http::Uri, (version, code): (&str, u16)) -> (u16, String) {
        let policy = json!({
            "metadata": {"name": "p"},
            "spec": {"policyName": "p", "matchConstraints": {"resourceRules": [{}]}},
        });
        let body = match uri.path().rsplit('/').next().unwrap() {
            _ if uri.to_string().contains("watch=true") => return (200, String::new()),
            CONFIGURATIONS => json!({}),
            POLICIES | BINDINGS if uri.path().contains(version) => json!({"items": [policy]}),
            asked if asked == version => {
                return (code, json!({"resources": [{"name": POLICIES}]}).to_string());
            }
            _ => return (404, String::new()),
        };
        (200, body.to_string())
    }

    #[tokio::test(start_paused = true)]
    async fn a_policy_api_is_noticed_when_it_comes_moves_fails_or_goes() {
        let served = Arc::new(Mutex::new(("v1", 404)));
        let state = served.clone();
        let server = tower::service_fn(move |request: http::Request<_>| {
            let (code, body) = answer(request.uri(), *state.lock().unwrap());
            std::future::ready(http::Response::builder().status(code).body(body))
        });
        let (known, run) = follow(&Client::new(server, "default"));
        tokio::spawn(run);

        for (state, has_policy) in [
            (("v1", 404), Some(false)),
            (("v1alpha1", 200), Some(true)),
            (("v1beta1", 200), Some(true)),
            (("v1", 500), None),
            (("v1", 200), Some(true)),
            (("v1", 404), Some(false)),
        ] {
            *served.lock().unwrap() = state;
            sleep(ASK_AGAIN_AFTER + 2 * PAUSE_AFTER_FAILURE).await;
            let known = known.borrow().clone();
            let found = (known.is_current).then(|| *known.mutators != Mutators::default());
            assert_eq!(found, has_policy, "{state:?}");
        }
    }
}
