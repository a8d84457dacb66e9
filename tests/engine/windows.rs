//! Window functions against a model that looks at every frame afresh.

use std::cmp::Ordering;
use std::collections::HashSet;

use bykey::expr::{Attribute, Comparison, DataType, Expr, Function, RelationId, Value};
use bykey::plan::{
    Aggregate, Frame, FrameBound, Pick, Plan, SortKey, TableScan, Ties, Window, WindowFunction,
};
use bykey::{Budget, Job, Partition, Query, Running, Shape, WriteOptions};
use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{DateTime, date};

use crate::support::{Scratch, assert_same, budgets, seeds};

/// The file's columns are these, and then the [`time`] of the order.
#[derive(Debug)]
struct Row {
    id: usize,
    group: Option<u8>,
    order: Option<i64>,
    /// Hundredths, and how many decimal places they are written with.
    number: Option<(i64, usize)>,
    text: Option<String>,
}

fn decimal((hundredths, places): (i64, usize)) -> String {
    format!("{:.places$}", hundredths as f64 / 100.0)
}

/// Times lie around the end of March, whose last days are all a month after 28 February.
fn time(order: i64) -> DateTime {
    date(2023, 3, 30).at(0, 0, 0, 0) + (5 * order).hours()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn maybe<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..6) > 0).then(|| make(rng))
}

fn random_rows(rng: &mut Rng) -> Vec<Row> {
    let (count, groups) = (rng.choice([1, 9, 150, 400]).unwrap(), rng.choice([1, 4, 99]).unwrap());
    let (orders, longest) = (rng.choice([2, 30, 500]).unwrap(), rng.choice([1, 3, 300]).unwrap());
    let row = |id| Row {
        id,
        group: maybe(rng, |rng| rng.u8(..groups)),
        order: maybe(rng, |rng| rng.i64(-orders..orders)),
        number: maybe(rng, |rng| {
            let places = rng.choice([0, 0, 0, 0, 1, 2]).unwrap();
            (rng.i64(-20..20) * [100, 10, 1][places], places)
        }),
        text: maybe(rng, |rng| rng.char('a'..='f').to_string().repeat(rng.usize(1..=longest))),
    };
    (0..count).map(row).collect()
}

#[derive(Clone, Copy, Debug)]
enum Bound {
    Unbounded,
    Rows(i64),
    Peers,
    Range(i64),
}

#[derive(Clone, Copy, Debug)]
enum Folded {
    Rows,
    Count,
    Distinct,
    Sum,
    Mean,
    Min,
    Max,
    First,
    Last,
    Concat,
}

#[derive(Clone, Copy, Debug)]
enum Call {
    RowNumber,
    Rank,
    DenseRank,
    Ntile(usize),
    Shift { rows: i64, has_default: bool },
    Aggregate(Folded, Bound, Bound),
}

