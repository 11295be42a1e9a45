//! The Secret that the replicas share. Its keys are documented, and every release must read them.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};

use super::{
    NAME,
    certificate::{Certificate, Pair, to_pem},
    rotation::{Found, Managed},
    token::Token,
};
use crate::cluster::{guard::own_write, transport::api::root_cause};

const TOKEN: &str = "token";
const DIGEST_KEY: &str = "digest.key";
const BUNDLE: &str = "ca.crt";
const AUTHORITY_KEY: &str = "ca.key";
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// The Secret's data. Keys that we do not know are kept.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Contents(BTreeMap<String, ByteString>);

impl Contents {
    pub(super) fn of(secret: &Secret) -> Self {
        Self(secret.data.clone().unwrap_or_default())
    }

    pub(super) fn token(&self) -> Option<Token> {
        Token::parse(self.get(TOKEN))
    }

    pub(super) fn set_token(&mut self, token: &Token) {
        self.set(TOKEN, token.as_str().into());
    }

    pub(super) fn digest_key(&self) -> Option<Token> {
        Token::parse(self.get(DIGEST_KEY))
    }

    pub(super) fn set_digest_key(&mut self, key: &Token) {
        self.set(DIGEST_KEY, key.as_str().into());
    }

    pub(super) fn certificates(&self) -> Found {
        Found {
            bundle: Certificate::parse_all(self.get(BUNDLE)).unwrap_or_default(),
            authority_key: self.get(AUTHORITY_KEY).to_vec(),
            serving: Certificate::parse_all(self.get(CERTIFICATE))
                .and_then(|chain| Pair::new(chain, self.get(KEY)))
                .ok(),
        }
    }

    pub(super) fn set_certificates(&mut self, managed: &Managed) {
        self.set(BUNDLE, to_pem(&managed.bundle));
        self.set(AUTHORITY_KEY, managed.authority.key_pem.clone());
        self.set(CERTIFICATE, to_pem(&managed.serving.chain));
        self.set(KEY, managed.serving.key_pem.clone());
    }

    fn get(&self, key: &str) -> &[u8] {
        self.0.get(key).map_or(&[], |value| &value.0)
    }

    fn set(&mut self, key: &str, value: Vec<u8>) {
        self.0.insert(key.to_owned(), ByteString(value));
    }
}

pub(super) struct Store {
    api: Api<Secret>,
    namespace: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot {verb} the Secret {namespace}/{NAME}: {cause}")]
    Request {
        verb: &'static str,
        namespace: String,
        cause: String,
    },
    #[error("cannot write the Secret {0}/{NAME}: someone else keeps changing it")]
    Contended(String),
}

impl Store {
    pub(super) fn new(client: kube::Client, namespace: &str) -> Self {
        Self {
            api: Api::namespaced(client, namespace),
            namespace: namespace.to_owned(),
        }
    }

    /// Yields whenever the Secret may have changed.
    pub(super) fn changes(&self) -> impl Stream<Item = ()> + Send + use<> {
        let config = watcher::Config::default().fields(&format!("metadata.name={NAME}"));
        watcher(self.api.clone(), config)
            .default_backoff()
            .map(drop)
    }

    pub(super) async fn read(&self) -> Result<Option<Secret>, Error> {
        self.request("read", self.api.get_opt(NAME)).await
    }

    /// Writes `contents` if the Secret is still as it was `read`.
    pub(super) async fn swap(&self, read: Option<Secret>, contents: Contents) -> Result<(), Error> {
        let params = own_write();
        let exists = read.is_some();
        let secret = Secret {
            data: Some(contents.0),
            ..read.unwrap_or_else(empty_secret)
        };
        let write = async {
            let answer = if exists {
                self.api.replace(NAME, &params, &secret).await
            } else {
                self.api.create(&params, &secret).await
            };
            match answer {
                Ok(_) => Ok(true),
                Err(kube::Error::Api(status))
                    if status.code == 409 || (exists && status.code == 404) =>
                {
                    Ok(false)
                }
                Err(error) => Err(error),
            }
        };
        match self
            .request(if exists { "update" } else { "create" }, write)
            .await?
        {
            true => Ok(()),
            false => Err(Error::Contended(self.namespace.clone())),
        }
    }

    async fn request<T>(
        &self,
        verb: &'static str,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        let cause = match tokio::time::timeout(REQUEST_TIMEOUT, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) => status.message,
            Ok(Err(error)) => root_cause(&error),
            Err(_) => format!("the API server did not answer in {REQUEST_TIMEOUT:?}"),
        };
        Err(Error::Request {
            verb,
            namespace: self.namespace.clone(),
            cause,
        })
    }
}

fn empty_secret() -> Secret {
    let labels = ["app.kubernetes.io/name", "app.kubernetes.io/managed-by"]
        .map(|label| (label.to_owned(), NAME.to_owned()));
    Secret {
        metadata: ObjectMeta {
            name: Some(NAME.to_owned()),
            labels: Some(labels.into()),
            ..ObjectMeta::default()
        },
        ..Secret::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::tls::authority;

    #[test]
    fn the_format_is_the_documented_one() {
        let authority = authority::create(0).unwrap();
        let serving = authority::issue(&authority, vec!["a".into()], 0).unwrap();
        let bundle = vec![
            authority.certificate.clone(),
            authority::create(0).unwrap().certificate,
        ];
        let managed = Managed {
            authority,
            bundle,
            serving,
        };
        let token = Token::parse(b"0123456789abcdef0123456789abcdef").unwrap();

        let mut contents = Contents::default();
        contents.set("added-later", b"kept".to_vec());
        contents.set_token(&token);
        contents.set_certificates(&managed);

        let first_lines: Vec<_> = (contents.0.iter())
            .map(|(key, value)| {
                (
                    key.as_str(),
                    str::from_utf8(&value.0).unwrap().lines().next().unwrap(),
                )
            })
            .collect();
        let (certificate, key) = (
            "-----BEGIN CERTIFICATE-----",
            concat!("-----BEGIN PRIVATE", " KEY-----"),
        );
        let documented = [
            ("added-later", "kept"),
            ("ca.crt", certificate),
            ("ca.key", key),
            ("tls.crt", certificate),
            ("tls.key", key),
            ("token", token.as_str()),
        ];
        assert_eq!(first_lines, documented);

        let found = contents.certificates();
        assert_eq!(found.bundle, managed.bundle);
        assert!(found.serving == Some(managed.serving) && contents.token() == Some(token));
    }
}
