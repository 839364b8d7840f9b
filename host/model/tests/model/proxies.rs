//! The expected values are those of Go's `httpproxy`, which kubectl and Docker use.

use windlass_model::proxy::for_server;

fn proxy(host: &str, port: Option<u16>, variables: &[(&str, &str)]) -> Option<String> {
    for_server("https", host, port, |wanted| {
        variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
    })
}

#[test]
fn the_first_variable_for_the_scheme_that_is_not_empty_names_the_proxy() {
    let named = |variables| proxy("api.example", None, variables);
    assert_eq!(named(&[("HTTPS_PROXY", "a:1"), ("https_proxy", "b:1")]).unwrap(), "http://a:1");
    assert_eq!(named(&[("HTTPS_PROXY", ""), ("https_proxy", "socks5://b")]).unwrap(), "socks5://b");
    assert_eq!(named(&[("HTTP_PROXY", "a:1"), ("ALL_PROXY", "a:1")]), None);
}

#[test]
fn loopback_and_what_no_proxy_covers_are_reached_directly() {
    for (host, no_proxy, is_direct) in [
        ("127.0.0.1", "", true),
        ("127.8.0.1", "", true),
        ("[::1]", "", true),
        ("localhost", "", true),
        ("api.example", "", false),
        ("api.example", "*", true),
        ("api.example", "other, API.example,", true),
        ("api.example", "example", true),
        ("api.example", ".example", true),
        ("api.example", "*.example", true),
        ("api.example", ".api.example", false),
        ("api.example", "pi.example", false),
        ("api.example", "api.example:6443", true),
        ("api.example", "api.example:443", false),
        ("192.0.2.7", "<local>,192.0.2.0/24", true),
        ("192.0.2.7", "192.0.2.7:6443", true),
        ("192.0.2.7", "192.0.2.0/30,2.7", false),
        ("[2001:db8::1]", "2001:db8::/32", true),
        ("[2001:db8::1]", "[2001:db8::1]:6443", true),
    ] {
        let found = proxy(host, Some(6443), &[("HTTPS_PROXY", "p:1"), ("no_proxy", no_proxy)]);
        assert_eq!(found.is_none(), is_direct, "{host} with {no_proxy:?}");
    }
}
