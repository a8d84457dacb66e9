//! Random lines, some of them damaged, against serde_json.

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

/// Each key as it may be spelled, and the kind of its values. The last has any kind.
const KEYS: [(&[&str], u8); 6] = [
    (&["n"], 0),
    (&["s", "\\u0073"], 1),
    (&["S"], 1),
    (&["a key that is longer than one comparison, 1"], 2),
    (&["a key that is longer than one comparison, 2"], 0),
    (&["é"], 9),
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn value(random: &mut Rng, kind: u8, depth: usize) -> String {
    let inner = |random: &mut Rng| {
        let kind = random.u8(..if depth < 3 { 5 } else { 3 });
        value(random, kind, depth + 1)
    };
    match kind {
        _ if random.u8(..10) == 0 => "null".into(),
        0 => [
            pick(random, &["", "-"]),
            pick(random, &["0", "7", "120", "1234567890123456", "12345678901234567890123"]),
            pick(random, &["", "", ".0", ".25", ".12345678901234567"]),
            pick(random, &["", "", "", "e2", "E-3"]),
        ]
        .concat(),
        1 => {
            let pieces = [
                "a",
                "0123456789abcde",
                " ",
                ",",
                "}",
                "é",
                "😀",
                "\\\"",
                "\\\\",
                "\\n",
                "\\u00e9",
                "\\ud83d\\ude00",
                "\\\\N",
            ];
            format!("\"{}\"", String::from_iter((0..random.u8(..4)).map(|_| pick(random, &pieces))))
        }
        2 => pick(random, &["true", "false"]).into(),
        3 => format!("[{}]", Vec::from_iter((0..random.u8(..3)).map(|_| inner(random))).join(", ")),
        4 => {
            let members = (0..random.u8(..3)).map(|key| format!("\"k{key}\":{}", inner(random)));
            format!("{{{}}}", Vec::from_iter(members).join(","))
        }
        _ => inner(random),
    }
}

/// A line, and the text of each key's value in it.
fn line(random: &mut Rng, disorder: u8) -> (String, Vec<Option<String>>) {
    let is_odd = |random: &mut Rng| random.u8(..) < disorder;
    let (mut members, mut values) = (Vec::new(), Vec::new());
    for (spellings, kind) in KEYS {
        let own = (!is_odd(random)).then(|| value(random, kind, 0));
        let spaces =
            [(); 3].map(|()| if is_odd(random) { pick(random, &[" ", "\t "]) } else { "" });
        let key = if is_odd(random) { pick(random, spellings) } else { spellings[0] };
        members.extend(
            own.iter().map(|own| format!("\"{key}\"{}:{}{own}{}", spaces[0], spaces[1], spaces[2])),
        );
        values.push(own.filter(|own| own != "null"));
    }
    if is_odd(random) {
        random.shuffle(&mut members);
    }
    (format!("{{{}}}", members.join(",")), values)
}

/// `line` with a byte dropped or added, or its end cut off, if that is no longer JSON.
fn damaged(random: &mut Rng, line: &str) -> Option<Vec<u8>> {
    let (mut bytes, at) = (line.as_bytes().to_vec(), random.usize(1..line.len()));
    match random.u8(..3) {
        0 => _ = bytes.remove(at),
        1 => bytes.insert(at, *random.choice(b"\"\\,:{}[]0.e-x\x01\xff").unwrap()),
        _ => bytes.truncate(at),
    }
    // Beside damage, serde_json refuses half of a surrogate pair and a number past a float's range.
    let error = serde_json::from_slice::<Value>(&bytes).err()?.to_string();
    (!error.contains("hex escape") && !error.contains("out of range")).then_some(bytes)
}

fn csv_cell(text: &str) -> String {
    let is_bare = !text.is_empty() && !text.contains([',', '"', '\n']);
    if is_bare { text.into() } else { format!("\"{}\"", text.replace('"', "\"\"")) }
}

#[test]
fn lines_read_as_serde_json_reads_them() {
    for seed in seeds(12) {
        let (random, scratch) = (&mut Rng::with_seed(seed), Scratch::new());
        let (disorder, end) = ([0, 10, 90][seed as usize % 3], pick(random, &["\n", "\r\n"]));
        let mut wanted = Vec::from_iter((0..KEYS.len()).filter(|_| random.bool()));
        wanted.extend([0, 1]);
        // The first rows give every column its type.
        let first = ["1", "\"a\"", "\"b\"", "true", "2", "[]"];
        let members =
            KEYS.iter().zip(first).map(|(key, value)| format!("\"{}\":{value}", key.0[0]));
        let first = (
            format!("{{{}}}", Vec::from_iter(members).join(",")),
            first.map(|own| Some(own.into())).into(),
        );
        let rows =
            Vec::from_iter([first].into_iter().chain((0..600).map(|_| line(random, disorder))));
        let (mut file, mut bad, mut expected) = (Vec::new(), Vec::new(), String::new());
        for (line, values) in rows {
            let model: Value = serde_json::from_str(&line).unwrap();
            let cell = |&column: &usize| match (&model[KEYS[column].0[0]], &values[column]) {
                (Value::String(text), _) if KEYS[column].1 == 1 => csv_cell(text),
                (_, raw) => raw.as_deref().map_or(String::new(), csv_cell),
            };
            expected += &(Vec::from_iter(wanted.iter().map(cell)).join(",") + "\n");
            file.extend([line.as_bytes(), end.as_bytes()].concat());
            if let Some(line) = damaged(random, &line).filter(|_| random.u8(..4) == 0) {
                file.extend([&line, end.as_bytes()].concat());
                bad.extend([&line[..], b"\n"].concat());
            }
        }
        scratch.write("a.jsonl", &file);
        let select = Vec::from_iter(wanted.iter().map(|column| (column + 1).to_string())).join(",");
        let flags =
            format!("--select {select} --output-format csv --bad-rows @bad -o @out --quiet");
        if seed % 2 == 0 {
            let budget = budgets(3)[random.usize(..5)];
            run_in_process(&scratch, &format!("cat @a.jsonl {flags}"), budget).unwrap();
        } else {
            let outcome =
                scratch.bykey(&format!("cat {}", flags.replace('@', ""))).stdin(file).run();
            assert!(outcome.status.success(), "seed {seed}: {outcome}");
        }
        assert_same(&scratch.read("bad"), &bad, &format!("seed {seed}"));
        let table = scratch.text("out");
        assert_same(
            table.split_once('\n').unwrap().1.as_bytes(),
            expected.as_bytes(),
            &format!("seed {seed}"),
        );
    }
}
