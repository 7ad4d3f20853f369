//! No client holds the server for long.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::Served;

fn send(served: &Served, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    stream
}

fn status(stream: &mut TcpStream) -> String {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

#[test]
fn stalled_clients_are_dropped_and_the_next_is_served() {
    let env = crate::env();
    let served = Served::start(&env, "serve");
    let mut half_a_body =
        send(&served, "POST /lessons HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{");
    let mut stalled: Vec<_> = (0..127).map(|n| send(&served, ["", "GET / HTTP/1.1\r\nHo"][n % 2])).collect();
    served.get("/health");

    let has_ended = |stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        let has_ended = stream.peek(&mut [0]).is_ok();
        stream.set_nonblocking(false).unwrap();
        has_ended
    };
    assert!(stalled.iter().chain([&half_a_body]).any(has_ended), "it was served beside 128 others");
    assert_eq!(status(&mut half_a_body), "408");
    for stream in &mut stalled {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn event_streams_leave_room_for_requests() {
    let env = crate::env();
    let served = Served::start(&env, "serve");
    let open = || send(&served, "GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let mut streams: Vec<_> = (0..64).map(|_| open()).collect();
    assert!(streams.iter_mut().all(|stream| status(stream) == "200"));
    assert_eq!(status(&mut open()), "429");
    served.get("/health");
    streams.clear();
    ratchet_testkit::wait_until("a stream's place is free again", || status(&mut open()) == "200");
}
