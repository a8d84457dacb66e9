//! A file that cannot be read is an error that names it.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray, StructArray};
use fastrand::Rng;

use crate::scans::{random_parquet, random_rows, table};
use crate::support::{Scratch, seeds, shared};
use crate::{arrow_file, arrow_stream, batch, orc, parquet, pieces};

fn each_format(random: &mut Rng) -> Vec<Vec<u8>> {
    let table = table(&random_rows(random, 60));
    // The library's ORC writer panics on some runs of `n`.
    let batches = pieces(&table.project(&[0, 2, 3]).unwrap(), 40);
    vec![
        random_parquet(random, &table),
        orc(&batches),
        arrow_file(&batches),
        arrow_stream(&batches),
    ]
}

#[test]
fn a_cut_file_is_an_error() {
    let scratch = Scratch::new();
    for file in each_format(&mut Rng::with_seed(1)) {
        for len in [(file.len() / 3) | 1, file.len() - 1] {
            scratch.write("cut", &file[..len]);
            scratch.bykey("cat cut -o out").fails(1, &["cut: ", "copy or write it again"]);
        }
    }
}

#[test]
fn a_stream_that_stops_between_two_batches_is_an_error() {
    let stream = arrow_stream(&[batch([("n", Arc::new(Int64Array::from(vec![1, 2])))])]);
    let (scratch, without_end) = (Scratch::new(), &stream[..stream.len() - 8]);
    scratch.write("cut", without_end);
    scratch.bykey("cat cut -o out").fails(1, &["cut: ", "cut short"]);
    scratch.bykey("cat -o out").stdin(without_end).fails(1, &["cut short"]);
    assert_eq!(scratch.bykey("cat").stdin(stream.repeat(2)).ok(), "n\n1\n2\n1\n2\n");
}

#[test]
fn random_damage_never_crashes() {
    let nested = ["parquet/nullable.impala.parquet", "orc/complextypes_iceberg.orc"];
    let nested = nested.iter().filter_map(|name| shared(&format!("public/{name}")));
    let nested = Vec::from_iter(nested.map(|path| std::fs::read(path).unwrap()));
    let scratch = Scratch::new();
    for seed in seeds(25) {
        let random = &mut Rng::with_seed(seed);
        for mut file in each_format(random).into_iter().chain(nested.clone()) {
            for _ in 0..random.usize(1..4) {
                let (at, any) = (random.usize(24..file.len()), random.u8(..));
                file[at] = random.choice([0, 0x7f, 0xff, any, file[at] ^ 1]).unwrap();
            }
            scratch.write("damaged", file);
            let outcome =
                scratch.bykey("cat damaged --output-format csv --memory 64M --workers 1").run();
            let message = outcome.stderr.clone();
            assert!(!message.contains("panicked") && !message.contains("bug"), "{seed}: {message}");
            match message.contains("error") {
                true => drop(outcome.fails(1, &["damaged"])),
                false => drop(outcome.ok_bytes()),
            }
        }
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let scratch = Scratch::new();
    scratch.write("secret", b"PARE\0\0\0\0\0\0\0\0PARE");
    scratch.bykey("cat secret").fails(1, &["secret", "encrypted"]);
    scratch.write("headless.parquet", b"\0\0\0\0\x15\x04PAR1");
    scratch.bykey("cat headless.parquet").fails(1, &["headless.parquet", "magic bytes"]);

    let wrap = |inner: ArrayRef, _| Arc::new(StructArray::from(batch([("s", inner)]))) as ArrayRef;
    let deep = batch([("s", (0..70).fold(Arc::new(Int64Array::from(vec![1])) as ArrayRef, wrap))]);
    let writer = std::thread::Builder::new().stack_size(64 << 20).spawn(move || parquet(&deep));
    scratch.write("deep", writer.unwrap().join().unwrap());
    scratch.bykey("cat deep").fails(1, &["deep", "nested more than 64"]);

    let long = batch([("s", Arc::new(StringArray::from(vec!["a".into(), "b".repeat(2 << 20)])))]);
    scratch.write("long", parquet(&long));
    scratch
        .bykey("cat long -o out.csv --memory 32M --workers 1")
        .fails(1, &["long, row 2", "--memory"]);
    assert_eq!(scratch.bykey("cat long --memory 256M --workers 1").ok().len(), 5 + (2 << 20));
}
