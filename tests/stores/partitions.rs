//! Partition directories and zip archives in a store.

use std::io::{Cursor, Write};

use zip::write::{SimpleFileOptions, ZipWriter};

use crate::stores::Store;
use crate::support::assert_same;

#[test]
fn partitions_are_columns_and_are_pruned_and_archives_are_directories() {
    let rows = crate::rows(1, 20_000);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["a", "b"] {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(rows.as_bytes()).unwrap();
    }
    let archive = archive.finish().unwrap().into_inner();
    let expected = rows.replace('\n', "\t2\n").repeat(2) + "k\t0\tlast\t3\n";
    for store in Store::each() {
        store.write("t/dt=1/a", b"\x1f\x8b\x08damaged");
        store.write("t/dt=2/a.zip", &archive);
        store.write("t/dt=3/a", "k\t0\tlast\n");
        for input in ["@t", "'@t/dt=*' --processes 2"] {
            let text = store.bykey(&format!("cat {input} --where 'dt > 1'")).ok();
            assert_same(text.as_bytes(), expected.as_bytes(), input);
        }
    }
}
