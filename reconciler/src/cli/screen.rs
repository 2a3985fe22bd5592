//! Standard error, written by a thread of its own, so that a reader who stops never stops a run.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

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
    /// Whether a live status line is shown.
    pub is_live: bool,
}

impl Screen {
    pub fn new() -> Self {
        let plain = ["CI", "RUST_LOG"].iter().any(|name| std::env::var_os(name).is_some());
        let spinner = (io::stderr().is_terminal() && !plain).then(|| {
            let style = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style)
        });
        let spinner = spinner.filter(|it| !it.is_hidden());
        let ((messages, queue), backlog) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        let screen = Self {
            messages,
            backlog: backlog.clone(),
            dropped: 0.into(),
            is_live: spinner.is_some(),
        };
        std::thread::spawn(move || show(&queue, spinner, &backlog));
        screen
    }

    pub fn line(&self, text: &str) {
        self.offer(format!("{text}\n").into());
    }

    /// Shows a line however long the backlog is, since the process ends after it.
    pub fn last_line(&self, text: &str) {
        self.report_dropped();
        self.send(Message::Text(format!("{text}\n").into()));
    }

    pub fn status(&self, text: String) {
        if self.backlog.load(SeqCst) < MAX_BACKLOG_BYTES {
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
        if self.backlog.load(SeqCst) + text.len() > MAX_BACKLOG_BYTES {
            self.dropped.fetch_add(1, SeqCst);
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
fn show(queue: &mpsc::Receiver<Message>, mut spinner: Option<ProgressBar>, backlog: &AtomicUsize) {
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
            (Message::Status(text), Some(spinner))
                if !text.is_empty() || spinner.message().is_empty() =>
            {
                spinner.set_message(if text.is_empty() { "working".into() } else { text });
                spinner.enable_steady_tick(Duration::from_millis(120));
            }
            (Message::Status(_), _) => {}
            (Message::EndStatus, _) => {
                spinner.take().iter().for_each(ProgressBar::finish_and_clear)
            }
        }
        backlog.fetch_sub(weight, SeqCst);
    }
}
