//! `/healthz`, which says that the process runs, `/readyz`, which says that it has planned on whole caches, and
//! `/metrics`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::blocking;
use crate::metrics::Metrics;

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("--http-addr: cannot listen on {address}"))
}

pub async fn serve(listener: TcpListener, ready: watch::Receiver<bool>, metrics: Metrics) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, which trying again at once would not mend.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let (ready, metrics) = (ready.clone(), metrics.clone());
        let service = service_fn(move |request| {
            let response = match request.uri().path() {
                "/metrics" => scrape(&metrics),
                "/readyz" if !*ready.borrow() => plain(StatusCode::SERVICE_UNAVAILABLE),
                "/readyz" | "/healthz" => plain(StatusCode::OK),
                _ => plain(StatusCode::NOT_FOUND),
            };
            std::future::ready(Ok::<_, Infallible>(response))
        });
        tokio::spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}

fn plain(status: StatusCode) -> Response<String> {
    let mut response = Response::new(format!("{status}\n"));
    *response.status_mut() = status;
    response
}

fn scrape(metrics: &Metrics) -> Response<String> {
    let Ok(text) = blocking::in_place(|| metrics.render()) else { return plain(StatusCode::INTERNAL_SERVER_ERROR) };
    let mut response = Response::new(text);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
    response
}
