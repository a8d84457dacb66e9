//! Reading ahead in a stream of bytes.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex};

use crate::storage::ByteStream;

/// Lets `look` read from `reader`, which then gives the same bytes again.
pub(super) fn peek<T>(reader: &mut ByteStream, look: impl FnOnce(ByteStream) -> T) -> T {
    struct Recorder(Arc<Mutex<(ByteStream, Vec<u8>)>>);
    impl Read for Recorder {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let (reader, seen) = &mut *self.0.lock().unwrap();
            reader.read(out).inspect(|&read| seen.extend_from_slice(&out[..read]))
        }
    }
    /// Frees the bytes as soon as they have been read again.
    struct Replay(Cursor<Vec<u8>>);
    impl Read for Replay {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let read = self.0.read(out)?;
            if self.0.position() == self.0.get_ref().len() as u64 {
                self.0 = Cursor::default();
            }
            Ok(read)
        }
    }
    let shared =
        Arc::new(Mutex::new((std::mem::replace(reader, Box::new(io::empty())), Vec::new())));
    let outcome = look(Box::new(Recorder(Arc::clone(&shared))));
    let shared = Arc::into_inner(shared).expect("`look` does not keep its reader");
    let (rest, seen) = shared.into_inner().unwrap();
    *reader = Box::new(Replay(Cursor::new(seen)).chain(rest));
    outcome
}

/// Appends up to `count` bytes to `out`, fewer only at the end.
pub(super) fn append(reader: &mut dyn Read, count: usize, out: &mut Vec<u8>) -> io::Result<usize> {
    out.reserve_exact(count);
    reader.take(count as u64).read_to_end(out)
}
