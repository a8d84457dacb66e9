//! Hadoop's configuration files, with the includes and variables that hdfs-native does not follow.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};
use serde::{Deserialize, Serialize};

use crate::storage::settings::variable;

/// Only these concern an HDFS client. Others may hold the keys of other stores.
const PREFIXES: [&str; 6] =
    ["dfs.", "fs.default", "fs.permissions.", "hadoop.rpc.", "hadoop.security.", "ipc."];

/// How deep includes go, and how many variables one value has. Either may form a cycle.
const MOST_STEPS: usize = 20;

type Properties = BTreeMap<String, String>;

#[derive(Clone, Serialize, Deserialize)]
pub struct HdfsSettings {
    pub(super) properties: Properties,
    /// `HADOOP_USER_NAME`. Without it, each process gives its login name.
    pub(super) user: Option<String>,
}

impl HdfsSettings {
    pub fn read() -> Self {
        let in_home = || variable("HADOOP_HOME").map(|home| Path::new(&home).join("etc/hadoop"));
        let mut all = Properties::new();
        if let Some(dir) = variable("HADOOP_CONF_DIR").map(PathBuf::from).or_else(in_home) {
            for file in ["core-site.xml", "hdfs-site.xml"] {
                read_file(&dir.join(file), 0, &mut all);
            }
        }
        let wanted = all.iter().filter(|(name, _)| {
            PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !name.contains("password")
        });
        let properties = wanted.map(|(name, value)| (name.clone(), expand(value, &all))).collect();
        Self { properties, user: variable("HADOOP_USER_NAME") }
    }
}

/// Adds the properties of the file at `path`. hdfs-native reads it too, and reports any fault.
fn read_file(path: &Path, depth: usize, properties: &mut Properties) {
    let Ok(text) = fs::read_to_string(path) else { return };
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let Ok(document) = Document::parse_with_options(&text, options) else { return };
    for element in document.descendants() {
        let text_of = |name: &str| {
            let child = element.children().find(|child: &Node<'_, '_>| child.has_tag_name(name));
            Some(child?.text()?.trim().to_owned())
        };
        match (element.tag_name().name(), element.attribute("href")) {
            ("property", _) => properties.extend(text_of("name").zip(text_of("value"))),
            ("include", Some(other)) if depth < MOST_STEPS => {
                let other = other.strip_prefix("file://").unwrap_or(other);
                read_file(&path.with_file_name("").join(other), depth + 1, properties);
            }
            _ => {}
        }
    }
}

/// `value` with each `${NAME}`, `${env.NAME}` and `${env.NAME:-DEFAULT}` filled in.
fn expand(value: &str, properties: &Properties) -> String {
    let mut value = value.to_owned();
    for _ in 0..MOST_STEPS {
        let Some(start) = value.rfind("${") else { break };
        let Some(end) = value[start..].find('}').map(|len| start + len) else { break };
        let name = &value[start + 2..end];
        let filled = match name.strip_prefix("env.").map(|name| (name, name.split_once(":-"))) {
            Some((_, Some((name, default)))) => variable(name).or(Some(default.into())),
            Some((name, None)) => variable(name),
            None => properties.get(name).cloned(),
        };
        let Some(filled) = filled else { break };
        value.replace_range(start..=end, &filled);
    }
    value
}
