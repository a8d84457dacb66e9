//! A file of integers is sorted as keys alone, and every other spelling keeps its bytes.

use bigdecimal::BigDecimal;
use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

fn line(seed: u64, rng: &mut Rng) -> String {
    let integer = match seed % 4 {
        0 => rng.i64(1000..9000),
        1 => rng.i32(..).into(),
        2 => rng.i64(-20..20),
        _ => rng.i64(..) >> rng.u32(..64),
    };
    match rng.u8(..if seed.is_multiple_of(3) { 6 } else { 200 }) {
        _ if seed % 3 == 1 => integer.to_string(),
        0 => format!("0{}", integer.unsigned_abs()),
        1 => format!("{integer}.0"),
        2 => format!("{integer}\t{}", rng.u8(..)),
        3 => ["-0".into(), "+1".into(), i64::MIN.to_string()][rng.usize(..3)].clone(),
        _ => integer.to_string(),
    }
}

#[test]
fn lines_of_integers_keep_their_spelling_and_their_order() {
    for seed in seeds(24) {
        let (mut rng, scratch) = (Rng::with_seed(seed), Scratch::new());
        let mut lines: Vec<_> = (0..1200).map(|_| line(seed, &mut rng) + "\n").collect();
        scratch.write("in.tsv", lines.concat());
        let (sign, direction) = if seed % 5 < 2 { (-1, ":desc") } else { (1, "") };
        lines.sort_by_cached_key(|line| {
            let number: BigDecimal = line.split(['\t', '\n']).next().unwrap().parse().unwrap();
            number * BigDecimal::from(sign)
        });
        let workers = rng.usize(1..=3);
        for budget in [0, 1 + seed as usize % 4].map(|nth| budgets(workers)[nth]) {
            let command = format!("sort @in.tsv -k 1:num{direction} -q -w {workers} -o @out.tsv");
            let context = format!("seed {seed}: {command}\n{budget:?}");
            run_in_process(&scratch, &command, budget).expect(&context);
            assert_same(&scratch.read("out.tsv"), lines.concat().as_bytes(), &context);
        }
    }
}

#[test]
fn a_query_sorts_integers_among_decimals_and_nulls() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "n,m\n3,a\n1.0,a\n,a\n-70,a\n1,a\n123456789012345678,a\n2,a\n4,a\n");
    let printed = scratch.bykey("sql \"select n from 't.csv' order by n\"").ok();
    assert_eq!(printed, "n\n-70\n1.0\n1\n2\n3\n4\n123456789012345678\n\"\"\n");
}
