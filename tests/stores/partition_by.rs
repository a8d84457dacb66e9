//! `--partition-by` into a store.

use crate::stores::Store;
use crate::support::assert_same;

#[test]
fn a_store_gets_the_files_that_a_local_directory_does() {
    let large = crate::rows(1, 20_000).replace('\n', "\tlarge\n");
    let rows = large + "k\t0\tx\t../a b\nk\t1\ty\t\nk\t2\tz\té#\n";
    let parts = ["..%2Fa b", "__HIVE_DEFAULT_PARTITION__", "large", "é%23"]
        .map(|value| format!("c4={value}/part-r-00000"));
    for store in Store::each() {
        store.scratch.write("t", &rows);
        store.scratch.write("earlier", "k\t0\tx\tgone\n");
        store.bykey("cat t --partition-by 4 -o local").ok();
        store.bykey("cat earlier --partition-by 4 -o @out").ok();
        store.bykey("cat t --partition-by 4 -o @out --overwrite --processes 2").ok();
        assert_eq!(store.files("out"), [&["_SUCCESS".to_owned()], &parts[..]].concat());
        for part in &parts {
            let [remote, local] =
                [store.read(&format!("out/{part}")), store.scratch.read(&format!("local/{part}"))];
            assert_same(&remote, &local, part);
        }
        let sorted = |input: &str| store.bykey(&format!("sort {input} --no-header -k 4")).ok();
        assert_same(sorted("@out").as_bytes(), sorted("t").as_bytes(), "read back");
        store.assert_tidy();
    }
}
