//! Takes out of each scan the partitions in which no row can pass the conditions above it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::conditions::arguments_of;
use super::push_filters::push_filters;
use crate::Input;
use crate::expr::{Attribute, Expr, Function, RelationId, Value, read};
use crate::plan::{Plan, Statistics, TableScan};

/// Conditions are followed into this many uses of shared rows, whose number can double at each level.
const MOST_SHARED_USES: usize = 256;

/// A condition that grows past this many terms is not followed further.
const MOST_TERMS: usize = 1 << 16;

/// For each scan of a partitioned input, which partitions it must read.
#[derive(Default)]
pub(super) struct ReadPartitions {
    by_scan: HashMap<RelationId, Vec<bool>>,
    /// The shared plans that have been followed with no condition.
    read_whole: HashSet<*const Plan>,
    shared_uses: usize,
}

impl ReadPartitions {
    pub fn of(plan: &Plan) -> Self {
        let mut read = Self::default();
        if plan.scans().iter().any(|scan| scan.input.partition_count() > 0) {
            read.follow(&push_filters(plan.clone()), Vec::new());
        }
        read
    }

    /// Notes what must be read for those rows of `plan` that pass all `conditions`.
    fn follow(&mut self, plan: &Plan, mut conditions: Vec<Expr>) {
        let mut substitute = |replace: &dyn Fn(Attribute) -> Option<Expr>| {
            conditions.retain(|own| own.size() <= MOST_TERMS);
            Vec::from_iter(conditions.iter().map(|own| own.substitute(&|own| replace(own))))
        };
        match plan {
            Plan::Scan(scan) => {
                let count = scan.input.partition_count();
                let read = self.by_scan.entry(scan.relation).or_insert_with(|| vec![false; count]);
                for (partition, is_read) in read.iter_mut().enumerate().filter(|own| !*own.1) {
                    *is_read = conditions.iter().all(|own| may_hold(own, scan, partition));
                }
            }
            Plan::Filter(filter) => {
                conditions.push(filter.condition.clone());
                self.follow(&filter.input, conditions);
            }
            Plan::Compute(compute) => {
                let computed = |own| Some(compute.columns.iter().find(|it| it.0 == own)?.1.clone());
                self.follow(&compute.input, substitute(&computed));
            }
            Plan::Shared(shared) => {
                let source = |own| Some(shared.columns.iter().find(|it| it.0 == own)?.1.into());
                let mut conditions = substitute(&source);
                self.shared_uses += 1;
                conditions.retain(|_| self.shared_uses <= MOST_SHARED_USES);
                if !conditions.is_empty() || self.read_whole.insert(Arc::as_ptr(&shared.input)) {
                    let filtered = Plan::clone(&shared.input).filter_all(conditions);
                    self.follow(&push_filters(filtered), Vec::new());
                }
            }
            _ => plan.inputs().into_iter().for_each(|input| self.follow(input, Vec::new())),
        }
    }

    /// Prunes the scans of `plan`, but for those of shared rows.
    pub fn prune(&self, plan: &mut Plan) {
        if let Plan::Scan(scan) = plan
            && let Some(read) =
                self.by_scan.get(&scan.relation).filter(|read| read.contains(&false))
        {
            scan.input = scan.input.with_partitions(read.clone());
            scan.statistics = Statistics::default();
        }
        plan.inputs_mut().into_iter().for_each(|input| self.prune(input));
    }
}

/// Whether `condition` may be true of a row in one `partition` of `scan`, or may fail on it.
fn may_hold(condition: &Expr, scan: &TableScan, partition: usize) -> bool {
    if let Some(parts) = arguments_of(Function::And, condition) {
        return parts.iter().all(|part| may_hold(part, scan, partition));
    }
    if let Some(parts) = arguments_of(Function::Or, condition) {
        return parts.iter().any(|part| may_hold(part, scan, partition));
    }
    let (input, attributes) = (&scan.input, condition.attributes());
    let is_partition = |own: &Attribute| {
        own.relation == scan.relation && input.partition_columns().contains(&(own.index as usize))
    };
    let is_empty =
        |own: &Attribute| input.partition_value(partition, own.index as usize) == Some(b"");
    let may_be_true = |empty_is_null: bool| {
        let value = |own: &Attribute| match empty_is_null && is_empty(own) {
            true => Some((*own, Value::Null)),
            false => Some((*own, value_in(input, partition, *own)?)),
        };
        let Some(values) = attributes.iter().map(value).collect::<Option<HashMap<_, _>>>() else {
            return true;
        };
        let truth = condition.value(&|own| values[&own].clone(), input.notation());
        !matches!(truth, Ok(Value::Null | Value::Boolean(false)))
    };
    // Whether an empty value is null depends on each file's format.
    !attributes.iter().all(is_partition)
        || may_be_true(false)
        || (attributes.iter().any(is_empty) && may_be_true(true))
}

/// The value of `attribute` in `partition`, if it can be read as one of its type.
fn value_in(input: &Input, partition: usize, attribute: Attribute) -> Option<Value> {
    match input.partition_value(partition, attribute.index as usize) {
        Some(text) => read::text_as(text, attribute.data_type, input.notation()).ok(),
        None => Some(Value::Null),
    }
}
