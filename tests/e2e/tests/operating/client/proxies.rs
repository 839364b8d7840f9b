//! Proxies are chosen and spoken to as kubectl does it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use windlass_e2e::*;

use super::kubeconfigs::{both_connect, kubeconfig, save};

/// Joins each client that gets through `handshake` to the API server, and returns the address.
fn start_proxy(handshake: fn(&mut TcpStream) -> io::Result<()>) -> String {
    let server = kubeconfig(|_, _| {})["clusters"][0]["cluster"]["server"].take();
    let server = server.as_str().unwrap().replace("https://", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            if handshake(&mut client).is_ok() {
                let server = TcpStream::connect(&server).unwrap();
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

fn connect_with_password(client: &mut TcpStream) -> io::Result<()> {
    let lines = BufReader::new(&*client).lines().map_while(Result::ok);
    let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
    if !head.contains(&BASE64_STANDARD.encode("user:p@ss")) {
        return refuse(client);
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")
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
