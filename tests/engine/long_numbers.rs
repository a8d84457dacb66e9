//! Aggregates of 64-bit ids, and of floats with all their digits, against arithmetic of any size.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use fastrand::Rng;

use crate::support::{Scratch, budgets, run_in_process, seeds};

#[test]
fn sums_are_exact_and_picks_follow_the_values() {
    for seed in seeds(12) {
        let (mut random, scratch) = (Rng::with_seed(seed), Scratch::new());
        let (groups, exponents) =
            ([1, 5, 300][seed as usize % 3], [0..1, -4..6, -30..25][seed as usize / 3 % 3].clone());
        let (mut text, mut rows) = (String::new(), BTreeMap::<usize, Vec<(i64, f64)>>::new());
        for _ in 0..2000 {
            let (group, id) = (random.usize(..groups), random.i64(..) >> random.u32(..12));
            let float = (random.f64() - 0.3) * 10_f64.powi(random.i32(exponents.clone()));
            let float =
                if random.u8(..4) == 0 { (float * 100.0).round() / 100.0 + 0.0 } else { float };
            text += &format!("{group},{id},{float},{float}\n");
            rows.entry(group).or_default().push((id, float));
        }
        scratch.write("t.csv", text);
        let query = "select g, sum(id), sum(id * id), sum(x * x), sum(x), sum(f), min(x), max(f), \
                     arg_max(id, f), var_pop(x), var_pop(f) from t group by g order by g";
        let line = format!("sql '{query}' --tables @. --schema g,id,x,f:double -q -o @out.csv");
        for budget in budgets(random.usize(1..4)) {
            run_in_process(&scratch, &line, budget).unwrap();
            let out = scratch.text("out.csv");
            assert_eq!(out.lines().count(), rows.len());
            for (line, rows) in out.lines().zip(rows.values()) {
                let cells = Vec::from_iter(line.split(',').skip(1));
                let ids = || rows.iter().map(|row| BigDecimal::from(row.0));
                let floats =
                    || rows.iter().map(|row| row.1.to_string().parse::<BigDecimal>().unwrap());
                let exact: [BigDecimal; 4] = [
                    ids().sum(),
                    ids().map(|id| &id * &id).sum(),
                    floats().map(|x| &x * &x).sum(),
                    floats().sum(),
                ];
                assert_eq!(
                    [0, 1, 2, 3].map(|at| cells[at].parse::<BigDecimal>().unwrap()),
                    exact,
                    "seed {seed}"
                );
                let least = rows.iter().map(|row| row.1).fold(f64::MAX, f64::min);
                let greatest = rows.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
                let rounded = [exact[3].to_string().parse().unwrap(), least, greatest.1];
                assert_eq!(
                    [4, 5, 6].map(|at| cells[at].parse::<f64>().unwrap()),
                    rounded,
                    "seed {seed}"
                );
                assert_eq!(
                    (cells[7], cells[8]),
                    (&*greatest.0.to_string(), cells[9]),
                    "seed {seed}"
                );
            }
        }
    }
}
