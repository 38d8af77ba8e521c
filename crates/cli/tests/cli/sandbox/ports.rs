//! Programs that want the same port.

use std::net::TcpListener;

use crate::support::*;

/// Serves `value.txt` on a port for some seconds, and fails if the port is taken.
const SERVER: &str = "import socket, sys, time
server = socket.create_server(('127.0.0.1', int(sys.argv[1])))
server.settimeout(0.1)
end = time.time() + float(sys.argv[2])
while time.time() < end:
    try: server.accept()[0].sendall(open('value.txt', 'rb').read())
    except OSError: pass
";

/// Uses a server that is on the port already, as Playwright's template does.
const CHECK: &str = "import socket, subprocess, sys, time
def get():
    try: return socket.create_connection(('127.0.0.1', int(sys.argv[1]))).recv(99)
    except OSError: return None
if not get():
    subprocess.Popen([sys.executable, 'server.py', sys.argv[1], '60'])
    while not get(): time.sleep(0.05)
    time.sleep(0.5)
sys.exit(get() != b'fixed\\n')
";

/// A project with those two scripts, and a free port.
fn project() -> (Project, u16) {
    let project = Project::new();
    project
        .tool("python3", r#"exec /usr/bin/python3 "$@""#)
        .write("server.py", SERVER)
        .write("check.py", CHECK)
        .commit();
    (project, TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port())
}

#[test]
fn no_entrant_is_checked_against_a_rivals_server() {
    for way in ["pasta", "proxy", "landlock", "off"].into_iter().filter(|_| sandbox_works()) {
        let (project, port) = project();
        match way {
            "pasta" => drop(project.use_pasta(true)),
            "landlock" => drop(project.break_bubblewrap()),
            "off" => drop(project.config("[sandbox]\nmode = 'off'")),
            _ => {}
        }
        project
            .agent("wrong", "sleep 1; echo worse > value.txt")
            .agent("right", &format!("{FIX}; python3 server.py {port} 4; true"));
        let check = format!("python3 check.py {port}");
        let race = [
            "race", "fix it", "--json", "--agent", "wrong", "--agent", "right", "--pick", "best", "--check",
            &check,
        ];
        assert_eq!(
            each(&project.call(&race).exits(0).json(), "outcome"),
            ["check_failed", "passed"],
            "{way}"
        );
    }
}

#[test]
fn two_agents_and_the_user_can_each_have_the_same_port() {
    for has_pasta in [true, false].into_iter().filter(|_| sandbox_works()) {
        let (project, port) = project();
        project.use_pasta(has_pasta);
        let _users = TcpListener::bind(("127.0.0.1", port)).unwrap();
        for name in ["a", "b"] {
            project.agent(name, &format!("python3 server.py {port} 1 && {FIX}"));
        }
        let race =
            ["race", "fix it", "--json", "--agent", "a", "--agent", "b", "--pick", "best", "--check", FIXED];
        assert_eq!(each(&project.call(&race).exits(0).json(), "outcome"), ["passed", "passed"]);
    }
}

#[test]
fn with_no_network_of_their_own_agents_take_turns_once_the_checks_use_a_fixed_port() {
    let (project, port) = project();
    for name in ["a", "b"] {
        project.agent(name, &format!("python3 server.py {port} 1 && {FIX}"));
    }
    project
        .config(&format!("[sandbox]\nmode = 'off'\n[checks.page]\nrun = 'python3 check.py {port}'"))
        .call(&["doctor"])
        .exits(0);
    let race = ["race", "fix it", "--json", "--agent", "a", "--agent", "b", "--pick", "best"];
    assert_eq!(each(&project.call(&race).exits(0).json(), "outcome"), ["passed", "passed"]);
}
