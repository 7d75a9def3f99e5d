//! `/healthz`, which says that the process runs, and `/readyz`, which says that it has planned on whole caches.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("--http-addr: cannot listen on {address}"))
}

pub async fn serve(listener: TcpListener, ready: watch::Receiver<bool>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, which trying again at once would not mend.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let ready = ready.clone();
        let service = service_fn(move |request| {
            let status = match request.uri().path() {
                "/readyz" if !*ready.borrow() => StatusCode::SERVICE_UNAVAILABLE,
                "/readyz" | "/healthz" => StatusCode::OK,
                _ => StatusCode::NOT_FOUND,
            };
            let mut response = Response::new(format!("{status}\n"));
            *response.status_mut() = status;
            std::future::ready(Ok::<_, Infallible>(response))
        });
        tokio::spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}
