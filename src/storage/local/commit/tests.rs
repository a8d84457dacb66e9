use std::fs;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn parts(dir: &Path, count: usize, overwrite: bool) -> Target {
    Target::Parts { dir: dir.into(), count: Some(count), extension: String::new(), overwrite }
}

fn partitioned(dir: &Path, overwrite: bool) -> Target {
    Target::Parts { dir: dir.into(), count: None, extension: String::new(), overwrite }
}

/// A committer of `.gz` parts that replace those in `dir`, and wait `inside` it or beside it.
fn stage(dir: &Path, count: Option<usize>, inside: bool) -> LocalCommitter {
    let staged = StagedParts::create_in(dir.into(), count, ".gz", true, inside).unwrap();
    let target = Target::Parts { dir: dir.into(), count, extension: ".gz".into(), overwrite: true };
    LocalCommitter::new(target, Pending::Parts(staged, Claim::new(dir.into(), "out").unwrap()))
}

fn fill_partition(committer: &LocalCommitter, partition: &str, part: usize, text: &str) {
    let mut part = committer.open_in(partition.as_ref(), part).unwrap();
    part.write_all(text.as_bytes()).unwrap();
    part.finish().unwrap();
}

fn fill(committer: &LocalCommitter, texts: &[&str]) {
    for (index, text) in texts.iter().enumerate() {
        let mut part = committer.open(index).unwrap();
        part.write_all(text.as_bytes()).unwrap();
        part.finish().unwrap();
    }
}

fn write(target: &Target, texts: &[&str]) {
    let committer = LocalCommitter::prepare(target).unwrap();
    fill(&committer, texts);
    committer.commit().unwrap();
}

/// Everything under `dir`, as `path/` or `path=text`.
fn tree(dir: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(dir).min_depth(1).sort_by_file_name().into_iter();
    entries
        .map(|entry| {
            let path = entry.unwrap().into_path();
            let name = path.strip_prefix(dir).unwrap().display();
            fs::read_to_string(&path).map_or(format!("{name}/"), |text| format!("{name}={text}"))
        })
        .collect()
}

fn plant(dir: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), text).unwrap();
    }
}

fn refusal(target: &Target) -> String {
    LocalCommitter::prepare(target).unwrap_err().to_string()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

#[test]
fn a_file_is_replaced_only_by_a_commit_and_keeps_its_mode() {
    for unnamed in [true, false] {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("out");
        let prepare = || match unnamed {
            true => LocalCommitter::prepare(&Target::File(path.clone())).unwrap(),
            false => {
                let staged = StagedFile::create_from(path.clone(), None).unwrap();
                LocalCommitter::new(
                    Target::File(path.clone()),
                    Pending::File(staged, Claim::new(path.clone(), "out").unwrap()),
                )
            }
        };
        let first = prepare();
        fill(&first, &["old"]);
        assert!(!path.exists());
        first.commit().unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();

        let discarded = prepare();
        fill(&discarded, &["lost"]);
        discarded.discard();
        assert!(discarded.commit().is_err());
        assert_eq!(tree(dir.path()), ["out=old"]);

        let second = prepare();
        fill(&second, &["new"]);
        second.commit().unwrap();
        assert_eq!(tree(dir.path()), ["out=new"]);
        assert_eq!(mode(&path), 0o640);
    }
}

#[test]
fn an_unfinished_result_is_never_published() {
    let dir = tempfile::tempdir().unwrap();
    let out = dir.path().join("a/b/out");
    for target in [Target::File(dir.path().join("file")), parts(&out, 1, false)] {
        for open in [true, false] {
            let committer = LocalCommitter::prepare(&target).unwrap();
            let _part = open.then(|| committer.open(0).unwrap());
            assert!(committer.commit().unwrap_err().to_string().contains("finished"));
            assert_eq!(tree(dir.path()), [""; 0]);
        }
    }
}

#[test]
fn links_stay_and_their_targets_are_written() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name| dir.path().join(name);
    symlink("real", at("link")).unwrap();
    symlink("real_dir", at("dir_link")).unwrap();
    for text in ["made", "replaced"] {
        write(&Target::File(at("link")), &[text]);
        write(&parts(&at("dir_link/"), 1, true), &[text]);
        assert!(at("link").is_symlink() && at("dir_link").is_symlink());
        assert_eq!(fs::read_to_string(at("real")).unwrap(), text);
        assert_eq!(fs::read_to_string(at("real_dir/part-r-00000")).unwrap(), text);
    }
}

