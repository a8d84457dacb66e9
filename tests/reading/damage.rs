//! A damaged file is an error that names it: never a panic, a hang or a short result.

use bykey::{Budget, Error};
use fastrand::Rng;

use crate::support::{Scratch, budgets, run_in_process, seeds};
use crate::table::Table;

fn read(scratch: &Scratch, name: &str, random: &mut Rng) -> Option<Vec<u8>> {
    let budget = Budget { chunk: random.usize(10..300), ..budgets(random.usize(1..=3))[0] };
    match run_in_process(scratch, &format!("cat @{name} -o @out.csv"), budget) {
        Ok(()) => Some(scratch.read("out.csv")),
        Err(error @ (Error::Input { .. } | Error::Usage(_))) => {
            assert!(error.to_string().contains(name), "{error}");
            None
        }
        Err(error) => panic!("{name}: {error}"),
    }
}

#[test]
fn a_cut_or_changed_binary_file_is_refused_or_whole() {
    let scratch = Scratch::new();
    scratch.write("in.csv", Table::random(&mut Rng::with_seed(1), 60).text("\n"));
    let forms = ["csv.gz", "csv.zst", "csv.bz2", "csv.xz", "csv.lz4", "csv.deflate", "rc", "seq"];
    for form in forms {
        let name = format!("bad.{form}");
        let codec = if form.starts_with("csv") { "" } else { "--compress gzip" };
        scratch.bykey(&format!("cat in.csv --no-header -o {name} {codec}")).ok();
        let (bytes, whole) = (scratch.read(&name), read(&scratch, &name, &mut Rng::with_seed(0)));
        assert!(whole.is_some());
        for seed in seeds(30) {
            let (mut random, mut bytes) = (Rng::with_seed(seed), bytes.clone());
            // Damage to its header makes a file another file.
            let at = random.usize(150..bytes.len());
            if random.bool() {
                bytes.truncate(at);
            } else {
                bytes[at] ^= 1 << random.u8(..8);
            }
            scratch.write(&name, bytes);
            let rows = read(&scratch, &name, &mut random);
            assert!(rows.is_none() || rows == whole, "{form}, seed {seed}");
        }
    }
}

#[test]
fn a_stream_with_a_damaged_magic_byte_is_not_read_as_text() {
    let scratch = Scratch::new();
    scratch.write("in", "b\t1\na\t2\n");
    for (extension, magic_len) in [("gz", 2), ("zst", 4), ("bz2", 10), ("xz", 6), ("lz4", 4)] {
        scratch.bykey(&format!("cat in -o in.{extension}")).ok();
        for at in 0..magic_len {
            let mut bytes = scratch.read(&format!("in.{extension}"));
            bytes[at] = b'!';
            scratch.bykey("sort").stdin(bytes).fails(1, &["standard input"]);
        }
    }
}

#[test]
fn changed_csv_reads_the_same_in_any_splits() {
    let scratch = Scratch::new();
    for seed in seeds(150) {
        let mut random = Rng::with_seed(seed);
        let mut bytes = Table::random(&mut random, 20).text("\n").into_bytes();
        bytes.truncate(random.usize(1..=bytes.len()));
        for _ in 0..random.usize(..3) {
            let at = random.usize(..bytes.len());
            bytes[at] = b"\"\n\r,;\0"[random.usize(..6)];
        }
        scratch.write("bad.csv", bytes);
        let split = read(&scratch, "bad.csv", &mut random);
        let whole = run_in_process(&scratch, "cat @bad.csv -o @out.csv", budgets(1)[0]);
        assert_eq!(split, whole.ok().map(|()| scratch.read("out.csv")), "seed {seed}");
    }
}

#[test]
fn other_formats_are_refused_by_name() {
    let scratch = Scratch::new();
    let kinds: [(&[u8], &str); 4] = [
        (b"PAR1\x15\x04\x15\x10", "Parquet"),
        (b"ORC\x11\0\0\n", "ORC"),
        (b"PK\x03\x04\x14\0", "workbook"),
        (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
    ];
    for (bytes, kind) in kinds {
        scratch.bykey("sort").stdin(bytes).fails(1, &["standard input", kind]);
    }
    assert_eq!(scratch.bykey("sort").stdin("ORCA\nBEE\n").ok(), "BEE\nORCA\n");
}
