//! Bytes that are not the text that they are taken for.

use crate::support::Scratch;
use crate::{assert_prints, script, with};

#[test]
fn invalid_bytes_are_an_error_with_their_line() {
    let scratch = Scratch::new();
    for (encoding, lines) in [("gbk", 2), ("gbk", 50_000), ("utf-8", 50_000), ("shift_jis", 2)] {
        scratch.write("a", [&b"a\t1\n".repeat(lines)[..], b"b\x81\t2\n"].concat());
        script(&scratch, "gzip -kf a && bykey cat a -o a.rc && bykey cat a -o a.seq").ok();
        for name in ["a", "a.gz", "a.rc", "a.seq"] {
            let line = format!("sort {name} -k 1 --encoding {encoding}");
            scratch.bykey(&line).fails(1, &["--encoding", &format!(" {}:", lines + 1)]);
        }
    }
    scratch.write("surrogate", b"\xff\xfea\0\n\0\0\xd8b\0");
    scratch.bykey("sort surrogate").fails(1, &["line 2", "--encoding"]);
}

#[test]
fn containers_are_transcoded_too() {
    let scratch = Scratch::new();
    scratch.write("a", encoding_rs::GBK.encode("北亅\t1\n").0);
    for name in ["a.rc", "a.seq"] {
        assert_prints(
            &scratch,
            &[(
                &format!("cat a -o {name} && bykey cat {name} --serde text --encoding gbk"),
                "北亅\t1\n",
            )],
        );
        scratch.bykey(&format!("cat {name} --encoding utf-16")).fails(1, &["--encoding"]);
    }
}

#[test]
fn utf16_without_a_mark_needs_its_name() {
    let scratch = Scratch::new();
    for (name, order) in
        [("utf-16le", u16::to_le_bytes as fn(_) -> _), ("utf-16be", u16::to_be_bytes)]
    {
        for text in ["b\t1\n", "北京市海淀区\t中关村\n"] {
            scratch.write("a", text.encode_utf16().flat_map(order).collect::<Vec<_>>());
            scratch.bykey("sort a").fails(1, &[&format!("--encoding {name}")]);
            assert_prints(&scratch, &[(&format!("sort a --encoding {name}"), text)]);
        }
    }
}

#[test]
fn compressed_bytes_are_never_rows() {
    let scratch = with(&[("a.csv", "k\nb\na\n"), ("unpacked.gz", "b\na\n")]);
    for extension in ["gz", "zst", "bz2", "xz", "lz4"] {
        let name = format!("a.csv.{extension}");
        script(&scratch, &format!("bykey cat a.csv -o {name} && gzip < {name} > {name}.gz")).ok();
        assert_prints(&scratch, &[(&format!("sort {name}.gz -k 1 --header"), "k\na\nb\n")]);
        let mut damaged = scratch.read(&name);
        damaged[0] ^= 1;
        scratch.write(&name, &damaged);
        scratch.bykey(&format!("cat {name}")).fails(1, &[&name]);
    }
    script(&scratch, "cat a.csv.gz | bykey cat").fails(1, &["gzip"]);
    script(&scratch, "gzip < a.csv | gzip | gzip | bykey cat").fails(1, &["three times"]);
    scratch.write("a.lzma", b"\x5d\0\0\x80\0\xff\xff\xff\xff\xff\xff\xff\xff\0\x30\x82");
    script(&scratch, "bykey cat --format csv < a.lzma").fails(1, &["xz -d"]);
    script(&scratch, "tar -cf a.tar a.csv && bykey cat a.tar").fails(1, &["tar -xf"]);
    assert_prints(&scratch, &[("sort unpacked.gz", "a\nb\n")]);
}
