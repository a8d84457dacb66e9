//! A weighted sample of keys, and the cuts that it suggests.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Cuts;
use super::hot_keys::{HotKey, PieceLimits};
use super::map_output::MapOutput;
use super::record::shared_prefix;
use super::sort_buffer::SortBuffer;

/// Keys that stand for all the records of a shuffle.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sample {
    /// The keys, end to end.
    keys: Vec<u8>,
    /// For each key, its length, how many records it stands for, and their position in the input.
    entries: Vec<(u32, f32, u64)>,
    /// The estimated size of all records.
    bytes: f64,
    most_keys: usize,
    most_bytes: usize,
    /// One key of this many is kept. It doubles whenever the sample is full.
    keeps_one_in: u64,
    random: u64,
}

impl Sample {
    pub fn new(most_keys: usize, most_bytes: usize) -> Self {
        let (keys, entries) = Default::default();
        Self { keys, entries, bytes: 0.0, most_keys, most_bytes, keeps_one_in: 1, random: 1 }
    }

    /// Offers the key of a record of `size` bytes that stands for `weight` records.
    #[inline]
    pub fn offer(&mut self, key: &[u8], size: usize, weight: f64) {
        self.offer_at(key, size, weight, || 0);
    }

    #[inline]
    fn offer_at(&mut self, key: &[u8], size: usize, weight: f64, position: impl Fn() -> u64) {
        self.bytes += size as f64 * weight;
        if self.draw() & (self.keeps_one_in - 1) == 0 {
            self.keys.extend_from_slice(key);
            let weight = (weight * self.keeps_one_in as f64) as f32;
            self.entries.push((key.len() as u32, weight, position()));
            self.fit();
        }
    }

    #[inline]
    fn fit(&mut self) {
        while self.entries.len() > 1
            && (self.entries.len() > self.most_keys || self.keys.len() > self.most_bytes)
        {
            self.thin();
        }
    }

    /// Offers the group keys of a padded map output, each of whose records stands for `weight`. Those lie
    /// evenly over `positions`.
    pub fn offer_groups(&mut self, map_output: &MapOutput, weight: f64, positions: Range<u64>) {
        let step = (positions.end - positions.start) / map_output.records.len().max(1) as u64;
        for (entry, nth) in map_output.records.iter().zip(0..) {
            let key = self.shortened(entry.record(&map_output.bytes).group_key());
            self.offer_at(key, entry.size as usize, weight, || positions.start + nth * step);
        }
    }

    /// As [`offer`](Self::offer), for a group key.
    #[inline]
    pub fn offer_group(&mut self, key: &[u8], size: usize, weight: f64) {
        self.offer(self.shortened(key), size, weight);
    }

