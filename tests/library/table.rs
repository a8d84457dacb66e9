//! Chains of table operations against a plain model, under every budget and on several processes.

use std::collections::{BTreeMap, BTreeSet};

use bykey::key::Field;
use bykey::table::{How, Table, count, count_distinct, first, last, max, on, sum};
use bykey::{Job, KeyLayout, Running};

use crate::support::{Scratch, assert_same, budgets, seeds};
use crate::{in_own_process, unless_it_hangs};

struct Order {
    id: usize,
    /// Some orders have no user, and some a user who is not listed.
    user: Option<u32>,
    item: u32,
    amount: i64,
    /// As the file spells it, which the output must keep.
    note: &'static str,
}

/// Three tables. A user is listed at most once, and an item any number of times.
struct Shop {
    orders: Vec<Order>,
    cities: BTreeMap<u32, String>,
    tags: Vec<(u32, String)>,
}

impl Shop {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (users, items) = (rng.u32(20..200), rng.u32(5..60));
        let notes =
            ["plain", "\"a, b\"", "\"quoted\"", "\"say \"\"hi\"\"\"", "\"two\nlines\"", "007", ""];
        let order = |id| Order {
            id,
            user: (rng.u8(..20) > 0).then(|| rng.u32(..users).min(rng.u32(..users))),
            item: rng.u32(..items),
            amount: rng.i64(-20..100),
            note: notes[rng.usize(..notes.len())],
        };
        let orders = (0..400).map(order).collect();
        let cities =
            (0..users).map(|_| (rng.u32(..users + 9), format!("city{}", rng.u8(..30)))).collect();
        let tags =
            (0..items).map(|_| (rng.u32(..items + 3), format!("tag{}", rng.u8(..9)))).collect();
        Self { orders, cities, tags }
    }

    fn write(&self, scratch: &Scratch) {
        let orders = self.orders.iter().map(Order::line);
        scratch.write("orders.csv", csv("id,user,item,amount,note", orders));
        let users = self.cities.iter().map(|(user, city)| format!("{city},{user}"));
        scratch.write("users.csv", csv("city,uid", users.rev()));
        scratch.write(
            "tags.csv",
            csv("item,tag", self.tags.iter().map(|(item, tag)| format!("{item},{tag}"))),
        );
    }

    fn city(&self, order: &Order) -> Option<&str> {
        self.cities.get(&order.user?).map(String::as_str)
    }

    fn tags(&self, order: &Order) -> Vec<&str> {
        self.tags.iter().filter(|tag| tag.0 == order.item).map(|tag| &*tag.1).collect()
    }

    /// The orders by a key, without those that have none.
    fn by<'s, K: Ord>(
        &'s self,
        key: impl Fn(&'s Order) -> Option<K>,
    ) -> BTreeMap<K, Vec<&'s Order>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for order in &self.orders {
            key(order).into_iter().for_each(|key| groups.entry(key).or_default().push(order));
        }
        groups
    }
}

