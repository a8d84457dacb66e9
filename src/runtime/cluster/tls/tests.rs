use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use super::*;
use crate::runtime::cluster::wire::Outgoing;

fn fresh() -> Tls {
    Tls::new(&JobKey::fresh().unwrap()).unwrap()
}

fn shake_hands(client: &Tls, server: &Tls) -> (io::Result<TlsStream>, io::Result<TlsStream>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    thread::scope(|scope| {
        let accepted = scope.spawn(|| server.accept(listener.accept().unwrap().0));
        (client.connect(socket), accepted.join().unwrap())
    })
}

/// A channel is only written at one end and only read at the other, yet must outlive many keys.
#[test]
fn a_one_way_stream_survives_key_updates() {
    let tls = fresh();
    let (sender, receiver) = shake_hands(&tls, &tls);
    let mut sender = sender.unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let sent: Vec<u8> = (0..3_000_000).map(|_| random.u8(..)).collect();
    let mut received = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| receiver.unwrap().read_to_end(&mut received).unwrap());
        let (small, large) = sent.split_at(1_000_000);
        for piece in small.chunks(9_973).chain([large]) {
            sender.write_all(piece).unwrap();
            sender.session.refresh_traffic_keys().unwrap();
        }
        sender.close().unwrap();
    });
    assert!(received == sent);
}

#[test]
fn a_stream_that_is_cut_short_is_an_error() {
    let tls = fresh();
    let (sender, receiver) = shake_hands(&tls, &tls);
    sender.unwrap().write_all(b"half").unwrap();
    let error = receiver.unwrap().read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
}

#[test]
fn both_ends_learn_of_a_wrong_key() {
    let (client, server) = shake_hands(&fresh(), &fresh());
    assert!(is_wrong_key(&client.err().unwrap()));
    assert!(is_wrong_key(&server.err().unwrap()));
}

#[test]
fn a_client_that_trusts_the_server_must_still_hold_the_key() {
    let (server, mut client) = (fresh(), fresh());
    let mut config = ClientConfig::clone(&server.client);
    config.client_auth_cert_resolver = Arc::clone(&client.client.client_auth_cert_resolver);
    client.client = config.into();
    assert!(is_wrong_key(&shake_hands(&client, &server).1.err().unwrap()));
}
