//! A plan's graph as a column of lines, in the manner of `git log --graph`.

use callboard_core::plan::Plan;

/// With more lines side by side than this, the drawing would say less than the steps' lists of needs.
const MAX_LANES: usize = 12;

/// Each step's index with its row of the drawing. A step comes after all the steps that it needs. If the drawing
/// would be too wide, the rows are empty.
pub fn rows(plan: &Plan) -> Vec<(usize, String)> {
    let order = plan.stages().concat();
    let drawn = draw(plan, &order).unwrap_or_else(|| vec![String::new(); order.len()]);
    order.into_iter().zip(drawn).collect()
}

fn draw(plan: &Plan, order: &[usize]) -> Option<Vec<String>> {
    let mut awaited = vec![0; plan.steps.len()];
    plan.steps.values().flat_map(|step| plan.needs_of(step)).for_each(|need| awaited[need] += 1);
    // A step keeps its lane until the last that needs it is drawn.
    let mut lanes: [Option<usize>; MAX_LANES] = Default::default();
    let mut rows = Vec::new();
    for &step in order {
        let needs = plan.needs_of(&plan.steps[step]);
        needs.iter().for_each(|&need| awaited[need] -= 1);
        let joins = |lane: usize| lanes[lane].is_some_and(|held| needs.contains(&held));
        let ends = |lane: usize| lanes[lane].is_some_and(|held| awaited[held] == 0);
        let own =
            (0..MAX_LANES).find(|&lane| ends(lane)).or_else(|| lanes.iter().position(Option::is_none))?;
        let linked = || (0..MAX_LANES).filter(|&lane| joins(lane) || lane == own);
        let (left, right) = (linked().min()?, linked().max()?);
        let cell = |lane: usize| {
            let junction = |glyphs: [char; 3]| glyphs[usize::from(lane > left) + usize::from(lane == right)];
            let glyph = match lanes[lane] {
                _ if lane == own => '●',
                _ if ends(lane) => junction(['╰', '┴', '╯']),
                _ if joins(lane) => junction(['├', '┼', '┤']),
                Some(_) => '│',
                None if (left..right).contains(&lane) => '─',
                None => ' ',
            };
            [glyph, if (left..right).contains(&lane) { '─' } else { ' ' }]
        };
        rows.push((0..MAX_LANES).flat_map(cell).collect::<String>().trim_end().to_owned());
        lanes[own] = Some(step);
        lanes = lanes.map(|held| held.filter(|&held| awaited[held] > 0));
    }
    Some(rows)
}
