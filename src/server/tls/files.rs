//! Reads and checks the user's certificate, key and authorities.

use std::path::{Path, PathBuf};

use rustls::RootCertStore;
use rustls::server::WebPkiClientVerifier;

use super::{
    Files,
    certificate::{Certificate, Flaw, Pair},
    identity::ClientCa,
};

/// How far ahead of ours the issuer's clock may be, in seconds.
const CLOCK_SKEW: i64 = 5 * 60;

/// A certificate that works, and the authorities that vouch for it.
#[derive(Clone)]
pub(super) struct Loaded {
    pub(super) serving: Pair,
    pub(super) bundle: Vec<Certificate>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read {0:?}: {1}")]
    Unreadable(PathBuf, std::io::Error),
    #[error("{0:?} {1}")]
    Flawed(PathBuf, Flaw),
    #[error("{key:?} is not the key of the certificate in {cert:?}")]
    ForeignKey { cert: PathBuf, key: PathBuf },
    #[error("the certificate in {cert:?} is only valid from {from} to {to}")]
    OutsideDates {
        cert: PathBuf,
        from: jiff::Timestamp,
        to: jiff::Timestamp,
    },
    #[error("the certificate in {cert:?} has no subject alternative name for {}", hosts.join(" or "))]
    WrongHosts { cert: PathBuf, hosts: Vec<String> },
    #[error("the certificate in {cert:?} is not signed by an authority in {bundle:?}")]
    UntrustedIssuer { cert: PathBuf, bundle: PathBuf },
}

pub(super) async fn load(files: &Files, hosts: &[String], now: i64) -> Result<Loaded, Error> {
    let (cert, key) = (files.cert.clone(), files.key.clone());
    let chain = certificates(&cert).await?;
    let serving = Pair::new(chain, &read(&key).await?).map_err(|flaw| match flaw {
        Flaw::ForeignKey => Error::ForeignKey {
            cert: cert.clone(),
            key,
        },
        Flaw::NoKey | Flaw::UnsupportedKey => Error::Flawed(key, flaw),
        Flaw::NoCertificate | Flaw::DamagedCertificate => Error::Flawed(cert.clone(), flaw),
    })?;

    let leaf = &serving.certificate;
    if leaf.is_expired(now) || leaf.not_before > now + CLOCK_SKEW {
        let date = |seconds| jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX);
        let (from, to) = (date(leaf.not_before), date(leaf.not_after));
        return Err(Error::OutsideDates { cert, from, to });
    }
    if !hosts.is_empty() && !hosts.iter().any(|host| leaf.covers(host)) {
        return Err(Error::WrongHosts {
            cert,
            hosts: hosts.to_vec(),
        });
    }

    let Some(path) = &files.ca_bundle else {
        return Ok(Loaded {
            bundle: serving.chain.clone(),
            serving,
        });
    };
    let bundle = certificates(path).await?;
    if !serving.is_trusted_by(&bundle) {
        return Err(Error::UntrustedIssuer {
            cert,
            bundle: path.clone(),
        });
    }
    Ok(Loaded { serving, bundle })
}

pub(super) async fn load_client_ca(path: &Path) -> Result<ClientCa, Error> {
    let damaged = || Error::Flawed(path.to_owned(), Flaw::DamagedCertificate);
    let roots = certificates(path).await?;
    let mut store = RootCertStore::empty();
    for root in &roots {
        store.add(root.der.clone()).map_err(|_| damaged())?;
    }
    let verifier = WebPkiClientVerifier::builder_with_provider(store.into(), super::provider())
        .allow_unauthenticated()
        .build()
        .map_err(|_| damaged())?;
    Ok(ClientCa { roots, verifier })
}

async fn certificates(path: &Path) -> Result<Vec<Certificate>, Error> {
    Certificate::parse_all(&read(path).await?).map_err(|flaw| Error::Flawed(path.to_owned(), flaw))
}

async fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = tokio::fs::read(path)
        .await
        .map_err(|cause| Error::Unreadable(path.to_owned(), cause))?;
    // Windows editors put a byte order mark in front of the first PEM header.
    Ok(bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&bytes)
        .to_vec())
}

#[cfg(test)]
mod tests {
    use std::fs::write;

    use super::*;
    use crate::server::tls::authority::{self, DAY};
    use crate::server::tls::certificate::to_pem;

    fn good_files() -> (tempfile::TempDir, Files, Pair) {
        let directory = tempfile::tempdir().unwrap();
        let path = |name| directory.path().join(name);
        let authority = authority::create(0).unwrap();
        let serving = authority::issue(&authority, vec!["localhost".into()], 0).unwrap();
        write(path("tls.crt"), to_pem(&serving.chain)).unwrap();
        write(path("tls.key"), &serving.key_pem).unwrap();
        write(path("ca.crt"), to_pem(&authority.chain)).unwrap();
        let files = Files {
            cert: path("tls.crt"),
            key: path("tls.key"),
            ca_bundle: Some(path("ca.crt")),
        };
        (directory, files, serving)
    }

    async fn refusal(files: &Files, host: &str, now: i64) -> String {
        load(files, &[host.to_owned()], now)
            .await
            .err()
            .expect("a refusal")
            .to_string()
    }

    #[tokio::test]
    async fn each_bad_file_is_named_with_its_flaw() {
        let stranger = authority::create(0).unwrap();
        let stranger_pem = to_pem(&stranger.chain);
        let cases: [(&str, &[u8], &str); 6] = [
            ("tls.crt", b"", "holds no PEM certificate"),
            (
                "tls.crt",
                &stranger_pem[..200],
                "holds a damaged certificate",
            ),
            (
                "tls.key",
                &stranger_pem,
                "holds no unencrypted PEM private key",
            ),
            (
                "tls.key",
                &stranger.key_pem,
                "is not the key of the certificate",
            ),
            ("ca.crt", &stranger.key_pem, "holds no PEM certificate"),
            ("ca.crt", &stranger_pem, "is not signed by an authority"),
        ];
        for (name, content, flaw) in cases {
            let (directory, files, _) = good_files();
            write(directory.path().join(name), content).unwrap();
            let message = refusal(&files, "localhost", 0).await;
            assert!(
                message.contains(name) && message.contains(flaw),
                "{message}"
            );
        }
    }

    #[tokio::test]
    async fn a_certificate_for_another_time_or_host_is_refused() {
        let (_directory, files, _) = good_files();
        for now in [-DAY, 400 * DAY] {
            assert!(
                refusal(&files, "localhost", now)
                    .await
                    .contains("only valid from")
            );
        }
        assert!(refusal(&files, "other", 0).await.contains("name for other"));
    }

    #[tokio::test]
    async fn one_file_from_windows_may_hold_both_and_its_key_is_never_published() {
        let (_directory, mut files, serving) = good_files();
        let both = String::from_utf8([to_pem(&serving.chain), serving.key_pem].concat()).unwrap();
        write(
            &files.cert,
            format!("\u{feff}{}", both.replace('\n', "\r\n")),
        )
        .unwrap();
        (files.key, files.ca_bundle) = (files.cert.clone(), None);
        assert_eq!(load(&files, &[], 0).await.unwrap().bundle, serving.chain);
    }
}