#[derive(Debug)]
struct Case {
    is_partitioned: bool,
    /// Whether the order is descending, if there is one.
    descending: Option<bool>,
    /// Whether rows are ordered by their times, and a range is in months.
    is_by_time: bool,
    /// A row number, and the functions under test.
    calls: Vec<Call>,
    /// How the row number is compared with what.
    filter: Option<(Comparison, i64)>,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        use {Comparison::*, Folded::*};
        let (descending, is_by_time) = (maybe(rng, Rng::bool), rng.bool());
        let offset = |rng: &mut Rng| {
            let most = rng.choice([2, 2, 9, 9, 120, 1 << 62]).unwrap();
            rng.i64(-most..=most)
        };
        let bound = |rng: &mut Rng| match rng.u8(..4) {
            0 => Bound::Unbounded,
            1 => Bound::Peers,
            2 if descending.is_some() && is_by_time => Bound::Range(rng.i64(-1..=1)),
            2 if descending.is_some() => Bound::Range(offset(rng)),
            _ => Bound::Rows(offset(rng)),
        };
        let call = |rng: &mut Rng| match rng.u8(..16) {
            0 => Call::Rank,
            1 => Call::DenseRank,
            2 => Call::Ntile(rng.choice([1, 2, 7, 1000]).unwrap()),
            3..=5 => Call::Shift { rows: offset(rng), has_default: rng.bool() },
            _ => {
                let all = [Rows, Count, Distinct, Sum, Mean, Min, Max, First, Last, Concat];
                Call::Aggregate(rng.choice(all).unwrap(), bound(rng), bound(rng))
            }
        };
        let mut calls = vec![Call::RowNumber];
        calls.extend((0..rng.choice([0, 1, 1, 3, 8]).unwrap()).map(|_| call(rng)));
        let comparison = rng.choice([Less, LessOrEqual, Equal, Greater]).unwrap();
        let filter = (rng.u8(..3) == 0).then(|| (comparison, rng.choice([0, 1, 3, 40]).unwrap()));
        Self { is_partitioned: rng.u8(..4) > 0, descending, is_by_time, calls, filter }
    }

    /// Where a row stands in its partition's order, when it is moved on by `offset`. Null is last, and stays.
    fn place(&self, row: &Row, offset: i64) -> i64 {
        let Some(descending) = self.descending else { return 0 };
        let (sign, Some(order)) = (if descending { -1 } else { 1 }, row.order) else {
            return i64::MAX;
        };
        match self.is_by_time {
            true => {
                sign * (time(order) + (sign * offset).months()).duration_since(time(0)).as_hours()
            }
            false => sign * order + offset,
        }
    }

    fn expected(&self, rows: &[Row]) -> String {
        let group = |row: &Row| row.group.filter(|_| self.is_partitioned).unwrap_or(u8::MAX);
        let (mut sorted, mut text) = (Vec::from_iter(rows), String::new());
        sorted.sort_by_key(|row| (group(row), self.place(row, 0)));
        for partition in sorted.chunk_by(|a, b| group(a) == group(b)) {
            for (at, row) in partition.iter().enumerate() {
                let number = at as i64 + 1;
                if self.filter.is_none_or(|(test, bound)| test.holds(number.cmp(&bound))) {
                    let values = self.calls.iter().map(|&call| self.value(call, partition, at));
                    let values = values.collect::<Vec<_>>().join("\t");
                    text += &format!("{}\t{values}\t{}\n", row.id, cell(row.text.as_ref()));
                }
            }
        }
        text
    }

    fn value(&self, call: Call, rows: &[&Row], at: usize) -> String {
        // How the row `other` lies to a bound of this row's frame.
        let side = |other: usize, bound| {
            let offset = match bound {
                Bound::Unbounded => return Ordering::Equal,
                Bound::Rows(rows) => return (other as i64).cmp(&(at as i64 + rows)),
                Bound::Peers => 0,
                Bound::Range(offset) => offset,
            };
            self.place(rows[other], 0).cmp(&self.place(rows[at], offset))
        };
        let earlier = || (0..at).filter(|&other| side(other, Bound::Peers).is_lt());
        match call {
            Call::RowNumber => (at + 1).to_string(),
            Call::Rank => (earlier().count() + 1).to_string(),
            Call::DenseRank => {
                let orders: HashSet<_> = earlier().map(|other| rows[other].order).collect();
                (orders.len() + 1).to_string()
            }
            Call::Ntile(tiles) => {
                let mut dealt: Vec<_> = (0..rows.len()).map(|nth| nth % tiles + 1).collect();
                dealt.sort();
                dealt[at].to_string()
            }
            Call::Shift { rows: offset, has_default } => {
                match at.checked_add_signed(offset as isize).and_then(|other| rows.get(other)) {
                    Some(other) => cell(other.number.map(decimal)),
                    None => cell(rows[at].order.filter(|_| has_default)),
                }
            }
            Call::Aggregate(folded, start, end) => {
                let is_within =
                    |&other: &usize| side(other, start).is_ge() && side(other, end).is_le();
                let frame = (0..rows.len()).filter(is_within).map(|other| rows[other]);
                fold(folded, &Vec::from_iter(frame))
            }
        }
    }

    fn query(&self, scan: TableScan, partition: Partition) -> Query {
        let column = |index, data_type| Expr::from(scan.relation.attribute(index, data_type));
        let [group, order, number] = [1, 2, 3].map(|index| column(index, DataType::Number));
        let text = column(4, DataType::Text);
        let key = if self.is_by_time { column(5, DataType::Timestamp) } else { order.clone() };
        let bound = |bound| match bound {
            Bound::Unbounded => FrameBound::Unbounded,
            Bound::Rows(rows) => FrameBound::Rows(rows),
            Bound::Peers => FrameBound::Peers,
            Bound::Range(offset) => {
                let sign = Function::Named(if self.descending == Some(true) { "-" } else { "+" });
                let offset = if self.is_by_time { Value::Months(offset) } else { offset.into() };
                FrameBound::Value(Expr::call(sign, vec![key.clone(), offset.into()]).unwrap())
            }
        };
        let pick = |value: &Expr, descending: Option<bool>, ties| {
            let by = descending.map(|descending| SortKey::new(value.clone(), descending));
            Aggregate::Pick(Pick { value: value.clone(), by, order_by: Vec::new(), ties })
        };
        let aggregate = |folded| match folded {
            Folded::Rows => Aggregate::Count(None),
            Folded::Count => Aggregate::Count(Some(text.clone())),
            Folded::Distinct => Aggregate::CountDistinct(SortKey::new(number.clone(), false)),
            Folded::Sum => Aggregate::Sum(number.clone()),
            Folded::Mean => Aggregate::Mean(number.clone()),
            Folded::Min => pick(&number, Some(false), Ties::Any),
            Folded::Max => pick(&text, Some(true), Ties::Any),
            Folded::First => pick(&text, None, Ties::First),
            Folded::Last => pick(&number, None, Ties::Last),
            Folded::Concat => Aggregate::Concat {
                value: order.clone().cast(DataType::Text).unwrap(),
                separator: "+".into(),
                order_by: Vec::new(),
            },
        };
        let relation = RelationId::fresh();
        let function = |(index, &call): (usize, &Call)| -> (Attribute, _) {
            let function = match call {
                Call::RowNumber => WindowFunction::RowNumber,
                Call::Rank => WindowFunction::Rank,
                Call::DenseRank => WindowFunction::DenseRank,
                Call::Ntile(tiles) => WindowFunction::Ntile(tiles as u64),
                Call::Shift { rows, has_default } => WindowFunction::Shift {
                    value: number.clone(),
                    rows,
                    default: if has_default { order.clone() } else { Expr::null(DataType::Number) },
                },
                Call::Aggregate(folded, start, end) => WindowFunction::Aggregate(
                    aggregate(folded),
                    Frame { start: bound(start), end: bound(end) },
                ),
            };
            let data_type = match &function {
                WindowFunction::Aggregate(aggregate, _) => aggregate.data_type(),
                _ => DataType::Number,
            };
            (relation.attribute(index, data_type), function)
        };
        let functions: Vec<_> = self.calls.iter().enumerate().map(function).collect();
        let values = functions.iter().map(|function| function.0);
        let columns = [scan.cell(0)].into_iter().chain(values).chain([scan.cell(4)]);
        let columns: Vec<Expr> = columns.map(Expr::from).collect();
        let mut plan = Plan::Window(Box::new(Window {
            input: Plan::Scan(scan),
            partition_by: Vec::from_iter(self.is_partitioned.then(|| SortKey::new(group, false))),
            order_by: Vec::from_iter(self.descending.map(|down| SortKey::new(key, down))),
            functions,
        }));
        if let Some((comparison, bound)) = self.filter {
            let operands = vec![columns[1].clone(), Value::from(bound).into()];
            plan = plan.filter(Expr::call(Function::Compare(comparison), operands).unwrap());
        }
        Query { plan, columns, partition }
    }

    /// Runs it on the file `in`, and writes `parts` to `out`.
    fn run(&self, scratch: &Scratch, budget: Budget, parts: usize, partition: Partition) {
        let running = Running { budget: Some(budget), ..Running::default() };
        Job::run(&running, |job| {
            let (input, []) = job.open(scratch.path("in"), [0_usize; 0])?;
            let options = WriteOptions { parts: Some(parts), ..WriteOptions::default() };
            let shape = Shape::formatted_as(&input);
            let output = job.output(Some(&scratch.path("out")), &options, &shape)?;
            self.query(TableScan::new(&input), partition.clone()).run(job, &output)
        })
        .unwrap_or_else(|error| panic!("{self:?}: {error}"));
    }
}

