//! S3's listings, versions and faults, and how many requests a job makes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::gate::{Gate, eventually};
use crate::proxy::{Action, Proxy, Request, error};
use crate::rows;
use crate::stores::Store;
use crate::support::assert_same;

#[test]
fn a_listing_is_followed_to_its_end_and_small_objects_are_fetched_once_and_side_by_side() {
    let Some(store) = Store::s3() else { return };
    let many = store.path("t/dt=1/part-[0000-1004]").replace('=', "%3D");
    store.curl(
        &["-Z", "--no-progress-meter", "-X", "PUT", "-H", "Content-Type: text/plain", "-d", "a\n"],
        &many,
    );
    // No object is served until sixteen are asked for.
    let asked = AtomicUsize::new(0);
    let proxy = Proxy::new(&store, move |request| {
        if request.is("GET", "/part-") {
            asked.fetch_add(1, SeqCst);
            eventually("objects were fetched side by side", || asked.load(SeqCst) >= 16);
        }
        Action::Pass
    });
    assert_eq!(proxy.bykey(&store, "group @t -k 1 --agg count -m 1G").ok(), "a\t1005\n");
    let requests = proxy.take_requests();
    assert_eq!(requests.iter().filter(|request| request.is("GET", "/part-")).count(), 1005);
    assert!(requests.len() < 1005 + 10, "{}", requests.len());
    assert_eq!(store.bykey("cat @t/dt=1/part-1*").ok(), "a\n".repeat(5));
}

#[test]
fn directory_markers_are_no_files() {
    let Some(store) = Store::s3() else { return };
    store.write("t/x/a", "a\n");
    store.write("t/y/b", "b\n");
    // The server has real directories, and cannot hold all kinds of marker. So the listing is made up.
    let dir = store.path("t")[1..].to_owned();
    let keys = [
        "/y/b",
        "/",
        "/x",
        "/x/",
        "/x_$folder$",
        "/x/a",
        "/empty/",
        "/_SUCCESS",
        "/_temporary/0/c",
    ];
    let object = |key: &&str| {
        let size = if key.ends_with(['a', 'b', 'c']) { 2 } else { 0 };
        let time = "<LastModified>2016-11-26T00:00:00.000Z</LastModified>";
        format!("<Contents><Key>{dir}{key}</Key><Size>{size}</Size>{time}</Contents>")
    };
    let listing = format!(
        "<ListBucketResult>{}</ListBucketResult>",
        String::from_iter(keys.iter().map(object))
    );
    let proxy = Proxy::new(&store, move |request| match &*request.method {
        "GET" if request.target.contains("list-type") => Action::Answer(200, listing.clone()),
        // An empty object that is named like the directory.
        "HEAD" => Action::Answer(200, String::new()),
        _ => Action::Pass,
    });
    assert_eq!(proxy.bykey(&store, "cat @t").ok(), "a\nb\n");
    assert_eq!(proxy.take_requests().iter().filter(|request| request.range().is_some()).count(), 2);
}

#[test]
fn a_large_object_takes_few_requests_and_each_process_fetches_its_share() {
    let Some(store) = Store::s3() else { return };
    let text = rows(5, 160_000);
    store.write("in.tsv", &text);
    // No large range is served until three are asked for, which one worker does only by fetching ahead.
    let is_large =
        |request: &Request| request.range().is_some_and(|(first, last)| last - first > 1 << 20);
    let asked = AtomicUsize::new(0);
    let proxy = Proxy::new(&store, move |request| {
        if is_large(request) {
            asked.fetch_add(1, SeqCst);
            eventually("ranges were fetched ahead", || asked.load(SeqCst) >= 3);
        }
        Action::Pass
    });
    let jobs = [("cat", "-w 1", 10), ("sort -k 1", "-w 2", 80), ("cat", "-w 1 --processes 2", 20)];
    for (command, flags, most) in jobs {
        proxy.bykey(&store, &format!("{command} @in.tsv -o out.tsv -m 1G {flags}")).ok();
        assert_eq!(store.scratch.read("out.tsv").len(), text.len());
        let (requests, bytes) = fetched(&proxy);
        assert!(requests <= most && bytes < text.len() * 12 / 10, "{flags}: {requests} {bytes}");
    }
    store.scratch.bykey("cat out.tsv -o in.tsv.lz4").ok();
    let packed = store.scratch.read("in.tsv.lz4");
    store.write("in.tsv.lz4", &packed);
    assert_same(
        proxy.bykey(&store, "cat @in.tsv.lz4 -m 1G").ok().as_bytes(),
        text.as_bytes(),
        "lz4",
    );
    let ranges: Vec<_> = proxy.take_requests().iter().flat_map(Request::range).collect();
    assert!(ranges.len() <= 8, "{ranges:?}");
}

