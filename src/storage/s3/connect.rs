//! Builds the clients of one bucket from the settings.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector, ReqwestConnector};
use object_store::{Certificate, ClientOptions, RetryConfig, StaticCredentialProvider};

use super::Bucket;
use super::settings::{ENDPOINTS, KEY_ID, S3Settings, SECRET, TOKEN};
use crate::storage::S3Auth;
use crate::storage::remote::retry::Retries;

/// The variables that object_store is given as they are. None of them can switch off the check of
/// certificates, or make it look for credentials.
const PASSED_ON: [&str; 7] = [
    "AWS_CHECKSUM_ALGORITHM",
    "AWS_REQUEST_PAYER",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SSE_BUCKET_KEY_ENABLED",
    "AWS_SSE_CUSTOMER_KEY_BASE64",
    "AWS_SSE_KMS_KEY_ID",
    "AWS_UNSIGNED_PAYLOAD",
];

/// The variables by which a container is told of its role.
const OF_A_ROLE: [&str; 7] = [
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_ENDPOINT_URL_STS",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

/// How long the answer to an upload may take, which includes sending its block.
const LONGEST_ANSWER: Duration = Duration::from_secs(120);

impl Bucket {
    pub fn new(name: &str, settings: &S3Settings, auth: S3Auth) -> io::Result<Self> {
        if let Some(problem) = &settings.no_profile {
            return Err(io::Error::other(problem.clone()));
        }
        let region = settings.get("AWS_REGION").unwrap_or("us-east-1");
        let url = bucket_url(name, region, settings)?;
        // This fails only if the program has chosen a provider itself.
        #[allow(deprecated, reason = "ring builds with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = AmazonS3Builder::new().with_bucket_name(name).with_region(region);
        // Retries are ours, so that one rule bounds them all.
        let builder = builder.with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let credentials = match auth {
            S3Auth::Keys => keys(settings)?,
            S3Auth::Instance => role(builder.clone(), settings)?,
            S3Auth::None => fixed("", "", None),
        };
        let options = client_options(&url, settings)?;
        let http = ReqwestConnector::default().connect(&options).map_err(io::Error::other)?;
        let builder = builder
            // Without a provider, object_store would call the metadata address.
            .with_credentials(credentials)
            .with_skip_signature(auth == S3Auth::None)
            .with_endpoint(&url)
            .with_virtual_hosted_style_request(true)
            // Hashing every block would take a core. The AWS CLI leaves that to TLS too.
            .with_unsigned_payload(true)
            .with_http_connector(SharedClient(http.clone()));
        let objects =
            configured(builder, &PASSED_ON, settings).build().map_err(io::Error::other)?;
        let secrets = [KEY_ID, SECRET, TOKEN, "AWS_SSE_CUSTOMER_KEY_BASE64"];
        Ok(Self {
            name: name.into(),
            region: region.into(),
            url,
            objects,
            http,
            is_signed: auth != S3Auth::None,
            requester_pays: settings
                .get("AWS_REQUEST_PAYER")
                .is_some_and(|payer| payer.eq_ignore_ascii_case("requester") || is_true(payer)),
            secrets: secrets.iter().flat_map(|name| settings.get(name)).map(Into::into).collect(),
            retries: Retries::new(
                settings.get("AWS_MAX_ATTEMPTS").and_then(|most| most.parse().ok()),
            ),
        })
    }
}

fn is_true(value: &str) -> bool {
    value.eq_ignore_ascii_case("true")
}

/// The URL that a key follows.
fn bucket_url(name: &str, region: &str, settings: &S3Settings) -> io::Result<String> {
    let endpoint = ENDPOINTS.into_iter().find_map(|name| Some((name, settings.get(name)?)));
    let Some((variable, endpoint)) = endpoint else {
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(io::Error::other(
                "AWS_REGION is not the name of a region, such as eu-west-1",
            ));
        }
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        // Amazon's certificate covers no bucket's name that has a dot.
        let is_host_name =
            !name.contains(|letter: char| letter.is_uppercase() || "._".contains(letter));
        return Ok(if is_host_name {
            format!("https://{name}.s3.{region}.{domain}")
        } else {
            format!("https://s3.{region}.{domain}/{name}")
        });
    };
    let url = reqwest::Url::parse(endpoint).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.authority().find('@').is_none()
            && url.query().or(url.fragment()).is_none()
    });
    let url = url.ok_or_else(|| {
        io::Error::other(format!("{variable} must have the form https://HOST or http://HOST:PORT"))
    })?;
    let endpoint = url.as_str().trim_end_matches('/');
    Ok(if settings.get("AWS_VIRTUAL_HOSTED_STYLE_REQUEST").is_some_and(is_true) {
        endpoint.replacen("://", &format!("://{name}."), 1)
    } else {
        format!("{endpoint}/{name}")
    })
}

fn client_options(url: &str, settings: &S3Settings) -> io::Result<ClientOptions> {
    let is_plain = url.starts_with("http:");
    let options = ClientOptions::new()
        .with_allow_http(is_plain)
        .with_no_system_certificates(is_plain)
        .with_timeout_disabled()
        .with_read_timeout(LONGEST_ANSWER);
    let Some(bundle) = settings.certificates.clone().filter(|_| !is_plain) else {
        return Ok(options);
    };
    let certificates = Certificate::from_pem_bundle(&bundle.map_err(io::Error::other)?)
        .map_err(|_| io::Error::other("AWS_CA_BUNDLE is not a file of PEM certificates"))?;
    Ok(certificates.into_iter().fold(options, ClientOptions::with_root_certificate))
}

fn fixed(key_id: &str, secret: &str, token: Option<&str>) -> AwsCredentialProvider {
    let (key_id, secret_key, token) = (key_id.into(), secret.into(), token.map(Into::into));
    Arc::new(StaticCredentialProvider::new(AwsCredential { key_id, secret_key, token }))
}

fn keys(settings: &S3Settings) -> io::Result<AwsCredentialProvider> {
    let keys = settings.get(KEY_ID).zip(settings.get(SECRET));
    let (key_id, secret) = keys.ok_or_else(|| io::Error::other(settings.no_keys.clone()))?;
    Ok(fixed(key_id, secret, settings.get(TOKEN)))
}

/// The provider that asks for the role's keys, and renews them. Only `--s3-auth instance` comes here.
fn role(mut builder: AmazonS3Builder, settings: &S3Settings) -> io::Result<AwsCredentialProvider> {
    let is_in_container = OF_A_ROLE.iter().any(|name| settings.get(name).is_some());
    // object_store reads neither of these variables.
    if let Some(endpoint) = settings.get("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
    } else if settings.get("AWS_EC2_METADATA_DISABLED").is_some_and(is_true) && !is_in_container {
        return Err(io::Error::other(
            "--s3-auth instance needs the metadata service, and AWS_EC2_METADATA_DISABLED is true; \
             unset that",
        ));
    }
    let asking = configured(builder, &OF_A_ROLE, settings).build().map_err(io::Error::other)?;
    Ok(Arc::clone(asking.credentials()))
}

fn configured(builder: AmazonS3Builder, names: &[&str], settings: &S3Settings) -> AmazonS3Builder {
    let set = names.iter().filter_map(|name| Some((name.to_lowercase(), settings.get(name)?)));
    set.fold(builder, |builder, (name, value)| {
        builder.with_config(name.parse::<AmazonS3ConfigKey>().expect("object_store has it"), value)
    })
}

/// Gives object_store the connections that our own requests use.
#[derive(Debug)]
struct SharedClient(HttpClient);

impl HttpConnector for SharedClient {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.0.clone())
    }
}
