use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::tiny::Tiny;
use crate::{Chat, Error, Hub, Source};

/// Serves a tiny model as `tiny/llama`.
struct MockHub {
    endpoint: String,
    home: TempDir,
    requests: Arc<AtomicUsize>,
}

impl MockHub {
    fn serve(tiny: Tiny) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                counter.fetch_add(1, Ordering::SeqCst);
                let head =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = head.collect::<Vec<_>>().join(" ");
                let file = head.split(' ').find_map(|word| word.strip_prefix("/tiny/llama/resolve/main/"));
                let (status, body) = file.map_or((401, Vec::new()), |file| (200, tiny.read(file)));
                let (length, commit) = (body.len(), "c".repeat(40));
                let headers =
                    format!("ETag: \"{length}\"\r\nX-Repo-Commit: {commit}\r\nContent-Length: {length}");
                write!(stream, "HTTP/1.1 {status} -\r\n{headers}\r\nConnection: close\r\n\r\n").ok();
                if head.starts_with("GET") {
                    stream.write_all(&body).ok();
                }
            }
        });
        Self { endpoint, home: TempDir::new().unwrap(), requests }
    }

    fn source(&self, name: &str, offline: &str) -> Source {
        let hub = Hub::new(self.home.path(), |variable| match variable {
            "HF_ENDPOINT" => Some(&self.endpoint),
            "HF_HOME" => Some("~/models"),
            "HF_HUB_OFFLINE" => Some(offline),
            "HF_TOKEN" => Some("made-up"),
            _ => None,
        });
        Source::Hub { name: name.into(), hub }
    }

    fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

#[test]
fn a_model_is_downloaded_once_with_progress() {
    let tiny = Tiny::llama();
    let size = tiny.read("model.safetensors").len() as u64;
    let hub = MockHub::serve(tiny);
    let source = hub.source("tiny/llama", "0");
    assert!(!source.is_downloaded());
    let mut last = None;
    Chat::load(&source, |download| {
        last = Some((download.file.to_owned(), download.bytes, download.total_bytes));
        true
    })
    .unwrap();
    assert_eq!(last, Some(("model.safetensors".into(), size, size)));
    assert!(source.is_downloaded() && hub.home.path().join("models/hub/models--tiny--llama").is_dir());

    let requests = hub.requests();
    Chat::load(&source, |_| panic!("nothing to download")).unwrap();
    assert_eq!(hub.requests(), requests);
}

#[test]
fn a_wrong_kind_of_model_is_refused_before_its_weights_are_downloaded() {
    let hub = MockHub::serve(Tiny::bert());
    let source = hub.source("tiny/llama", "");
    assert!(matches!(Chat::load(&source, |_| true), Err(Error::Unsupported(_))));
    assert!(!source.is_downloaded());
}

#[test]
fn each_reason_for_not_downloading_has_its_own_error() {
    let hub = MockHub::serve(Tiny::llama());
    assert!(matches!(Chat::load(&hub.source("tiny/llama", "1"), |_| true), Err(Error::Download { .. })));
    for name in ["", "llama", "tiny/..", "tiny/llama/extra", "tiny/llama?x"] {
        assert!(matches!(Chat::load(&hub.source(name, ""), |_| true), Err(Error::NotFound { .. })), "{name}");
    }
    assert_eq!(hub.requests(), 0);
    assert!(matches!(Chat::load(&hub.source("tiny/other", ""), |_| true), Err(Error::NotFound { .. })));
    assert!(matches!(Chat::load(&hub.source("tiny/llama", ""), |_| false), Err(Error::Cancelled)));
}
