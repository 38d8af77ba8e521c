//! Keeping a Jupyter notebook's outputs with the cells that made them.
//!
//! The lines round each cell's source are all alike, so a merge by lines would give a new cell the outputs of its
//! neighbour. Cells are matched by their source first, and only then merged line by line.

use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};

use super::hidden::merge_lines;

/// The share of their characters that two cells must have in common.
const MUCH_ALIKE: f32 = 0.6;

/// A notebook's text, and where its cells are in that.
struct Notebook<'a> {
    text: &'a [u8],
    cells: Vec<NotebookCell>,
}

struct NotebookCell {
    place: Range<usize>,
    source: String,
    outputs: Value,
}

impl<'a> Notebook<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Outline<'a> {
            #[serde(borrow)]
            cells: Vec<&'a RawValue>,
        }
        let cells = serde_json::from_slice::<Outline>(text).ok()?.cells.into_iter().map(|raw| {
            let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
            let cell: Value = serde_json::from_str(raw.get()).ok()?;
            let lines =
                cell.get("source")?.as_array().map_or(std::slice::from_ref(&cell["source"]), Vec::as_slice);
            let source = lines.iter().filter_map(Value::as_str).collect();
            Some(NotebookCell {
                place: start..start + raw.get().len(),
                source,
                outputs: cell["outputs"].clone(),
            })
        });
        Some(Self { text, cells: cells.collect::<Option<_>>()? }).filter(|it: &Self| !it.cells.is_empty())
    }

    fn sources(&self) -> Vec<&str> {
        self.cells.iter().map(|cell| cell.source.as_str()).collect()
    }

    fn cell(&self, number: usize) -> &'a [u8] {
        &self.text[self.cells[number].place.clone()]
    }

    /// What stands between cell `number` and the one before it, or the start.
    fn before(&self, number: usize) -> &'a [u8] {
        let start = number.checked_sub(1).map_or(0, |earlier| self.cells[earlier].place.end);
        &self.text[start..self.cells[number].place.start]
    }

    fn end(&self) -> &'a [u8] {
        &self.text[self.cells.last().map_or(0, |cell| cell.place.end)..]
    }
}

/// As [`merge_lines`]. `None` if these are not notebooks with the same cells, and `Some(None)` if outputs would be lost.
pub(super) fn merge(old: &[u8], users: &[u8], new: &[u8]) -> Option<Option<Vec<u8>>> {
    let [old, users, new] = [Notebook::parse(old)?, Notebook::parse(users)?, Notebook::parse(new)?];
    if old.sources() != users.sources() {
        return None;
    }
    let origins = origins(&old.sources(), &new.sources());
    let has_hidden_outputs = |&cell: &usize| old.cells[cell].outputs != users.cells[cell].outputs;
    if (0..old.cells.len()).filter(has_hidden_outputs).any(|cell| !origins.contains(&Some(cell))) {
        return Some(None);
    }
    let mut merged = Vec::new();
    for (cell, origin) in origins.into_iter().enumerate() {
        merged.extend(match cell {
            0 => merge_lines(old.before(0), users.before(0), new.before(0)),
            _ => new.before(cell).to_vec(),
        });
        merged.extend(match origin {
            Some(origin) => merge_lines(old.cell(origin), users.cell(origin), new.cell(cell)),
            None => new.cell(cell).to_vec(),
        });
    }
    merged.extend(merge_lines(old.end(), users.end(), new.end()));
    Some(Some(merged))
}

/// For each new cell, the old one that it is: unchanged, moved or edited.
fn origins(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let steps = Vec::from_iter(
        capture_diff_slices(Algorithm::Myers, old, new).iter().map(|step| step.as_tag_tuple()),
    );
    let mut origins = vec![None; new.len()];
    for (_, from, to) in steps.iter().filter(|(tag, ..)| *tag == DiffTag::Equal) {
        from.clone().zip(to.clone()).for_each(|(from, to)| origins[to] = Some(from));
    }
    for cell in 0..new.len() {
        let moved = || (0..old.len()).find(|&from| old[from] == new[cell] && !origins.contains(&Some(from)));
        origins[cell] = origins[cell].or_else(moved);
    }
    // An edited cell is much like the old one, or stands in its place. The most alike are paired first.
    let is_in_place = |from: usize, to: usize| {
        let one_for_one =
            steps.iter().filter(|(tag, old, new)| *tag == DiffTag::Replace && old.len() == new.len());
        one_for_one.flat_map(|(_, old, new)| old.clone().zip(new.clone())).any(|pair| pair == (from, to))
    };
    let mut pairs = Vec::new();
    for from in (0..old.len()).filter(|&from| !origins.contains(&Some(from))) {
        for to in (0..new.len()).filter(|&to| origins[to].is_none()) {
            let likeness = TextDiff::from_chars(old[from], new[to]).ratio();
            pairs.extend((likeness > MUCH_ALIKE || is_in_place(from, to)).then_some((likeness, from, to)));
        }
    }
    pairs.sort_by(|one, other| other.0.total_cmp(&one.0));
    for (_, from, to) in pairs {
        if origins[to].is_none() && !origins.contains(&Some(from)) {
            origins[to] = Some(from);
        }
    }
    origins
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Cells as pairs of source and output. Their ids count up, as nbstripout leaves them.
    fn notebook(cells: &[(&str, &str)]) -> Vec<u8> {
        let cells = cells.iter().enumerate().map(|(id, (source, output))| {
            let outputs = Vec::from_iter((!output.is_empty()).then(|| json!({"text": [output]})));
            json!({"id": id, "outputs": outputs, "source": [source]})
        });
        serde_json::to_vec_pretty(&json!({"cells": Vec::from_iter(cells), "nbformat": 4})).unwrap()
    }

    #[test]
    fn outputs_follow_their_cells_past_new_moved_and_edited_ones() {
        let old = notebook(&[("load()", ""), ("train(rate = 1)", ""), ("plot()", "")]);
        let users = notebook(&[("load()", "loaded"), ("train(rate = 1)", "trained"), ("plot()", "a plot")]);
        let new = notebook(&[("plot()", ""), ("load()", ""), ("check()", ""), ("train(rate = 2)", "")]);
        let expected =
            [("plot()", "a plot"), ("load()", "loaded"), ("check()", ""), ("train(rate = 2)", "trained")];
        assert_eq!(merge(&old, &users, &new), Some(Some(notebook(&expected))));
    }

    #[test]
    fn outputs_are_not_given_to_a_cell_by_a_guess() {
        let (old, users) = (notebook(&[("total()", "")]), notebook(&[("total()", "7")]));
        assert_eq!(merge(&old, &users, &notebook(&[("z = 1", ""), ("sum(xs)", "")])), Some(None));
        let edited = merge(&old, &users, &notebook(&[("z = 1", ""), ("totally()", "")]));
        assert_eq!(edited, Some(Some(notebook(&[("z = 1", ""), ("totally()", "7")]))));
    }

    #[test]
    fn a_cell_goes_only_if_it_has_no_outputs() {
        let (old, users) = (notebook(&[("a", ""), ("b", "")]), notebook(&[("a", "kept"), ("b", "")]));
        assert_eq!(merge(&old, &users, &notebook(&[("b", "")])), Some(None));
        assert_eq!(merge(&old, &users, &notebook(&[("a", "")])), Some(Some(notebook(&[("a", "kept")]))));
    }
}
