//! The requests that object_store has no call for: a listing that shows directory markers as they are, a
//! listing of pending uploads, and a conditional delete.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow;

use object_store::aws::AwsAuthorizer;
use object_store::client::{HttpRequest, HttpRequestBody};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::IF_MATCH;
use roxmltree::{Document, Node};

use super::{Bucket, object_path, within_silence_limit};
use crate::storage::local::if_found;
use crate::storage::remote::retry::Fault;

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

/// One entry of a listing. The key of a common prefix, or of a directory's marker, ends in a slash.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Object {
    pub key: String,
    pub size: u64,
    /// In seconds from 1970.
    pub modified: i64,
    pub etag: String,
}

/// How much of a bucket a listing covers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Every key that has the prefix.
    All,
    /// Keys up to their next slash.
    OneLevel,
    /// As `All`, in pages of a few keys.
    FirstKeys,
}

/// The text of the child `name` of an XML element.
pub(super) fn field<'a>(element: Node<'a, '_>, name: &str) -> Option<&'a str> {
    element.children().find(|child| child.tag_name().name() == name)?.text()
}

fn elements<'a, 'x>(parent: Node<'a, 'x>, name: &str) -> impl Iterator<Item = Node<'a, 'x>> {
    parent.children().filter(move |child| child.tag_name().name() == name)
}

impl Bucket {
    /// Sends one request with no body, and returns the body of its answer.
    async fn send(
        &self,
        method: Method,
        key: &str,
        query: &[(&str, &str)],
        if_match: Option<&str>,
    ) -> Result<String, Fault> {
        let mut url = format!("{}/{}", self.url, utf8_percent_encode(key, IN_PATH));
        for (at, (name, value)) in query.iter().enumerate() {
            let mark = if at == 0 { '?' } else { '&' };
            url += &format!("{mark}{name}={}", utf8_percent_encode(value, IN_QUERY));
        }
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        (*request.method_mut(), *request.uri_mut()) =
            (method, url.parse().map_err(io::Error::other)?);
        if let Some(etag) = if_match {
            request.headers_mut().insert(IF_MATCH, etag.parse().map_err(io::Error::other)?);
        }
        if let Some(keys) = self.keys().await? {
            let signer = AwsAuthorizer::new(&keys, "s3", &self.region);
            let signed =
                signer.with_request_payer(self.requester_pays).try_authorize(&mut request, None);
            signed.map_err(|error| self.fault(error))?;
        }
        let exchange = async {
            let (head, body) = self.http.execute(request).await?.into_parts();
            Ok((head.status, body.bytes().await?))
        };
        let answer = within_silence_limit(exchange).await?;
        let (status, body) = answer.map_err(|error| self.transport_fault(&error))?;
        let body = String::from_utf8_lossy(&body).into_owned();
        if status.is_success() { Ok(body) } else { Err(self.refusal(status.as_u16(), &body)) }
    }

    /// Asks the bucket a `query`, and has `read` take what it needs from the element `root` of the answer.
    async fn ask<T>(
        &self,
        query: &[(&str, &str)],
        root: &str,
        read: impl Fn(Node<'_, '_>) -> Option<T>,
    ) -> io::Result<T> {
        let try_once = || async {
            let body = self.send(Method::GET, "", query, None).await?;
            let document = Document::parse(&body).ok();
            let answer = document.as_ref().map(Document::root_element);
            let answer = answer.filter(|answer| answer.tag_name().name() == root);
            answer.and_then(&read).ok_or_else(|| self.refusal(200, &body))
        };
        self.retries.run(try_once).await
    }

    /// Shows `visit` each page of the keys that start with `prefix`, until it breaks. Not every store
    /// lists them in order.
    pub(super) async fn list_pages(
        &self,
        prefix: &str,
        depth: Depth,
        mut visit: impl FnMut(Vec<Object>) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let read_page = |page: Node<'_, '_>| {
            let objects = elements(page, "Contents").map(|object| {
                let modified = field(object, "LastModified")?.parse::<jiff::Timestamp>().ok()?;
                Some(Object {
                    key: field(object, "Key")?.into(),
                    size: field(object, "Size")?.parse().ok()?,
                    modified: modified.as_second(),
                    etag: field(object, "ETag").unwrap_or_default().into(),
                })
            });
            let prefixes = elements(page, "CommonPrefixes").map(|common| {
                Some(Object { key: field(common, "Prefix")?.into(), ..Object::default() })
            });
            let next = match field(page, "IsTruncated") {
                Some("true") => Some(field(page, "NextContinuationToken")?.to_owned()),
                _ => None,
            };
            Some((objects.chain(prefixes).collect::<Option<Vec<_>>>()?, next))
        };
        let mut token: Option<String> = None;
        loop {
            let mut query = vec![("list-type", "2"), ("prefix", prefix)];
            query.extend((depth == Depth::OneLevel).then_some(("delimiter", "/")));
            query.extend((depth == Depth::FirstKeys).then_some(("max-keys", "4")));
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let (mut page, next) = self.ask(&query, "ListBucketResult", read_page).await?;
            page.retain(|object| object.key.starts_with(prefix));
            if visit(page).is_break() || next.is_none() {
                return Ok(());
            }
            token = next;
        }
    }

    pub(super) async fn list(&self, prefix: &str, depth: Depth) -> io::Result<Vec<Object>> {
        let mut objects = Vec::new();
        let keep = |page| {
            objects.extend(page);
            ControlFlow::Continue(())
        };
        self.list_pages(prefix, depth, keep).await?;
        Ok(objects)
    }

    /// The keys and ids of the pending uploads whose keys start with `prefix`.
    pub(super) async fn pending_uploads(&self, prefix: &str) -> io::Result<Vec<(String, String)>> {
        let read_page = |page: Node<'_, '_>| {
            let uploads = elements(page, "Upload").map(|upload| {
                Some((field(upload, "Key")?.into(), field(upload, "UploadId")?.into()))
            });
            let markers = ["NextKeyMarker", "NextUploadIdMarker"];
            let next = (field(page, "IsTruncated") == Some("true"))
                .then(|| markers.map(|name| field(page, name).unwrap_or_default().to_owned()));
            Some((uploads.collect::<Option<Vec<(String, String)>>>()?, next))
        };
        let (mut uploads, mut markers) = (Vec::new(), None::<[String; 2]>);
        loop {
            let mut query = vec![("uploads", ""), ("prefix", prefix)];
            if let Some([key, id]) = &markers {
                query.extend([("key-marker", &**key), ("upload-id-marker", id)]);
            }
            let (page, next) = self.ask(&query, "ListMultipartUploadsResult", read_page).await?;
            uploads.extend(page);
            if next.is_none() || next == markers {
                return Ok(uploads);
            }
            markers = next;
        }
    }

    /// Removes `key`, unless it is absent or no longer has `etag`.
    pub(super) async fn delete(&self, key: &str, etag: Option<&str>) -> io::Result<()> {
        // A name such as `..` would make the request's URL mean another object.
        object_path(key)?;
        let delete = |etag| self.retries.run(move || self.send(Method::DELETE, key, &[], etag));
        let outcome = match delete(etag.filter(|etag| !etag.is_empty())).await {
            Err(cause) if cause.kind() == ErrorKind::Unsupported => delete(None).await,
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return Ok(()),
            outcome => outcome,
        };
        if_found(outcome).map(drop)
    }
}