/// How many ranges were asked for since the last call, and their bytes.
fn fetched(proxy: &Proxy) -> (usize, usize) {
    let ranges: Vec<_> = proxy.take_requests().iter().flat_map(Request::range).collect();
    (ranges.len(), ranges.iter().map(|(first, last)| (last + 1 - first) as usize).sum())
}

#[test]
fn a_process_finds_its_share_of_a_csv_file_without_reading_the_earlier_shares() {
    let Some(store) = Store::s3() else { return };
    let proxy = Proxy::new(&store, |_| Action::Pass);
    for row in [format!("1,{:0999}\n", 2), format!("1,\"{0:0300}\n{0:0600}\n\"\n", 2)] {
        let text = row.repeat(20_000);
        store.write("in.csv", &text);
        proxy.bykey(&store, "cat @in.csv --no-header -o out.csv -w 1 --processes 3 -m 90M").ok();
        assert!(store.scratch.text("out.csv") == text);
        let (_, bytes) = fetched(&proxy);
        assert!(bytes < text.len() * 15 / 10, "{bytes}");
    }
}

#[test]
fn near_spots_of_the_sample_for_parts_are_fetched_together() {
    let Some(store) = Store::s3() else { return };
    let proxy = Proxy::new(&store, |_| Action::Pass);
    let text = rows(11, 200_000);
    store.upload(&store.scratch.write("in", &text), "in");
    store.scratch.bykey("sort in -k 1 -o local --parts 2").ok();
    proxy.bykey(&store, "sort @in -k 1 -o out --parts 2 -w 1 --processes 4 -m 1G").ok();
    assert!(store.scratch.parts("out") == store.scratch.parts("local"));
    let (requests, bytes) = fetched(&proxy);
    assert!(requests < 50 && bytes < text.len() * 25 / 10, "{requests} {bytes}");
}

#[cfg(feature = "orc")]
#[test]
fn stripes_of_orc_are_fetched_once_and_ahead_of_the_worker() {
    use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};

    let Some(store) = Store::s3() else { return };
    let text = rows(12, 40_000).replace('\t', " ");
    let lines: ArrayRef = Arc::new(StringArray::from(Vec::from_iter(text.lines())));
    let zeros: ArrayRef = Arc::new(Int64Array::from(vec![0; lines.len()]));
    let (batch, mut file) =
        (RecordBatch::try_from_iter([("text", lines), ("n", zeros)]).unwrap(), Vec::new());
    let writer = orc_rust::ArrowWriterBuilder::new(&mut file, batch.schema());
    let mut writer = writer.with_stripe_byte_size(400_000).try_build().unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    store.write("000000_0", &file);
    // No stripe is served until four are asked for.
    let (asked, size) = (AtomicUsize::new(0), file.len() as u64);
    let proxy = Proxy::new(&store, move |request| {
        if request.range().is_some_and(|(first, last)| first > 0 && last + 1 < size) {
            asked.fetch_add(1, SeqCst);
            eventually("stripes were fetched ahead", || asked.load(SeqCst) >= 4);
        }
        Action::Pass
    });
    let expected = String::from_iter(text.lines().map(|line| format!("{line}\t0\n")));
    assert!(proxy.bykey(&store, "cat @000000_0 -w 1 -m 1G").ok() == format!("text\tn\n{expected}"));
    let (_, bytes) = fetched(&proxy);
    assert!(bytes < file.len() * 12 / 10, "{bytes}");
}

