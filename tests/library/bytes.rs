//! Graphs whose values are plain bytes, and the bridges to stock operators.

use std::collections::{BTreeMap, BTreeSet};

use bykey::differential_dataflow::operators::Iterate;
use bykey::key::Field;
use bykey::timely::dataflow::operators::Exchange as _;
use bykey::{
    Arranged, Dialect, Error, Graph, Input, KeyLayout, Partition, Row, RowStream, Running, Trial,
};

use crate::support::{Scratch, assert_same};
use crate::{pairs, settings, text};

fn sums(pairs: impl IntoIterator<Item = (i64, i64)>) -> BTreeMap<i64, i64> {
    let mut sums = BTreeMap::new();
    pairs.into_iter().for_each(|(key, value)| *sums.entry(key).or_default() += value);
    sums
}

fn pair(row: &Row<'_>) -> bykey::Result<(i64, i64)> {
    let number = |column| {
        let cell = row.cell(column)?;
        String::from_utf8_lossy(cell.raw()).parse().map_err(|why| cell.reject(format!("{why}")))
    };
    Ok((number(0)?, number(1)?))
}

fn by_number() -> KeyLayout {
    KeyLayout::group_by([Field::NUM])
}

/// The second cells, combined, by the first.
fn arrange<'s>(graph: &Graph<'s>, rows: RowStream<'s>) -> Arranged<'s> {
    let keyed = rows.key(|row, out| out.emit(&[row.cell(0)?], &pair(row)?.1.to_le_bytes()));
    graph.exchange([keyed.sum()], by_number()).arrange()
}

