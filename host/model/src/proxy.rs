//! Which proxy the environment names for a server, by the rules of kubectl and Docker. Those of
//! curl, which Rust's HTTP clients follow, differ on loopback, ports and wildcards.

use std::net::IpAddr;

use ipnet::IpNet;

/// The proxy's URL, if `variable` gives one for this server. An IPv6 host may be in brackets.
pub fn for_server(
    scheme: &str,
    host: &str,
    port: Option<u16>,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let setting = |name: &str| {
        [name.to_uppercase(), name.to_lowercase()]
            .iter()
            .find_map(|name| variable(name).filter(|value| !value.is_empty()))
    };
    let proxy = setting(&format!("{scheme}_proxy"))?;
    let host = host.trim_matches(['[', ']']).to_lowercase();
    let port = port.unwrap_or(if scheme == "http" { 80 } else { 443 });
    let exceptions = setting("no_proxy").unwrap_or_default().to_lowercase();
    if is_loopback(&host) || exceptions.split(',').any(|entry| covers(entry.trim(), &host, port)) {
        return None;
    }
    Some(if proxy.contains("://") { proxy } else { format!("http://{proxy}") })
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(|address| address.to_canonical())
}

/// Whether one entry of `NO_PROXY` covers the server. One that makes no sense covers nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|host| network.contains(&host));
    }
    let name = match address(entry) {
        Some(_) => entry,
        None => entry.strip_suffix(&format!(":{port}")).unwrap_or(entry),
    };
    match (address(host), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        _ if entry == "*" => true,
        (Some(host), _) => address(name) == Some(host),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => host == name || (!name.is_empty() && host.ends_with(&format!(".{name}"))),
    }
}