    /// Of a long group key the start will do, since a cut need not be a key.
    #[inline]
    fn shortened<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        &key[..key.len().min(self.most_bytes / 64)]
    }

    /// A linear congruential generator's high bits: a fixed stride would be biased on periodic data.
    #[inline]
    fn draw(&mut self) -> u64 {
        self.random = self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        self.random >> 24
    }

    /// Keeps one key of every two.
    #[cold]
    fn thin(&mut self) {
        let (keys, entries) = (std::mem::take(&mut self.keys), std::mem::take(&mut self.entries));
        let mut start = 0;
        for pair in entries.chunks(2) {
            let kept = self.draw() as usize % pair.len();
            let key_start = start + kept * pair[0].0 as usize;
            self.keys.extend_from_slice(&keys[key_start..][..pair[kept].0 as usize]);
            self.entries.push((pair[kept].0, pair.iter().map(|entry| entry.1).sum(), pair[kept].2));
            start += pair.iter().map(|entry| entry.0 as usize).sum::<usize>();
        }
        self.keeps_one_in = (self.keeps_one_in * 2).min(1 << 39);
    }

    /// Adds another worker's sample.
    pub fn absorb(&mut self, other: Self) {
        self.keys.extend(other.keys);
        self.entries.extend(other.entries);
        self.bytes += other.bytes;
        self.fit();
    }

    /// How many keys it has kept.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// One of its keys, if their length has left it fewer than `wanted` of them.
    pub fn long_key_if_fewer_than(&self, wanted: usize) -> Option<&[u8]> {
        const LONG_KEY: usize = 256;
        let &(len, ..) = self.entries.first()?;
        let is_thin = self.keeps_one_in > 1 && self.len() < wanted;
        (is_thin && self.keys.len() > LONG_KEY * self.len()).then(|| &self.keys[..len as usize])
    }

    /// The estimated size of all records.
    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    /// Cuts for about `ranges` ranges, within `parts` parts that begin at `given` keys or, without
    /// any, hold equal numbers of records.
    pub fn cuts(&self, ranges: usize, parts: usize, given: Vec<Vec<u8>>) -> Cuts {
        let mut map_output = MapOutput::default();
        self.iter().for_each(|(key, weight, _)| map_output.push(key, &weight.to_le_bytes(), 0));
        let sort_buffer = SortBuffer::sorted(map_output.bytes);
        let mut distinct: Vec<(&[u8], f64)> = Vec::new();
        for record in sort_buffer.records() {
            let weight = f64::from(f32::from_le_bytes(record.value().try_into().unwrap()));
            match distinct.last_mut() {
                Some((key, total)) if *key == record.key() => *total += weight,
                _ => distinct.push((record.key(), weight)),
            }
        }

        let mut part_cuts = given;
        if part_cuts.is_empty() && parts > 1 {
            part_cuts.extend(quantiles(&distinct, parts).into_iter().map(Vec::from));
            part_cuts
                .resize(parts - 1, [distinct.last().map_or(&[][..], |last| last.0), &[0]].concat());
        }
        // A cut may be as long as a row, so none is copied twice.
        let mut keys = quantiles(&distinct, ranges);
        keys.dedup_by_key(|key| key.as_ptr());
        let mut keys: Vec<_> = keys.into_iter().map(Vec::from).collect();
        // A frequent key gets a range of its own, which needs no sort.
        let share = distinct.iter().map(|entry| entry.1).sum::<f64>() / ranges as f64;
        if ranges > 1 {
            let frequent = distinct.iter().filter(|entry| entry.1 >= share);
            keys.extend(frequent.flat_map(|(key, _)| [key.to_vec(), [key, &[0][..]].concat()]));
        }
        keys.sort();
        keys.dedup();
        keys.retain(|key| !key.is_empty() && part_cuts.binary_search(key).is_err());
        let starts =
            part_cuts.iter().zip(1..).map(|(cut, nth)| nth + keys.partition_point(|key| key < cut));
        let part_starts = starts.collect();
        keys.extend(part_cuts);
        keys.sort();
        Cuts { keys, part_starts, hot_keys: Vec::new() }
    }

    /// Those of the keys with a range of their own under `cuts` that are worth cutting into pieces, in order.
    pub fn hot_keys(&self, cuts: &Cuts, limits: PieceLimits) -> Vec<HotKey> {
        let alone = (0..cuts.keys.len()).filter_map(|span| Some((cuts.only_key(span)?, span)));
        let mut sampled = BTreeMap::from_iter(alone.map(|(key, span)| (key, (span, Vec::new()))));
        let mut total = 0.0;
        for (key, weight, position) in self.iter() {
            total += f64::from(weight);
            if let Some((_, records)) = sampled.get_mut(key) {
                records.push((position, f64::from(weight)));
            }
        }
        let cut = |(span, records)| HotKey::cut(span, records, total, limits);
        sampled.into_values().filter_map(cut).collect()
    }

    /// Each key, with its weight and its position.
    fn iter(&self) -> impl Iterator<Item = (&[u8], f32, u64)> {
        let mut rest = &self.keys[..];
        self.entries.iter().map(move |&(len, weight, position)| {
            (rest.split_off(..len as usize).unwrap(), weight, position)
        })
    }
}

/// Up to `count - 1` shortest keys that cut `distinct` keys into runs of equal weight. They may repeat.
fn quantiles<'k>(distinct: &[(&'k [u8], f64)], count: usize) -> Vec<&'k [u8]> {
    let share = distinct.iter().map(|entry| entry.1).sum::<f64>() / count as f64;
    let (mut cuts, mut before) = (Vec::new(), 0.0);
    for pair in distinct.windows(2) {
        let [(low, passed), (high, weight)] = *pair else { unreachable!() };
        before += passed;
        while cuts.len() + 1 < count && before + weight / 2.0 >= share * (cuts.len() + 1) as f64 {
            cuts.push(&high[..=shared_prefix(low, high)]);
        }
    }
    cuts
}
