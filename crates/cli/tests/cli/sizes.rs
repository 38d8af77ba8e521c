//! Input past a limit is refused with the limit's name, by a process that could not hold it all.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::board::Running;
use crate::support::*;

/// `RLIMIT_DATA`, in KiB. It counts the heap and the threads' stacks.
const CAP: u32 = 256 << 10;

fn capped_at(cap: u32, project: &Project, args: &[&str]) -> Command {
    let plain = project.command(args);
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", &format!("ulimit -d {cap} && exec \"$@\""), "sh"])
        .arg(plain.get_program())
        .args(args);
    let env = plain.get_envs().filter_map(|(name, value)| Some((name, value?)));
    command.current_dir(&project.dir).env_clear().envs(env).env("TOKIO_WORKER_THREADS", "2");
    command
}

/// Its stdin has no end.
fn capped(project: &Project, args: &[&str]) -> Ran {
    capped_at(CAP, project, args).stdin(File::open("/dev/zero").unwrap()).output().unwrap().into()
}

/// Four GiB that take no room on the disk.
fn write_huge(project: &Project, name: &str) {
    File::create(project.dir.join(name)).unwrap().set_len(4 << 30).unwrap();
}

#[test]
fn a_task_a_batch_line_a_plan_an_outcome_a_schema_and_a_config_of_any_size_are_refused() {
    let project = Project::new();
    write_huge(project.agent("a", FIX), "../huge.toml");
    for (args, told) in [
        ("run -", "the task is longer than 1 MiB"),
        ("post --file ../huge.toml", "the task is longer than 1 MiB"),
        ("route -", "the task is longer than 1 MiB"),
        ("route --batch -", "the line is longer than 8 MiB"),
        ("plan check ../huge.toml", "huge.toml is larger than 8 MiB"),
        ("run --outcome ../huge.toml", "huge.toml is larger than 8 MiB"),
        ("run x --schema ../huge.toml", "huge.toml is larger than 8 MiB"),
        ("eval replay /dev/zero", "larger than 64 MiB"),
    ] {
        capped(&project, &Vec::from_iter(args.split(' '))).exits(2).says(told);
    }
    write_huge(&project, "callboard.toml");
    capped(&project, &["agents", "list"]).exits(2).says("callboard.toml is larger than 8 MiB");
}

#[test]
fn a_task_of_exactly_the_limit_is_taken_and_one_byte_more_is_not() {
    let project = Project::new();
    project.agent("a", FIX).write("../task", &"x".repeat(1 << 20));
    capped(&project, &["run", "--file", "../task", "--agent", "a", "--check", FIXED]).exits(0);
    project.write("../task", &"x".repeat((1 << 20) + 1));
    for command in ["run", "post", "route"] {
        capped(&project, &[command, "--file", "../task"]).exits(2).says("longer than 1 MiB");
    }
}

#[test]
fn a_plan_with_too_many_steps_is_refused() {
    let steps: String = (0..10_001).map(|step| format!("[steps.s{step}]\ntask = 'x'\n")).collect();
    let project = Project::folder();
    project.write("plan.toml", &format!("final = 's0'\n{steps}"));
    capped(&project, &["plan", "check", "plan.toml"]).exits(2).says("10001 steps, and the most is 10000");
}

#[test]
fn a_roster_with_too_many_agents_or_too_large_a_file_is_refused() {
    let project = Project::folder();
    for (name, told) in [("a.md", "larger than 2 MiB"), ("a.json", "larger than 64 MiB")] {
        write_huge(&project, name);
        capped(&project, &["agents", "check", "--roster", name]).exits(1).says(told);
    }
    for line in ["{\"id\": \"a\"}\n", "damaged\n"] {
        project.write("agents.jsonl", &line.repeat(2_000_000));
        capped(&project, &["agents", "list"]).exits(2).says("agents.jsonl, the roster has more than 50000");
    }
}

#[test]
fn an_agent_whose_output_has_no_end_is_stopped_and_a_check_s_flood_is_cut() {
    let project = Project::new();
    project.agent("flooder", "cat /dev/zero >&2").agent("mender", FIX);
    let run = |agent, check| {
        capped(&project, &["run", "fix it", "--attempts", "1", "--agent", agent, "--check", check, "--json"])
    };
    run("flooder", FIXED).exits(1).says("more than 256 MiB of output");
    run("mender", &format!("{FIXED} && head -c 300000000 /dev/zero")).exits(0).says("bytes left out");
}

#[test]
fn a_server_refuses_a_body_with_no_end_and_too_many_requests_and_goes_on() {
    let project = Project::new();
    let args =
        ["serve", "--json", "--first-member", "ana", "--listen", "127.0.0.1:0", "--requests-per-minute", "1"];
    let mut serve = capped_at(CAP, &project, &args);
    let token = "the-first-members-token";
    let mut server = Running(serve.env("CALLBOARD_TOKEN", token).stdout(Stdio::piped()).spawn().unwrap());
    let greeting = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let greeting: serde_json::Value = serde_json::from_str(&greeting).unwrap();
    let address = greeting["url"].as_str().unwrap().trim_start_matches("http://");
    let open = |request: &str, more: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        write!(
            stream,
            "{request} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n{more}\r\n"
        )
        .unwrap();
        stream
    };
    let status = |stream: &TcpStream| BufReader::new(stream).lines().next().unwrap().unwrap();

    let post = open("POST /api/v1/tasks", "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n");
    let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
    std::thread::scope(|scope| {
        scope.spawn(|| while (&post).write_all(chunk.as_bytes()).is_ok() {});
        assert!(status(&post).contains("413"));
        let _ = post.shutdown(std::net::Shutdown::Both);
    });
    assert!((0..3).any(|_| status(&open("GET /api/v1/tasks", "")).contains("429")));
}

#[cfg(target_os = "linux")]
#[test]
fn the_cap_of_these_tests_does_stop_a_process_that_needs_more() {
    let project = Project::folder();
    write_huge(&project, "a.json");
    let mut starved = capped_at(32 << 10, &project, &["agents", "check", "--roster", "a.json"]);
    Ran::from(starved.output().unwrap()).says("memory");
}
