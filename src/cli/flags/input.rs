//! The flags that say how inputs are read.

use clap::ValueEnum;
use clap::builder::{
    NonEmptyStringValueParser, PossibleValuesParser, RangedU64ValueParser, TypedValueParser,
};
use encoding_rs::Encoding;

use crate::format::hadoop::{HiveOptions, HiveSchema, Serde};
use crate::format::{Delimiter, Format};
use crate::key::{Notation, TimeFormat};
use crate::{ReadOptions, RightTable};

flags! {
    #[command(next_help_heading = "Input")]
    ReadOptions {
        /// The inputs' format [default: by magic bytes, then csv for .csv, else tsv or hive]
        #[arg(long, value_parser = input_formats())]
        format: Option<Format>,

        /// The byte between cells, such as ',' or '\x01', or `blank` for runs of spaces and tabs. It does
        /// not turn on quoting; --format csv does
        #[arg(short, long, visible_short_alias = 't', alias = "field-separator", value_name = "BYTE")]
        delimiter: Option<Delimiter>,

        /// Each file starts with a header. Naming a column says so too
        #[arg(long, conflicts_with = "no_header")]
        header: bool,

        /// No file has a header
        #[arg(long)]
        no_header: bool,

        /// Skip lines that start with PREFIX, wherever they are
        #[arg(long, value_name = "PREFIX", value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
        comment: Option<String>,

        /// Drop the last N rows of each text file. 0 says that a last row such as a total is data
        #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=ReadOptions::MOST_FOOTER_ROWS as u64))]
        footer: Option<usize>,

        /// Read and write backslash escapes, as in the dumps of PostgreSQL, MySQL, Hive and Spark
        #[arg(long, conflicts_with = "no_escapes")]
        escaped: bool,

        /// Backslashes are plain text, even before a separator or a line end
        #[arg(long)]
        no_escapes: bool,

        /// Take a cell that is TEXT for null; repeat for more
        #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
        nulls: Vec<String>,

        /// Convert text from this encoding, such as gbk or windows-1252, to UTF-8
        #[arg(long, value_name = "NAME", value_parser = ReadOptions::parse_encoding)]
        encoding: Option<&'static Encoding>,

        #[command(flatten)]
        notation: Notation,

        #[command(flatten)]
        hive: HiveOptions,
    }
}

flags! {
    Notation {
        /// Read numbers as 1.234,5: a comma before the fraction, dots between thousands
        #[arg(long)]
        decimal_comma: bool,

        /// Read 1,250 as 1250. Numbers with one reading, such as 1,250.50 and 1,250,000, need no flag
        #[arg(long, conflicts_with = "decimal_comma")]
        thousands: bool,

        /// Read times by this strptime pattern, such as '%d/%m/%Y %H:%M', or '%s' for Unix seconds
        #[arg(long, value_name = "PATTERN")]
        time_format: Option<TimeFormat>,
    }
}

flags! {
    HiveOptions {
        /// Name the columns of text without a header, an RCFile or a SequenceFile, as in imei,wm.
        /// Hive's types are optional: 'imei:string,n:bigint'
        #[arg(long, value_name = "COLUMNS")]
        schema: Option<HiveSchema>,

        /// How an RCFile stores its cells [default: as its first rows show]
        #[arg(long)]
        serde: Option<Serde>,
    }
}

flags! {
    #[command(next_help_heading = "Input")]
    RightTable {
        /// The second table's columns [default: those of --schema]
        #[arg(long, value_name = "COLUMNS")]
        right_schema: Option<HiveSchema>,

        /// How the second table stores its cells [default: as --serde]
        #[arg(long, value_name = "SERDE")]
        right_serde: Option<Serde>,
    }
}

/// The formats that can be read.
fn input_formats() -> impl TypedValueParser<Value = Format> {
    let formats = Format::value_variants().iter().filter(|&&format| format != Format::Table);
    PossibleValuesParser::new(formats.filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, false))
}

choices! {
    Format {
        /// Delimited text with no quoting; tab-separated unless -d says otherwise
        Tsv,
        /// RFC 4180
        Csv,
        /// Hive's text tables: \x01 between cells, \N for NULL
        Hive,
        /// Hive's RCFile
        Rcfile,
        /// Hadoop's SequenceFile
        Seqfile,
        /// Apache Parquet
        Parquet,
        /// Apache ORC, for inputs only
        Orc,
        /// JSON Lines: one object on each line
        Jsonl,
        /// Apache Arrow's IPC files and streams
        Arrow,
        /// Aligned columns, for a terminal
        Table,
    }
}

choices! {
    Serde {
        /// ColumnarSerDe
        Text,
        /// LazyBinaryColumnarSerDe; needs --schema
        Binary,
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, ValueEnum};

    use super::{Format, ReadOptions, Serde};

    #[test]
    fn every_input_flag_is_a_named_option() {
        let command = ReadOptions::augment_args(clap::Command::new("read"));
        let flags = command.get_arguments().filter_map(|flag| flag.get_long());
        assert_eq!(Vec::from_iter(flags.map(|flag| flag.replace('-', "_"))), ReadOptions::NAMES);

        let mut options = ReadOptions::default();
        for format in Format::value_variants().iter().filter(|&&format| format != Format::Table) {
            options.set("format", format.to_possible_value().unwrap().get_name()).unwrap();
            assert_eq!(options.format, Some(*format));
        }
        for serde in Serde::value_variants() {
            options.set("serde", serde.to_possible_value().unwrap().get_name()).unwrap();
            assert_eq!(options.hive.serde, Some(*serde));
        }
    }
}
