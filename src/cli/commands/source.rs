//! The step that all commands share: an input's rows, after `--set` and `--where`.

use super::expressions::{ComputedColumn, Expressions};
use crate::exec::with_zones;
use crate::expr::{Attribute, CLOCK_SECONDS, DataType, Expr, ExprKind, Function, Value};
use crate::format::text::{Cell, Line};
use crate::format::typed::StoredType;
use crate::key::{Column, Field, KeySpec, KeyType};
use crate::live::StepTables;
use crate::plan::{Plan, SortKey, TableScan};
use crate::sql::{NamedColumn, Relation};
use crate::{Error, Input, Job, Result};

/// A column's type, and its [`NamedColumn::unread_dates`].
type ColumnType = (DataType, Option<String>);

/// The place of the first field, which is past any column's.
const FIRST_FIELD: usize = 1 << 30;

const NO_KEYS: &str =
    "the objects have no keys, so --set has no columns to add to; name one with --schema";

/// How a job gets the types in which expressions read a text's columns.
#[derive(Clone)]
pub(super) struct Typing<'j> {
    pub job: &'j Job,
    /// In a live job, the step that the input is of.
    pub step: Option<&'j StepTables<'j>>,
    /// The names of the columns that expressions may read.
    pub used: Vec<String>,
}

impl Typing<'_> {
    /// The types of the first columns of `input`. The others are text.
    fn of(&self, input: &Input) -> Result<Vec<ColumnType>> {
        if self.used.is_empty() {
            return Ok(Vec::new());
        }
        let columns = Relation::scan_in(self.job, input, &self.used, self.step)?.columns;
        Ok(columns
            .into_iter()
            .map(|column| (column.value.data_type, column.unread_dates))
            .collect())
    }
}

/// An input's rows with any computed columns. Columns are counted from 0, and added ones come last.
pub(super) struct NamedRows {
    pub plan: Plan,
    scan: TableScan,
    /// The type of each of the input's own columns, if expressions may read them.
    types: Vec<ColumnType>,
    /// By place.
    computed: Vec<(usize, ComputedColumn)>,
    /// The fields that flags name, by place. They are no part of the whole row.
    fields: Vec<(usize, ComputedColumn)>,
    /// The input's names and those of the added columns, if it has names and any were added.
    extended_names: Option<Line>,
}

impl NamedRows {
    /// The rows of `scan` after `expressions`.
    pub fn new(
        mut scan: TableScan,
        expressions: &Expressions,
        typing: &Typing<'_>,
    ) -> Result<Self> {
        let width = scan.input.width();
        // Cells past the last column would be lost, or taken for the added ones.
        scan.refuses_wider_rows |= !expressions.assignments.is_empty();
        let types = typing.of(&scan.input)?;
        let mut plan = Plan::Scan(scan.clone());
        // Such an input is usually empty, but may have lines that are all `{}`.
        if width.is_none() && !expressions.assignments.is_empty() && scan.input.is_all_json() {
            plan = plan.filter(failing(NO_KEYS));
        }
        let (computed, fields, extended_names) = Default::default();
        let mut source = Self { plan, scan, types, computed, fields, extended_names };
        if expressions.is_empty() {
            return Ok(source.with_fields());
        }
        let names = source.input().names().map(Line::names).unwrap_or_default();
        let columns = (0..width.unwrap_or(0))
            .map(|place| source.named(place, place, names.get(place).map(Vec::as_slice)));
        let relation = Relation { columns: columns.collect(), plan: source.plan };
        let (plan, computed) = expressions.apply(relation, width.is_none())?;
        source.plan = plan;
        let mut added = width.unwrap_or(1)..;
        for column in computed {
            source.computed.extend(column.replaces.or_else(|| added.next()).zip(Some(column)));
        }
        source.extended_names = source.extend_names();
        Ok(source.with_fields())
    }

