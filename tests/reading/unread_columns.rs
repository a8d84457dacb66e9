//! A columnar file does not decode the columns that `Needs` leave out, and a graph cannot take them for empty.

use bykey::key::Field;
use bykey::{
    Dialect, Emitter, Job, KeyLayout, Needs, ReadOptions, Result, Row, Running, Shape, WriteOptions,
};

use crate::support::Scratch;

type Mapper = fn(&Row<'_>, &mut Emitter) -> Result<()>;

/// The values that `map` emits for a table of three columns, of which the job needs `columns`.
fn values(columns: &[usize], map: Mapper) -> Result<String> {
    let scratch = Scratch::new();
    scratch.write("in.tsv", "b\t2\ty\na\t1\tx\n");
    scratch.bykey("cat in.tsv -o in.rc").ok();
    Job::run(&Running::default(), |job| {
        let needs = Needs::columns(columns.iter().copied());
        let input = job.input(&[scratch.path("in.rc")], &ReadOptions::default(), &needs)?;
        let path = scratch.path("out.tsv");
        let output = job.output(Some(&path), &WriteOptions::default(), &Shape::default())?;
        job.dataflow(move |graph| {
            let rows = graph.source(&input).key(map);
            let sorted = graph.exchange([rows], KeyLayout::group_by([Field::TEXT])).arrange();
            sorted.values(output.dialect()).sink(&output);
            Ok(())
        })
    })?;
    Ok(scratch.text("out.tsv"))
}

#[test]
fn reading_a_column_outside_needs_fails_until_it_is_added() {
    let mappers: [(Mapper, &str); 6] = [
        (|row, out| out.emit(&[row.cell(0)?], row.cell(1)?.raw()), "1\n2\n"),
        (|row, out| out.emit(&[row.cell(0)?], row.get(1).unwrap().raw()), "1\n2\n"),
        (|row, out| out.emit(&[row.cell(0)?], row.cells().nth(1).unwrap().raw()), "1\n2\n"),
        (
            |row, out| out.emit(&[row.cell(0)?], row.leading(2, Dialect::TSV, &mut Vec::new())?),
            "a\t1\nb\t2\n",
        ),
        (
            |row, out| out.emit(&[row.cell(0)?], row.spelled(Dialect::TSV, &mut Vec::new())?),
            "a\t1\tx\nb\t2\ty\n",
        ),
        (|row, out| out.emit(&[row.cell(0)?], row.bytes()), "a\t1\tx\nb\t2\ty\n"),
    ];
    for (index, (map, expected)) in mappers.into_iter().enumerate() {
        let error = values(&[0, 2], map).expect_err(&format!("mapper {index}")).to_string();
        assert!(error.contains("column 1") && error.contains("Needs"), "mapper {index}: {error}");
        assert_eq!(values(&[0, 1, 2], map).unwrap(), expected, "mapper {index}");
    }
}

#[test]
fn the_columns_in_needs_are_read_around_a_gap() {
    let last: Mapper = |row, out| out.emit(&[row.cell(0)?], row.cell(2)?.raw());
    assert_eq!(values(&[0, 2], last).unwrap(), "x\ny\n");
}
