//! Turning a task's likeness to each of an agent's texts into one score.
//!
//! The usual way, likeness to the texts' average, lets a new example pull the average away and lower the
//! score. Here the score is that of the best blend of the texts. A new text can be given no weight, so it never
//! lowers the score; texts that repeat each other add little, and texts that match in different ways add up.

/// Favours blends that spread over several texts.
const RIDGE: f64 = 0.7;
const TOLERANCE: f64 = 1e-9;
const MAX_SWEEPS: usize = 500;

/// The square root of the greatest `2 w·likeness - w·(G + RIDGE)w` for weights `w >= 0`, where `G` holds the
/// likeness `between` texts. It is scaled so that a single text scores its own likeness.
pub(super) fn blend(likeness: &[f32], between: impl Fn(usize, usize) -> f32) -> f64 {
    let count = likeness.len();
    let mut weights = vec![0.0; count];
    let mut slopes: Vec<f64> = likeness.iter().map(|&x| x.into()).collect();
    // Most texts never get any weight, and their rows of `G` are never needed.
    let mut rows: Vec<Option<Vec<f64>>> = vec![None; count];
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by(|&a, &b| likeness[b].total_cmp(&likeness[a]));

    for _ in 0..MAX_SWEEPS {
        let mut moved: f64 = 0.0;
        for &text in &order {
            let step = (slopes[text] / (1.0 + RIDGE)).max(-weights[text]);
            if step != 0.0 {
                let row = rows[text].get_or_insert_with(|| {
                    let entry = |other| if other == text { 1.0 + RIDGE } else { between(text, other).into() };
                    (0..count).map(entry).collect()
                });
                weights[text] += step;
                slopes.iter_mut().zip(row).for_each(|(slope, entry)| *slope -= step * *entry);
                moved = moved.max(step.abs());
            }
        }
        if moved < TOLERANCE {
            break;
        }
    }
    let best: f64 = (0..count).map(|text| weights[text] * (f64::from(likeness[text]) + slopes[text])).sum();
    (best.max(0.0) * (1.0 + RIDGE)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn close(a: f64, b: f64) -> bool {
        (a - b).abs() < 1e-6
    }

    #[test]
    fn one_matching_text_scores_its_likeness() {
        assert!(close(blend(&[0.5], |_, _| 0.0), 0.5));
        assert!(close(blend(&[0.0, 0.5, -0.2], |_, _| 0.3), 0.5));
    }

    #[test]
    fn different_texts_add_more_than_repeated_ones() {
        assert!(close(blend(&[0.3, 0.4], |_, _| 0.0), 0.5));
        assert!(close(blend(&[0.4, 0.4], |_, _| 1.0), 0.4 * (2.0 * (1.0 + RIDGE) / (2.0 + RIDGE)).sqrt()));
    }
}
