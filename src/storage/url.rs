//! Tells a URL from a path. To the system, `hdfs://host/dir` lies in a local folder named `hdfs:`.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A kind of store.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Scheme {
    Hdfs,
    S3,
}

impl Scheme {
    fn named(name: &str) -> Option<Self> {
        let known = [("hdfs", Self::Hdfs), ("s3", Self::S3), ("s3a", Self::S3)];
        known.into_iter().find(|known| known.0.eq_ignore_ascii_case(name)).map(|known| known.1)
    }

    /// The error of a build that lacks this store.
    pub fn not_built(self) -> io::Error {
        let feature = if self == Self::Hdfs { "hdfs" } else { "s3" };
        io::Error::other(format!(
            "this program was built without bykey's Cargo feature `{feature}`; build it with that feature"
        ))
    }
}

/// A place in a store. Its text is taken as it is, with no percent-encoding, as Hadoop and the AWS CLI do.
pub(super) struct Url<'a> {
    pub scheme: Scheme,
    /// The bucket, or the NameNode or name service. It is empty for Hadoop's default file system.
    pub authority: &'a str,
    /// The text before the path, and the path.
    origin: &'a str,
    path: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for a local path. A URL that no store can have is an error.
    pub fn parse(path: &'a Path) -> Result<Option<Self>> {
        let Some(name) = scheme(path) else { return Ok(None) };
        let refuse = |problem: &str| Error::Usage(format!("{} {problem}", shown(path)));
        let Some(scheme) = Scheme::named(name) else {
            let way_out = if name.eq_ignore_ascii_case("file") {
                "give the plain path, such as /data/events"
            } else {
                "give a local path, an hdfs:// or s3:// URL, or pipe the rows through that store's \
                 own client"
            };
            return Err(refuse(&format!("is a URL, and {name}:// is not supported; {way_out}")));
        };
        let text = path.to_str().ok_or_else(|| refuse("is not UTF-8, as a URL must be"))?;
        let rest = &text[name.len() + 1..];
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        if has_user(text) {
            return Err(refuse(match scheme {
                Scheme::Hdfs => "names a user; leave that out, and set HADOOP_USER_NAME",
                Scheme::S3 => {
                    "holds keys; leave them out, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                }
            }));
        }
        let is_in_bucket_name = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if scheme == Scheme::S3
            && (!authority.starts_with(|first: char| first.is_ascii_alphanumeric())
                || !authority.bytes().all(is_in_bucket_name))
        {
            return Err(refuse(
                "names no bucket; write s3://BUCKET/KEY, and give a server in AWS_ENDPOINT_URL",
            ));
        }
        if path.split('/').any(|name| name == "..") {
            return Err(refuse("has `..` in its path; write the path without it"));
        }
        Ok(Some(Self { scheme, authority, origin: &text[..text.len() - path.len()], path }))
    }

    /// Its path, with no slash at either end.
    pub fn key(&self) -> String {
        let names = self.path.split('/').filter(|name| !matches!(*name, "" | "."));
        names.collect::<Vec<_>>().join("/")
    }

    /// The URL of `key` in the same store.
    pub fn with_key(&self, key: &str) -> PathBuf {
        format!("{}/{key}", self.origin).into()
    }
}

/// Whether `url` has `USER@` or `USER:SECRET@` before its host. A secret may hold slashes.
pub(super) fn has_user(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or_default();
    let after_colon = authority.rsplit_once(':').map(|parts| parts.1);
    // A bucket has no port, so digits there are the start of a secret.
    let is_port =
        |text: &str| text.parse::<u16>().is_ok() && Scheme::named(scheme) != Some(Scheme::S3);
    authority.contains('@') || (!after_colon.is_none_or(is_port) && rest.contains('@'))
}

/// `url` for a message, without any user and secret.
fn shown(url: &Path) -> String {
    let url = url.to_string_lossy();
    match url.split_once("://").zip(url.rsplit_once('@')).filter(|_| has_user(&url)) {
        Some(((scheme, _), (_, place))) => format!("{scheme}://***@{place}"),
        None => super::without_secrets(&url),
    }
}

/// Whether `path` is on this machine, or on a file system that it has mounted.
pub(crate) fn is_local(path: &Path) -> bool {
    scheme(path).is_none()
}

/// Whether `text`, such as a flag or a query, has the URL of a store in it.
pub(crate) fn mentions_a_store(text: &str) -> bool {
    ["hdfs:/", "s3://", "s3a://"].iter().any(|start| text.contains(start))
}

/// Fails if `path` is a URL. Paths that must be local, such as `--temp-dir`, are checked with this.
pub(crate) fn refuse_url(path: &Path) -> Result<()> {
    Url::parse(path)?.map_or(Ok(()), |_| {
        Err(Error::Usage(format!(
            "{} is a URL; give a path on a local or mounted file system here",
            path.display()
        )))
    })
}

/// Hadoop also takes `hdfs:/dir`, which is a path only where a folder has that name.
fn scheme(path: &Path) -> Option<&str> {
    let bytes = path.as_os_str().as_bytes();
    let (name, rest) = bytes.split_at(memchr::memchr(b':', bytes)?);
    let is_scheme = name.first()?.is_ascii_alphabetic()
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte));
    let name = str::from_utf8(name).ok().filter(|_| is_scheme)?;
    let is_folder = || Path::new(&format!("{name}:")).is_dir();
    (rest.starts_with(b"://") || (rest.starts_with(b":/") && !is_folder())).then_some(name)
}
