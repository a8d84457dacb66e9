//! Typed keys and values, `cogroup`, and columns by name.

use std::collections::BTreeMap;

use bykey::jiff::Timestamp;
use bykey::key::Field;
use bykey::pairs::PairStream;
use bykey::{Graph, Input, Job, KeyLayout, ReadOptions, Running, Shape, Trial, WriteOptions};

use crate::support::{Scratch, assert_same, seeds};
use crate::{between_files, pairs, settings};

fn by_number() -> KeyLayout {
    KeyLayout::group_by([Field::NUM])
}

fn numbers<'s>(graph: &Graph<'s>, input: &Input) -> PairStream<'s, i64> {
    graph.source(input).pairs(|row, out| out.emit(row.cell(0)?, row.cell(1)?.parse::<i64>()?))
}

fn groups<const N: usize>(inputs: [&[(i64, i64)]; N]) -> BTreeMap<i64, [Vec<i64>; N]> {
    let mut groups = BTreeMap::new();
    for (side, pairs) in inputs.iter().enumerate() {
        for &(key, value) in *pairs {
            groups.entry(key).or_insert([const { Vec::new() }; N])[side].push(value);
        }
    }
    groups
}

#[test]
fn a_cogroup_gives_each_input_s_values_apart_and_again() {
    for (seed, running) in seeds(24).zip(settings().cycle()) {
        let (is_ordered, is_inner) = (seed / 12 % 2 == 1, seed % 4 == 0);
        let limit = [3, 60, 900][seed as usize % 3];
        let [a, b, c] = [0, 1, 2].map(|side| pairs(3 * seed + side, limit + side as i64));
        let trial = Trial::on([&a.1, &b.1, &c.1]).running(running);
        let result = trial.run(move |graph, inputs, output| {
            let [a, b, c] = inputs.each_ref().map(|input| {
                graph.source(input).pairs(move |row, out| {
                    let value = row.cell(1)?.parse::<i64>()?;
                    if is_ordered {
                        out.emit((row.cell(0)?, value), value)
                    } else {
                        out.emit(row.cell(0)?, value)
                    }
                })
            });
            let all = a.cogroup(b).cogroup(c);
            let layout = by_number().order_by(is_ordered.then_some(Field::NUM));
            let groups = if is_inner { all.inner() } else { all }.exchange(layout).arrange();
            let rows = groups.reduce(|key, (a, b, c), out| {
                out.add((key, c.sum()?, b.last()?, b.len(), a.count()?))?;
                a.rewind();
                while let Some(value) = a.next()? {
                    out.add(value)?;
                }
                out.write(a.last()?)
            });
            rows.sink(output);
        });
        let (mut expected, mut joined) = (String::new(), 0);
        for (key, mut sides) in groups([&a.0, &b.0, &c.0]) {
            if is_inner && sides.iter().any(Vec::is_empty) {
                continue;
            }
            sides.iter_mut().filter(|_| is_ordered).for_each(|values| values.sort());
            let [a, b, c] = sides;
            let last = b.last().map_or(String::new(), i64::to_string);
            expected +=
                &format!("{key}\t{}\t{last}\t{}\t{}\t", c.iter().sum::<i64>(), b.len(), a.len());
            expected.extend(a.iter().map(|value| format!("{value}\t")).chain(["\n".into()]));
            joined += 1;
        }
        let result = result.unwrap();
        assert_same(result.parts[0].as_bytes(), expected.as_bytes(), &format!("seed {seed}"));
        assert_eq!(result.counters.get("joined"), is_inner.then_some(&joined));
    }
}

#[test]
fn combiners_and_a_second_stage_match_the_model() {
    let (pairs, input) = pairs(1, 40);
    let sums =
        groups([&pairs]).into_iter().map(|(key, [values])| (values.iter().sum::<i64>() % 7, key));
    let expected: String = (groups([&Vec::from_iter(sums)]).into_iter())
        .map(|(rest, [keys])| format!("{rest}\t{}\t{}\n", keys[0], keys.len()))
        .collect();
    let merge = |a: (i64, i64), b: (i64, i64)| (a.0.min(b.0), a.1 + b.1);
    for running in settings() {
        let result = Trial::on([&input]).running(running).run(move |graph, [input], output| {
            let sums = numbers(graph, input).sum().exchange(by_number()).arrange();
            let sums = sums.reduce(|key, values, out| out.write((values.sum()? % 7, key)));
            let keys =
                sums.pairs(|row, out| out.emit(row.cell(0)?, (row.cell(1)?.parse::<i64>()?, 1)));
            let rests = keys.combine(merge).exchange(by_number()).arrange();
            rests
                .reduce(move |rest, keys, out| out.write((rest, keys.fold((i64::MAX, 0), merge)?)))
                .sink(output);
        });
        assert_same(result.unwrap().parts[0].as_bytes(), expected.as_bytes(), "the output");
    }
}