    /// Computes the fields that the job names. [`column`](Self::column) reports any that is not there.
    fn with_fields(mut self) -> Self {
        for name in self.input().dotted_names().to_vec() {
            let column = Column::Name(name.clone());
            let field = self.field(&column).filter(|_| self.place(&column).is_err());
            let Some(Ok(field)) = field else { continue };
            let attributes;
            (self.plan, attributes) = self.plan.compute([field]);
            let (value, attribute) = (attributes[0], attributes[0]);
            let column = ComputedColumn { name, replaces: None, value, attribute };
            self.fields.push((FIRST_FIELD + self.fields.len(), column));
        }
        self
    }

    /// The field that `column` names, if it starts with the name of a column that may have fields.
    fn field(&self, column: &Column) -> Option<Result<Expr>> {
        field_of(column, |object| self.object(self.place(object).ok()?))
    }

    /// The column at `place` and its type, if it may have fields.
    pub fn object(&self, place: usize) -> Option<(Attribute, &StoredType)> {
        let stored = self.input().object_type(place).filter(|_| self.computed(place).is_none())?;
        Some((self.cell(place), stored))
    }

    /// Whether `place` is that of a field.
    pub fn is_field(&self, place: usize) -> bool {
        self.fields.iter().any(|own| own.0 == place)
    }

