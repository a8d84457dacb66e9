//! `bykey sql`.

mod describe;
mod errors;
mod forms;
mod generator;
mod live;
mod messages;
mod model;
mod plans;
mod random;
mod regressions;
#[path = "../support/mod.rs"]
mod support;
mod tables;
mod types;

use support::{Program, Scratch};

/// A directory whose `tables/` has small tables with nulls and repeated keys, and one with no rows.
fn small_tables() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "tables/t.csv",
        "id,k,v,s,d\n1,1,10,a,2020-01-01\n2,1,20,b,2020-01-03\n3,2,,a,2020-02-01\n4,,5,,\n\
         5,2,20,c,2020-01-02\n6,3,7,b,2020-01-03\n",
    );
    scratch.write("tables/u.csv", "k,w,s\n1,10,a\n1,15,x\n2,,c\n4,7,\n,20,b\n");
    scratch.write("tables/e.csv", "k,z\n");
    scratch
}

/// `bykey sql` with a `query` and more `flags`.
fn sql(scratch: &Scratch, query: &str, flags: &str) -> Program {
    scratch.bykey(&format!("sql {flags}")).arg(query)
}
