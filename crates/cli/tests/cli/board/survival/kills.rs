//! SIGKILL at seeded moments. What a command had said, and what an agent had written, must be there afterwards.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use callboard_engine::board::{Board, Client};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::Value;

use super::super::{ADMIN_TOKEN, Team, serve};
use super::audit::Belongings;
use super::moment::{Moment, Phase, Timeline};
use crate::plan::{FILE, text};
use crate::support::*;

const VICTIMS: [&str; 5] = ["run", "race", "plan run", "worker", "server"];
const ANY_WORK: &str = "test -s a.txt || test -s b.txt";

/// Each agent writes the file of its name, and leaves a mark before and after.
fn add_agents(project: &Project, sandboxed: bool) {
    for name in ["a", "b", "end"] {
        let mark = |kind| format!(r#"echo "$CALLBOARD_TASK {name}" >> "$SHARED"/{kind}"#);
        project.agent(
            name,
            &format!("{}; sleep 0.06; echo work of {name} > {name}.txt; {}", mark("began"), mark("worked")),
        );
    }
    project.config(&format!("[sandbox]\nmode = '{}'", if sandboxed { "required" } else { "off" }));
}

fn phase(project: &Project, said: &[String]) -> Phase {
    Phase::of(said, (project.marks("began").len(), project.marks("worked").len()))
}

/// Kills `command` at `moment`, and gives all that it had said, unless it had ended.
fn kill(project: &Project, command: Command, moment: Moment) -> Option<(Phase, Vec<String>)> {
    let (mut running, mut said, rest) = moment.reach(command)?;
    running.0.kill().and_then(|()| running.0.wait()).unwrap().signal()?;
    let marks = (project.marks("began").len(), project.marks("worked").len());
    said.extend(rest);
    Some((Phase::of(&said, marks), said))
}

/// Whatever an agent had finished writing is in the patch of one of its attempts.
#[track_caller]
fn assert_work_is_kept(project: &Project) {
    for (id, agent) in project.marks("worked") {
        let task = project.task(&id);
        let mut own =
            task["attempts"].as_array().unwrap().iter().filter(|attempt| attempt["agent"] == *agent);
        let has_it = |attempt: &Value| {
            let patch = project.call(&["diff", &id, "--attempt", &attempt["number"].to_string()]).stdout;
            patch.matches(&format!("+work of {agent}\n")).count() == 1 && !patch.contains("deleted file")
        };
        assert!(own.any(has_it), "the work of {agent} is lost: {task}");
    }
}

fn payments(project: &Project, id: &str) -> usize {
    let ledger = project.call(&["ledger", "--limit", "999", "--json"]).exits(0).json();
    ledger.as_array().unwrap().iter().filter(|payment| payment["task"] == id).count()
}

/// A project with staged, unstaged and untracked work, and the command that is to be killed in it.
fn local_scene(victim: &str, sandboxed: bool) -> (Project, Command) {
    let project = Project::new();
    add_agents(&project, sandboxed);
    project.commit().write("staged.txt", "staged\n").git(&["add", "staged.txt"]);
    project.write("value.txt", "edited\n").write("untracked.txt", "untracked\n");
    let step = |name, needs| {
        format!(
            "[steps.{name}]\ntask = 'fix'\nagent = '{name}'\nneeds = {needs}\ncheck = 'test -s {name}.txt'\n"
        )
    };
    project.plan("end", &[step("a", "[]"), step("b", "[]"), step("end", "['a', 'b']")]);
    let mut command = project.command(match victim {
        "run" => &["run", "fix", "--agent", "a", "--check", ANY_WORK],
        "race" => &["race", "fix", "--agent", "a", "--agent", "b", "--check", ANY_WORK],
        _ => &["plan", "run", FILE],
    });
    command.args(["--bounty", "1"]);
    (project, command)
}

fn kill_local(victim: &str, sandboxed: bool, moment: Moment) -> Option<Phase> {
    let (project, command) = local_scene(victim, sandboxed);
    let belongings = Belongings::of(&project);
    let (phase, said) = kill(&project, command, moment)?;

    let tasks = project.all_tasks();
    belongings.assert_intact(&project);
    assert!(tasks.iter().all(|task| !["open", "running"].contains(&text(&task["status"]))), "{tasks:?}");
    assert_work_is_kept(&project);
    let wholes = Vec::from_iter(tasks.iter().filter(|task| task["part_of"].is_null()));
    let named = said.iter().find_map(|line| line.strip_prefix("task "));
    let [task] = wholes[..] else {
        assert_eq!((tasks.len(), named), (0, None));
        return Some(phase);
    };
    let (id, is_done, is_plan) = (text(&task["id"]), task["status"] == "done", victim == "plan run");
    assert!(named.is_none_or(|named| named == id));
    assert!(is_done || is_plan || !said.iter().any(|line| line.contains(": passed")), "{said:?} {task}");
    assert_eq!(payments(&project, id), usize::from(is_done));

    if !is_done {
        project.call(&if is_plan { vec!["plan", "resume", id] } else { vec!["retry", id] }).exits(0);
    }
    for step in ["a", "b", "end"]
        .into_iter()
        .filter(|step| said.iter().any(|line| line.starts_with(&format!("{step} attempt 1: passed"))))
    {
        assert_eq!(
            project.marks("began").iter().filter(|(_, agent)| agent == step).count(),
            1,
            "{step} ran again"
        );
    }
    let [branch] = &project.delivered_branches()[..] else { panic!("{:?}", project.delivered_branches()) };
    let changed = project.git(&["diff", "--name-only", &format!("{branch}^"), branch]);
    assert!(if is_plan {
        changed == "a.txt\nb.txt\nend.txt\n"
    } else {
        ["a.txt\n", "b.txt\n"].contains(&&*changed)
    });
    assert_eq!(payments(&project, id), 1);
    belongings.assert_intact(&project);
    Some(phase)
}

/// Ana posts one task after another, and Bob works on them.
struct Shared {
    team: Team,
    bob: Project,
    posted: usize,
}

impl Shared {
    fn new(sandboxed: bool) -> Self {
        let team = Team::new();
        let bob = team.helper("bob");
        add_agents(&bob, sandboxed);
        bob.config(&format!("[checks.work]\nrun = '{ANY_WORK}'\n[board]\nlease = '6s'"));
        Self { team, bob, posted: 0 }
    }

    /// The same task however often it is posted, until it has been audited.
    fn post(&self, flags: &[&str]) -> Command {
        let key = self.posted.to_string();
        let post = ["post", "fix", "--to", "a", "--check", "work", "--bounty", "1", "--json", "--key", &key];
        self.team.ana.command(&[&post, flags].concat())
    }

    fn posted_id(&self) -> String {
        text(&Ran::from(self.post(&[]).output().unwrap()).exits(0).json()["id"]).into()
    }

    fn kill_worker(&mut self, moment: Moment) -> Option<Phase> {
        let (id, belongings) = (self.posted_id(), Belongings::of(&self.bob));
        let killed = kill(&self.bob, self.bob.command(&["work", "--until-idle"]), moment);
        self.bob.all_tasks();
        belongings.assert_intact(&self.bob);
        if killed.as_ref().is_some_and(|(_, said)| said.iter().any(|line| line.contains(": passed"))) {
            assert_eq!(self.bob.status(&id), "done");
        }
        wait_until("it is done", || self.bob.status(&id) == "done" || self.bob.drain().code != 0);
        self.audit(&id, &belongings);
        killed.map(|(phase, _)| phase)
    }

    fn kill_server(&mut self, moment: Moment) -> Option<Phase> {
        let (belongings, mut worker) = (Belongings::of(&self.bob), self.bob.logging_worker());
        wait_until("it offers", || self.bob.worker_said("offering"));
        let waiting = moment.reach(self.post(&["--wait"]));
        self.team.server.0.kill().and_then(|()| self.team.server.0.wait()).unwrap();
        let log = Vec::from_iter(self.bob.read(self.bob.outside("worker.log")).lines().map(String::from));
        let phase = phase(&self.bob, &log);
        self.team.server = serve(&self.team.origin, self.team.url.trim_start_matches("http://"), None).0;

        let id = self.posted_id();
        wait_until("it is done", || self.bob.worker_said(&format!("{id} done")));
        signal(&worker.0, "TERM");
        worker.0.wait().unwrap();
        self.audit(&id, &belongings);
        waiting.map(|_| phase)
    }

    #[track_caller]
    fn audit(&mut self, id: &str, belongings: &Belongings) {
        self.posted += 1;
        let (ana, task) = (&self.team.ana, self.team.ana.task(id));
        assert_eq!(
            each(&task, "outcome").iter().filter(|outcome| **outcome == "passed").count(),
            1,
            "{task}"
        );
        assert_eq!((ana.all_tasks().len(), payments(ana, id)), (self.posted, 1));
        assert_work_is_kept(&self.bob);
        belongings.assert_intact(&self.bob);

        let (board, id) = (Client::new(&self.team.url, ADMIN_TOKEN).unwrap(), id.into());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let events = runtime.block_on(board.events(Some(&id), 0, 999, Duration::ZERO)).unwrap();
        assert!(events.windows(2).all(|pair| pair[0].event != pair[1].event), "{events:?}");
        self.bob.write("../shared/began", "").write("../shared/worked", "");
    }

    fn timeline(&mut self, victim: &str) -> Timeline {
        let belongings = Belongings::of(&self.bob);
        let timeline = if victim == "worker" {
            self.posted_id();
            Timeline::of(self.bob.command(&["work", "--until-idle"]))
        } else {
            let mut worker = self.bob.logging_worker();
            wait_until("it offers", || self.bob.worker_said("offering"));
            let timeline = Timeline::of(self.post(&["--wait"]));
            signal(&worker.0, "TERM");
            worker.0.wait().unwrap();
            timeline
        };
        self.audit(&self.posted_id(), &belongings);
        timeline
    }
}

/// Gives the phase of each kill. One that comes after the end is drawn again.
fn kill_often(victim: &str, sandboxed: bool, kills: usize) -> Vec<Phase> {
    let seed = VICTIMS.iter().position(|other| *other == victim).unwrap() * 2 + usize::from(sandboxed);
    let mut rng = StdRng::seed_from_u64(seed as u64);
    let mut shared = ["worker", "server"].contains(&victim).then(|| Shared::new(sandboxed));
    let timeline = match &mut shared {
        Some(shared) => shared.timeline(victim),
        None => {
            let (_project, command) = local_scene(victim, sandboxed);
            Timeline::of(command)
        }
    };
    let trials = std::iter::repeat_with(|| {
        let moment = timeline.draw(&mut rng);
        match &mut shared {
            Some(shared) if victim == "worker" => shared.kill_worker(moment),
            Some(shared) => shared.kill_server(moment),
            None => kill_local(victim, sandboxed, moment),
        }
    });
    trials.flatten().take(kills).collect()
}

#[test]
fn a_few_kills_of_each_kind_lose_nothing() {
    for victim in VICTIMS {
        kill_often(victim, false, 2);
    }
}

#[test]
#[ignore = "takes minutes; CI runs it"]
fn two_hundred_kills_lose_nothing() {
    let tally = Mutex::new(BTreeMap::<_, usize>::new());
    std::thread::scope(|scope| {
        for sandboxed in [false, sandbox_works()] {
            let tally = &tally;
            scope.spawn(move || {
                for victim in VICTIMS {
                    for phase in kill_often(victim, sandboxed, 20) {
                        *tally.lock().unwrap().entry((victim, phase)).or_default() += 1;
                    }
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    let rows =
        VICTIMS.map(|victim| Phase::ALL.map(|phase| tally.get(&(victim, phase)).copied().unwrap_or(0)));
    println!("kills in each of {:?}", Phase::ALL);
    VICTIMS.iter().zip(rows).for_each(|(victim, row)| println!("{victim}: {row:?}"));
    for (column, phase) in Phase::ALL.iter().enumerate() {
        assert!(rows.iter().any(|row| row[column] > 0), "no kill fell in the phase {phase:?}");
    }
}
