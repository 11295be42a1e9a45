//! What the HTTPS port presents, and what the API server must be told to trust it.
//!
//! The certificate comes from the user's files or from an authority that the replicas share
//! through a Secret. That Secret also holds the token in the webhook's path.

mod authority;
mod certificate;
mod files;
mod identity;
mod published;
mod reload;
mod rotation;
mod secret;
mod token;
mod upkeep;

use std::path::PathBuf;

pub(crate) use identity::Identity;

/// The name of the Secret, and of the MutatingWebhookConfiguration.
const NAME: &str = "deconflict";

#[derive(Clone, Debug)]
pub(crate) struct Options {
    /// The server's own namespace, where the Secret is.
    pub(crate) namespace: String,
    /// The DNS names or IP addresses that the API server dials.
    pub(crate) hosts: Vec<String>,
    /// The user's certificate. Without it the server manages its own.
    pub(crate) files: Option<Files>,
    /// Authorities for client certificates, which are then verified but optional.
    pub(crate) client_ca: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Files {
    pub(crate) cert: PathBuf,
    pub(crate) key: PathBuf,
    /// Without it, the API server is told to trust the certificates in `cert`.
    pub(crate) ca_bundle: Option<PathBuf>,
}

/// Each message is a whole sentence that includes its cause.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    LoadFailed(#[from] files::Error),
    #[error(transparent)]
    IssueFailed(#[from] authority::Error),
    #[error(transparent)]
    StoreFailed(#[from] secret::Error),
    #[error("cannot draw a random token: {0}")]
    NoRandomness(getrandom::Error),
    #[error("cannot configure TLS: {0}")]
    InvalidConfiguration(rustls::Error),
}

/// Loads the files, then agrees on the Secret with the other replicas.
///
/// The future keeps the identity current. It never ends.
pub(crate) async fn start(
    client: kube::Client,
    options: Options,
) -> Result<(Identity, impl Future<Output = ()> + Send + 'static), Error> {
    let upkeep = upkeep::Upkeep::start(client, options).await?;
    Ok((upkeep.identity(), upkeep.run()))
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but it is what the API client uses"
)]
fn provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Seconds since the Unix epoch, the unit of every time in a certificate.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
