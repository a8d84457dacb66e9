//! Prints the templates of TPC-H's 22 queries, each followed by a NUL.

use tpchgen::q_and_a::queries::query;

fn main() {
    (1..).map_while(query).for_each(|template| print!("{template}\0"));
}
