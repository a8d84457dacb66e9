//! An Arrow stream, whose messages are read in order.
//!
//! A writer that can hear from its reader, as the Python module can, may offer to leave out columns. It puts
//! [`OFFER`] in its schema's metadata. The reader answers once, with a byte for each column that is 1 if the
//! column is needed. At any later point, the writer may send the schema of those columns, and go on with them.

use std::io::{self, BufRead, Read};

use arrow_ipc::MessageHeader;

use super::CONTINUATION;
use super::batch::{BatchDecoder, parse, record_batch};
use crate::format::columnar::errors::require;
use crate::format::columnar::source::allow;
use crate::format::columnar::{ColumnInfo, ColumnReader, Fault, Result};

const OFFER: &str = "bykey:takes_column_request";

pub(crate) struct IpcStream {
    bytes: Box<dyn BufRead + Send>,
    /// Those of the first schema.
    columns: Vec<ColumnInfo>,
    decoder: BatchDecoder,
    projection: Projection,
    limit: usize,
    has_ended: bool,
}

/// How far the writer is with leaving out columns.
#[derive(PartialEq)]
enum Projection {
    None,
    Offered,
    Requested,
    /// Its batches have only the columns that were requested.
    Applied,
}

/// The rows of a record batch, and a reader for each column that was asked for.
type Batch = (u64, Vec<Box<dyn ColumnReader>>);

impl IpcStream {
    /// Reads the schema. No message may take more than `limit` bytes of memory.
    pub fn open(mut bytes: Box<dyn BufRead + Send>, limit: usize) -> Result<Self> {
        let header = next_header(&mut bytes, limit)?.ok_or(Fault::Cut)?;
        let decoder = BatchDecoder::new(parse(&header)?.header_as_schema())?;
        let is_offered = decoder.has_metadata(OFFER);
        let projection = if is_offered { Projection::Offered } else { Projection::None };
        let columns = decoder.columns.clone();
        Ok(Self { columns, decoder, projection, bytes, limit, has_ended: false })
    }

    pub fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    /// What to send to a writer that has offered to leave out all but `columns`. It is given once, and
    /// [`next_batch`](Self::next_batch) must be asked for the same columns from then on.
    pub fn request_columns(&mut self, columns: &[usize]) -> Option<Vec<u8>> {
        if self.projection != Projection::Offered || columns.len() == self.columns.len() {
            return None;
        }
        self.projection = Projection::Requested;
        let mut request = vec![0; self.columns.len()];
        columns.iter().for_each(|&column| request[column] = 1);
        Some(request)
    }

    /// The next record batch, with readers of `columns`, which are in order and distinct.
    pub fn next_batch(&mut self, columns: &[usize]) -> Result<Option<Batch>> {
        let Self { bytes, columns: all, decoder, projection, limit, has_ended } = self;
        while !*has_ended && let Some(header) = next_header(bytes, *limit)? {
            let message = parse(&header)?;
            let len = u64::try_from(message.bodyLength()).map_err(Fault::corrupt)?;
            let mut body = bytes.take(len);
            let read = &mut |offset: u64, out: &mut [u8]| {
                skip_to(&mut body, len - offset)?;
                Ok(body.read_exact(out)?)
            };
            let mut batch = None;
            match message.header_type() {
                MessageHeader::DictionaryBatch => decoder.add_dictionary(message, read, *limit)?,
                // Streams may have been joined end to end, as `cat` does.
                MessageHeader::Schema => {
                    let next = BatchDecoder::new(message.header_as_schema())?;
                    if *projection == Projection::Requested
                        && are_same(&next.columns, columns.iter().map(|&column| &all[column]))
                    {
                        *projection = Projection::Applied;
                    } else if !are_same(&next.columns, decoder.columns.iter()) {
                        let why = "it is followed by a second Arrow stream with other columns; write \
                             each stream to a file of its own";
                        return Err(Fault::Refused(why.into()));
                    }
                    *decoder = next;
                }
                _ => {
                    let rows = record_batch(&message)?.length() as u64;
                    let places = match projection {
                        Projection::Applied => &Vec::from_iter(0..columns.len()),
                        _ => columns,
                    };
                    batch = Some((rows, decoder.readers(message, places, read, *limit)?));
                }
            }
            skip_to(&mut body, 0)?;
            if batch.is_some() {
                return Ok(batch);
            }
        }
        *has_ended = true;
        Ok(None)
    }
}

fn are_same<'a>(columns: &[ColumnInfo], others: impl Iterator<Item = &'a ColumnInfo>) -> bool {
    let others = others.map(|own| (&own.name, &own.stored));
    columns.iter().map(|own| (&own.name, &own.stored)).eq(others)
}

/// Reads on until `left` bytes of `body` are left.
fn skip_to(body: &mut io::Take<impl Read>, left: u64) -> Result<()> {
    let gap = body.limit() - left;
    if gap > 0 && io::copy(&mut body.take(gap), &mut io::sink())? < gap {
        return Err(Fault::Cut);
    }
    Ok(())
}

/// The next message without its body. An empty one ends a stream.
///
/// The format lets a writer leave that out, but only it tells a whole stream from one whose writer has died.
fn next_header(bytes: &mut impl BufRead, limit: usize) -> Result<Option<Vec<u8>>> {
    loop {
        let mut prefix = [[0; 4]; 2];
        bytes.read_exact(prefix.as_flattened_mut())?;
        require(prefix[0] == CONTINUATION, "a message does not start as it should")?;
        let mut header = vec![0; allow(u32::from_le_bytes(prefix[1]).into(), limit)?];
        bytes.read_exact(&mut header)?;
        if !header.is_empty() {
            return Ok(Some(header));
        }
        if bytes.fill_buf()?.is_empty() {
            return Ok(None);
        }
    }
}
