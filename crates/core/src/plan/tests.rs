use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn plan(needs: &[Vec<usize>]) -> Plan {
    let step = |needs: &Vec<usize>| Step {
        task: "work".into(),
        needs: needs.iter().map(|need| format!("s{need}")).collect(),
        ..Step::default()
    };
    let steps = needs.iter().enumerate().map(|(place, needs)| (format!("s{place}"), step(needs)));
    Plan { last: "s0".into(), steps: steps.collect(), ..Plan::default() }
}

fn messages(plan: &Plan) -> Vec<String> {
    plan.faults().into_iter().map(|fault| fault.problem.message).collect()
}

#[test]
fn each_cycle_is_shown_without_the_steps_that_only_lead_to_it() {
    let found = messages(&plan(&[vec![1], vec![2], vec![3], vec![1], vec![4]]));
    let cycles: Vec<&str> = found.iter().filter_map(|message| Some(message.split_once(": ")?.1)).collect();
    assert_eq!(cycles, ["s1 -> s2 -> s3 -> s1", "s4 -> s4"]);
}

#[test]
fn the_longest_chain_is_checked_and_one_step_more_is_refused() {
    let chain = |steps: usize| plan(&(0..steps).map(|step| vec![(step + 1) % steps]).collect::<Vec<_>>());
    assert!(messages(&chain(MAX_STEPS))[0].ends_with("s19 -> … -> s0"));
    assert_eq!(messages(&chain(MAX_STEPS + 1)), ["the plan has 10001 steps, and the most is 10000"]);
}

#[test]
fn a_name_cannot_break_out_of_its_mermaid_node() {
    let mut plan = plan(&[vec![]]);
    plan.steps.insert("end\"]<b>".into(), Step { needs: vec!["s0".into()], ..Step::default() });
    let drawn = "flowchart TD\n    s0[[\"s0<br/>routed\"]]\n    s1[\"end#34;#93;#60;b#62;<br/>routed\"]\n    s0 --> s1\n";
    assert_eq!(mermaid(&plan, |_| None), drawn);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_step_starts_once_if_all_it_needs_passed_and_is_otherwise_skipped_once(
        steps in prop::collection::vec((prop::collection::vec(0..100usize, 0..4), prop::bool::weighted(0.8)), 1..30),
    ) {
        let needs: Vec<Vec<usize>> = (steps.iter().enumerate())
            .map(|(step, (picks, _))| picks.iter().filter_map(|pick| pick.checked_rem(step)).collect())
            .collect();
        let plan = plan(&needs);
        prop_assert_eq!(plan.faults(), []);
        let (mut schedule, mut passed, mut seen) = (Schedule::new(&plan), vec![false; steps.len()], Vec::new());
        let mut skipped = Vec::new();
        while let Some(step) = schedule.next_ready() {
            prop_assert!(needs[step].iter().all(|&need| passed[need]));
            seen.push(step);
            passed[step] = steps[step].1;
            if passed[step] { schedule.pass(step) } else { skipped.extend(schedule.fail(step)) }
        }
        prop_assert!(skipped.iter().all(|&step| needs[step].iter().any(|&need| !passed[need])));
        seen.extend(skipped);
        seen.sort_unstable();
        prop_assert_eq!(seen, Vec::from_iter(0..steps.len()));
    }

    #[test]
    fn a_plan_is_refused_exactly_if_some_step_could_never_start(
        needs in prop::collection::vec(prop::collection::vec(0..6usize, 0..2), 6),
    ) {
        let plan = plan(&needs);
        prop_assert_eq!(plan.faults().is_empty(), plan.stages().concat().len() == needs.len());
    }
}
