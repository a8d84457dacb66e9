//! The `AWS_*` variables, and the profile in `~/.aws` that stands in for those that are unset.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::storage::S3Auth;
use crate::storage::settings::variable;

pub(super) const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
pub(super) const SECRET: &str = "AWS_SECRET_ACCESS_KEY";
pub(super) const TOKEN: &str = "AWS_SESSION_TOKEN";

/// The variables that name a server. The first that is set counts.
pub(super) const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];

/// What a profile may set beside its keys and its server. Each is `AWS_` and its name in capitals as a variable.
const PROFILE_SETTINGS: [&str; 3] = ["region", "ca_bundle", "max_attempts"];

/// Ways in which a profile gets keys that only the AWS CLI and SDKs can follow.
const INDIRECT_KEYS: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "credential_process"];

/// It holds secrets, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct S3Settings {
    pub(super) variables: BTreeMap<String, String>,
    /// What to tell the user if there are no keys.
    pub(super) no_keys: String,
    /// What to tell the user if `AWS_PROFILE` names no profile. The one that was meant may name a server.
    pub(super) no_profile: Option<String>,
    /// The contents of `AWS_CA_BUNDLE`, or why it cannot be read.
    pub(super) certificates: Option<Result<Vec<u8>, String>>,
}

impl S3Settings {
    pub fn read(auth: S3Auth) -> Self {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let mut variables: BTreeMap<_, _> = names
            .filter(|name| name.starts_with("AWS_"))
            .filter_map(|name| variable(&name).map(|value| (name, value)))
            .collect();
        if let Some(region) = variables.remove("AWS_DEFAULT_REGION") {
            variables.entry("AWS_REGION".into()).or_insert(region);
        }
        let profile = Profile::read();
        let is_indirect = INDIRECT_KEYS.iter().any(|name| profile.settings.contains_key(*name));
        let has_own_keys = variables.contains_key(KEY_ID) || variables.contains_key(SECRET);
        // Keys and their token come from one place.
        if !has_own_keys {
            variables.remove(TOKEN);
            for name in [KEY_ID, SECRET, TOKEN].into_iter().filter(|_| !is_indirect) {
                let value = profile.settings.get(&name.to_lowercase());
                variables.extend(value.map(|value| (name.into(), value.clone())));
            }
        }
        if auth != S3Auth::Keys {
            variables.retain(|name, _| ![KEY_ID, SECRET, TOKEN].contains(&&**name));
        }
        if !ENDPOINTS.iter().any(|name| variables.contains_key(*name)) {
            variables
                .extend(profile.endpoint().map(|url| ("AWS_ENDPOINT_URL".into(), url.clone())));
        }
        for name in PROFILE_SETTINGS {
            if let Some(value) = profile.settings.get(name) {
                variables.entry(format!("AWS_{}", name.to_uppercase())).or_insert(value.clone());
            }
        }
        let Profile { name, places, is_found, .. } = profile;
        let no_profile = (!is_found && name != "default").then(|| {
            format!("AWS_PROFILE is {name:?}, and there is no such profile in {places}; correct or unset it")
        });
        let no_keys = if has_own_keys {
            format!("only one of {KEY_ID} and {SECRET} is set; set both")
        } else if is_indirect {
            format!(
                "the profile {name:?} has no keys of its own; run `eval \"$(aws configure \
                 export-credentials --format env)\"` first"
            )
        } else {
            format!(
                "found no credentials in {KEY_ID} and {SECRET}, nor for the profile {name:?} in \
                 {places}; set them, or give --s3-auth instance for this machine's role, or \
                 --s3-auth none for a public bucket"
            )
        };
        let certificates = variables.get("AWS_CA_BUNDLE").map(|path| {
            fs::read(path).map_err(|cause| format!("cannot read AWS_CA_BUNDLE, {path}: {cause}"))
        });
        Self { variables, no_keys, no_profile, certificates }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }
}

/// The profile that `AWS_PROFILE` names.
struct Profile {
    name: String,
    is_found: bool,
    /// A setting of one service is named like `s3.endpoint_url`.
    settings: BTreeMap<String, String>,
    /// The files that it was looked for in, for a message.
    places: String,
}

impl Profile {
    fn read() -> Self {
        let name = variable("AWS_PROFILE").unwrap_or("default".into());
        let (mut settings, mut places, mut is_found) = (BTreeMap::new(), Vec::new(), false);
        let files = [("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")];
        for (moved_by, file) in files {
            let in_home = || env::home_dir().unwrap_or_default().join(".aws").join(file);
            let path = variable(moved_by).map_or_else(in_home, PathBuf::from);
            let text = fs::read(&path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            places.push(match &text {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    format!("{} ({cause})", path.display())
                }
                _ => path.display().to_string(),
            });
            let text = text.unwrap_or_default();
            let own = section(&text, |heading| {
                heading.strip_prefix("profile ").unwrap_or(heading).trim() == name
            });
            is_found |= own.is_some();
            for (key, value) in own.into_iter().flatten() {
                settings.entry(key).or_insert(value);
            }
            let services = settings.get("services").and_then(|services: &String| {
                section(&text, |heading| {
                    heading.strip_prefix("services ").map(str::trim) == Some(services)
                })
            });
            settings
                .extend(services.into_iter().flatten().filter(|(key, _)| key.starts_with("s3.")));
        }
        Self { name, is_found, settings, places: places.join(" or ") }
    }

    /// The server that it names for S3, or else for all services.
    fn endpoint(&self) -> Option<&String> {
        self.settings.get("s3.endpoint_url").or(self.settings.get("endpoint_url"))
    }
}

/// The settings of the INI file `text` under the heading that `is_wanted`, if it has that heading.
fn section(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<Vec<(String, String)>> {
    let (mut settings, mut is_inside, mut service) = (None, false, None);
    for line in text.lines() {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (is_inside, service) = (is_wanted(heading.trim()), None);
            settings = settings.or(is_inside.then(Vec::new));
        } else if let Some((key, value)) = line.split_once('=')
            && let Some(settings) = settings.as_mut().filter(|_| is_inside)
            && !line.starts_with(['#', ';'])
        {
            let (key, value) = (key.trim().to_lowercase(), value.trim().to_owned());
            // Indented lines under a name with no value are the settings of one service.
            service = service.filter(|(_, own_indent)| indent > *own_indent);
            match &service {
                Some((name, _)) => settings.push((format!("{name}.{key}"), value)),
                None if value.is_empty() => service = Some((key, indent)),
                None => settings.push((key, value)),
            }
        }
    }
    settings
}
