//! Encodes and compresses pages.

use std::io;
use std::ops::Range;

use super::hybrid::{self, bit_width};
use super::leaf::{LeafValues, PlainValues};
use super::schema::Leaf;
use super::snappy;
use super::thrift::{Fields, push_struct};
use crate::format::codec::Codec;
use crate::{Error, Result};

/// `Encoding`.
pub(super) const PLAIN: i32 = 0;
pub(super) const RLE: i32 = 3;
pub(super) const RLE_DICTIONARY: i32 = 8;

/// `PageType`.
pub(super) const DATA_PAGE: i32 = 0;
pub(super) const DICTIONARY_PAGE: i32 = 2;

const ZSTD_LEVEL: i32 = 1;

/// `CompressionCodec`.
#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Snappy = 1,
    Gzip = 2,
    Zstd = 6,
    Lz4Raw = 7,
}

impl Compression {
    /// The compression of pages that `codec` stands for, if Parquet has it.
    pub fn of(codec: Codec) -> Option<Self> {
        match codec {
            Codec::Snappy => Some(Self::Snappy),
            Codec::Gzip => Some(Self::Gzip),
            Codec::Zstd => Some(Self::Zstd),
            Codec::Lz4 => Some(Self::Lz4Raw),
            _ => None,
        }
    }
}

/// One page of each leaf column, with its header.
#[derive(Default)]
pub(crate) struct Pages {
    pub bytes: Vec<u8>,
    /// For each page, where it ends, and its length if it were not compressed.
    sizes: Vec<(u32, u32)>,
}

impl Pages {
    /// Where the page of a `leaf` is, and its length if it were not compressed.
    pub fn page(&self, leaf: usize) -> (Range<usize>, u64) {
        let start = leaf.checked_sub(1).map_or(0, |before| self.sizes[before].0);
        (start as usize..self.sizes[leaf].0 as usize, self.sizes[leaf].1.into())
    }
}

/// Makes [`Pages`], a leaf at a time.
pub(super) struct PageWriter {
    pages: Pages,
    compression: Compression,
    plain: Vec<u8>,
    /// It only grows, so that it is not zeroed again for each page.
    compressed: Vec<u8>,
    indices: Vec<u16>,
    snappy: snap::raw::Encoder,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl PageWriter {
    pub fn new(compression: Compression) -> Self {
        let (pages, plain, compressed, indices, zstd) = Default::default();
        Self {
            pages,
            compression,
            plain,
            compressed,
            indices,
            snappy: snap::raw::Encoder::new(),
            zstd,
        }
    }

    pub fn finish(mut self) -> Pages {
        self.pages.bytes.shrink_to_fit();
        self.pages
    }

    pub fn add_nothing(&mut self) {
        self.pages.sizes.push((self.pages.bytes.len() as u32, 0));
    }

    pub fn add_data(&mut self, values: &LeafValues, leaf: &Leaf) -> Result<()> {
        self.plain.clone_from(&values.levels);
        let is_snappy = matches!(self.compression, Compression::Snappy);
        let (encoding, sizes) = match (&values.dictionary, &values.values) {
            (Some(dictionary), _) => {
                let places = &dictionary.places[..];
                let width = bit_width(places.iter().copied().max().unwrap_or(0).into()).max(1);
                self.indices.clear();
                self.indices
                    .extend(dictionary.indices.iter().map(|&index| places[usize::from(index)]));
                self.plain.push(width as u8);
                hybrid::push_values(&self.indices, width, &mut self.plain);
                (RLE_DICTIONARY, self.compress()?)
            }
            (None, PlainValues::Words(words))
                if is_snappy && leaf.physical.width() == Some(8) && snappy::suits(words) =>
            {
                let plain = self.plain.len() + size_of_val(&words[..]);
                (PLAIN, (plain, snappy::compress(&self.plain, words, &mut self.compressed)))
            }
            (None, values) => {
                values.write(leaf.physical, &mut self.plain);
                (PLAIN, self.compress()?)
            }
        };
        self.add(DATA_PAGE, sizes, |header| {
            header.nested(5, |own| {
                _ = own.i32(1, values.count as i32).i32(2, encoding).i32(3, RLE).i32(4, RLE)
            });
        });
        Ok(())
    }

    pub fn add_dictionary(&mut self, values: &PlainValues, leaf: &Leaf) -> Result<()> {
        self.plain.clear();
        values.write(leaf.physical, &mut self.plain);
        let sizes = self.compress()?;
        self.add(DICTIONARY_PAGE, sizes, |header| {
            header.nested(7, |own| _ = own.i32(1, values.len() as i32).i32(2, PLAIN));
        });
        Ok(())
    }

    /// Adds a page of `plain` bytes, which are `len` in `compressed`. Its `PageHeader` ends in the fields that
    /// `describe` adds.
    fn add(
        &mut self,
        kind: i32,
        (plain, len): (usize, usize),
        describe: impl FnOnce(&mut Fields<'_>),
    ) {
        let (Pages { bytes, sizes }, body) = (&mut self.pages, &self.compressed[..len]);
        let start = bytes.len();
        push_struct(bytes, |header| {
            let checksum = libdeflater::crc32(body) as i32;
            describe(header.i32(1, kind).i32(2, plain as i32).i32(3, len as i32).i32(4, checksum));
        });
        let uncompressed = bytes.len() - start + plain;
        bytes.extend_from_slice(body);
        sizes.push((bytes.len() as u32, uncompressed as u32));
    }

    /// Puts `plain` at the start of `compressed`, and returns its length before and after.
    fn compress(&mut self) -> Result<(usize, usize)> {
        let len = self
            .run_codec()
            .map_err(|cause| Error::Output(format!("cannot compress the output: {cause}")))?;
        Ok((self.plain.len(), len))
    }

    fn run_codec(&mut self) -> io::Result<usize> {
        let Self { plain, compressed, .. } = self;
        // Snappy's bound is the greatest.
        compressed.resize(compressed.len().max(snap::raw::max_compress_len(plain.len()) + 64), 0);
        match self.compression {
            Compression::Snappy => Ok(self.snappy.compress(plain, compressed)?),
            Compression::Lz4Raw => {
                lz4_flex::block::compress_into(plain, compressed).map_err(io::Error::other)
            }
            Compression::Zstd => match &mut self.zstd {
                Some(own) => own,
                none => none.insert(zstd::bulk::Compressor::new(ZSTD_LEVEL)?),
            }
            .compress_to_buffer(plain, &mut compressed[..]),
            Compression::Gzip => {
                compressed.clear();
                Codec::Gzip.compress(plain, compressed).map(|()| compressed.len())
            }
        }
    }
}
