//! The flags that say how an output is written.

use clap::builder::RangedU64ValueParser;

use crate::WriteOptions;
use crate::format::codec::Codec;
use crate::format::{Format, parse_separator};

/// Part names have five digits.
const MOST_PARTS: u64 = 100_000;

flags! {
    #[command(next_help_heading = "Output")]
    WriteOptions {
        /// Make the output a directory of N files, part-r-00000 and so on, and _SUCCESS
        #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_PARTS))]
        parts: Option<usize>,

        /// Replace an output directory that holds only an earlier result
        #[arg(long)]
        overwrite: bool,

        /// The output's format [default: by its extension, else the first input's]
        #[arg(long, value_enum, value_name = "FORMAT")]
        output_format: Option<Format>,

        /// The byte between the output's cells
        #[arg(long, value_name = "BYTE", value_parser = parse_separator)]
        output_delimiter: Option<u8>,

        /// Compress the output [default: by its extension]
        #[arg(long, value_enum, value_name = "CODEC")]
        compress: Option<Codec>,

        /// End rows in CRLF
        #[arg(long)]
        crlf: bool,
    }
}

choices! {
    Codec {
        /// gzip (.gz)
        #[value(alias = "gz")]
        Gzip,
        /// Zstandard (.zst)
        #[value(alias = "zst")]
        Zstd,
        /// bzip2 (.bz2)
        #[value(alias = "bz2")]
        Bzip2,
        /// xz (.xz)
        Xz,
        /// LZ4 frames, as the lz4 program writes them (.lz4)
        Lz4,
        /// Hadoop's blocks of Snappy (.snappy)
        Snappy,
        /// Hadoop's blocks of LZ4 (.lz4)
        HadoopLz4,
        /// zlib, Hadoop's default codec (.deflate)
        Deflate,
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::Codec;

    #[test]
    fn messages_name_every_codec_as_the_flag_does() {
        assert_eq!(Codec::ALL, Codec::value_variants());
        for codec in Codec::ALL {
            assert_eq!(codec.to_string(), codec.to_possible_value().unwrap().get_name());
        }
    }
}
