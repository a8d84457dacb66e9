//! Mutual authentication and encryption between hosts.
//!
//! All processes of a job derive the same Ed25519 key. Each end of a TLS 1.3 connection presents it
//! as a raw public key (RFC 7250), proves that it holds the private half, and accepts no other.

mod key;
mod stream;
#[cfg(test)]
mod tests;
mod verifier;

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{cipher_suite, sign};
use rustls::pki_types::ServerName;
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, ServerConfig,
    ServerConnection,
};

pub(super) use self::key::JobKey;
pub(super) use self::stream::{BATCH_BYTES, TlsStream};
use self::verifier::SameKey;

/// Makes connections on which only holders of one [`JobKey`] can talk.
pub(super) struct Tls {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Tls {
    pub fn new(key: &JobKey) -> Result<Self, rustls::Error> {
        let signer = sign::any_eddsa_type(&key.pkcs8().into())?;
        let public = signer.public_key().expect("an Ed25519 key has a public half").into_owned();
        let certified = Arc::new(CertifiedKey::new(vec![public.to_vec().into()], signer));
        let cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256];
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is far lighter to build"
        )]
        let defaults = rustls::crypto::ring::default_provider();
        let provider = Arc::new(CryptoProvider { cipher_suites, ..defaults });
        let verifier =
            Arc::new(SameKey { public, algorithms: provider.signature_verification_algorithms });

        let mut client = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(
                certified.clone(),
            )));
        client.resumption = Resumption::disabled();
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(certified)));
        server.send_tls13_tickets = 0;
        Ok(Self { client: client.into(), server: server.into() })
    }

    pub fn connect(&self, socket: TcpStream) -> io::Result<TlsStream> {
        let name = ServerName::from(socket.peer_addr()?.ip());
        let session =
            ClientConnection::new(Arc::clone(&self.client), name).map_err(io::Error::other)?;
        TlsStream::shake_hands(session.into(), socket)
    }

    /// Returns once the other end has proved that it holds the key.
    pub fn accept(&self, socket: TcpStream) -> io::Result<TlsStream> {
        let session = ServerConnection::new(Arc::clone(&self.server)).map_err(io::Error::other)?;
        TlsStream::shake_hands(session.into(), socket)
    }
}

/// Whether a handshake failed because its two ends hold different keys.
pub(super) fn is_wrong_key(error: &io::Error) -> bool {
    matches!(
        error.get_ref().and_then(|cause| cause.downcast_ref()),
        Some(
            rustls::Error::InvalidCertificate(CertificateError::ApplicationVerificationFailure)
                | rustls::Error::AlertReceived(AlertDescription::AccessDenied)
        )
    )
}
