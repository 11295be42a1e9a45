//! A control plane with the webhook, and one test's corner of it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::thread;

use serde_json::{Value, json};

use super::control_plane::TRUSTED_GROUP;
use super::registration::registration;
use super::{
    Client, ControlPlane, ControlPlaneOptions, Webhook, WebhookOptions, edited, named, widget_crd,
};

/// A control plane that has the RegisteredClient and Widget definitions and a ready webhook.
pub struct Stack {
    pub webhook: Webhook,
    pub cluster: ControlPlane,
}

/// A namespace that has opted in, a user to register, and another writer.
pub struct Scene {
    pub stack: Arc<Stack>,
    /// The name of the namespace, of `client`'s user and of its registration.
    pub name: String,
    /// Writes as the field manager `client`.
    pub client: Client,
    /// Never registered. Writes as the field manager `other`.
    pub other: Client,
    /// Whether the registration is deleted with this scene. Each change of a registration costs time in step
    /// with all the others, so hundreds that are left on the shared stack would hold up the last tests.
    pub tidies_up: bool,
}

impl Stack {
    /// The one that all tests of this program share. A test that disturbs others starts its own.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Stack>> = LazyLock::new(|| Arc::new(Stack::start()));
        SHARED.clone()
    }

    pub fn start() -> Self {
        Self::start_with(ControlPlaneOptions::default(), WebhookOptions::default())
    }

    pub fn start_with(cluster: ControlPlaneOptions, webhook: WebhookOptions) -> Self {
        let cluster = ControlPlane::start_with(cluster);
        cluster.install_deconflict_crd();
        cluster.install_crd(&widget_crd());
        Self {
            webhook: Webhook::start_with(&cluster, webhook),
            cluster,
        }
    }
}

impl Scene {
    /// On the shared stack, with `client` not yet registered.
    pub fn new() -> Self {
        let mut scene = Self::on(Stack::shared());
        scene.tidies_up = true;
        scene
    }

    /// On the shared stack, with `client` registered as by [`Scene::register`].
    pub fn registered(choices: Value) -> Self {
        let scene = Self::new();
        scene.register(choices);
        scene
    }

    /// As [`Scene::registered`], but quicker, for a test that neither reads nor changes its registration.
    /// All tests with the same `choices` share one, through a group.
    pub fn sharing(choices: Value) -> Self {
        type Ready = Arc<OnceLock<()>>;
        static SHARED: Mutex<BTreeMap<String, (usize, Ready)>> = Mutex::new(BTreeMap::new());
        assert!(
            choices
                .get("ownership")
                .or(choices.get("preserve"))
                .is_none(),
            "these are bound to one namespace"
        );
        let mut shared = SHARED.lock().unwrap();
        let next = (shared.len(), Ready::default());
        let (number, ready) = shared.entry(choices.to_string()).or_insert(next).clone();
        drop(shared);

        let (mut scene, group) = (Self::on(Stack::shared()), format!("shared-{number}"));
        let member = scene
            .cluster()
            .user_in_groups(&scene.name, &[TRUSTED_GROUP, &group]);
        scene.client = member.manager("client");
        ready.get_or_init(|| {
            let subjects = json!({"subjects": [{"kind": "Group", "name": group}]});
            let spec = edited(&scene.registration(choices)["spec"], subjects);
            scene.cluster().register(&registration(&group, spec));
        });
        scene
    }

    pub fn on(stack: impl Into<Arc<Stack>>) -> Self {
        let (stack, name) = (stack.into(), unique_name());
        stack.cluster.enabled_namespace(&name);
        let client = stack.cluster.user(&name).manager("client");
        let other = stack.cluster.user("other");
        Self {
            stack,
            name,
            client,
            other,
            tidies_up: false,
        }
    }

    pub fn cluster(&self) -> &ControlPlane {
        &self.stack.cluster
    }

    pub fn webhook(&self) -> &Webhook {
        &self.stack.webhook
    }

    /// A registration of `client` for the usual resources, with `choices` merged into its spec. It names
    /// their statuses by a wildcard, since a client that lists one is taken for its controller.
    pub fn registration(&self, choices: Value) -> Value {
        let mut spec = json!({
            "subjects": [{"kind": "User", "name": self.client.user}],
            "resources": [
                {"apiGroups": [""], "resources": ["configmaps", "secrets", "services", "pods"]},
                {"apiGroups": ["apps"], "resources": ["deployments", "deployments/scale"]},
                {"apiGroups": ["example.com"], "resources": ["widgets", "widgets/scale"]},
                {"apiGroups": ["", "apps", "example.com"], "resources": ["*/status"]},
            ],
        });
        if choices
            .get("ownership")
            .or(choices.get("preserve"))
            .is_some()
        {
            // The sweep goes by object, not by user, and no takeover touches what anyone preserves. So
            // these must keep out of other tests' namespaces.
            spec["namespaceSelector"] =
                json!({"matchLabels": {"kubernetes.io/metadata.name": self.name}});
        }
        registration(&self.name, edited(&spec, choices))
    }

    /// Creates or replaces [`Scene::registration`], and waits until it is ready.
    #[track_caller]
    pub fn register(&self, choices: Value) -> Value {
        self.cluster().register(&self.registration(choices))
    }

    /// Puts `object` in this namespace, under a new name unless it has one.
    pub fn place(&self, object: Value) -> Value {
        let name = object["metadata"]["name"].as_str().map(str::to_owned);
        named(
            &self.name,
            &name.unwrap_or_else(|| format!("object-{}", serial())),
            object,
        )
    }

    /// Creates `object` in this namespace, as the field manager `creator`.
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        self.other
            .manager("creator")
            .create(&self.place(object))
            .ok()
    }

    /// The other writer's merge patch.
    #[track_caller]
    pub fn meanwhile(&self, object: &Value, patch: Value) -> Value {
        self.other.merge_patch(object, &patch).ok()
    }

    #[track_caller]
    pub fn live(&self, object: &Value) -> Value {
        self.other.get(object).ok()
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if thread::panicking() {
            let logs = self.webhook().logs();
            let ours: Vec<_> = logs
                .lines()
                .filter(|line| line.contains(&self.name))
                .collect();
            let latest = ours[ours.len().saturating_sub(10)..].join("\n");
            eprintln!("the webhook's log for {}:\n{latest}", self.name);
        } else if self.tidies_up {
            let own = registration(&self.name, json!({}));
            self.cluster().admin.delete(&own);
        }
    }
}

fn serial() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A DNS label that starts like the running test's name, so that logs can be traced to it.
fn unique_name() -> String {
    let thread = thread::current();
    let test = thread
        .name()
        .and_then(|name| name.rsplit("::").next())
        .unwrap_or("scene");
    let label = |letter: char| {
        if letter.is_ascii_alphanumeric() {
            letter.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    let start: String = test.chars().take(30).map(label).collect();
    format!("{}-{}", start.trim_matches('-'), serial())
}
