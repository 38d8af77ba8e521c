//! Reading a window of rows from a patch that comes in pieces, and may not fit in memory.

use std::ops::Range;

/// The rest of a longer line is in the patch, and not on the page.
const LINE_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Both,
    Old,
    New,
}

#[derive(Debug, PartialEq)]
pub struct Line {
    pub side: Side,
    pub old: u32,
    pub new: u32,
    pub text: String,
}

#[derive(Debug, PartialEq)]
pub enum Row {
    File(String),
    /// A hunk's header, or something about the file.
    Remark(String),
    Line(Line),
}

#[derive(Default)]
pub struct Window {
    wanted: Range<usize>,
    pub rows: Vec<Row>,
    /// The file that the window starts in.
    pub file: String,
    seen: usize,
    unended: Vec<u8>,
    /// The next line's numbers, within a hunk.
    numbers: Option<(u32, u32)>,
}

impl Window {
    pub fn new(wanted: Range<usize>) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// Whether the patch goes on after the window.
    pub fn has_more(&self) -> bool {
        self.seen > self.wanted.end
    }

    pub fn feed(&mut self, piece: &[u8]) {
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            let text = part.strip_suffix(b"\n");
            let room = (LINE_BYTES + 1).saturating_sub(self.unended.len());
            self.unended.extend(text.unwrap_or(part).iter().take(room));
            if text.is_some() && !self.has_more() {
                let line = std::mem::take(&mut self.unended);
                let cut = if line.len() > LINE_BYTES { " […]" } else { "" };
                if let Some(row) = self.read(&(String::from_utf8_lossy(&line) + cut)) {
                    self.take(row);
                }
            }
        }
    }

    fn take(&mut self, row: Row) {
        match row {
            row if self.wanted.contains(&self.seen) => self.rows.push(row),
            Row::File(name) if self.seen < self.wanted.start => self.file = name,
            _ => {}
        }
        self.seen += 1;
    }

    fn read(&mut self, line: &str) -> Option<Row> {
        if let Some(names) = line.strip_prefix("diff --git ") {
            self.numbers = None;
            return Some(Row::File(new_name(names).to_owned()));
        }
        if let Some(header) = line.strip_prefix("@@ ") {
            let mut starts = header.split(' ').map(|range| range.get(1..)?.split(',').next()?.parse().ok());
            self.numbers = starts.next().flatten().zip(starts.next().flatten());
            return Some(Row::Remark(line.to_owned()));
        }
        let Some((old, new)) = self.numbers else {
            let is_told = ["new file", "deleted file", "old mode", "new mode", "rename from", "GIT binary"];
            let told = is_told.iter().any(|start| line.starts_with(start));
            return told.then(|| {
                Row::Remark(line.replace("GIT binary patch", "a binary file").replace(" mode 100644", ""))
            });
        };
        let (side, steps) = match line.as_bytes().first() {
            Some(b'+') => (Side::New, (0, 1)),
            Some(b'-') => (Side::Old, (1, 0)),
            Some(b' ') => (Side::Both, (1, 1)),
            _ => return Some(Row::Remark(line.to_owned())),
        };
        self.numbers = Some((old.saturating_add(steps.0), new.saturating_add(steps.1)));
        Some(Row::Line(Line { side, old, new, text: line[1..].to_owned() }))
    }
}

/// From `a/OLD b/NEW`. A name may hold ` b/` itself, so two equal halves are tried first.
fn new_name(names: &str) -> &str {
    let halves = names.split_at_checked(names.len() / 2);
    match halves.and_then(|(old, new)| old.strip_prefix("a/").zip(new.strip_prefix(" b/"))) {
        Some((old, new)) if old == new => new,
        _ => (names.rsplit_once(" \"b/").or_else(|| names.rsplit_once(" b/")))
            .map_or(names, |(_, new)| new.trim_end_matches('"')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "diff --git a/x b/y.rs b/x b/y.rs\nindex 1..2 100644\n--- a/x b/y.rs\n+++ b/x b/y.rs\n\
        @@ -7,2 +9,2 @@ fn é\n same\n--- gone\n+++ come\n\\ No newline at end of file\n\
        diff --git a/old.png b/new.png\nrename from old.png\nGIT binary patch\nliteral 3\n+zcmZ\n";

    fn window(wanted: Range<usize>, piece: usize) -> Window {
        let mut window = Window::new(wanted);
        PATCH.as_bytes().chunks(piece).for_each(|piece| window.feed(piece));
        window
    }

    #[test]
    fn lines_that_look_like_headers_stay_lines_and_binary_data_is_passed_over() {
        let line = |side, old, new, text: &str| Row::Line(Line { side, old, new, text: text.into() });
        assert_eq!(
            window(0..99, 999).rows,
            [
                Row::File("x b/y.rs".into()),
                Row::Remark("@@ -7,2 +9,2 @@ fn é".into()),
                line(Side::Both, 7, 9, "same"),
                line(Side::Old, 8, 10, "-- gone"),
                line(Side::New, 9, 10, "++ come"),
                Row::Remark("\\ No newline at end of file".into()),
                Row::File("new.png".into()),
                Row::Remark("rename from old.png".into()),
                Row::Remark("a binary file".into()),
            ]
        );
    }

    #[test]
    fn windows_add_up_to_the_whole_however_the_pieces_fall() {
        for piece in 1..40 {
            let windows = [window(0..3, piece), window(3..9, piece)];
            assert_eq!(windows.each_ref().map(Window::has_more), [true, false]);
            assert_eq!(windows[1].file, "x b/y.rs");
            assert_eq!(
                windows.into_iter().flat_map(|window| window.rows).collect::<Vec<_>>(),
                window(0..9, 999).rows
            );
        }
    }
}
