//! Jobs on a real HDFS cluster and a real S3 server.
#![cfg(all(feature = "hdfs", feature = "s3"))]

#[path = "../support/stores.rs"]
mod stores;
#[path = "../support/mod.rs"]
mod support;

mod live;
mod results;

/// `count` rows of a key, the row's number and about 100 bytes more.
fn rows(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut row = |at| format!("k{}\t{at}\t{:0>90}\n", random.u32(..50_000), random.u64(..));
    (0..count).map(&mut row).collect()
}
