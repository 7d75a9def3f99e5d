//! The URLs that redirects and transforms make of a request.

use regex_lite::Regex;

use super::Outcome;
use super::matching::Seen;
use crate::model::{Listener, Redirect, Rewrite, Transforms};
use crate::pattern::made_of;

pub(super) fn location(redirect: &Redirect, listener: &Listener, seen: &Seen) -> String {
    let (host, path, query) = (seen.host.as_str(), seen.path.as_str(), seen.query);
    let fill = |part: &str| {
        part.replace("#{protocol}", &listener.protocol.as_str().to_ascii_lowercase())
            .replace("#{host}", host)
            .replace("#{port}", &listener.port.to_string())
            .replace("#{path}", path.strip_prefix('/').unwrap_or(path))
            .replace("#{query}", query)
    };
    let protocol = fill(&redirect.protocol).to_ascii_lowercase();
    let url = format!("{protocol}://{}:{}{}", fill(&redirect.host), fill(&redirect.port), fill(&redirect.path));
    match fill(&redirect.query) {
        query if query.is_empty() => url,
        query => format!("{url}?{query}"),
    }
}

/// The host, and the path with its query, for the backend. What a transform does not match stays as it came.
pub(super) fn transform(transforms: &Transforms, seen: &Seen) -> Result<(String, String), Outcome> {
    let url = if seen.query.is_empty() { seen.path.clone() } else { format!("{}?{}", seen.path, seen.query) };
    let host = transforms.host.as_ref().and_then(|rewrite| apply(rewrite, &seen.host));
    let url = transforms.url.as_ref().and_then(|rewrite| apply(rewrite, &url));
    let bad_host = host.as_ref().filter(|host| host.is_empty() || !made_of(host, "-._:"));
    let bad_url = url.as_ref().filter(|url| !url.starts_with('/') || url.parse::<http::Uri>().is_err());
    if let Some(bad) = bad_host.or(bad_url) {
        return Err(Outcome::Error { status: 500, reason: format!("a transform gave '{bad}'") });
    }
    Ok((host.unwrap_or_else(|| seen.request.host.clone()), url.unwrap_or_else(|| seen.request.path.clone())))
}

/// Replaces the first match, if there is one.
fn apply(rewrite: &Rewrite, text: &str) -> Option<String> {
    let regex = Regex::new(&rewrite.regex).ok().filter(|regex| regex.is_match(text))?;
    // Without braces, the library would read `$1x` as a group named `1x`.
    let replacement = Regex::new(r"\$(\d)").ok()?.replace_all(&rewrite.replace, "$${${1}}");
    Some(regex.replace(text, &*replacement).into_owned())
}
