//! Lines that are no rows: comments, repeats of the header, and footers.

use fastrand::Rng;

use crate::support::{Scratch, budgets, run_in_process, seeds};
use crate::table::{HEADER, Table};
use crate::{assert_prints, script, with};

const VCF: &str = "##format=4\n##info=<a,\"b\n#CHROM\tPOS\ns2\t5\ns1\t7\n";

#[test]
fn comments_at_the_top_stay_there_and_are_no_rows() {
    let contigs: String = (0..9000).map(|n| format!("##contig=<ID=s{n}>\n")).collect();
    let scratch = with(&[
        ("a.vcf", VCF),
        ("b.vcf", &VCF.replace("=4", "=5")),
        ("long.vcf", &format!("{contigs}{VCF}")),
        ("a.gff", "##gff-version 3\n\n#!build 7\nc2\tgene\nc1\tgene\n"),
        ("tags", "#b\n#a\nc\n"),
        ("colours", "#fff\t1\n#000\t2\n"),
        ("a.csv", "Sales\n# of: bin,qty\nbin,qty\nb,2\n"),
        ("hash.csv", "#id,word\n1,word\n"),
    ]);
    let sorted = VCF.replace("s2\t5\ns1\t7", "s1\t7\ns2\t5");
    assert_prints(
        &scratch,
        &[
            ("sort a.vcf -k CHROM", &sorted),
            ("sort a.vcf -k 1 --header", &sorted),
            ("sort long.vcf -k CHROM", &format!("{contigs}{sorted}")),
            (
                "cat a.vcf b.vcf --select POS",
                "##format=4\n##info=<a,\"b\n##format=5\nPOS\n5\n7\n5\n7\n",
            ),
            ("cat a.vcf --header --output-format csv", "#CHROM,POS\ns2,5\ns1,7\n"),
            ("join a.vcf b.vcf -k CHROM --select CHROM", "#CHROM\ns1\ns2\n"),
            ("sort a.gff -k 1", "##gff-version 3\n#!build 7\nc1\tgene\nc2\tgene\n"),
            ("group a.gff -k 2 --agg count", "gene\t2\n"),
            ("sort tags", "#a\n#b\nc\n"),
            ("sort colours -k 1", "#000\t2\n#fff\t1\n"),
            ("group a.csv -k qty --agg count", "qty,count\n2,1\n"),
            ("cat hash.csv --select word", "word\nword\n"),
        ],
    );
}