impl Order {
    fn line(&self) -> String {
        format!("{},{},{},{},{}", self.id, cell(self.user), self.item, self.amount, self.note)
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

fn csv(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    [header.to_owned()].into_iter().chain(rows).map(|row| row + "\n").collect()
}

fn total(orders: &[&Order]) -> i64 {
    orders.iter().map(|order| order.amount).sum()
}

/// A job over the orders, the users and the tags, and the text that it should write.
#[derive(Clone, Copy)]
struct Case {
    job: for<'job> fn(&'job Job, [Table<'job>; 3]) -> Table<'job>,
    model: fn(&Shop) -> String,
}

impl Case {
    fn run(self, job: &Job, directory: &std::path::Path, output: &str) -> bykey::Result<()> {
        let tables =
            ["orders.csv", "users.csv", "tags.csv"].map(|name| job.read(directory.join(name)));
        (self.job)(job, tables).write(directory.join(output))
    }

    /// Checks it under every budget, on one and three workers, and on two processes.
    fn check(self) {
        let on_two_processes = |budget| {
            let mut running = Running { budget: Some(budget), ..Running::default() };
            running.cluster.processes = Some(2);
            running
        };
        let scratch = Scratch::new();
        for seed in seeds(2) {
            let shop = Shop::new(seed);
            shop.write(&scratch);
            let expected = (self.model)(&shop);
            let check = |context: String| {
                assert_same(
                    &scratch.read("out.csv"),
                    expected.as_bytes(),
                    &format!("seed {seed}, {context}"),
                );
                std::fs::remove_file(scratch.path("out.csv")).unwrap();
            };
            in_own_process(&scratch, seed, |seed| {
                let running = on_two_processes(budgets(2)[[3, 1, 4, 2][seed as usize % 4]]);
                Job::run(&running, |job| self.run(job, ".".as_ref(), "out.csv"))
            });
            check("two processes".into());
            for budget in [1, 3].into_iter().flat_map(budgets) {
                let running = Running { budget: Some(budget), ..Running::default() };
                let directory = scratch.root().to_owned();
                unless_it_hangs(move || {
                    Job::run(&running, |job| self.run(job, &directory, "out.csv"))
                })
                .unwrap();
                check(format!("{budget:?}"));
            }
        }
    }
}

#[test]
fn a_join_a_group_and_a_sort() {
    Case {
        job: |_, [orders, users, _]| {
            orders
                .filter("amount > 0")
                .join(users, on(["user"]).right(["uid"]), How::Inner)
                .group_by(["city"])
                .aggregate([
                    count(),
                    sum("amount").alias("total"),
                    max("amount"),
                    count_distinct("item"),
                ])
                .sort(["count:desc"])
        },
        model: |shop| {
            let mut cities =
                Vec::from_iter(shop.by(|order| shop.city(order).filter(|_| order.amount > 0)));
            cities.sort_by_key(|(_, orders)| std::cmp::Reverse(orders.len()));
            let row = |(city, orders): (&str, Vec<&Order>)| {
                let most = orders.iter().map(|order| order.amount).max().unwrap();
                let items = BTreeSet::from_iter(orders.iter().map(|order| order.item)).len();
                format!("{city},{},{},{most},{items}", orders.len(), total(&orders))
            };
            csv("city,count,total,max_amount,distinct_item", cities.into_iter().map(row))
        },
    }
    .check();
}

#[test]
fn a_three_way_join_in_the_left_order() {
    Case {
        job: |_, [orders, users, tags]| {
            orders.join(tags, on(["item"]).keep_order(), How::Inner).join(
                users,
                on(["user"]).right(["uid"]).keep_order(),
                How::Left,
            )
        },
        model: |shop| {
            let rows = |order| {
                let row =
                    move |tag| format!("{},{tag},{}", Order::line(order), cell(shop.city(order)));
                shop.tags(order).into_iter().map(row)
            };
            csv("id,user,item,amount,note,tag,city", shop.orders.iter().flat_map(rows))
        },
    }
    .check();
}

#[test]
fn a_three_way_join_in_any_order_and_then_sorted() {
    Case {
        job: |_, [orders, users, tags]| {
            users
                .join(
                    orders.join(tags, ["item"], How::Inner),
                    on(["uid"]).right(["user"]),
                    How::Inner,
                )
                .with_column("twice", "2 * amount")
                .select(["id", "tag", "city", "twice", "note"])
                .sort(["id", "tag"])
        },
        model: |shop| {
            let mut rows = Vec::new();
            for order in &shop.orders {
                let (Some(city), mut tags) = (shop.city(order), shop.tags(order)) else { continue };
                tags.sort_unstable();
                let Order { id, amount, note, .. } = order;
                rows.extend(
                    tags.iter().map(|tag| format!("{id},{tag},{city},{},{note}", 2 * amount)),
                );
            }
            csv("id,tag,city,twice,note", rows)
        },
    }
    .check();
}

#[test]
fn a_full_join_of_a_group() {
    Case {
        job: |_, [orders, users, _]| {
            let spent =
                orders.filter("user is not null").group_by(["user"]).aggregate([sum("amount")]);
            spent.join(users, on(["user"]).right(["uid"]), How::Full).sort(["user:desc"])
        },
        model: |shop| {
            let orders = shop.by(|order| order.user);
            let row = |user| {
                let spent = orders.get(user).map(|orders| total(orders));
                format!("{user},{},{}", cell(spent), cell(shop.cities.get(user)))
            };
            let users = BTreeSet::from_iter(orders.keys().chain(shop.cities.keys()));
            csv("user,sum_amount,city", users.into_iter().rev().map(row))
        },
    }
    .check();
}

#[test]
fn semi_and_anti_joins_and_the_first_of_each_group() {
    Case {
        job: |_, [orders, users, tags]| {
            orders
                .join(tags, on(["item"]).keep_order(), How::Semi)
                .join(users, on(["user"]).right(["uid"]).keep_order(), How::Anti)
                .group_by(["item"])
                .order_by(["amount:desc"])
                .first(2)
                .limit(25)
        },
        model: |shop| {
            let is_kept = |order| !shop.tags(order).is_empty() && shop.city(order).is_none();
            let largest = |mut orders: Vec<&Order>| {
                orders.sort_by_key(|order| -order.amount);
                Vec::from_iter(orders.into_iter().take(2).map(Order::line))
            };
            let items = shop.by(|order| is_kept(order).then_some(order.item));
            csv("id,user,item,amount,note", items.into_values().flat_map(largest).take(25))
        },
    }
    .check();
}

#[test]
fn an_as_of_join_of_a_table_with_itself() {
    Case {
        job: |_, [orders, ..]| {
            let refunds = orders.clone().filter("amount < 0").select(["user", "id", "amount"]);
            let refunds = refunds.rename("id", "refund");
            let joined =
                orders.join(refunds, on(["user"]).as_of("id", "refund").keep_order(), How::Left);
            joined.select(["id", "refund", "amount_right"])
        },
        model: |shop| {
            let row = |order: &Order| {
                let is_refund = |other: &&Order| {
                    other.amount < 0 && other.user.is_some() && other.user == order.user
                };
                let refund = shop.orders[..=order.id].iter().rfind(is_refund);
                let (id, amount) = refund.map(|refund| (refund.id, refund.amount)).unzip();
                format!("{},{},{}", order.id, cell(id), cell(amount))
            };
            csv("id,refund,amount_right", shop.orders.iter().map(row))
        },
    }
    .check();
}

#[test]
fn a_cached_table_is_used_twice() {
    Case {
        job: |_, [orders, ..]| {
            let sorted = orders.sort(["amount"]).cache();
            let ends = sorted.clone().group_by(["item"]).aggregate([first("id"), last("note")]);
            sorted.select(["id", "item"]).join(ends, on(["item"]).keep_order(), How::Inner)
        },
        model: |shop| {
            let sorted =
                Vec::from_iter(shop.by(|order| Some(order.amount)).into_values().flatten());
            let row = |order: &&Order| {
                let alike = Vec::from_iter(sorted.iter().filter(|other| other.item == order.item));
                format!(
                    "{},{},{},{}",
                    order.id,
                    order.item,
                    alike[0].id,
                    alike[alike.len() - 1].note
                )
            };
            csv("id,item,first_id,last_note", sorted.iter().map(row))
        },
    }
    .check();
}

#[test]
fn a_union_its_distinct_rows_and_a_query() {
    Case {
        job: |job, [orders, users, tags]| {
            let buyers = orders.filter("user is not null").with_column("city", "'city' || item");
            let places = users.union(buyers.rename("user", "uid").select(["uid", "city"])).distinct();
            let query = "select city, count(*) as users from places where uid not in (select item from tags) group by city";
            job.sql(query, [("places", places), ("tags", tags)]).filter("users > 1")
        },
        model: |shop| {
            let buyers = shop.orders.iter().filter_map(|order| Some((order.user?, format!("city{}", order.item))));
            let mut cities = BTreeMap::<_, usize>::new();
            for (user, city) in BTreeSet::from_iter(buyers.chain(shop.cities.clone())) {
                *cities.entry(city).or_default() += usize::from(shop.tags.iter().all(|tag| tag.0 != user));
            }
            let rows = cities.iter().filter(|city| *city.1 > 1).map(|(city, users)| format!("{city},{users}"));
            csv("city,users", rows)
        },
    }
    .check();
}

#[test]
fn steps_between_a_join_and_a_group() {
    Case {
        job: |_, [orders, users, _]| {
            let named = orders.join(users, on(["user"]).right(["uid"]).keep_order(), How::Inner);
            let balances = named.select(["city", "amount", "note"]).map_reduce(
                ["balance:num", "note"],
                |rows| {
                    let pairs = rows.pairs(|row, out| {
                        out.emit(row.cell(0)?, (row.cell(1)?.parse::<i64>()?, row.cell(2)?))
                    });
                    pairs.exchange(KeyLayout::group_by([Field::TEXT])).arrange().reduce(
                        |_, orders, out| {
                            let mut balance = 0;
                            while let Some((amount, note)) = orders.next()? {
                                balance += amount;
                                out.write((balance, note))?;
                            }
                            Ok(())
                        },
                    )
                },
            );
            balances.group_by(["balance"]).aggregate([count(), last("note")])
        },
        model: |shop| {
            let mut balances = BTreeMap::<_, Vec<_>>::new();
            for orders in shop.by(|order| shop.city(order)).values() {
                for (at, order) in orders.iter().enumerate() {
                    balances.entry(total(&orders[..=at])).or_default().push(order.note);
                }
            }
            let row = |(balance, notes): (i64, Vec<&str>)| {
                format!("{balance},{},{}", notes.len(), notes[notes.len() - 1])
            };
            csv("balance,count,last_note", balances.into_iter().map(row))
        },
    }
    .check();
}

#[test]
fn steps_that_read_two_tables_and_one_of_them_twice() {
    Case {
        job: |job, [orders, _, tags]| {
            let sold = orders.group_by(["item"]).aggregate([sum("amount")]);
            let names = ["item:num", "sold:num", "tags:num"];
            let counted =
                job.map_reduce([sold, tags.clone().sort(["tag"])], names, |_, [sold, tags]| {
                    let sold =
                        sold.pairs(|row, out| out.emit(row.cell(0)?, row.cell(1)?.parse::<i64>()?));
                    let [once, again] = [tags.clone(), tags]
                        .map(|tags| tags.pairs(|row, out| out.emit(row.cell(0)?, ())));
                    let items = sold
                        .cogroup(once)
                        .cogroup(again)
                        .inner()
                        .exchange(KeyLayout::group_by([Field::NUM]));
                    items.arrange().reduce(|item, (sold, once, again), out| {
                        out.write((item, sold.sum()?, once.len() + again.len()))
                    })
                });
            tags.join(counted, on(["item"]).keep_order(), How::Inner)
        },
        model: |shop| {
            let items = shop.by(|order| Some(order.item));
            let row = |(item, tag): &(u32, String)| {
                let orders = items.get(item)?;
                Some(format!("{item},{tag},{},{}", total(orders), 2 * shop.tags(orders[0]).len()))
            };
            csv("item,tag,sold,tags", shop.tags.iter().filter_map(row))
        },
    }
    .check();
}
