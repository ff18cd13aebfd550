//! Lets one port stand for both services, so that `AWS_ENDPOINT_URL` is the only setting needed.

use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_LENGTH, TRANSFER_ENCODING};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use s3s::Body;
use s3s::service::{S3Service, S3ServiceBuilder};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::store::Store;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
struct Gateway {
    dynamodb: SocketAddr,
    client: Client<HttpConnector, Incoming>,
    s3: S3Service,
}

pub(super) async fn serve(listener: TcpListener, dynamodb: SocketAddr, store: Store) {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let client = Client::builder(TokioExecutor::new()).build(connector);
    let gateway = Gateway { dynamodb, client, s3: S3ServiceBuilder::new(store).build() };
    let mut connections = JoinSet::new();
    loop {
        // One connection's failure must not stop the server.
        let Ok((stream, _)) = listener.accept().await else { continue };
        let _ = stream.set_nodelay(true);
        let gateway = gateway.clone();
        let service = service_fn(move |request| gateway.clone().answer(request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

impl Gateway {
    async fn answer(self, mut request: Request<Incoming>) -> Result<Response<Body>, Failure> {
        if request.headers().contains_key("x-amz-target") {
            *request.uri_mut() = format!("http://{}/", self.dynamodb).try_into()?;
            return Ok(self.client.request(request).await?.map(Body::from));
        }
        // The signature is stripped, so that any credentials pass. Checking it would need their secret.
        let (mut head, body) = request.into_parts();
        head.headers.remove(AUTHORIZATION);
        let mut body = body.collect().await?.to_bytes();
        if head.headers.contains_key("x-amz-decoded-content-length") {
            body = without_chunk_headers(&body).ok_or("the body is not in aws-chunked encoding")?;
        }
        head.headers.remove(TRANSFER_ENCODING);
        head.headers.insert(CONTENT_LENGTH, body.len().into());
        Ok(self.s3.call(Request::from_parts(head, body.into())).await?)
    }
}

/// Decodes an `aws-chunked` body. The s3s crate does that only for requests whose signature it checks.
fn without_chunk_headers(mut chunks: &[u8]) -> Option<Bytes> {
    let mut body = Vec::with_capacity(chunks.len());
    loop {
        let (header, rest) = chunks.split_at(chunks.iter().position(|&byte| byte == b'\n')? + 1);
        let length = usize::from_str_radix(str::from_utf8(header).ok()?.split([';', '\r']).next()?, 16).ok()?;
        if length == 0 {
            return Some(body.into());
        }
        let (chunk, rest) = rest.split_at_checked(length)?;
        body.extend_from_slice(chunk);
        chunks = rest.strip_prefix(b"\r\n")?;
    }
}
