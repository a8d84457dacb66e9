//! Hides the credentials of URLs in a text that a message repeats, such as a query or a flag.

use std::ops::Range;

use super::url::has_user;

/// Where the URLs of `text` have a `USER:SECRET`, or parameters such as a signed URL's. They are in order.
fn secrets(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (at, mark) in text.match_indices("://") {
        let start = at + mark.len();
        if found.last().is_some_and(|last| last.end > start) {
            continue;
        }
        let ends_url = |symbol: char| symbol.is_whitespace() || "'\"`".contains(symbol);
        let rest = text[start..].split(ends_url).next().unwrap_or_default();
        let scheme = text[..at].trim_end_matches(|symbol: char| symbol.is_ascii_alphanumeric());
        let has_user = has_user(&text[scheme.len()..start + rest.len()]);
        let host = rest.rfind('@').filter(|_| has_user).unwrap_or(0);
        found.extend(has_user.then_some(start..start + host));
        found.extend(parameters(&rest[host..]).map(|at| start + host + at..start + rest.len()));
    }
    found
}

/// Where the `NAME=VALUE` after the `?` of `url` starts. Any other `?` belongs to a glob.
fn parameters(url: &str) -> Option<usize> {
    let at = url.find('?')? + 1;
    let (name, _) = url[at..].split_once('=')?;
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    (!name.is_empty() && name.bytes().all(is_in_name)).then_some(at)
}

fn replaced(text: &str, stars: impl Fn(&str) -> usize) -> String {
    let mut shown = text.to_owned();
    for secret in secrets(text).into_iter().rev() {
        shown.replace_range(secret.clone(), &"*".repeat(stars(&text[secret])));
    }
    shown
}

/// `text` with `***` for each secret. What is [`starred`] already keeps its length.
pub(crate) fn without_secrets(text: &str) -> String {
    replaced(text, |secret| if secret.bytes().all(|byte| byte == b'*') { secret.len() } else { 3 })
}

/// `text` with a star for each character of a secret, so that a caret under it stays in its place.
pub(crate) fn starred(text: &str) -> String {
    replaced(text, |secret| secret.chars().count())
}

/// `message` without the secrets of any URL. It may repeat only a piece of a URL that is in one of the
/// `typed` texts, since a parser divides a value at its colons, and a long value is cut short.
pub(crate) fn redacted<'t>(message: &str, typed: impl IntoIterator<Item = &'t str>) -> String {
    let mut shown = without_secrets(message);
    for text in typed {
        for place in secrets(text) {
            let secret = &text[place];
            if let Some((_, password)) = secret.rsplit_once(':').filter(|own| !own.1.is_empty()) {
                shown = shown.replace(&format!("{secret}@"), "***@");
                shown = shown.replace(&format!("{password}@"), "***@");
                shown = without_cut(&without_cut(&shown, secret), password);
            } else {
                shown = without_cut(&shown, secret);
            }
            shown = shown.replace(&format!("?{secret}"), "?***");
        }
    }
    shown
}

/// `message` without any start of `secret` at the end of a quoted value that was cut short.
fn without_cut(message: &str, secret: &str) -> String {
    const CUT: &str = "\"...";
    let hidden = |part: &str| {
        let value = part.strip_suffix(CUT)?;
        let mut starts = (1..=secret.len()).rev().filter_map(|end| secret.get(..end));
        Some(format!("{}***{CUT}", starts.find_map(|start| value.strip_suffix(start))?))
    };
    message.split_inclusive(CUT).map(|part| hidden(part).unwrap_or_else(|| part.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secrets_are_hidden() {
        for (text, shown) in [
            ("from 's3://id:a/b+c@logs/x' t", "from 's3://***@logs/x' t"),
            ("'s3://i:s@a','hdfs://u:p@nn:8020/b'", "'s3://***@a','hdfs://***@nn:8020/b'"),
            ("s3://id:123/4@logs", "s3://***@logs"),
            ("https://u:p@host/k?X-Amz-Signature=ab&x=1 is", "https://***@host/k?*** is"),
            ("é://ü:ß@h", "é://***@h"),
        ] {
            assert_eq!(without_secrets(text), shown);
            assert_eq!(starred(text).chars().count(), text.chars().count());
            assert_eq!(without_secrets(&starred(text)), starred(text));
        }
        for text in ["hdfs://nn:8020/a@b", "s3://logs/ann@x.org/", "s3://logs/2016-1?/dt=1", "://"]
        {
            assert_eq!(without_secrets(text), text);
        }
    }
}
