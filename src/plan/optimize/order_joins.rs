//! Orders the joins whose order is free, and picks each one's right input and the order of its rows.
//!
//! Neighbouring inner joins make a graph of inputs and conditions. Of the pairs of inputs that a key
//! connects, the one with the fewest resulting rows is joined first, until one input is left. The smaller of
//! a pair goes on the right, so the largest table streams past hash tables of the others.
//!
//! A semi or anti join is a filter of the graph. It runs early if it is cheap and drops most rows, or if
//! the next join would multiply its rows. Otherwise it runs last, on the fewest rows.

use foldhash::HashMap;

use super::alternative_keys::find_alternative_keys;
use super::conditions::{equality, logical, sort_by_cost};
use super::join_keys::{as_condition, as_key, find_keys, lenient};
use crate::expr::{Attribute, Comparison, Expr, Function};
use crate::plan::estimate::Estimator;
use crate::plan::{Estimate, How, Join, JoinKey, JoinOrder, Plan, Side};

/// A right input is far smaller than the left if that has this many times its rows.
const FAR_SMALLER: f64 = 4.0;

/// The most rows of a far smaller right input that is expected to fit in memory. A join in the left input's
/// order needs a second sort if it does not.
const MOST_HELD_ROWS: f64 = 2e6;

/// Sorting a left input of this many rows is slow enough to take that risk with a right one that is not far
/// smaller, up to these bytes of text. Its table is about twice as large.
const LEAST_STREAMED_ROWS: f64 = 1e6;
const MOST_HELD_BYTES: f64 = (512 << 20) as f64;

/// A join multiplies the rows of an input if it has more than this many times as many.
const GROWTH: f64 = 1.5;

/// The largest share of rows that a semi join may keep and still run early.
const SELECTIVE: f64 = 0.5;

pub(super) fn order_joins(plan: Plan, estimator: &mut Estimator) -> Plan {
    if is_in_graph(&plan) {
        let mut graph = JoinGraph::default();
        graph.add(plan, estimator);
        return graph.into_plan(estimator);
    }
    let mut plan = plan.map_inputs(|input| order_joins(input, estimator));
    if let Plan::Join(join) = &mut plan {
        find_keys(join);
        if join.order == JoinOrder::Any {
            let sizes = [&join.left, &join.right].map(|input| estimator.estimate(input));
            settle(join, sizes, estimator);
        }
    }
    plan
}

/// Whether `plan` is a join that may move among its neighbours, or a filter of one.
fn is_in_graph(plan: &Plan) -> bool {
    let join = match plan {
        Plan::Filter(filter) => return is_in_graph(&filter.input),
        Plan::Join(join) => join,
        _ => return false,
    };
    let is_movable = |key| as_condition(key).is_some_and(|own| !own.can_fail());
    join.order == JoinOrder::Any
        && join.keys.iter().all(is_movable)
        && join.as_of.is_none()
        && join.mark.is_none()
        && match join.how {
            How::Inner => true,
            How::Semi | How::Anti => !join.condition.as_ref().is_some_and(Expr::can_fail),
            _ => false,
        }
}

/// Picks the right input and the order of a `join` whose inputs have these sizes. Returns its own size.
fn settle(
    join: &mut Join,
    [mut left, mut right]: [Estimate; 2],
    estimator: &Estimator,
) -> Estimate {
    let has_ranges = [Side::Left, Side::Right].map(|side| join.range_condition(side).is_some());
    let is_swapped = match join.how {
        // Only the right input's ranges are looked up.
        How::Inner if has_ranges[0] != has_ranges[1] => has_ranges[0],
        How::Inner | How::Full => left.rows < right.rows,
        // A hash join can keep only the unmatched rows of its left input.
        how => how == How::Right,
    };
    if is_swapped && join.as_of.is_none() && join.stand_ins.is_empty() {
        std::mem::swap(&mut join.left, &mut join.right);
        join.keys.iter_mut().for_each(|key| std::mem::swap(&mut key.left, &mut key.right));
        (left, right) = (right, left);
        join.how = if join.how == How::Right { How::Left } else { join.how };
    }
    let size = estimator.join(join, left, right);
    let is_held = right.rows <= MOST_HELD_ROWS.min(left.rows / FAR_SMALLER).max(1.0)
        || (left.rows >= LEAST_STREAMED_ROWS.max(right.rows) && right.bytes() <= MOST_HELD_BYTES);
    let is_lookup = is_held && size.rows <= GROWTH * left.rows;
    join.order = if join.can_be_hashed() && is_lookup { JoinOrder::Left } else { JoinOrder::Key };
    size
}

