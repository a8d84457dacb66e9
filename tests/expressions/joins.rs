//! Expressions on a join.

use crate::support::Scratch;
use crate::{assert_prints, with_files};

fn tables() -> Scratch {
    with_files(&[
        ("l.csv", "id,mail,n\n1,Ann@x,5\n2,\"bo@x\",7\n"),
        ("r.csv", "id,mail,n\n2,BO@x,6\n3,cy@x,1\n1,ann@x,9\n"),
        ("a", "k\t1\nm\t2\n"),
        ("b", "k\t10\nm\t1\n"),
        ("empty", ""),
    ])
}

#[test]
fn expressions_see_the_joined_rows() {
    assert_prints(
        &tables(),
        &[
            (
                "join l.csv r.csv -k id --where 'n > n_right'",
                "id,mail,n,mail_right,n_right\n2,\"bo@x\",7,BO@x,6\n",
            ),
            ("join l.csv r.csv -k id --set 'd=n-n_right' --select id,d", "id,d\n1,-4\n2,1\n"),
            ("join r.csv l.csv -k id --how left --where 'n_right is null' --select id", "id\n3\n"),
            (
                "join l.csv r.csv -k id --how full --where 'id > 1' --select id,n_right",
                "id,n_right\n2,6\n3,1\n",
            ),
            ("join l.csv r.csv -k id --how semi --where 'n = 5'", "id,mail,n\n1,Ann@x,5\n"),
            ("join a b -k 1 --set 'sum=c2+c3' --where 'sum > 5'", "k\t1\t10\t11\n"),
            ("join a b -k 1 --set 'sum=c2+c3' --select sum,1", "11\tk\n3\tm\n"),
            ("join a empty -k 1 --how left --where 'c3 is null'", "k\t1\nm\t2\n"),
        ],
    );
}

#[test]
fn a_computed_key_is_computed_on_each_input_that_names_it() {
    assert_prints(
        &tables(),
        &[
            (
                "join l.csv r.csv --set 'e=lower(mail)' -k e --select e,n,n_right",
                "e,n,n_right\nann@x,5,9\nbo@x,7,6\n",
            ),
            (
                "join l.csv r.csv --set as_is=mail --set 'mail=lower(mail)' -k mail --select as_is,as_is_right",
                "as_is,as_is_right\nAnn@x,ann@x\n\"bo@x\",BO@x\n",
            ),
            (
                "join l.csv r.csv --set 'next=id+1' -k next --right-key id --select id,n_right",
                "id,n_right\n1,6\n2,1\n",
            ),
            (
                "join l.csv r.csv --set 'next=id+1' -k next --right-key id --how right --where 'next < 3' --select next,n",
                "next,n\n1,\n2,5\n",
            ),
            (
                "join l.csv r.csv --set 'x=n+1' --set 'y=x-2' -k n --right-key y --how full --select n,id_right",
                "n,id_right\n0,3\n5,2\n7,\n8,1\n",
            ),
        ],
    );
}

#[test]
fn a_key_of_numbers_on_one_side_and_text_on_the_other_can_be_read() {
    let scratch = with_files(&[("l", "1\n2\n"), ("r", "2\nx\n")]);
    assert_prints(&scratch, &[("join l r -k 1 --how full --where \"c1 <> '1'\"", "2\nx\n")]);
}

#[test]
fn an_error_in_a_joined_row_advises_no_flag_for_input_rows() {
    let message =
        tables().bykey("join l.csv r.csv -k id --where 'mail > n_right'").fails(1, &["Ann@x"]);
    assert!(!message.contains("--header") && !message.contains("--bad-rows"), "{message}");
}

#[test]
fn thousands_of_columns_may_have_one_name() {
    let (names, cells) = (",v".repeat(8000), ",1".repeat(8000));
    let scratch = with_files(&[("l.csv", "k\na\n"), ("r.csv", &format!("k{names}\na{cells}\n"))]);
    // Trying each suffix anew for each column would outlast the time limit of any test.
    let joined = scratch.bykey("join l.csv r.csv -k k --select 1,2,4").ok();
    assert_eq!(joined, "k,v,v_right_right\na,1,1\n");
}
