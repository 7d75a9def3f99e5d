//! The two ways in for the SDK: a loopback socket, and an HTTP client that needs no socket.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Mutex;

use aws_config::{BehaviorVersion, ConfigLoader, Region};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;

use crate::api::wire;
use crate::loopback::{Acceptor, serve_http};
use crate::model::Transport;
use crate::simulator::Simulator;
use crate::traffic::Flow;

impl Simulator {
    /// Answers one HTTP request to AWS. A lost reply is an error.
    async fn answer(&self, request: http::Request<Bytes>) -> io::Result<http::Response<Bytes>> {
        match self.world(|world| world.config.delays.call) {
            delay if delay.is_zero() => tokio::task::yield_now().await,
            delay => tokio::time::sleep(delay).await,
        }
        let request = match wire::decode(&request) {
            Ok(decoded) => decoded,
            Err(error) => return Ok(wire::refuse(&request, &error)),
        };
        let (service, action) = (request.service, request.action.clone());
        let lost = || io::Error::new(io::ErrorKind::ConnectionReset, "the simulator dropped the connection");
        Ok(wire::encode(service, &action, self.call(request).ok_or_else(lost)?))
    }

    /// An HTTP client for the SDK that calls the simulator directly, whatever the endpoint. It works in paused time.
    pub fn http_client(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(InProcess(self.clone()));
        http_client_fn(move |_, _| connector.clone())
    }

    /// SDK settings with [`Simulator::http_client`], the region and made-up credentials. They ignore the environment.
    pub fn sdk_loader(&self) -> ConfigLoader {
        self.isolated_loader().http_client(self.http_client())
    }

    fn isolated_loader(&self) -> ConfigLoader {
        let loader = aws_config::defaults(BehaviorVersion::latest()).empty_test_environment();
        loader.region(Region::new(self.config().region)).test_credentials()
    }

    /// Serves every service's API on a free loopback port.
    pub async fn serve(&self) -> io::Result<Server> {
        let simulator = self.clone();
        let api = Acceptor::start(move |stream| {
            let simulator = simulator.clone();
            serve_http(stream, move |request| {
                let simulator = simulator.clone();
                async move { simulator.answer(request).await }
            })
        })?;
        let runtime = tokio::runtime::Handle::current();
        Ok(Server { simulator: self.clone(), api, runtime, listeners: Mutex::default() })
    }
}

#[derive(Debug)]
struct InProcess(Simulator);

impl HttpConnector for InProcess {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let simulator = self.0.clone();
        HttpConnectorFuture::new(async move {
            let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
            let request = request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
            let response = simulator.answer(request).await.map_err(|error| ConnectorError::io(error.into()))?;
            HttpResponse::try_from(response.map(SdkBody::from)).map_err(|error| ConnectorError::user(error.into()))
        })
    }
}

/// What a socket stands for: a load balancer's DNS name, a port, and the address that clients seem to have.
pub(crate) type Door = (String, u16, Option<IpAddr>);

/// The simulator's sockets. Dropping it closes them.
pub struct Server {
    simulator: Simulator,
    api: Acceptor,
    runtime: tokio::runtime::Handle,
    listeners: Mutex<BTreeMap<(Transport, Door), Acceptor>>,
}

impl Server {
    /// The value for `AWS_ENDPOINT_URL`.
    pub fn endpoint(&self) -> String {
        format!("http://{}:{}", Ipv4Addr::LOCALHOST, self.api.address.port())
    }

    /// Like [`Simulator::sdk_loader`], but over the socket.
    pub fn sdk_loader(&self) -> ConfigLoader {
        self.simulator.isolated_loader().endpoint_url(self.endpoint())
    }

    /// The loopback address that stands for a port of a load balancer. It is opened on first use and then stays.
    /// While a client could not reach that port, connections to it are closed unanswered.
    pub fn listener_address(&self, dns_name: &str, port: u16) -> io::Result<SocketAddr> {
        self.listener_address_for(dns_name, port, None)
    }

    /// Like [`Server::listener_address`], for connections that seem to come from `client`.
    pub fn listener_address_for(&self, dns_name: &str, port: u16, client: Option<IpAddr>) -> io::Result<SocketAddr> {
        let (simulator, door) = (self.simulator.clone(), (dns_name.to_owned(), port, client));
        self.open((Transport::Tcp, door.clone()), || {
            Acceptor::start(move |stream| simulator.clone().carry(door.clone(), stream))
        })
    }

    /// Like [`Server::listener_address`], for UDP. Each datagram gets at most one reply.
    pub fn udp_listener_address(&self, dns_name: &str, port: u16) -> io::Result<SocketAddr> {
        let (simulator, flow) = (self.simulator.clone(), Flow::udp(dns_name, port));
        self.open((Transport::Udp, (dns_name.to_owned(), port, None)), || {
            Acceptor::for_datagrams(move |payload, _| {
                let (simulator, flow) = (simulator.clone(), flow.clone());
                async move { simulator.send_datagram(&flow, &payload).await.map_err(io::Error::other) }
            })
        })
    }

    fn open(&self, key: (Transport, Door), start: impl FnOnce() -> io::Result<Acceptor>) -> io::Result<SocketAddr> {
        let mut listeners = self.listeners.lock().expect("nothing panics while holding it");
        if let Some(acceptor) = listeners.get(&key) {
            return Ok(acceptor.address);
        }
        let _runtime = self.runtime.enter();
        Ok(listeners.entry(key).or_insert(start()?).address)
    }
}