/// Some inputs of the graph that have been joined.
struct Component {
    plan: Plan,
    size: Estimate,
}

/// An expression, and the inputs of the graph that it reads.
#[derive(Clone)]
struct Term {
    expr: Expr,
    inputs: Vec<usize>,
}

/// A semi or anti join that has no left input yet.
struct SemiJoin {
    join: Box<Join>,
    right: Estimate,
    /// The inputs of the graph that it reads.
    inputs: Vec<usize>,
}

/// Two components that could be joined next.
struct Candidate {
    pair: [usize; 2],
    rows: f64,
}

#[derive(Default)]
struct JoinGraph {
    /// A component has the place of one of its inputs.
    components: Vec<Option<Component>>,
    /// For each input, the place of its component.
    owners: Vec<usize>,
    input_of: HashMap<Attribute, usize>,
    /// Lists of terms that must be equal. Of those that a component has made equal, one is left.
    classes: Vec<Vec<Term>>,
    /// The other conditions that no component has applied.
    conditions: Vec<Term>,
    /// The conditions that can fail. They are applied last, in their order.
    failing: Vec<Term>,
    semi_joins: Vec<SemiJoin>,
}

impl JoinGraph {
    /// Adds the inputs and the conditions of `plan`.
    fn add(&mut self, plan: Plan, estimator: &mut Estimator) {
        let is_inside = is_in_graph(&plan);
        let conditions: Vec<Expr> = match plan {
            Plan::Filter(filter) if is_inside => {
                self.add(filter.input, estimator);
                vec![filter.condition]
            }
            Plan::Join(join) if is_inside && join.how == How::Inner => {
                self.add(join.left, estimator);
                self.add(join.right, estimator);
                join.keys.iter().filter_map(as_condition).chain(join.condition).collect()
            }
            Plan::Join(mut join) if is_inside => {
                find_keys(&mut join);
                self.add(join.left.take(), estimator);
                join.right.replace_with(|right| order_joins(right, estimator));
                let exprs = join.keys.iter().map(|key| &key.left).chain(&join.condition);
                let read =
                    exprs.flat_map(Expr::attributes).filter(|&own| !join.right.provides(own));
                let (inputs, right) =
                    (self.inputs(read.collect()), estimator.estimate(&join.right));
                return self.semi_joins.push(SemiJoin { join, right, inputs });
            }
            _ => {
                let plan = order_joins(plan, estimator);
                self.owners.push(self.components.len());
                return self
                    .components
                    .push(Some(Component { size: estimator.estimate(&plan), plan }));
            }
        };
        conditions
            .into_iter()
            .flat_map(Expr::into_conjuncts)
            .for_each(|own| self.add_condition(own));
    }

    /// The inputs that have some `attributes`. Those must have been looked up before any inputs are joined.
    fn inputs(&mut self, attributes: Vec<Attribute>) -> Vec<usize> {
        let find = |attribute| {
            let provides =
                |own: &Option<Component>| own.iter().any(|own| own.plan.provides(attribute));
            self.components.iter().position(provides).expect("a condition reads the join's inputs")
        };
        attributes
            .into_iter()
            .map(|own| *self.input_of.entry(own).or_insert_with(|| find(own)))
            .collect()
    }

    fn term(&mut self, expr: Expr) -> Term {
        Term { inputs: self.inputs(expr.attributes()), expr }
    }

    fn add_condition(&mut self, condition: Expr) {
        let sides = equality(&condition).map(|sides| sides.map(|side| self.term(side.clone())));
        let condition = self.term(condition);
        if condition.expr.can_fail() {
            return self.failing.push(condition);
        }
        let is_of_one_input = |side: &Term| {
            side.inputs.first().is_some_and(|first| side.inputs.iter().all(|own| own == first))
        };
        let Some(sides) = sides.filter(|[a, b]| {
            is_of_one_input(a) && is_of_one_input(b) && a.inputs[0] != b.inputs[0]
        }) else {
            return self.conditions.push(condition);
        };
        let has = |class: &[Term], term: &Term| class.iter().any(|own| own.expr == term.expr);
        let touched =
            self.classes.extract_if(.., |class| sides.iter().any(|side| has(class, side)));
        let mut class: Vec<_> = touched.flatten().collect();
        for side in sides {
            if !has(&class, &side) {
                class.push(side);
            }
        }
        self.classes.push(class);
    }

