//! Hides the credentials of URLs in a text that a message repeats, such as a query or a flag.

use std::ops::Range;

use super::url::has_user;

/// Where the URLs of `text` have a `USER:SECRET`, or parameters such as a signed URL's. They are in order.
fn secrets(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    // Python's `pathlib` turns the two slashes of a URL into one.
    for (at, _) in text.match_indices(":/") {
        let has_two_slashes = text[at..].starts_with("://");
        let start = at + ":/".len() + usize::from(has_two_slashes);
        if found.last().is_some_and(|last| last.end > start) {
            continue;
        }
        let ends_url = |symbol: char| symbol.is_whitespace() || "'\"`".contains(symbol);
        let rest = text[start..].split(ends_url).next().unwrap_or_default();
        let lead = text[..at].trim_end_matches(|symbol: char| symbol.is_ascii_alphanumeric());
        // After one slash, `ann@x.org` is the name of a directory.
        let has_colon = rest.split('/').next().is_some_and(|authority| authority.contains(':'));
        let has_user = (has_two_slashes || has_colon)
            && has_user(&format!("{}://{rest}", &text[lead.len()..at]));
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
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.&%".contains(&byte);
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
                shown = without_user(&without_user(&shown, secret), password);
                shown = without_cut(&without_cut(&shown, secret), password);
            } else {
                shown = without_cut(&shown, secret);
            }
            shown = shown.replace(&format!("?{secret}"), "?***");
        }
    }
    shown
}

/// `text` before its `end`, unless that is only the last part of a longer word.
fn before<'t>(text: &'t str, end: &str) -> Option<&'t str> {
    text.strip_suffix(end).filter(|before| !before.ends_with(char::is_alphanumeric))
}

/// `message` without `secret` where an `@` follows it.
fn without_user(message: &str, secret: &str) -> String {
    let user = format!("{secret}@");
    let hidden = |part: &str| Some(format!("{}***@", before(part, &user)?));
    message.split_inclusive(&user).map(|part| hidden(part).unwrap_or_else(|| part.into())).collect()
}

/// `message` without any start of `secret` at the end of a quoted value that was cut short.
fn without_cut(message: &str, secret: &str) -> String {
    const CUT: &str = "\"...";
    let hidden = |part: &str| {
        let value = part.strip_suffix(CUT)?;
        let mut starts = (1..=secret.len()).rev().filter_map(|end| secret.get(..end));
        Some(format!("{}***{CUT}", starts.find_map(|start| before(value, start))?))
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
            ("s3:/id:a/b@logs/x", "s3:/***@logs/x"),
            ("https://host/k?download&sig=ab", "https://host/k?***"),
            ("é://ü:ß@h", "é://***@h"),
        ] {
            assert_eq!(without_secrets(text), shown);
            assert_eq!(starred(text).chars().count(), text.chars().count());
            assert_eq!(without_secrets(&starred(text)), starred(text));
        }
        for text in [
            "hdfs://nn:8020/a@b",
            "s3://logs/ann@x.org/",
            "s3://logs/2016-1?/dt=1",
            "://",
            "hdfs:/ann@x.org",
            ":/",
        ] {
            assert_eq!(without_secrets(text), text);
        }
    }

    #[test]
    fn a_piece_of_a_secret_is_hidden_but_not_a_word_that_ends_like_it() {
        let shown = |message| redacted(message, ["s3://id:ice@logs"]);
        assert_eq!(shown(r#""ice@logs" is not a type"#), r#""***@logs" is not a type"#);
        assert_eq!(shown(r#""ic"... is not a type"#), r#""***"... is not a type"#);
        for message in ["alice@x.org", r#""a long topic"... is not a number"#] {
            assert_eq!(shown(message), message);
        }
    }
}
