//! The `AWS_*` variables, and the profile in `~/.aws` that stands in for those that are unset.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::storage::settings::variable;

pub(super) const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
pub(super) const SECRET: &str = "AWS_SECRET_ACCESS_KEY";
pub(super) const TOKEN: &str = "AWS_SESSION_TOKEN";

/// What a profile may set beside its keys. Each is `AWS_` and its name in capitals as a variable.
const PROFILE_SETTINGS: [&str; 4] = ["region", "endpoint_url", "ca_bundle", "max_attempts"];

/// Ways in which a profile gets keys that only the AWS CLI and SDKs can follow.
const INDIRECT_KEYS: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "credential_process"];

#[derive(Clone, Serialize, Deserialize)]
pub struct S3Settings {
    pub(super) variables: BTreeMap<String, String>,
    /// What to tell the user if there are no keys.
    pub(super) no_keys: String,
    /// The contents of `AWS_CA_BUNDLE`, or why it cannot be read.
    pub(super) certificates: Option<Result<Vec<u8>, String>>,
}

impl S3Settings {
    pub fn read() -> Self {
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
        for name in PROFILE_SETTINGS {
            if let Some(value) = profile.settings.get(name) {
                variables.entry(format!("AWS_{}", name.to_uppercase())).or_insert(value.clone());
            }
        }
        let Profile { name, places, .. } = profile;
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
        Self { variables, no_keys, certificates }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }
}

/// The profile that `AWS_PROFILE` names.
struct Profile {
    name: String,
    settings: BTreeMap<String, String>,
    /// The files that it was looked for in, for a message.
    places: String,
}

impl Profile {
    fn read() -> Self {
        let name = variable("AWS_PROFILE").unwrap_or("default".into());
        let (mut settings, mut places) = (BTreeMap::new(), Vec::new());
        let files = [("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")];
        for (moved_by, file) in files {
            let in_home = || env::home_dir().unwrap_or_default().join(".aws").join(file);
            let path = variable(moved_by).map_or_else(in_home, PathBuf::from);
            let text = fs::read_to_string(&path);
            places.push(match &text {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    format!("{} ({cause})", path.display())
                }
                _ => path.display().to_string(),
            });
            for (key, value) in section(&text.unwrap_or_default(), &name) {
                settings.entry(key.to_lowercase()).or_insert(value.into());
            }
        }
        Self { name, settings, places: places.join(" or ") }
    }
}

/// The settings under `[NAME]` or `[profile NAME]` in the INI file `text`.
fn section<'a>(text: &'a str, name: &str) -> Vec<(&'a str, &'a str)> {
    let (mut settings, mut is_inside, mut parent_indent) = (Vec::new(), false, None);
    for line in text.lines() {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = heading.strip_prefix("profile ").unwrap_or(heading).trim() == name;
            parent_indent = None;
        } else if let Some((key, value)) = line.split_once('=')
            && is_inside
            && !line.starts_with(['#', ';'])
            // Indented lines under a name with no value are the settings of one service.
            && parent_indent.is_none_or(|parent| indent <= parent)
        {
            parent_indent = value.trim().is_empty().then_some(indent);
            settings.extend(parent_indent.is_none().then_some((key.trim(), value.trim())));
        }
    }
    settings
}