    fn component(&self, place: usize) -> &Component {
        self.components[place].as_ref().expect("it has not been joined to another")
    }

    fn places(&self) -> Vec<usize> {
        (0..self.components.len()).filter(|&place| self.components[place].is_some()).collect()
    }

    /// Whether the components at `places` have all `inputs`.
    fn covers(&self, places: &[usize], inputs: &[usize]) -> bool {
        inputs.iter().all(|&input| places.contains(&self.owners[input]))
    }

    /// The conditions that a join of two components can apply.
    fn links(&self, pair: [usize; 2]) -> Vec<Expr> {
        let mut links = Vec::new();
        for class in &self.classes {
            let terms = |place| class.iter().filter(move |own| self.covers(&[place], &own.inputs));
            let (Some(left), Some(right)) = (terms(pair[0]).next(), terms(pair[1]).next()) else {
                continue;
            };
            let pairs = terms(pair[0]).map(|own| [own, right]);
            let pairs = pairs.chain(terms(pair[1]).skip(1).map(|own| [left, own]));
            let equal = Function::Compare(Comparison::Equal);
            links.extend(
                pairs.map(|sides| logical(equal, sides.map(|own| own.expr.clone()).into())),
            );
        }
        let others = self.conditions.iter().filter(|own| self.covers(&pair, &own.inputs));
        links.extend(others.map(|own| own.expr.clone()));
        links
    }

    fn as_key(&self, left: usize, condition: &Expr) -> Option<JoinKey> {
        let is_left = |attribute| self.owners[self.input_of[&attribute]] == left;
        as_key(condition, &|attribute| if is_left(attribute) { Side::Left } else { Side::Right })
    }

    fn rows(&self, pair: [usize; 2], links: &[Expr], estimator: &Estimator) -> f64 {
        let (mut keys, mut rest) = (Vec::new(), Vec::new());
        for link in links {
            match self.as_key(pair[0], link) {
                Some(key) => keys.push(key),
                None => rest.push(link.clone()),
            }
        }
        let [left, right] = pair.map(|place| self.component(place).size.rows);
        estimator.pairs(left, right, &keys) * estimator.selectivity(&rest)
    }

    /// The join of two components, if it is no cross product.
    fn candidate(&self, pair: [usize; 2], estimator: &Estimator) -> Option<Candidate> {
        let links = self.links(pair);
        let has_one_row = pair.iter().any(|&place| is_one_row(&self.component(place).plan));
        let is_linked = |link| has_one_row || self.as_key(pair[0], link).is_some();
        links
            .iter()
            .any(is_linked)
            .then(|| Candidate { pair, rows: self.rows(pair, &links, estimator) })
    }

    fn pairs(&self) -> Vec<[usize; 2]> {
        let places = self.places();
        let later = |nth: usize| places[nth + 1..].iter();
        places.iter().enumerate().flat_map(|(nth, &a)| later(nth).map(move |&b| [a, b])).collect()
    }

    fn into_plan(mut self, estimator: &mut Estimator) -> Plan {
        self.places()
            .into_iter()
            .for_each(|place| self.apply_selective_semi_joins(place, estimator));
        let pairs = self.pairs().into_iter();
        let mut candidates: Vec<_> =
            pairs.filter_map(|pair| self.candidate(pair, estimator)).collect();
        for _ in 1..self.components.len() {
            let best = candidates.iter().min_by(|a, b| a.rows.total_cmp(&b.rows));
            let (pair, rows) = match best {
                Some(best) => (best.pair, best.rows),
                None => self.last_resort(estimator),
            };
            for place in pair {
                if rows > GROWTH * self.component(place).size.rows {
                    self.apply_semi_joins(place, estimator, |_, _| true);
                }
            }
            self.join(pair, estimator);
            self.apply_selective_semi_joins(pair[0], estimator);
            candidates.retain(|own| !own.pair.iter().any(|place| pair.contains(place)));
            let others = self.places().into_iter().filter(|&other| other != pair[0]);
            let pairs = others.map(|other| [pair[0].min(other), pair[0].max(other)]);
            candidates.extend(pairs.filter_map(|pair| self.candidate(pair, estimator)));
        }
        self.apply_semi_joins(0, estimator, |_, _| true);
        let plan = self.components.swap_remove(0).expect("a join takes the earlier place").plan;
        plan.filter_all(self.conditions.into_iter().chain(self.failing).map(|own| own.expr))
    }

