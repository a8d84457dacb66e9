//! What can be told of a plan without running it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Aggregation, Join, Plan, Side, Sort, TableScan, Window};

impl Plan {
    /// Shows `visit` each node after its inputs. A shared plan is visited once.
    pub fn visit<'p>(&'p self, visit: &mut dyn FnMut(&'p Self)) {
        self.visit_new(&mut HashSet::new(), visit);
    }

    fn visit_new<'p>(&'p self, seen: &mut HashSet<*const Self>, visit: &mut dyn FnMut(&'p Self)) {
        if let Self::Shared(shared) = self
            && seen.insert(Arc::as_ptr(&shared.input))
        {
            shared.input.visit_new(seen, visit);
        }
        self.inputs().into_iter().for_each(|input| input.visit_new(seen, visit));
        visit(self);
    }

    /// Its scans, from left to right.
    pub fn scans(&self) -> Vec<&TableScan> {
        let mut scans = Vec::new();
        self.visit(&mut |plan| {
            scans.extend(if let Self::Scan(scan) = plan { Some(scan) } else { None })
        });
        scans
    }

    /// How many nodes it has, and how many lie on the longest path from a source to its top.
    pub(crate) fn size(&self) -> (usize, usize) {
        let mut depths: HashMap<*const Self, usize> = HashMap::new();
        self.visit(&mut |node| {
            let inputs =
                if let Self::Shared(shared) = node { vec![&*shared.input] } else { node.inputs() };
            let below = inputs.into_iter().map(|input| depths[&std::ptr::from_ref(input)]).max();
            depths.insert(node, below.unwrap_or(0) + 1);
        });
        (depths.len(), depths[&std::ptr::from_ref(self)])
    }

    /// Whether it can be run twice, as it reads no pipe.
    pub(crate) fn is_repeatable(&self) -> bool {
        self.scans().iter().all(|scan| scan.input.size().is_some())
    }

    /// Whether its rows come in their order even where nothing asks for that.
    pub(crate) fn is_always_ordered(&self) -> bool {
        match self {
            Self::Scan(_) | Self::Values(_) | Self::Aggregation(_) => true,
            Self::Filter(_) | Self::Compute(_) => self.inputs()[0].is_always_ordered(),
            _ => false,
        }
    }

    /// For each of its inputs, whether the order of that one's rows can be told, given whether its own can.
    pub(crate) fn needs_input_orders(&self, is_ordered: bool) -> Vec<bool> {
        match self {
            Self::Join(join) => [Side::Left, Side::Right]
                .map(|side| join.needs_input_order(side, is_ordered))
                .into(),
            Self::Aggregation(aggregation) => vec![aggregation.needs_input_order()],
            Self::Sort(sort) => vec![sort.needs_input_order(is_ordered)],
            Self::Difference(_) => vec![false; 2],
            Self::Window(window) => vec![window.needs_input_order(is_ordered)],
            Self::MapReduce(_) => vec![true; self.inputs().len()],
            _ => vec![is_ordered; self.inputs().len()],
        }
    }
}

impl Join {
    pub(crate) fn needs_input_order(&self, side: Side, is_ordered: bool) -> bool {
        match side {
            Side::Left => is_ordered,
            Side::Right => self.as_of.is_some() || (is_ordered && self.how.has_pairs()),
        }
    }
}

impl Aggregation {
    pub(crate) fn needs_input_order(&self) -> bool {
        self.aggregates.iter().any(|(_, aggregate)| aggregate.needs_order())
    }
}

impl Window {
    pub(crate) fn needs_input_order(&self, is_ordered: bool) -> bool {
        is_ordered || self.functions.iter().any(|(_, function)| function.needs_order())
    }
}

impl Sort {
    pub(crate) fn keeps_all(&self) -> bool {
        (self.first, self.offset, self.limit) == (None, 0, None)
    }

    pub(crate) fn needs_input_order(&self, is_ordered: bool) -> bool {
        is_ordered || !self.keeps_all()
    }
}