fn fold(folded: Folded, frame: &[&Row]) -> String {
    let numbers = || frame.iter().filter_map(|row| row.number);
    let texts = || frame.iter().filter_map(|row| row.text.as_ref());
    let sum = numbers().reduce(|a, b| (a.0 + b.0, a.1.max(b.1)));
    match folded {
        Folded::Rows => frame.len().to_string(),
        Folded::Count => texts().count().to_string(),
        Folded::Distinct => numbers().map(|own| own.0).collect::<HashSet<_>>().len().to_string(),
        Folded::Sum => cell(sum.map(decimal)),
        Folded::Mean => cell(sum.map(|(hundredths, places)| {
            let unit = 10_f64.powi(places as i32 + 6);
            let units = hundredths as f64 * (unit / 100.0) / numbers().count() as f64;
            units.round_ties_even() / unit
        })),
        Folded::Min => cell(numbers().min_by_key(|own| own.0).map(decimal)),
        Folded::Max => cell(texts().max()),
        Folded::First => cell(frame.first().and_then(|row| row.text.as_ref())),
        Folded::Last => cell(frame.last().and_then(|row| row.number).map(decimal)),
        Folded::Concat => {
            let orders = frame.iter().filter_map(|row| Some(row.order?.to_string()));
            orders.collect::<Vec<_>>().join("+")
        }
    }
}

