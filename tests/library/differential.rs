//! bykey's arrangements under differential dataflow's own operators, against a plain model.

use std::collections::BTreeMap;

use bykey::differential_dataflow::trace::{Cursor, Navigable};
use bykey::key::Field;
use bykey::timely::dataflow::operators::Inspect;
use bykey::{
    Dialect, Exchange, Graph, Input, KeyLayout, Partition, Result, RowWriter, Running, Trial, trace,
};

use crate::support::{Scratch, assert_same, budgets, seeds};
use crate::{pairs, settings};

fn by_number() -> KeyLayout {
    KeyLayout::group_by([Field::NUM])
}

/// The second cell of each row, by the first.
fn exchange<'s>(graph: &Graph<'s>, input: &Input) -> Exchange<'s> {
    let keyed = graph.source(input).key(|row, out| out.emit(&[row.cell(0)?], row.cell(1)?.raw()));
    graph.exchange([keyed], by_number())
}

fn number(text: &[u8]) -> i64 {
    String::from_utf8_lossy(text).parse().unwrap()
}

fn triple(key: &[u8], left: i64, right: i64) -> Option<(i64, i64, i64)> {
    Some((by_number().int(key, 0).unwrap(), left, right))
}

fn write_triple(triple: &(i64, i64, i64), out: &mut RowWriter<'_>) -> Result<()> {
    out.write(triple)
}

/// The rows of `triples`, in the order of `rows_of_collection`.
fn sorted_text(triples: impl IntoIterator<Item = (i64, i64, i64)>) -> String {
    let mut lines = Vec::from_iter(triples.into_iter().map(|(a, b, c)| format!("{a}\t{b}\t{c}\n")));
    lines.sort();
    lines.concat()
}

fn model_join(left: &[(i64, i64)], right: &[(i64, i64)]) -> Vec<(i64, i64, i64)> {
    let matches = |&(key, a): &(i64, i64)| {
        right.iter().filter(move |other| other.0 == key).map(move |other| (key, a, other.1))
    };
    left.iter().flat_map(matches).collect()
}

fn sums(pairs: &[(i64, i64)]) -> Vec<(i64, i64)> {
    let mut sums = BTreeMap::new();
    pairs.iter().for_each(|&(key, value)| *sums.entry(key).or_default() += value);
    sums.into_iter().collect()
}

fn add_up(_key: &[u8], values: &[(&[u8], isize)], out: &mut Vec<(i64, isize)>) {
    assert!(values.is_sorted_by(|a, b| a.0 < b.0));
    out.push((values.iter().map(|&(value, count)| number(value) * count as i64).sum(), 1));
}

#[test]
fn join_core_matches_the_model_on_inputs_of_unlike_keys() {
    for (seed, running) in seeds(12).zip(settings().cycle()) {
        let limits = [[300, 300], [4000, 90], [90, 4000]][seed as usize % 3];
        let [(left, left_text), (right, right_text)] =
            [0, 1].map(|side| pairs(2 * seed + side, limits[side as usize]));
        let trial = Trial::on([&left_text, &right_text]).running(running);
        let result = trial.run(|graph, inputs, output| {
            let [left, right] = inputs.each_ref().map(|input| exchange(graph, input));
            let (left, right) = (left.into_differential(), right.arrange().into_differential());
            let joined = left.join_core(right, |key, a, b| triple(key, number(a), number(b)));
            graph.rows_of_collection(joined, output.dialect(), write_triple).sink(output);
        });
        let expected = sorted_text(model_join(&left, &right));
        assert_same(
            result.unwrap().parts[0].as_bytes(),
            expected.as_bytes(),
            &format!("seed {seed}"),
        );
    }
}

