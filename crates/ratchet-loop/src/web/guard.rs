//! Who may ask. Without a token: only programs on this machine, and no web page but our own.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use ratchet_core::{Error, Result};
use serde::Deserialize;

use super::peer;
use super::request::Refusal;

pub const TOKEN_VARIABLE: &str = "RATCHET_TOKEN";
const SHORTEST_TOKEN: usize = 16;
const COOKIE: &str = "ratchet_token=";

const ON_EVERY_ANSWER: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
pub struct Guard {
    token: Option<Arc<str>>,
}

#[derive(Deserialize)]
struct Login {
    token: String,
}

impl Guard {
    pub fn new(token: Option<&str>, address: IpAddr) -> Result<Self> {
        let hint = format!("set {TOKEN_VARIABLE} to the output of `openssl rand -hex 24`");
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.~".contains(c);
        match token {
            None if !address.is_loopback() => {
                Err(Error::invalid(format!("listening on {address} needs a token")).with_hint(hint))
            }
            Some(token) if token.len() < SHORTEST_TOKEN || !token.chars().all(is_plain) => {
                let message =
                    format!("the token must be at least {SHORTEST_TOKEN} letters, digits or `-_.~`");
                Err(Error::invalid(message).with_hint(hint))
            }
            _ => Ok(Self { token: token.map(Arc::from) }),
        }
    }

    /// An answer that takes the place of the route's, if the request is not to reach it.
    fn intercept(&self, request: &Request, client: SocketAddr) -> Option<Response> {
        let refuse = |status, why: &str| Some(Refusal::new(status, why).into_response());
        let headers = request.headers();
        let host = text(headers, header::HOST).unwrap_or_default();
        let origin =
            text(headers, header::ORIGIN).map(|origin| origin.split_once("://").unwrap_or_default().1);
        let is_foreign = matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"));
        if origin.is_some_and(|origin| !origin.eq_ignore_ascii_case(host))
            || is_foreign && request.method() != Method::GET
        {
            return refuse(StatusCode::FORBIDDEN, "the request's Origin is another site");
        }
        let Some(token) = &self.token else {
            if request.uri().path().ends_with("/approve") && peer::is_a_job(client.port()) {
                return refuse(
                    StatusCode::FORBIDDEN,
                    "approval is a person's, and this comes from an agent or a check",
                );
            }
            // Any other name is a page's own, pointed at this machine by DNS rebinding.
            let why = "the Host header is not localhost; to serve another name, set RATCHET_TOKEN";
            return if names_loopback(host) { None } else { refuse(StatusCode::FORBIDDEN, why) };
        };
        if request.uri().path() == "/health" || presented(headers).any(|given| same(given, token)) {
            return None;
        }
        match Query::<Login>::try_from_uri(request.uri()) {
            Ok(login) if same(&login.token, token) => {
                let cookie = format!("{COOKIE}{token}; Path=/; HttpOnly; SameSite=Lax; Max-Age=31536000");
                Some(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response())
            }
            _ => refuse(
                StatusCode::UNAUTHORIZED,
                "send `Authorization: Bearer TOKEN`, or open /?token=TOKEN in a browser",
            ),
        }
    }
}

pub async fn admit(
    State(guard): State<Guard>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.intercept(&request, client) {
        Some(instead) => instead,
        None => next.run(request).await,
    };
    for (name, value) in ON_EVERY_ANSWER {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

fn presented(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let bearer = text(headers, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    let cookies = text(headers, header::COOKIE).unwrap_or_default().split(';');
    bearer.into_iter().chain(cookies.filter_map(|cookie| cookie.trim().strip_prefix(COOKIE)))
}

/// Takes as long wherever the first difference is.
fn same(given: &str, token: &str) -> bool {
    let difference = given.bytes().zip(token.bytes()).fold(0, |difference, (a, b)| difference | (a ^ b));
    given.len() == token.len() && std::hint::black_box(difference) == 0
}
