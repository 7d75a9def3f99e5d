//! `berth route`.

use anyhow::bail;
use berth_core::explain::explain;
use berth_core::model::{Port, Protocol};
use berth_core::routing::Request;
use berth_core::text::quote;
use hyper::Uri;

use crate::cli::{Format, Route};
use crate::exit::{bad_input, print, print_json};
use crate::render;

pub async fn route(arguments: Route) -> anyhow::Result<()> {
    let wrong = || bad_input(format!("{} is not a URL such as https://shop.example.com/api", quote(&arguments.url)));
    let url: Uri = arguments.url.parse().map_err(|_| wrong())?;
    let (protocol, usual_port) = match url.scheme_str() {
        Some("http") => (Protocol::Http, 80),
        Some("https") => (Protocol::Https, 443),
        _ => return Err(wrong()),
    };
    let authority = url.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(wrong)?;
    let names_port = !authority.as_str().ends_with(authority.host());
    let port = if names_port { url.port_u16().ok_or_else(wrong)? } else { usual_port };
    let host = authority.host().trim_end_matches('.').to_ascii_lowercase();
    let headers = arguments.header.iter().map(|text| header(text)).collect::<anyhow::Result<Vec<_>>>()?;
    let request = Request {
        method: &arguments.method,
        host: &host,
        path: &normalise(url.path()),
        query: url.query().unwrap_or_default(),
        headers: &headers,
        source: arguments.source_ip,
    };

    let forecast = super::input::forecast(&arguments.input, &arguments.flags).await?;
    if let Some(error) = &forecast.report.policy_error {
        bail!("{error}");
    }
    let answers = explain(&forecast, Port { port, protocol }, &request);
    match arguments.output {
        Format::Text => print(&render::answers(&answers, &forecast.report))?,
        Format::Json => print_json(&serde_json::json!({"answers": answers}))?,
    }
    if answers.is_empty() {
        bail!("no load balancer serves {host}");
    }
    Ok(())
}

fn header(text: &str) -> anyhow::Result<(String, String)> {
    let parts = text.split_once(':').filter(|(name, _)| !name.trim().is_empty());
    let (name, value) = parts.ok_or_else(|| bad_input(format!("--header {} is not NAME: VALUE", quote(text))))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Decodes the escapes of characters that need none (RFC 3986, section 6.2.2.2).
fn unescape(path: &str) -> String {
    let decode = |piece: &str| {
        let (hex, rest) = piece.split_at_checked(2)?;
        let byte = u8::from_str_radix(hex, 16).ok()?;
        (byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)).then(|| format!("{}{rest}", char::from(byte)))
    };
    let mut pieces = path.split('%');
    let head = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(head, |path, piece| path + &decode(piece).unwrap_or_else(|| format!("%{piece}")))
}

/// Resolves needless escapes, `.` and `..`, as a load balancer does before a rule sees the path.
fn normalise(path: &str) -> String {
    let path = unescape(path);
    let mut segments = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            other => segments.push(other),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        segments.push("");
    }
    format!("/{}", segments.join("/"))
}
