//! A private certificate authority, made at test time.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::process::Scratch;

/// PEM files of an authority and of one certificate that it signed, good for servers and clients.
pub struct Certificates(Scratch);

impl Certificates {
    /// For these host names or IP addresses.
    pub fn new(names: &[&str]) -> Self {
        let certificates = Self(Scratch::new());
        let written = certificates.write(names);
        written.expect("cannot make certificates");
        certificates
    }

    fn write(&self, names: &[&str]) -> Result<(), Box<dyn std::error::Error>> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let name = &mut authority.distinguished_name;
        name.push(DnType::CommonName, "Seawall test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
        fs::write(self.ca_file(), authority.pem())?;
        fs::write(self.cert_file(), certificate.pem())?;
        Ok(fs::write(self.key_file(), key.serialize_pem())?)
    }

    /// The authority's certificate.
    pub fn ca_file(&self) -> String {
        self.0.file("ca.pem").display().to_string()
    }

    /// The signed certificate.
    pub fn cert_file(&self) -> String {
        self.0.file("cert.pem").display().to_string()
    }

    /// Its private key.
    pub fn key_file(&self) -> String {
        self.0.file("key.pem").display().to_string()
    }
}
