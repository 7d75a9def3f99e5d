//! The binary header of the PROXY protocol, version 2.

use std::io;
use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::model::Transport;

const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const VERSION_AND_COMMAND: u8 = 0x21;
/// A field that means nothing. AWS pads its headers too, so a reader has to go by the length.
const PADDING: &[u8] = &[0x04, 0, 2, 0, 0];

/// Both addresses are of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyHeader {
    pub source: SocketAddr,
    /// The load balancer's private address, and the listener's port.
    pub destination: SocketAddr,
}

impl ProxyHeader {
    pub(super) fn encode(&self, transport: Transport) -> Vec<u8> {
        let octets = |end: SocketAddr| match end.ip() {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        };
        let ends = [self.source, self.destination];
        let body = [ends.map(octets).concat(), ends.map(|end| end.port().to_be_bytes()).concat(), PADDING.to_vec()];
        let body = body.concat();
        let family = if self.source.is_ipv4() { 0x10 } else { 0x20 };
        let kind = family | if transport == Transport::Tcp { 1 } else { 2 };
        [SIGNATURE, &[VERSION_AND_COMMAND, kind], &(body.len() as u16).to_be_bytes(), &body].concat()
    }

    /// Takes a header from the front of a stream, if it starts as one does.
    pub(super) async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Self>> {
        let start = stream.fill_buf().await?;
        if start.is_empty() || !SIGNATURE.starts_with(&start[..start.len().min(SIGNATURE.len())]) {
            return Ok(None);
        }
        let mut head = [0; 16];
        stream.read_exact(&mut head).await?;
        let mut body = vec![0; u16::from_be_bytes([head[14], head[15]]).into()];
        stream.read_exact(&mut body).await?;
        let header = match (head[12], head[13] >> 4) {
            (VERSION_AND_COMMAND, 1) => Self::decode::<4>(&body),
            (VERSION_AND_COMMAND, 2) => Self::decode::<16>(&body),
            _ => None,
        };
        header.map(Some).ok_or_else(|| io::Error::other("the PROXY header is malformed"))
    }

    fn decode<const N: usize>(body: &[u8]) -> Option<Self>
    where
        IpAddr: From<[u8; N]>,
    {
        let (source, rest) = body.split_first_chunk::<N>()?;
        let (destination, rest) = rest.split_first_chunk::<N>()?;
        let &[a, b, c, d] = rest.first_chunk::<4>()?;
        Some(Self {
            source: SocketAddr::new(IpAddr::from(*source), u16::from_be_bytes([a, b])),
            destination: SocketAddr::new(IpAddr::from(*destination), u16::from_be_bytes([c, d])),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_are_those_of_the_specification() {
        let header = ProxyHeader { source: ([1, 2, 3, 4], 0x0506).into(), destination: ([7, 8, 9, 10], 443).into() };
        let signature = [0x0d, 0x0a, 0x0d, 0x0a, 0x00, 0x0d, 0x0a, 0x51, 0x55, 0x49, 0x54, 0x0a];
        let rest = [0x21, 0x11, 0, 17, 1, 2, 3, 4, 7, 8, 9, 10, 5, 6, 1, 0xbb, 4, 0, 2, 0, 0];
        assert_eq!(header.encode(Transport::Tcp), [&signature[..], &rest].concat());
        assert_eq!(header.encode(Transport::Udp)[13], 0x12);
    }
}
