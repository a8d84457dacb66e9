//! Follows each of an output's columns back through its plan, to the file's column or the expression that makes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::digits::Digits;
use super::guess::{self, Guess, Source};
use crate::expr::{Attribute, DataType, Expr, ExprKind, FIELD_JSON, Function, RelationId, Value};
use crate::files::output::ColumnType;
use crate::format::encode::OutputColumn;
use crate::format::typed::{StoredType, TimeUnit};
use crate::key::Notation;
use crate::plan::{Aggregate, Difference, Plan, Side, TableScan, WindowFunction};
use crate::{Job, Result};

/// How types are chosen for one output.
#[derive(Clone, Copy, Default)]
pub(super) struct TypeRules {
    /// Whether the types of cells are guessed. Otherwise they are text, unless `--schema` says more.
    pub guesses: bool,
    /// Whether the format writes numbers and times as text.
    pub keeps_digits: bool,
}

/// What is known of the values of an expression.
#[derive(Clone)]
pub(super) struct Traced {
    pub column: OutputColumn,
    /// The type in which the plan has them.
    pub data_type: DataType,
    /// The attribute that it is, if it is no more than that.
    pub attribute: Option<Attribute>,
    /// Those of its values, where they are read as exact numbers.
    pub digits: Option<Digits>,
    pub is_computed: bool,
    /// Whether its type rests on a guess that may be wrong.
    pub may_be_wrong: bool,
    /// Whether it is text only because no cell has a value.
    is_blank: bool,
    /// The scan and the column or field whose values it has, if it has no others.
    source: Option<(usize, Source)>,
}

/// What makes an attribute that is no scan's.
#[derive(Clone)]
enum Definition<'p> {
    /// It has the value of one of these.
    OneOf(Vec<Expr>),
    Aggregate(&'p Aggregate),
    Count,
    /// The `nth` attribute of a difference.
    Difference(&'p Difference, usize),
}

pub(super) struct Tracer<'p> {
    rules: TypeRules,
    notation: Notation,
    /// In the plan's order, which is the same in all processes.
    scans: Vec<&'p TableScan>,
    definitions: HashMap<Attribute, Definition<'p>>,
    /// For a join's left attribute, the right ones that may stand in for it.
    stand_ins: HashMap<Attribute, Vec<Attribute>>,
    traced: HashMap<Attribute, Traced>,
    /// For the first scan of each input, the columns whose guesses have been asked for.
    wanted: BTreeMap<usize, BTreeSet<Source>>,
    guesses: HashMap<(usize, Source), Guess>,
}

impl<'p> Tracer<'p> {
    pub fn new(plan: &'p Plan, rules: TypeRules, notation: &Notation) -> Self {
        let (mut definitions, mut stand_ins) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        plan.visit(&mut |node| {
            definitions.extend(defined_by(node));
            if let Plan::Join(join) = node
                && join.how.keeps_unmatched(Side::Right)
            {
                join.stand_ins
                    .iter()
                    .for_each(|&(left, right)| stand_ins.entry(left).or_default().push(right));
            }
        });
        let (traced, wanted, guesses) = Default::default();
        Self {
            rules,
            notation: notation.clone(),
            scans: plan.scans(),
            definitions,
            stand_ins,
            traced,
            wanted,
            guesses,
        }
    }

    /// Makes the guesses that tracing has asked for so far.
    pub fn guess_wanted(&mut self, job: &Job) -> Result<()> {
        for (scan, columns) in std::mem::take(&mut self.wanted) {
            let guesses = guess::guess(
                job,
                &self.scans[scan].input,
                &Vec::from_iter(columns.iter().cloned()),
            )?;
            self.guesses.extend(columns.into_iter().map(|column| (scan, column)).zip(guesses));
        }
        self.traced.clear();
        Ok(())
    }

