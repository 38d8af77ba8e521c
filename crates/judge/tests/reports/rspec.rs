use crate::project::Project;

const A: &str = r#"
RSpec.describe "Box" do
  it("is bad") { expect(1).to eq 2 }
  context("when empty") { it("is good") {} }
  xit("is skipped") {}
  it("is known") { pending; raise }
end
"#;

fn project() -> Project {
    Project::new(&[("spec/a_spec.rb", A), ("spec/b_spec.rb", "RSpec.describe('B') { it('is') {} }")])
        .with_programs(&["rspec", "ruby"])
}

#[test]
#[ignore = "needs RSpec"]
fn all_examples_are_read_and_a_narrowed_run_leaves_out_other_files() {
    let project = project();
    let run = project.run("rspec --fail-fast");
    run.assert(&[
        "failed spec/a_spec.rb > Box > is bad",
        "passed spec/a_spec.rb > Box > when empty > is good",
        "skipped spec/a_spec.rb > Box > is skipped",
        "known spec/a_spec.rb > Box > is known",
        "passed spec/b_spec.rb > B > is",
    ]);
    run.assert_code(1).assert_output("spec/a_spec.rb > Box > is bad", "expected: 2");
    run.assert_source("spec/b_spec.rb > B > is", "spec/b_spec.rb", "spec/b_spec.rb", "is");
    assert!(run.stdout.contains("5 examples, 1 failure"), "{}", run.stdout);
    project.run_only("rspec", &run, &["spec/b_spec.rb > B > is"]).assert(&["passed spec/b_spec.rb > B > is"]);
}

#[test]
#[ignore = "needs RSpec"]
fn a_file_that_raises_is_unloaded_and_an_early_exit_is_a_fault() {
    let project = project();
    project.write("spec/a_spec.rb", "raise 'at load'");
    project.run("rspec").assert(&["unloaded spec/a_spec.rb"]).assert_code(1);
    for source in ["RSpec.describe('A') { it('exits') { exit 0 } }", "exit 0"] {
        project.write("spec/a_spec.rb", source);
        assert!(project.run("rspec").report().fault.is_some(), "{source}");
    }
}
