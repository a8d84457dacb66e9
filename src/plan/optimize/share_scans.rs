//! Reads a large input once where a plan scans it several times, if keeping its rows costs less.
//!
//! ```text
//! Filter a, Scan t     ─►    Filter x, Shared ─┬─ Filter x OR y, Compute x = a, y = b, Scan t
//! Filter b, Scan t           Filter y, Shared ─┘
//! ```
//!
//! Only the columns that the uses read are kept, and only the rows that pass some use's filter. If every
//! use joins the rows with the same small input, only those that match it are kept.

use std::sync::Arc;

use super::conditions::{conjuncts_of, logical};
use super::key_sources::{cost_of_copy, key_sources};
use super::same_rows::{Renaming, is_same_scan};
use super::tree::Needed;
use crate::expr::{Attribute, DataType, Expr, Function, RelationId};
use crate::plan::estimate::{Estimator, cost};
use crate::plan::{How, Join, JoinKey, JoinOrder, Plan, Shared, TableScan};

/// Decoding a few columns again costs less than keeping more than this share of a columnar file's rows.
const MOST_COLUMNAR_SHARE: f64 = 0.1;

/// One scan of the input, and what is done with it.
struct ScanUse {
    scan: TableScan,
    /// The filter just above it.
    filter: Option<Expr>,
    /// What is read of it above that.
    columns: Needed,
    /// The inputs that its rows must match, each with a key that has the scan on the left.
    reducers: Vec<(Plan, JoinKey)>,
}

pub(super) fn share_scans(mut plan: Plan, needed: &Needed, estimator: &mut Estimator) -> Plan {
    let scans = plan.scans();
    let mut repeated: Vec<TableScan> = Vec::new();
    for (nth, &scan) in scans.iter().enumerate() {
        let is_second = scans[..nth].iter().filter(|own| is_same_scan(own, scan)).count() == 1;
        if is_second && scan.input.size().is_some() && estimator.cost_of_scan(scan) > cost::DATAFLOW
        {
            repeated.push(scan.clone());
        }
    }
    // A small input goes first, so that a large one's reducer is already shared when it is copied.
    repeated.sort_by_key(|scan| scan.input.size());
    for scan in repeated {
        let mut uses = Vec::new();
        find_uses(&plan, &scan, needed.clone(), Vec::new(), &mut uses);
        if let Some(replacements) = share(&uses, estimator) {
            replace_uses(&mut plan, &scan, &mut replacements.into_iter());
        }
    }
    plan
}

/// The scan and the filter of `plan`, if it is a use of `wanted`.
fn as_use<'p>(plan: &'p Plan, wanted: &TableScan) -> Option<(&'p TableScan, Option<&'p Expr>)> {
    match plan {
        Plan::Scan(scan) => is_same_scan(scan, wanted).then_some((scan, None)),
        Plan::Filter(filter) if matches!(filter.input, Plan::Scan(_)) => {
            Some((as_use(&filter.input, wanted)?.0, Some(&filter.condition)))
        }
        _ => None,
    }
}

/// `joins` are the inner and semi joins that the rows of `plan` go through next, as their left input.
fn find_uses<'p>(
    plan: &'p Plan,
    wanted: &TableScan,
    mut needed: Needed,
    mut joins: Vec<&'p Join>,
    uses: &mut Vec<ScanUse>,
) {
    if let Some((scan, filter)) = as_use(plan, wanted) {
        needed.retain(|own| own.relation == scan.relation);
        let is_own = |key: &JoinKey| plan.can_evaluate(&key.left) && !key.left.can_fail();
        let mut reducers = Vec::new();
        for join in joins {
            for key in join.keys.iter().filter(|key| is_own(key) && !key.matches_nulls) {
                let sources = key_sources(&join.right, &key.right).into_iter();
                reducers.extend(
                    sources
                        .map(|(source, right)| (source.clone(), JoinKey { right, ..key.clone() })),
                );
            }
        }
        return uses.push(ScanUse {
            scan: scan.clone(),
            filter: filter.cloned(),
            columns: needed,
            reducers,
        });
    }
    let reads = plan.reads(&|own| needed.contains(own));
    if let Plan::Aggregation(_) = plan {
        needed.clear();
    }
    needed.extend(reads);
    match plan {
        Plan::Filter(_) | Plan::Compute(_) => {}
        Plan::Join(join) if matches!(join.how, How::Inner | How::Semi) && join.mark.is_none() => {
            joins.push(join);
        }
        _ => joins.clear(),
    }
    for input in plan.inputs() {
        find_uses(input, wanted, needed.clone(), std::mem::take(&mut joins), uses);
    }
}

