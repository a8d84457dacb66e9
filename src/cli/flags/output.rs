//! The flags that say how an output is written.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use crate::WriteOptions;
use crate::format::codec::Codec;
use crate::format::{Format, parse_separator};
use crate::key::Column;

/// Part names have five digits.
const MOST_PARTS: u64 = 100_000;

flags! {
    #[command(next_help_heading = "Output")]
    WriteOptions {
        /// Write the output as a directory of N files.
        ///
        /// The files are named part-r-00000 and so on, as in Hadoop, and _SUCCESS is written after
        /// them.
        #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_PARTS))]
        parts: Option<usize>,

        /// Write the output as a directory with a subdirectory NAME=VALUE for each value of these columns.
        ///
        /// The columns are the result's: numbers from 1, or names. Each subdirectory gets one file, part-r-00000,
        /// which leaves them out. Hive, Spark, DuckDB and pyarrow read such a directory as one table.
        #[arg(long, value_name = "COLUMNS", value_delimiter = ',', conflicts_with = "parts")]
        partition_by: Vec<Column>,

        /// Replace the output directory, if it holds only an earlier job's result
        #[arg(long, hide_short_help = true)]
        overwrite: bool,

        /// Write this format, such as csv, jsonl, parquet or table.
        ///
        /// By default the output's extension chooses the format, or else it is that of the first
        /// input. Parquet, ORC and Arrow are then printed as TSV on standard output, and ORC is
        /// written to files as Parquet.
        #[arg(long, value_parser = output_formats(), value_name = "FORMAT")]
        output_format: Option<Format>,

        /// Separate the output's cells with this byte
        #[arg(long, value_name = "BYTE", value_parser = parse_separator, hide_short_help = true)]
        output_delimiter: Option<u8>,

        /// Compress the output with this codec. By default the output's extension chooses one, and
        /// Parquet has Snappy
        #[arg(long, value_enum, value_name = "CODEC", hide_short_help = true)]
        compress: Option<Codec>,

        /// End the output's rows with CRLF, and not with LF
        #[arg(long, hide_short_help = true)]
        crlf: bool,
    }
}

/// The formats that can be written. ORC is hidden but accepted, so that its refusal can name a way out.
fn output_formats() -> impl TypedValueParser<Value = Format> {
    let value = |&format: &Format| Some(format.to_possible_value()?.hide(format == Format::Orc));
    PossibleValuesParser::new(Format::value_variants().iter().filter_map(value))
        .try_map(|name| Format::from_str(&name, false))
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
