//! A token that tells threads to stop.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};

use crate::{Error, Result};

#[derive(Clone)]
pub struct Cancel {
    live: Arc<Mutex<Option<Live>>>,
    closed: Receiver<()>,
}

/// Cancelling drops this, which closes the channel and so wakes every waiter.
struct Live {
    _open: Sender<()>,
    children: Vec<Weak<Mutex<Option<Live>>>>,
}

impl Default for Cancel {
    fn default() -> Self {
        let (open, closed) = crossbeam_channel::bounded(0);
        let live = Live { _open: open, children: Vec::new() };
        Self { live: Arc::new(Mutex::new(Some(live))), closed }
    }
}

impl Cancel {
    /// A token that is cancelled with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        let child = Self::default();
        match &mut *self.live.lock().expect("no holder panics") {
            Some(live) => {
                live.children.retain(|child| child.strong_count() > 0);
                live.children.push(Arc::downgrade(&child.live));
            }
            None => child.cancel(),
        }
        child
    }

    pub fn cancel(&self) {
        end(&self.live);
    }

    /// Cancels the token when the returned guard is dropped, by a panic too.
    pub fn on_drop(&self) -> impl Drop + use<> {
        struct Guard(Cancel);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        Guard(self.clone())
    }

    pub fn is_cancelled(&self) -> bool {
        self.closed.try_recv() == Err(TryRecvError::Disconnected)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// Waits for `duration` of real time, or fails as soon as the token is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        match self.closed.recv_timeout(duration) {
            Err(RecvTimeoutError::Disconnected) => Err(Error::interrupted()),
            _ => Ok(()),
        }
    }

    /// For `select!`: becomes ready when the token is cancelled.
    pub fn receiver(&self) -> &Receiver<()> {
        &self.closed
    }
}

fn end(live: &Mutex<Option<Live>>) {
    let taken = live.lock().expect("no holder panics").take();
    for child in taken.iter().flat_map(|live| &live.children).filter_map(Weak::upgrade) {
        end(&child);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancelling_reaches_descendants_but_not_parents() {
        let root = Cancel::default();
        let (first, second) = (root.child(), root.child());
        let grandchild = second.child();
        first.cancel();
        assert!(first.is_cancelled() && !root.is_cancelled());
        root.cancel();
        assert!(grandchild.sleep(Duration::from_secs(60)).is_err());
        assert!(root.child().is_cancelled());
    }
}
