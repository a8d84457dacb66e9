//! The key of a job, made at random or from the user's secret.

use std::num::NonZeroU32;

use ring::pbkdf2;
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Anyone who can connect sees the public key and can test guesses against it, so a secret must be
/// long, and each guess is made slow.
const MIN_SECRET_BYTES: usize = 16;
const STRETCH_ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

/// What comes before an Ed25519 seed in PKCS #8 (RFC 8410, section 7).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// The seed of the key that a job's processes share.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobKey([u8; 32]);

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

    /// The private key, in PKCS #8.
    pub(super) fn pkcs8(&self) -> Vec<u8> {
        [PKCS8_PREFIX, &self.0].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_gives_one_key_and_must_be_long() {
        let key = |secret: &str| JobKey::from_secret(secret.as_bytes()).map(|key| key.0);
        assert_eq!(key("0123456789abcdef").unwrap(), key("0123456789abcdef\n").unwrap());
        assert_ne!(key("0123456789abcdef").unwrap(), key("0123456789abcdeg").unwrap());
        assert!(matches!(key("0123456789abcde"), Err(Error::Usage(_))));
    }
}