#[test]
fn a_comment_as_wide_as_the_table_is_not_taken_for_its_header() {
    let scratch = with(&[
        ("remark.csv", "#made today,by us\nk,n\nb,1\na,2\n"),
        ("header.csv", "#k,n\nb,NA\na,2\n"),
        ("words.csv", "#k,v\nb,x\na,y\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("sort remark.csv --header", "#made today,by us\nk,n\na,2\nb,1\n"),
            ("sort header.csv --header", "#k,n\na,2\nb,NA\n"),
            ("sort words.csv --header", "#k,v\na,y\nb,x\n"),
        ],
    );
}

#[test]
fn a_comment_among_the_rows_does_not_become_a_key() {
    let gff = format!("##gff-version 3\n{}###\nc2\tgene\n", "c1\tgene\n".repeat(9000));
    let scratch =
        with(&[("a.gff", &gff), ("keys", "c2\n"), ("a.csv", "# note\nk,v\n#fff,\"a\n# b\"\n")]);
    for (job, expected) in [
        ("group a.gff -k 1 --agg count", "c1\t9000\nc2\t1\n"),
        ("group -k 1 --first 1 < <(cat a.gff)", "c1\tgene\nc2\tgene\n"),
        ("join keys a.gff -k 1", "c2\tgene\n"),
    ] {
        script(&scratch, &format!("bykey {job}")).fails(1, &["line 9002", "--comment '#'"]);
        assert_eq!(script(&scratch, &format!("bykey {job} --comment '#'")).ok(), expected);
    }
    assert_prints(
        &scratch,
        &[("cat a.gff", &gff), ("group a.csv -k k --agg count", "k,count\n#fff,1\n")],
    );
}

#[test]
fn an_output_does_not_replace_lines_that_it_drops() {
    for (text, line, lost) in [
        ("Title\nk,v\nb,1\n", "sort a.csv -k k", "above its header"),
        ("sep=,\nk,v\nb,1\n", "cat --format csv --header < a.csv", "above its header"),
        ("# note\nk,v\nb,1\n", "group a.csv -k k --first 1", "comments"),
        ("k,v\nb,1\n# note\n", "sort a.csv -k k --comment '#'", "comments"),
        ("k,v\nb,1\nk,v\na,2\n", "sort a.csv -k k", "repeats"),
        ("k,v\nb,1\nend\n", "sort a.csv -k k --footer 1", "footer"),
    ] {
        let scratch = with(&[("a.csv", text)]);
        script(&scratch, &format!("bykey {line} -o ./a.csv")).fails(2, &[lost]);
        assert_eq!((scratch.text("a.csv").as_str(), scratch.list("").len()), (text, 1));
        assert!(script(&scratch, &format!("bykey {line} -o b.csv")).run().status.success());
    }
}

#[test]
fn a_last_row_that_is_no_data_needs_an_answer() {
    for footer in ["2 rows", "Total,7", "TOTAL:,\"$1,007.50\"", "Grand total,", "end\r\n,\r\n"] {
        let scratch = with(&[("a.csv", &format!("k,n\na,3\nb,4\n{footer}\n\n"))]);
        for input in ["a.csv", "--format csv < a.csv"] {
            let run =
                |flags| script(&scratch, &format!("bykey group -k k --agg count {flags} {input}"));
            run("").fails(1, &["line 4", "--footer"]);
            assert_eq!(run("--footer 1").ok(), "k,count\na,1\nb,1\n");
            assert_eq!(run("--footer 0").ok().lines().count(), 4);
        }
    }
    let scratch =
        with(&[("a.csv", "k,n\nTotal,3\nshort\nTotalenergies,4\n"), ("one.csv", "k\nb\nTotal\n")]);
    assert_eq!(scratch.bykey("cat a.csv --header").ok(), scratch.text("a.csv"));
    assert_eq!(scratch.bykey("cat one.csv --header").ok(), scratch.text("one.csv"));
}

#[test]
fn other_lines_are_found_wherever_splits_fall() {
    for seed in seeds(12) {
        let (scratch, mut random) = (Scratch::new(), Rng::with_seed(seed));
        let (table, end) = (Table::random(&mut random, 200), ["\n", "\r\n"][seed as usize % 2]);
        let mut text = format!("{HEADER}{end}");
        for (_, row) in &table.rows {
            let other =
                [HEADER, &format!("\u{feff}{HEADER}"), "; note, 12\" long"].map(String::from);
            text.extend(other.get(random.usize(..12)).map(|line| format!("{line}{end}")));
            text += &format!("{row}{end}");
        }
        let lines = text.matches('\n').count();
        scratch.write("in.csv", &text);
        scratch
            .write("footed.csv", format!("{text}Total,1,{end}{end}done{end}{}", end.repeat(300)));
        scratch.write("bad.csv", format!("{text}a,x,b{end}"));
        for budget in budgets(3) {
            let run = |line: &str| {
                run_in_process(
                    &scratch,
                    &format!("{line} -k n:num --comment ';' -q -o @out.csv"),
                    budget,
                )
            };
            for line in ["sort @in.csv", "sort @footed.csv --footer 2"] {
                run(line).unwrap();
                assert_eq!(scratch.text("out.csv"), table.text("\n"), "{line}, seed {seed}");
            }
            for (line, at) in [("sort @footed.csv", lines + 3), ("sort @bad.csv", lines + 1)] {
                let error = run(line).unwrap_err().to_string();
                assert!(error.contains(&format!("line {at}")), "{error}, seed {seed}");
            }
        }
    }
}

#[test]
fn a_repeated_header_is_noted_once() {
    let scratch = with(&[("a.csv", "k,v\nb,1\nk,v\n\"\nk,v\n\",2\nk,v\n"), ("one.csv", "k\nk\n")]);
    let outcome = scratch.bykey("cat a.csv --header --processes 2").run();
    assert_eq!(outcome.stdout, b"k,v\nb,1\n\"\nk,v\n\",2\n");
    assert_eq!(outcome.stderr.matches("repeat the header").count(), 1, "{outcome}");
    assert_eq!(scratch.bykey("cat one.csv --header").ok(), "k\nk\n");
}
