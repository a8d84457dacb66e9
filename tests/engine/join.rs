//! `bykey join` is two nested loops.

use crate::cells::pick;
use crate::parts::{Parts, Written};
use crate::support::{Scratch, seeds};
use crate::table::{Case, Row, Table};

type Pair<'a> = (Option<&'a Row>, Option<&'a Row>);

/// The join in the left input's order, and then the right rows with no match.
fn pairs<'a>(left: &'a Table, right: &'a Table, how: &str, match_nulls: bool) -> Vec<Pair<'a>> {
    let matches = |left: &Row, right: &Row| {
        let mut cells = left.key.iter().zip(&right.key);
        cells.all(|(a, b)| a.rank == b.rank && (match_nulls || !a.is_null()))
    };
    let mut pairs = Vec::new();
    for row in &left.rows {
        let partners: Vec<_> = right.rows.iter().filter(|other| matches(row, other)).collect();
        match (how, partners.is_empty()) {
            ("left" | "full" | "anti", true) | ("semi", false) => pairs.push((Some(row), None)),
            ("anti", false) => {}
            _ => pairs.extend(partners.into_iter().map(|other| (Some(row), Some(other)))),
        }
    }
    if matches!(how, "right" | "full") {
        let alone = |row: &&Row| !left.rows.iter().any(|other| matches(other, row));
        pairs.extend(right.rows.iter().filter(alone).map(|row| (None, Some(row))));
    }
    pairs
}

#[test]
fn joins_in_all_six_ways() {
    for seed in seeds(300) {
        let mut case = Case::new(seed);
        let (left, right) = (case.table("l", 160), case.table("r", 60));
        case.save("left", &left);
        case.save("right", &right);
        let how = pick(&mut case.rng, &["inner", "left", "right", "full", "semi", "anti"]);
        let match_nulls = case.rng.u8(..3) == 0;
        let keep_order = case.rng.u8(..3) == 0 && !matches!(how, "right" | "full");
        let mut command = format!(
            "join @left @right -k {} --right-key {} --how {how} {} {}",
            case.key_flag(&left),
            case.key_flag(&right),
            if match_nulls { "--match-nulls" } else { "" },
            if keep_order { "--keep-order" } else { "" },
        );

        // A table with no header and no rows has its key columns at most.
        let is_known = |table: &Table| case.has_header || !table.rows.is_empty();
        let left_width = if is_known(&left) {
            left.names.len()
        } else {
            left.key_columns.iter().max().unwrap() + 1
        };
        let has_right = is_known(&right) && !matches!(how, "semi" | "anti");
        let right_columns: Vec<_> = (0..right.names.len())
            .filter(|at| has_right && !right.key_columns.contains(at))
            .collect();
        let mut names = left.names[..left_width].to_vec();
        names.extend(
            right_columns.iter().map(|&at| right.names[at].replace("filler", "filler_right")),
        );

        let mut columns: Vec<_> = (0..names.len()).collect();
        if is_known(&left) && case.rng.u8(..3) == 0 {
            columns.retain(|&at| names[at].ends_with("_id") || case.rng.bool());
            case.rng.shuffle(&mut columns);
            let picked: Vec<_> = columns.iter().map(|&at| case.refer(&names, at)).collect();
            command += &format!(" --select {}", picked.join(","));
        }
        let parts = Some(Parts::random(&mut case));
        let parts = parts.filter(|parts| !keep_order || parts.is_fixed(&case));

        let cell =
            |(left_row, right_row): Pair, at: usize| match (at.checked_sub(left_width), left_row) {
                (Some(nth), _) => right_row.map(|row| row.cell(right_columns[nth])),
                (None, Some(row)) => Some(row.cell(at)),
                (None, None) => {
                    let nth = left.key_columns.iter().position(|&column| column == at)?;
                    Some(right_row?.cell(right.key_columns[nth]))
                }
            };
        let line = |pair| case.line(columns.iter().map(|&at| cell(pair, at).unwrap_or_default()));
        let pairs = pairs(&left, &right, how, match_nulls).into_iter();
        let mut expected: Vec<Written> =
            pairs.map(|pair| (pair.0.or(pair.1).unwrap(), line(pair))).collect();
        if !keep_order {
            expected.sort_by_cached_key(|written| written.0.rank());
        }
        let header = case.header(columns.iter().map(|&at| names[at].clone()));
        parts.unwrap_or(Parts::OneFile).check(seed, &case, &command, &header, &expected);
    }
}

#[test]
fn a_row_that_ends_before_its_key_is_an_error_and_other_short_rows_are_padded() {
    let scratch = Scratch::new();
    scratch.write("short.tsv", "a\t1\tx\nb\t2\nc\t3\ty\n");
    scratch.write("full.tsv", "b\t1\tx\n");
    for inputs in ["short.tsv full.tsv", "full.tsv short.tsv"] {
        for flags in ["-k 3", "-k 3 --how full", "-k 3 --keep-order", "-k 1,3 --how anti"] {
            let join = scratch.bykey(&format!("join {inputs} {flags}"));
            join.fails(1, &["short.tsv, line 2, column 3", "ends after column 2"]);
        }
    }
    scratch.bykey("diff short.tsv full.tsv -k 3 --columns").fails(1, &["ends after column 2"]);
    assert_eq!(scratch.bykey("join short.tsv full.tsv -k 1").ok(), "b\t2\t\t1\tx\n");
}
