//! Named aggregates, percentiles and standard deviations, and `group` without a key.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use fastrand::Rng;

use crate::support::{budgets, run_in_process, seeds};
use crate::{assert_prints, cell, csv, with_files};

const ROWS: &str = "k,v\n\"a\",4\nb,\na,1\nc,7\na,2\na,NA\na,03\n";

#[test]
fn aggregates_have_names_and_need_no_key() {
    assert_prints(
        &with_files(&[("t.csv", ROWS), ("none.csv", "k,v\n"), ("t", "1\n2\n")]),
        &[
            (
                "group t.csv -k k --agg n=count,count:v,total=sum:v --select total,n,count_v",
                "total,n,count_v\n10,5,5\n,1,0\n7,1,1\n",
            ),
            (
                "group t.csv --agg count,median:v,p0:v,p100:v,p87.5:v",
                "count,median_v,p0_v,p100_v,p87.5_v\n7,3,1,7,5.5\n",
            ),
            (
                "group t.csv -k k --agg median:v,first:v,last:v,mean:v --limit 1",
                "k,median_v,first_v,last_v,mean_v\n\"a\",2.5,4,03,2.5\n",
            ),
            ("group t.csv -k k --where 'v <> 4' --agg stddev:v", "k,stddev_v\na,1.0\nc,\n"),
            ("group none.csv --agg count,sum:v,median:v", "count,sum_v,median_v\n0,,\n"),
            ("group t --agg n=count,sum:1 --select n", "2\n"),
        ],
    );
}

#[test]
fn a_bad_cell_of_a_percentile_has_its_line() {
    let scratch = with_files(&[("t.csv", "a,b\n1,2\n3,x\n5,6\n")]);
    let command = "group t.csv --agg median:a,median:b";
    scratch.bykey(command).fails(1, &["t.csv, line 3", "\"x\""]);
    let outcome = scratch.bykey(&format!("{command} --bad-rows bad")).run();
    assert_eq!(outcome.stdout, b"median_a,median_b\n3,4\n", "{outcome}");
}

#[test]
fn an_empty_text_is_a_group() {
    let scratch = with_files(&[("t.csv", "v\n\"\"\nx\n")]);
    assert_eq!(scratch.bykey("group t.csv -k v --agg count").ok(), "v,count\n\"\",1\nx,1\n");
}

/// The percentile at `tenths` of a percent of the `sorted` numbers.
fn percentile(sorted: &[i64], tenths: i64) -> Option<BigDecimal> {
    let place = (sorted.len().checked_sub(1)? as i64) * tenths;
    let (below, share) = ((place / 1000) as usize, place % 1000);
    let step = sorted.get(below + 1).map_or(0, |above| above - sorted[below]);
    Some(BigDecimal::new((sorted[below] * 1000 + step * share).into(), 3))
}

fn stddev(numbers: &[i64]) -> Option<f64> {
    let count = numbers.len() as f64;
    let mean = numbers.iter().sum::<i64>() as f64 / count;
    let squares: f64 = numbers.iter().map(|&number| (number as f64 - mean).powi(2)).sum();
    (numbers.len() > 1).then(|| (squares / (count - 1.0)).sqrt())
}

#[test]
fn percentiles_agree_with_a_model() {
    for seed in seeds(15) {
        let mut rng = Rng::with_seed(seed);
        let (keys, spread, tenths) = (rng.u8(1..12), 1 << rng.u8(1..20), rng.i64(0..=1000));
        let rows: Vec<_> = (0..rng.usize(1..400))
            .map(|_| {
                (
                    format!("k{}", rng.u8(..keys)),
                    (rng.u8(..5) > 0).then(|| rng.i64(-spread..spread)),
                )
            })
            .collect();
        let text = csv(rows.iter().map(|(key, number)| vec![key.clone(), cell(*number)]));
        let scratch = with_files(&[("in.csv", &format!("k,v\n{text}"))]);
        let has_key = seed % 4 > 0;
        let mut groups = BTreeMap::<&str, Vec<i64>>::new();
        rows.iter().for_each(|(key, number)| {
            groups.entry(if has_key { key } else { "" }).or_default().extend(number)
        });
        let workers = rng.usize(1..=3);
        let line = format!(
            "group @in.csv {} --agg count:v,median:v,p{}.{}:v,stddev:v -w {workers} -o @out",
            if has_key { "-k k" } else { "" },
            tenths / 10,
            tenths % 10
        );
        let outputs = [0, 1 + seed as usize % 4].map(|nth| {
            run_in_process(&scratch, &line, budgets(workers)[nth]).unwrap();
            scratch.text("out")
        });
        assert_eq!(outputs[0], outputs[1], "seed {seed}");
        assert_eq!(outputs[0].lines().count(), 1 + groups.len(), "seed {seed}");
        for (row, (key, mut numbers)) in outputs[0].lines().skip(1).zip(groups) {
            numbers.sort_unstable();
            let cells: Vec<_> =
                row.strip_prefix(key).unwrap().trim_start_matches(',').split(',').collect();
            let expected = [
                Some((numbers.len() as i64).into()),
                percentile(&numbers, 500),
                percentile(&numbers, tenths),
            ];
            assert_eq!([0, 1, 2].map(|at| cells[at].parse().ok()), expected, "seed {seed}: {row}");
            match (cells[3].parse::<f64>().ok(), stddev(&numbers)) {
                (Some(found), Some(expected)) => {
                    assert!((found - expected).abs() <= expected * 1e-12, "seed {seed}: {row}")
                }
                (found, expected) => assert_eq!(found, expected, "seed {seed}: {row}"),
            }
        }
    }
}