fn write_sums(groups: Arranged<'_>) -> RowStream<'_> {
    let key = by_number();
    groups.reduce(Dialect::TSV, move |group, out| {
        out.field(&key, group.key(), 0)?;
        out.int(group.sum()?).map(|()| out.end_row())
    })
}

#[test]
fn a_custom_partitioner_with_a_combiner_and_counters() {
    let (pairs, input) = pairs(1, 50);
    for running in settings() {
        let result = Trial::on([&input]).parts(3).running(running).run(|graph, [input], output| {
            let (rows, key) = (graph.counter("rows"), by_number());
            let keyed = graph.source(input).key(move |row, out| {
                rows.add(1);
                out.emit(&[row.cell(0)?], &pair(row)?.1.to_le_bytes())
            });
            let tens =
                Partition::custom(move |k, parts| key.int(k, 0).unwrap() as usize / 10 % parts);
            let exchange = graph.exchange([keyed.sum()], by_number()).partition(tens, output);
            write_sums(exchange.arrange()).sink(output);
        });
        let part = |part| text(sums(pairs.iter().copied().filter(|(key, _)| key / 10 % 3 == part)));
        let result = result.unwrap();
        assert_eq!(result.parts, [0, 1, 2].map(part));
        assert_eq!(result.counters["rows"], 600);
    }
}

#[test]
fn a_partitioner_past_the_last_part_is_an_error() {
    let result = Trial::on(["1\n"]).parts(2).run(|graph, [input], output| {
        let keyed = graph.source(input).key(|row, out| out.emit(&[row.cell(0)?], row.bytes()));
        let exchange = graph.exchange([keyed], by_number());
        let groups = exchange.partition(Partition::custom(|_, parts| parts), output).arrange();
        groups.values(output.dialect()).sink(output);
    });
    assert!(result.unwrap_err().to_string().contains("part 2 of 2"));
}

#[test]
fn records_come_by_full_key_then_tag_then_input_order() {
    let (left, right) = (pairs(2, 9).0, pairs(3, 9).0);
    let [left_text, right_text] = [&left, &right].map(|pairs| {
        pairs.iter().zip(0..).map(|((a, b), n)| format!("{a}\t{b}\t{n}\n")).collect::<String>()
    });
    let tagged = [left, right].into_iter().zip(0..).flat_map(|(pairs, tag)| {
        pairs.into_iter().zip(0..).map(move |((group, order), n)| (group, -order, tag, n))
    });
    let expected: String = (tagged.collect::<BTreeSet<_>>().into_iter())
        .map(|(group, order, tag, at)| format!("{group}\t{}\t{tag}\t{at}\n", -order))
        .collect();
    for running in settings() {
        let result =
            Trial::on([&left_text, &right_text]).running(running).run(|graph, inputs, output| {
                let key = by_number().order_by([Field::NUM.desc()]);
                let keyed = inputs.iter().map(|input| {
                    graph
                        .source(input)
                        .key(|row, out| out.emit(&[row.cell(0)?, row.cell(1)?], row.cell(2)?.raw()))
                });
                let groups = graph.exchange(keyed, key.clone()).arrange();
                let rows = groups.reduce(output.dialect(), move |group, out| {
                    while let Some(record) = group.next_record()? {
                        out.field(&key, record.key(), 0)?;
                        out.field(&key, record.key(), 1)?;
                        out.int(record.tag())?;
                        out.line(record.value());
                    }
                    Ok(())
                });
                rows.sink(output);
            });
        assert_same(result.unwrap().parts[0].as_bytes(), expected.as_bytes(), "the output");
    }
}

#[test]
fn a_second_stage_takes_the_first_one_s_rows() {
    let (pairs, input) = pairs(4, 300);
    let expected = text(sums(sums(pairs).into_iter().map(|(key, sum)| (sum, key))));
    for running in settings() {
        let result = Trial::on([&input]).running(running).run(|graph, [input], output| {
            let first = write_sums(arrange(graph, graph.source(input)));
            let swapped = first.map(Dialect::TSV, |row, out| out.row([row.cell(1)?, row.cell(0)?]));
            write_sums(arrange(graph, swapped)).sink(output);
        });
        assert_same(result.unwrap().parts[0].as_bytes(), expected.as_bytes(), "the output");
    }
}

#[test]
fn two_readers_of_one_arrangement_each_see_all_of_it() {
    let (pairs, input) = pairs(5, 300);
    let expected = text(sums(pairs).into_iter().flat_map(|sum| [sum, sum]));
    for running in settings() {
        let result = Trial::on([&input]).running(running).run(|graph, [input], output| {
            let groups = arrange(graph, graph.source(input));
            let readers = [groups.clone(), groups].map(|groups| {
                write_sums(groups).key(|row, out| out.emit(&[row.cell(0)?], row.bytes()))
            });
            graph.exchange(readers, by_number()).arrange().values(Dialect::TSV).sink(output);
        });
        assert_same(result.unwrap().parts[0].as_bytes(), expected.as_bytes(), "the output");
    }
}

fn write_pair(&(a, b): &(i64, i64), out: &mut bykey::RowWriter<'_>) -> bykey::Result<()> {
    out.int(a).and_then(|()| out.int(b))
}

#[test]
fn a_stock_stream_comes_back_in_one_order() {
    let (_, input) = pairs(6, 20);
    let mut lines: Vec<_> = input.split_inclusive('\n').collect();
    lines.sort_unstable();
    for running in settings() {
        let result = Trial::on([&input]).running(running).run(|graph, [input], output| {
            let pairs = graph.source(input).into_stream(pair).exchange(|pair| pair.1 as u64);
            graph.rows_of_stream(pairs, output.dialect(), write_pair).sink(output);
        });
        assert_eq!(result.unwrap().parts, [lines.concat()]);
    }
}

#[test]
fn a_stock_fixed_point_runs_between_two_stages() {
    let (pairs, input) = pairs(7, 400);
    let next: BTreeMap<_, _> =
        sums(pairs).into_iter().map(|(from, sum)| (from, sum % 400)).collect();
    let mut reached = BTreeSet::new();
    for mut node in next.keys().copied().filter(|node| node % 50 == 0) {
        while reached.insert(node) {
            node = *next.get(&node).unwrap_or(&node);
        }
    }
    let expected = text(sums(reached.iter().map(|&node| (node % 7, node))));
    for running in settings().step_by(3) {
        let result = Trial::on([&input]).running(running).run(|graph, [input], output| {
            let edges = write_sums(arrange(graph, graph.source(input))).into_collection(pair);
            let edges = edges.map(|(from, sum)| (from, sum % 400));
            let roots = edges.clone().map(|(from, _)| from).filter(|node| node % 50 == 0);
            let reached = roots.iterate(|scope, nodes| {
                edges
                    .enter(scope)
                    .semijoin(nodes.clone())
                    .map(|edge| edge.1)
                    .concat(nodes)
                    .distinct()
            });
            let rows =
                graph.rows_of_collection(reached.map(|n| (n % 7, n)), Dialect::TSV, write_pair);
            write_sums(arrange(graph, rows)).sink(output);
        });
        assert_same(result.unwrap().parts[0].as_bytes(), expected.as_bytes(), "the output");
    }
}

#[test]
fn a_collection_s_changes_cancel_across_times() {
    let subtract = |inputs| {
        Trial::on(inputs).run(|graph, inputs: &[Input; 2], output| {
            let [all, gone] =
                inputs.each_ref().map(|input| graph.source(input).into_collection(pair));
            let left = all.concat(gone.delay(|time| time + 3).negate());
            let rows = graph.rows_of_collection(left, Dialect::CSV, |pair, out| {
                out.row(["\"two\"\nlines"]).and_then(|()| write_pair(pair, out))
            });
            rows.map(output.dialect(), |row, out| out.int(row.width()).map(|()| out.end_row()))
                .sink(output);
        })
    };
    assert_eq!(subtract(["1\t1\n2\t2\n1\t1\n", "2\t2\n"]).unwrap().parts, ["1\n2\n1\n2\n"]);
    assert!(subtract(["1\t1\n", "2\t2\n"]).unwrap_err().to_string().contains("-1 times"));
}

#[test]
fn a_row_that_does_not_parse_is_located_or_set_aside() {
    let scratch = Scratch::new();
    let copy = |bad_rows| {
        let trial = Trial::on(["1\t2\n3\tx\n"]).running(Running { bad_rows, ..Running::default() });
        trial.run(|graph, [input], output| {
            let pairs = graph.source(input).into_stream(pair);
            graph.rows_of_stream(pairs, output.dialect(), write_pair).sink(output);
        })
    };
    assert!(copy(None).unwrap_err().to_string().contains("input-0, line 2, column 2: invalid"));
    assert_eq!(copy(Some(scratch.path("bad"))).unwrap().parts, ["1\t2\n"]);
    assert_eq!(scratch.text("bad"), "3\tx\n");
}

#[test]
fn an_output_may_have_more_parts_than_rows() {
    let result = Trial::on(["1\t2\n"]).parts(3).run(|graph, [input], output| {
        write_sums(arrange(graph, graph.source(input))).sink(output);
    });
    let parts = result.unwrap().parts;
    assert_eq!((parts.len(), &*parts.concat()), (3, "1\t2\n"));
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("key {0} is not allowed")]
struct Forbidden(i64);

#[test]
fn a_reducer_s_error_keeps_its_type_and_its_panic_ends_the_job() {
    let input = text((0..500).map(|n| (n, n)));
    for running in settings().step_by(2) {
        let fail = |how: fn(i64) -> Error| {
            let trial = Trial::on([&input]).running(running.clone());
            let result = trial.run(move |graph, [input], output| {
                let groups = arrange(graph, graph.source(input));
                let rows =
                    groups.reduce(output.dialect(), move |group, out| match group.sum()? {
                        key @ 321 => Err(how(key)),
                        _ => out.row(["fine"]),
                    });
                rows.sink(output);
            });
            result.unwrap_err()
        };
        let Error::Custom(cause) = fail(|key| Error::custom(Forbidden(key))) else {
            panic!("the error is not the reducer's");
        };
        assert_eq!(cause.downcast_ref(), Some(&Forbidden(321)));
        assert!(fail(|key| panic!("at {key}")).to_string().ends_with("at 321"));
    }
}
