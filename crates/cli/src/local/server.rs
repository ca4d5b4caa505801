//! Accepts connections, and sees that silent ones cannot crowd out the rest.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tower::ServiceExt;
use tower_http::timeout::TimeoutBody;

/// How long a connection may take over a request's head, lie idle, or pause within a body.
const SILENCE: Duration = Duration::from_secs(20);
/// Past this many, the oldest is closed: at once if it is idle, and otherwise after its response.
const KEPT_OPEN: usize = 512;

pub(super) async fn serve(mut listener: TcpListener, router: Router) -> ! {
    allow_more_files();
    let mut open: VecDeque<oneshot::Sender<()>> = VecDeque::new();
    loop {
        // This one waits and tries again when accepting fails.
        let (socket, from) = Listener::accept(&mut listener).await;
        open.retain(|connection| !connection.is_closed());
        if open.len() >= KEPT_OPEN {
            open.pop_front();
        }
        let (keep, retired) = oneshot::channel();
        open.push_back(keep);
        tokio::spawn(connection(socket, from, router.clone(), retired));
    }
}

async fn connection(
    socket: TcpStream,
    from: SocketAddr,
    router: Router,
    retired: oneshot::Receiver<()>,
) {
    // Tokens are small writes, which Nagle's algorithm would hold back.
    let _ = socket.set_nodelay(true);
    let service = router.map_request(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(from));
        request.map(|body| TimeoutBody::new(SILENCE, body))
    });
    let served = (http1::Builder::new().timer(TokioTimer::new()).header_read_timeout(SILENCE))
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(service));
    let mut served = pin!(served.with_upgrades());
    tokio::select! {
        // A request that has already arrived is read before the connection can be taken for idle.
        biased;
        _ = served.as_mut() => return,
        _ = retired => served.as_mut().graceful_shutdown(),
    }
    let _ = served.await;
}

/// Each connection is an open file, and the usual soft limit is 1,024, or 256 on macOS.
fn allow_more_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        // macOS gives no hard limit, and refuses more than this.
        let current = limit.current.max(Some(limit.maximum.unwrap_or(10_240)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