    /// The name of the column or the field at `place`.
    pub fn name(&self, place: usize) -> Option<Cell<'_>> {
        match self.is_field(place) {
            true => self.computed_name(place).map(Cell::from),
            false => self.names()?.row().get(place),
        }
    }

    fn extend_names(&self) -> Option<Line> {
        let (names, mut added) = (self.input().names()?.row(), self.added().peekable());
        added.peek()?;
        let own = names.cells().take(self.input().width()?);
        let cells: Vec<Cell<'_>> =
            own.chain(added.map(|column| Cell::from(&column.name))).collect();
        Some(header_line(&cells, names.dialect()))
    }

    fn added(&self) -> impl Iterator<Item = &ComputedColumn> {
        self.computed.iter().map(|own| &own.1).filter(|column| column.replaces.is_none())
    }

    fn computed(&self, place: usize) -> Option<&ComputedColumn> {
        self.computed.iter().chain(&self.fields).find(|own| own.0 == place).map(|own| &own.1)
    }

    pub fn input(&self) -> &Input {
        &self.scan.input
    }

    /// The input's whole row as it was read, unless it is typed or `--set` has changed the columns.
    pub fn line(&self) -> Option<Attribute> {
        let is_whole = self.computed.is_empty() && self.input().stored_types().is_none();
        (is_whole || self.width().is_none()).then(|| self.scan.line())
    }

    /// The input's line of JSON, if it has such lines and `--set` has not changed the columns.
    pub fn json_line(&self) -> Option<Attribute> {
        (self.computed.is_empty() && self.input().has_json_lines()).then(|| self.scan.line())
    }

    /// As [`Input::width`].
    pub fn width(&self) -> Option<usize> {
        Some(self.input().width()? + self.added().count())
    }

    /// As [`Input::names`].
    pub fn names(&self) -> Option<&Line> {
        self.extended_names.as_ref().or(self.input().names())
    }

    /// As [`Input::header`].
    pub fn header(&self) -> Option<&Line> {
        self.input().header().and(self.names())
    }

    /// The type that a typed file gives the column at `place`, unless `--set` has replaced that.
    pub fn stored_type(&self, place: usize) -> Option<&StoredType> {
        if self.is_field(place) && self.cell(place).data_type == DataType::Text {
            return Some(&StoredType::Text);
        }
        self.input().stored_types()?.get(place).filter(|_| self.computed(place).is_none())
    }

    /// The name that `--set` gave the column at `place`.
    pub fn computed_name(&self, place: usize) -> Option<&str> {
        self.computed(place).map(|column| &*column.name)
    }

    /// The place of `column`.
    pub fn column(&self, column: &Column) -> Result<usize> {
        let place = self.place(column);
        place.map_err(|error| self.field(column).and_then(Result::err).unwrap_or(error))
    }

    fn place(&self, column: &Column) -> Result<usize> {
        if let Some(field) =
            self.fields.iter().find(|own| *column == Column::Name(own.1.name.clone()))
        {
            return Ok(field.0);
        }
        let is_it = |(place, own): &&(usize, ComputedColumn)| {
            *column == Column::Index(*place) || column.matches(own.name.as_bytes())
        };
        self.computed
            .iter()
            .find(is_it)
            .map_or_else(|| self.input().column(column), |own| Ok(own.0))
    }

    /// The column at `place` as it is written: a cell as it was read, or a computed value.
    pub fn cell(&self, place: usize) -> Attribute {
        self.computed(place).map_or(self.scan.cell(place), |column| column.attribute)
    }

    /// The column at `place` as expressions read it.
    pub fn value(&self, place: usize) -> Attribute {
        let data_type = self.types.get(place).map_or(DataType::Text, |own| own.0);
        self.computed(place).map_or(self.scan.relation.attribute(place, data_type), |own| own.value)
    }

    /// The column at `place`, for expressions over rows where it is the `nth` and may have a `name`.
    pub fn named(&self, place: usize, nth: usize, name: Option<&[u8]>) -> NamedColumn {
        let given = name.filter(|name| !name.is_empty()).map(String::from_utf8_lossy);
        let added = self.computed(place).filter(|column| column.replaces.is_none());
        let name = given.map(String::from).or(added.map(|column| column.name.clone()));
        let name = name.unwrap_or_else(|| format!("c{}", nth + 1));
        let mut column = NamedColumn::new(name, self.value(place));
        column.spelling = Some(self.cell(place)).filter(|cell| cell.data_type == DataType::Cell);
        let own = self.types.get(place).filter(|_| self.computed(place).is_none());
        column.unread_dates = own.and_then(|own| own.1.clone());
        column.object = self.object(place).map(|object| object.1.clone().into());
        column
    }

    /// Has expressions read the column at `place` as `data_type`, which holds its values. If `is_written_so`,
    /// it is also written in that type.
    pub fn read_as(&mut self, place: usize, data_type: DataType, is_written_so: bool) {
        self.types.get_mut(place).into_iter().for_each(|own| own.0 = data_type);
        let own = match data_type {
            DataType::Text => with_zones(&self.plan, &[self.cell(place).into()]).remove(0),
            _ => self.cell(place).into(),
        };
        let (plan, cast) = self.plan.clone().compute([own.cast(data_type).expect("it holds them")]);
        let mut all = self.computed.iter_mut().chain(&mut self.fields);
        let own = all.find(|own| own.0 == place).map(|own| &mut own.1);
        match own {
            Some(column) if is_written_so => (column.value, column.attribute) = (cast[0], cast[0]),
            Some(column) => column.value = cast[0],
            None if is_written_so => {
                let (name, replaces) = (String::new(), Some(place));
                let column = ComputedColumn { name, replaces, value: cast[0], attribute: cast[0] };
                self.computed.push((place, column));
            }
            None => return,
        }
        self.plan = plan;
    }

    /// The places of the columns of `keys`.
    pub fn key_columns(&self, keys: &[KeySpec]) -> Result<Vec<usize>> {
        KeySpec::check_list(keys).map_err(Error::Usage)?;
        keys.iter().map(|key| self.column(&key.column)).collect()
    }

    /// `keys` as the keys of a plan.
    pub fn sort_keys(&self, keys: &[KeySpec]) -> Result<Vec<SortKey>> {
        let keys = keys.iter().zip(self.key_columns(keys)?);
        Ok(keys.map(|(key, place)| self.key(place, key.field, key.has_type)).collect())
    }

    /// The column at `place` as a key. A cell is compared as `field` says, and a computed number by its value.
    /// A typed file's column is compared by its type, unless the user [has named one](KeySpec::has_type).
    pub fn key(&self, place: usize, mut field: Field, has_type: bool) -> SortKey {
        let stored = self.stored_type(place);
        field.kind = stored.filter(|_| !has_type).map_or(field.kind, usual_key_type);
        let (expr, kind) = (Expr::from(self.cell(place)), field.kind);
        match expr.data_type {
            _ if matches!(stored, Some(StoredType::Duration(_))) && !has_type => {
                SortKey::new(in_seconds(expr), field.descending)
            }
            DataType::Cell | DataType::Text => SortKey { expr, field },
            _ if let Some(stored) = stored => {
                match kind == usual_key_type(stored) && !kind.is_textual() {
                    true => SortKey { expr, field },
                    false => SortKey { expr: as_text(expr), field },
                }
            }
            DataType::Number | DataType::Float | DataType::Interval | DataType::Months
                if matches!(kind, KeyType::Text | KeyType::Num) =>
            {
                SortKey::new(expr, field.descending)
            }
            // Dates, timestamps and booleans print in their order, and `--cuts` gives them as they print.
            _ => {
                let kind = if kind == KeyType::Num { KeyType::Text } else { kind };
                SortKey { expr: as_text(expr), field: Field { kind, ..field } }
            }
        }
    }
}

