//! Proxies are chosen and spoken to as kubectl does it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use windlass_e2e::*;

use super::kubeconfigs::{both_connect, kubeconfig, save};

const TUNNEL_IS_OPEN: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";

/// Joins each client that gets through `handshake` to the API server, and returns the address.
fn start_proxy(handshake: impl Fn(&mut TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            if handshake(&mut client).is_ok() {
                let server = TcpStream::connect(cluster().address()).unwrap();
                relay(&client, &server);
                relay(&server, &client);
            }
        }
    });
    address
}

fn relay(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
}

fn refuse(_: &mut TcpStream) -> io::Result<()> {
    Err(io::ErrorKind::PermissionDenied.into())
}

fn read_head(client: &TcpStream) -> Vec<String> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}

fn connect_with_password(client: &mut TcpStream) -> io::Result<()> {
    if !read_head(client).concat().contains(&BASE64_STANDARD.encode("user:p@ss")) {
        return refuse(client);
    }
    client.write_all(TUNNEL_IS_OPEN)
}

fn socks(client: &mut TcpStream) -> io::Result<()> {
    // To the greeting, no login; to the request, success.
    for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        if client.read(&mut [0; 512])? == 0 {
            return refuse(client);
        }
        client.write_all(answer)?;
    }
    Ok(())
}

fn with_cluster(settings: &[(&str, &str)]) -> std::path::PathBuf {
    let config = kubeconfig(|cluster, _| {
        for (key, value) in settings {
            cluster[key] = json!(value);
        }
    });
    save(&scratch_dir(), "config", config)
}

#[test]
fn https_proxy_is_not_used_for_loopback() {
    both_connect(
        cluster().kubeconfig(),
        &[("HTTPS_PROXY", &start_proxy(refuse)), ("NO_PROXY", ""), ("no_proxy", "")],
    );
}

#[test]
fn https_proxy_may_have_a_password_and_no_scheme() {
    // No name server knows this name, so only the proxy can reach it.
    let config =
        with_cluster(&[("server", "https://api.invalid"), ("tls-server-name", "localhost")]);
    let proxy = format!("user:p%40ss@{}", start_proxy(connect_with_password));
    both_connect(config, &[("HTTPS_PROXY", &proxy), ("NO_PROXY", "<local>, *.other.invalid,")]);
}

#[test]
fn proxy_url_may_be_socks_and_holds_for_loopback_whatever_no_proxy_says() {
    both_connect(with_cluster(&[("proxy-url", &format!("socks5://{}", start_proxy(socks)))]), &[]);

    let refusing = format!("http://user:secret@{}", start_proxy(refuse));
    let mut status = windlass();
    status.arg("status").env("KUBECONFIG", with_cluster(&[("proxy-url", &refusing)]));
    let failure =
        status.env("NO_PROXY", "*").run().failure().says("through the proxy at 127.0.0.1");
    assert!(!failure.stderr.contains("secret"), "{failure}");
}

#[test]
fn the_kubeconfigs_proxy_is_used_with_its_password() {
    let (heard, head) = std::sync::mpsc::channel();
    let proxy = start_proxy(move |client| {
        heard.send(read_head(client)).unwrap();
        client.write_all(TUNNEL_IS_OPEN)
    });
    let kubeconfig = with_cluster(&[("proxy-url", &format!("http://me:p%40ss@{proxy}"))]);

    block_on(super::client_from(&kubeconfig, Default::default()).get_path("/api")).unwrap();

    let head = head.try_recv().expect("the request went past the proxy");
    assert_eq!(head[0], format!("CONNECT {} HTTP/1.1", cluster().address()));
    assert!(head.iter().any(|line| line.ends_with("Basic bWU6cEBzcw==")), "{head:?}");
}
