//! The `<example>` blocks that authors write for the model that delegates.

const OPEN: &str = "<example>";
const CLOSE: &str = "</example>";

/// What the user asks in each block. Text without blocks has none.
pub fn requests(text: &str) -> Vec<String> {
    if !text.contains(OPEN) {
        return Vec::new();
    }
    text.split(OPEN).skip(1).filter_map(|rest| request(rest.split(CLOSE).next()?)).collect()
}

/// A description without its blocks, and without the words that led up to them.
pub fn strip(description: &str) -> String {
    let Some((before, blocks)) = description.split_once(OPEN) else { return description.to_owned() };
    let before = before.replace("\\n", "\n");
    let before = before.trim_end();
    let lead_in = ["Examples:", "Example:", "Specifically:", "<examples>"];
    let before = lead_in.iter().find_map(|words| before.strip_suffix(words)).unwrap_or(before);
    let after = blocks.rsplit_once(CLOSE).map_or("", |(_, after)| after);
    let after = after.replace("\\n", "\n").replace("</examples>", "");
    format!("{} {}", before.trim(), after.trim()).trim().to_owned()
}

fn request(block: &str) -> Option<String> {
    let block = block.replace("\\n", "\n").replace("\\\"", "\"");
    let lower = block.to_ascii_lowercase();
    // "Context: a message from a user: …" is not the request, so a line of its own is preferred.
    let marks: Vec<usize> = lower.match_indices("user:").map(|(at, _)| at).collect();
    let own_line = marks.iter().find(|at| lower[..**at].trim_end_matches([' ', '\t']).ends_with('\n'));
    let start = own_line.or(marks.first())? + "user:".len();
    let ends = ["assistant:", "<commentary>"].iter().filter_map(|mark| lower[start..].find(mark));
    let said = block[start..ends.min().map_or(block.len(), |end| start + end)].trim();
    let quotes = [('"', '"'), ('\'', '\''), ('“', '”')];
    let unquoted = quotes.iter().find_map(|(open, close)| said.strip_prefix(*open)?.strip_suffix(*close));
    let words: Vec<&str> = unquoted.unwrap_or(said).split_whitespace().collect();
    (!words.is_empty()).then(|| words.join(" "))
}