#[test]
fn a_descriptor_is_written_through() {
    let dir = tempfile::tempdir().unwrap();
    plant(dir.path(), &[("log", "before,")]);
    let log = File::options().append(true).open(dir.path().join("log")).unwrap();
    write(&Target::File(format!("/dev/fd/{}", log.as_raw_fd()).into()), &["after"]);
    assert_eq!(tree(dir.path()), ["log=before,after"]);
}

#[test]
fn a_full_pipe_is_waited_for_and_a_closed_one_ends_the_job() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let writer = File::from(std::os::fd::OwnedFd::from(writer));
    let committer = LocalCommitter::new(Target::Stdout, Pending::Stream(writer));
    let mut part = committer.open(0).unwrap();
    let sent: Vec<u8> = (0..1 << 20).map(|index| (index % 251) as u8).collect();
    let receiver = std::thread::spawn(move || {
        let mut received = vec![0; 1 << 20];
        reader.read_exact(&mut received).map(|()| received)
    });
    part.write_all(&sent).unwrap();
    assert!(receiver.join().unwrap().unwrap() == sent);
    assert!(matches!(part.write_all(&sent), Err(Error::OutputClosed)));
}

#[test]
fn bad_targets_are_found_before_any_work() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name| dir.path().join(name);
    plant(dir.path(), &[("file", "x")]);
    assert!(refusal(&Target::File(at("absent/out"))).contains("absent/out: No such file"));
    assert!(refusal(&Target::File(at(""))).contains("--parts"));
    assert!(refusal(&Target::File(at("new/"))).contains("--parts"));
    assert!(refusal(&parts(&at("file"), 1, true)).contains("it is a file"));
    assert!(refusal(&parts(&at("file/out"), 1, true)).contains("Not a directory"));
    assert_eq!(tree(dir.path()), ["file=x"]);
}

#[test]
fn parts_appear_whole_and_overwrite_replaces_them() {
    for inside in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let out = dir.path().join("out");
        fs::create_dir(&out).unwrap();
        fs::set_permissions(&out, fs::Permissions::from_mode(0o750)).unwrap();
        for texts in [&["a", "b"][..], &["c"]] {
            let committer = stage(&out, Some(texts.len()), inside);
            fill(&committer, texts);
            assert_ne!(fs::read(out.join("part-r-00000.gz")).ok(), Some(texts[0].into()));
            committer.commit().unwrap();
        }
        assert_eq!(tree(dir.path()), ["out/", "out/_SUCCESS=", "out/part-r-00000.gz=c"]);
        assert_eq!(mode(&out), 0o750);
        assert!(refusal(&parts(&out, 1, false)).contains("pass --overwrite"));
    }
}

#[test]
fn overwrite_replaces_parts_of_any_codec() {
    let dir = tempfile::tempdir().unwrap();
    for extension in [".gz", ".zst", ".bz2", ".xz", ".lz4", ".snappy", ".deflate"] {
        let old = format!("out/part-r-00001{extension}");
        plant(dir.path(), &[("out/_SUCCESS", ""), (&old, "old")]);
        write(&parts(&dir.path().join("out"), 1, true), &["new"]);
        assert_eq!(tree(dir.path()), ["out/", "out/_SUCCESS=", "out/part-r-00000=new"]);
    }
}

#[test]
fn overwrite_leaves_what_is_not_a_result() {
    for stranger in
        ["notes", "part-r-00000.bak", "part-r-1", "part-r-00001/x", ".hidden", ".bykey/x"]
    {
        let dir = tempfile::tempdir().unwrap();
        let target = parts(&dir.path().join("out"), 1, true);
        write(&target, &["old"]);
        let late = LocalCommitter::prepare(&target).unwrap();
        fill(&late, &["new"]);
        plant(&dir.path().join("out"), &[(stranger, "mine")]);
        let before = tree(&dir.path().join("out"));
        assert!(late.commit().is_err(), "{stranger}");
        assert!(refusal(&target).contains("not part of a result"), "{stranger}");
        assert_eq!(tree(&dir.path().join("out")), before);
    }
}

#[test]
fn attached_writers_add_parts_and_never_publish() {
    let dir = tempfile::tempdir().unwrap();
    let out = dir.path().join("out");
    let target = parts(&out, 2, false);
    let first = LocalCommitter::prepare(&target).unwrap();
    let second = LocalCommitter::attach(&target, first.staging().unwrap()).unwrap();
    fill(&second, &["theirs"]);
    second.commit().unwrap();
    drop(second);
    assert!(!out.exists());
    first.open(1).unwrap().finish().unwrap();
    first.commit().unwrap();
    assert_eq!(tree(&out), ["_SUCCESS=", "part-r-00000=theirs", "part-r-00001="]);
    assert!(LocalCommitter::attach(&target, first.staging().unwrap()).is_err());
}