fn replace_uses(
    plan: &mut Plan,
    wanted: &TableScan,
    replacements: &mut impl Iterator<Item = Plan>,
) {
    match as_use(plan, wanted) {
        Some(_) => *plan = replacements.next().expect("each use has one"),
        None => {
            plan.inputs_mut().into_iter().for_each(|own| replace_uses(own, wanted, replacements))
        }
    }
}

/// What to put in the place of each of the `uses` of one input, if sharing it pays.
fn share(uses: &[ScanUse], estimator: &mut Estimator) -> Option<Vec<Plan>> {
    // A filter that can fail must see only its own scan's rows, and name their file and line.
    let is_unfit = |own: &ScanUse| {
        own.filter.as_ref().is_some_and(Expr::can_fail)
            || own.columns.iter().any(|column| column.index == Attribute::LINE)
    };
    if uses.len() < 2 || uses.iter().any(is_unfit) {
        return None;
    }
    let scan = TableScan { relation: RelationId::fresh(), ..uses[0].scan.clone() };
    let renaming = |own: &ScanUse| Renaming::of_relation(own.scan.relation, scan.relation);

    // The conjuncts that all uses have are applied once. The others become a flag for each use.
    let conjuncts = |own: &ScanUse| {
        own.filter.iter().flat_map(conjuncts_of).map(|part| renaming(own).apply(part)).collect()
    };
    let filters: Vec<Vec<Expr>> = uses.iter().map(conjuncts).collect();
    let mut common = filters[0].clone();
    common.retain(|conjunct| filters.iter().all(|filter| filter.contains(conjunct)));
    let rest =
        |filter: Vec<Expr>| Expr::all(filter.into_iter().filter(|own| !common.contains(own)));
    let filters: Vec<_> = filters.into_iter().map(rest).collect();
    // A columnar reader skips rows by each use's own filter, and could not by a flag.
    if scan.is_columnar() && filters.iter().any(Option::is_some) {
        return None;
    }
    let mut tests: Vec<Expr> = Vec::new();
    for filter in filters.iter().flatten() {
        if !tests.contains(filter) {
            tests.push(filter.clone());
        }
    }
    let (mut input, flags) = Plan::Scan(scan.clone()).filter_all(common).compute(tests.clone());
    if filters.iter().all(Option::is_some) {
        input =
            input.filter(logical(Function::Or, flags.iter().map(|&flag| flag.into()).collect()));
    }

    let mut spent = cost::DATAFLOW;
    for (right, key) in &uses[0].reducers {
        let keys = renaming(&uses[0]).apply_to_keys(std::slice::from_ref(key));
        let is_had_by = |other: &ScanUse| {
            other.reducers.iter().any(|(other_right, other_key)| {
                let mut renaming = renaming(other);
                renaming.unify(other_right, right)
                    && renaming.apply_to_keys(std::slice::from_ref(other_key)) == keys
            })
        };
        if !uses[1..].iter().all(is_had_by) {
            continue;
        }
        let (rows, held) = (estimator.estimate(&input).rows, estimator.estimate(right).rows);
        let again = cost_of_copy(right, estimator) + rows * cost::PROBE;
        if rows * (1.0 - estimator.matched_share(held, &keys)) * cost::KEEP_ROW > again {
            let join = Join::new(input, right.clone(), How::Semi, keys);
            input = Plan::Join(Box::new(Join { order: JoinOrder::Left, ..join }));
            spent += again;
        }
    }

    let source = |own: &Attribute| Attribute { relation: scan.relation, ..*own };
    let kept: Needed =
        uses.iter().flat_map(|own| &own.columns).map(source).chain(flags.clone()).collect();
    let rows = estimator.estimate(&input).rows;
    if scan.is_columnar() && rows > MOST_COLUMNAR_SHARE * estimator.scan(&scan).rows {
        return None;
    }
    spent += rows * cost::keep(kept.len(), estimator.width(&kept), uses.len());
    if spent >= (uses.len() - 1) as f64 * estimator.cost_of_scan(&scan) {
        return None;
    }
    let input = Arc::new(input);
    let replacement = |(own, filter): (&ScanUse, Option<Expr>)| {
        let mut columns: Vec<_> =
            own.columns.iter().map(|column| (*column, source(column))).collect();
        let flag = filter.map(|filter| {
            let nth = tests.iter().position(|test| *test == filter).expect("it was listed");
            columns.push((RelationId::fresh().attribute(0, DataType::Boolean), flags[nth]));
            Expr::from(columns[columns.len() - 1].0)
        });
        Plan::Shared(Shared { input: Arc::clone(&input), columns }).filter_all(flag)
    };
    Some(uses.iter().zip(filters).map(replacement).collect())
}
