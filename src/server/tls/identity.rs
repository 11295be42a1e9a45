//! The handle through which the server reads its current certificate and token.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::SingleCertAndKey;
use tokio::sync::watch;
use tokio::time::Instant;

use super::{
    certificate::{Certificate, Pair, to_pem},
    token::Token,
};
use crate::engine::{parking::DigestKey, routing::Trust};

/// How long a replaced token still works, while the API servers learn the new one.
const TOKEN_GRACE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Identity {
    current: watch::Sender<Current>,
    trust: watch::Sender<Trust>,
    needs_digest_key: Arc<AtomicBool>,
}

/// Everything that an identity is made from.
#[derive(Clone)]
pub(super) struct Material {
    pub(super) serving: Pair,
    pub(super) bundle: Vec<Certificate>,
    pub(super) token: Token,
    /// A Secret of an earlier release has none.
    pub(super) digest_key: Option<Token>,
    pub(super) client_ca: Option<ClientCa>,
}

#[derive(Clone)]
pub(super) struct ClientCa {
    pub(super) roots: Vec<Certificate>,
    pub(super) verifier: Arc<dyn ClientCertVerifier>,
}

struct Current {
    material: Material,
    config: Arc<ServerConfig>,
    former_token: Option<(Token, Instant)>,
}

impl Identity {
    pub(super) fn new(material: Material) -> Result<Self, rustls::Error> {
        Ok(Self {
            trust: watch::Sender::new(material.trust()),
            needs_digest_key: Arc::default(),
            current: watch::Sender::new(Current {
                config: material.server_config()?,
                material,
                former_token: None,
            }),
        })
    }

    /// The configuration for the next connection.
    pub(crate) fn server_config(&self) -> Arc<ServerConfig> {
        self.current.borrow().config.clone()
    }

    pub(crate) fn trust(&self) -> watch::Receiver<Trust> {
        self.trust.subscribe()
    }

    /// Compares in constant time.
    pub(crate) fn accepts_token(&self, offered: &str) -> bool {
        let current = self.current.borrow();
        let is_former = |(token, replaced): &(Token, Instant)| {
            replaced.elapsed() < TOKEN_GRACE && token.matches(offered)
        };
        current.material.token.matches(offered)
            | current.former_token.as_ref().is_some_and(is_former)
    }

    pub(crate) fn digest_key(&self) -> DigestKey {
        let key = self.current.borrow().material.digest_key.clone();
        key.map_or(DigestKey::Missing, |key| {
            DigestKey::Known(key.as_str().as_bytes().into())
        })
    }

    /// Whether there is a digest key. If not, one is soon added to the Secret.
    pub(crate) fn require_digest_key(&self) -> bool {
        self.needs_digest_key.store(true, Ordering::Relaxed);
        !self.lacks_digest_key()
    }

    pub(super) fn lacks_digest_key(&self) -> bool {
        self.needs_digest_key.load(Ordering::Relaxed)
            && self.current.borrow().material.digest_key.is_none()
    }

    /// When the serving certificate expires, in seconds since the Unix epoch.
    pub(crate) fn expires_at(&self) -> i64 {
        self.current.borrow().material.serving.certificate.not_after
    }

    /// Applies `change`, and wakes the readers of [`Self::trust`] only if that changed.
    pub(super) fn update(&self, change: impl FnOnce(&mut Material)) -> Result<(), rustls::Error> {
        let before = self.current.borrow().material.clone();
        let mut after = before.clone();
        change(&mut after);

        let trust = after.trust();
        if after.serving != before.serving {
            let expires_at = after.serving.certificate.not_after;
            tracing::info!(expires_at, "serving a new certificate");
        }
        // A new configuration forgets the TLS sessions, so none is made without need.
        let config = if after.serving != before.serving || after.client_ca != before.client_ca {
            after.server_config()?
        } else {
            self.server_config()
        };
        self.current.send_modify(|current| {
            if after.token != before.token {
                current.former_token = Some((before.token, Instant::now()));
            }
            current.config = config;
            current.material = after;
        });
        if *self.trust.borrow() != trust {
            self.trust.send_replace(trust);
        }
        Ok(())
    }
}

impl Material {
    fn trust(&self) -> Trust {
        Trust {
            ca_bundle: to_pem(&self.bundle),
            token: self.token.as_str().to_owned(),
        }
    }

    fn server_config(&self) -> Result<Arc<ServerConfig>, rustls::Error> {
        let verifier = match &self.client_ca {
            Some(client_ca) => client_ca.verifier.clone(),
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(super::provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(
                self.serving.signer.clone(),
            )));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

impl PartialEq for ClientCa {
    fn eq(&self, other: &Self) -> bool {
        self.roots == other.roots
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::tls::authority;

    fn identity() -> Identity {
        let authority = authority::create(0).unwrap();
        let material = Material {
            digest_key: None,
            serving: authority::issue(&authority, vec!["localhost".into()], 0).unwrap(),
            bundle: vec![authority.certificate],
            token: Token::draw().unwrap(),
            client_ca: None,
        };
        Identity::new(material).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_replaced_token_works_for_a_while() {
        let identity = identity();
        let old = identity.trust().borrow().token.clone();
        identity
            .update(|material| material.token = Token::draw().unwrap())
            .unwrap();
        let new = identity.trust().borrow().token.clone();
        assert!(identity.accepts_token(&old) && identity.accepts_token(&new));
        assert!(!identity.accepts_token("") && !identity.accepts_token(&new[1..]));

        tokio::time::advance(TOKEN_GRACE).await;
        assert!(!identity.accepts_token(&old) && identity.accepts_token(&new));
    }

    #[test]
    fn an_update_that_changes_nothing_disturbs_nobody() {
        let identity = identity();
        let (trust, config) = (identity.trust(), identity.server_config());
        identity.update(|_| {}).unwrap();
        assert!(!trust.has_changed().unwrap());
        assert!(Arc::ptr_eq(&config, &identity.server_config()));
    }
}
