//! The headers that a load balancer adds, by its attributes and its listener's.

use http::header::{HeaderMap, HeaderName, HeaderValue, SERVER};

use super::matching::Seen;
use crate::model::{Listener, LoadBalancer, MutualTlsMode};

const FORWARDED_FOR: &str = "x-forwarded-for";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct HeaderChanges {
    /// `None` removes the header.
    of_request: Vec<(String, Option<String>)>,
    of_response: Vec<(String, String)>,
    names_server: bool,
}

impl HeaderChanges {
    pub fn new(lb: &LoadBalancer, listener: &Listener, seen: &Seen) -> Self {
        let mut of_request = vec![
            ("x-forwarded-proto".to_owned(), Some(listener.protocol.as_str().to_ascii_lowercase())),
            ("x-forwarded-port".to_owned(), Some(listener.port.to_string())),
        ];
        match lb.attributes["routing.http.xff_header_processing.mode"].as_str() {
            "preserve" => {}
            "remove" => of_request.push((FORWARDED_FOR.into(), None)),
            _ => {
                let earlier = seen.request.header_values(FORWARDED_FOR).map(str::to_owned);
                let chain: Vec<_> = earlier.chain([seen.client.to_string()]).collect();
                of_request.push((FORWARDED_FOR.into(), Some(chain.join(", "))));
            }
        }
        let renamed = |key: &str| match listener.attributes[&format!("routing.http.request.{key}.header_name")].as_str()
        {
            "" => key.replace('_', "-"),
            name => name.to_owned(),
        };
        let certificate = seen.request.client_certificate.as_ref();
        of_request.extend(match listener.mutual_tls.mode {
            MutualTlsMode::Off => None,
            MutualTlsMode::Passthrough => Some((renamed("x_amzn_mtls_clientcert"), certificate.map(|it| it.escaped()))),
            MutualTlsMode::Verify => {
                Some((renamed("x_amzn_mtls_clientcert_subject"), certificate.map(|it| it.subject.clone())))
            }
        });
        let of_response =
            listener.attributes.iter().filter(|(_, value)| !value.is_empty()).filter_map(|(key, value)| {
                let name = key.strip_prefix("routing.http.response.")?.strip_suffix(".header_value")?;
                Some((name.replace('_', "-"), value.clone()))
            });
        let names_server = listener.attributes["routing.http.response.server.enabled"] == "true";
        Self { of_request, of_response: of_response.collect(), names_server }
    }

    pub fn apply_to_request(&self, headers: &mut HeaderMap) {
        for (name, value) in &self.of_request {
            headers.remove(name);
            value.iter().for_each(|value| set(headers, name, value));
        }
    }

    pub fn apply_to_response(&self, headers: &mut HeaderMap) {
        self.of_response.iter().for_each(|(name, value)| set(headers, name, value));
        if self.names_server {
            headers.entry(SERVER).or_insert(HeaderValue::from_static("awselb/2.0"));
        }
    }
}

/// Names and values have been validated, or came in a header themselves.
pub(super) fn set(headers: &mut HeaderMap, name: &str, value: &str) {
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
        headers.insert(name, value);
    }
}
