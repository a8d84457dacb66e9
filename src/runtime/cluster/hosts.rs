//! The hosts file: one `host:port` a line.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, IoContext, Result};

/// Each peer costs a process four sockets; this many fit in 1,024 open files.
const MAX_PROCESSES: usize = 128;

/// Stops a data file that was named by mistake from being read whole.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Where one process listens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Host {
    /// A name or an address. It never starts with `-`, so a remote shell cannot take it for a flag.
    pub name: String,
    pub port: u16,
}

impl Host {
    fn parse(text: &str) -> Option<Self> {
        let (name, port) = text.rsplit_once(':')?;
        let port = port.parse().ok().filter(|&port| port != 0)?;
        let name = match name.strip_prefix('[') {
            Some(address) => address.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?.to_string(),
            None if name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) =>
            {
                name.to_owned()
            }
            None => return None,
        };
        Some(Self { name, port })
    }

    pub fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        Ok((self.name.as_str(), self.port).to_socket_addrs()?.collect())
    }

    pub fn shares_machine_with(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name) || (self.is_loopback() && other.is_loopback())
    }

    fn is_loopback(&self) -> bool {
        self.name == "localhost"
            || self.name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') {
            write!(out, "[{name}]:{port}")
        } else {
            write!(out, "{name}:{port}")
        }
    }
}

/// Reads a hosts file, which lists at least one host.
pub(super) fn read(path: &Path) -> Result<Vec<Host>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
        .cannot(|| format!("read the hosts file {}", path.display()))?;
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|problem| Error::Usage(format!("{}: {problem}", path.display())))
}

fn parse(text: &str) -> Result<Vec<Host>, String> {
    let mut hosts = Vec::new();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        let line = line.split_once('#').map_or(line, |(before, _)| before).trim();
        if line.is_empty() {
            continue;
        }
        let Some(host) = Host::parse(line) else {
            let start: String = line.chars().take(80).collect();
            return Err(format!(
                "line {number} is {start:?}, not a host and a port like node7:4000"
            ));
        };
        if hosts.contains(&host) {
            return Err(format!(
                "line {number} repeats {host}; give each process a port of its own"
            ));
        }
        if hosts.len() == MAX_PROCESSES {
            return Err(format!(
                "a job has at most {MAX_PROCESSES} processes; list each host once"
            ));
        }
        hosts.push(host);
    }
    if hosts.is_empty() {
        return Err("no host is listed; write one host:port a line".into());
    }
    Ok(hosts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_as_editors_save_them_give_the_same_hosts() {
        let text =
            "\u{feff}# rack 1\r\n node-1.example:4000 \r\n\r\n10.0.0.2:4000 # spare\r[::1]:4001";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            let hosts: Vec<_> = read(file.path()).unwrap().iter().map(Host::to_string).collect();
            assert_eq!(hosts, ["node-1.example:4000", "10.0.0.2:4000", "[::1]:4001"]);
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for line in
            ["node", "node:0", "node:70000", ":1", "-oFlag:1", "a b:1", "::1:1", "me@node:1", "a:1"]
        {
            let problem = parse(&format!("a:1\n{line}\n")).unwrap_err();
            assert!(problem.starts_with("line 2 "), "{problem}");
        }
    }

    #[test]
    fn too_few_and_too_many_hosts_are_refused() {
        let ports = |count| (1..=count).map(|port| format!("a:{port}\n")).collect::<String>();
        assert!(parse("# none\n").unwrap_err().contains("no host"));
        assert_eq!(parse(&ports(MAX_PROCESSES)).unwrap().len(), MAX_PROCESSES);
        assert!(parse(&ports(MAX_PROCESSES + 1)).unwrap_err().contains("at most"));
    }

    #[test]
    fn processes_on_one_machine_are_recognised() {
        let hosts = parse("a:1\nA:2\nb:1\nlocalhost:1\n127.0.0.2:1\n[::1]:1").unwrap();
        let sharing = |own| hosts.iter().filter(|host| host.shares_machine_with(own)).count();
        assert_eq!(hosts.iter().map(sharing).collect::<Vec<_>>(), [2, 2, 1, 3, 3, 3]);
    }
}
