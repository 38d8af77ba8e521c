//! The files that a tool's arguments attach to a task or a reply.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use callboard_core::Problem;
use callboard_core::text::headline;
use callboard_engine::{Attachment, Error};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::Call;

/// Give one of `text`, `base64` and `image_path`. A file has at most 5 MiB.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    /// A file's name, such as build.log. An image has its own by default.
    name: Option<String>,
    text: Option<String>,
    base64: Option<String>,
    /// A PNG, JPEG, GIF or WebP file on your machine. A server that is reached over HTTP cannot read one.
    image_path: Option<String>,
}

/// Puts the files on the board, once all of them are known to be fit for it.
pub(super) async fn upload(call: &Call, files: Vec<File>) -> Result<Vec<Attachment>, Error> {
    if files.len() > Attachment::MOST {
        return Err(
            Problem::new(format!("at most {} files can be attached at once", Attachment::MOST)).into()
        );
    }
    let project = call.engine().map(|engine| engine.project().root.as_path());
    let files = files.into_iter().map(|file| file.read(project)).collect::<Result<Vec<_>, _>>()?;
    let mut attachments = Vec::new();
    for (name, contents) in files {
        attachments.push(call.board().await?.attach(&name, &contents).await?);
    }
    Ok(attachments)
}

impl File {
    /// Its name and its contents. There is a `project` only when the client runs on this machine.
    fn read(self, project: Option<&Path>) -> Result<(String, Vec<u8>), Problem> {
        let own_name = self.image_path.as_ref().and_then(|path| Path::new(path).file_name()?.to_str());
        let name = self.name.or(own_name.map(str::to_owned));
        let name = name.ok_or_else(|| Problem::new("an attachment needs a `name`, such as build.log"))?;
        let contents = match (self.text, self.base64, self.image_path, project) {
            (Some(text), None, None, _) => text.into_bytes(),
            (None, Some(encoded), None, _) => BASE64_STANDARD
                .decode(encoded.split_ascii_whitespace().collect::<String>())
                .map_err(|error| {
                    Problem::new(format!("the attachment {} is not base64: {error}", headline(&name, 60)))
                })?,
            (None, None, Some(path), Some(project)) => read_image(&project.join(path))?,
            (None, None, Some(_), None) => {
                let problem = Problem::new("this server cannot read your files, so it takes no `image_path`");
                return Err(problem.hint("send the contents as `base64`"));
            }
            _ => {
                return Err(Problem::new(
                    "an attachment takes exactly one of `text`, `base64` and `image_path`",
                ));
            }
        };
        Attachment::check(&name, contents.len() as u64)?;
        Ok((name, contents))
    }
}

/// Only an image is read by its path, since a model cannot write one out. This process is outside the client's own
/// sandbox, and would otherwise hand on keys and other files that the client is not allowed to read.
fn read_image(path: &Path) -> Result<Vec<u8>, Problem> {
    let read = || {
        let mut contents = Vec::new();
        // Opening a pipe would wait for its writer.
        if fs::metadata(path)?.is_file() {
            fs::File::open(path)?.take(Attachment::MAX_BYTES as u64 + 1).read_to_end(&mut contents)?;
        }
        Ok(contents)
    };
    let contents = read().map_err(|error: io::Error| {
        Problem::new(format!("cannot read the attachment {}: {error}", path.display()))
    })?;
    if Attachment::image_type(&contents).is_none() {
        let problem = Problem::new(format!("{} is not a PNG, JPEG, GIF or WebP image", path.display()));
        return Err(problem.hint("read any other file yourself, and send it as `text`"));
    }
    Ok(contents)
}
