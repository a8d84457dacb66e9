//! HDFS's settings, its NameNodes' failover, open files, and Hadoop's own client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use hdfs_native::WriteOptions;

use crate::gate::Gate;
use crate::namenode::{self, STANDBY, Verdict};
use crate::rows;
use crate::stores::Store;
use crate::support::{assert_same, shared};

fn configuration(properties: &[(&str, &str)], rest: &str) -> String {
    let property = |(name, value): &(&str, &str)| {
        format!("<property><name>{name}</name><value>{value}</value></property>")
    };
    let properties = String::from_iter(properties.iter().map(property));
    format!(
        "<configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">{properties}{rest}</configuration>"
    )
}

/// Writes the directory `conf`, in which the default file system is the name service `pair`.
fn configure_pair(store: &Store, [first, second]: [&str; 2]) {
    let timeout = ("ipc.client.rpc-timeout.ms", "${env.TIMEOUT:-30000}");
    let core = [("fs.defaultFS", "hdfs://${service}"), ("service", "pair"), timeout];
    store.scratch.write("conf/core-site.xml", configuration(&core, ""));
    let site = [("dfs.replication", "1"), ("dfs.blocksize", "1m")];
    store
        .scratch
        .write("conf/hdfs-site.xml", configuration(&site, "<xi:include href=\"pair.xml\"/>"));
    let pair = [
        ("dfs.ha.namenodes.pair", "a,b"),
        ("dfs.namenode.rpc-address.pair.a", first),
        ("dfs.namenode.rpc-address.pair.b", second),
    ];
    store.scratch.write("conf/pair.xml", configuration(&pair, ""));
}

#[test]
fn a_name_service_follows_its_active_namenode() {
    let Some(store) = Store::hdfs() else { return };
    let text = rows(8, 25_000);
    store.write("in", &text);
    let copy = |authority, [first, second]: [&str; 2]| {
        configure_pair(&store, [first, second]);
        namenode::bykey(&store, authority, "cat @in -o @out").env("HADOOP_CONF_DIR", "conf").ok();
        assert_same(&store.read("out"), text.as_bytes(), first);
        store.remove("out");
        store.assert_tidy();
    };
    copy("pair", [&namenode::start(&store, |_, _| STANDBY), store.address()]);
    copy("", ["127.0.0.1:1", store.address()]);
    // The first goes into standby in mid-job, at one call or another.
    for turning in ["getBlockLocations", "create", "addBlock", "complete", "rename2"] {
        let has_turned = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&has_turned);
        let first = namenode::start(&store, move |method, _| {
            has_turned.fetch_or(method == turning, SeqCst);
            if has_turned.load(SeqCst) { STANDBY } else { Verdict::Pass }
        });
        copy("pair", [&first, store.address()]);
        assert!(seen.load(SeqCst), "{turning}");
    }
    // For a while neither is active.
    for waiting in ["getFileInfo", "addBlock"] {
        let calls = AtomicUsize::new(0);
        let late = namenode::start(&store, move |method, _| {
            if method == waiting && calls.fetch_add(1, SeqCst) < 4 {
                STANDBY
            } else {
                Verdict::Pass
            }
        });
        copy("pair", [&late, &namenode::start(&store, |_, _| STANDBY)]);
    }
}

#[test]
fn a_namenode_that_hangs_is_passed_over_or_fails_the_job() {
    let Some(store) = Store::hdfs() else { return };
    store.write("in", "a\n");
    let hanging_at = |hanging: &'static str| {
        namenode::start(&store, move |method, _| {
            (method == hanging).then(|| Gate::default().hold());
            Verdict::Pass
        })
    };
    let job = |namenodes: [&str; 2], line| {
        configure_pair(&store, namenodes);
        namenode::bykey(&store, "pair", line).env("HADOOP_CONF_DIR", "conf").env("TIMEOUT", "1000")
    };
    assert_eq!(job([&hanging_at("getFileInfo"), store.address()], "cat @in").ok(), "a\n");
    let hanging = hanging_at("addBlock");
    job([&hanging; 2], "cat @in -o @out").fails(1, &[&store.path("out"), "no answer", "Timed out"]);
    assert!(!store.files("").contains(&"out".into()));
}

