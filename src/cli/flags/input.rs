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
        /// Read the inputs in this format. By default Parquet, ORC, Arrow, RCFile and SequenceFile
        /// are known by their first bytes, CSV by a name that ends in .csv, and JSON Lines by its
        /// name or its first line. Other text is read as TSV, or as Hive's text if \x01 divides its
        /// cells
        #[arg(long, value_parser = input_formats(), hide_short_help = true)]
        format: Option<Format>,

        /// Split input lines at this byte, such as ';'.
        ///
        /// Write a control byte as in '\x01'. The word blank splits at runs of spaces and tabs.
        /// This flag does not turn on quoting; --format csv does.
        #[arg(short, long, visible_short_alias = 't', alias = "field-separator", value_name = "BYTE")]
        delimiter: Option<Delimiter>,

        /// Treat the first row of each file as a header.
        ///
        /// A job that names a column does so without this flag.
        #[arg(long, conflicts_with = "no_header")]
        header: bool,

        /// Treat the first row of each file as data
        #[arg(long)]
        no_header: bool,

        /// Skip the lines that start with PREFIX, wherever they are in a file
        #[arg(long, value_name = "PREFIX", value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
        #[arg(hide_short_help = true)]
        comment: Option<String>,

        /// Drop the last N rows of each text file. With 0, a last row that looks like a total is
        /// read as data
        #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=ReadOptions::MOST_FOOTER_ROWS as u64))]
        #[arg(hide_short_help = true)]
        footer: Option<usize>,

        /// Read and write backslash escapes, as in the dumps of PostgreSQL, MySQL, Hive and Spark
        #[arg(long, conflicts_with = "no_escapes", hide_short_help = true)]
        escaped: bool,

        /// Read backslashes as plain text, even before a separator or a line end
        #[arg(long, hide_short_help = true)]
        no_escapes: bool,

        /// Read a cell that equals TEXT as null, as in --null NA. Repeat the flag for more
        /// spellings
        #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
        #[arg(hide_short_help = true)]
        nulls: Vec<String>,

        /// Convert the input from this encoding, such as gbk or windows-1252, to UTF-8
        #[arg(long, value_name = "NAME", value_parser = ReadOptions::parse_encoding)]
        #[arg(hide_short_help = true)]
        encoding: Option<&'static Encoding>,

        #[command(flatten)]
        notation: Notation,

        #[command(flatten)]
        hive: HiveOptions,
    }
}

flags! {
    Notation {
        /// Read numbers such as 1.234,5, with a comma before the fraction and dots between
        /// thousands
        #[arg(long, hide_short_help = true)]
        decimal_comma: bool,

        /// Read 1,250 as 1250. Numbers that can be read in only one way, such as 1,250.50 and
        /// 1,250,000, do not need this flag
        #[arg(long, conflicts_with = "decimal_comma", hide_short_help = true)]
        thousands: bool,

        /// Read times by this strptime pattern, such as '%d/%m/%Y %H:%M'. Use '%s' for Unix seconds
        #[arg(long, value_name = "PATTERN", hide_short_help = true)]
        time_format: Option<TimeFormat>,
    }
}

flags! {
    HiveOptions {
        /// Name the columns of an input that has no header, as in id,name.
        ///
        /// This is for text, RCFiles and SequenceFiles. A name can have a Hive type, as in
        /// 'imei:string,n:bigint'. For JSON Lines, the flag declares keys and their types.
        #[arg(long, value_name = "COLUMNS")]
        schema: Option<HiveSchema>,

        /// Say which of Hive's SerDes wrote an RCFile. By default its first rows decide
        #[arg(long, hide_short_help = true)]
        serde: Option<Serde>,
    }
}

flags! {
    #[command(next_help_heading = "Input")]
    RightTable {
        /// Name the columns of the second input, if they differ from --schema
        #[arg(long, value_name = "COLUMNS", hide_short_help = true)]
        right_schema: Option<HiveSchema>,

        /// Say which SerDe wrote the second input, if it differs from --serde
        #[arg(long, value_name = "SERDE", hide_short_help = true)]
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
        /// Text without quoting, divided by tabs or by the byte of -d
        Tsv,
        /// Comma-separated text, with quotes as in RFC 4180
        Csv,
        /// Hive's text tables, with \x01 between cells and \N for NULL
        Hive,
        /// Hive's RCFile
        Rcfile,
        /// Hadoop's SequenceFile
        Seqfile,
        /// Apache Parquet
        Parquet,
        /// Apache ORC, for inputs only
        Orc,
        /// JSON Lines, with one object on each line
        Jsonl,
        /// Apache Arrow's IPC files and streams
        Arrow,
        /// Aligned columns, for a terminal
        Table,
    }
}

choices! {
    Serde {
        /// ColumnarSerDe, which stores cells as text
        Text,
        /// LazyBinaryColumnarSerDe, which needs the types of --schema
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