#[test]
fn every_type_of_value_reaches_the_reducer() {
    let result = Trial::on(["a\tb\tc\n"]).run(|graph, [input], output| {
        let time = Timestamp::from_second(86_400).unwrap();
        let values = graph.source(input).pairs(move |row, out| {
            let texts = ("text", &b"bytes"[..], row.cell(2)?, row.first_cells(2), row);
            out.emit((7, time, "k"), (true, -1, 0.5, time, (), texts))
        });
        let layout = KeyLayout::group_by([Field::NUM, Field::TIME, Field::TEXT]);
        let rows = values.exchange(layout).arrange().reduce(|key, values, out| {
            out.write((key.int(0)?, key.time(1)?, key.text(2)?, key.field(0)))?;
            let (flag, integer, float, time, (), texts) = values.next()?.unwrap();
            out.write((flag, integer, float, time, texts))
        });
        rows.sink(output);
    });
    let day = "1970-01-02T00:00:00Z";
    let expected = format!("7\t{day}\tk\t7\ntrue\t-1\t0.5\t{day}\ttext\tbytes\tc\ta\tb\ta\tb\tc\n");
    assert_eq!(result.unwrap().parts, [expected]);
}

#[test]
fn rows_and_cells_take_the_format_of_each_output() {
    let input = ("in.csv", "2,\"b,\"\"c\"\"\"\n1,a\n");
    let [tsv, csv] = ["1\ta\n2\tb,\"c\"\n", "1,a\n2,\"b,\"\"c\"\"\"\n"];
    let rows = between_files(input, ["out.tsv", "out.csv"], |graph, input, outputs| {
        let sorted = graph.source(input).pairs_by(0).exchange(by_number()).arrange();
        outputs.iter().for_each(|output| sorted.clone().values().sink(output));
    });
    assert_eq!(rows.unwrap(), [tsv, csv]);
    for (name, expected) in [("out.tsv", tsv), ("out.csv", csv)] {
        let cells = between_files(input, [name], |graph, input, [output]| {
            let cells = graph.source(input).pairs(|row, out| out.emit(row.cell(0)?, row.cell(1)?));
            let sorted = cells.exchange(by_number()).arrange();
            sorted.reduce(|key, cells, out| out.write((key, cells.next()?))).sink(output);
        });
        assert_eq!(cells.unwrap(), [expected]);
    }
}

#[test]
fn a_cell_is_null_as_its_input_says_and_need_not_fit_the_output() {
    let input = ("in.hive", "1\x01\n2\x01\\N\n3\x01a\tb\n");
    let texts = between_files(input, ["out.tsv"], |graph, input, [output]| {
        let cells = graph.source(input).pairs(|row, out| out.emit(row.cell(0)?, row.cell(1)?));
        let rows = cells.exchange(by_number()).arrange().reduce(|_, cells, out| {
            out.write(cells.next()?.map(|cell| (cell.is_null(), cell.text().len())))
        });
        rows.sink(output);
    });
    assert_eq!(texts.unwrap(), ["false\t0\ntrue\t2\nfalse\t3\n"]);
}

#[test]
fn a_key_field_that_cannot_be_read_is_an_error() {
    for (input, field, expected) in [
        ("1\t1\n", 1, "asked for num field 1"),
        ("1.5\t1\n", 0, "1.5 is not a whole number"),
        ("NA\t1\n", 0, "field 0 of a key is missing"),
    ] {
        let result = Trial::on([input]).run(move |graph, [input], output| {
            let groups = numbers(graph, input).exchange(by_number()).arrange();
            groups.reduce(move |key, _, out| out.write(key.int(field)?)).sink(output);
        });
        let error = result.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_job_finds_columns_by_name_and_applies_its_options() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "item,Price\npen,\"10,5\"\nink,\"9,75\"\n");
    let mut read = ReadOptions::default();
    read.notation.decimal_comma = true;
    let write = WriteOptions { parts: Some(1), ..WriteOptions::default() };
    let sort_by = |name: &str| {
        Job::run_with(&Running::default(), &read, &write, |job| {
            let (input, [column]) = job.open(scratch.path("in.csv"), [name])?;
            let output = job.create(scratch.path("out"), &Shape::of(&input))?;
            job.dataflow(move |graph| {
                let rows = graph.source(&input).pairs_by(column);
                rows.exchange(by_number()).arrange().values().sink(&output);
                Ok(())
            })
        })
    };
    assert!(sort_by("cost").unwrap_err().to_string().contains("no column \"cost\""));
    sort_by("price").unwrap();
    assert_eq!(scratch.text_parts("out"), ["item,Price\nink,\"9,75\"\npen,\"10,5\"\n"]);
}