    /// The columns that `exprs` write. A line is all columns of its scan, and a difference's count is left out.
    pub fn columns(&mut self, exprs: &[Expr]) -> Vec<Traced> {
        let mut columns = Vec::new();
        for expr in exprs {
            let attribute = expr.as_attribute();
            let line = attribute.filter(|own| own.index == Attribute::LINE);
            match attribute.and_then(|own| self.definitions.get(&own)) {
                Some(&Definition::Difference(difference, nth)) => {
                    columns.extend(self.difference(difference, nth))
                }
                _ if let Some(scan) = line.and_then(|line| self.scan_of(line.relation)) => {
                    let cells =
                        (0..scan.input.width().unwrap_or(0)).map(|column| scan.cell(column));
                    columns.extend(cells.map(|cell| Traced {
                        data_type: DataType::Cell,
                        ..self.expr(&cell.into())
                    }));
                }
                _ => columns.push(self.expr(expr)),
            }
        }
        columns
    }

    fn difference(&mut self, difference: &Difference, nth: usize) -> Vec<Traced> {
        let count = match (&difference.cells, nth) {
            (None, 0) => return Vec::new(),
            (None, _) => usize::MAX,
            (Some(_), 0) => difference.inputs[0].1.len(),
            (Some(_), _) => return vec![self.of_type(DataType::Cell); 3],
        };
        let [mut columns, new] = difference.inputs.each_ref().map(|input| self.columns(&input.2));
        for (place, new) in new.into_iter().enumerate() {
            match columns.get_mut(place) {
                Some(old) => *old = self.either(old.clone(), new),
                None => columns.push(new),
            }
        }
        columns.truncate(count);
        columns.into_iter().map(|column| Traced { attribute: None, ..column }).collect()
    }

