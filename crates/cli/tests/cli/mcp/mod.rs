//! `callboard mcp`, spoken to line by line.

mod agents;
mod at_work;
mod claims;
mod conversation;
mod notes;
mod protocol;
mod tasks;

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

pub struct Client {
    pub server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    requests: u64,
    pub notifications: Vec<Value>,
}

impl Project {
    pub fn mcp(&self, flags: &[&str]) -> Client {
        let mut command = self.command(&[&["mcp"], flags].concat());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Client { server, replies, requests: 0, notifications: Vec::new() };
        assert_eq!(client.ask("initialize", hello())["result"]["serverInfo"]["name"], "callboard");
        client.send(json!({"method": "notifications/initialized"}));
        client
    }
}

fn hello() -> Value {
    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

impl Client {
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Sends a request, and gives its id.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params}));
        self.requests
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().expect("the server has gone").unwrap()).unwrap()
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        loop {
            match self.receive() {
                reply if reply["id"] == id => return reply,
                other => self.notifications.push(other),
            }
        }
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    /// The structured result, which the text has to repeat.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}});
        let reply = self.ask("tools/call", params);
        assert_eq!(reply["result"]["isError"], false, "{reply}");
        assert_eq!(reply["result"]["content"][0]["text"], reply["result"]["structuredContent"].to_string());
        reply["result"]["structuredContent"].clone()
    }

    #[track_caller]
    pub fn is_refused(&mut self, tool: &str, arguments: Value, because: &str) {
        let reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(reply["result"]["isError"], true, "{reply}");
        assert!(reply["result"]["content"][0]["text"].as_str().unwrap().contains(because), "{reply}");
    }

    /// Closes the server's input, and gives its exit code.
    pub fn leave(mut self) -> Option<i32> {
        self.server.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
