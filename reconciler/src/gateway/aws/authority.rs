//! The throw-away certificate authority, and the files in which a command trusts it.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, NameConstraints, SerialNumber,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use super::hosts;
use crate::gateway::listener::{self, BoxError};
use crate::locks::locked;

/// Apple's systems refuse a server's certificate that lasts much longer.
const DAYS_VALID: u32 = 365;
const DAY: Duration = Duration::from_secs(24 * 3600);
const JAVA_STORE_START: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const JAVA_TRUSTED_ENTRY: u32 = 2;

/// Its key never leaves memory, and it can vouch for AWS's hosts alone.
pub struct Authority {
    /// In PEM form.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
    key_of_hosts: KeyPair,
    acceptors: Mutex<HashMap<String, TlsAcceptor>>,
}

fn parameters(name: &str, hosts: Vec<String>) -> Result<CertificateParams, BoxError> {
    let mut parameters = CertificateParams::new(hosts)?;
    let now = SystemTime::now();
    (parameters.not_before, parameters.not_after) =
        ((now - DAY).into(), (now + DAY * DAYS_VALID).into());
    parameters.serial_number = Some(SerialNumber::from(uuid::Uuid::new_v4().as_u64_pair().0));
    parameters.distinguished_name.push(DnType::CommonName, name);
    Ok(parameters)
}

impl Authority {
    /// Each gateway has its own keys, so one authority serves them all.
    pub fn of_this_process() -> Result<&'static Self, String> {
        static AUTHORITY: LazyLock<Result<Authority, String>> =
            LazyLock::new(|| Authority::new().map_err(|error| error.to_string()));
        AUTHORITY.as_ref().map_err(Clone::clone)
    }

    fn new() -> Result<Self, BoxError> {
        // A child run's command trusts its parent's authority too, and clients go by the name.
        let name = format!("Quittance gateway {}", quittance_ledger::random_id());
        let (mut parameters, key) = (parameters(&name, Vec::new())?, KeyPair::generate()?);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let permitted_subtrees = hosts::DOMAINS.map(|it| GeneralSubtree::DnsName(it.into())).into();
        parameters.name_constraints =
            Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
        let certificate = parameters.self_signed(&key)?.pem();
        let (issuer, key_of_hosts) = (Issuer::new(parameters, key), KeyPair::generate()?);
        Ok(Self { certificate, issuer, key_of_hosts, acceptors: Mutex::default() })
    }

    pub fn acceptor_for(&self, host: &str) -> Result<TlsAcceptor, BoxError> {
        if let Some(known) = locked(&self.acceptors).get(host) {
            return Ok(known.clone());
        }
        let mut parameters = parameters("AWS through Quittance", vec![host.into()])?;
        parameters.use_authority_key_identifier_extension = true;
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = parameters.signed_by(&self.key_of_hosts, &self.issuer)?;
        let key = PrivateKeyDer::Pkcs8(self.key_of_hosts.serialize_der().into());
        // Over HTTP/2, an upload would wait in vain for "100 Continue".
        let acceptor = listener::acceptor(["http/1.1", "h2"], certificate.der().clone(), key)?;
        locked(&self.acceptors).insert(host.into(), acceptor.clone());
        Ok(acceptor)
    }

    /// Returns the certificates in `bundle`, and this one after them.
    pub fn added_to(&self, bundle: &[u8]) -> Vec<u8> {
        [bundle, b"\n", self.certificate.as_bytes()].concat()
    }
}

/// Writes a PEM bundle as a Java key store. Java checks its digest only if it is given a password.
pub fn java_store(bundle: &[u8]) -> Result<Vec<u8>, BoxError> {
    use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};
    let certificates = Vec::from_iter(CertificateDer::pem_slice_iter(bundle).flatten());
    let text = |it: &str| [&(it.len() as u16).to_be_bytes(), it.as_bytes()].concat();
    let mut store = Vec::from(JAVA_STORE_START);
    store.extend(u32::try_from(certificates.len())?.to_be_bytes());
    for (number, certificate) in certificates.iter().enumerate() {
        store.extend(JAVA_TRUSTED_ENTRY.to_be_bytes());
        store.extend(text(&number.to_string()));
        store.extend(0_u64.to_be_bytes());
        store.extend(text("X.509"));
        store.extend(u32::try_from(certificate.len())?.to_be_bytes());
        store.extend_from_slice(certificate);
    }
    store.extend([0; 20]);
    Ok(store)
}