    fn scan_of(&self, relation: RelationId) -> Option<&'p TableScan> {
        self.scans.iter().copied().find(|scan| scan.relation == relation)
    }

    pub fn expr(&mut self, expr: &Expr) -> Traced {
        let traced = match &expr.kind {
            _ if let Some((object, path)) = expr.as_field() => self.field(expr, object, path),
            &ExprKind::Attribute(attribute) => self.attribute(attribute),
            ExprKind::Literal(Value::Number(number)) => {
                self.of_digits(Digits::of_constant(number), false)
            }
            ExprKind::Literal(Value::Null) if expr.data_type == DataType::Number => {
                self.of_digits(Digits::default(), false)
            }
            ExprKind::Literal(_) => self.of_type(expr.data_type),
            ExprKind::Call(function, arguments) => self.call(*function, arguments, expr.data_type),
        };
        Traced { data_type: expr.data_type, attribute: expr.as_attribute(), ..traced }
    }

    fn attribute(&mut self, attribute: Attribute) -> Traced {
        if let Some(known) = self.traced.get(&attribute) {
            return known.clone();
        }
        let mut traced =
            match (self.definitions.get(&attribute).cloned(), self.scan_of(attribute.relation)) {
                (Some(Definition::OneOf(exprs)), _) => self.one_of(&exprs, attribute.data_type),
                (Some(Definition::Aggregate(aggregate)), _) => self.aggregate(aggregate),
                (Some(Definition::Count), _) => self.of_digits(Digits::COUNT, false),
                (None, Some(scan)) if attribute.index != Attribute::LINE => {
                    self.scanned(scan, attribute)
                }
                _ => self.of_type(attribute.data_type),
            };
        for right in self.stand_ins.get(&attribute).cloned().unwrap_or_default() {
            let right = self.expr(&right.into());
            traced = self.either(Traced { data_type: attribute.data_type, ..traced }, right);
        }
        self.traced.insert(attribute, traced.clone());
        traced
    }

    /// A column of a scan, which may be read in another type than its cells have.
    fn scanned(
        &mut self,
        scan: &TableScan,
        Attribute { index, data_type, .. }: Attribute,
    ) -> Traced {
        let (input, index) = (&scan.input, index as usize);
        let (ColumnType(column), is_given) = ColumnType::given(input, index);
        let first = self.scans.iter().position(|own| own.input.is_same(input));
        let source = first.map(|first| (first, Source { column: index, path: Vec::new() }));
        self.stored(column, is_given, source, data_type)
    }

    /// What `expr` reads at `path` in an `object`.
    fn field(&mut self, expr: &Expr, object: &Expr, path: &[u8]) -> Traced {
        let data_type = expr.data_type;
        let Traced { column, source, .. } = self.expr(object);
        let source =
            source.map(|(scan, own)| (scan, Source { path: [&own.path, path].concat(), ..own }));
        let (root, path) = match &source {
            Some((scan, own)) => (self.scans[*scan].input.object_type(own.column), own.json_path()),
            None => (Some(&column.stored), Source { column: 0, path: path.into() }.json_path()),
        };
        let stored = match root.zip(path).and_then(|(root, path)| path.type_in(root)) {
            None if matches!(expr.kind, ExprKind::Call(Function::Named(FIELD_JSON), _)) => {
                StoredType::Json
            }
            None | Some(StoredType::Null) => return self.of_type(data_type),
            // A sample of JSON need not have shown all fields.
            Some(StoredType::Struct(_)) if column.stored == StoredType::Json => StoredType::Json,
            Some(stored) => stored.clone(),
        };
        let is_given = stored != StoredType::JsonNumber;
        self.stored(OutputColumn::of_cells(stored), is_given, source, data_type)
    }

    /// A file's `column`, which is read as `data_type`. Its type is guessed unless it `is_given`.
    fn stored(
        &mut self,
        column: OutputColumn,
        is_given: bool,
        source: Option<(usize, Source)>,
        data_type: DataType,
    ) -> Traced {
        let digits = Digits::of_stored(&column.stored);
        let mut traced = Traced {
            column,
            digits,
            is_computed: false,
            source: source.clone(),
            ..self.of_type(data_type)
        };
        let is_exact = matches!(data_type, DataType::Cell | DataType::Number);
        if is_given || (data_type == DataType::Cell && !self.rules.guesses) {
            return traced;
        }
        let is_guessed = self.rules.guesses && (is_exact || data_type == DataType::Timestamp);
        let Some(source) = source.filter(|_| is_guessed) else {
            let own = self.of_type(data_type);
            return Traced {
                column: OutputColumn { name: traced.column.name, ..own.column },
                ..own
            };
        };
        let guess = self.guesses.get(&source).copied().unwrap_or_else(|| {
            self.wanted.entry(source.0).or_default().insert(source.1);
            Guess::NONE
        });
        let column = &mut traced.column;
        column.stored = match (guess.stored(self.rules.keeps_digits), data_type) {
            (StoredType::Text | StoredType::Date, DataType::Timestamp) => {
                self.of_type(data_type).column.stored
            }
            (stored, _) => stored,
        };
        (column.fits_guess, column.may_round) = (guess::check_for(&column.stored), false);
        Traced {
            digits: guess.digits(),
            may_be_wrong: guess.may_be_wrong,
            is_blank: guess.is_blank(),
            ..traced
        }
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> Traced {
        match aggregate {
            Aggregate::Count(_) | Aggregate::CountDistinct(_) => {
                self.of_digits(Digits::COUNT, false)
            }
            Aggregate::Pick(pick) => self.expr(&pick.value),
            Aggregate::Quantile(quantile) => self.expr(&quantile.value),
            Aggregate::Sum(terms) | Aggregate::Mean(terms)
                if matches!(aggregate.data_type(), DataType::Number | DataType::Cell) =>
            {
                let Traced { digits, may_be_wrong, column, .. } = self.expr(terms);
                let digits = digits.unwrap_or(Digits::UNKNOWN);
                let digits =
                    if let Aggregate::Sum(_) = aggregate { digits.sum() } else { digits.mean() };
                let mut traced = match column.stored {
                    // Cells of floats may be infinite.
                    StoredType::Float { .. } if column.may_round => self.of_type(DataType::Float),
                    _ => self.of_digits(digits, may_be_wrong),
                };
                traced.column.notation.decimal_comma = self.notation.decimal_comma;
                traced
            }
            _ => self.of_type(aggregate.data_type()),
        }
    }

    fn call(&mut self, function: Function, arguments: &[Expr], data_type: DataType) -> Traced {
        match (function, data_type) {
            (Function::Coalesce | Function::Named("greatest" | "least"), _) => {
                self.one_of(arguments, data_type)
            }
            (Function::Named("nullif"), _) => self.expr(&arguments[0]),
            // A decimal field is read with its own scale.
            (Function::Named("rescale"), _)
                if arguments[0].as_field().is_some()
                    && let field = self.expr(&arguments[0])
                    && let Some((_, scale)) = field.column.stored.digits()
                    && arguments[1].as_literal() == Some(&i64::from(scale).into()) =>
            {
                field
            }
            (Function::Case, _) => {
                let results = arguments.iter().skip(1).step_by(2).chain(arguments.last());
                self.one_of(&Vec::from_iter(results.cloned()), data_type)
            }
            (_, DataType::Number) => {
                let traced: Vec<_> = arguments.iter().map(|argument| self.expr(argument)).collect();
                let digits = |own: &Traced| own.digits.unwrap_or(Digits::UNKNOWN);
                let are_numbers = traced.iter().all(|own| own.data_type == DataType::Number);
                let digits = match function {
                    Function::Named(name) if are_numbers => {
                        Digits::of_call(name, &Vec::from_iter(traced.iter().map(digits)), arguments)
                    }
                    Function::Cast(_) | Function::TryCast(_)
                        if traced[0].data_type != DataType::Boolean =>
                    {
                        digits(&traced[0])
                    }
                    _ => return self.of_digits(Digits::COUNT, false),
                };
                self.of_digits(digits, traced.iter().any(|own| own.may_be_wrong))
            }
            // A time that is moved or cut stays in its zone.
            (Function::Named(_), DataType::Timestamp) => {
                let (mut traced, time) = (
                    self.of_type(data_type),
                    arguments.iter().find(|own| own.data_type == data_type),
                );
                if let Some(StoredType::Timestamp { zone, .. }) =
                    time.map(|time| self.expr(time).column.stored)
                {
                    traced.column.stored =
                        StoredType::Timestamp { unit: TimeUnit::Microsecond, zone };
                }
                traced
            }
            _ => self.of_type(data_type),
        }
    }

    /// The values of all `exprs`, which have `data_type`.
    fn one_of(&mut self, exprs: &[Expr], data_type: DataType) -> Traced {
        let values = exprs.iter().filter(|expr| !expr.as_literal().is_some_and(Value::is_null));
        let traced: Vec<_> = values.map(|expr| self.expr(expr)).collect();
        traced
            .into_iter()
            .reduce(|a, b| self.either(a, b))
            .unwrap_or_else(|| self.expr(&Expr::null(data_type)))
    }

    /// The values of both `a` and `b`.
    fn either(&self, a: Traced, b: Traced) -> Traced {
        let (digits, may_be_wrong) =
            (a.digits.zip(b.digits).map(|(a, b)| a.or(b)), a.may_be_wrong || b.may_be_wrong);
        let (is_computed, data_type) = (a.is_computed || b.is_computed, a.data_type);
        let (one, other) = (&a.column.stored, &b.column.stored);
        let are_numbers = [one, other]
            .iter()
            .all(|own| own.digits().is_some() || matches!(own, StoredType::Float { .. }));
        let stored = match (one.widened(other), digits.filter(|_| are_numbers), one, other) {
            _ if one == other || b.is_blank => one.clone(),
            _ if a.is_blank => other.clone(),
            (None, Some(digits), ..) => digits.stored(0),
            (_, Some(digits), ..) if is_computed => digits.stored(0),
            (Some(wider), ..) => wider,
            (
                None,
                _,
                StoredType::Timestamp { unit, zone },
                StoredType::Timestamp { unit: also, zone: or },
            ) => StoredType::Timestamp { unit: *unit.max(also), zone: zone.clone().or(or.clone()) },
            _ => {
                self.of_type(if data_type == b.data_type { data_type } else { DataType::Text })
                    .column
                    .stored
            }
        };
        let mut column = a.column;
        column.fits_guess =
            column.fits_guess.or(b.column.fits_guess).and(guess::check_for(&stored));
        column.may_round =
            (column.may_round && b.column.may_round) || digits.is_some_and(|own| own.is_quotient);
        column.null_texts.extend(b.column.null_texts);
        column.stored = stored;
        Traced {
            column,
            digits,
            is_computed,
            may_be_wrong,
            is_blank: a.is_blank && b.is_blank,
            source: None,
            ..a
        }
    }

    fn of_digits(&self, digits: Digits, may_be_wrong: bool) -> Traced {
        let stored =
            if self.rules.keeps_digits { StoredType::JsonNumber } else { digits.stored(0) };
        Traced {
            column: OutputColumn::of_cells(stored),
            data_type: DataType::Number,
            attribute: None,
            digits: Some(digits),
            is_computed: true,
            may_be_wrong,
            is_blank: false,
            source: None,
        }
    }

    /// Values of which only the type is known.
    fn of_type(&self, data_type: DataType) -> Traced {
        let stored = match data_type {
            DataType::Number => return self.of_digits(Digits::UNKNOWN, false),
            DataType::Null => StoredType::Null,
            DataType::Boolean => StoredType::Boolean,
            DataType::Float => StoredType::Float { bits: 64 },
            DataType::Text | DataType::Cell => StoredType::Text,
            DataType::Date => StoredType::Date,
            DataType::Timestamp => {
                StoredType::Timestamp { unit: TimeUnit::Microsecond, zone: None }
            }
            DataType::Interval => StoredType::Duration(TimeUnit::Microsecond),
            DataType::Months => StoredType::Interval,
        };
        let column = OutputColumn::of_cells(stored);
        Traced {
            column,
            data_type,
            attribute: None,
            digits: None,
            is_computed: true,
            may_be_wrong: false,
            is_blank: false,
            source: None,
        }
    }
}

