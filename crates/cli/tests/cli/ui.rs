//! `callboard ui`. Its pages are tested in a browser, under `tests/browser`.

use std::fs::{Permissions, set_permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::board::Running;
use crate::support::{Project, wait_until};

fn signs_in(link: &str) -> bool {
    let (host, path) = link.trim().trim_start_matches("http://").split_once('/').unwrap();
    let (mut stream, mut reply) = (TcpStream::connect(host).unwrap(), String::new());
    write!(stream, "GET /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.contains("set-cookie:")
}

#[test]
fn the_link_on_the_browsers_command_line_works_once_and_the_printed_one_lasts() {
    let project = Project::new();
    project.write("../bin/xdg-open", "#!/bin/sh\necho \"$1\" >\"$SHARED\"/link; touch \"$SHARED\"/opened");
    set_permissions(project.outside("bin/xdg-open"), Permissions::from_mode(0o755)).unwrap();
    let mut ui = Running(project.spawn(&["ui", "--json", "--listen", "127.0.0.1:0"]));
    let greeting = BufReader::new(ui.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let greeting: Value = serde_json::from_str(&greeting).unwrap();
    wait_until("a browser is started", || project.shared("opened").exists());

    let (printed, opened) = (greeting["url"].as_str().unwrap(), &*project.read(project.shared("link")));
    assert_eq!([opened, opened, printed, printed].map(signs_in), [true, false, true, true]);
}

#[test]
fn it_listens_only_on_loopback() {
    Project::new().call(&["ui", "--listen", "0.0.0.0:0"]).exits(2).says("listens only on loopback");
}
