//! Finding and reaching a cluster as kubectl does.

pub(super) mod client;
mod credentials;
mod exec;
pub(super) mod kubeconfig;
mod oidc;
mod proxy;
mod token;

use std::path::PathBuf;

use kube::Client;

use crate::diagnose::shell::Shell;

/// The flags that choose a cluster.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(super) struct ConnectionArgs {
    /// The kubeconfig file [default: the files in $KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
}

/// The flag of a command that works in one namespace.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(super) struct NamespaceArgs {
    /// The namespace [default: that of the context]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    pub(super) namespace: Option<String>,
}

/// The flags of a command that works in one namespace or in all.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(super) struct ScopeArgs {
    #[command(flatten)]
    pub(super) one: NamespaceArgs,

    /// Look in every namespace, and at cluster-scoped objects
    #[arg(short = 'A', long)]
    pub(super) all_namespaces: bool,
}

/// The flag of a command that needs to know where deconflict runs.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct InstallationArgs {
    /// The namespace that deconflict runs in, and never touches
    #[arg(long, value_name = "NAME", default_value = crate::engine::registration::OWN_NAME, value_parser = namespace_name)]
    pub(super) deconflict_namespace: String,
}

impl ConnectionArgs {
    /// For commands that a user is told to run, and that have to reach the same cluster.
    pub(super) fn shell(&self) -> Shell {
        Shell {
            kubeconfig: (self.kubeconfig.as_ref()).map(|path| path.display().to_string()),
            context: self.context.clone(),
        }
    }

    /// A client whose API server has answered once.
    pub(super) async fn client(&self) -> anyhow::Result<Client> {
        let destination = kubeconfig::load(self.kubeconfig.as_deref(), self.context.as_deref());
        client::connect(destination?).await
    }
}

impl NamespaceArgs {
    pub(super) fn namespace<'a>(&'a self, client: &'a Client) -> &'a str {
        self.namespace
            .as_deref()
            .unwrap_or(client.default_namespace())
    }
}

impl ScopeArgs {
    /// `None` stands for all namespaces. As in kubectl, `-A` wins over `-n`.
    pub(super) fn namespace<'a>(&'a self, client: &'a Client) -> Option<&'a str> {
        (!self.all_namespaces).then(|| self.one.namespace(client))
    }
}

/// A namespace becomes part of a URL, so anything else is refused before it gets there.
pub(super) fn namespace_name(name: &str) -> Result<String, &'static str> {
    let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if (1..=63).contains(&name.len()) && name.bytes().all(allowed) {
        Ok(name.to_owned())
    } else {
        Err("a namespace is named with 1 to 63 lowercase letters, digits and dashes")
    }
}
