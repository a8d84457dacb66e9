//! Mutual authentication and encryption between hosts.
//!
//! All processes of a job derive the same Ed25519 key. Each end of a TLS 1.3 connection presents it
//! as a raw public key (RFC 7250), proves that it holds the private half, and accepts no other.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::num::NonZeroU32;
use std::sync::Arc;

use ring::pbkdf2;
use ring::rand::{SecureRandom, SystemRandom};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::ring::{cipher_suite, sign};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Connection,
    DigitallySignedStruct, DistinguishedName, ServerConfig, ServerConnection, SignatureScheme,
};
use serde::{Deserialize, Serialize};

use super::wire::Outgoing;
use crate::{Error, Result};

/// How much is encrypted for, or read by, one system call.
pub(super) const BATCH_BYTES: usize = 128 << 10;

/// Anyone who can connect sees the public key and can test guesses against it, so a secret must be
/// long, and each guess is made slow.
const MIN_SECRET_BYTES: usize = 16;
const STRETCH_ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

/// What comes before an Ed25519 seed in PKCS #8 (RFC 8410, section 7).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// The seed of the key that a job's processes share.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JobKey([u8; 32]);

impl JobKey {
    pub fn fresh() -> Result<Self> {
        let mut seed = [0; 32];
        SystemRandom::new().fill(&mut seed).map_err(|_| {
            Error::Cluster("the system gives no random bytes for the job's secret".into())
        })?;
        Ok(Self(seed))
    }

    pub fn from_secret(secret: &[u8]) -> Result<Self> {
        // A secret that was kept in a file often ends in a newline on some hosts only.
        let secret = secret.trim_ascii();
        if secret.len() < MIN_SECRET_BYTES {
            return Err(Error::Usage(format!(
                "--process needs a secret of at least {MIN_SECRET_BYTES} characters in BYKEY_SECRET, \
                 the same for every process; `openssl rand -hex 32` makes one"
            )));
        }
        let mut seed = [0; 32];
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            STRETCH_ROUNDS,
            b"bykey job key",
            secret,
            &mut seed,
        );
        Ok(Self(seed))
    }
}

/// Makes connections on which only holders of one [`JobKey`] can talk.
pub(super) struct Tls {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Tls {
    pub fn new(key: &JobKey) -> Result<Self, rustls::Error> {
        let signer = sign::any_eddsa_type(&[PKCS8_PREFIX, &key.0].concat().into())?;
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

/// An authenticated connection. Unlike rustls's own stream it reads and writes many records a
/// system call, and a write reports its own error.
pub(super) struct TlsStream {
    session: Connection,
    socket: BufReader<TcpStream>,
}

impl TlsStream {
    fn shake_hands(mut session: Connection, mut socket: TcpStream) -> io::Result<Self> {
        while session.is_handshaking() {
            session.complete_io(&mut socket)?;
        }
        session.set_buffer_limit(Some(BATCH_BYTES));
        Ok(Self { session, socket: BufReader::with_capacity(BATCH_BYTES, socket) })
    }

    pub fn socket(&self) -> &TcpStream {
        self.socket.get_ref()
    }
}

impl Read for TlsStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.session.reader().read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => return Err(cause),
                Err(_) if filled > 0 && self.socket.buffer().is_empty() => break,
                Err(_) => {
                    self.socket.fill_buf()?;
                    self.session.read_tls(&mut self.socket)?;
                    self.session.process_new_packets().map_err(io::Error::other)?;
                }
            }
        }
        Ok(filled)
    }
}

impl Write for TlsStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.session.writer().write(bytes)?;
        self.flush()?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.session.wants_write() {
            match self.session.write_tls(self.socket.get_mut()) {
                Err(cause) if cause.kind() != io::ErrorKind::Interrupted => return Err(cause),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Outgoing for TlsStream {
    fn close(&mut self) -> io::Result<()> {
        self.session.send_close_notify();
        self.flush()
    }
}

/// Accepts the job's own public key, and no other. rustls checks the proof of possession.
#[derive(Debug)]
struct SameKey {
    public: SubjectPublicKeyInfoDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl SameKey {
    fn check(&self, presented: &CertificateDer<'_>) -> Verdict<()> {
        if presented[..] == self.public[..] {
            Ok(())
        } else {
            Err(CertificateError::ApplicationVerificationFailure.into())
        }
    }
}

/// The methods that rustls's two verifier traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            verify_tls13_signature_with_raw_key(message, &self.public, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for SameKey {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        self.check(presented).map(|()| ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for SameKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        self.check(presented).map(|()| ClientCertVerified::assertion())
    }

    verify_signatures!();
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    fn fresh() -> Tls {
        Tls::new(&JobKey::fresh().unwrap()).unwrap()
    }

    fn shake_hands(client: &Tls, server: &Tls) -> (io::Result<TlsStream>, io::Result<TlsStream>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        thread::scope(|scope| {
            let accepted = scope.spawn(|| server.accept(listener.accept().unwrap().0));
            (client.connect(socket), accepted.join().unwrap())
        })
    }

    /// A lane is only written at one end and only read at the other, yet must outlive many keys.
    #[test]
    fn a_one_way_stream_survives_key_updates() {
        let tls = fresh();
        let (sender, receiver) = shake_hands(&tls, &tls);
        let mut sender = sender.unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let sent: Vec<u8> = (0..3_000_000).map(|_| random.u8(..)).collect();
        let mut received = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| receiver.unwrap().read_to_end(&mut received).unwrap());
            let (small, large) = sent.split_at(1_000_000);
            for piece in small.chunks(9_973).chain([large]) {
                sender.write_all(piece).unwrap();
                sender.session.refresh_traffic_keys().unwrap();
            }
            sender.close().unwrap();
        });
        assert!(received == sent);
    }

    #[test]
    fn a_stream_that_is_cut_short_is_an_error() {
        let tls = fresh();
        let (sender, receiver) = shake_hands(&tls, &tls);
        sender.unwrap().write_all(b"half").unwrap();
        let error = receiver.unwrap().read_to_end(&mut Vec::new()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
    }

    #[test]
    fn both_ends_learn_of_a_wrong_key() {
        let (client, server) = shake_hands(&fresh(), &fresh());
        assert!(is_wrong_key(&client.err().unwrap()));
        assert!(is_wrong_key(&server.err().unwrap()));
    }

    #[test]
    fn a_client_that_trusts_the_server_must_still_hold_the_key() {
        let (server, mut client) = (fresh(), fresh());
        let mut config = ClientConfig::clone(&server.client);
        config.client_auth_cert_resolver = Arc::clone(&client.client.client_auth_cert_resolver);
        client.client = config.into();
        assert!(is_wrong_key(&shake_hands(&client, &server).1.err().unwrap()));
    }

    #[test]
    fn a_secret_gives_one_key_and_must_be_long() {
        let key = |secret: &str| JobKey::from_secret(secret.as_bytes()).map(|key| key.0);
        assert_eq!(key("0123456789abcdef").unwrap(), key("0123456789abcdef\n").unwrap());
        assert_ne!(key("0123456789abcdef").unwrap(), key("0123456789abcdeg").unwrap());
        assert!(matches!(key("0123456789abcde"), Err(Error::Usage(_))));
    }
}
