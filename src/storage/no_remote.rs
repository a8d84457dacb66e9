//! Stands in for `remote/` in a build that has neither of the features `hdfs` and `s3`.

use std::io;

use super::Storage;
use super::url::Url;

pub(super) type RemoteVersion = ();

pub(super) fn connect(url: &Url<'_>) -> io::Result<&'static dyn Storage> {
    Err(url.scheme.not_built())
}

pub(crate) fn is_in_use() -> bool {
    false
}

pub(super) fn discard_all() {}
