//! Cut and corrupt files: an error with a place, and never a panic or a huge allocation.

use fastrand::Rng;

use super::allocations;
use super::support::*;
use crate::format::codec::Codec;
use crate::format::hadoop::{HiveOptions, Serde};

fn mutated(random: &mut Rng, file: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    let at = random.usize(..file.len());
    let end = file.len().min(at + random.usize(1..6));
    match random.u8(..5) {
        0 => file[at] ^= 1 << random.u8(..8),
        1 => random.fill(&mut file[at..end]),
        2 => drop(file.drain(at..end)),
        3 => file[at..end].copy_from_slice(&b"\x7f\xff\xff\xff\xff"[..end - at]),
        _ => file[at..end].copy_from_slice(&b"\x8c\x7f\xff\xff\xff"[..end - at]),
    }
    file
}

/// Reads mutations of `file`; where one is accepted, spans must not change what it holds.
pub fn survives_mutation(random: &mut Rng, file: &[u8], options: &HiveOptions, rounds: usize) {
    for _ in 0..rounds {
        let file = mutated(random, file);
        let cuts = random_cuts(random, file.len());
        let read = |cuts| allocations::within(MEMORY, || read_spans(&file, options, cuts, None));
        match (read(&[]), read(&cuts)) {
            (Ok(whole), Ok(split)) => assert_same(&split, &whole, cuts),
            (whole, split) => {
                [whole, split].into_iter().for_each(|result| assert_refused(result, "at byte"))
            }
        }
    }
}

#[test]
fn a_cut_stream_is_an_error() {
    let plain = random_text(&mut Rng::with_seed(1), 8);
    for codec in Codec::ALL {
        let piece = compress(codec, &plain);
        let stored = piece.repeat(2);
        for size in (1..stored.len()).filter(|&size| size != piece.len()) {
            assert_refused(decompress(codec, &stored[..size]), &format!("at byte {size};"));
        }
    }
}

#[test]
fn a_corrupt_stream_is_an_error_where_there_is_a_checksum() {
    let mut random = Rng::with_seed(2);
    let plain = random_text(&mut random, 10);
    for codec in Codec::ALL {
        let stored = compress(codec, &plain).repeat(2);
        for _ in 0..500 {
            let stored = mutated(&mut random, &stored);
            match allocations::within(MEMORY, || decompress(codec, &stored)) {
                Ok(_) if matches!(codec, Codec::Snappy | Codec::HadoopLz4) => {}
                Ok(back) => assert_same(&back, &plain.repeat(2), codec),
                error => assert_refused(error, "at byte"),
            }
        }
    }
}

#[test]
fn a_container_cut_inside_a_piece_is_an_error() {
    let (plain, pieces) = (HiveOptions::default(), ["a\t1\n", "b\t2\n"]);
    for (kind, codec) in KINDS.into_iter().flat_map(|kind| HADOOP_CODECS.map(|codec| (kind, codec)))
    {
        let files = [0, 1, 2].map(|count| write(kind, codec, &plain, 2, &pieces[..count]).unwrap());
        // Hadoop may end a file of records with a sync mark.
        let mark = if (kind, codec) == (KINDS[1], None) { 20 } else { 0 };
        let whole = |size| files.iter().any(|file| [file.len(), file.len() + mark].contains(&size));
        for size in (0..files[2].len()).filter(|&size| !whole(size)) {
            assert_refused(read_spans(&files[2][..size], &plain, &[size / 2], None), "cut short");
        }
    }
}

#[test]
fn a_damaged_sync_mark_is_an_error_under_any_split() {
    let (plain, pieces) = (HiveOptions::default(), ["a\t1\n", "b\t2\n", "c\t3\n"]);
    for (kind, codec) in
        KINDS.into_iter().flat_map(|kind| [(kind, None), (kind, Some(Codec::Snappy))])
    {
        let start = write(kind, codec, &plain, 2, &pieces[..1]).unwrap().len();
        for at in start..start + 20 {
            let mut file = write(kind, codec, &plain, 2, &pieces).unwrap();
            file[at] = 0;
            for cut in 0..file.len() {
                assert_refused(read_spans(&file, &plain, &[cut], None), "at byte");
            }
        }
    }
}

#[test]
fn mutated_containers_are_read_or_refused() {
    let mut random = Rng::with_seed(3);
    let schema = "s:string,n:int,t:timestamp,m:decimal(9,2),d:date";
    let rows = "a\t1\t1900-01-01 00:00:00.5\t1.25\t2016-11-26\n\t-300\t\\N\t0.00\t\\N\n".repeat(2);
    for codec in HADOOP_CODECS {
        for (kind, serde) in [(KINDS[0], None), (KINDS[0], Some(Serde::Binary)), (KINDS[1], None)] {
            let file = write(kind, codec, &options(Some(schema), serde), 5, &[&rows; 3]).unwrap();
            let rounds = if codec.is_none() { 2000 } else { 200 };
            survives_mutation(&mut random, &file, &options(serde.and(Some(schema)), None), rounds);
        }
    }
}
