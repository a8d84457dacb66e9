//! What the tests of expressions share.

mod batches;
mod reading;
mod typing;
mod values;

use super::{
    Attribute, Batch, DataType, Evaluator, Expr, Function, RelationId, Slot, SlotTable, Value, read,
};
use crate::Error;
use crate::batch::members;
use crate::format::text::{Dialect, RowBatch, Rules, Scan};
use crate::key::Notation;

/// The constant that `code` stands for: `null`, a number, `'text`, or a type's letter, a colon and a text.
fn constant(code: &str) -> Expr {
    let (data_type, text) = match code.as_bytes() {
        b"null" => return Expr::null(DataType::Null),
        [b'\'', text @ ..] => (DataType::Text, text),
        [b'b', b':', text @ ..] => (DataType::Boolean, text),
        [b'f', b':', text @ ..] => (DataType::Float, text),
        [b'd', b':', text @ ..] => (DataType::Date, text),
        [b't', b':', text @ ..] => (DataType::Timestamp, text),
        [b'i', b':', text @ ..] => (DataType::Interval, text),
        [b'm', b':', text @ ..] => (DataType::Months, text),
        text => (DataType::Number, text),
    };
    read::text_as(text, data_type, &Notation::default()).unwrap().into()
}

fn call(name: &str, arguments: impl Into<Vec<Expr>>) -> Result<Expr, String> {
    Expr::call(Function::named(name).unwrap(), arguments.into())
}

/// A text whose columns can be read as any type.
struct TextTable {
    text: Vec<u8>,
    scan: Scan,
    relation: RelationId,
    slots: SlotTable,
}

impl TextTable {
    fn new(text: Vec<u8>, dialect: Dialect, columns: usize, notation: Notation) -> Self {
        use DataType::{Boolean, Date, Float, Number, Text, Timestamp};
        let (mut scan, relation) = (Scan::default(), RelationId::fresh());
        assert!(scan.run(&text, dialect).is_ok());
        let mut slots = SlotTable { notation, ..SlotTable::default() };
        for column in 0..columns {
            let cells = slots.add(relation.attribute(column, DataType::Cell), Slot::Cells(column));
            for data_type in [Boolean, Number, Float, Text, Date, Timestamp] {
                slots.add(relation.attribute(column, data_type), Slot::Read(cells, data_type));
            }
        }
        Self { text, scan, relation, slots }
    }

    fn column(&self, index: usize, data_type: DataType) -> Expr {
        self.relation.attribute(index, data_type).into()
    }

    /// Each row's value or error. Of each batch, only the rows that `wanted` gives are evaluated.
    fn evaluate(
        &self,
        expr: &Expr,
        mut wanted: impl FnMut() -> u64,
    ) -> Vec<Option<Result<Value, Error>>> {
        let evaluator = Evaluator::new(expr, &self.slots).unwrap();
        let rows =
            RowBatch::new(&self.scan, &self.text, Rules { base: 0, columns: 0, has_cr: false });
        let (mut batch, mut results) = (Batch::of_text(&self.slots, rows), Vec::new());
        while let Some(len) = batch.advance(true) {
            let (first, rows) = (results.len(), batch.live() & wanted());
            results.resize_with(first + len, || None);
            let vector = evaluator.evaluate(&batch, rows);
            for at in members(rows & batch.live()) {
                results[first + at] = Some(Ok(vector.value(at, expr.data_type)));
            }
            for (at, error) in batch.take_rejected() {
                results[first + at] = Some(Err(error));
            }
        }
        results
    }

    /// Each row's value or error, computed one row at a time.
    fn model(&self, expr: &Expr) -> Vec<Result<Value, String>> {
        let notation = &self.slots.notation;
        let of_row = |row: crate::Row<'_>| {
            let read = |attribute: Attribute| match row.cell(attribute.index as usize).unwrap() {
                cell if cell.is_null() => Ok(Value::Null),
                cell => read::column_text_as(&cell.text(), attribute.data_type, notation),
            };
            expr.attributes().into_iter().try_for_each(|attribute| read(attribute).map(drop))?;
            expr.value(&|attribute| read(attribute).unwrap(), notation)
        };
        self.scan.rows(&self.text).map(of_row).collect()
    }

    /// Checks that the rows that `wanted` gives have the model's values, and returns how many have one.
    fn check(&self, expr: &Expr, mut wanted: impl FnMut() -> u64) -> usize {
        let (mut masks, mut valid) = (Vec::new(), 0);
        let results = self.evaluate(expr, || *masks.push_mut(wanted()));
        let rows =
            results.into_iter().zip(self.model(expr)).zip(self.text.split(|&byte| byte == b'\n'));
        for (at, ((found, expected), line)) in rows.enumerate() {
            let place = || {
                let sql = expr.display(&|own| format!("{:?}{}", own.data_type, own.index));
                format!("{sql} in row {at}: {}", line.escape_ascii())
            };
            match found {
                None => assert!(masks[at / 64] >> (at % 64) & 1 == 0, "{}", place()),
                Some(found) => {
                    // As text, all NaNs are alike, whatever their bits.
                    let shown = |result: Result<Value, String>| {
                        format!(
                            "{:?}",
                            result.as_ref().map_err(|problem| problem.split("; ").next())
                        )
                    };
                    valid += usize::from(found.as_ref().is_ok_and(|value| !value.is_null()));
                    let found = found.map_err(|error| error.to_string());
                    assert_eq!(shown(found), shown(expected), "{}", place());
                }
            }
        }
        valid
    }
}
