//! HTTP requests whose answers are bounded in time and size. Redirects and proxies are not followed.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT, AUTHORIZATION, HeaderValue};
use hyper::{Request, Response, StatusCode};
use hyper_util::client::legacy::{self, connect::Connect, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use tokio::sync::Semaphore;

use super::descriptors;
use super::endpoint::Endpoint;
use super::token::Token;
use crate::failure::Failure;

type Pool<C> = legacy::Client<C, Empty<Bytes>>;

pub struct Client {
    transport: Transport,
    authorization: Option<HeaderValue>,
    timeout: Duration,
    /// A request holds one, so that there is a descriptor for it.
    turns: Semaphore,
}

enum Transport {
    Plain(Box<Pool<HttpConnector>>),
    #[cfg(feature = "tls")]
    Secure(Box<Pool<hyper_rustls::HttpsConnector<HttpConnector>>>),
}

/// A body that starts like a JSON object.
pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

fn pool<C: Connect + Clone>(connector: C, keep_alive: bool) -> Box<Pool<C>> {
    const LARGEST_READ: usize = 64 << 10;
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.http1_max_buf_size(LARGEST_READ);
    if !keep_alive {
        builder.pool_max_idle_per_host(0);
    }
    Box::new(builder.build(connector))
}

impl Transport {
    /// Trusts the system's certificates, or those in `SSL_CERT_FILE`.
    #[cfg(feature = "tls")]
    fn secure(keep_alive: bool) -> Result<Self, Failure> {
        let builder = hyper_rustls::HttpsConnectorBuilder::new()
            .with_provider_and_native_roots(rustls::crypto::aws_lc_rs::default_provider())
            .map_err(Failure::cannot("load certificates for https"))?;
        let connector = builder.https_or_http().enable_http1().build();
        Ok(Self::Secure(pool(connector, keep_alive)))
    }

    #[cfg(not(feature = "tls"))]
    fn secure(_keep_alive: bool) -> Result<Self, Failure> {
        Err(Failure::Input(
            "this build has no https; install it with the `tls` feature".to_owned(),
        ))
    }
}

impl Client {
    /// Certificates are loaded only if some host is `secure`.
    pub fn new(
        hosts: &[Endpoint],
        token: Option<&Token>,
        timeout: Duration,
    ) -> Result<Self, Failure> {
        let most_requests = descriptors::most_requests(hosts.len());
        let keep_alive = most_requests.is_none();
        let transport = if hosts.iter().any(|host| host.secure) {
            Transport::secure(keep_alive)?
        } else {
            Transport::Plain(pool(HttpConnector::new(), keep_alive))
        };
        Ok(Self {
            transport,
            authorization: token.and_then(Token::header),
            timeout,
            turns: Semaphore::new(most_requests.unwrap_or(Semaphore::MAX_PERMITS)),
        })
    }

    /// The error is a reason to show beside the host.
    pub async fn get_json(&self, url: &str, limit: usize) -> Result<Reply, String> {
        // The wait for a turn is not the host's doing, so the clock starts after it.
        let _turn = self.turns.acquire().await.map_err(root_cause)?;
        match tokio::time::timeout(self.timeout, self.exchange(url, limit)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(format!("timed out after {:?}", self.timeout)),
        }
    }

    async fn exchange(&self, url: &str, limit: usize) -> Result<Reply, String> {
        let mut request = Request::get(url).header(ACCEPT, "application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Empty::new()).map_err(root_cause)?;
        let pending = match &self.transport {
            Transport::Plain(pool) => pool.request(request),
            #[cfg(feature = "tls")]
            Transport::Secure(pool) => pool.request(request),
        };
        let response = pending.await.map_err(root_cause)?;
        let status = response.status();
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(format!(
                "unauthorised (HTTP {}); check --token-file",
                status.as_u16()
            ));
        }
        let body = json_body(response, limit).await?;
        Ok(Reply { status, body })
    }
}

/// Gives up at the first sign that the body is too large, or is no JSON object.
async fn json_body(response: Response<Incoming>, limit: usize) -> Result<Vec<u8>, String> {
    let status = response.status();
    let mut frames = response.into_body();
    let mut body = Vec::new();
    let mut started = false;
    while let Some(frame) = frames.frame().await {
        let Ok(bytes) = frame.map_err(root_cause)?.into_data() else {
            continue;
        };
        if !started {
            match bytes.trim_ascii_start().first() {
                Some(b'{') => started = true,
                Some(b'<') => return Err(not_json(status, "HTML")),
                Some(_) => return Err(not_json(status, "other text")),
                None => {}
            }
        }
        if body.len() + bytes.len() > limit {
            let mebibytes = limit >> 20;
            return Err(format!(
                "its answer is too large (the limit is {mebibytes} MiB)"
            ));
        }
        if body.capacity() - body.len() < bytes.len() {
            // Plain doubling could ask for nearly twice the limit.
            let doubled = 2 * body.len() + bytes.len();
            body.reserve_exact(doubled.min(limit) - body.len());
        }
        body.extend_from_slice(&bytes);
    }
    if !started {
        return Err(not_json(status, "nothing"));
    }
    Ok(body)
}

fn not_json(status: StatusCode, sent: &str) -> String {
    if status.is_success() {
        format!("it sent {sent}, not JSON")
    } else {
        format!("HTTP {status}")
    }
}

/// The outer errors only say that a request failed.
fn root_cause(error: impl Error) -> String {
    let mut cause: &dyn Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    let message = cause.to_string();
    match message.split_once(" (os error") {
        Some((words, _number)) => words.to_lowercase(),
        None => message.to_lowercase(),
    }
}
