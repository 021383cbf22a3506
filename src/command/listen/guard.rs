//! Keeping other sites' pages away from the test.

use std::net::IpAddr;

use super::http::Request;

/// Sent with every response: nothing is cached, sniffed, framed, or loaded from or into another site.
pub const HEADERS: [(&str, &str); 5] = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
];

pub fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Whether the request is addressed to this server.
///
/// A site can point its own name at this machine (DNS rebinding), so the only names that are
/// answered are `localhost` and `own_name`, the one that the server was told to listen on.
pub fn is_addressed_here(request: &Request, own_name: &str) -> bool {
    let Some(host) = header(request, "Host") else { return false };
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || ["localhost", own_name].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Whether the request comes from the test's own page, or from an address that was typed in.
pub fn is_from_own_page(request: &Request) -> bool {
    let origin = format!("http://{}", header(request, "Host").unwrap_or_default());
    header(request, "Sec-Fetch-Site").is_none_or(|site| matches!(site, "same-origin" | "none"))
        && header(request, "Origin").is_none_or(|from| from == origin)
        && header(request, "Referer").is_none_or(|from| from.starts_with(&format!("{origin}/")))
}
