//! What the server is asked and what it answers, in no vendor's terms.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// How many requests came before this one.
    pub number: usize,
    /// How many tool results its conversation holds.
    pub turn: usize,
    /// The names of the tools that it offers.
    pub tools: Vec<String>,
    /// With its query.
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    /// Whether `text` is anywhere in the body's strings.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Turn(Turn),
    /// An error in the vendor's own shape.
    Refuse {
        status: u16,
        retry_after: Option<u32>,
    },
    /// Exactly these bytes. With `stall`, the connection then stays open.
    Raw {
        status: u16,
        content_type: &'static str,
        body: Vec<u8>,
        stall: bool,
    },
    /// A reply with more headers.
    Headed(&'static [(&'static str, &'static str)], Box<Reply>),
    /// The connection is cut.
    HangUp,
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::Turn(Turn { text: text.into(), tool: None, tokens: Tokens::USUAL })
    }

    /// The tool is called whether or not the client offered it.
    pub fn tool(tool: Tool) -> Self {
        Self::Turn(Turn { text: "Working on it.".into(), tool: Some(tool), tokens: Tokens::USUAL })
    }

    pub fn status(status: u16) -> Self {
        Self::Refuse { status, retry_after: None }
    }
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub text: String,
    pub tool: Option<Tool>,
    pub tokens: Tokens,
}

/// Each wire format turns these into the tool of the CLI that uses it.
#[derive(Clone, Debug)]
pub enum Tool {
    Shell(String),
    Read(String),
    Create {
        path: String,
        content: String,
    },
    /// Replaces one whole line.
    Edit {
        path: String,
        old: String,
        new: String,
    },
    /// A tool of the MCP server that the CLI knows by this name.
    Mcp {
        server: String,
        name: String,
        arguments: Value,
    },
    /// A tool by the client's own name for it, which every wire format passes on as it is.
    Own {
        name: String,
        arguments: Value,
    },
}

impl Tool {
    pub fn shell(command: &str) -> Self {
        Self::Shell(command.into())
    }

    pub fn read(path: &str) -> Self {
        Self::Read(path.into())
    }

    pub fn create(path: &str, content: &str) -> Self {
        Self::Create { path: path.into(), content: content.into() }
    }

    pub fn edit(path: &str, old: &str, new: &str) -> Self {
        Self::Edit { path: path.into(), old: old.into(), new: new.into() }
    }
}

/// What a turn is billed. No token is in two fields; the wire formats overlap them as their vendors do.
#[derive(Clone, Copy, Debug)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Tokens {
    /// One digit for each field, so that a wrong total shows which was dropped or counted twice.
    pub const USUAL: Self = Self { cache_read: 1000, input: 200, output: 30, reasoning: 4 };

    pub const fn total(self) -> u64 {
        self.read() + self.written()
    }

    pub(crate) const fn read(self) -> u64 {
        self.input + self.cache_read
    }

    pub(crate) const fn written(self) -> u64 {
        self.output + self.reasoning
    }
}
