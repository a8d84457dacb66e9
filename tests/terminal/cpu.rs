//! The CPU times of `--stats`.

use crate::support::Scratch;

#[test]
fn serial_cpu_time_is_a_part_of_all() {
    let scratch = Scratch::new();
    scratch.write("in", String::from_iter((0..50_000).map(|row| format!("{}\n", row * 7 % 9973))));
    for flags in ["-w 2", "-w 1 --processes 2"] {
        scratch.bykey(&format!("sort in -q -o out --stats stats {flags}")).ok();
        let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
        let [all, serial] = ["cpu_seconds", "serial_cpu_seconds"].map(|name| stats[name].as_f64());
        assert!(Some(0.0) < serial && serial < all, "{flags}: {serial:?} of {all:?}");
    }
}
