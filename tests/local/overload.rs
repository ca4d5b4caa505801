//! Clients that send too much or too little cannot take the host from the others.

use std::io::Cursor;

use futures::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::kit::*;

async fn send(world: &World, request: &str) -> TcpStream {
    let mut socket = TcpStream::connect(world.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

/// What the host sends before it closes the connection.
async fn until_closed(mut socket: TcpStream) -> String {
    let mut answer = Vec::new();
    let _ = patiently("the connection to close", socket.read_to_end(&mut answer)).await;
    String::from_utf8_lossy(&answer).into_owned()
}

fn post(path: &str, length: usize) -> String {
    format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n")
}

#[tokio::test]
async fn a_body_is_refused_unread_and_a_silent_connection_is_closed() {
    let world = World::local(&[]).await;
    let requests = [
        (post("/api/signup", 48 << 20), "HTTP/1.1 413"),
        (post("/api/documents", 48 << 20), "HTTP/1.1 401"),
        (post("/v1/chat/completions", 48 << 20), "HTTP/1.1 401"),
        (post("/mcp", 48 << 20), "HTTP/1.1 401"),
        (post("/files", 48 << 20), "HTTP/1.1 403"),
        (post("/api/login", 100) + "{", "HTTP/1.1 400"),
        ("GET /api HTTP/1.1\r\nhost: localhost\r\n\r\n".to_owned(), "HTTP/1.1 200"),
        ("GET /api HT".to_owned(), ""),
        (String::new(), ""),
    ];
    let check = async |(request, status): &(String, &str)| {
        let answer = until_closed(send(&world, request).await).await;
        assert!(answer.starts_with(status), "{request}: {answer}");
    };
    join_all(requests.iter().map(check)).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn more_silent_connections_than_the_host_may_have_files_shut_nobody_out() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
    let world = World::local(&[]).await;
    let own = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: own.maximum, ..own }).unwrap();
    let host = Pid::from_raw(world.local.as_ref().unwrap().pid() as i32);
    prlimit(host, Resource::Nofile, Rlimit { current: Some(1_024), maximum: Some(1_024) }).unwrap();
    let mut silent = Vec::new();
    for n in 0..1_100 {
        silent.push(send(&world, ["", "GET /api HT"][n % 2]).await);
    }
    assert_eq!(world.user().await.upload("a.txt", "Words.").await["status"], "ready");
    assert_lacks(&world.local.as_ref().unwrap().log(), "Too many open files");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn large_images_sent_together_take_the_memory_of_one() {
    let world = World::local(&[]).await;
    let user = world.user().await;
    let mut png = Cursor::new(Vec::new());
    image::RgbaImage::new(4_000, 4_000).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let peak = || {
        let pid = world.local.as_ref().unwrap().pid();
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let kilobytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        kilobytes.parse::<usize>().unwrap() << 10
    };
    let before = peak();
    let attach =
        async |()| user.send_file("/api/attachments", "a.png", png.get_ref().clone()).await.ok();
    join_all([(); 5].map(attach)).await;
    assert!(peak() - before < 3 * 4 * 4_000 * 4_000);
}
