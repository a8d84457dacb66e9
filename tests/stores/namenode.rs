//! A NameNode on loopback that passes calls on to the real one, or spoils them by a rule.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::stores::Store;
use crate::support::Program;

/// What becomes of a call. A rule may also take its time over deciding.
pub enum Verdict {
    Pass,
    /// Answers with this Java exception.
    Throw(&'static str),
    /// Passes it on, and closes the connection when the next answer comes.
    LoseAnswer,
}

pub const STANDBY: Verdict = Verdict::Throw("org.apache.hadoop.ipc.StandbyException");

/// A rule is given the method's name, and the call as text, in which its paths can be found.
type Rule = dyn Fn(&str, &str) -> Verdict + Send + Sync;

/// Starts one, and returns its `HOST:PORT`.
pub fn start(
    store: &Store,
    rule: impl Fn(&str, &str) -> Verdict + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, server, rule) = (listener.local_addr().unwrap(), store.address(), Arc::new(rule));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let rule = Arc::clone(&rule);
            thread::spawn(move || serve(client, server, &*rule));
        }
    });
    address.to_string()
}

/// As [`Store::bykey`], where `@` stands for the test's directory at `authority`.
pub fn bykey(store: &Store, authority: &str, arguments: &str) -> Program {
    store.bykey(&arguments.replace('@', &format!("hdfs://{authority}{}", store.path(""))))
}

/// One message of Hadoop's RPC, with the four bytes of its length.
fn frame(from: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut len = [0; 4];
    from.read_exact(&mut len)?;
    let mut frame = len.to_vec();
    frame.resize(4 + u32::from_be_bytes(len) as usize, 0);
    from.read_exact(&mut frame[4..]).map(|()| frame)
}

fn varint(bytes: &mut &[u8]) -> usize {
    let (number, rest) = bytes.split_at(bytes.iter().position(|byte| *byte < 0x80).unwrap() + 1);
    *bytes = rest;
    number.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f))
}

fn put_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// The id and the method of the call in `frame`. The message that opens a connection is no call.
fn call(frame: &[u8]) -> Option<(usize, &str)> {
    let mut rest = &frame[4..];
    let len = varint(&mut rest);
    let (mut header, mut rest) = rest.split_at(len);
    // The header opens with three numbers, each behind a tag. The third is the id, in zigzag form.
    let id = std::iter::repeat_with(|| varint(&mut header)).nth(5).filter(|id| id % 2 == 0)? / 2;
    let [_, _, len] = [(); 3].map(|()| varint(&mut rest));
    Some((id, str::from_utf8(&rest[..len]).unwrap()))
}

fn exception(id: usize, class: &str) -> Vec<u8> {
    let mut header = vec![0x08];
    put_varint(id, &mut header);
    header.extend([0x10, 1]);
    let message = "Made up by the test\n\tat org.apache.hadoop.Example.call(Example.java:1)";
    for (tag, text) in [(0x22, class), (0x2a, message)] {
        header.extend([tag, text.len() as u8]);
        header.extend(text.bytes());
    }
    let mut delimited = Vec::new();
    put_varint(header.len(), &mut delimited);
    delimited.extend(header);
    [&(delimited.len() as u32).to_be_bytes(), &delimited[..]].concat()
}

fn serve(mut client: TcpStream, server: &str, rule: &Rule) -> io::Result<()> {
    let mut server = TcpStream::connect(server)?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (answers, is_cut) = (Mutex::new(client.try_clone()?), AtomicBool::new(false));
    let mut from_server = server.try_clone()?;
    thread::scope(|scope| {
        scope.spawn(|| {
            while let Ok(answer) = frame(&mut from_server)
                && !is_cut.load(SeqCst)
                && answers.lock().unwrap().write_all(&answer).is_ok()
            {}
            answers.lock().unwrap().shutdown(Shutdown::Both)
        });
        let mut relay = || -> io::Result<()> {
            io::copy(&mut (&client).take(7), &mut server)?;
            loop {
                let frame = frame(&mut client)?;
                let text = String::from_utf8_lossy(&frame);
                match call(&frame).map(|(id, method)| (id, rule(method, &text))) {
                    Some((id, Verdict::Throw(class))) => {
                        answers.lock().unwrap().write_all(&exception(id, class))?;
                        continue;
                    }
                    Some((_, Verdict::LoseAnswer)) => is_cut.store(true, SeqCst),
                    _ => {}
                }
                server.write_all(&frame)?;
            }
        };
        _ = relay();
        server.shutdown(Shutdown::Write)
    })
}