fn write(rows: &[Row], scratch: &Scratch) {
    let line = |Row { id, group, order, number, text }: &Row| {
        let (number, text) = (cell(number.map(decimal)), cell(text.as_ref()));
        let time = cell(order.map(time));
        format!("{id}\t{}\t{}\t{number}\t{text}\t{time}\n", cell(*group), cell(*order))
    };
    scratch.write("in", rows.iter().map(line).collect::<String>());
}

#[test]
fn random_windows_match_the_model() {
    for seed in seeds(200) {
        let (mut rng, scratch) = (Rng::with_seed(seed), Scratch::new());
        let (rows, case) = (random_rows(&mut rng), Case::random(&mut rng));
        let budget = budgets(rng.usize(1..=3))[seed as usize % 5];
        write(&rows, &scratch);
        case.run(&scratch, budget, rng.usize(1..=3), Partition::Range);
        let context = format!("seed {seed}: {case:?}");
        assert_same(&scratch.parts("out").concat(), case.expected(&rows).as_bytes(), &context);
    }
}

#[test]
fn each_partition_is_whole_in_one_part() {
    let (scratch, calls) = (Scratch::new(), vec![Call::RowNumber]);
    let row = |id| Row { id, group: Some((id % 20) as u8), order: None, number: None, text: None };
    write(&Vec::from_iter((0..200).map(row)), &scratch);
    let case =
        Case { is_partitioned: true, descending: None, is_by_time: false, calls, filter: None };
    case.run(&scratch, budgets(2)[1], 3, Partition::Hash);
    for (index, part) in scratch.text_parts("out").iter().enumerate() {
        // Hadoop's hash of a text starts at 1.
        let hash =
            |group: usize| group.to_string().bytes().fold(1, |sum, byte| 31 * sum + byte as usize);
        let groups = (0..20).filter(|&group| hash(group) % 3 == index);
        let lines =
            |group| (0..10).map(move |nth| format!("{}\t{}\t\n", group + 20 * nth, nth + 1));
        assert_eq!(*part, groups.flat_map(lines).collect::<String>());
    }
}

#[test]
fn a_frame_in_months_moves_back_at_the_end_of_a_long_month() {
    use {Bound::*, Folded::*};
    let row = |id| {
        let (order, number) = (id as i64 - 160, (id as i64 % 170 * 100, 0));
        Row { id, group: None, order: Some(order), number: Some(number), text: None }
    };
    let rows = Vec::from_iter((0..340).map(row));
    let frames = [(Range(-1), Peers), (Unbounded, Range(-1)), (Range(-1), Range(1))];
    let calls = frames.iter().flat_map(|&(start, end)| {
        [Sum, Distinct].map(|folded| Call::Aggregate(folded, start, end))
    });
    let calls = Vec::from_iter([Call::RowNumber].into_iter().chain(calls));
    for descending in [Some(false), Some(true)] {
        let calls = calls.clone();
        let case =
            Case { is_partitioned: false, descending, is_by_time: true, calls, filter: None };
        let expected = case.expected(&rows);
        for budget in [0, 2, 4].map(|nth| budgets(1)[nth]) {
            let scratch = Scratch::new();
            write(&rows, &scratch);
            case.run(&scratch, budget, 1, Partition::Range);
            assert_same(&scratch.parts("out")[0], expected.as_bytes(), &format!("{budget:?}"));
        }
    }
}

#[test]
fn cells_of_other_rows_are_quoted_as_the_output_needs() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "user,day,note\nann,2,\"a,b\"\nbob,1,x\nann,1,\"say \"\"hi\"\"\"\n");
    let query = "SELECT note, lag(note, 1, 'no,ne') OVER w AS before, min(note) OVER w AS least \
        FROM 'in.csv' WINDOW w AS (PARTITION BY user ORDER BY day)";
    assert_eq!(
        scratch.bykey(&format!("sql \"{query}\"")).ok(),
        "note,before,least\n\"say \"\"hi\"\"\",\"no,ne\",\"say \"\"hi\"\"\"\n\
         \"a,b\",\"say \"\"hi\"\"\",\"a,b\"\nx,\"no,ne\",x\n"
    );
}

#[test]
fn a_bound_on_the_row_number_becomes_part_of_the_window() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "user,day\nann,1\n");
    let query = "SELECT day, rank() OVER w FROM 'in.csv' WINDOW w AS (PARTITION BY user ORDER BY day DESC) \
        QUALIFY 3 > row_number() OVER w";
    let explained = scratch.bykey(&format!("sql \"{query}\" --explain")).ok();
    assert_eq!(
        explained.lines().nth(1).unwrap().trim(),
        "Window by user, sorted by day descending: rank(); keep the first 2 of each partition"
    );
}
