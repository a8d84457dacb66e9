//! Processes that do not start, or do not belong to the job.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::site::{SECRET, Site, eventually, outcome};

#[test]
fn a_failed_launch_is_reported_in_its_own_words() {
    let site = Site::new();
    site.write_script(
        "refusing",
        "#!/bin/sh\necho 'Permission denied (publickey).' >&2\nexit 255\n",
    );
    let launch = |shell| site.run("sort left.tsv", &["--hosts", "hosts", "--remote-shell", shell]);
    let host = site.hosts[0].ip().to_string();
    launch("./refusing")
        .failure(1, &[&host, "did not start", "255", "Permission denied (publickey)."]);
    launch("./absent").failure(1, &["cannot run ./absent"]);
    launch("'").failure(2, &["--remote-shell"]);

    let _taken = TcpListener::bind(site.hosts[2]).unwrap();
    launch("./remote-shell")
        .failure(1, &["process 2", &format!("cannot listen on {}", site.hosts[2])]);
    site.assert_nothing_is_left();
}

#[test]
fn a_process_that_never_starts_is_named() {
    let site = Site::new();
    let started =
        [0, 2].map(|process| site.schedule("sort left.tsv --peer-timeout 3", process, SECRET));
    for process in started {
        outcome(process)
            .failure(1, &[&format!("process 1 ({}) did not join within 3 s", site.hosts[1])]);
    }
}

#[test]
fn strangers_and_a_wrong_secret_do_not_disturb_the_job() {
    let site = Site::new();
    let job = "sort right.tsv -w 1 --peer-timeout 600";
    let zero = site.schedule(job, 0, SECRET);
    let connect = || eventually("process 0 listened", || TcpStream::connect(site.hosts[0]).ok());

    let mut talker = connect();
    talker.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    _ = talker.read_to_end(&mut answer);
    assert!(answer.len() <= 7, "a stranger gets at most a TLS alert, not {answer:?}");
    let _silent: Vec<_> = (0..150).map(|_| connect()).collect();
    outcome(site.schedule(job, 1, "not the secret of this job"))
        .failure(1, &["process 0", "BYKEY_SECRET"]);

    let others = [1, 2].map(|process| site.schedule(job, process, SECRET));
    assert!(outcome(zero).success() == site.run(job, &[]).success());
    assert_eq!(others.map(|other| outcome(other).success()), ["", ""]);
}

#[test]
fn another_job_is_refused_by_name() {
    let site = Site::new();
    let zero = site.schedule("sort left.tsv -k 1", 0, SECRET);
    let one = site.schedule("sort left.tsv -k 2", 1, SECRET);
    outcome(zero).failure(1, &["process 1", "another job", r#""-k 2" in place of "-k 1""#]);
    outcome(one).failure(1, &["process 0", "another job", r#""-k 1" in place of "-k 2""#]);
}

#[test]
fn a_host_that_sees_another_file_is_named() {
    let (site, elsewhere) = (Site::new(), Site::new());
    fs::copy(site.path("hosts"), elsewhere.path("hosts")).unwrap();
    elsewhere.write("left.tsv", "an old copy\n");
    let start = |(process, site): (usize, &Site)| {
        site.schedule("sort left.tsv -o out.tsv", process, SECRET)
    };
    let [zero, one, two] = [(0, &site), (1, &site), (2, &elsewhere)].map(start);
    outcome(zero).failure(1, &[&format!("process 2 ({})", site.hosts[2]), "left.tsv"]);
    [one, two].into_iter().for_each(|other| outcome(other).failure(1, &["left.tsv"]));
    site.assert_nothing_is_left();
}

#[test]
fn flags_that_cannot_work_are_usage_errors() {
    let site = Site::new();
    site.run("sort left.tsv", &["--hosts", "hosts", "--process", "0"])
        .failure(2, &["BYKEY_SECRET"]);
    outcome(site.schedule("sort left.tsv", 0, "short")).failure(2, &["at least 16"]);
    outcome(site.schedule("sort left.tsv", 3, SECRET)).failure(2, &["processes 0 to 2"]);
    site.run("sort left.tsv", &["--hosts", "left.tsv"]).failure(2, &["left.tsv", "line 1 "]);
    for spread in
        [&["--processes", "0"][..], &["--process", "0"], &["--processes", "2", "--hosts", "hosts"]]
    {
        assert_eq!(site.run("sort left.tsv", spread).status, Some(2), "{spread:?}");
    }
}
