//! A real S3 server and a real HDFS cluster on loopback, and a directory in each for one test.
//!
//! A test binary includes this with `#[path = "../support/stores.rs"] mod stores;`, beside `support`.
//! Each server starts when a test first needs it, and stops when the binary ends, however that happens.
#![allow(dead_code, reason = "no test binary uses all of it")]

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use hdfs_native::sync::{Client, ClientBuilder};
use hdfs_native::{HdfsError, WriteOptions};

use crate::support::{BYKEY, Program, Scratch, shared};

pub const KEY_ID: &str = "testkey";
pub const SECRET: &str = "testsecret";

/// Starts the server `$0` in `$1`, prints one line, and stops it once its own standard input has ended.
const KEEPER: &str = r#"echo $("$0" start "$1"); cat >/dev/null; "$0" stop "$1"; rm -rf "$1""#;

struct Server {
    script: PathBuf,
    dir: PathBuf,
    /// `http://127.0.0.1:PORT` or `hdfs://127.0.0.1:PORT`.
    url: String,
    /// Its standard input is a pipe that only this process has open.
    _keeper: Child,
}

impl Server {
    fn start(script: PathBuf) -> Self {
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
        let log = dir.join("keeper.log");
        let mut keeper = Command::new("bash");
        keeper.args(["-c", KEEPER]).args([&script, &dir]).process_group(0);
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        let (mut keeper, mut line) = (keeper.spawn().unwrap(), String::new());
        BufReader::new(keeper.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.split([' ', '=', '\n']).find(|word| word.contains("://127.0.0.1:"));
        let url = url.unwrap_or_else(|| panic!("{script:?}: {}", fs::read_to_string(log).unwrap()));
        Self { script, dir, url: url.into(), _keeper: keeper }
    }
}

/// A directory that no other test uses, in one of the stores. Names are relative to it.
pub struct Store {
    server: &'static Server,
    /// The test's own client, if the store is HDFS. S3 is reached with curl.
    hdfs: Option<Client>,
    dir: String,
    /// The local directory that programs run in, and their home.
    pub scratch: Scratch,
}

impl Store {
    /// `None`, and a loud skip, where the server's script is absent.
    pub fn s3() -> Option<Self> {
        static SERVER: OnceLock<Server> = OnceLock::new();
        let script = shared("servers/s3-server")?;
        Some(Self::new(SERVER.get_or_init(|| Server::start(script)), None))
    }

    /// As [`s3`](Self::s3).
    pub fn hdfs() -> Option<Self> {
        static SERVER: OnceLock<Server> = OnceLock::new();
        let script = shared("servers/hdfs-cluster")?;
        let server = SERVER.get_or_init(|| Server::start(script));
        let client = ClientBuilder::new().with_url(&server.url);
        let client = client.with_config_dir(server.dir.join("conf").to_str().unwrap());
        Some(Self::new(server, Some(client.build().unwrap())))
    }

    /// One in each store that is there.
    pub fn each() -> impl Iterator<Item = Self> {
        [Self::s3, Self::hdfs].into_iter().filter_map(|new| new())
    }

    fn new(server: &'static Server, hdfs: Option<Client>) -> Self {
        Self { server, hdfs, dir: format!("t{:016x}", fastrand::u64(..)), scratch: Scratch::new() }
    }

    pub fn is_s3(&self) -> bool {
        self.hdfs.is_none()
    }

    /// `127.0.0.1:PORT` of the S3 server or the NameNode.
    pub fn address(&self) -> &'static str {
        self.server.url.split_once("://").unwrap().1
    }

    /// The path of `name` from the store's root, with a slash at its start.
    pub fn path(&self, name: &str) -> String {
        format!("/{}/{name}", self.dir)
    }

    pub fn url(&self, name: &str) -> String {
        format!("{}{}", if self.is_s3() { "s3://test" } else { &self.server.url }, self.path(name))
    }

