//! Window functions, by looking at the whole partition from each row.

use std::cmp::Ordering;

use bykey::expr::Value;
use bykey::plan::{FrameBound, SortKey, Window, WindowFunction};

use super::{Row, aggregate, compare, compare_rows, groups, sorted};

pub fn rows(window: &Window, rows: Vec<Row>) -> Vec<Row> {
    let mut all = Vec::new();
    for partition in groups(rows, &window.partition_by) {
        let rows = sorted(partition, &window.order_by);
        for (at, row) in rows.iter().enumerate() {
            let value = |function| value(function, &window.order_by, &rows, at);
            all.push(row.with(window.functions.iter().map(|(own, how)| (*own, value(how)))));
        }
    }
    all
}

/// The value of `function` for the row `at` of a sorted partition.
fn value(function: &WindowFunction, keys: &[SortKey], rows: &[Row], at: usize) -> Value {
    let after = |count: usize| Value::from(count as i64 + 1);
    let earlier = || rows.iter().filter(|row| compare_rows(row, &rows[at], keys).is_lt());
    match function {
        WindowFunction::RowNumber => after(at),
        WindowFunction::Rank => after(earlier().count()),
        WindowFunction::DenseRank => after(groups(earlier().cloned().collect(), keys).len()),
        WindowFunction::Ntile(tiles) => {
            // Dealing the rows out in turn gives each tile its size.
            let mut tiles = Vec::from_iter((0..rows.len()).map(|row| row % *tiles as usize));
            tiles.sort_unstable();
            after(tiles[at])
        }
        WindowFunction::Shift { value, rows: shift, default } => {
            let other = at.checked_add_signed(*shift as isize).and_then(|other| rows.get(other));
            other.map_or_else(|| rows[at].value(default), |other| other.value(value))
        }
        WindowFunction::Aggregate(aggregate, frame) => {
            let side = |other: usize, bound: &FrameBound| match bound {
                FrameBound::Unbounded => Ordering::Equal,
                FrameBound::Rows(shift) => (other as i64 - at as i64).cmp(shift),
                FrameBound::Peers => compare_rows(&rows[other], &rows[at], keys),
                FrameBound::Value(limit) => {
                    let (last, before) = keys.split_last().unwrap();
                    let (key, limit) = (rows[other].value(&last.expr), rows[at].value(limit));
                    let within = compare(&key, &limit, last.field.descending);
                    compare_rows(&rows[other], &rows[at], before).then(within)
                }
            };
            let is_inside = |&other: &usize| {
                side(other, &frame.start).is_ge() && side(other, &frame.end).is_le()
            };
            let inside = (0..rows.len()).filter(is_inside).map(|other| rows[other].clone());
            aggregate::value(aggregate, &Vec::from_iter(inside))
        }
    }
}
