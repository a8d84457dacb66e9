//! Where tables come from: files, and queries.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use super::{Table, TableReads};
use crate::sql::LiveTable;
use crate::{Error, Job, ReadOptions, sql};

impl Job {
    /// The rows of a file, a directory, a glob or a pipe, read with the job's
    /// [read options](Self::read_options). Text has a header unless those say otherwise.
    pub fn read(&self, path: impl AsRef<Path>) -> Table<'_> {
        self.read_with([path], self.read_options())
    }

    /// As [`read`](Self::read), for the rows of several `paths` in turn, with `options` of their own.
    pub fn read_with(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &ReadOptions,
    ) -> Table<'_> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let call = match &paths[..] {
            [only] => format!("read({only:?})"),
            all => format!("read_with({all:?}, ..)"),
        };
        let (table, pipe_reader) =
            (LiveTable::new(paths.clone(), options.clone()), Cell::new(None));
        let reads = TableReads::Files(table.clone().into());
        Table::new(self, call, [], [], move |builder, []| {
            if paths.is_empty() {
                return Err(Error::Usage("give at least one path; - is standard input".into()));
            }
            if pipe_reader.get().is_some_and(|reader| reader != builder.statement) {
                return Err(Error::Usage(
                    "a pipe can be opened only once, and an earlier call of write, explain or \
                     columns has opened it; write its rows to a file first"
                        .into(),
                ));
            }
            let relation = builder.scan(&table)?;
            pipe_reader.set((!relation.plan.is_repeatable()).then_some(builder.statement));
            Ok(relation)
        })
        .described(String::new(), reads)
    }

    /// The result of the SQL query `text`. It can read `tables` by their names, and files by their quoted paths.
    pub fn sql<'job, const N: usize>(
        &'job self,
        text: &str,
        tables: [(&str, Table<'job>); N],
    ) -> Table<'job> {
        let (text, names) = (text.to_owned(), tables.each_ref().map(|table| table.0.to_owned()));
        // A syntax error is reported when the query is planned.
        let mentioned = sql::columns_in_query(&text).unwrap_or_default();
        let reads = TableReads::Query { text: text.clone(), named: names.to_vec() };
        let details = names.join(",");
        Table::new(
            self,
            "sql(..)".into(),
            tables.map(|table| table.1),
            mentioned,
            move |builder, tables: [_; N]| builder.query(&text, names.iter().cloned().zip(tables)),
        )
        .described(details, reads)
    }
}