    /// The variables that lead a program to this store, and to no other. Those of the test's own
    /// environment are made empty, which counts as unset.
    pub fn env(&self) -> Vec<(String, String)> {
        let own = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let own = own.filter(|name| name.starts_with("AWS_") || name.starts_with("HADOOP_"));
        let conf = self.server.dir.join("conf");
        // No server has port 1.
        let endpoint = if self.is_s3() { &self.server.url } else { "http://127.0.0.1:1" };
        let set = [
            ("HOME", self.scratch.root().to_str().unwrap()),
            ("NO_PROXY", "*"),
            ("AWS_ENDPOINT_URL", endpoint),
            ("AWS_ACCESS_KEY_ID", KEY_ID),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("HADOOP_CONF_DIR", conf.to_str().unwrap()),
        ];
        let set = set.map(|(name, value)| (name.to_owned(), value.to_owned()));
        own.map(|name| (name, String::new())).chain(set).collect()
    }

    /// `bykey` with `arguments`, in which `@` stands for this directory: `sort @in -o @out`.
    pub fn bykey(&self, arguments: &str) -> Program {
        self.program(BYKEY, arguments)
    }

    /// As [`bykey`](Self::bykey), for any program.
    pub fn program(&self, program: &str, arguments: &str) -> Program {
        let program = self.scratch.program(program, &arguments.replace('@', &self.url("")));
        self.env().iter().fold(program, |program, (name, value)| program.env(name, value))
    }

    /// Hadoop's own client, as `hdfs dfs`. `@` stands for this directory.
    pub fn hadoop(&self, arguments: &str) -> Program {
        let Server { script, dir, .. } = self.server;
        let line = format!("dfs '{}' {}", dir.display(), arguments.replace('@', &self.url("")));
        self.scratch.program(script.to_str().unwrap(), &line)
    }

    /// The test's own HDFS client.
    pub fn hdfs_client(&self) -> &Client {
        self.hdfs.as_ref().expect("the store is HDFS")
    }

    /// Sends S3 a signed request for `target`, which follows the bucket in the URL. `None` if that is absent.
    #[track_caller]
    pub fn curl(&self, arguments: &[&str], target: &str) -> Option<Vec<u8>> {
        let mut curl = Command::new("curl");
        curl.args(["-q", "-s", "--noproxy", "*", "-m", "100", "-w", "%{stderr}%{http_code} "]);
        // The server may fail requests that make the same directory at once.
        curl.args([
            "--retry",
            "5",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            &format!("{KEY_ID}:{SECRET}"),
        ]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).args(arguments);
        let output = curl.arg(format!("{}/test{target}", self.server.url)).output().unwrap();
        let statuses = String::from_utf8(output.stderr).unwrap();
        let is_done = statuses.split_whitespace().all(|status| status.starts_with('2'));
        assert!(is_done || statuses == "404 ", "{arguments:?} {target}: {statuses}");
        is_done.then_some(output.stdout)
    }

    fn object(&self, name: &str) -> String {
        const KEPT: &[u8] = b"/-._~";
        let encode = |byte: u8| match byte.is_ascii_alphanumeric() || KEPT.contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        self.path(name).bytes().map(encode).collect()
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        if let Some(hdfs) = &self.hdfs {
            let options = WriteOptions::default().overwrite(true);
            let mut file = hdfs.create(&self.path(name), options).unwrap();
            file.write_bytes(bytes.as_ref().to_vec().into()).unwrap();
            return file.close().unwrap();
        }
        let body = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::write(&body, bytes).unwrap();
        let body = format!("@{}", body.path().display());
        let kind = "Content-Type: application/octet-stream";
        self.curl(&["-X", "PUT", "-H", kind, "--data-binary", &body], &self.object(name)).unwrap();
    }

    /// Writes `files` side by side. The HDFS client takes half a second to close each.
    pub fn write_all(&self, files: &[(impl AsRef<str> + Sync, impl AsRef<[u8]> + Sync)]) {
        std::thread::scope(|scope| {
            for (name, bytes) in files {
                scope.spawn(move || self.write(name.as_ref(), bytes));
            }
        });
    }