/// The field that `column` names as `a.b`, if `object` knows `a`. A longer name of an object comes first.
pub(super) fn field_of<'a>(
    column: &Column,
    object: impl Fn(&Column) -> Option<(Attribute, &'a StoredType)>,
) -> Option<Result<Expr>> {
    let Column::Name(name) = column else { return None };
    name.rmatch_indices('.').find_map(|(dot, _)| {
        let (attribute, stored) = object(&Column::Name(name[..dot].into()))?;
        let names: Vec<_> = name[dot + 1..].split('.').collect();
        let field = Expr::from(attribute).field((&name[..dot], stored), &names);
        Some(field.map(|field| field.0).map_err(Error::Usage))
    })
}

/// How the values of a typed file's column are compared by default.
fn usual_key_type(stored: &StoredType) -> KeyType {
    use StoredType::{Date, Decimal, Float, Integer, JsonNumber, Timestamp};
    match stored {
        Integer { .. } | Decimal { .. } | Float { .. } | JsonNumber => KeyType::Num,
        Date | Timestamp { .. } => KeyType::Time,
        _ => KeyType::Text,
    }
}

/// Two inputs' `keys` in one type. If their types differ, both are read from their text.
pub(super) fn of_one_type(keys: [SortKey; 2]) -> [SortKey; 2] {
    let [one, other] = &keys;
    let is_in_seconds =
        |key: &SortKey| matches!(key.expr.kind, ExprKind::Call(Function::Named(CLOCK_SECONDS), _));
    if let Some(field) = keys.iter().find(|key| is_in_seconds(key)).map(|key| key.field) {
        let seconds =
            |key: SortKey| if is_in_seconds(&key) { key.expr } else { in_seconds(key.expr) };
        return keys.map(|key| SortKey { expr: seconds(key), field });
    }
    if (one.expr.data_type, one.field) == (other.expr.data_type, other.field) {
        return keys;
    }
    // A computed number or a typed column may have another field than the user gave.
    let is_as_given = one.expr.data_type.is_text()
        && (one.field.kind.is_textual() || !other.expr.data_type.is_text());
    let field = if is_as_given { other.field } else { one.field };
    keys.map(|key| SortKey { expr: as_text(key.expr), field })
}

/// A condition that rejects every row with `problem`.
fn failing(problem: &str) -> Expr {
    Expr::call(Function::Named("error"), vec![Value::from(problem).into()])
        .and_then(|error| error.cast(DataType::Boolean))
        .expect("an error has any type")
}

/// The seconds of a `duration`, whose text is not in their order.
fn in_seconds(duration: Expr) -> Expr {
    Expr::call(Function::Named(CLOCK_SECONDS), vec![as_text(duration)]).expect("it takes any text")
}

pub(super) fn as_text(expr: Expr) -> Expr {
    expr.cast(DataType::Text).expect("any value can be written as text")
}

/// A header of `names`. It keeps their spelling where `dialect` can hold them all.
pub(super) fn header_line(names: &[Cell<'_>], dialect: crate::Dialect) -> Line {
    let mut text = Vec::new();
    match dialect.push_each(names, &mut text, |name, text| name.write(dialect, text)) {
        Ok(()) => (text, dialect).into(),
        Err(_) => Line::of_cells(names.iter().map(Cell::text)),
    }
}
