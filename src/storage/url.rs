//! Tells a URL from a path. To the system, `hdfs://host/dir` lies in a local folder named `hdfs:`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{Error, Result};

/// Fails if `path` is a URL. Paths that must be local, such as `--temp-dir`, are checked with this.
pub(crate) fn refuse_url(path: &Path) -> Result<()> {
    let Some(scheme) = scheme(path) else { return Ok(()) };
    let way_out = if scheme.eq_ignore_ascii_case("file") {
        "give the plain path, such as /data/events"
    } else {
        "give a path on a local or mounted file system, or pipe the rows through that store's own \
         client"
    };
    Err(Error::Usage(format!(
        "{} is a URL, and {scheme}:// is not supported; {way_out}",
        path.display()
    )))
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
