//! Graphs that are easy to write by accident. Each gives the right result, or an error.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use bykey::key::Field;
use bykey::{
    Arranged, Dialect, Emitter, Job, KeyLayout, Partition, Result, Row, RowStream, Running, Shape,
    Trial, WriteOptions,
};

use crate::support::{Scratch, assert_same};
use crate::{between_files, pairs, settings, text, unless_it_hangs};

fn by_number() -> KeyLayout {
    KeyLayout::group_by([Field::NUM])
}

fn whole_row(row: &Row<'_>, out: &mut Emitter) -> Result<()> {
    out.emit(&[row.cell(0)?], row.bytes())
}

fn second_cell(row: &Row<'_>, out: &mut Emitter) -> Result<()> {
    let number: i64 = String::from_utf8_lossy(row.cell(1)?.raw()).parse().unwrap();
    out.emit(&[row.cell(0)?], &number.to_le_bytes())
}

fn write_sums(groups: Arranged<'_>) -> RowStream<'_> {
    groups.reduce(Dialect::TSV, |group, out| out.int(group.sum()?).map(|()| out.end_row()))
}

#[test]
fn a_row_s_own_bytes_are_converted_to_each_output_s_format() {
    for layout in [by_number(), KeyLayout::group_by([Field::TEXT])] {
        let input = ("in.csv", "3,c\n2,\"b,c\"\n1,a\n");
        let texts = between_files(input, ["out.tsv", "out.csv"], move |graph, input, outputs| {
            let sorted = graph.exchange([graph.source(input).key(whole_row)], layout.clone());
            let sorted = sorted.arrange();
            outputs.iter().for_each(|output| sorted.clone().values(output.dialect()).sink(output));
        });
        assert_eq!(texts.unwrap(), ["1\ta\n2\tb,c\n3\tc\n", "1,a\n2,\"b,c\"\n3,c\n"]);
    }
}

#[test]
fn within_does_not_wait_for_a_stream_that_waits_for_it() {
    let (mut pairs, input) = pairs(1, 40);
    pairs.sort_by_key(|pair| pair.0);
    let groups = pairs.chunk_by(|a, b| a.0 == b.0);
    let expected = text(groups.flat_map(|group| [group, group].concat()));
    for running in settings() {
        let input = input.clone();
        let result = unless_it_hangs(move || {
            Trial::on([&input]).running(running).run(|graph, [input], output| {
                let rows = graph.source(input);
                let copy = rows.clone().map(Dialect::TSV, |row, out| out.row(row.cells()));
                let sides = [rows.key(whole_row), copy.key(whole_row).within(0)];
                graph.exchange(sides, by_number()).arrange().values(Dialect::TSV).sink(output);
            })
        });
        assert_same(result.unwrap().parts[0].as_bytes(), expected.as_bytes(), "the output");
    }
}

#[test]
fn first_does_not_replace_a_combiner() {
    let input = text((0..300).map(|n| (n % 2, 1)));
    let result = Trial::on([&input]).run(|graph, [input], output| {
        let keyed = graph.source(input).key(second_cell).sum().first(1);
        write_sums(graph.exchange([keyed], by_number()).arrange()).sink(output);
    });
    assert_eq!(result.unwrap().parts, ["150\n150\n"]);
}

#[test]
fn a_sum_is_exact_or_an_error() {
    for running in settings().step_by(2) {
        let sum = |values: &[i64]| {
            let input = text(values.iter().map(|&value| (1, value)));
            Trial::on([&input]).running(running.clone()).run(|graph, [input], output| {
                let keyed = graph.source(input).key(second_cell).sum();
                write_sums(graph.exchange([keyed], by_number()).arrange()).sink(output);
            })
        };
        let cancelling = [vec![i64::MAX; 40], vec![7], vec![-i64::MAX; 40]].concat();
        assert_eq!(sum(&cancelling).unwrap().parts, ["7\n"]);
        let error = sum(&[i64::MAX, 1]).unwrap_err().to_string();
        assert!(error.contains("9223372036854775808, which does not fit"), "{error}");
    }
}

#[test]
fn rows_fill_all_parts_of_their_output_without_being_told() {
    let input = text((0..3000).map(|n| (n, n)));
    for (running, sorts) in
        settings().skip(1).step_by(5).flat_map(|it| [(it.clone(), true), (it, false)])
    {
        let trial = Trial::on([&input]).parts(3).running(running);
        let result = trial.run(move |graph, [input], output| {
            let mut rows = graph.source(input);
            if sorts {
                rows = graph
                    .exchange([rows.key(whole_row)], by_number())
                    .arrange()
                    .values(Dialect::TSV);
            }
            rows.flat_map(|row, out| out.row(row.cells())).sink(output);
        });
        let parts = result.unwrap().parts;
        assert!(parts.iter().all(|part| part.lines().count() > 600), "sorts: {sorts}");
        assert_same(parts.concat().as_bytes(), input.as_bytes(), "the parts");
    }
}

#[test]
fn rows_that_are_partitioned_for_another_output_are_refused() {
    let scratch = Scratch::new();
    scratch.write("in", "1\n2\n3\n");
    let outcome = Job::run(&Running::default(), |job| {
        let input = job.input(&[scratch.path("in")], job.read_options(), &Default::default())?;
        let [two, three] = [2, 3].map(|parts| {
            let options = WriteOptions { parts: Some(parts), ..WriteOptions::default() };
            job.output(Some(&scratch.path(&parts.to_string())), &options, &Shape::default())
                .unwrap()
        });
        job.dataflow(move |graph| {
            let exchange = graph.exchange([graph.source(&input).key(whole_row)], by_number());
            exchange.partition(Partition::Hash, &three).arrange().values(Dialect::TSV).sink(&two);
            Ok(())
        })
    });
    assert!(outcome.unwrap_err().to_string().contains("divided into 3 part(s)"));
}

/// A program that is built with `panic = "abort"` dies where any stack is unwound.
#[test]
fn a_job_that_succeeds_unwinds_no_stack() {
    struct Witness(Arc<[AtomicUsize; 2]>);
    impl Drop for Witness {
        fn drop(&mut self) {
            self.0[usize::from(std::thread::panicking())].fetch_add(1, SeqCst);
        }
    }
    for running in settings() {
        let (drops, workers) =
            (Arc::<[AtomicUsize; 2]>::default(), running.budget.unwrap().workers);
        let counts = Arc::clone(&drops);
        let result =
            Trial::on([&pairs(2, 50).1]).running(running).run(move |graph, [input], output| {
                let witness = Witness(Arc::clone(&counts));
                let keyed = graph.source(input).key(move |row, out| {
                    let _captured = &witness;
                    second_cell(row, out)
                });
                write_sums(graph.exchange([keyed.sum()], by_number()).arrange()).sink(output);
            });
        result.unwrap();
        assert_eq!(drops.each_ref().map(|count| count.load(SeqCst)), [workers, 0]);
    }
}

#[test]
fn a_reducer_may_hold_a_lock_while_it_writes() {
    let (mut pairs, input) = pairs(3, 4);
    pairs.sort_by_key(|pair| pair.0);
    for running in settings() {
        let (input, lock) = (input.clone(), Arc::new(Mutex::new(())));
        let result = unless_it_hangs(move || {
            Trial::on([&input]).running(running).run(move |graph, [input], output| {
                let groups = graph.exchange([graph.source(input).key(whole_row)], by_number());
                let (reducing, mapping) = (Arc::clone(&lock), Arc::clone(&lock));
                let rows = groups.arrange().reduce(Dialect::TSV, move |group, out| {
                    let _held = reducing.lock().unwrap();
                    while let Some(record) = group.next_record()? {
                        out.line(record.value());
                    }
                    Ok(())
                });
                let rows = rows.flat_map(move |row, out| {
                    let _held = mapping.lock().unwrap();
                    out.row(row.cells())
                });
                rows.sink(output);
            })
        });
        let expected = text(pairs.iter().copied());
        assert_same(result.unwrap().parts[0].as_bytes(), expected.as_bytes(), "the output");
    }
}
