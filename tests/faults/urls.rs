//! A URL is never taken for a local path.

use crate::support::Scratch;

#[test]
fn a_url_is_refused_where_no_store_can_serve_it() {
    let scratch = Scratch::new();
    scratch.write("in", "a\n");
    let for_data = [
        "sort @",
        "join in @ -k 1",
        "sort in -o @",
        "sort in -o @ --parts 2",
        "sort in -o @ --explain",
        "sort in --bad-rows @",
        "sort in --stats @",
    ];
    let always_local = ["sort in --temp-dir @", "sort in --hosts @"];
    for url in ["gs://bucket/*.tsv", "viewfs:/dir", "file:///dir"] {
        for line in for_data.iter().chain(&always_local) {
            scratch.bykey(&line.replace('@', url)).fails(2, &[url, "is a URL"]);
        }
    }
    for url in ["hdfs://127.0.0.1:1/dir", "s3a://bucket/dir"] {
        for line in always_local {
            scratch.bykey(&line.replace('@', url)).fails(2, &[url, "is a URL"]);
        }
    }
    assert_eq!(scratch.list("."), ["in"]);
}

#[test]
fn a_colon_in_a_local_name_is_no_url() {
    let scratch = Scratch::new();
    for name in ["a:b", "run:/in", "./hdfs://host/in", "12:30/in"] {
        scratch.write(name, "b\na\n");
        scratch.bykey(&format!("sort {name} -o {name}")).ok();
        assert_eq!(scratch.text(name), "a\nb\n");
    }
}