#[test]
fn reduce_join_core_and_a_reducer_read_one_arrangement() {
    for (running, limit) in settings().zip([5, 200].into_iter().cycle()) {
        let (pairs, input) = pairs(9, limit);
        let trial = Trial::on([&input]).parts(2).running(running);
        let result = trial.run(|graph, [input], output| {
            let arranged = exchange(graph, input).partition(Partition::Hash, output).arrange();
            let own = arranged.clone().reduce(Dialect::TSV, |group, out| {
                let (key, mut sum) = (by_number().int(group.key(), 0), 0);
                while let Some(record) = group.next_record()? {
                    sum += number(record.value());
                }
                out.write((key, sum))
            });
            let own =
                own.into_collection(|row| Ok((row.cell(0)?.parse()?, -1, row.cell(1)?.parse()?)));
            let values = arranged.into_differential();
            let sums = trace::reduce(values.clone(), add_up);
            let shares = values.join_core(sums, |key, value, &sum| triple(key, number(value), sum));
            graph
                .rows_of_collection(shares.concat(own), output.dialect(), write_triple)
                .sink(output);
        });
        let own = sums(&pairs).into_iter().map(|(key, sum)| (key, -1, sum));
        let expected = sorted_text(model_join(&pairs, &sums(&pairs)).into_iter().chain(own));
        assert_same(result.unwrap().parts.concat().as_bytes(), expected.as_bytes(), "the output");
    }
}

#[test]
fn text_keys_match_whether_or_not_their_groups_are_ordered() {
    let result =
        Trial::on(["a\t1\nb\t2\n", "b\t9\nb\t8\nc\t7\n"]).run(|graph, [left, right], output| {
            let layout = KeyLayout::group_by([Field::TEXT]);
            let left = graph.source(left).key(|row, out| out.emit(&[row.cell(0)?], b""));
            let right = graph
                .source(right)
                .key(|row, out| out.emit(&[row.cell(0)?, row.cell(1)?], row.bytes()));
            let left = graph.exchange([left], layout.clone()).into_differential();
            let right = graph.exchange([right], layout.order_by([Field::NUM])).into_differential();
            let joined = left.join_core(right, |_, _, line| Some(line.to_vec()));
            graph
                .rows_of_collection(joined, Dialect::TSV, |line, out| {
                    out.row(line.split(|&byte| byte == b'\t'))
                })
                .sink(output);
        });
    assert_eq!(result.unwrap().parts, ["b\t8\nb\t9\n"]);
}

#[test]
fn a_cursor_seeks_and_rewinds_in_memory_and_spilled() {
    let (pairs, input) = pairs(11, 150);
    let mut model = BTreeMap::<Vec<u8>, BTreeMap<Vec<u8>, isize>>::new();
    for (key, value) in pairs {
        let values = model.entry(key.to_string().into()).or_default();
        *values.entry(value.to_string().into()).or_default() += 1;
    }
    for (budget, spills) in [(budgets(1)[1], false), (budgets(1)[3], true)] {
        let (scratch, model) = (Scratch::new(), model.clone());
        let running = Running {
            budget: Some(budget),
            stats: Some(scratch.path("stats")),
            ..Running::default()
        };
        let result = Trial::on([&input]).running(running).run(move |graph, [input], _| {
            let keyed =
                graph.source(input).key(|row, out| out.emit(&[row.cell(0)?], row.cell(1)?.raw()));
            let arranged =
                graph.exchange([keyed], KeyLayout::group_by([Field::TEXT])).into_differential();
            let (model, batches) = (model.clone(), graph.counter("batches"));
            arranged.stream.inspect(move |span| {
                let Some(batch) = &span.inner else { return };
                let mut cursor = batch.cursor();
                for target in (0..160).map(|number| number.to_string().into_bytes()) {
                    cursor.rewind_keys(batch);
                    cursor.seek_key(batch, &target);
                    let expected = model.range(target.clone()..).next();
                    assert_eq!(cursor.get_key(batch), expected.map(|(key, _)| &key[..]));
                    cursor.seek_val(batch, b"4");
                    let mut found = None;
                    let value = cursor.get_val(batch).map(<[u8]>::to_vec);
                    cursor.map_times(batch, |_, count| found = value.as_ref().zip(Some(*count)));
                    let expected =
                        expected.and_then(|(_, values)| values.range(b"4".to_vec()..).next());
                    assert_eq!(found, expected.map(|(value, count)| (value, *count)));
                }
                batches.add(1);
            });
        });
        assert_eq!(result.unwrap().counters["batches"], 1);
        let stats: serde_json::Value = serde_json::from_str(&scratch.text("stats")).unwrap();
        assert_eq!(stats["workers"][0]["bytes_spilled"].as_u64().unwrap() > 0, spills, "{stats}");
    }
}
