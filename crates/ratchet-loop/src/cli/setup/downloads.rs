//! Shows downloads of weights on standard error: a bar at a terminal, one line in a pipe.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use ratchet_core::model::{Download, on_download};

/// A smaller file is there before a bar could be read.
const WORTH_SHOWING: u64 = 5 << 20;

pub fn show_downloads() {
    let showing: Mutex<Option<ProgressBar>> = Mutex::default();
    on_download(move |download| {
        let mut showing = showing.lock().unwrap_or_else(PoisonError::into_inner);
        if download.total >= WORTH_SHOWING && download.done < download.total {
            let bar = showing.get_or_insert_with(|| begin(download));
            bar.set_length(download.total);
            bar.set_position(download.done);
        } else if let Some(bar) = showing.take() {
            bar.finish_and_clear();
        }
    });
}

fn begin(download: Download<'_>) -> ProgressBar {
    let _ = writeln!(
        std::io::stderr(),
        "Downloading {} ({}), this once",
        download.name,
        HumanBytes(download.total)
    );
    let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes} {bytes_per_sec}, {eta} left");
    ProgressBar::new(download.total).with_style(style.expect("a valid template"))
}
