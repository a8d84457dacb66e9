use std::os::unix::net::UnixStream;
use std::thread;

use super::*;

/// The controls of `count` processes, all in this one.
fn linked(count: usize) -> Vec<Arc<Control>> {
    let names: Vec<_> = (0..count).map(|index| format!("process {index}")).collect();
    let new =
        |index| Control::new(index, names.clone(), Duration::from_secs(30), &Abort::default());
    let controls: Vec<_> = (0..count).map(new).collect();
    for from in &controls {
        for to in from.others() {
            let (outgoing, incoming) = UnixStream::pair().unwrap();
            from.open_outgoing(to, Box::new(outgoing)).unwrap();
            controls[to].open_incoming(from.index, Box::new(incoming)).unwrap();
        }
    }
    controls
}

/// The error that a process gets while it waits for the others.
fn error_in(control: &Control) -> Error {
    assert!(matches!(control.all_gather(Vec::new()), Err(Error::Aborted)));
    control.abort.take().unwrap()
}

#[test]
fn every_round_gathers_every_value_in_order() {
    let value = |round: usize, process: usize| vec![process as u8; (round % 3) << 19];
    thread::scope(|scope| {
        for control in linked(3) {
            scope.spawn(move || {
                for round in 0..6 {
                    let all = control.all_gather(value(round, control.index)).unwrap();
                    assert!(all == [0, 1, 2].map(|process| value(round, process)));
                }
                assert!(control.leave().is_none());
            });
        }
    });
}

#[test]
fn an_error_keeps_its_kind_or_names_its_process_once() {
    let spread = |error| {
        let controls = linked(3);
        controls[1].abort.fail(error);
        error_in(&controls[0])
    };
    assert!(
        matches!(spread(Error::Usage("bad flag".into())), Error::Usage(text) if text == "bad flag")
    );
    assert!(matches!(spread(Error::OutputClosed), Error::OutputClosed));
    let named = spread(Error::input("a.tsv, line 7", "no key"));
    assert!(matches!(named, Error::Cluster(text) if text == "process 1: a.tsv, line 7: no key"));
}

#[test]
fn a_process_that_leaves_early_is_not_waited_for() {
    let controls = linked(2);
    controls[1].leave();
    assert_eq!(error_in(&controls[0]).to_string(), "process 1 left before the job was done");
}

#[test]
fn heartbeats_carry_progress() {
    let controls = linked(3);
    controls[1].share_progress(Box::new(|| [1, 2, 3, 4]));
    controls[2].share_progress(Box::new(|| [10, 20, 30, 40]));
    let arrived = (0..200).any(|_| {
        thread::sleep(HEARTBEAT / 5);
        controls[0].remote_progress() == [11, 22, 33, 44]
    });
    assert!(arrived);
}
