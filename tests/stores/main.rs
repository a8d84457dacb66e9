//! Jobs on a real HDFS cluster and a real S3 server.
#![cfg(all(feature = "hdfs", feature = "s3"))]

#[cfg(target_os = "linux")]
#[path = "../faults/intercept.rs"]
#[allow(dead_code, reason = "these tests choose their own calls")]
mod intercept;
#[path = "../support/stores.rs"]
mod stores;
#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
#[path = "../cluster/victims.rs"]
mod victims;

mod commit;
mod credentials;
mod gate;
mod hdfs;
mod live;
mod losses;
mod namenode;
mod partition_by;
mod partitions;
mod proxy;
mod results;
mod s3;

/// `count` rows of a key, the row's number and about 100 bytes more.
fn rows(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut row = |at| format!("k{}\t{at}\t{:0>90}\n", random.u32(..50_000), random.u64(..));
    (0..count).map(&mut row).collect()
}

/// The flags for three hosts that are all this machine. As under ssh, those that are launched get none of
/// the launcher's environment. They run in an empty directory, so they share no file with it either.
///
/// A host that was sent no settings has no keys, and so makes no request.
fn hosts(store: &stores::Store) -> &'static str {
    let [_, high, middle, low] = fastrand::u32(..).to_be_bytes();
    let address = std::net::Ipv4Addr::new(127, high, middle, low.clamp(2, 254));
    let listeners = [(); 3].map(|()| std::net::TcpListener::bind((address, 0)).unwrap());
    let line = |listener: &std::net::TcpListener| format!("{}\n", listener.local_addr().unwrap());
    store.scratch.write("hosts", String::from_iter(listeners.iter().map(line)));
    store.scratch.write("elsewhere/.keep", "");
    let shell = r#"exec env -i HOME="$PWD/elsewhere" NO_PROXY='*' AWS_ENDPOINT_URL=http://127.0.0.1:1 \
        /bin/sh -c "exec ${2/"$PWD"/"$PWD/elsewhere"}""#;
    store.scratch.write("remote-shell", shell);
    "--hosts hosts --remote-shell 'bash remote-shell' -w 1"
}
