//! Files that Hadoop and Hive wrote.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use super::damage::survives_mutation;
use super::support::*;
use crate::format::codec::Codec;
use crate::format::hadoop::{Serde, is_container};

#[derive(Debug, serde::Deserialize)]
struct Fixture {
    file: PathBuf,
    expected: PathBuf,
    schema: Option<String>,
    #[serde(default)]
    tab_in_cell: bool,
}

#[test]
fn every_fixture_reads_as_hadoop_prints_it() {
    let Some(root) = shared("hadoop").map(|path| path.join("fixtures")) else {
        return;
    };
    let index = fs::read(root.join("index.json")).unwrap();
    let entries: Vec<Fixture> = serde_json::from_slice(&index).unwrap();
    assert!(!entries.is_empty());
    let mut random = Rng::with_seed(1);
    for entry in entries {
        let options = options(entry.schema.as_deref(), None);
        let mut lines = Vec::new();
        for part in walkdir::WalkDir::new(root.join(&entry.file)).sort_by_file_name() {
            let path = part.unwrap().into_path();
            if path.is_dir() {
                continue;
            }
            let file = fs::read(&path).unwrap();
            if let Some(codec) = Codec::detect(&file, &path) {
                lines.extend(decompress(codec, &file).unwrap());
                continue;
            }
            assert!(is_container(&file), "{entry:?}");
            let whole = read(&file, &options).unwrap_or_else(|error| panic!("{entry:?}: {error}"));
            let cuts = random_cuts(&mut random, file.len());
            assert_same(&read_spans(&file, &options, &cuts, None).unwrap(), &whole, &entry);
            lines.extend(whole);
            if entry.schema.is_some() {
                assert_refused(read(&file, &Default::default()), "--schema");
                let told = super::support::options(entry.schema.as_deref(), Some(Serde::Binary));
                assert_same(&read(&file, &told).unwrap(), &lines, &entry);
            }
            if file.len() < 10_000 {
                survives_mutation(&mut random, &file, &options, 10);
            }
        }
        let mut expected = fs::read(root.join(&entry.expected)).unwrap();
        if entry.tab_in_cell {
            let rows = expected.trim_ascii_end().split(|&byte| byte == b'\n');
            expected = lines_of(&rows.map(|row| vec![Some(row.to_vec())]).collect::<Vec<_>>());
        }
        assert_same(&lines, &expected, &entry);
    }
}
