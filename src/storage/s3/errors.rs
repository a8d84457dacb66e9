//! Turns S3's answers and its client's errors into one line, and tells which may pass.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};

use object_store::client::{HttpError, HttpErrorKind};

use super::Bucket;
use super::requests::field;
use crate::storage::remote::not_found;
use crate::storage::remote::retry::Fault;

/// Codes that may pass, whatever status they come with. Completing an upload can fail with 200.
const PASSING: [&str; 6] = [
    "ConditionalRequestConflict",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
];

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

impl Bucket {
    /// The fault of an answer with `status` and `body`.
    ///
    /// Only the body's code and message are shown. The rest may repeat the request, with its token.
    pub(super) fn refusal(&self, status: u16, body: &str) -> Fault {
        let document = roxmltree::Document::parse(body.trim()).ok();
        let text = |name| document.as_ref().and_then(|body| field(body.root_element(), name));
        let (code, message) = (text("Code").unwrap_or_default(), text("Message"));
        let words = message.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        let words = self.secrets.iter().fold(words, |words, secret| words.replace(secret, "***"));
        let reason =
            reqwest::StatusCode::from_u16(status).ok().and_then(|it| it.canonical_reason());
        let code = if code.is_empty() { reason.unwrap_or_default() } else { code };
        let mut problem = format!("S3 answered {status} {code:.80}");
        if !words.is_empty() {
            problem += &format!(": {:.300}", words.trim_end_matches('.'));
        }
        let with =
            |kind, advice: &str| Fault::Final(io::Error::new(kind, problem.clone() + advice));
        match (status, code) {
            (_, "NoSuchBucket") => {
                Fault::Final(io::Error::other(format!("there is no bucket {}", self.name)))
            }
            (404, "NoSuchUpload") => with(ErrorKind::NotFound, ""),
            (404, _) => not_found().into(),
            (412, _) => with(ErrorKind::AlreadyExists, ""),
            (501, _) => with(ErrorKind::Unsupported, ""),
            (301 | 307, _) | (_, "AuthorizationHeaderMalformed") => with(
                ErrorKind::Other,
                &format!("; set AWS_REGION to the bucket's region, which is not {}", self.region),
            ),
            (401 | 403, _) if !self.is_signed => {
                with(ErrorKind::PermissionDenied, "; leave out --s3-auth none, and give keys")
            }
            (401 | 403, _) => {
                with(ErrorKind::PermissionDenied, "; check the keys and their permissions")
            }
            (408 | 429 | 500.., _) => Fault::Passing(io::Error::other(problem)),
            // An answer that was cut in the middle of its error has no code.
            (200, _) if document.is_none() => Fault::Passing(io::Error::other(problem)),
            _ if PASSING.contains(&code) => Fault::Passing(io::Error::other(problem)),
            _ => with(ErrorKind::Other, ""),
        }
    }

    /// The fault of a request that got no whole answer.
    pub(super) fn transport_fault(&self, error: &HttpError) -> Fault {
        let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
        let server = self.url.split('/').take(3).collect::<Vec<_>>().join("/");
        if cause.contains("certificate") {
            return Fault::Final(io::Error::other(format!(
                "{server} cannot be verified: {cause}; if you trust its issuer, name that \
                 certificate in AWS_CA_BUNDLE"
            )));
        }
        match error.kind() {
            HttpErrorKind::InvalidRequest => Fault::Final(io::Error::other(cause)),
            _ => Fault::Silence(io::Error::other(format!("no answer from {server}: {cause}"))),
        }
    }

    /// object_store keeps the type of an error's answer private, so that is read from its text.
    pub(super) fn fault(&self, error: object_store::Error) -> Fault {
        if let Some(error) = causes(&error).find_map(|cause| cause.downcast_ref::<HttpError>()) {
            return self.transport_fault(error);
        }
        let text = causes(&error).last().map(ToString::to_string).unwrap_or_default();
        if let Some(answer) = text.strip_prefix("Server returned non-2xx status code: ") {
            let status = answer.get(..3).and_then(|status| status.parse().ok()).unwrap_or(0);
            self.refusal(status, answer.split_once(": ").map_or("", |parts| parts.1))
        } else if let Some(body) = text.strip_prefix("Server returned error response: ") {
            self.refusal(200, body)
        } else if text.starts_with("Received redirect") {
            self.refusal(301, "")
        } else {
            Fault::Final(io::Error::other(text.lines().next().unwrap_or_default().to_owned()))
        }
    }

    /// The fault of a failure to get the keys of the machine's role.
    pub(super) fn role_fault(&self, error: object_store::Error) -> Fault {
        let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
        let cause = cause.lines().next().unwrap_or_default().trim_end_matches([':', ' ']);
        Fault::Silence(io::Error::other(format!(
            "--s3-auth instance got no keys from the metadata service: {cause:.200}"
        )))
    }
}
