//! HTTP requests whose answers are bounded in time and size. Redirects and proxies are not followed.

use std::error::Error;
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{ClientBuilder, Response, StatusCode, redirect};
use tokio::sync::Semaphore;

use super::descriptors;
use super::endpoint::Endpoint;
use super::token::Token;
use crate::failure::Failure;

pub struct Client {
    http: reqwest::Client,
    timeout: Duration,
    /// A request takes one, so that there is a descriptor for it.
    permits: Semaphore,
}

/// A body that starts like a JSON object.
pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Client {
    pub fn new(
        hosts: &[Endpoint],
        token: Option<&Token>,
        timeout: Duration,
    ) -> Result<Self, Failure> {
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        if let Some(authorization) = token.and_then(Token::header) {
            headers.insert(AUTHORIZATION, authorization);
        }
        let builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .default_headers(headers);
        // Otherwise the kernel would give up on a silent host after 30 s, whatever the timeout.
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(None);
        let most_requests = descriptors::most_requests(hosts.len());
        let builder = match most_requests {
            Some(_) => builder.pool_max_idle_per_host(0),
            None => builder,
        };
        let http = with_tls(builder, hosts.iter().any(|host| host.secure))?.build();
        Ok(Self {
            http: http.map_err(Failure::cannot("make an HTTP client"))?,
            timeout,
            permits: Semaphore::new(most_requests.unwrap_or(Semaphore::MAX_PERMITS)),
        })
    }

    /// The error is a reason to show beside the host.
    pub async fn get_json(&self, url: &str, limit: usize) -> Result<Reply, String> {
        // The wait for a permit is not the host's doing, so the clock starts after it.
        let _permit = self.permits.acquire().await.map_err(root_cause)?;
        match tokio::time::timeout(self.timeout, self.exchange(url, limit)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(format!("timed out after {:?}", self.timeout)),
        }
    }

    async fn exchange(&self, url: &str, limit: usize) -> Result<Reply, String> {
        let response = self.http.get(url).send().await.map_err(root_cause)?;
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

/// Trusts the system's certificates, or those in `SSL_CERT_FILE`. Plain HTTP must work without any.
#[cfg(feature = "tls")]
fn with_tls(builder: ClientBuilder, uses_https: bool) -> Result<ClientBuilder, Failure> {
    let mut roots = rustls::RootCertStore::empty();
    if uses_https {
        let found = rustls_native_certs::load_native_certs();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            let cause = found.errors.first().map(ToString::to_string);
            let cause = cause.unwrap_or("the system has none".to_owned());
            return Err(Failure::cannot("load certificates for https")(cause));
        }
    }
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but aws-lc takes minutes to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(Failure::cannot("set up https"))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(builder.tls_backend_preconfigured(tls))
}

#[cfg(not(feature = "tls"))]
fn with_tls(builder: ClientBuilder, uses_https: bool) -> Result<ClientBuilder, Failure> {
    if uses_https {
        return Err(Failure::Input(
            "this build has no https; install it with the `tls` feature".to_owned(),
        ));
    }
    Ok(builder)
}

/// Gives up at the first sign that the body is too large, or is no JSON object.
async fn json_body(mut response: Response, limit: usize) -> Result<Vec<u8>, String> {
    let status = response.status();
    let mut body = Vec::new();
    let mut started = false;
    while let Some(bytes) = response.chunk().await.map_err(root_cause)? {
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
