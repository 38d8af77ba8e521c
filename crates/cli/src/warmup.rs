//! Saying on stderr why routing is slow to start.

use std::sync::{Mutex, PoisonError};

use callboard_engine::Warmup;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::terminal::Terminal;

pub fn listener(terminal: &Terminal) -> impl Fn(Warmup) + Send + Sync + 'static {
    let (terminal, bar) = (terminal.clone(), Mutex::new(None));
    move |warmup| {
        let mut bar = bar.lock().unwrap_or_else(PoisonError::into_inner);
        match warmup {
            Warmup::Downloading { model, progress } => {
                let bar = bar.get_or_insert_with(|| {
                    terminal.note(&format!("downloading the model {model}, this once"));
                    download_bar()
                });
                bar.set_message(progress.file.to_owned());
                bar.set_length(progress.total.unwrap_or(progress.bytes));
                bar.set_position(progress.bytes);
            }
            Warmup::DownloadEnded => *bar = None,
            Warmup::Embedding { texts } => {
                terminal.note(&format!("encoding {texts} new texts, which takes a while this once"));
            }
            _ => {}
        }
    }
}

/// It draws nothing unless stderr is a terminal and the log is off.
fn download_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:30.cyan} {decimal_bytes}/{decimal_total_bytes} {wide_msg:.dim}");
    let style = style.expect("the template is fixed");
    ProgressBar::with_draw_target(None, crate::progress::draw_target())
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}