    /// Copies the local file or directory `from` to `name`.
    pub fn upload(&self, from: &Path, name: &str) {
        for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
            if !entry.file_type().is_dir() {
                let below = Path::new(name).join(entry.path().strip_prefix(from).unwrap());
                let name = below.to_str().unwrap().trim_end_matches('/');
                self.write(name, fs::read(entry.path()).unwrap());
            }
        }
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        let Some(hdfs) = &self.hdfs else { return self.curl(&[], &self.object(name)).expect(name) };
        let file = hdfs.read(&self.path(name)).expect(name);
        file.read_range(0, file.file_length()).unwrap().into()
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Removes a file, or a directory with all below it.
    pub fn remove(&self, name: &str) {
        if let Some(hdfs) = &self.hdfs {
            hdfs.delete(&self.path(name), true).unwrap();
            return;
        }
        for file in
            self.files(name).iter().map(|file| format!("{name}/{file}")).chain([name.into()])
        {
            self.curl(&["-X", "DELETE"], &self.object(&file));
        }
    }

    /// The keys in the answer to `query` that are below the directory `name`, from there on.
    fn keys(&self, query: impl Fn(&str) -> String, name: &str) -> Vec<String> {
        let dir = format!("{}/", self.path(name).trim_matches('/'));
        let prefix = format!("{}/", self.object(name).trim_matches('/')).replace('/', "%2F");
        let answer = String::from_utf8(self.curl(&[], &query(&prefix)).unwrap()).unwrap();
        assert!(!answer.contains("<IsTruncated>true"), "{name} has too many keys for one page");
        let keys = answer.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
        keys.filter_map(|key| key.strip_prefix(&dir)).map(Into::into).collect()
    }

    /// The files below the directory `name`, hidden ones too, in order. An empty name is the test's own
    /// directory. On HDFS a directory whose name starts with a dot is listed too, since only staging has one.
    pub fn files(&self, name: &str) -> Vec<String> {
        let mut files = match &self.hdfs {
            None => self.keys(|prefix| format!("?list-type=2&prefix={prefix}"), name),
            Some(hdfs) => {
                let dir = self.path(name).trim_end_matches('/').to_owned();
                let found = match hdfs.list_status(&dir, true) {
                    Err(HdfsError::FileNotFound(_)) => Vec::new(),
                    found => found.unwrap(),
                };
                let found = found.iter().filter(|found| !found.isdir || found.path.contains("/."));
                found.filter_map(|found| found.path.get(dir.len() + 1..)).map(Into::into).collect()
            }
        };
        files.sort();
        files
    }

    /// The names of S3's pending uploads, in order.
    pub fn pending_uploads(&self) -> Vec<String> {
        let query = |prefix: &str| format!("?prefix={prefix}&uploads=");
        let mut names = if self.is_s3() { self.keys(query, "") } else { Vec::new() };
        names.sort();
        names
    }

    /// The parts of a result, which must hold `_SUCCESS`, parts numbered from 0 and nothing else.
    #[track_caller]
    pub fn parts(&self, name: &str) -> Vec<Vec<u8>> {
        let names = self.files(name);
        assert_eq!(names.first().map(String::as_str), Some("_SUCCESS"), "{names:?}");
        assert_eq!(self.read(&format!("{name}/_SUCCESS")), b"");
        let read = |(index, part): (usize, &String)| {
            assert!(part.starts_with(&format!("part-r-{index:05}")), "{names:?}");
            self.read(&format!("{name}/{part}"))
        };
        names[1..].iter().enumerate().map(read).collect()
    }

    /// Asserts that no run has left a claim, a staged file or a pending upload.
    #[track_caller]
    pub fn assert_tidy(&self) {
        let mut left = self.files("");
        left.retain(|name| name.contains(".bykey"));
        left.extend(self.pending_uploads());
        assert!(left.is_empty(), "{} has {left:?}", self.url(""));
    }
}
