//! Joins, by trying every pair of rows.

use std::cmp::Ordering;

use bykey::expr::{Comparison, Value};
use bykey::plan::{How, Join, JoinKey, JoinOrder};

use super::{Row, compare};

pub fn rows(join: &Join, lefts: &[Row], rights: &[Row]) -> Vec<Row> {
    // Each row of the result has the keys that order it.
    let mut joined: Vec<(Vec<Value>, Row)> = Vec::new();
    let mut is_matched = vec![false; rights.len()];
    for left in lefts {
        let mut matches =
            Vec::from_iter((0..rights.len()).filter(|&at| pairs(join, left, &rights[at])));
        if let Some(as_of) = &join.as_of {
            let looks_ahead =
                matches!(as_of.comparison, Comparison::Less | Comparison::LessOrEqual);
            let time = |at: usize| rights[at].value(&as_of.times.right);
            // Of several that are equally near, `max_by` gives the last.
            let nearest =
                matches.iter().max_by(|&&a, &&b| compare(&time(a), &time(b), looks_ahead));
            matches = Vec::from_iter(nearest.copied());
        }
        matches.iter().for_each(|&at| is_matched[at] = true);
        let rows = match (join.how, join.mark, matches.is_empty()) {
            (_, Some(mark), is_alone) => vec![left.with([(mark, (!is_alone).into())])],
            (How::Semi, _, false) | (How::Anti | How::Left | How::Full, _, true) => {
                vec![left.clone()]
            }
            (How::Semi | How::Anti, ..) => Vec::new(),
            _ => matches.iter().map(|&at| pair(left, &rights[at])).collect(),
        };
        let keys = Vec::from_iter(join.keys.iter().map(|key| left.value(&key.left)));
        joined.extend(rows.into_iter().map(|row| (keys.clone(), row)));
    }
    if matches!(join.how, How::Right | How::Full) {
        for (right, _) in rights.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched) {
            let stand_ins = join.stand_ins.iter().map(|&(left, own)| (left, right.get(own)));
            let keys = join.keys.iter().map(|key| right.value(&key.right));
            joined.push((keys.collect(), right.with(stand_ins)));
        }
    }
    if join.order == JoinOrder::Key {
        joined.sort_by(|(one, _), (other, _)| {
            let by =
                |(at, key): (usize, &JoinKey)| compare(&one[at], &other[at], key.field.descending);
            join.keys.iter().enumerate().map(by).fold(Ordering::Equal, Ordering::then)
        });
    }
    joined.into_iter().map(|(_, row)| row).collect()
}

fn pair(left: &Row, right: &Row) -> Row {
    Row([&left.0[..], &right.0].concat())
}

fn pairs(join: &Join, left: &Row, right: &Row) -> bool {
    let holds = |key: &JoinKey, comparison: Comparison| {
        let (one, other) = (left.value(&key.left), right.value(&key.right));
        let are_equal_nulls = key.matches_nulls && one.is_null() && other.is_null();
        one.compare(&other).map_or(are_equal_nulls, |order| comparison.holds(order))
    };
    join.keys.iter().all(|key| holds(key, Comparison::Equal))
        && join.as_of.iter().all(|as_of| holds(&as_of.times, as_of.comparison))
        && join.condition.iter().all(|condition| pair(left, right).holds(condition))
}
