use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::ptr::null_mut;

/// A new terminal: the side that shows what is written, and the side for a program.
fn terminal() -> (File, OwnedFd) {
    let (mut screen, mut device) = (0, 0);
    // SAFETY: the first two pointers are to integers, and the others may be null.
    let status =
        unsafe { libc::openpty(&mut screen, &mut device, null_mut(), null_mut(), null_mut()) };
    assert_eq!(status, 0, "{}", std::io::Error::last_os_error());
    // SAFETY: both descriptors were just opened, and nothing else owns them.
    unsafe { (File::from_raw_fd(screen), OwnedFd::from_raw_fd(device)) }
}

fn read_until(screen: &mut File, words: &[&str]) {
    let (mut shown, mut bytes) = (String::new(), [0; 4096]);
    while !words.iter().all(|word| shown.contains(word)) {
        assert!(shown.len() < 20_000, "{words:?} are not in {shown}");
        let len = screen.read(&mut bytes).expect(&shown);
        assert_ne!(len, 0, "{shown}");
        shown += &String::from_utf8_lossy(&bytes[..len]);
    }
}

/// The job waits in each stage for as long as the test holds back its input or its output.
#[test]
fn the_bar_shows_each_stage_of_a_sort() {
    let (mut screen, device) = terminal();
    let mut command = Command::new(env!("CARGO_BIN_EXE_bykey"));
    command.args(["sort", "-w", "1", "--no-header", "--format", "tsv"]).env("TERM", "xterm");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(device);
    let mut job = command.spawn().unwrap();
    drop(command);

    let rows: String = (0..100_000).map(|row| format!("{:080}\n", row * 7 % 100_000)).collect();
    let mut input = job.stdin.take().unwrap();
    input.write_all(rows.as_bytes()).unwrap();
    read_until(&mut screen, &["stage 1 of 2: reading", "B/s", "so far"]);
    drop(input);
    read_until(&mut screen, &["stage 2 of 2: sorting", "%"]);

    let output = job.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(output.stdout.len(), rows.len());
}
