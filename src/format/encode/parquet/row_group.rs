//! Decides which blocks make a row group, and which of their pages use its dictionaries.
//!
//! Both depend on the rows alone, so a file is the same with any workers and memory.

use super::dictionary::GroupDictionary;
use super::hybrid::bit_width;
use super::leaf::{LeafValues, PlainValues};
use super::schema::Leaf;
use super::statistics::Statistics;
use super::{Block, ParquetWriter};

/// A row group ends with the block that brings it to this many rows, or its pages to this many bytes before
/// they are compressed. With many columns it takes more bytes, so that the footer stays a small share.
const ROWS: u64 = 1 << 18;
const BYTES: (usize, usize) = (16 << 20, 128 << 20);
const BYTES_FOR_LEAF: usize = 64 << 10;

/// The memory of all dictionaries of a row group, likewise.
const DICTIONARY_BYTES: usize = 3 << 19;
const DICTIONARY_BYTES_FOR_LEAF: usize = 2 << 10;

/// Roughly the bytes of a page's header.
const PAGE_HEADER: usize = 32;

/// What is known of a row group once it has all its blocks.
pub(crate) struct RowGroup {
    pub(super) rows: u64,
    pub(super) chunks: Vec<Chunk>,
}

/// What a row group has of one leaf column.
#[derive(Default)]
pub(super) struct Chunk {
    pub count: u64,
    pub statistics: Statistics,
    pub dictionary: Option<PlainValues>,
    /// How many data pages refer to the dictionary, and how many follow that do not.
    pub indexed_pages: i32,
    pub plain_pages: i32,
}

/// The row group that a file's next block goes to.
#[derive(Default)]
pub(crate) struct RowGroupBuilder {
    rows: u64,
    bytes: usize,
    dictionary_bytes: usize,
    chunks: Vec<(Chunk, Option<GroupDictionary>)>,
}

impl ParquetWriter {
    /// The most bytes of a row group's pages, but for those of its last block.
    pub fn row_group_bytes(&self) -> usize {
        (self.leaves() * BYTES_FOR_LEAF).clamp(BYTES.0, BYTES.1)
    }

    /// The most memory that a row group's dictionaries take.
    pub fn dictionary_bytes(&self) -> usize {
        DICTIONARY_BYTES + self.leaves() * DICTIONARY_BYTES_FOR_LEAF
    }
}

impl RowGroupBuilder {
    /// Takes a file's next `block`. Returns the row group if that ends with it, which it does at the last.
    pub fn place(
        &mut self,
        writer: &ParquetWriter,
        block: &mut Block,
        is_last: bool,
    ) -> Option<RowGroup> {
        self.chunks.resize_with(writer.leaves(), Default::default);
        self.rows += block.rows as u64;
        if block.rows > 0 {
            for (at, (values, leaf)) in
                block.leaves.iter_mut().zip(&writer.layout.leaves).enumerate()
            {
                self.add_page(at, values, leaf, writer.dictionary_bytes());
            }
        }
        let is_full = self.rows >= ROWS || self.bytes >= writer.row_group_bytes();
        if self.rows == 0 || !(is_last || is_full) {
            return None;
        }
        let Self { rows, chunks, .. } = std::mem::take(self);
        let close = |(chunk, dictionary): (Chunk, Option<GroupDictionary>)| Chunk {
            dictionary: dictionary.filter(|_| chunk.indexed_pages > 0).map(|own| own.values),
            ..chunk
        };
        Some(RowGroup { rows, chunks: chunks.into_iter().map(close).collect() })
    }

    fn add_page(&mut self, at: usize, page: &mut LeafValues, leaf: &Leaf, most_bytes: usize) {
        let (chunk, dictionary) = &mut self.chunks[at];
        // Some readers expect that no page uses the dictionary after one that does not.
        let mut own = page.dictionary.take().filter(|_| chunk.plain_pages == 0);
        own.take_if(|own| chunk.indexed_pages == 0 && !own.pays());
        own.take_if(|own| {
            let dictionary = dictionary.get_or_insert_with(|| GroupDictionary::new(&own.values));
            let others = self.dictionary_bytes - dictionary.memory();
            // Half of the room stays for the other columns.
            let fits = dictionary.merge(own, most_bytes.saturating_sub(self.dictionary_bytes) / 2);
            self.dictionary_bytes = others + dictionary.memory();
            !fits
        });
        self.bytes += PAGE_HEADER + page.levels.len();
        match (&own, &dictionary) {
            (Some(_), Some(dictionary)) => {
                self.bytes += page.values.len() * bit_width(dictionary.values.len()) as usize / 8;
                chunk.indexed_pages += 1;
            }
            _ => {
                self.bytes += page.values.size(leaf.physical);
                chunk.plain_pages += 1;
            }
        }
        chunk.count += page.count as u64;
        chunk.statistics.merge(std::mem::take(&mut page.statistics));
        page.dictionary = own;
    }
}
