//! An HTTP server on loopback that passes requests on to the S3 server, or spoils them by a rule.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::stores::Store;
use crate::support::Program;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The header lines, in lower case.
    pub headers: String,
}

impl Request {
    pub fn is(&self, method: &str, in_target: &str) -> bool {
        self.method == method && self.target.contains(in_target)
    }

    /// Whether it completes an upload to a key that has `name` in it.
    pub fn completes(&self, name: &str) -> bool {
        self.is("POST", name) && self.target.contains("uploadId=")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    /// The first and the last byte that it asks for.
    pub fn range(&self) -> Option<(u64, u64)> {
        let (first, last) = self.header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        first.parse().ok().zip(last.parse().ok())
    }
}

/// What becomes of a request. A rule may also take its time over deciding.
pub enum Action {
    Pass,
    /// Answers with this status and body, and does not pass it on.
    Answer(u16, String),
    /// Answers as for a range that covers an object with this text.
    Object(&'static str),
    /// Passes it on, and cuts the connection in the middle of the answer's body.
    Cut,
    /// Passes it on, and closes the connection without an answer.
    LoseAnswer,
}

pub fn error(status: u16, code: &str) -> Action {
    let body = format!("<Error><Code>{code}</Code><Message>Made up by the test.</Message></Error>");
    Action::Answer(status, format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{body}"))
}

type Rule = dyn Fn(&Request) -> Action + Send + Sync;

pub struct Proxy {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Proxy {
    pub fn new(store: &Store, rule: impl Fn(&Request) -> Action + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let (server, rule, log) = (store.address(), Arc::new(rule), Arc::clone(&seen));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (rule, log) = (Arc::clone(&rule), Arc::clone(&log));
                thread::spawn(move || serve(&client, server, &*rule, &log));
            }
        });
        Self { url, seen }
    }

    /// As [`Store::bykey`], through this proxy.
    pub fn bykey(&self, store: &Store, arguments: &str) -> Program {
        store.bykey(arguments).env("AWS_ENDPOINT_URL", &self.url)
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

/// Serves one request, and closes the connection.
fn serve(
    mut client: &TcpStream,
    server: &str,
    rule: &Rule,
    log: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head = read_head(&mut reader)?;
    let (start, headers) = head.split_once("\r\n").unwrap();
    let mut words = start.split(' ').map(String::from);
    let (method, target) = (words.next().unwrap(), words.next().unwrap());
    let request = Request { method, target, headers: headers.to_lowercase() };
    let body = read_body(&mut reader, &head)?;
    log.lock().unwrap().push(request.clone());
    let action = rule(&request);
    let made_up = match &action {
        Action::Answer(status, body) => Some((format!("{status} X"), body.as_str())),
        Action::Object(text) => {
            let range = format!("Content-Range: bytes 0-{}/{}", text.len() - 1, text.len());
            Some((format!("206 X\r\nETag: \"1\"\r\n{range}"), *text))
        }
        _ => None,
    };
    if let Some((head, body)) = made_up {
        let head =
            format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}", body.len());
        let body = if request.method == "HEAD" { "" } else { body };
        return client.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
    }
    let mut server = TcpStream::connect(server)?;
    // The server may refuse a request, and reset the connection, before it has read the body.
    _ = server
        .write_all(&[format!("{start}\r\nConnection: close\r\n{headers}").into(), body].concat());
    let mut server = BufReader::new(server);
    let head = read_head(&mut server)?;
    let body = if request.method == "HEAD" { Vec::new() } else { read_body(&mut server, &head)? };
    match action {
        Action::LoseAnswer => Ok(()),
        Action::Cut => client.write_all(&[head.as_bytes(), &body[..body.len() / 2]].concat()),
        _ => client.write_all(&[head.as_bytes(), &body].concat()),
    }
}

fn read_head(from: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if from.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// The body that follows `head`, as it was sent. Only XML comes in chunks, and it has no blank line.
fn read_body(from: &mut impl BufRead, head: &str) -> io::Result<Vec<u8>> {
    let head = head.to_lowercase();
    if header(&head, "transfer-encoding").is_some() {
        return read_head(from).map(Into::into);
    }
    let mut body = vec![0; header(&head, "content-length").map_or(0, |len| len.parse().unwrap())];
    from.read_exact(&mut body).map(|()| body)
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
