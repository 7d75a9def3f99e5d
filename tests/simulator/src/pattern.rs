//! The two kinds of wildcard that AWS has, regular expressions, and character sets.

use regex_lite::RegexBuilder;

/// Matches with `*` for any run of characters, dots and slashes included, and `?` for exactly one.
pub(crate) fn glob(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t) = (0, 0);
    let mut last_star = None;
    while t < text.len() {
        match (pattern.get(p), last_star) {
            (Some(b'*'), _) => {
                p += 1;
                last_star = Some((p, t));
            }
            (Some(&c), _) if c == b'?' || c == text[t] => (p, t) = (p + 1, t + 1),
            (_, Some((after_star, from))) => {
                (p, t) = (after_star, from + 1);
                last_star = Some((p, t));
            }
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&c| c == b'*')
}

/// Whether a name in a certificate covers a host. Here a wildcard stands for one label.
pub(crate) fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
        _ => name.eq_ignore_ascii_case(host),
    }
}

/// Whether the text has nothing but ASCII letters, digits and the characters in `others`.
pub(crate) fn made_of(text: &str, others: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

/// Whether the text is a token of RFC 7230, as the names of headers and cookies are.
pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty() && made_of(text, "!#$%&'*+-.^_`|~")
}

/// Like an ALB, this takes no look-around, back-references or Unicode classes.
pub(crate) fn is_regex(pattern: &str) -> bool {
    !pattern.is_empty() && RegexBuilder::new(pattern).build().is_ok()
}

/// Whether a regular expression matches anywhere in the text.
pub(crate) fn finds(pattern: &str, text: &str, ignore_case: bool) -> bool {
    RegexBuilder::new(pattern).case_insensitive(ignore_case).build().is_ok_and(|regex| regex.is_match(text))
}

/// Whether the text has nothing but visible ASCII characters and spaces.
pub(crate) fn is_visible(text: &str) -> bool {
    text.chars().all(|c| c == ' ' || c.is_ascii_graphic())
}

/// Whether the text may be a key or a value among the tags of ELBv2 or ACM.
pub(crate) fn is_tag_text(text: &str, longest: usize) -> bool {
    text.chars().count() <= longest && text.chars().all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c))
}
