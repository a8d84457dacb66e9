//! `bykey sql`.

use std::path::PathBuf;

use crate::live::Follow;
use crate::sql::{self, Catalog};
use crate::{IoContext, ReadOptions, Result, Running, WriteOptions, storage};

/// Run a SQL query over files
#[derive(Clone, Default, clap::Args)]
#[command(after_help = r#"Examples:
  bykey sql "describe 'school.csv'"                # its columns and their types
  bykey sql "select class, count(student) from 'school.csv' group by class"
  bykey sql "select * from 's3://shop/sales' where dt = '2016-11-26'" -o day.parquet
  bykey sql 'select a.imei from all_imei a join active_imei b where a.imei = b.imei' \
      --table all_imei=all/20161126 --table active_imei=active/20161126 --schema imei,wm
  bykey sql -f report.sql --tables warehouse/ --param day=2016-11-26 -o report.csv
  bykey sql -f report.sql --tables warehouse/ --follow --window 7 -o changes"#)]
pub struct SqlCommand {
    /// The query, in which a table can be a path in single quotes.
    ///
    /// The path is a file, a directory or a glob, and '-' is standard input. A table can also be a
    /// name from --table or --tables. To give one table its own input flags or its own window,
    /// write read('PATH', OPTION => VALUE, ...).
    ///
    /// A path can be local, or an hdfs:// or s3:// URL. A directory stands for all files below it,
    /// except those whose names start with _ or a dot. A partition directory, such as
    /// dt=2016-11-26, adds a column. Compressed files and zip archives are unpacked as they are
    /// read.
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    pub query: Option<String>,

    /// Read the query from FILE, or from standard input if FILE is -
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,

    /// Give a file, a directory, a glob or a pipe a table name.
    ///
    /// Repeat the flag for more tables. Put a glob in quotes, so that the shell leaves it alone.
    #[arg(long = "table", value_name = "NAME=INPUT", value_parser = assignment)]
    pub named_tables: Vec<(String, String)>,

    /// Make a table of each file and each directory in DIR.
    ///
    /// A table's name ends at the first dot, so orders.csv.gz becomes the table orders.
    #[arg(long = "tables", value_name = "DIR")]
    pub directories: Vec<PathBuf>,

    /// Give the query's $NAME a value.
    ///
    /// The value is never read as SQL. Repeat the flag for more parameters.
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    pub params: Vec<(String, String)>,

    /// Write to this file, and not to standard output.
    ///
    /// The extension chooses the format and the compression, as in out.parquet or out.csv.gz. PATH
    /// can be local, or an hdfs:// or s3:// URL. With --parts or --follow it is a directory.
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    pub output: Option<PathBuf>,

    /// How every table is read.
    #[command(flatten)]
    pub read: ReadOptions,

    /// How the output is written.
    #[command(flatten)]
    pub write: WriteOptions,

    /// Epochs.
    #[command(flatten)]
    pub follow: Follow,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|parts| !parts.0.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl SqlCommand {
    /// Runs it as a job.
    pub fn run(self, running: &Running) -> Result<()> {
        let catalog = Catalog {
            read: self.read,
            tables: self
                .named_tables
                .into_iter()
                .map(|(name, input)| (name, input.into()))
                .collect(),
            directories: self.directories,
            params: self
                .params
                .into_iter()
                .map(|(name, value)| (name, value.as_str().into()))
                .collect(),
        };
        // Only the first process reads the file, and only once, since it may be a pipe.
        let known = std::cell::OnceCell::new();
        crate::Job::run_restarting(running, |job| {
            let cluster = &job.process.cluster;
            let own = match (known.get().or(self.query.as_ref()), &self.file) {
                (None, Some(file)) if cluster.index() == 0 => {
                    let opened = storage::of(file)?.open(file, &job.process.abort);
                    let text =
                        opened.and_then(|opened| std::io::read_to_string(opened.into_stream()));
                    text.cannot(|| format!("read the query in {}", file.display()))?
                }
                (text, _) => text.cloned().unwrap_or_default(),
            };
            let shared = cluster.all_gather(&own)?.swap_remove(0);
            let text = known.get_or_init(|| shared).trim_start_matches('\u{feff}');
            sql::follow(job, text, &catalog, &self.follow, self.output.as_deref(), &self.write)
        })
    }
}
