//! A job gives the same bytes from and to a store as with local files.

use crate::rows;
use crate::stores::Store;
use crate::support::{BYKEY, assert_same, has_tool};

#[test]
fn files_directories_and_globs_are_read_as_local_ones_are() {
    for store in Store::each() {
        let files = [
            ("t/day1/b", "1b\n"),
            ("t/day1/a", "1a\n"),
            ("t/day1.5/a b+c%20&<é>", "odd\n"),
            ("t/day10/empty", ""),
            ("t/day2/a", "2a\n"),
            ("t/day2/_SUCCESS", "hidden\n"),
            ("t/day2/.a.crc", "hidden\n"),
            ("t/day2/_temporary/0/a", "hidden\n"),
            ("t/day2/deep/er/a", "deeper\n"),
            ("t[1]", "literal\n"),
            ("t1", "sibling\n"),
        ];
        store.write_all(&files);
        files.iter().for_each(|(name, text)| _ = store.scratch.write(name, text));
        let inputs = [
            "t",
            "t/",
            "t//day1/./a",
            "t/day1.5",
            "t/day10/empty",
            "t/day?",
            "t/*/a",
            "t/day[12]/[b-z]*",
            "t/day1*",
            "t/day2/_*S",
            "t/**/er/a",
            "t[1]",
        ];
        for input in inputs {
            let local = store.scratch.bykey(&format!("cat {input}")).ok();
            assert_eq!(store.bykey(&format!("cat @{input}")).ok(), local, "{}", store.url(input));
        }
        store.bykey("cat @t/absent").fails(1, &[&store.url("t/absent"), "no such file"]);
        store.bykey("cat @t/*.csv").fails(1, &[&store.url("t/*.csv"), "no file matches"]);
    }
}

#[test]
fn large_files_cross_threads_and_processes() {
    let text = rows(1, 110_000);
    for store in Store::each() {
        store.write("in.tsv", &text);
        store.scratch.write("in.tsv", &text);
        store.scratch.bykey("sort in.tsv -k 1 -o sorted --parts 4").ok();
        let parts = store.scratch.parts("sorted");
        for spread in ["-w 2", "-w 1 --processes 3 -m 90M"] {
            store.bykey(&format!("sort @in.tsv -k 1 -o @out --parts 4 --overwrite {spread}")).ok();
            assert!(store.parts("out") == parts, "{} {spread}", store.url("out"));
            store.bykey(&format!("cat @out -o @all.tsv {spread}")).ok();
            assert_same(&store.read("all.tsv"), &parts.concat(), spread);
            store.assert_tidy();
        }
    }
}

#[test]
fn hosts_need_no_shared_files_and_no_settings_of_their_own() {
    for store in Store::each() {
        let text: String =
            (0..40_000).map(|row| format!("{},\"line\n{row:060}\"\n", row % 97)).collect();
        store.upload(&store.scratch.write("in.csv", format!("k,v\n{text}x,bad\n")), "in.csv");
        let line = "sort @in.csv -k k:num -o @out --parts 3 --compress zstd --bad-rows @bad";
        let local = store.scratch.bykey(&line.replace('@', "")).run();
        let remote = store.bykey(&format!("{line} {}", crate::hosts(&store))).run();
        assert!(remote.status.success(), "{remote}");
        assert_eq!(remote.stderr.replace(&store.url(""), ""), local.stderr);
        assert!(store.parts("out") == store.scratch.parts("out"));
        assert_eq!(store.text("bad"), "x,bad\n");
        store.assert_tidy();
    }
}

#[test]
fn sql_takes_tables_from_a_store() {
    for store in Store::each() {
        let query = "select name, count(*) as n from users join visits using (id) group by name";
        store.write_all(&[
            ("db/users.csv", "id,name\n1,Ann\n2,Bo\n"),
            ("db/visits/a.csv", "id\n2\n2\n"),
            ("db/visits/b.csv", "id\n1\n"),
            ("query.sql", query),
        ]);
        assert_eq!(store.bykey("sql -f @query.sql --tables @db").ok(), "name,n\nAnn,1\nBo,2\n");
        let on_hosts = format!("sql -f @query.sql --tables @db {}", crate::hosts(&store));
        assert_eq!(store.bykey(&on_hosts).ok(), "name,n\nAnn,1\nBo,2\n");
        store.bykey("sql \"select name from '@db/users.csv' where id = 3\" -o @none.csv").ok();
        assert_eq!(store.text("none.csv"), "name\n");
        store.bykey("cat - -o @empty").ok();
        assert_eq!(store.bykey("sort @empty -o @parts --parts 2").ok(), "");
        assert_eq!(store.parts("parts"), [b""; 2]);
    }
}

#[test]
fn a_copy_keeps_within_its_memory_and_a_few_descriptors() {
    let text = format!("{:0999}\n", 1).repeat(60_000);
    for store in Store::each().filter(|_| has_tool("time")) {
        store.scratch.write("small", "a\n");
        store.scratch.write("large", &text);
        let peak = |files: &str| {
            let line =
                format!("-c 'ulimit -n 64 && exec time -f %M -o peak \"$0\" cat {files} -m 60M'");
            store.program("bash", &line).arg(BYKEY).ok();
            store.scratch.text("peak").trim().parse::<usize>().unwrap() << 10
        };
        // The program itself is allowed 12 MiB, and takes more than that where it is not optimised.
        let most = peak("small -o @small") + (48 << 20);
        assert!(peak("large -o @large") < most && peak("@large -o copy") < most);
        assert!(store.scratch.text("copy") == text);
        for line in ["cat @small -m 59M", "cat small -o @small -m 30M"] {
            store.bykey(line).fails(2, &[&store.url("small"), "give --memory 60M"]);
        }
    }
}