#[test]
fn many_parts_can_be_open_at_once() {
    let dir = tempfile::tempdir().unwrap();
    let out = dir.path().join("out");
    let committer = LocalCommitter::prepare(&parts(&out, 50, false)).unwrap();
    let mut open: Vec<_> = (0..50).map(|part| committer.open(part).unwrap()).collect();
    for text in ["a", "b"] {
        open.iter_mut().for_each(|part| part.write_all(text.as_bytes()).unwrap());
    }
    open.into_iter().for_each(|part| part.finish().unwrap());
    committer.commit().unwrap();
    assert_eq!(tree(&out).iter().filter(|entry| entry.ends_with("=ab")).count(), 50);
}

#[test]
fn a_live_run_keeps_its_staging() {
    let dir = tempfile::tempdir().unwrap();
    let target = parts(&dir.path().join("out"), 1, false);
    let live = LocalCommitter::prepare(&target).unwrap();
    fill(&live, &["live"]);
    assert!(refusal(&target).contains("another output"));
    let second = staging::Staging::claim(&staging::beside(&dir.path().join("out")));
    assert!(second.unwrap_err().to_string().contains("another run"));
    live.commit().unwrap();
    assert_eq!(tree(dir.path()), ["out/", "out/_SUCCESS=", "out/part-r-00000=live"]);
}

#[test]
fn the_next_run_undoes_a_killed_one() {
    let (success, old) = (("out/_SUCCESS", ""), ("out/part-r-00000", "kept"));
    let killed: [&[(&str, &str)]; 7] = [
        &[
            ("out/k=1/part-r-00000", "half"),
            ("out/.bykey/old/emptied", ""),
            ("out/.bykey/old/_SUCCESS", ""),
            ("out/.bykey/old/part-r-00000", "kept"),
        ],
        &[
            success,
            old,
            (".out.bykey/new-0123456789abcdef/part-r-00000", "x"),
            (".out.bykey/lock", ""),
        ],
        &[(".out.bykey/old/_SUCCESS", ""), (".out.bykey/old/part-r-00000", "kept")],
        &[success, old, (".out.bykey/old/part-r-00000", "replaced")],
        &[old, ("out/.bykey/old/_SUCCESS", "")],
        &[
            ("out/part-r-00001", "half"),
            ("out/.bykey/old/emptied", ""),
            ("out/.bykey/old/_SUCCESS", ""),
            ("out/.bykey/old/part-r-00000", "kept"),
        ],
        &[
            success,
            old,
            ("out/.bykey/old/emptied", ""),
            ("out/.bykey/old/part-r-00000", "replaced"),
        ],
    ];
    for files in killed {
        let dir = tempfile::tempdir().unwrap();
        plant(dir.path(), files);
        drop(LocalCommitter::prepare(&parts(&dir.path().join("out"), 1, true)).unwrap());
        assert_eq!(
            tree(dir.path()),
            ["out/", "out/_SUCCESS=", "out/part-r-00000=kept"],
            "{files:?}"
        );
    }
}

#[test]
fn any_process_adds_partitions_and_overwrite_replaces_them() {
    for inside in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let out = dir.path().join("out");
        write(&parts(&out, 1, false), &["flat"]);
        for last in ["A=old/b=1", "A=new/b="] {
            let (first, before) = (stage(&out, None, inside), tree(&out).len());
            let second = LocalCommitter::attach(&first.target, first.staging().unwrap()).unwrap();
            fill_partition(&first, "A=1/b=2", 0, "ours");
            fill_partition(&second, "A=1/b=2", 1, "theirs");
            fill_partition(&second, last, 1, "last");
            assert!(inside || tree(&out).len() == before);
            first.commit().unwrap();
        }
        let files: Vec<_> = tree(dir.path()).into_iter().filter(|at| !at.ends_with('/')).collect();
        assert_eq!(
            files,
            [
                "out/A=1/b=2/part-r-00000.gz=ours",
                "out/A=1/b=2/part-r-00001.gz=theirs",
                "out/A=new/b=/part-r-00001.gz=last",
                "out/_SUCCESS="
            ]
        );
        assert!(refusal(&partitioned(&out, false)).contains("pass --overwrite"));
        write(&partitioned(&out, true), &[]);
        assert_eq!(tree(dir.path()), ["out/", "out/_SUCCESS="]);
    }
}

