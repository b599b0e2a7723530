//! TLS towards real servers, which are verified as the host would verify them.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
};

use common::locked;
use policy::Host;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, ServerName},
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::trust::{TrustSource, parse_certificates};
use crate::failure::Failure;

/// The versions of HTTP that a handshake offers to the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Offer {
    Http1Only,
    Http2OrHttp1,
}

/// Makes TLS connections to real servers. The trust store is read when the first one is made.
pub(super) struct TlsClient {
    trust: TrustSource,
    /// The configurations so far, by the extra CAs that they trust.
    configs: Mutex<HashMap<Vec<u8>, Configs>>,
}

/// One set of trusted CAs, configured for each [`Offer`].
struct Configs {
    http_1_only: Arc<ClientConfig>,
    http_2_or_http_1: Arc<ClientConfig>,
}

impl TlsClient {
    /// Makes a client that trusts the CAs from `trust` for every server.
    pub(super) fn new(trust: TrustSource) -> Self {
        Self { trust, configs: Mutex::default() }
    }

    /// Does the handshake on `stream`. `extra_authorities` are CAs, in PEM, for this server alone.
    pub(super) async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
        host: &Host,
        extra_authorities: Vec<u8>,
        offer: Offer,
    ) -> Result<TlsStream<S>, Failure> {
        let config = self.config(extra_authorities, offer);
        let server_name = match host {
            Host::Name(name) => ServerName::try_from(name.to_string())
                .map_err(|error| Failure::from_error(&error))?,
            Host::Address(address) => ServerName::from(*address),
        };
        let handshake = TlsConnector::from(config).connect(server_name, stream);
        handshake.await.map_err(|error| handshake_failure(&error))
    }

    fn config(&self, extra_authorities: Vec<u8>, offer: Offer) -> Arc<ClientConfig> {
        let mut all_configs = locked(&self.configs);
        let configs = all_configs
            .entry(extra_authorities)
            .or_insert_with_key(|extra_authorities| self.build_configs(extra_authorities));
        match offer {
            Offer::Http1Only => configs.http_1_only.clone(),
            Offer::Http2OrHttp1 => configs.http_2_or_http_1.clone(),
        }
    }

    fn build_configs(&self, extra_authorities: &[u8]) -> Configs {
        let mut roots = RootCertStore::empty();
        for pem in [&(self.trust)(), extra_authorities] {
            let certificates = parse_certificates(pem).into_iter().map(CertificateDer::from);
            roots.add_parsable_certificates(certificates);
        }
        let base = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        let offering = |protocols: &[&str]| {
            let mut config = base.clone();
            config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
            Arc::new(config)
        };
        Configs {
            http_1_only: offering(&["http/1.1"]),
            http_2_or_http_1: offering(&["h2", "http/1.1"]),
        }
    }
}

fn handshake_failure(error: &io::Error) -> Failure {
    let tls_error = error.get_ref().and_then(|inner| inner.downcast_ref());
    if let Some(rustls::Error::InvalidCertificate(fault)) = tls_error {
        let reason = format!(
            "the host does not trust its certificate ({fault}); name its CA in SSL_CERT_FILE, or list it in network.tunnel"
        );
        return Failure::UntrustedCertificate { fault: fault.to_string(), reason };
    }
    Failure::unreachable(format!("TLS failed: {error}"))
}