/// The attributes that `node` makes.
fn defined_by(node: &Plan) -> Vec<(Attribute, Definition<'_>)> {
    let same_as = |expr: &Expr| Definition::OneOf(vec![expr.clone()]);
    match node {
        Plan::Values(values) => {
            let column =
                |place: usize| values.rows.iter().map(|row| row[place].clone().into()).collect();
            values
                .attributes
                .iter()
                .enumerate()
                .map(|(place, &own)| (own, Definition::OneOf(column(place))))
                .collect()
        }
        Plan::Compute(compute) => {
            compute.columns.iter().map(|(own, expr)| (*own, same_as(expr))).collect()
        }
        Plan::Aggregation(aggregation) => {
            let keys = aggregation.keys.iter().map(|(own, key)| (*own, same_as(&key.expr)));
            keys.chain(
                aggregation
                    .aggregates
                    .iter()
                    .map(|(own, aggregate)| (*own, Definition::Aggregate(aggregate))),
            )
            .collect()
        }
        Plan::Window(window) => Vec::from_iter(window.functions.iter().map(|(own, function)| {
            let definition = match function {
                WindowFunction::Shift { value, default, .. } => {
                    Definition::OneOf(vec![value.clone(), default.clone()])
                }
                WindowFunction::Aggregate(aggregate, _) => Definition::Aggregate(aggregate),
                _ => Definition::Count,
            };
            (*own, definition)
        })),
        Plan::Union(union) => {
            let column =
                |place: usize| union.inputs.iter().map(|input| input.1[place].clone()).collect();
            union
                .attributes
                .iter()
                .enumerate()
                .map(|(place, &own)| (own, Definition::OneOf(column(place))))
                .collect()
        }
        Plan::Difference(difference) => (0..2)
            .map(|nth| (difference.attributes[nth], Definition::Difference(difference, nth)))
            .collect(),
        Plan::Shared(shared) => {
            shared.columns.iter().map(|&(own, source)| (own, same_as(&source.into()))).collect()
        }
        Plan::Scan(_) | Plan::Filter(_) | Plan::Join(_) | Plan::Sort(_) | Plan::MapReduce(_) => {
            Vec::new()
        }
    }
}