#[test]
fn an_object_that_is_replaced_while_it_is_read_fails_the_job() {
    let Some(store) = Store::s3() else { return };
    let text = rows(6, 30_000);
    store.write("out", "old\n");
    for flags in ["", "--processes 2"] {
        store.write("in.tsv", &text);
        let gate = Gate::default();
        let own = gate.clone();
        let proxy = Proxy::new(&store, move |request| {
            request.range().is_some_and(|(_, last)| last > 3_000_000).then(|| own.hold());
            Action::Pass
        });
        let job = proxy.bykey(&store, &format!("cat @in.tsv -o @out {flags}")).start();
        gate.await_arrival();
        store.write("in.tsv", text.replace('k', "K"));
        gate.open();
        job.wait().fails(1, &[&store.url("in.tsv"), "changed while it was being read"]);
        assert_eq!(store.text("out"), "old\n");
        store.assert_tidy();
    }
}

#[test]
fn every_request_outlives_a_passing_fault() {
    let Some(store) = Store::s3() else { return };
    store.upload(&store.scratch.write("in", rows(7, 20_000)), "in/a.tsv");
    store.scratch.bykey("sort in -o sorted --parts 2").ok();
    let faults: [fn(&Request) -> Action; 4] = [
        |_| error(503, "SlowDown"),
        |it| {
            if it.completes("") { error(200, "InternalError") } else { error(500, "InternalError") }
        },
        |_| Action::Cut,
        |_| Action::LoseAnswer,
    ];
    for fault in faults {
        // Every other try of the same request fails, from the first on.
        let tries = Arc::new(Mutex::new(HashMap::<_, usize>::new()));
        let proxy = Proxy::new(&store, move |request| {
            let same = (request.method.clone(), request.target.clone(), request.range());
            let tries =
                *tries.lock().unwrap().entry(same).and_modify(|tries| *tries += 1).or_default();
            if tries % 2 == 0 { fault(request) } else { Action::Pass }
        });
        proxy.bykey(&store, "sort @in -o @out --parts 2 --overwrite").ok();
        assert!(store.parts("out") == store.scratch.parts("sorted"));
        store.assert_tidy();
    }
}

#[test]
fn a_lasting_fault_is_one_line_that_names_the_url_and_the_cause() {
    let Some(store) = Store::s3() else { return };
    store.write("in", "a\n");
    let url = store.url("in");
    let busy = Proxy::new(&store, |_| error(503, "SlowDown"));
    let moved = Proxy::new(&store, |_| error(301, "PermanentRedirect"));
    let messages = [
        busy.bykey(&store, "cat @in")
            .env("AWS_MAX_ATTEMPTS", "2")
            .fails(1, &[&url, "503 SlowDown"]),
        moved.bykey(&store, "cat @in").fails(1, &[&url, "AWS_REGION"]),
        store
            .bykey("cat @in")
            .env("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
            .fails(1, &[&url, "127.0.0.1:1", "refused"]),
        store.bykey("cat s3://absent/in").fails(1, &["s3://absent/in", "no bucket absent"]),
        store.bykey("cat @in -o s3:///out").fails(2, &["s3:///out", "names no bucket"]),
        store.bykey("cat @a/../in").fails(2, &["`..`"]),
    ];
    assert!(messages.iter().all(|message| message.lines().count() == 1), "{messages:?}");
    assert_eq!(store.bykey(&format!("cat {}", url.replace("s3:", "s3a:"))).ok(), "a\n");
}

#[cfg(feature = "parquet")]
#[test]
fn only_the_wanted_columns_of_parquet_are_fetched_and_ahead_of_the_worker() {
    use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
    use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};

    let Some(store) = Store::s3() else { return };
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..40_000));
    let texts = Arc::new(StringArray::from(Vec::from_iter(rows(10, 40_000).lines())));
    let batch = RecordBatch::try_from_iter([("n", numbers), ("text", texts)]).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(4000)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    let file = writer.into_inner().unwrap();
    store.write("t.parquet", &file);
    // No row group is served until four are asked for.
    let (asked, size) = (AtomicUsize::new(0), file.len() as u64);
    let proxy = Proxy::new(&store, move |request| {
        if request.range().is_some_and(|(first, last)| first > 0 && last + 1 < size) {
            asked.fetch_add(1, SeqCst);
            eventually("row groups were fetched ahead", || asked.load(SeqCst) >= 4);
        }
        Action::Pass
    });
    let line = "sql \"select sum(n) as s from '@t.parquet' where n >= 8000\" -w 1 -m 1G";
    assert_eq!(proxy.bykey(&store, line).ok(), "s\n767984000\n");
    let (_, bytes) = fetched(&proxy);
    assert!(bytes < file.len() / 3, "{bytes}");
}