#[test]
fn a_file_that_is_still_being_written_fails_the_job() {
    let Some(store) = Store::hdfs() else { return };
    store.write("t/closed", "a\n");
    store.write("t/empty", "");
    let options = WriteOptions::default().block_size(1024);
    let mut whole_blocks = store.hdfs_client().create(&store.path("t/full"), &options).unwrap();
    whole_blocks.write_bytes("a\n".repeat(1024).into()).unwrap();
    whole_blocks.close().unwrap();
    // A sync tells the NameNode the length. Bytes that follow it do not.
    for (name, rows, is_synced) in [("t/a", 1, true), ("t/b", 1, false), ("t/c", 513, false)] {
        let mut file = store.hdfs_client().create(&store.path(name), &options).unwrap();
        file.write_bytes("a\n".repeat(rows).into()).unwrap();
        is_synced.then(|| file.hsync().unwrap());
        store.bykey("cat @t").fails(1, &[&store.url(name), "still being written"]);
        file.close().unwrap();
    }
    assert_eq!(store.bykey("cat @t").ok(), "a\n".repeat(1 + 1024 + 1 + 1 + 513));
}

#[test]
fn a_file_that_is_replaced_while_it_is_read_fails_the_job() {
    let Some(store) = Store::hdfs() else { return };
    let (text, gate) = (rows(9, 30_000), Gate::default());
    store.write("in", &text);
    let is_after_opening = |method: &str, _: &str| method == "mkdirs";
    let job = gate.bykey(&store, "cat @in -o @out", |_| false, is_after_opening).start();
    gate.await_arrival();
    store.write("in", text.replace('k', "K"));
    gate.open();
    job.wait().fails(1, &[&store.path("in"), "changed while it was being read"]);
    assert_eq!(store.files(""), ["in"]);
}

#[test]
fn an_error_is_one_line_without_a_java_trace() {
    let Some(store) = Store::hdfs() else { return };
    store.write("in", "a\n");
    store.scratch.write("in", "a\n");
    let as_guest = |line| store.bykey(line).env("HADOOP_USER_NAME", "guest");
    let messages = [
        as_guest("cat @in -o @out").fails(1, &[&store.url("out"), "Permission denied: user=guest"]),
        store.bykey("cat in -o @in/out").fails(1, &[&store.url("in/out"), "not a directory"]),
        store.bykey("cat hdfs://127.0.0.1:1/in").fails(1, &["hdfs://127.0.0.1:1/in", "refused"]),
        store.bykey("cat hdfs:///in").env("HADOOP_CONF_DIR", "").fails(1, &["HADOOP_CONF_DIR"]),
    ];
    assert!(
        messages.iter().all(|text| text.lines().count() == 1 && !text.contains("java")),
        "{messages:?}"
    );
    assert!(!messages[1].contains("HADOOP_USER_NAME"), "{messages:?}");
    assert_eq!(as_guest(&format!("cat hdfs:{}", store.path("in"))).ok(), "a\n");
}

#[test]
fn imei_join_runs_on_rcfiles_on_several_hosts_and_hadoop_reads_the_result() {
    let Some((store, fixtures)) = Store::hdfs().zip(shared("hadoop/fixtures/join")) else { return };
    store.upload(&fixtures.join("all"), "all_imei/20161126");
    store.upload(&fixtures.join("active"), "active_imei/20161126");
    let hosts = crate::hosts(&store);
    let line =
        format!("@all_imei/20161126 @active_imei/20161126 @out --parts 3 --label WEIBO {hosts}");
    let line = line.replace('@', &format!("hdfs://{}", store.path("")));
    store.program(env!("CARGO_BIN_EXE_imei_join"), &line).ok();
    store.assert_tidy();

    store.hadoop("-get -ignoreCrc @out fetched").ok();
    assert!(store.scratch.parts("fetched").iter().all(|part| part.starts_with(b"RCF")));
    for part in (0..3).map(|part| format!("part-r-0000{part}")) {
        let printed = store.scratch.bykey(&format!("cat fetched/{part}")).run().ok_bytes();
        let expected = std::fs::read(fixtures.join(format!("expected/{part}.tsv"))).unwrap();
        assert_same(&printed, &expected, &part);
    }
}
