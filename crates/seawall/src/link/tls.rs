//! TLS by rustls. The provider is named for our connections alone, and the process-wide default
//! is neither read nor set: it belongs to the application.

#[cfg(not(feature = "tls"))]
pub(super) use disabled::Tls;
#[cfg(feature = "tls")]
pub(super) use enabled::Tls;

/// The URL's options, as written.
#[derive(Default, PartialEq)]
pub(super) struct TlsOptions {
    pub ca_file: Option<String>,
    pub cert_file: Option<String>,
    pub key_file: Option<String>,
    pub name: Option<String>,
}

#[cfg(feature = "tls")]
mod enabled {
    use std::io;
    use std::sync::{Arc, LazyLock};

    use rustls::pki_types::pem::{self, PemObject};
    use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
    use rustls::{ClientConfig, RootCertStore};
    use tokio::io::{AsyncRead, AsyncWrite};
    use tokio_rustls::TlsConnector;
    use tokio_rustls::client::TlsStream;

    use super::TlsOptions;

    #[derive(Clone)]
    pub struct Tls {
        connector: TlsConnector,
        name: Option<ServerName<'static>>,
    }

    impl Tls {
        pub(in crate::link) fn new(options: &TlsOptions) -> Result<Self, String> {
            let roots = match &options.ca_file {
                Some(path) => private_roots(path)?,
                None => system_roots(),
            };
            // Deprecated for lacking post-quantum key exchange. The other provider, aws-lc-rs,
            // would add minutes of C to every user's first build.
            #[allow(deprecated)]
            let provider = Arc::new(rustls::crypto::ring::default_provider());
            let builder = ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()
                .map_err(|error| error.to_string())?
                .with_root_certificates(roots);
            let config = match (&options.cert_file, &options.key_file) {
                (None, None) => builder.with_no_client_auth(),
                (Some(cert), Some(key)) => {
                    let chain = read_pem::<CertificateDer>("cert_file", "certificate", cert)?;
                    let key = read_pem::<PrivateKeyDer>("key_file", "private key", key)?.remove(0);
                    builder
                        .with_client_auth_cert(chain, key)
                        .map_err(|error| format!("cannot use cert_file with key_file: {error}"))?
                }
                _ => return Err("cert_file and key_file go together".into()),
            };
            let name = options.name.clone().map(ServerName::try_from).transpose();
            Ok(Self {
                connector: Arc::new(config).into(),
                name: name.map_err(|_| "tls_name is not a host name")?,
            })
        }

        pub async fn secure<S>(&self, host: &str, socket: S) -> io::Result<TlsStream<S>>
        where
            S: AsyncRead + AsyncWrite + Unpin,
        {
            let name = match &self.name {
                Some(name) => name.clone(),
                None => ServerName::try_from(host.to_owned()).map_err(io::Error::other)?,
            };
            self.connector.connect(name, socket).await
        }
    }

    fn system_roots() -> Arc<RootCertStore> {
        static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        });
        ROOTS.clone()
    }

    fn private_roots(path: &str) -> Result<Arc<RootCertStore>, String> {
        let mut roots = RootCertStore::empty();
        for certificate in read_pem("ca_file", "certificate", path)? {
            let added = roots.add(certificate);
            added.map_err(|error| format!("cannot use ca_file: {error}"))?;
        }
        Ok(Arc::new(roots))
    }

    /// At least one item. The parser's own errors quote the file, which may hold a key.
    fn read_pem<T: PemObject>(option: &str, kind: &str, path: &str) -> Result<Vec<T>, String> {
        let file = std::fs::read(path).map_err(|error| format!("cannot read {option}: {error}"))?;
        let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
        let items: Result<Vec<T>, pem::Error> = T::pem_slice_iter(text).collect();
        let items = items.ok().filter(|items| !items.is_empty());
        items.ok_or_else(|| format!("{option} holds no {kind} in PEM format"))
    }
}

#[cfg(not(feature = "tls"))]
mod disabled {
    #[derive(Clone)]
    pub enum Tls {}

    impl Tls {
        pub(in crate::link) fn new(_: &super::TlsOptions) -> Result<Self, String> {
            Err("this build has no TLS: enable seawall's `tls` feature".into())
        }

        #[cfg(feature = "redis")]
        pub async fn secure<S>(&self, _host: &str, _socket: S) -> std::io::Result<S> {
            match *self {}
        }
    }
}
