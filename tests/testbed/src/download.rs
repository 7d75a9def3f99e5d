//! One file, served over HTTP on loopback.

use bytes::Bytes;

use crate::loopback::{HttpServer, respond};

pub struct Download(HttpServer);

impl Download {
    /// Answers 403 to a request that lacks this query, as a presigned URL does.
    pub async fn start(content: impl Into<Bytes>, query: &'static str) -> Self {
        let content = content.into();
        let answer = move |request: http::Request<Bytes>| {
            let is_signed = request.uri().query().unwrap_or_default() == query;
            std::future::ready(Ok(if is_signed { respond(200, content.clone()) } else { respond(403, "") }))
        };
        Self(HttpServer::start(answer).await)
    }

    /// Without a path: every path has the file.
    pub fn url(&self) -> String {
        self.0.url()
    }
}
