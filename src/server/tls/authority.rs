//! Makes the server's own authority, and issues serving certificates from it.

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::ServerName;
use time::OffsetDateTime;

use super::certificate::{Certificate, Flaw, Pair};

pub(super) const DAY: i64 = 24 * 60 * 60;
const AUTHORITY_LIFETIME: i64 = 3650 * DAY;
const SERVING_LIFETIME: i64 = 365 * DAY;
/// Certificates start in the past, for an API server whose clock is behind ours.
pub(super) const BACKDATE: i64 = 60 * 60;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot certify {0:?}: it is neither a DNS name nor an IP address")]
    InvalidName(String),
    #[error("cannot date a certificate: {0}")]
    DateOutOfRange(time::error::ComponentRange),
    #[error("cannot sign a certificate: {0}")]
    SigningFailed(rcgen::Error),
    #[error("cannot use a new certificate: it {0}")]
    FlawedCertificate(Flaw),
}

/// A certificate for a name that no client can ask for would be reissued without end.
pub(super) fn check_hosts(hosts: &[String]) -> Result<(), Error> {
    let is_valid = |host: &str| ServerName::try_from(host).is_ok() && !host.ends_with('.');
    match hosts.iter().find(|host| !is_valid(host)) {
        Some(host) => Err(Error::InvalidName(host.clone())),
        None => Ok(()),
    }
}

pub(super) fn create(now: i64) -> Result<Pair, Error> {
    let key = KeyPair::generate().map_err(Error::SigningFailed)?;
    let name = format!("deconflict authority {now}");
    let mut params = params(&name, Vec::new(), now, AUTHORITY_LIFETIME)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    read_back(
        &params.self_signed(&key).map_err(Error::SigningFailed)?,
        &key,
    )
}

/// `None` for a pair that cannot issue certificates.
pub(super) fn issuer(authority: &Pair) -> Option<Issuer<'static, KeyPair>> {
    let key = KeyPair::from_pem(str::from_utf8(&authority.key_pem).ok()?).ok()?;
    let issuer = Issuer::from_ca_cert_der(&authority.certificate.der, key).ok()?;
    authority.certificate.is_authority().then_some(issuer)
}

pub(super) fn issue(authority: &Pair, hosts: Vec<String>, now: i64) -> Result<Pair, Error> {
    let issuer =
        issuer(authority).ok_or(Error::SigningFailed(rcgen::Error::CouldNotParseKeyPair))?;
    let key = KeyPair::generate().map_err(Error::SigningFailed)?;
    let mut params = params("deconflict", hosts, now, SERVING_LIFETIME)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    read_back(
        &params
            .signed_by(&key, &issuer)
            .map_err(Error::SigningFailed)?,
        &key,
    )
}

fn params(
    name: &str,
    hosts: Vec<String>,
    now: i64,
    lifetime: i64,
) -> Result<CertificateParams, Error> {
    let date =
        |seconds| OffsetDateTime::from_unix_timestamp(seconds).map_err(Error::DateOutOfRange);
    let mut params = CertificateParams::new(hosts).map_err(Error::SigningFailed)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date(now - BACKDATE)?;
    params.not_after = date(now + lifetime)?;
    Ok(params)
}

fn read_back(certificate: &rcgen::Certificate, key: &KeyPair) -> Result<Pair, Error> {
    Certificate::parse_all(certificate.pem().as_bytes())
        .and_then(|chain| Pair::new(chain, key.serialize_pem().as_bytes()))
        .map_err(Error::FlawedCertificate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_covers_the_names_and_addresses_asked_for() {
        let hosts = ["deconflict.ns.svc", "127.0.0.1", "::1"].map(String::from);
        check_hosts(&hosts).unwrap();
        let authority = create(0).unwrap();
        let certificate = issue(&authority, hosts.to_vec(), 0).unwrap().certificate;
        assert_eq!(certificate.hosts(), hosts);
        assert!(hosts.iter().all(|host| certificate.covers(host)));
        assert!(!certificate.covers("other.ns.svc"));
        assert!(certificate.is_signed_by(&authority.certificate));
        assert!(!certificate.is_signed_by(&create(0).unwrap().certificate));
    }

    #[test]
    fn a_host_that_no_client_can_ask_for_is_refused() {
        for host in ["", "a b", "[::1]", "bücher.example", "example.com."] {
            assert!(check_hosts(&[host.to_owned()]).is_err(), "{host}");
        }
    }
}
