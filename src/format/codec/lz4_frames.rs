//! The LZ4 frame format. The library stops at each frame's end; this reads on.

use std::io::{self, BufRead, Read};

use lz4_flex::frame::{Error, FrameDecoder};

use crate::format::counted::Counted;
use crate::format::fault::Fault;

pub(super) struct Lz4Frames<R: BufRead>(FrameDecoder<Counted<R>>);

impl<R: BufRead> Lz4Frames<R> {
    pub(super) fn new(input: Counted<R>) -> Self {
        Self(FrameDecoder::new(input))
    }

    fn read_on(&mut self, out: &mut [u8]) -> Result<usize, Fault> {
        loop {
            // Asked with no input left, the library gives 0 between frames and fails inside one.
            let exhausted = self.0.get_mut().at_end()?;
            match self.0.read(out).map_err(io::Error::downcast::<Error>) {
                Ok(0) if !exhausted => {}
                Ok(count) => return Ok(count),
                Err(Ok(Error::SkippableFrame(size))) => {
                    let mut skipped = self.0.get_mut().take(size.into());
                    if io::copy(&mut skipped, &mut io::sink())? < size.into() {
                        return Err(Fault::Cut);
                    }
                }
                Err(Ok(error)) => return Err(Fault::corrupt(error)),
                Err(Err(error)) => return Err(error.into()),
            }
        }
    }
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if out.is_empty() {
            return Ok(0);
        }
        self.read_on(out).map_err(|fault| fault.at("lz4 stream", self.0.get_ref().offset()))
    }
}
