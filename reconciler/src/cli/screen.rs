//! Standard error, written by a thread of its own, so that a reader who stops never stops a run.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::locks::locked;

/// Once this many bytes are waiting to be read, further lines are dropped and counted.
const MAX_BACKLOG_BYTES: usize = 8 << 20;
/// Text is written in pieces of this size, so that even a slow reader is seen to make progress.
const PIECE_BYTES: usize = 4096;

enum Message {
    Text(Vec<u8>),
    Status(String),
    EndStatus,
}

impl Message {
    fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Status(_) | Self::EndStatus => 100,
        }
    }
}

pub struct Screen {
    messages: mpsc::Sender<Message>,
    backlog: Arc<AtomicUsize>,
    dropped: AtomicUsize,
    /// While a command has the terminal, the lines that wait for it to end.
    deferred: Mutex<Option<Vec<u8>>>,
    taken_back: Mutex<Option<Instant>>,
    /// Whether a live status line is shown.
    pub is_live: bool,
}

impl Screen {
    pub fn new() -> Self {
        let plain = ["CI", "RUST_LOG"].iter().any(|name| std::env::var_os(name).is_some());
        let is_live = !plain && !ProgressDrawTarget::stderr().is_hidden();
        let ((messages, queue), backlog) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        let (dropped, deferred, taken_back) = Default::default();
        let screen =
            Self { messages, backlog: backlog.clone(), dropped, deferred, taken_back, is_live };
        std::thread::spawn(move || show(&queue, &backlog));
        screen
    }

    /// Keeps off the terminal, until it is given back.
    pub fn lend(&self, patience: Duration) {
        *locked(&self.deferred) = Some(Vec::new());
        self.finish(patience);
    }

    pub fn take_back(&self) {
        if self.is_lent() {
            *locked(&self.taken_back) = Some(Instant::now());
        }
        let lines = locked(&self.deferred).take();
        lines.into_iter().filter(|it| !it.is_empty()).for_each(|it| self.offer(it));
    }

    pub fn is_lent(&self) -> bool {
        locked(&self.deferred).is_some()
    }

    pub fn was_lent_within(&self, span: Duration) -> bool {
        self.is_lent() || locked(&self.taken_back).is_some_and(|it| it.elapsed() < span)
    }

    pub fn line(&self, text: &str) {
        self.offer(format!("{text}\n").into());
    }

    /// Shows a line however long the backlog is, since the process ends after it.
    pub fn last_line(&self, text: &str) {
        self.take_back();
        self.report_dropped();
        self.send(Message::Text(format!("{text}\n").into()));
    }

    pub fn status(&self, text: String) {
        let deferred = locked(&self.deferred);
        if self.is_live && deferred.is_none() && self.backlog.load(SeqCst) < MAX_BACKLOG_BYTES {
            self.send(Message::Status(text));
        }
    }

    /// Ends the status line, and waits for the backlog unless none of it is read within `patience`.
    pub fn finish(&self, patience: Duration) {
        self.report_dropped();
        self.send(Message::EndStatus);
        let (mut least, mut since) = (usize::MAX, Instant::now());
        while let backlog @ 1.. = self.backlog.load(SeqCst)
            && since.elapsed() < patience
        {
            if backlog < least {
                (least, since) = (backlog, Instant::now());
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn offer(&self, text: Vec<u8>) {
        let mut deferred = locked(&self.deferred);
        let waiting = self.backlog.load(SeqCst) + deferred.as_ref().map_or(0, Vec::len);
        if waiting + text.len() > MAX_BACKLOG_BYTES {
            self.dropped.fetch_add(1, SeqCst);
        } else if let Some(deferred) = &mut *deferred {
            deferred.extend(text);
        } else {
            self.report_dropped();
            self.send(Message::Text(text));
        }
    }

    fn report_dropped(&self) {
        if let dropped @ 1.. = self.dropped.swap(0, SeqCst) {
            let note =
                format!("[{dropped} lines are left out, since they were not read in time]\n");
            self.send(Message::Text(note.into()));
        }
    }

    fn send(&self, message: Message) {
        self.backlog.fetch_add(message.weight(), SeqCst);
        _ = self.messages.send(message);
    }
}

/// For the log that `RUST_LOG` turns on.
impl Write for &Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.offer(bytes.into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A closed pipe must not stop a teardown, so what cannot be written is dropped.
fn show(queue: &mpsc::Receiver<Message>, backlog: &AtomicUsize) {
    let mut spinner: Option<ProgressBar> = None;
    for message in queue {
        let weight = message.weight();
        match (message, &spinner) {
            (Message::Text(text), spinner) => {
                let write = || {
                    for piece in text.chunks(PIECE_BYTES) {
                        _ = io::stderr().write_all(piece);
                        backlog.fetch_sub(piece.len(), SeqCst);
                    }
                };
                spinner.as_ref().map_or_else(write, |spinner| spinner.suspend(write));
                continue;
            }
            (Message::Status(text), _) => spinner.get_or_insert_with(new_spinner).set_message(text),
            (Message::EndStatus, _) => {
                spinner.take().iter().for_each(ProgressBar::finish_and_clear)
            }
        }
        backlog.fetch_sub(weight, SeqCst);
    }
}

fn new_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner =
        ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}