#[test]
fn a_partition_stays_within_its_directory() {
    let dir = tempfile::tempdir().unwrap();
    let committer = LocalCommitter::prepare(&partitioned(&dir.path().join("out"), false)).unwrap();
    let rooted = format!("{}/k=1", dir.path().display());
    for partition in ["", "..", "../k=1", "k=1/../j=2", "k=1//j=2", "k=1/", "./k=1", "=1", &rooted]
    {
        let refusal = committer.open_in(partition.as_ref(), 0).err().expect(partition);
        assert!(refusal.to_string().contains("NAME=VALUE"), "{refusal}");
    }
    committer.commit().unwrap();
    assert_eq!(tree(dir.path()), ["out/", "out/_SUCCESS="]);
    let counted = LocalCommitter::prepare(&parts(&dir.path().join("out"), 1, true)).unwrap();
    assert!(counted.open_in("k=1".as_ref(), 0).is_err());
}

#[test]
fn overwrite_leaves_partitions_that_hold_anything_else() {
    for stranger in
        ["k=1/notes", "k=1/_SUCCESS", "k=1/copy/part-r-00000", "copy/part-r-00000", "k=2"]
    {
        let dir = tempfile::tempdir().unwrap();
        plant(dir.path(), &[("_SUCCESS", ""), ("k=1/part-r-00000", "old"), (stranger, "mine")]);
        let before = tree(dir.path());
        assert!(refusal(&partitioned(dir.path(), true)).contains("not part of a result"));
        assert_eq!(tree(dir.path()), before);
    }
}

#[test]
fn a_writer_that_was_given_up_cannot_bring_its_staging_back() {
    let dir = tempfile::tempdir().unwrap();
    let target = partitioned(&dir.path().join("out"), false);
    let first = LocalCommitter::prepare(&target).unwrap();
    let late = LocalCommitter::attach(&target, first.staging().unwrap()).unwrap();
    first.discard();
    assert!(late.open_in("k=1".as_ref(), 1).is_err());
    assert_eq!(tree(dir.path()), [""; 0]);
}

#[test]
fn open_partitions_share_a_few_descriptors() {
    let dir = tempfile::tempdir().unwrap();
    let out = dir.path().canonicalize().unwrap().join("out");
    let committer = LocalCommitter::prepare(&partitioned(&out, false)).unwrap();
    let open = |value| committer.open_in(format!("k={value}").as_ref(), 0).unwrap();
    let mut open: Vec<_> = (0..200).map(open).collect();
    for text in ["a", "b"] {
        open.iter_mut().for_each(|part| part.write_all(text.as_bytes()).unwrap());
    }
    let descriptors = fs::read_dir("/dev/fd").unwrap().flatten();
    let files = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
    assert!(files.filter(|file| file.starts_with(out.parent().unwrap())).count() < 20);
    open.into_iter().for_each(|part| part.finish().unwrap());
    committer.commit().unwrap();
    assert_eq!(tree(&out).iter().filter(|entry| entry.ends_with("=ab")).count(), 200);
}

#[test]
fn a_receipt_tells_whether_its_commit_happened() {
    let dir = tempfile::tempdir().unwrap();
    for target in [Target::File(dir.path().join("file")), parts(&dir.path().join("out"), 1, true)] {
        for commits in [false, true, false, true] {
            let committer = LocalCommitter::prepare(&target).unwrap();
            fill(&committer, &["same"]);
            let receipt = committer.receipt().unwrap();
            if commits {
                committer.commit().unwrap()
            } else {
                committer.discard()
            }
            assert_eq!(recover(&target, Some(&receipt)).unwrap(), commits);
            assert!(!recover(&target, None).unwrap());
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn partitions_that_another_user_wrote_get_this_users_directories() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("SKIPPED: only root can act as another user");
    }
    let dir = tempfile::tempdir().unwrap();
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
    let (out, target) = (dir.path().join("out"), partitioned(&dir.path().join("out"), false));
    let first = LocalCommitter::prepare(&target).unwrap();
    first.admit_other_users().unwrap();
    fill_partition(&first, "k=1", 0, "ours");
    let as_another_user = || {
        // SAFETY: the call takes integers only. Unlike the C library's, it changes this thread alone.
        assert_eq!(unsafe { libc::syscall(libc::SYS_setresuid, 23456, 23456, 23456) }, 0);
        let second = LocalCommitter::attach(&target, first.staging().unwrap()).unwrap();
        ["k=1", "k=2"].iter().for_each(|partition| fill_partition(&second, partition, 1, "theirs"));
    };
    std::thread::scope(|scope| scope.spawn(as_another_user).join().unwrap());
    first.commit().unwrap();
    let parts = ["k=1/part-r-00000=ours", "k=1/part-r-00001=theirs"];
    assert_eq!(
        tree(&out),
        ["_SUCCESS=", "k=1/", parts[0], parts[1], "k=2/", "k=2/part-r-00001=theirs"]
    );
    assert_eq!(mode(&out.join("k=2")), mode(&out.join("k=1")));
    assert_eq!(fs::metadata(out.join("k=2")).unwrap().uid(), 0);
}