    /// The next pair to join and its rows, where no condition that cannot fail is a key.
    fn last_resort(&mut self, estimator: &Estimator) -> ([usize; 2], f64) {
        let is_unguarded = self.conditions.is_empty() && self.semi_joins.is_empty();
        for (nth, condition) in self.failing.clone().into_iter().enumerate() {
            let mut places: Vec<_> = condition.inputs.iter().map(|&own| self.owners[own]).collect();
            places.sort_unstable();
            places.dedup();
            let Ok(pair) = <[usize; 2]>::try_from(places) else { continue };
            let key = match self.as_key(pair[0], &condition.expr) {
                Some(_) if nth == 0 && is_unguarded => Some(self.failing.remove(0).expr),
                Some(_) => lenient(&condition.expr),
                None => None,
            };
            if let Some(expr) = key {
                self.conditions.push(Term { expr, ..condition });
                return (pair, self.rows(pair, &self.links(pair), estimator));
            }
        }
        let sized = |pair| (pair, self.rows(pair, &self.links(pair), estimator));
        let sized = self.pairs().into_iter().map(sized);
        sized.min_by(|a, b| a.1.total_cmp(&b.1)).expect("two components are left")
    }

    /// Joins two components, in the place of the first.
    fn join(&mut self, pair: [usize; 2], estimator: &Estimator) {
        let mut links = self.links(pair);
        sort_by_cost(&mut links);
        let [left, right] = pair.map(|place| self.components[place].take().expect("it is left"));
        let larger = pair[usize::from(left.size.rows < right.size.rows)];
        for class in &mut self.classes {
            let has = |place| class.iter().position(|own| self.owners[own.inputs[0]] == place);
            // Later joins read the term of the input that streams, so that no hash table has to hold it.
            if pair.iter().all(|&place| has(place).is_some()) {
                let kept = class.remove(has(larger).expect("both have one"));
                class.retain(|own| !pair.contains(&self.owners[own.inputs[0]]));
                class.push(kept);
            }
        }
        self.owners
            .iter_mut()
            .filter(|owner| **owner == pair[1])
            .for_each(|owner| *owner = pair[0]);
        self.conditions.retain(|own| own.inputs.iter().any(|&input| self.owners[input] != pair[0]));

        let mut join = Join::new(left.plan, right.plan, How::Inner, Vec::new());
        (join.condition, join.order) = (Expr::all(links), JoinOrder::Any);
        find_keys(&mut join);
        let size = settle(&mut join, [left.size, right.size], estimator);
        find_alternative_keys(&mut join, [left.size.rows, right.size.rows]);
        self.components[pair[0]] = Some(Component { plan: Plan::Join(Box::new(join)), size });
    }

    fn apply_selective_semi_joins(&mut self, place: usize, estimator: &Estimator) {
        self.apply_semi_joins(place, estimator, |semi, left| {
            semi.join.condition.is_none()
                && semi.right.rows <= left.rows
                && estimator.join(&semi.join, left, semi.right).rows <= SELECTIVE * left.rows
        });
    }

    /// Applies those semi and anti joins to a component that it has the inputs for and that are `due` at
    /// its size. The one with the smallest right input is first.
    fn apply_semi_joins(
        &mut self,
        place: usize,
        estimator: &Estimator,
        is_due: impl Fn(&SemiJoin, Estimate) -> bool,
    ) {
        loop {
            let size = self.component(place).size;
            let due = self.semi_joins.iter().enumerate();
            let due =
                due.filter(|(_, own)| self.covers(&[place], &own.inputs) && is_due(own, size));
            let Some((nth, _)) = due.min_by(|a, b| a.1.right.rows.total_cmp(&b.1.right.rows))
            else {
                return;
            };
            let SemiJoin { mut join, right, .. } = self.semi_joins.remove(nth);
            join.left = self.components[place].take().expect("it is left").plan;
            let size = settle(&mut join, [size, right], estimator);
            self.components[place] = Some(Component { plan: Plan::Join(join), size });
        }
    }
}

/// Whether `plan` has one row at most, whatever its inputs hold.
fn is_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Values(values) => values.rows.len() <= 1,
        Plan::Aggregation(aggregation) => aggregation.keys.is_empty(),
        Plan::Sort(sort) => sort.limit.is_some_and(|limit| limit <= 1),
        Plan::Filter(_) | Plan::Compute(_) => is_one_row(plan.inputs()[0]),
        _ => false,
    }
}
